"""What the node publishes: ticks, alerts, episode records and diagnostics, and its log."""

import math
from collections.abc import Callable
from itertools import islice

from rclpy.duration import Duration
from rclpy.node import Node

from gap_monitor.alerts.alert import Alert
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.health import Health
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.monitor.status import Status, StatusLevel, task_names
from gap_monitor.msg import EpisodeRecord, GapAlert, GapStatus
from gap_monitor.ros import convert
from gap_monitor.ros.diagnostics import Diagnostics
from gap_monitor.ros.subscriptions import LATCHED
from gap_monitor.ros.ticks import TickPublisher

#: Timeout in s for which each publisher waits at shutdown for its last messages to be acknowledged.
FAREWELL_TIMEOUT = 0.5
#: The most open alerts that are repeated after one message. In a storm, each makes others due.
MAX_REPEATS = 3
#: s between heartbeats. It is just under five polls, so that every fifth sends one.
HEARTBEAT_PERIOD = 0.19
HEARTBEAT_DEPTH = 10


class AlertPublisher:
    """Keeps every open alert among the latched messages, so that a late subscriber gets it."""

    def __init__(self, node: Node, robot_id: str, run_id: str) -> None:
        self.publisher = node.create_publisher(GapAlert, "gap_monitor/alerts", LATCHED)
        self._ids = robot_id, run_id
        self.count = 0  # Of the messages so far.
        #: By id, oldest first: each open alert's last message, and the count of messages by then.
        self._open: dict[int, tuple[GapAlert, int]] = {}

    @property
    def open(self) -> list[GapAlert]:
        return [message for message, _ in self._open.values()]

    def publish(self, alert: Alert, stamp: int) -> None:
        self._send(convert.alert_message(alert, stamp, *self._ids))
        for message, count in list(islice(self._open.values(), MAX_REPEATS)):
            if self.count - count >= LATCHED.depth // 2:
                self._send(message)

    def _send(self, message: GapAlert) -> None:
        self.publisher.publish(message)
        self.count += 1
        self._open.pop(message.id, None)
        if math.isnan(message.end):
            self._open[message.id] = message, self.count


class Heartbeat:
    """Publishes ``GapStatus`` while it has a subscriber. A latched one could be out of date."""

    def __init__(self, node: Node, alerts: AlertPublisher, robot_id: str, run_id: str) -> None:
        self.publisher = node.create_publisher(GapStatus, "gap_monitor/status", HEARTBEAT_DEPTH)
        self._node, self._alerts = node, alerts
        self._message = GapStatus(robot_id=robot_id, run_id=run_id)
        self._due, self._alert_count = 0.0, 0

    def update(self, now: float, health: Callable[[], Health]) -> None:
        """``now`` is in s on the steady clock."""
        if self.publisher.get_subscription_count():
            state = health()
            is_news = (state, self._alerts.count) != (self._message.state, self._alert_count)
            if is_news or now >= self._due:
                self._due, self._alert_count = now + HEARTBEAT_PERIOD, self._alerts.count
                self.publish(state)

    def publish(self, state: Health) -> None:
        message = self._message
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.state, message.alerts = state.value, self._alerts.open
        self.publisher.publish(message)


class Outputs:
    def __init__(self, node: Node, monitor: Monitor, run_id: str) -> None:
        self._logger = node.get_logger()
        self.ticks = TickPublisher(node, monitor)
        self._alerts = AlertPublisher(node, monitor.config.name, run_id)
        self.heartbeat = Heartbeat(node, self._alerts, monitor.config.name, run_id)
        self._episodes = node.create_publisher(EpisodeRecord, "gap_monitor/episodes", LATCHED)
        self._diagnostics = Diagnostics(node, monitor.config.name, task_names(monitor))
        self._last_logged = ""
        self.summary = ""  # The message of the last summary status.

    def publish_alert(self, alert: Alert, stamp: int) -> None:
        self._alerts.publish(alert, stamp)
        if alert.end is None:
            self._logger.warning(f"alert {alert.id}: {alert.message}")
        else:
            self._logger.info(f"alert {alert.id} cleared")

    @property
    def open_alerts(self) -> list[Alert]:
        """As subscribers know them, which includes those restored before the robot has spoken."""
        return list(map(convert.alert_of, self._alerts.open))

    def publish_record(self, record: Record) -> None:
        self._episodes.publish(convert.record_message(record))

    def publish_statuses(self, health: Health, statuses: dict[str, Status]) -> None:
        """Publish the diagnostics, and log each change of health.

        While the health is ``WAITING``, each change in what the monitor waits for is logged too.
        """
        self._diagnostics.publish(statuses)
        self.ticks.band.update(health)
        self.summary = statuses["summary"].message
        line = self.summary if health is Health.WAITING else health.value
        if line != self._last_logged:
            self._last_logged = line
            self._logger.info(line)

    def sign_off(self, statuses: dict[str, Status]) -> None:
        """Publish every status as stale at shutdown, so that no viewer shows it as current."""
        self.heartbeat.publish(Health.STALE)
        statuses["summary"].values["state"] = Health.STALE.value
        message = f"{Health.STALE}: the monitor has stopped"
        self._diagnostics.publish(
            {name: Status(StatusLevel.STALE, message, old.values) for name, old in statuses.items()}
        )
        for publisher in (self.ticks.publisher, self._alerts.publisher, self._episodes):
            publisher.wait_for_all_acked(Duration(seconds=FAREWELL_TIMEOUT))
