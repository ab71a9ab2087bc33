"""Collecting what a monitor publishes."""

import math
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.base import Untestable
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.channels import ChannelErrors
from gap_monitor.monitor.summary import RunSummary, final_alerts
from gap_monitor.monitor.timeline import Timeline
from gap_monitor.msg import EpisodeRecord, GapAlert, GapTick
from gap_monitor.ros import convert
from gap_monitor.ros.subscriptions import LATCHED


class Listener:
    """Subscribes to one monitor's topics, and collects what arrives for a ``RunSummary``.

    ``on_event`` is called with ``"alert"`` and an ``Alert``, with ``"episode"`` and a ``Record``,
    or, when the monitor's health changes, with ``"state"`` and a pair of time and health.
    """

    def __init__(self, node: Node, namespace: str, on_event: Callable[[str, Any], None]) -> None:
        self.tick = GapTick()
        self.ticks = 0
        self.alerts: list[Alert] = []
        self.records: list[Record] = []
        self.values: dict[str, str] = {}  # The key-value pairs of the latest summary status.
        self._timeline = Timeline()
        self._on_event = on_event
        self._summary_name = f"{namespace} summary"
        topics = f"{namespace}/gap_monitor"
        node.create_subscription(GapTick, f"{topics}/tick", self._on_tick, 500)
        node.create_subscription(GapAlert, f"{topics}/alerts", self._on_alert, LATCHED)
        node.create_subscription(EpisodeRecord, f"{topics}/episodes", self._on_record, LATCHED)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)

    def _on_tick(self, message: GapTick) -> None:
        self.tick = message
        self.ticks += 1
        self._timeline.add(message.time, message.state)

    def _on_alert(self, message: GapAlert) -> None:
        self.alerts.append(convert.alert_of(message))
        self._on_event("alert", self.alerts[-1])

    def _on_record(self, message: EpisodeRecord) -> None:
        self.records.append(convert.record_of(message))
        self._on_event("episode", self.records[-1])

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name.endswith(self._summary_name):
                before = self.values.get("state")
                self.values = {pair.key: pair.value for pair in status.values}
                if self.values["state"] != before:
                    self._on_event("state", (self.tick.time, self.values["state"]))

    def summary(self) -> RunSummary:
        tick = self.tick
        errors = map(ChannelErrors, tick.units, tick.rms, tick.bias, tick.hold_rms)
        named = zip(tick.channels, errors, strict=True)
        return RunSummary(
            ticks=self.ticks,
            horizon=tick.horizon,
            channels={name: each for name, each in named if not math.isnan(each.rms)},
            alerts=final_alerts(self.alerts),
            not_testable=[
                Untestable(key.partition("/")[2], needs)
                for key, needs in self.values.items()
                if key.startswith("not_testable/")
            ],
            episodes=self.records,
            parameters=self.records[-1].parameters if self.records else [],
            timeline=self._timeline,
        )
