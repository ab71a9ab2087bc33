"""When the diagnosis runs, and on which window. It goes by the frames' time alone."""

import math
from dataclasses import replace
from typing import NamedTuple

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.recent import RecentData
from gap_monitor.checks.dynamics.sampling import WINDOW_TIMES, MotionMeter, Sampling
from gap_monitor.checks.results import ChangeExplained, Diagnosis
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.jobs import ExplainChangeJob, FindStandingGapsJob, RecallStandingGapsJob
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.robot import Robot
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
#: s. The same for a change that only the detector's long window has found.
GRADUAL_LEAD_IN = WINDOW_TIMES[-1] / 2
#: How far back a change's data are kept. That bounds the memory.
LONGEST_WINDOW = Span(seconds=30.0, horizons=50)
#: Of a longer window, this many pieces are fitted, each of ``PIECE_SAMPLES`` of the detector's
#: samples. They are spread over all the time since the change, and bound a job's CPU time.
PIECES = 5
PIECE_SAMPLES = 40
#: ``FIRST_SEARCH`` is how long the robot must have moved before the first search for standing gaps.
#: ``SEARCH_WINDOW`` is the length of each search's window.
FIRST_SEARCH = Span(seconds=2.0, horizons=25)
SEARCH_WINDOW = Span(seconds=2.5, horizons=50)
#: A mistake in the set-up is looked for in this many horizons, from all of ``LONGEST_WINDOW``.
SET_UP_HORIZONS = 150
#: s before a fall's alert from which the robot lies on parts that its model may lack.
FALLING_TIME = 0.35
#: A search needs this share of its window at least, after an interruption or a change.
MIN_WINDOW_SHARE = 0.4
#: Repeated jobs back off exponentially: each comes at about ``BACKOFF`` times the elapsed time of
#: the last, and at most ``LONGEST_WAIT`` s after it. That keeps the worker mostly idle, however
#: long a fault lasts. While its window still grows, a change that is not clear gets twice as many.
BACKOFF = 2.5
LONGEST_WAIT = 120.0
#: A diagnosis that explains more than ``CLEAR_SHARE`` leaves no room for a second fault, and
#: becomes the incumbent. It is clear if it has no rival, or once the next has agreed. It is then
#: not repeated until the alert is ``RECHECK_AGE`` s old, by when the fault may have grown.
CLEAR_SHARE = 0.9
RECHECK_AGE = 8.0


