"""What the node publishes: ticks, alerts, episode records and diagnostics, and its log."""

from rclpy.duration import Duration
from rclpy.node import Node

from gap_monitor.alerts.alert import Alert
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.health import Health
from gap_monitor.monitor.monitor import Monitor, Tick
from gap_monitor.monitor.status import Status, StatusLevel, task_names
from gap_monitor.msg import EpisodeRecord, GapAlert, GapTick
from gap_monitor.ros import convert
from gap_monitor.ros.diagnostics import Diagnostics
from gap_monitor.ros.subscriptions import LATCHED

TICK_DEPTH = 100
#: s between the ticks that are published while the node is short of CPU time.
DEGRADED_TICK_PERIOD = 0.1
#: Timeout in s for which each publisher waits at shutdown for its last messages to be acknowledged.
FAREWELL_TIMEOUT = 0.5


class Outputs:
    def __init__(self, node: Node, monitor: Monitor) -> None:
        self._logger, self._monitor = node.get_logger(), monitor
        self._ticks = node.create_publisher(GapTick, "gap_monitor/tick", TICK_DEPTH)
        self._alerts = node.create_publisher(GapAlert, "gap_monitor/alerts", LATCHED)
        self._episodes = node.create_publisher(EpisodeRecord, "gap_monitor/episodes", LATCHED)
        self._diagnostics = Diagnostics(node, monitor.config.name, task_names(monitor))
        self._tick_message = GapTick()
        self._degraded_tick_due = 0.0
        self._last_logged = ""
        self.summary = ""  # The message of the last summary status.

    @property
    def has_tick_subscribers(self) -> bool:
        return bool(self._ticks.get_subscription_count())

    def publish_tick(self, tick: Tick, now: float, *, is_degraded: bool) -> None:
        """Publish a tick, at a limited rate if degraded. ``now`` is in s on the steady clock."""
        if not is_degraded or now >= self._degraded_tick_due:
            self._degraded_tick_due = now + DEGRADED_TICK_PERIOD
            convert.fill_tick(self._tick_message, self._monitor, tick)
            self._ticks.publish(self._tick_message)

    def publish_alert(self, alert: Alert, stamp: int) -> None:
        self._alerts.publish(convert.alert_message(alert, stamp))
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
        for publisher in (self._ticks, self._alerts, self._episodes):
            publisher.wait_for_all_acked(Duration(seconds=FAREWELL_TIMEOUT))
