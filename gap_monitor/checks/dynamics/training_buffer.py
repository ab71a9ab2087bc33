"""Collecting the healthy samples that a baseline is fitted to."""

import numpy as np

from gap_monitor.checks.dynamics.sampling import is_moving
from gap_monitor.utils.jit import Floats

#: The length of a segment, in s. A long recording is thinned by dropping whole segments.
SEGMENT_TIME = 20.0
#: Samples at rest are dropped once they exceed the time in motion by this many seconds, so that
#: rest fills at most about half of the buffer.
EXTRA_REST = 2.0


class TrainingBuffer:
    """Stores about ``capacity`` healthy samples, ``period`` s apart, in contiguous segments.

    When full, the buffer drops every other segment, and from then on keeps half as many new ones.
    """

    def __init__(self, period: float, capacity: int) -> None:
        self.seconds_moving = 0.0  # Counts all samples so far, including dropped ones.
        self._seconds_resting = 0.0
        self._period, self._capacity = period, capacity
        self._segments: list[Floats] = []
        self._open_segment: list[Floats] = []
        self._is_open_kept = False
        self._segments_started, self._keep_every = 0, 1

    def interrupt(self) -> None:
        """End the open segment: the next sample does not follow on the last."""
        if self._open_segment and self._is_open_kept:
            self._segments.append(np.array(self._open_segment))
        self._open_segment = []

    def drop_last(self, seconds: float) -> None:
        """Take back the newest samples."""
        if self._open_segment and not self._is_open_kept:
            self._open_segment = []
            return
        self.interrupt()
        count = round(seconds / self._period)
        while count and self._segments:
            segment = self._segments.pop()
            kept = max(1, len(segment) - count)  # The first sample only marks the start.
            count -= len(segment) - kept
            self.seconds_moving -= self._period * sum(map(is_moving, segment[kept:]))
            if kept > 1:
                self._segments.append(segment[:kept])

    def add(self, sample: Floats) -> None:
        """Add one sample of (channels, FEATURES)."""
        if is_moving(sample):
            self.seconds_moving += self._period
        elif self._seconds_resting >= self.seconds_moving + EXTRA_REST:
            return
        else:
            self._seconds_resting += self._period
        if not self._open_segment or len(self._open_segment) * self._period > SEGMENT_TIME:
            self._start_segment(sample.shape)
        self._open_segment.append(sample.astype(np.float32))

    def _start_segment(self, shape: tuple[int, ...]) -> None:
        self.interrupt()
        if sum(map(len, self._segments)) > self._capacity:
            self._segments, self._keep_every = self._segments[::2], 2 * self._keep_every
        self._is_open_kept = self._segments_started % self._keep_every == 0
        self._segments_started += 1
        self._open_segment = [np.full(shape, np.nan, np.float32)]

    def segments(self) -> list[Floats]:
        """Each is (time, channels, FEATURES) in float32, and starts with a sample of NaN."""
        if self._open_segment and self._is_open_kept:
            return [*self._segments, np.array(self._open_segment)]
        return list(self._segments)
