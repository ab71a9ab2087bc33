"""When the diagnosis runs, and on which window. It goes by the frames' time alone."""

import math
from typing import NamedTuple

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.dynamics.baseline import Baseline, FittedGap
from gap_monitor.checks.dynamics.sampling import Sampling, is_moving
from gap_monitor.checks.results import Diagnosis
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.jobs import ExplainChangeJob, FindStandingGapsJob
from gap_monitor.diagnosis.recent import RecentData
from gap_monitor.signals.time import nanoseconds
from gap_monitor.utils.jit import Floats


class Span(NamedTuple):
    """A length of time that must also hold enough of the twin's horizons, where those are long."""

    seconds: float
    horizons: int

    def at(self, horizon: float) -> float:
        return max(self.seconds, self.horizons * horizon)


#: The wait from a change alert to its first diagnosis. It gives enough data to fit, and is soon
#: enough for an operator.
FIRST_DIAGNOSIS = Span(seconds=1.0, horizons=8)
#: How long before the alert its window may start. A fault starts some time before it is detected.
LEAD_IN = Span(seconds=0.5, horizons=4)
#: The longest window of a change, which bounds a job's CPU time.
LONGEST_WINDOW = Span(seconds=4.0, horizons=50)
#: ``FIRST_SEARCH`` is how long the robot must have moved before the first search for standing gaps.
#: ``SEARCH_WINDOW`` is the length of each search's window.
FIRST_SEARCH = Span(seconds=2.0, horizons=25)
SEARCH_WINDOW = Span(seconds=2.5, horizons=50)
#: A search needs this share of its window at least, after an interruption or a change.
MIN_WINDOW_SHARE = 0.4
#: Repeated jobs back off exponentially: each comes at about ``BACKOFF`` times the elapsed time of
#: the last, and at most ``LONGEST_WAIT`` s after it. That keeps the worker mostly idle, however
#: long a fault lasts.
BACKOFF = 2.5
LONGEST_WAIT = 120.0
#: A diagnosis is clear if it has no rival and explains more than ``CLEAR_SHARE``. It is then not
#: repeated until the alert's age is ``RECHECK_WINDOWS`` times ``LONGEST_WINDOW``, by when the fault
#: may have grown.
CLEAR_SHARE = 0.9
RECHECK_WINDOWS = 2


class DiagnosisScheduler:
    """Decides when a diagnosis job is due, and cuts the job's window from the recent data.

    Times are in s. Replay files hold the jobs' results, so they store none of the scheduler's
    state.

    ``command_delay`` is the twin's command delay, in ns.
    """

    def __init__(self, config: Config, command_delay: int) -> None:
        self._first_diagnosis = FIRST_DIAGNOSIS.at(config.horizon)
        self._lead_in = LEAD_IN.at(config.horizon)
        self._longest_window = LONGEST_WINDOW.at(config.horizon)
        self._search_window = SEARCH_WINDOW.at(config.horizon)
        self._sample_period = Sampling(config.rate).period
        self.recent = RecentData(self._longest_window + self._lead_in, command_delay)

        self._alert: Alert | None = None  # The change alert that is being diagnosed.
        self._has_diagnosed = False
        self._diagnosis_due = 0.0
        self._change_ended_at = 0.0
        self._surged_at = -math.inf
        self._has_new_surge = False

        self._seconds_moving = 0.0
        self._search_due = FIRST_SEARCH.at(config.horizon)  # In s of motion.
        self._has_searched = False

    def note_surge(self, time: float) -> None:
        """The change has grown or spread at ``time``: diagnose what follows as if it were new."""
        if time > self._surged_at:
            self._surged_at, self._has_new_surge = time, True
            self._diagnosis_due = time + self._first_diagnosis

    def explain_job(
        self,
        now: float,
        change: Alert | None,
        baseline: Baseline | None,
        standing_gaps: tuple[Diagnosis, ...],
    ) -> ExplainChangeJob | None:
        """The job that is due for the open ``change`` alert or for one that just cleared, or None.

        ``standing_gaps`` are used if the baseline has none of its own.
        """
        alert = self._alert_due(now, change)
        if not alert or not baseline:
            return None
        start = max(alert.start - self._lead_in, self._surged_at, now - self._longest_window)
        window = self.recent.window(nanoseconds(start))
        if not window or window.seconds < self._lead_in:
            return None
        live_gaps = tuple(FittedGap(gap.key, gap.sizes) for gap in standing_gaps)
        return ExplainChangeJob(
            alert_id=alert.id,
            window=window,
            baseline=baseline,
            standing_gaps=baseline.standing_gaps or live_gaps,
            is_over=alert is not change,
        )

    def _alert_due(self, now: float, change: Alert | None) -> Alert | None:
        previous = self._alert
        if previous and (change is None or change.id != previous.id):
            self._alert, self._change_ended_at = None, now
            return None if self._has_diagnosed else previous
        if change and not previous:
            self._alert, self._has_diagnosed = change, False
            self._diagnosis_due = now + self._first_diagnosis
        if not change or now < self._diagnosis_due:
            return None
        age = now - max(change.start, self._surged_at)
        wait = (BACKOFF - 1) * age + self._first_diagnosis / 2
        self._has_diagnosed, self._diagnosis_due = True, now + min(wait, LONGEST_WAIT)
        is_named = change.cause != "unknown" and not change.rivals
        is_clear = is_named and (change.explained or 1) > CLEAR_SHARE
        is_clear, self._has_new_surge = is_clear and not self._has_new_surge, False
        return None if is_clear and age < RECHECK_WINDOWS * self._longest_window else change

    def search_job(
        self, now: float, sample: Floats, change: Alert | None, known_gaps: tuple[Diagnosis, ...]
    ) -> FindStandingGapsJob | None:
        """The search for standing gaps that is due. Call it with each of the detector's samples."""
        # A change that is there from the start may be a standing gap that the baseline lacks.
        is_from_start = not (self._has_searched or self._change_ended_at)
        if not is_moving(sample) or (change and not is_from_start):
            return None
        self._seconds_moving += self._sample_period
        if self._seconds_moving < self._search_due:
            return None
        window = self.recent.window(
            nanoseconds(max(now - self._search_window, self._change_ended_at))
        )
        if not window or window.seconds < MIN_WINDOW_SHARE * self._search_window:
            return None
        self._search_due = min(BACKOFF * self._seconds_moving, self._seconds_moving + LONGEST_WAIT)
        self._has_searched = True
        return FindStandingGapsJob(window=window, known_gaps=known_gaps)
