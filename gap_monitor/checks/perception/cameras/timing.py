"""Frames that repeat, and frames that come late. Times are in s; a stamp of 0 is none."""

import zlib
from statistics import median
from typing import NamedTuple

from gap_monitor.checks.perception.common.baseline import Threshold
from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.common.window import SlidingWindow
from gap_monitor.io.pictures import Pixels

#: Pixels that stay identical for this many s are a frozen frame. A longer time tolerates more
#: repeats, but reports later.
FROZEN_TIME = 0.6
#: A picture with at most this contrast, in grey levels, is blank and may repeat without being
#: frozen.
MIN_CONTRAST = 2
#: A camera that repeated a frame in less than this share of its healthy looks has pixel noise, so
#: it should never repeat.
MAX_HEALTHY_REPEAT_SHARE = 0.1

#: The rise in a frame's age (arrival minus stamp) over the healthy age, in s. A lower threshold
#: mistakes more jitter for a fault.
LATENESS = Threshold(min_excess=0.15, max_margin=0.15)
#: s over which the median age is taken, so that one slow frame does not count.
AGE_WINDOW = 1.0
#: The fewest looks that the median age needs.
MIN_AGE_LOOKS = 3
#: A stamp more than this many s from its frame's arrival comes from another clock.
MAX_PLAUSIBLE_AGE = 10.0


class _DistinctFrame(NamedTuple):
    checksum: int
    time: float  # When it was first seen.
    stamp: float  # The stamp that it had when first seen.


class FreezeDetector:
    """Finds a camera that sends the same pixels again and again."""

    def __init__(self) -> None:
        self._frame = _DistinctFrame(0, 0.0, 0.0)

    def judge(
        self, look: Look, stamp: float, pixels: Pixels, contrast: float, *, is_moving: bool
    ) -> None:
        checksum = zlib.crc32(pixels.tobytes())
        is_repeat = checksum == self._frame.checksum and contrast > MIN_CONTRAST
        look.record("repeats", float(is_repeat))
        if not is_repeat:
            self._frame = _DistinctFrame(checksum, look.time, stamp)
        # A camera without noise, as in a simulator, repeats itself whenever the robot rests.
        baseline = look.baseline
        has_noise = not baseline.is_learning and baseline.mean("repeats") < MAX_HEALTHY_REPEAT_SHARE
        is_stamp_stuck = stamp != 0 and stamp == self._frame.stamp
        is_unexplained = is_moving or has_noise or is_stamp_stuck
        if is_unexplained and look.time - self._frame.time > FROZEN_TIME:
            look.report("frozen_frame", f"{look.topic} repeats one frame")


class LatencyDetector:
    """Finds a rise in the age that frames have when they arrive."""

    def __init__(self) -> None:
        self._ages = SlidingWindow[float](AGE_WINDOW, MIN_AGE_LOOKS)
        self._clock_offset: float | None = None  # The part of an age that is due to another clock.

    def judge(self, look: Look, stamp: float) -> None:
        raw_age = look.time - stamp
        healthy_age = look.baseline.mean("age")
        if self._clock_offset is None or abs(raw_age - self._clock_offset) > MAX_PLAUSIBLE_AGE:
            # On another clock only changes can be seen, so this frame is taken to be on time.
            is_other_clock = abs(raw_age) > MAX_PLAUSIBLE_AGE
            self._clock_offset = raw_age - healthy_age if is_other_clock else 0.0
        ages = self._ages.add(look.time, raw_age - self._clock_offset)
        if not ages:
            return
        age = median(ages)
        if look.exceeds("age", age, LATENESS):
            text = (
                f"{look.topic} comes {1e3 * age:.0f} ms late, "
                f"against {1e3 * healthy_age:.0f} when healthy"
            )
            look.report("late_frame", text, age, "s")
