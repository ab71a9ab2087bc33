"""The dynamics check: whether the step twin's residuals have left the robot's baseline."""

import math
from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.alarm import Alarm, AlarmState
from gap_monitor.checks.dynamics.baseline import FAMILY_OF_STATISTIC, Baseline
from gap_monitor.checks.dynamics.coverage import (
    MAX_COVERED_INFLATION,
    DetectorCoverage,
    DetectorCoverageState,
)
from gap_monitor.checks.dynamics.learner import BaselineFitted
from gap_monitor.checks.dynamics.retest import Retest, RetestState
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.checks.dynamics.surge import Surge, SurgeDetector, SurgeState
from gap_monitor.checks.results import ChangeExplained
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import OpenAlert, Relearn, Request, RestoreAlerts
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.residuals import FEATURES
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The factor on the FAST thresholds of a robot that walks or drives. Feet scuff and wheels slip too
#: rarely for a baseline to have seen it.
GROUND_CONTACT_FACTOR = 2.0
#: A verdict stands for this many ns, or for ``VERDICT_HORIZONS`` horizons if that is longer. That
#: bridges the ticks between two samples, and those that a lost command leaves unpredicted.
VERDICT_LIFETIME = SECOND // 4
VERDICT_HORIZONS = 3
#: A change that an earlier run has found is taken to have shown at this share of the highest speed
#: in the baseline.
RESTORED_SPEED_SHARE = 0.4
#: Causes that pass by themselves. An alarm with another cause is held for longer.
PASSING_CAUSES = frozenset({"external_force", "localization"})

_TWIN_ONLY = frozenset({Scope.TWIN})
_JUDGED = frozenset({Scope.TWIN, Scope.CHANGE})


def _unjudged(why: str) -> CheckResult:
    return CheckResult((), Coverage(_TWIN_ONLY, (BlindSpot("the dynamics", why),)))


_NO_SAMPLE = _unjudged("the twin has no new prediction")
_NO_BASELINE = _unjudged("there is no baseline yet")
_SETTLING = _unjudged("the detector is starting up")


@dataclass
class DynamicsState(ComponentState):
    baseline: Baseline | None
    alarm: AlarmState
    retest: RetestState
    surge: SurgeState
    coverage: DetectorCoverageState
    filter_state: Floats  # (2, channels, FEATURES): the state of ``kernels.low_pass``.
    averages: Floats  # (2, channels + 1, STATISTICS): see ``kernels.update_statistics``.
    #: (2, channels): in this alarm, each channel's excess force at its top score, and that score.
    peaks: Floats
    samples: int = 0  # Since the last reset.
    inflation: float = 1.0  # The moving average of ``kernels.sigma_inflation``.
    score: float = math.nan  # The worst statistic as a share of its threshold; NaN if not judged.
    judged_at: int = 0  # ns


