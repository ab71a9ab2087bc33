"""Collecting the latest output of running monitors, for the ``watch`` command."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription

from gap_monitor.alerts.alert import Alert
from gap_monitor.episodes.record import Record
from gap_monitor.msg import EpisodeRecord, GapAlert, GapTick
from gap_monitor.ros import convert
from gap_monitor.ros.process import running
from gap_monitor.ros.subscriptions import LATCHED, NEWEST, subscribe_polled, take_raw
from gap_monitor.utils.errors import InputError, one_line

TICK_TOPIC = "/gap_monitor/tick"
#: s between updates of the view.
REFRESH_PERIOD = 0.5
#: s without diagnostics, which come every second, after which a monitor counts as silent.
SILENCE_TIMEOUT = 3.0
RECORDS_KEPT = 3


@dataclass
class WatchedMonitor:
    """What one running monitor has most recently published."""

    tick_subscription: Subscription  # Polled only when the view is drawn.
    tick: GapTick | None = None
    summary: str = "connecting"  # The summary status's message: ``state: details``.
    run_id: str = ""
    heard_at: float = field(default_factory=time.monotonic)
    alerts: dict[int, Alert] = field(default_factory=dict)  # The open alerts, by id.
    records: deque[Record] = field(default_factory=lambda: deque(maxlen=RECORDS_KEPT))

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self.heard_at > SILENCE_TIMEOUT

    @property
    def state(self) -> str:
        return "silent" if self.is_silent else self.summary.partition(":")[0]

    def on_alert(self, message: GapAlert) -> None:
        alert = convert.alert_of(message)
        if alert.end is None:
            self.alerts[alert.id] = alert
        else:
            self.alerts.pop(alert.id, None)

    def on_record(self, message: EpisodeRecord) -> None:
        self.records.append(convert.record_of(message))

    def on_summary(self, message: str, run_id: str) -> None:
        self.summary, self.run_id, self.heard_at = message, run_id, time.monotonic()


class Fleet:
    """Follows the monitors in ``namespaces``, or every monitor on the graph if that is empty."""

    def __init__(self, node: Node, namespaces: Sequence[str]) -> None:
        self._node, self._discovers = node, not namespaces
        self.monitors: dict[str, WatchedMonitor] = {}
        self._alert_subscriptions: dict[str, Subscription] = {}
        for namespace in namespaces:
            self._add(f"/{namespace.strip('/')}".rstrip("/"))
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)

    def _add(self, namespace: str) -> None:
        node, prefix = self._node, f"{namespace}/gap_monitor"
        try:
            ticks = subscribe_polled(node, GapTick, namespace + TICK_TOPIC, NEWEST)
        except Exception as error:  # rclpy's errors share no base class.
            raise InputError(f"{namespace!r} is no namespace: {one_line(error)}") from None
        monitor = self.monitors[namespace] = WatchedMonitor(ticks)
        self._read_alerts_afresh(namespace)
        node.create_subscription(EpisodeRecord, f"{prefix}/episodes", monitor.on_record, LATCHED)

    def _read_alerts_afresh(self, namespace: str) -> None:
        """Forget a monitor's alerts, and subscribe anew to get all that its present run has sent.

        A restarted monitor reopens the alerts that it has stored, and never ends any others.
        """
        if old := self._alert_subscriptions.get(namespace):
            self._node.destroy_subscription(old)
        monitor = self.monitors[namespace]
        monitor.alerts.clear()
        self._alert_subscriptions[namespace] = self._node.create_subscription(
            GapAlert, f"{namespace}/gap_monitor/alerts", monitor.on_alert, LATCHED
        )

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            namespace, _, task = status.name.rpartition(": ")[2].rpartition(" ")
            values = {pair.key: pair.value for pair in status.values}
            if task == "summary" and "open_alerts" in values and namespace in self.monitors:
                if self.monitors[namespace].run_id not in ("", values["run_id"]):
                    self._read_alerts_afresh(namespace)
                self.monitors[namespace].on_summary(status.message, values["run_id"])

    def refresh(self) -> None:
        if self._discovers:
            for topic, _ in self._node.get_topic_names_and_types():
                namespace = topic.removesuffix(TICK_TOPIC)
                if topic.endswith(TICK_TOPIC) and namespace not in self.monitors:
                    self._add(namespace)
        for monitor in self.monitors.values():
            if taken := take_raw(monitor.tick_subscription, 1):
                monitor.tick = deserialize_message(taken[0][0], GapTick)


def follow(
    namespaces: Sequence[str],
    seconds: float,
    ros_args: Sequence[str],
    show: Callable[[dict[str, WatchedMonitor], bool], None],
) -> None:
    """Watch the monitors for ``seconds``, and call ``show`` every ``REFRESH_PERIOD``.

    ``show`` gets the monitors by namespace, and whether this is the last call.
    """
    with running("gap_monitor_watch", ros_args) as (node, stop):
        fleet, end = Fleet(node, namespaces), time.monotonic() + seconds
        while not stop and (now := time.monotonic()) < end:
            while not stop and (wait := now + REFRESH_PERIOD - time.monotonic()) > 0:
                rclpy.spin_once(node, timeout_sec=wait)
            fleet.refresh()
            show(fleet.monitors, bool(stop) or time.monotonic() >= end)
