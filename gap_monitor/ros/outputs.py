"""What the node publishes: ticks, alerts, episode records and diagnostics, and its log."""

import math
from itertools import islice

from rclpy.duration import Duration
from rclpy.node import Node

from gap_monitor.alerts.alert import Alert
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.health import Health
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.monitor.status import Status, StatusLevel, task_names
from gap_monitor.msg import EpisodeRecord, GapAlert
from gap_monitor.ros import convert
from gap_monitor.ros.diagnostics import Diagnostics
from gap_monitor.ros.subscriptions import LATCHED
from gap_monitor.ros.ticks import TickPublisher

#: Timeout in s for which each publisher waits at shutdown for its last messages to be acknowledged.
FAREWELL_TIMEOUT = 0.5
#: The most open alerts that are repeated after one message. In a storm, each makes others due.
MAX_REPEATS = 3


class AlertPublisher:
    """Keeps every open alert among the latched messages, so that a late subscriber gets it."""

    def __init__(self, node: Node, run_id: str) -> None:
        self.publisher = node.create_publisher(GapAlert, "gap_monitor/alerts", LATCHED)
        self._run_id = run_id
        self._count = 0
        #: By id, oldest first: each open alert's last message, and the count of messages by then.
        self._open: dict[int, tuple[GapAlert, int]] = {}

    def publish(self, alert: Alert, stamp: int) -> None:
        self._send(convert.alert_message(alert, stamp, self._run_id))
        for message, count in list(islice(self._open.values(), MAX_REPEATS)):
            if self._count - count >= LATCHED.depth // 2:
                self._send(message)

    def _send(self, message: GapAlert) -> None:
        self.publisher.publish(message)
        self._count += 1
        self._open.pop(message.id, None)
        if math.isnan(message.end):
            self._open[message.id] = message, self._count


class Outputs:
    def __init__(self, node: Node, monitor: Monitor, run_id: str) -> None:
        self._logger = node.get_logger()
        self.ticks = TickPublisher(node, monitor)
        self._alerts = AlertPublisher(node, run_id)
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
        statuses["summary"].values["state"] = Health.STALE.value
        message = f"{Health.STALE}: the monitor has stopped"
        self._diagnostics.publish(
            {name: Status(StatusLevel.STALE, message, old.values) for name, old in statuses.items()}
        )
        for publisher in (self.ticks.publisher, self._alerts.publisher, self._episodes):
            publisher.wait_for_all_acked(Duration(seconds=FAREWELL_TIMEOUT))
