"""The newest news of running monitors, for ``watch``."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from gap_monitor.alerts.alert import Alert
from gap_monitor.episodes.record import Record
from gap_monitor.msg import EpisodeRecord, GapAlert, GapTick
from gap_monitor.ros import convert
from gap_monitor.ros.inputs import NeverExecuted
from gap_monitor.ros.listed import NEWEST
from gap_monitor.ros.process import LATCHED, running
from gap_monitor.utils.errors import InputError, one_line

TICK = "/gap_monitor/tick"
PERIOD = 0.5  # s
#: s without diagnostics, after which a monitor is taken to be gone.
GONE = 3.0


@dataclass
class Unit:
    ticks: Any  # The subscription, which is read only when the view is drawn.
    tick: Any = None
    summary: str = "connecting"
    run_id: str = ""
    heard: float = field(default_factory=time.monotonic)
    alerts: dict[int, Alert] = field(default_factory=dict)  # The open ones.
    records: deque[Record] = field(default_factory=lambda: deque(maxlen=3))

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self.heard > GONE

    def take_alert(self, message: GapAlert) -> None:
        alert = self.alerts[message.id] = convert.alert_of(message)
        if alert.end is not None:
            del self.alerts[message.id]


class Fleet:
    """With no namespaces given, it takes up each one that has a monitor."""

    def __init__(self, node: Node, namespaces: Sequence[str]) -> None:
        self._node, self._discovers, self._group = node, not namespaces, NeverExecuted()
        self.units: dict[str, Unit] = {}
        for name in namespaces:
            self._add(f"/{name.strip('/')}".rstrip("/"))
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)

    def _add(self, namespace: str) -> None:
        subscribe, topics = self._node.create_subscription, f"{namespace}/gap_monitor"
        try:
            ticks = subscribe(GapTick, namespace + TICK, id, NEWEST, callback_group=self._group)
        except Exception as error:  # rclpy's errors share no base class.
            raise InputError(f"{namespace!r} is no namespace: {one_line(error)}") from None
        unit = self.units[namespace] = Unit(ticks)
        subscribe(GapAlert, f"{topics}/alerts", unit.take_alert, LATCHED)
        subscribe(
            EpisodeRecord,
            f"{topics}/episodes",
            lambda m: unit.records.append(convert.record_of(m)),
            LATCHED,
        )

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            namespace, _, task = status.name.rpartition(": ")[2].rpartition(" ")
            values = {pair.key: pair.value for pair in status.values}
            if (
                task == "summary"
                and "open_alerts" in values
                and (unit := self.units.get(namespace))
            ):
                unit.summary, unit.heard = status.message, time.monotonic()
                # A monitor that was stopped or restarted never clears its old alerts.
                if values["run_id"] != (unit.run_id or values["run_id"]):
                    unit.alerts.clear()
                unit.run_id = values["run_id"]

    def refresh(self) -> None:
        for topic, _ in self._node.get_topic_names_and_types() if self._discovers else ():
            if topic.endswith(TICK) and topic.removesuffix(TICK) not in self.units:
                self._add(topic.removesuffix(TICK))
        for unit in self.units.values():
            with unit.ticks.handle:
                if taken := unit.ticks.handle.take_message(GapTick, False):
                    unit.tick = taken[0]


def watch(
    namespaces: Sequence[str],
    seconds: float,
    ros_args: Sequence[str],
    show: Callable[[dict[str, Unit], bool], None],
) -> None:
    with running("gap_monitor_watch", ros_args) as (node, stop):
        fleet, end = Fleet(node, namespaces), time.monotonic() + seconds
        while not stop and (now := time.monotonic()) < end:
            while not stop and (left := now + PERIOD - time.monotonic()) > 0:
                rclpy.spin_once(node, timeout_sec=left)
            fleet.refresh()
            show(fleet.units, bool(stop) or time.monotonic() >= end)
