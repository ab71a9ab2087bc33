"""Noticing that a change has grown or spread while its alarm is on: it may be a second fault."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: For its first this many s, a change is still building up in the detector's moving averages.
BUILD_UP_TIME = 2.0
#: After that, a channel surges if it scores this many times as high as it did before, and as its
#: threshold.
SURGE_RATIO = 2.0
#: "Before" ends between one and two blocks of this many s ago, so that a fault cannot raise its own
#: reference while it builds up.
BLOCK_TIME = 0.75

#: Rows of ``SurgeState.peaks``.
_BEFORE, _LAST_BLOCK, _THIS_BLOCK = range(3)


class Surge(NamedTuple):
    time: int  # ns
    growth: float  # The highest score since then, over the highest score before.


@dataclass
class SurgeState(ComponentState):
    peaks: Floats  # (3, channels): the highest scores before, in the last block and in this one.
    age: float = 0.0  # s since the change began or last surged.
    block_age: float = 0.0  # s
    score_before: float = 1.0  # The highest score before the last surge.
    last: Surge | None = None


class SurgeDetector:
    """Follows each channel's highest score during an alarm. Samples are ``period`` s apart."""

    def __init__(self, channels: int, period: float) -> None:
        self._period = period
        self.state = SurgeState(np.zeros((3, channels)))

    @property
    def is_building_up(self) -> bool:
        return self.state.age < BUILD_UP_TIME

    def start(self) -> None:
        state = self.state
        state.peaks[:], state.age, state.block_age, state.last = 0.0, 0.0, 0.0, None

    def step(self, time: int, scores: Floats) -> bool:
        """Take in the channels' scores, (channels,). Returns whether they have just surged."""
        state, peaks = self.state, self.state.peaks
        state.age += self._period
        if self.is_building_up:
            np.fmax(peaks[_BEFORE], scores, out=peaks[_BEFORE])
            if state.last:
                growth = float(scores.max()) / state.score_before
                state.last = state.last._replace(growth=max(growth, state.last.growth))
            return False
        if (scores > SURGE_RATIO * np.maximum(peaks[_BEFORE], 1.0)).any():
            state.score_before = max(float(peaks[_BEFORE].max()), 1.0)
            state.age, state.last = 0.0, Surge(time, float(scores.max()) / state.score_before)
            return True
        np.fmax(peaks[_THIS_BLOCK], scores, out=peaks[_THIS_BLOCK])
        state.block_age += self._period
        if state.block_age >= BLOCK_TIME:
            np.fmax(peaks[_BEFORE], peaks[_LAST_BLOCK], out=peaks[_BEFORE])
            peaks[_LAST_BLOCK], peaks[_THIS_BLOCK], state.block_age = peaks[_THIS_BLOCK], 0.0, 0.0
        return False
