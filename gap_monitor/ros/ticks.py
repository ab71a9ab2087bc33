"""Publishing ``GapTick``, which the node does only while someone subscribes."""

import json
import math
from array import array
from dataclasses import asdict

import numpy as np
from diagnostic_msgs.msg import KeyValue
from rclpy.node import Node

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.monitor.channels import channel_table, measured_channels
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.healthy_band import HealthyBand
from gap_monitor.monitor.monitor import Monitor, Tick
from gap_monitor.msg import GapTick
from gap_monitor.ros.convert import set_time
from gap_monitor.signals.time import SECOND

DEPTH = 100
#: s between the ticks that are published while the node is short of CPU time.
DEGRADED_PERIOD = 0.1
#: s between the ticks that have ``details``.
DETAILS_PERIOD = 1.0


class TickPublisher:
    """Reuses one message, which saves building its lists of names on every tick."""

    def __init__(self, node: Node, monitor: Monitor) -> None:
        self.publisher = node.create_publisher(GapTick, "gap_monitor/tick", DEPTH)
        self.band = HealthyBand(monitor.predictor.error_sums)
        self._monitor = monitor
        self._message = GapTick(horizon=monitor.config.horizon)
        self._channels = np.zeros(0, np.int64)
        self._degraded_due = self._details_due = 0.0

    @property
    def has_subscribers(self) -> bool:
        return bool(self.publisher.get_subscription_count())

    def publish(self, tick: Tick, now: float, *, is_degraded: bool) -> None:
        """Publish a tick, at a limited rate if degraded. ``now`` is in s on the steady clock."""
        if is_degraded and now < self._degraded_due:
            return
        self._degraded_due, message = now + DEGRADED_PERIOD, self._message
        if now >= self._details_due or not len(self._channels):
            self._details_due = now + DETAILS_PERIOD
            self._list_channels()
            message.details = [] if is_degraded else self._details()
        elif message.details:
            message.details = []
        if len(self._channels):  # rqt_plot gives up for good at an index that an array lacks.
            self._fill(tick)
            self.publisher.publish(message)

    def _list_channels(self) -> None:
        """A channel that starts late goes to the end, so that no other changes its index."""
        layout = self._monitor.layout
        new = np.setdiff1d(measured_channels(self._monitor), self._channels)
        if len(new):
            self._channels = np.concatenate([self._channels, new])
            self._message.channels = [layout.state[c] for c in self._channels]
            self._message.units = [layout.units[c] for c in self._channels]

    def _details(self) -> list[KeyValue]:
        limits = self.band.limits()[:, self._channels].T.tolist()
        band = [None if math.isnan(low) else [low, high] for low, high in limits]
        parameters = list(map(asdict, self._monitor.check(DynamicsCheck).parameters()))
        return [
            KeyValue(key="healthy_band", value=json.dumps(band)),
            KeyValue(key="parameters", value=json.dumps(parameters)),
        ]

    def _fill(self, tick: Tick) -> None:
        message, monitor = self._message, self._monitor
        message.score, table = channel_table(monitor, self._channels, tick.prediction)
        set_time(message.header.stamp, tick.frame.stamp)
        message.time = tick.frame.time / SECOND
        message.ticks = monitor.gate.ticks
        message.state = health_of(monitor).value
        message.mode = monitor.modes.name
        message.case_id = monitor.episodes.case
        rows = [array("d", row.tobytes()) for row in table]
        message.observed, message.predicted, message.residual, message.scores = rows[:4]
        message.rms, message.bias, message.hold_rms = rows[4:]
