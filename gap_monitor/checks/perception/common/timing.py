"""Messages that repeat, and messages that come late. Times are in s."""

from statistics import median
from typing import NamedTuple

from gap_monitor.checks.perception.common.baseline import MIN_SAMPLES, SensorBaseline, Threshold
from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.common.robot_poses import Posture
from gap_monitor.checks.perception.common.window import SlidingWindow

#: Content that stays identical for this many s is frozen. A longer time tolerates more repeats, but
#: reports later.
FROZEN_TIME = 0.6
#: A sensor that repeated itself in less than this share of its healthy looks has noise, so it
#: should never repeat.
MAX_HEALTHY_REPEAT_SHARE = 0.1
#: m or rad that the robot may move between two looks and be at rest.
MAX_REST_MOTION = 1e-3

#: The rise in a message's age (arrival minus stamp) over the healthy age, in s. A lower threshold
#: mistakes more jitter for a fault.
LATENESS = Threshold(min_excess=0.15, max_margin=0.15)
#: s over which the median age is taken, so that one slow message does not count.
AGE_WINDOW = 1.0
#: The fewest looks that the median age needs.
MIN_AGE_LOOKS = 3
#: A stamp more than this many s from its message's arrival comes from another clock.
MAX_PLAUSIBLE_AGE = 10.0
#: s per s by which another clock may drift. Quartz oscillators keep within this.
MAX_CLOCK_DRIFT = 1e-4


class Capture(NamedTuple):
    """What is known of a message besides its readings."""

    arrived: float
    stamp: float  # 0 if it has none.
    checksum: int  # Of its readings.
    posture: Posture  # The robot's, when it arrived.


class FreezeDetector:
    """Finds a sensor that sends the same readings again and again.

    A sensor without noise, as in a simulator, repeats itself whenever the robot rests. A camera is
    taken to have noise unless it often repeated itself when healthy. Simulated range sensors often
    have none, so one ``must_show_noise`` at rest before a repeat at rest is a fault.
    """

    def __init__(self, *, must_show_noise: bool) -> None:
        self._must_show_noise = must_show_noise
        self._first: Capture | None = None  # The first message with the newest readings.
        self._is_resting = False  # Whether they have lasted, for no other reason than rest.
        self._is_frozen = False

    def recall(self) -> None:
        """Take the sensor to be frozen until its readings change."""
        self._is_frozen = True

    def judge(self, look: Look, capture: Capture, *, is_blank: bool) -> bool:
        """Returns whether the readings are stale, and so say nothing else about the sensor.

        Readings that show nothing at all, ``is_blank``, may repeat without being frozen.
        """
        first = self._first
        if first is None or is_blank:
            self._first, self._is_resting = capture, False
            return False
        if capture.checksum != first.checksum:
            self._note_change(look, capture, first)
            return False
        look.is_new = False
        if not self._must_show_noise:
            look.record("repeats", 1.0)
        has_noise = self._has_noise(look.baseline)
        is_stamp_stuck = capture.stamp != 0 and capture.stamp == first.stamp
        has_moved = capture.posture.differs_from(first.posture)
        is_stale = self._is_frozen or bool(has_noise) or is_stamp_stuck or has_moved
        has_lasted = capture.arrived - first.arrived > FROZEN_TIME
        self._is_resting = has_lasted and not is_stale
        self._is_frozen |= has_lasted and is_stale
        if self._is_frozen:
            look.report("frozen_frame", f"{look.topic} repeats one frame")
        elif has_noise is None:
            look.note_blind(look.topic, "it repeats one frame, and is frozen or has no noise")
        return is_stale

    def _note_change(self, look: Look, capture: Capture, first: Capture) -> None:
        look.tested.add("frozen_frame")
        has_moved = capture.posture.differs_from(first.posture, MAX_REST_MOTION)
        if not (self._must_show_noise and has_moved):
            look.record("repeats", 0.0)
        if self._is_resting:
            look.record("rests", 1.0)
        self._first, self._is_resting, self._is_frozen = capture, False, False

    def _has_noise(self, baseline: SensorBaseline) -> bool | None:
        """Whether the healthy sensor's readings change even at rest; None if that is not known."""
        repeats = baseline.sums("repeats")
        if baseline.is_learning:
            return None
        if not self._must_show_noise:
            return repeats.mean < MAX_HEALTHY_REPEAT_SHARE
        if baseline.sums("rests").peak:
            return False
        return True if repeats.samples >= MIN_SAMPLES else None


class LatencyDetector:
    """Finds a rise in the age that messages have when they arrive."""

    def __init__(self) -> None:
        self._ages = SlidingWindow[float](AGE_WINDOW, MIN_AGE_LOOKS)
        self._clock_offset = 0.0  # The part of an age that is due to another clock.
        self._last_raw_age: float | None = None
        self._late_age: float | None = None  # The age while it is a fault.

    def recall(self, age: float | None) -> None:
        """Take messages to be this old, if their stamps cannot tell."""
        self._late_age = age

    def judge(self, look: Look, capture: Capture) -> None:
        if not capture.stamp:
            return
        raw_age, healthy_age = capture.arrived - capture.stamp, look.baseline.mean("age")
        self._follow_clock(raw_age, healthy_age, look.duration)
        ages = self._ages.add(capture.arrived, raw_age - self._clock_offset)
        if not ages:
            return
        age = median(ages)
        look.compared.add("late_frame")
        self._late_age = age if look.exceeds("age", age, LATENESS) else None
        if self._late_age is not None:
            text = (
                f"{look.topic} comes {1e3 * age:.0f} ms late, "
                f"against {1e3 * healthy_age:.0f} when healthy"
            )
            look.report("late_frame", text, age, "s")

    def _follow_clock(self, raw_age: float, healthy_age: float, elapsed: float) -> None:
        """On another clock only changes can be seen, so its offset keeps the age as it was."""
        offset = raw_age - (self._late_age or healthy_age)
        if self._last_raw_age is None or abs(raw_age - self._last_raw_age) > MAX_PLAUSIBLE_AGE:
            self._clock_offset = offset if abs(raw_age) > MAX_PLAUSIBLE_AGE else 0.0
        elif self._clock_offset:
            drift = MAX_CLOCK_DRIFT * elapsed
            self._clock_offset += min(max(offset - self._clock_offset, -drift), drift)
        self._last_raw_age = raw_age
