"""Keeping count of what each topic has sent since the last frame."""

import math

import numpy as np

from gap_monitor.signals.frame import StampFault, TopicActivity
from gap_monitor.signals.time import SECOND

#: The most distinct problems with messages that one frame reports.
MAX_PROBLEMS = 20


class ActivityCounter:
    """Gathers the ``TopicActivity`` of the next frame. Lists have an entry per source."""

    def __init__(self, source_count: int) -> None:
        self.publishers = np.zeros(source_count, np.int64)  # The node fills this in.
        self.last_heard: list[float] = [math.nan] * source_count  # ns on the time line.
        self.problems: dict[tuple[int, str], None] = {}  # An ordered set of (source, problem).
        self.stalls: tuple[StampFault, ...] = ()  # Every frame reports these.
        self.jump: StampFault | None = None  # Only the next frame reports this.
        self._counts = [0] * source_count
        self._longest_gaps = [0.0] * source_count  # ns

    def count(self, source: int, time: int) -> None:
        """Note a message whose values have gone into the frame."""
        gap = time - self.last_heard[source]
        if gap > self._longest_gaps[source]:
            self._longest_gaps[source] = gap
        self.last_heard[source] = time
        self._counts[source] += 1

    def reject(self, source: int, problem: str) -> None:
        """Note a message that could not be used."""
        if len(self.problems) < MAX_PROBLEMS:
            self.problems[source, problem] = None

    def reject_value(self, source: int, signal: str, value: float) -> None:
        self.reject(source, f"{'NaN' if math.isnan(value) else 'a huge value'} for {signal}")

    def take(self, time: int, last_heard: list[float], clock_skew: int) -> TopicActivity:
        """Return the activity up to ``time``, and restart the counts.

        Each source's age is measured from its entry in ``last_heard``.
        """
        activity = TopicActivity(
            ages=np.array([(time - heard) / SECOND for heard in last_heard]),
            counts=np.array(self._counts, np.int64),
            longest_gaps=np.array([gap / SECOND for gap in self._longest_gaps]),
            publishers=self.publishers.copy(),
            invalid=tuple(self.problems),
            stamp_faults=(*self.stalls, self.jump) if self.jump else self.stalls,
            clock_skew=clock_skew / SECOND,
        )
        self.jump = None
        self.problems.clear()
        self._counts = [0] * len(last_heard)
        self._longest_gaps = [0.0] * len(last_heard)
        return activity
