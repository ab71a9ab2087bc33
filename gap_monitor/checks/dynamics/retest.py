"""Whether the robot is doing what showed a change, so that a low score means that it is gone.

A weak drive or a stiff bearing shows only in motion. Once the robot parks, the score falls although
nothing has been mended.
"""

from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.dynamics.sampling import MIN_MOVING_SPEED
from gap_monitor.twin.feature_kernels import SPEED, TOTAL_SPEED
from gap_monitor.utils.jit import Flags, Floats
from gap_monitor.utils.state import ComponentState

#: A retest needs this share of the mean speed at which the change showed, both of the whole robot
#: and at the place of the change.
MIN_SPEED_SHARE = 0.25
#: In a retest, sigmas may be inflated this many times as much as they were when the change showed.
MAX_INFLATION_RATIO = 2.0
#: A change that stays above the fast threshold for this many s of rest also shows at rest.
REST_TIME = 0.5
#: The means follow about this many s of the change.
MEMORY = 10.0


@dataclass
class RetestState(ComponentState):
    """Means over the time for which the change showed. Speeds are in rad/s or m/s."""

    speeds: Floats  # (channels,)
    total_speed: float = 0.0
    inflation: float = 1.0
    seconds: float = 0.0
    seconds_at_rest: float = 0.0  # How long it has shown at rest, without a break.
    needs_motion: bool = False


class Retest:
    """Remembers the motion in which a change showed. Samples are ``period`` s apart.

    ``smoothed`` is always the low-passed features, (channels, features). ``is_driven`` (channels,)
    marks the joints and wheels, whose own speed matters. That of a floating base is only sway.
    """

    def __init__(self, is_driven: Flags, period: float) -> None:
        self._is_driven, self._period = is_driven, period
        self.state = RetestState(np.zeros(len(is_driven)))

    def start(self, total_speed: float = 0.0) -> None:
        """Begin a new change. ``total_speed`` stands in for the motion of one that was not seen."""
        state = self.state
        state.speeds[:] = 0.0
        state.total_speed, state.inflation, state.needs_motion = total_speed, 1.0, True
        state.seconds = state.seconds_at_rest = 0.0

    def allow_rest(self) -> None:
        self.state.needs_motion = False

    def note_shown(self, smoothed: Floats, inflation: float, fast_score: float) -> None:
        """Take in a sample on which the score is above the threshold."""
        state, total_speed = self.state, _total_speed(smoothed)
        state.seconds = min(state.seconds + self._period, MEMORY)
        gain = self._period / state.seconds
        speeds = np.nan_to_num(abs(smoothed[:, SPEED])) * self._is_driven
        state.speeds += gain * (speeds - state.speeds)
        state.total_speed += gain * (total_speed - state.total_speed)
        state.inflation += gain * (inflation - state.inflation)
        shows_at_rest = fast_score > 1 and not _is_as_fast(total_speed, state.total_speed)
        state.seconds_at_rest = state.seconds_at_rest + self._period if shows_at_rest else 0.0
        if state.seconds_at_rest >= REST_TIME:
            self.allow_rest()

    def is_tested(self, smoothed: Floats, channel: int, inflation: float) -> bool:
        """Whether the change, which is worst at ``channel``, would show on this sample."""
        state = self.state
        if inflation > MAX_INFLATION_RATIO * state.inflation:
            return False
        return not state.needs_motion or (
            _is_as_fast(_total_speed(smoothed), state.total_speed)
            and _is_as_fast(abs(smoothed[channel, SPEED]), state.speeds[channel])
        )


def _is_as_fast(speed: float, speed_when_shown: float) -> bool:
    return bool(speed_when_shown < MIN_MOVING_SPEED or speed >= MIN_SPEED_SHARE * speed_when_shown)


def _total_speed(smoothed: Floats) -> float:
    """Each channel that has had a residual holds the same total speed, and the others NaN."""
    return float(np.fmax.reduce(smoothed[:, TOTAL_SPEED], initial=0.0))