class DiagnosisScheduler:
    """Decides when a diagnosis job is due, and cuts the job's window from the recent data.

    Times are in s. Replay files hold the jobs' results, so they store none of the scheduler's
    state.
    """

    def __init__(self, config: Config, robot: Robot) -> None:
        self._first_diagnosis = FIRST_DIAGNOSIS.at(config.horizon)
        self._lead_in = LEAD_IN.at(config.horizon)
        self._longest_window = LONGEST_WINDOW.at(config.horizon)
        self._search_window = SEARCH_WINDOW.at(config.horizon)
        self._meter, self._tick_period = MotionMeter(robot), 1 / config.rate
        self._piece_ticks = PIECE_SAMPLES * Sampling(config).stride
        self._set_up_ticks, self._has_legs = (
            SET_UP_HORIZONS * config.horizon_ticks,
            is_grounded(robot),
        )
        self.recent = RecentData(self._longest_window + self._lead_in, robot.command_delay)

        self._run_start = math.inf
        self._alert: Alert | None = None  # The change alert that is being diagnosed.
        self._has_diagnosed = False
        self._earliest_onset = math.inf  # Of a gradual change.
        self._cleared: list[tuple[Alert, float]] = []  # Not yet diagnosed, and when each is due.
        self._diagnosis_due = 0.0
        self._change_ended_at = 0.0
        self._surged_at = -math.inf
        self._has_new_surge = False
        #: The incumbent of ``_alert`` since it last surged, and whether a job has confirmed it.
        self._incumbent: Diagnosis | None = None
        self._is_confirmed = False

        self._seconds_moving = 0.0
        self._search_due = FIRST_SEARCH.at(config.horizon)  # In s of motion.
        self._has_searched = False

    def note_surge(self, time: float) -> None:
        """The change has grown or spread at ``time``: diagnose what follows as if it were new."""
        if time > self._surged_at:
            self._surged_at, self._has_new_surge = time, True
            self._diagnosis_due, self._incumbent = time + self._first_diagnosis, None

    def note_explanation(self, result: ChangeExplained) -> None:
        """Take in a job's result, from which the next job for the same alert starts."""
        if not self._alert or self._alert.id != result.alert_id or self._has_new_surge:
            return
        best = result.diagnoses[0] if len(result.diagnoses) == 1 else None
        self._is_confirmed = bool(best and self._incumbent and best.key == self._incumbent.key)
        is_plain = best and best.key and (best.explained or 0) > CLEAR_SHARE
        self._incumbent = best if is_plain or self._is_confirmed else None

    def explain_job(
        self,
        now: float,
        change: Alert | None,
        baseline: Baseline | None,
        *,
        has_passed: bool,
        is_gradual: bool,
    ) -> ExplainChangeJob | None:
        """The job that is due for the open ``change`` alert, or for one that has cleared.

        A change that ``is_gradual`` has lasted for a while already, so it needs no wait.
        """
        self._run_start = min(self._run_start, now)
        alert = self._alert_due(now, change, has_passed, is_gradual)
        if not alert or not baseline:
            return None
        onset = min(alert.start - self._lead_in, self._earliest_onset)
        start = max(onset, self._surged_at, now - self._longest_window)
        window = self.recent.window(nanoseconds(start), PIECES, self._piece_ticks)
        if not window or window.seconds < self._lead_in:
            return None
        return ExplainChangeJob(
            alert_id=alert.id,
            window=window,
            baseline=baseline,
            is_over=has_passed or alert is not change,
            begun_by=nanoseconds(alert.start - self._lead_in),
            is_from_start=max(onset, self._surged_at) <= self._run_start,
            incumbent=self._incumbent if alert is change else None,
        )

    def _alert_due(
        self, now: float, change: Alert | None, has_passed: bool, is_gradual: bool
    ) -> Alert | None:
        previous = self._alert
        if previous and (change is None or change.id != previous.id):
            self._alert, self._change_ended_at = None, now
            if not self._has_diagnosed:
                self._cleared.append((previous, self._diagnosis_due))
            previous = None
        if change and not previous:
            self._alert, self._has_diagnosed, self._incumbent = change, False, None
            self._diagnosis_due, self._earliest_onset = now + self._first_diagnosis, math.inf
            if is_gradual:
                self._earliest_onset = max(now - GRADUAL_LEAD_IN, self._change_ended_at)
                self._diagnosis_due = now
        if self._cleared and now >= self._cleared[0][1]:
            return self._cleared.pop(0)[0]
        if not change or (now < self._diagnosis_due and (self._has_diagnosed or not has_passed)):
            return None
        age = now - max(change.start, self._surged_at)
        is_named = change.cause != "unknown" and not change.rivals
        is_clear = is_named and (change.explained or 1) > CLEAR_SHARE
        is_clear |= self._incumbent is not None and self._is_confirmed
        backoff = BACKOFF if is_clear or age > self._longest_window else math.sqrt(BACKOFF)
        wait = (backoff - 1) * age + self._first_diagnosis / 2
        self._has_diagnosed, self._diagnosis_due = True, now + min(wait, LONGEST_WAIT)
        is_clear, self._has_new_surge = is_clear and not self._has_new_surge, False
        return None if is_clear and age < RECHECK_AGE else change

    def recall_job(self, gaps: tuple[Diagnosis, ...]) -> RecallStandingGapsJob | None:
        """The job that stands in for all searches, if the baseline has the unit's ``gaps``."""
        is_due, self._has_searched = not self._has_searched, True
        return RecallStandingGapsJob(gaps) if is_due else None

    def search_job(
        self, now: float, state: Floats, change: Alert | None, known_gaps: tuple[Diagnosis, ...]
    ) -> FindStandingGapsJob | None:
        """The search for standing gaps that is due. Call it with each tick's ``state``."""
        # A change that is there from the start may be a standing gap that the baseline lacks.
        is_from_start = not (self._has_searched or self._change_ended_at)
        if not self._meter.is_moving(state) or (change and not is_from_start):
            return None
        self._seconds_moving += self._tick_period
        if self._seconds_moving < self._search_due:
            return None
        window = self.recent.window(
            nanoseconds(max(now - self._search_window, self._change_ended_at))
        )
        if not window or window.seconds < MIN_WINDOW_SHARE * self._search_window:
            return None
        self._search_due = min(BACKOFF * self._seconds_moving, self._seconds_moving + LONGEST_WAIT)
        self._has_searched = True
        # A baseline that vouched for them has been given up.
        known_gaps = tuple(replace(gap, is_known=False) for gap in known_gaps)
        long_window = self._long_window(now) or window
        return FindStandingGapsJob(window=window, long_window=long_window, known_gaps=known_gaps)

    def post_mortem_job(
        self, now: float, known_gaps: tuple[Diagnosis, ...]
    ) -> FindStandingGapsJob | None:
        """The search for what has made the robot fall, before the first search had the time."""
        whole = self.recent.window(nanoseconds(now - self._search_window))
        window = whole and whole.between(0, nanoseconds(now - FALLING_TIME))
        if not window or window.seconds < self._lead_in / 2:
            return None
        return FindStandingGapsJob(
            window=window, long_window=window, known_gaps=known_gaps, is_before_fall=True
        )

    def _long_window(self, now: float) -> Window | None:
        """A gait repeats, and its twin needs time to settle, so that is taken in one piece."""
        if self._has_legs:
            start, pieces = now - self._set_up_ticks * self._tick_period, 1
        else:
            start, pieces = now - self._longest_window, PIECES
        start = max(start, self._change_ended_at)
        return self.recent.window(nanoseconds(start), pieces, self._set_up_ticks // pieces)
