"""Deciding from the detector's scores when a change starts and when it is over.

Other alerts clear a fixed time after their finding goes. A change cannot: an impulse is over at
once, while a fault may show only in some motions. So the *hold time*, for which the score must stay
low before the alarm ends, depends on the scores' history.
"""

from dataclasses import dataclass
from typing import NamedTuple

from gap_monitor.utils.state import ComponentState

#: A score above 1 starts the alarm. It ends once the score has stayed below this for the hold time.
RELEASE_SCORE = 0.7
#: The statistic that started it must fall further, since that is where the fault is known to show.
TRIGGER_RELEASE_SCORE = RELEASE_SCORE**2
#: The hold time after an impulse, in s. It covers the low-pass filter's own decay.
IMPULSE_HOLD = 0.2
#: Any other change is held for as long as it has lasted, within these limits in s. A fault
#: diagnosed as lasting gets the maximum.
MIN_HOLD = 2.0
MAX_HOLD = 8.0
#: The longest time, in s, that a change may keep driving the recent window and still count as an
#: impulse.
LONGEST_IMPULSE = 0.8
#: Below this share of its peak, the recent score is taken to be only decaying.
DECAYING_SHARE = 0.8
#: A lasting fault that returns within this many seconds is treated as the same fault.
RELAPSE_TIME = 20.0
#: A change may be an impulse if the sudden score reaches this, during it or just before.
SUDDEN_SCORE = 0.5
#: A sudden force has gone once its score is under this share of its peak.
FALLEN_SHARE = 0.4
#: A change that reaches this score within the recent window needs no long one to stay in sight.
PLAIN_SCORE = 1.5


class Scores(NamedTuple):
    """Each window's highest statistic, as a share of its threshold. Variance counts as recent."""

    sudden: float
    recent: float
    long: float
    trigger: float = 0.0  # Of the statistic that started the present alarm.


@dataclass
class AlarmState(ComponentState):
    """Times are in s."""

    time_below_release: float | None = None  # None while the alarm is off.
    time_on: float = 0.0
    time_off: float = 0.0
    sudden_peak: float = 0.0  # The highest sudden score. It fades while the alarm is off.
    recent_peak: float = 0.0  # The highest recent score in this alarm.
    last_near_peak: float = 0.0  # The ``time_on`` when the recent score was last near its peak.
    has_passed: bool = False  # Whether it was an impulse, and has stayed away for its hold time.
    may_be_impulse: bool = True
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

    @property
    def is_plain(self) -> bool:
        return self.is_on and max(self.state.sudden_peak, self.state.recent_peak) > PLAIN_SCORE

    def has_fallen(self, sudden_score: float) -> bool:
        return self.is_on and sudden_score < FALLEN_SHARE * self.state.sudden_peak

    def set_lasting(self, is_lasting: bool) -> None:
        self.state.is_lasting = is_lasting

    def wait_for_more(self) -> None:
        """Take it for no impulse, as it may as well be one burst of a fault that lasts."""
        self.state.may_be_impulse = False

    def clear(self) -> None:
        self.state.time_below_release, self.state.is_lasting = None, False

    def restore(self) -> None:
        """Switch on for a lasting change that an earlier run has found."""
        state = self.state
        state.time_below_release = state.sudden_peak = state.recent_peak = 0.0
        state.is_lasting = True

    def step(self, scores: Scores, *, is_tested: bool = True) -> None:
        """Advance by one sample.

        ``is_tested`` says whether the change would show in the present motion. If not, a low score
        is no evidence, and the hold time stands still.
        """
        state, period, score = self.state, self._period, max(scores)
        if state.time_below_release is None:
            if not score > 1:
                state.time_off += period
                state.sudden_peak = max(
                    scores.sudden, state.sudden_peak * (1 - period / LONGEST_IMPULSE)
                )
                return
            state.time_below_release = state.time_on = 0.0
            state.recent_peak, state.may_be_impulse = 0.0, True
            state.is_lasting = state.is_lasting and state.time_off < RELAPSE_TIME

        state.time_on += period
        state.sudden_peak = max(state.sudden_peak, scores.sudden)
        state.recent_peak = max(state.recent_peak, scores.recent)
        if scores.recent >= DECAYING_SHARE * state.recent_peak:
            state.last_near_peak = state.time_on
        duration = state.time_on - state.time_below_release
        if scores.long > 1 > state.sudden_peak:  # Such evidence comes from no single burst.
            state.sudden_peak = 0.0
        is_sudden = state.may_be_impulse and state.sudden_peak > SUDDEN_SCORE
        is_impulse = is_sudden and not state.is_lasting and duration < LONGEST_IMPULSE
        # The windows remember an impulse long after it, so then only the sudden score counts.
        has_fallen = self.has_fallen(scores.sudden) or state.time_below_release > 0
        is_decaying = has_fallen or state.last_near_peak < state.time_on
        if is_impulse and is_decaying:
            still_shows = scores.sudden > RELEASE_SCORE
        else:
            still_shows = score > RELEASE_SCORE or scores.trigger > TRIGGER_RELEASE_SCORE
        if still_shows:
            state.time_below_release = 0.0
        elif is_tested or is_impulse:
            state.time_below_release += period
        # An impulse ends one sample late, so that its diagnosis can still find a lasting fault.
        has_ended = state.has_passed and is_impulse
        state.has_passed = is_impulse and state.time_below_release + period > IMPULSE_HOLD
        hold_time = MAX_HOLD if state.is_lasting else min(max(duration, MIN_HOLD), MAX_HOLD)
        if (has_ended and state.has_passed) or state.time_below_release > hold_time:
            state.has_passed = False
            state.time_below_release, state.time_off, state.sudden_peak = None, 0.0, 0.0
