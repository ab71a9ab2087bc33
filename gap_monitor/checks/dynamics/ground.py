"""The ground under feet or wheels. The twin's floor is level, so it cannot judge on any other."""

import math
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from gap_monitor.checks.dynamics.noise_fit import RANGE_MARGIN
from gap_monitor.checks.dynamics.stored_arrays import LARGEST, SMALLEST
from gap_monitor.twin.feature_kernels import IMBALANCE, UNEVENNESS
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: m between two feet that bear weight. Soft feet and a tilt sensor's noise stay below this.
MIN_UNEVENNESS = 0.006
#: s for which the feet must show it, since a foot bears weight for a moment as it lands or lifts.
STANCE_TIME = 0.06
#: s of level ground after which the twin has found its footing again.
CALM_TIME = 2.0
#: A height that follows one foot through this many steps belongs to that leg, not to the ground.
STEPS_TO_BLAME = 5
#: The time constant, in s, with which the imbalance is averaged: about one stance.
IMBALANCE_TIME = 0.2
#: Uneven ground brings harder footfalls, and up to this many times the healthy imbalance.
IMBALANCE_MARGIN = 2.0
#: rad beyond the baseline's tilt from which a floor is a slope. A floor laid to drain has less.
MIN_SLOPE = 0.02
#: Level ground is at most twice as uneven as the median one of this many parts of the baseline.
LEVEL_BLOCKS = 7


class LevelGround(BaseModel):
    """The most that a healthy robot shows on level ground."""

    model_config = ConfigDict(frozen=True)

    #: m between feet, from the errors of its tilt and its encoders. On wheels, its tilt in rad.
    unevenness: float = Field(default=0.0, ge=0, lt=LARGEST)
    imbalance: float = Field(default=LARGEST / 2, ge=0, lt=LARGEST)  # N m

    @classmethod
    def of(cls, features: Floats, period: float) -> "LevelGround":
        """From one channel's ``features`` (samples, features), which are ``period`` s apart."""
        unevenness, imbalances = np.nan_to_num(features[:, [UNEVENNESS, IMBALANCE]]).T
        count = min(len(unevenness), max(1, round(STANCE_TIME / period)))
        sustained = np.lib.stride_tricks.sliding_window_view(unevenness, count).min(axis=1)
        averages = accumulate(imbalances, partial(_averaged, period), initial=0.0)
        # A first step onto uneven ground can get into a baseline, and must not pass for level.
        blocks = np.array_split(sustained, min(len(sustained), LEVEL_BLOCKS))
        usual = np.median([block.max() for block in blocks])
        highest = min(sustained.max(), 2 * usual)
        return cls(unevenness=RANGE_MARGIN * highest, imbalance=max(averages))


def _averaged(period: float, average: float, imbalance: float) -> float:
    return average + min(1.0, period / IMBALANCE_TIME) * (imbalance - average)


@dataclass
class GroundState(ComponentState):
    #: The highest and the lowest foot in each of the last uneven stances, when they differed most.
    stances: list[tuple[int, int]] = field(default_factory=list)
    imbalance: float = 0.0  # N m, averaged.
    uneven_for: float = 0.0  # s for which the present stance has been uneven.
    stance_unevenness: float = 0.0  # m: the most in the present stance.
    calm_for: float = CALM_TIME  # s since the last stance that the ground made uneven.
    uneven_stances: int = 0  # Since the ground was last level.
    unevenness: float = 0.0  # m, or rad on wheels: the most since the ground was last level.


class Ground:
    """Follows the ground's height under feet, or its slope under wheels, every ``period`` s."""

    def __init__(self, period: float) -> None:
        self._period, self.state = period, GroundState()

    @property
    def is_uneven(self) -> bool:
        return self.state.calm_for < CALM_TIME

    @property
    def is_terrain(self) -> bool:
        """Whether it is surely the ground, and not a scuff or two."""
        return self.is_uneven and self.state.uneven_stances >= STEPS_TO_BLAME

    def score(self, level: LevelGround) -> float:
        """The imbalance, as a share of the most that uneven ground can bring."""
        return self.state.imbalance / max(IMBALANCE_MARGIN * level.imbalance, SMALLEST)

    def step(self, heights: Floats, imbalance: float, level: LevelGround) -> None:
        """Take in the ground's ``heights`` (feet,) in m, which are NaN under a foot in the air.

        A fault can look like uneven ground, but it also brings an ``imbalance`` (N m).
        """
        state = self.state
        state.calm_for += self._period
        state.imbalance = _averaged(self._period, state.imbalance, imbalance)
        if self.score(level) > 1:
            state.calm_for = CALM_TIME
            return
        bearing = [height for height in heights.tolist() if not math.isnan(height)]
        unevenness = max(bearing) - min(bearing) if bearing else 0.0
        if unevenness <= max(MIN_UNEVENNESS, level.unevenness):
            state.uneven_for = state.stance_unevenness = 0.0
            return
        state.uneven_for += self._period
        if state.uneven_for + self._period / 2 < STANCE_TIME:
            return
        if not state.stance_unevenness:
            state.uneven_stances = state.uneven_stances * self.is_uneven + 1
        if unevenness > state.stance_unevenness:
            earlier = state.stances[:-1] if state.stance_unevenness else state.stances
            stance = int(np.nanargmax(heights)), int(np.nanargmin(heights))
            state.stances = [*earlier[1 - STEPS_TO_BLAME :], stance]
            state.stance_unevenness = unevenness
        if self._follows_one_foot():
            state.calm_for = CALM_TIME
        else:
            state.unevenness = max(unevenness, state.unevenness * self.is_uneven)
            state.calm_for = 0.0

    def step_on_wheels(self, tilt: float, level: LevelGround) -> None:
        """Take in a wheeled base's ``tilt`` in rad. Each sample counts as a stance."""
        state = self.state
        state.calm_for += self._period
        if tilt > level.unevenness + MIN_SLOPE:
            state.uneven_stances = state.uneven_stances * self.is_uneven + 1
            state.unevenness = max(tilt, state.unevenness * self.is_uneven)
            state.calm_for = 0.0

    def _follows_one_foot(self) -> bool:
        highest, lowest = map(set, zip(*self.state.stances, strict=True))
        return len(self.state.stances) == STEPS_TO_BLAME and min(len(highest), len(lowest)) == 1
