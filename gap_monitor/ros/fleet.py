"""Following running monitors, for ``watch`` and the console. All topics are read by polling."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription

from gap_monitor.msg import EpisodeRecord, GapAlert, GapTick
from gap_monitor.ros.convert import by_key
from gap_monitor.ros.process import running
from gap_monitor.ros.subscriptions import LATCHED, NEWEST, subscribe_polled, take_raw
from gap_monitor.ros.watched import TaskStatus, WatchedMonitor
from gap_monitor.utils.errors import InputError, one_line

ALERTS_TOPIC = "/gap_monitor/alerts"
TICK_TOPIC = "/gap_monitor/tick"
#: s between updates of the view.
REFRESH_PERIOD = 0.5
#: Other nodes publish on ``/diagnostics`` too, and none of a monitor's messages may be pushed out.
DIAGNOSTICS_QOS = QoSProfile(depth=1000)


def take(subscription: Subscription) -> list[Any]:
    """The messages that wait on a subscription from ``subscribe_polled``, oldest first."""
    waiting = take_raw(subscription, subscription.qos_profile.depth)
    return [deserialize_message(raw, subscription.msg_type) for raw, _ in waiting]


class Fleet:
    """Follows the monitors in ``namespaces``, or every monitor on the graph if that is empty.

    It subscribes to nothing that a monitor would not publish anyway.
    """

    def __init__(self, node: Node, namespaces: Sequence[str]) -> None:
        self._node, self._discovers = node, not namespaces
        #: By namespace, which is empty for the root.
        self.monitors: dict[str, WatchedMonitor] = {}
        self._readers: list[tuple[Subscription, Callable[[Any], None]]] = []
        self._read(DiagnosticArray, "/diagnostics", DIAGNOSTICS_QOS, self._on_diagnostics)
        for namespace in namespaces:
            self.add(namespace)

    def add(self, name: str) -> str:
        """Follow the monitor in a namespace, found yet or not. Returns its key in ``monitors``."""
        namespace = f"/{name.strip('/')}".rstrip("/")
        if namespace not in self.monitors:
            self._subscribe(namespace)
        return namespace

    def refresh(self) -> None:
        """Look for new monitors, and take in all that has arrived."""
        for topic, _ in self._node.get_topic_names_and_types() if self._discovers else ():
            namespace = topic.removesuffix(ALERTS_TOPIC)
            is_new = topic.endswith(ALERTS_TOPIC) and namespace not in self.monitors
            if is_new and self._node.count_publishers(topic):  # Another viewer makes it exist too.
                self._subscribe(namespace)
        for subscription, receive in self._readers:
            for message in take(subscription):
                receive(message)

    def _read(self, kind: Any, topic: str, qos: QoSProfile, to: Callable[[Any], None]) -> None:
        self._readers.append((subscribe_polled(self._node, kind, topic, qos), to))

    def _subscribe(self, namespace: str) -> None:
        monitor = WatchedMonitor()
        try:
            self._read(GapAlert, namespace + ALERTS_TOPIC, LATCHED, monitor.on_alert)
        except Exception as error:  # rclpy's errors share no base class.
            raise InputError(f"{namespace!r} is no namespace: {one_line(error)}") from None
        self._read(
            EpisodeRecord, f"{namespace}/gap_monitor/episodes", LATCHED, monitor.records.append
        )
        self.monitors[namespace] = monitor

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        by_name = {status.name.rpartition(": ")[2]: status for status in message.status}
        for namespace, monitor in self.monitors.items():
            summary = by_name.get(f"{namespace} summary".lstrip())
            if summary and "open_alerts" in by_key(summary.values):  # It is no other node's.
                monitor.robot_id = summary.hardware_id
                for name, status in by_name.items():
                    level = int.from_bytes(status.level, "little")
                    entry = TaskStatus(level, status.message, by_key(status.values))
                    monitor.on_status(name.rpartition(" ")[2], entry)


def follow(
    namespaces: Sequence[str],
    seconds: float,
    ros_args: Sequence[str],
    show: Callable[[dict[str, WatchedMonitor], dict[str, GapTick], bool], None],
) -> None:
    """Watch the monitors for ``seconds``, and call ``show`` every ``REFRESH_PERIOD``.

    ``show`` gets the monitors and their last ticks by namespace, and whether this is the last call.
    """
    subscriptions: dict[str, Subscription] = {}
    ticks: dict[str, GapTick] = {}
    with running("gap_monitor_watch", ros_args) as (node, stop):
        fleet, end = Fleet(node, namespaces), time.monotonic() + seconds
        while not stop and time.monotonic() < end:
            for name in fleet.monitors.keys() - subscriptions.keys():
                subscriptions[name] = subscribe_polled(node, GapTick, name + TICK_TOPIC, NEWEST)
            time.sleep(REFRESH_PERIOD)
            fleet.refresh()
            ticks |= {name: tick for name, each in subscriptions.items() for tick in take(each)}
            show(fleet.monitors, ticks, bool(stop) or time.monotonic() >= end)
