"""The base of the feeds, each of which picks one sensor's messages to judge, and reports on it."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.base import BlindSpot
from gap_monitor.checks.perception.common.judge import SensorJudge
from gap_monitor.checks.perception.common.messages import deserialize, header_stamp
from gap_monitor.checks.perception.common.robot_poses import RobotPoses
from gap_monitor.checks.perception.common.timing import Capture
from gap_monitor.checks.results import SensorReport
from gap_monitor.config.perception import SensorConfig
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.signals.frame import SensorMessage
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.json_types import JsonObject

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
#: ns between two reports with a baseline that is still improving. Each is written to disk.
BASELINE_PERIOD = 10 * SECOND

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
    untested: tuple[str, ...]
    why_blind: tuple[str, ...]


class SensorFeed(ABC, Generic[_Judge]):
    """Passes about ``sensor.looks`` messages a second to a judge, and notices when none come."""

    def __init__(
        self, sensor: SensorConfig, make_judge: Callable[[], _Judge], poses: RobotPoses
    ) -> None:
        self._sensor = sensor
        self._poses = poses
        self._make_judge = make_judge
        self.judge = make_judge()
        self._problem = ""  # Why the newest message could not be judged.
        self._messages_opened = 0
        self._next_look = 0  # ns on the robot's clock.
        self._last_heard = 0  # ns on the monitor's clock.
        self._last_judged: int | None = None  # ns on the monitor's clock.
        self._last_reported = -REPORT_PERIOD  # ns on the monitor's clock.
        self._reported_status: _FeedStatus | None = None
        self._sent_baseline: JsonObject | None = None
        self._next_baseline = 0  # ns on the monitor's clock.

    def relearn(self) -> None:
        self.judge = self._make_judge()
        self._reported_status, self._sent_baseline, self._next_baseline = None, None, 0

    def restore_baseline(self, entry: JsonObject, *, is_final: bool) -> None:
        """Start from a baseline file's entry. Raises ValueError if it is damaged."""
        self.judge.restore_baseline(entry, is_final=is_final)
        self._sent_baseline = self.judge.baseline_json()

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

    def _capture(
        self, message: Any, readings: NDArray[Any], arrived: int, clock: WatchClock
    ) -> Capture:
        stamp = header_stamp(message)
        return Capture(
            arrived=clock.monitor_seconds(arrived),
            stamp=clock.monitor_seconds(stamp) if stamp else 0.0,
            checksum=zlib.crc32(readings.tobytes()),
            posture=self._poses.posture,
        )

    def _note_judged(self, clock: WatchClock) -> None:
        self._problem, self._last_judged = "", clock.time

    def report(self, clock: WatchClock, generation: int) -> SensorReport | None:
        """A report once in each ``REPORT_PERIOD``, and whenever what is wrong changes."""
        judge, topic = self.judge, self._sensor.topic
        unseen, why_unjudged = self._unseen(clock), self._why_unjudged(clock)
        findings = [Finding("unseen", topic, unseen)] if unseen else judge.findings
        rules = tuple(finding.rule for finding in findings)
        untested = [*judge.unresolved, "unseen"] if why_unjudged else [*judge.unresolved]
        blind_spots = self._blind_spots(why_unjudged)
        status = _FeedStatus(
            is_learning=judge.baseline.is_learning,
            has_looked=judge.looks > 0,
            rules=rules,
            untested=tuple(rule for rule in untested if rule not in rules),
            why_blind=tuple(spot.why for spot in blind_spots),
        )
        is_due = not 0 <= clock.time - self._last_reported < REPORT_PERIOD
        if status == self._reported_status and not is_due:
            return None
        self._reported_status = status
        self._last_reported = clock.time
        return SensorReport(
            topic=topic,
            findings=tuple(findings),
            summary=judge.summary().to_json(),
            ready=status.has_looked and not status.is_learning,
            baseline=self._changed_baseline(clock),
            untested=status.untested,
            blind_spots=tuple(blind_spots),
            generation=generation,
        )

    def _changed_baseline(self, clock: WatchClock) -> JsonObject | None:
        baseline = self.judge.baseline
        if baseline.is_learning or baseline.is_final or clock.time < self._next_baseline:
            return None
        self._next_baseline = clock.time + BASELINE_PERIOD
        previous, self._sent_baseline = self._sent_baseline, self.judge.baseline_json()
        return None if self._sent_baseline == previous else self._sent_baseline

    def _blind_spots(self, why_unjudged: str) -> list[BlindSpot]:
        judge, topic = self.judge, self._sensor.topic
        if why_unjudged:
            return [BlindSpot(topic, why_unjudged)]
        if not judge.baseline.is_learning:
            return judge.blind_spots
        why = "it has no baseline yet"
        if judge.may_learn and not judge.is_sound:
            why = "it has no baseline, and learns none until its alert ends or `relearn` is called"
        return [*judge.blind_spots, BlindSpot(topic, why, "a total failure")]

    def _why_unjudged(self, clock: WatchClock) -> str:
        """Why the sensor's messages are not being judged; empty if they are."""
        if self._problem:
            return self._problem
        if self._last_judged is not None and self._is_recent(self._last_judged, clock):
            return ""
        if self._messages_opened and self._is_recent(self._last_heard, clock):
            return "the robot's pose at the time of its messages is not known"
        return "it sends nothing"

    def _is_recent(self, time: int, clock: WatchClock) -> bool:
        # Allow one more interval, because the live node fetches no messages between two looks.
        return (clock.time - time) / SECOND <= self._sensor.timeout + 1 / self._sensor.looks

    def _unseen(self, clock: WatchClock) -> str:
        """The text of an alert, if the sensor has been silent or unreadable for too long."""
        topic = self._sensor.topic
        has_started = (clock.time - clock.watching_since) / SECOND > STARTUP_TIMEOUT
        if not self._is_recent(max(self._last_heard, clock.watching_since), clock):
            if self._messages_opened:
                return f"{topic} has fallen silent"
            if has_started:
                return f"{topic} is silent"
        return self._problem if self.judge.looks or has_started else ""
