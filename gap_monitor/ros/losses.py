"""Noticing that a stall of the node has cost messages, so that the robot is not blamed for them.

Queues overflow while the node stands still, and Fast DDS drops all that it holds for a subscriber
that has not answered for a second or two. The frames then look like those of a silent robot.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gap_monitor.config.sources import SourceConfig
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND

#: For this many ns after a stall, missing messages are put down to it. DDS has recovered by then.
AFTERMATH = SECOND


class LossDetector:
    """Marks the frames after a stall as shed, if messages are missing. Times are steady, in ns."""

    def __init__(self, sources: Sequence[SourceConfig]) -> None:
        self._timeouts = np.array([source.stale_after or math.inf for source in sources])
        self._was_silent = np.zeros(len(sources), bool)
        self._last_numbers = [0] * len(sources)
        self._aftermath_end = 0
        self._has_lost = False

    def note_stall(self, now: int) -> None:
        self._aftermath_end = now + AFTERMATH

    def note_batch(self, source: int, count: int, number: int, *, is_full: bool) -> None:
        """Note that ``count`` messages were taken from a source, and whether they filled its queue.

        ``number`` is the last one's sequence number. It is 0 where that is unknown, as on Humble,
        or if the topic has several publishers.
        """
        previous, self._last_numbers[source] = self._last_numbers[source], number
        self._has_lost |= is_full or (previous > 0 and number - previous > count)

    def marked(self, frames: list[Frame], now: int) -> list[Frame]:
        """One poll's frames, all marked as shed if a recent stall has cost messages."""
        if now >= self._aftermath_end:
            self._has_lost = False
            if frames:
                self._was_silent = frames[-1].topics.ages > self._timeouts
            return frames
        for frame in frames:
            self._has_lost |= bool((frame.topics.ages > self._timeouts)[~self._was_silent].any())
        return [replace(frame, shed=True) for frame in frames] if self._has_lost else frames
