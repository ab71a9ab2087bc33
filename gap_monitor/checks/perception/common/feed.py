"""The base of the feeds, each of which picks one sensor's messages to judge, and reports on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.perception.common.judge import SensorJudge
from gap_monitor.checks.perception.common.messages import deserialize
from gap_monitor.checks.results import SensorReport
from gap_monitor.config.perception import SensorConfig
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.signals.frame import SensorMessage
from gap_monitor.signals.time import SECOND, nanoseconds

#: The fractional parts of this number's multiples spread evenly over 0 to 1. They jitter the time
#: between looks, so that no flicker can stay in phase with the looks.
INVERSE_GOLDEN_RATIO = 0.618034
#: The shortest time between two looks, as a share of the mean time.
MIN_INTERVAL_SHARE = 0.6
#: The largest jitter added to ``MIN_INTERVAL_SHARE``. On average the sum is 1.
INTERVAL_JITTER = 0.8
#: No look is ever scheduled this many ns ahead, so a longer wait means that the clock jumped back.
MAX_WAIT = 2 * SECOND
#: The time allowed at startup, in s, for a sensor's first message and for its mount's transform.
STARTUP_TIMEOUT = 5.0
#: ns between reports while nothing changes.
REPORT_PERIOD = SECOND

_Judge = TypeVar("_Judge", bound=SensorJudge)


class WatchClock(NamedTuple):
    """The time of the newest frame, in ns. Stamps and arrivals are on the robot's clock."""

    time: int  # On the monitor's clock, as ``Frame.time``.
    robot_offset: int  # The robot's clock minus the monitor's.
    watching_since: int  # On the monitor's clock: the end of the last interruption.

    def monitor_seconds(self, robot_time: int) -> float:
        """A time on the robot's clock, in s on the monitor's."""
        return (robot_time - self.robot_offset) / SECOND


class _FeedStatus(NamedTuple):
    """The part of a feed's state in which any change triggers a report at once."""

    is_learning: bool
    has_looked: bool
    rules: tuple[str, ...]


class SensorFeed(ABC, Generic[_Judge]):
    """Passes about ``sensor.looks`` messages a second to a judge, and notices when none come."""

    def __init__(self, sensor: SensorConfig, make_judge: Callable[[], _Judge]) -> None:
        self._sensor = sensor
        self._make_judge = make_judge
        self.judge = make_judge()
        self._problem = ""  # Why the newest message could not be judged.
        self._messages_opened = 0
        self._next_look = 0  # ns on the robot's clock.
        self._last_heard = 0  # ns on the monitor's clock.
        self._last_reported = -REPORT_PERIOD  # ns on the monitor's clock.
        self._reported_status: _FeedStatus | None = None

    def relearn(self) -> None:
        self.judge = self._make_judge()

    def wants(self, now: int) -> bool:
        """Whether a look is due at ``now``, in ns on the robot's clock."""
        return not now < self._next_look < now + MAX_WAIT

    def receive(self, message: SensorMessage, clock: WatchClock) -> None:
        """Take any message of the sensor. It is decoded only if a look is due."""
        self._last_heard = clock.time
        if not self.wants(message.arrived):
            return
        self._messages_opened += 1
        self._schedule_next_look(message.arrived)
        try:
            self._process(deserialize(message.raw, self._sensor.type), message.arrived, clock)
        except BadMessageError as error:
            self._problem = f"{self._sensor.topic} sent {error}"

    def _schedule_next_look(self, now: int) -> None:
        phase = self._messages_opened * INVERSE_GOLDEN_RATIO % 1
        interval = nanoseconds((MIN_INTERVAL_SHARE + INTERVAL_JITTER * phase) / self._sensor.looks)
        # Count from when this look was due, so that late messages do not lower the mean rate.
        start = min(max(self._next_look, now - interval // 2), now)
        self._next_look = start + interval

    @abstractmethod
    def _process(self, message: Any, arrived: int, clock: WatchClock) -> None:
        """Judge a ROS message, or hold it for ``judge_pending``. Raises ``BadMessageError``."""

    def judge_pending(self, clock: WatchClock) -> None:
        """Optional. Judge the messages that had to wait for more of the robot's state."""

    def report(self, clock: WatchClock) -> SensorReport | None:
        """A report once in each ``REPORT_PERIOD``, and whenever what is wrong changes."""
        judge, previous = self.judge, self._reported_status
        findings = self._findings(clock)
        status = _FeedStatus(
            is_learning=judge.baseline.is_learning,
            has_looked=judge.looks > 0,
            rules=tuple(finding.rule for finding in findings),
        )
        if status == previous and clock.time - self._last_reported < REPORT_PERIOD:
            return None
        self._reported_status = status
        self._last_reported = clock.time
        has_just_learned = previous is not None and previous.is_learning and not status.is_learning
        return SensorReport(
            topic=self._sensor.topic,
            findings=tuple(findings),
            summary=judge.summary().to_json(),
            ready=status.has_looked and not status.is_learning,
            baseline=judge.baseline_json() if has_just_learned else None,
        )

    def _findings(self, clock: WatchClock) -> list[Finding]:
        """The judge's findings, or ``unseen`` if the sensor is silent or cannot be judged."""
        topic = self._sensor.topic
        if self._is_silent(clock):
            verb = "has fallen" if self._messages_opened else "is"
            return [Finding("unseen", topic, f"{topic} {verb} silent")]
        watched_for = (clock.time - clock.watching_since) / SECOND
        if self._problem and (self.judge.looks or watched_for > STARTUP_TIMEOUT):
            return [Finding("unseen", topic, self._problem)]
        return self.judge.findings

    def _is_silent(self, clock: WatchClock) -> bool:
        # Allow one more interval, because the live node fetches no messages between two looks.
        timeout = self._sensor.timeout + 1 / self._sensor.looks
        if not self._messages_opened:
            timeout = max(timeout, STARTUP_TIMEOUT)
        return (clock.time - max(self._last_heard, clock.watching_since)) / SECOND > timeout