class DynamicsCheck(Check):
    """The change detector, which compares the step twin's residuals with the healthy baseline.

    It reports a ``change`` at the channel that departs most. The diagnosis then finds the cause.
    """

    name = "dynamics"
    group = CheckGroup.TWIN
    state: DynamicsState

    def __init__(self, config: Config, robot: Robot, baseline: Baseline | None) -> None:
        self._settings, self._signals = config.detector, robot.signals
        self._sampling = Sampling(config.rate)
        self._verdict_lifetime = max(
            VERDICT_LIFETIME, nanoseconds(VERDICT_HORIZONS * config.horizon)
        )
        self._is_on_ground = bool(
            robot.drive or (robot.base and robot.base.height_slot is not None)
        )
        channels, period = len(robot.signals), self._sampling.period
        self._alarm = Alarm(period)
        is_driven = [not (robot.base and s.name.startswith("base/")) for s in robot.signals]
        self._retest = Retest(np.array(is_driven), period)
        self._surge = SurgeDetector(channels, period)
        self._coverage = DetectorCoverage(robot.signals, config.horizon)
        self._blind_spots: tuple[BlindSpot, ...] = ()  # As of the last sample that was judged.
        self.state = DynamicsState(
            baseline=baseline,
            alarm=self._alarm.state,
            retest=self._retest.state,
            surge=self._surge.state,
            coverage=self._coverage.state,
            filter_state=np.full((2, channels, FEATURES), np.nan),
            averages=np.zeros((2, channels + 1, kernels.STATISTICS)),
            peaks=np.zeros((2, channels)),
        )
        self._statistics = np.zeros((channels + 1, kernels.STATISTICS))
        #: Each statistic as a share of its threshold. It means nothing while ``score`` is NaN.
        self.statistic_scores = np.zeros_like(self._statistics)
        self._thresholds = np.zeros_like(self._statistics)
        self._thresholds_are_of: Baseline | None = None

    @property
    def baseline(self) -> Baseline | None:
        return self.state.baseline

    @property
    def score(self) -> float:
        return self.state.score

    @property
    def is_alarmed(self) -> bool:
        """Whether a change has begun, and has not been tested and found gone."""
        return self._alarm.is_on

    @property
    def has_shown(self) -> bool:
        """Whether the present change has shown in this run, and is not just a restored one."""
        return self._retest.state.seconds > 0

    @property
    def surge(self) -> Surge | None:
        """When the present change last grew or spread suddenly, if it has."""
        return self._surge.state.last if self.is_alarmed else None

    @property
    def channel_scores(self) -> Floats:
        """(channels,): each one's worst statistic as a share of its threshold; NaN if unjudged."""
        scores: Floats = self.statistic_scores[:-1].max(axis=1)
        return np.full_like(scores, np.nan) if math.isnan(self.score) else scores

    @property
    def is_within_baseline(self) -> bool:
        """Whether the baseline has seen motion like the present."""
        return self.state.inflation < MAX_COVERED_INFLATION

    def untestable(self) -> list[Untestable]:
        if self.baseline:
            return []
        seconds = self._settings.learning_time
        return [Untestable("unknown", f"a baseline, or {seconds:g} s of motion to learn from")]

    def receive(self, time: int, event: JobResult | Request) -> None:
        match event:
            case BaselineFitted(baseline):
                self.state.baseline = baseline
            case ChangeExplained(diagnoses=[best, *_]):
                causes = {best.cause, *best.rivals}
                self._alarm.set_lasting(PASSING_CAUSES.isdisjoint(causes))
                if causes <= PASSING_CAUSES and not self.surge:
                    self._retest.allow_rest()
            case RestoreAlerts(alerts):
                for alert in alerts:
                    if alert.rule == "change":
                        self._restore(alert)
            case Relearn():
                self.state.baseline, self.state.inflation = None, 1.0
                self.start_afresh()

    def _restore(self, alert: OpenAlert) -> None:
        baseline, peaks = self.state.baseline, self.state.peaks
        self._alarm.restore()
        self._retest.start(RESTORED_SPEED_SHARE * baseline.motion_limits[0] if baseline else 0.0)
        self._surge.start()
        for c, signal in enumerate(self._signals):
            if signal.name.rpartition("/")[0] == alert.where and signal.force_unit == alert.unit:
                peaks[:, c] = alert.estimate or 0.0, 1.0

    def start_afresh(self) -> None:
        """Forget the present change. If it is still there, it raises the alarm again."""
        self._alarm.clear()
        self.reset()

    def reset(self) -> None:
        state = self.state
        state.filter_state[:], state.averages[:] = np.nan, 0.0
        state.samples, state.score = 0, math.nan

    def step(self, inputs: CheckInput) -> CheckResult:
        state, sampling, twin, time = self.state, self._sampling, inputs.twin, inputs.frame.time
        if twin.error:
            self.reset()
            finding = Finding("twin_diverged", "monitor", f"The twin diverged: {twin.error}")
            return CheckResult([finding], _NO_SAMPLE.coverage)
        if twin.features is None or twin.prediction is None:
            if math.isnan(state.score) or time - state.judged_at > self._verdict_lifetime:
                return _NO_SAMPLE
            return CheckResult((), Coverage(_TWIN_ONLY, self._blind_spots))
        state.samples += 1
        self._coverage.note(time, twin.features)
        kernels.low_pass(twin.features, sampling.low_pass_gains, state.filter_state)
        baseline, smoothed = state.baseline, state.filter_state[1]
        if not baseline:
            return _NO_BASELINE
        inflation = kernels.update_statistics(
            twin.features,
            smoothed,
            baseline.residual_model,
            sampling.averaging_gain,
            state.averages,
            self._statistics,
        )
        state.inflation += sampling.averaging_gain * (inflation - state.inflation)
        if state.samples <= sampling.settling_samples:
            return _SETTLING
        state.judged_at = time
        self._update_alarm(time, baseline)
        fast_thresholds = self._thresholds[:-1, kernels.FAST]
        self._blind_spots = self._coverage.review(
            time, twin.prediction, baseline, smoothed, fast_thresholds, state.inflation
        )
        findings = [self._finding()] if self._alarm.is_on else []
        return CheckResult(findings, Coverage(_JUDGED, self._blind_spots))

    def _update_alarm(self, time: int, baseline: Baseline) -> None:
        state, smoothed, is_tested = self.state, self.state.filter_state[1], True
        fast, slow = kernels.score_statistics(
            self._statistics, baseline.centre, self._thresholds_of(baseline), self.statistic_scores
        )
        state.score = max(fast, slow)
        if not self._alarm.is_on and state.score > 1:
            state.peaks[:] = 0.0
            self._retest.start()
            self._surge.start()
        if state.score > 1:
            self._retest.note_shown(smoothed, state.inflation, fast)
        if self._alarm.is_on or state.score > 1:
            self._update_peaks(time, baseline)
            is_tested = self._retest.is_tested(smoothed, self._worst_channel, state.inflation)
        impulse_has_ended = self._alarm.step(fast, slow, is_tested=is_tested)
        if impulse_has_ended:  # Otherwise the moving averages' tail would start a new alarm.
            state.averages[0] = 0.0

    def _update_peaks(self, time: int, baseline: Baseline) -> None:
        """Keep each channel's top score and its force, while the change or a surge builds up."""
        (peak_forces, peak_scores), scores = self.state.peaks, self.channel_scores
        if self._surge.step(time, scores):
            self.state.peaks[:] = 0.0
        if self._surge.is_building_up:
            smoothed = self.state.filter_state[1]
            for c in np.flatnonzero(scores > peak_scores):
                peak_forces[c] = kernels.excess_force(smoothed[c], baseline.force_coefficients[c])
                peak_scores[c] = scores[c]

    @property
    def _worst_channel(self) -> int:
        return int(self.state.peaks[1].argmax())

    def _thresholds_of(self, baseline: Baseline) -> Floats:
        """The threshold of each statistic, (channels + 1, STATISTICS), cached for each baseline."""
        if baseline is not self._thresholds_are_of:
            of_families = baseline.thresholds(self._settings.false_alerts_per_hour)
            self._thresholds = baseline.scale * of_families[FAMILY_OF_STATISTIC]
            if self._is_on_ground:
                self._thresholds[:, kernels.FAST] *= GROUND_CONTACT_FACTOR
            self._thresholds_are_of = baseline
        return self._thresholds

    def _finding(self) -> Finding:
        """Name the channel with the highest score in this alarm, and its force at that moment."""
        worst = self._worst_channel
        signal, force = self._signals[worst], float(self.state.peaks[0, worst])
        where, _, quantity = signal.name.rpartition("/")
        text = f"{where} departs from its healthy self, as if by {force:+.2g} {signal.force_unit}"
        if quantity.endswith(("_x", "_y", "_z")):
            is_rotation = quantity.startswith(("angular", "orientation"))
            text += f" {'about' if is_rotation else 'along'} {quantity[-1]}"
        return Finding("change", where, text, force, signal.force_unit)
