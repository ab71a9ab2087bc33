"""Deciding from the detector's scores when a change starts and when it is over.

Other alerts clear a fixed time after their finding goes. A change cannot: an impulse is over at
once, while a fault may show only in some motions. So the *hold time*, for which the score must stay
low before the alarm ends, depends on the scores' history.
"""

from dataclasses import dataclass

from gap_monitor.utils.state import ComponentState

#: A score above 1 starts the alarm. It ends once the score has stayed below this for the hold time.
RELEASE_SCORE = 0.7
#: The hold time after an impulse, in s. It covers the low-pass filter's own decay.
IMPULSE_HOLD = 0.2
#: Limits of the hold time after any other change, in s. A fault diagnosed as lasting gets the
#: maximum.
MIN_HOLD = 2.0
MAX_HOLD = 8.0
#: Between those limits, the hold time is this many seconds for each second, after the first, that
#: the score has spent above the threshold.
HOLD_PER_SECOND_ABOVE = 4
#: The time constant, in s, with which ``time_above_threshold`` decays.
PERSISTENCE_MEMORY = 10.0
#: The longest time, in s, that a change may keep driving the moving averages and still count as an
#: impulse.
LONGEST_IMPULSE = 0.8
#: Below this share of its peak, the moving averages' score is taken to be only decaying.
DECAYING_SHARE = 0.8
#: A lasting fault that returns within this many seconds is treated as the same fault.
RELAPSE_TIME = 20.0


@dataclass
class AlarmState(ComponentState):
    """Times are in s."""

    time_below_release: float | None = None  # None while the alarm is off.
    time_above_threshold: float = 0.0  # Decays with ``PERSISTENCE_MEMORY``.
    time_on: float = 0.0
    time_off: float = 0.0
    is_sudden: bool = False  # Whether the fast statistic was already high at the start.
    slow_peak: float = 0.0  # The highest score of the moving averages in this alarm.
    last_near_peak: float = 0.0  # The ``time_on`` when that score was last near its peak.
    is_lasting: bool = False  # Whether the diagnosis is a fault that does not pass by itself.


class Alarm:
    """Turns the detector's scores into an on/off alarm with an adaptive hold time.

    Samples are ``period`` s apart. Scores are normalized so that 1 is the threshold.
    """

    def __init__(self, period: float) -> None:
        self._period = period
        self.state = AlarmState()

    @property
    def is_on(self) -> bool:
        return self.state.time_below_release is not None

    def set_lasting(self, is_lasting: bool) -> None:
        self.state.is_lasting = is_lasting

    def clear(self) -> None:
        self.state.time_below_release = None
        self.state.time_above_threshold, self.state.is_lasting = 0.0, False

    def restore(self) -> None:
        """Switch on for a lasting change that an earlier run has found."""
        state = self.state
        state.time_below_release, state.is_sudden, state.is_lasting = 0.0, False, True

    def step(self, fast_score: float, slow_score: float, *, is_tested: bool = True) -> bool:
        """Advance by one sample. Returns whether an impulse has just ended.

        ``is_tested`` says whether the change would show in the present motion. If not, a low score
        is no evidence, and the hold time stands still.
        """
        state, period, score = self.state, self._period, max(fast_score, slow_score)
        is_above = 1.0 if score > 1 else 0.0
        state.time_above_threshold += period * (
            is_above - state.time_above_threshold / PERSISTENCE_MEMORY
        )
        if state.time_below_release is None:
            if not is_above:
                state.time_off += period
                return False
            state.time_below_release = state.time_on = state.slow_peak = 0.0
            state.is_sudden = fast_score > RELEASE_SCORE
            state.is_lasting = state.is_lasting and state.time_off < RELAPSE_TIME

        state.time_on += period
        state.slow_peak = max(state.slow_peak, slow_score)
        if slow_score >= DECAYING_SHARE * state.slow_peak:
            state.last_near_peak = state.time_on
        duration = min(state.last_near_peak, state.time_on - state.time_below_release)
        is_impulse = state.is_sudden and not state.is_lasting and duration < LONGEST_IMPULSE
        # The moving averages remember an impulse long after it, so then only the fast score counts.
        is_decaying = is_impulse and state.last_near_peak < state.time_on
        if (fast_score if is_decaying else score) > RELEASE_SCORE:
            state.time_below_release = 0.0
        elif is_tested or is_impulse:
            state.time_below_release += period
        if state.time_below_release <= (IMPULSE_HOLD if is_impulse else self._hold_time()):
            return False
        state.time_below_release, state.time_off = None, 0.0
        return is_impulse

    def _hold_time(self) -> float:
        if self.state.is_lasting:
            return MAX_HOLD
        earned = HOLD_PER_SECOND_ABOVE * (self.state.time_above_threshold - 1)
        return min(max(earned, MIN_HOLD), MAX_HOLD)
