"""The dynamics check: whether the step twin's residuals have left the robot's baseline."""

import math
from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.alarm import Alarm, AlarmState
from gap_monitor.checks.dynamics.baseline import FAMILY_OF_STATISTIC, Baseline
from gap_monitor.checks.dynamics.learner import BaselineFitted
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.checks.results import ChangeExplained
from gap_monitor.config.detection import DetectorConfig
from gap_monitor.config.modes import CheckGroup
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import Relearn, Request
from gap_monitor.twin.residuals import FEATURES
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The factor on the FAST thresholds of a robot that walks or drives. Feet scuff and wheels slip too
#: rarely for a baseline to have seen it.
GROUND_CONTACT_FACTOR = 2.0
#: While sigmas are inflated by more than this, the motion is outside what the baseline covers.
MAX_COVERED_INFLATION = 1.5
#: Causes that pass by themselves. An alarm with another cause is held for longer.
PASSING_CAUSES = frozenset({"external_force", "localization"})

_JUDGED = Coverage.of(Scope.TWIN, Scope.CHANGE)
_QUIET = CheckResult((), _JUDGED)
_NO_SAMPLE = CheckResult((), Coverage.of(Scope.TWIN))
_NO_BASELINE = CheckResult((), Coverage.of(Scope.TWIN))
_SETTLING = CheckResult((), Coverage.of(Scope.TWIN))


@dataclass
class DynamicsState(ComponentState):
    baseline: Baseline | None
    alarm: AlarmState
    filter_state: Floats  # (2, channels, FEATURES): the state of ``kernels.low_pass``.
    averages: Floats  # (2, channels + 1, STATISTICS): see ``kernels.update_statistics``.
    #: (2, channels): in this alarm, each channel's excess force at its top score, and that score.
    peaks: Floats
    samples: int = 0  # Since the last reset.
    inflation: float = 1.0  # The moving average of ``kernels.sigma_inflation``.
    score: float = math.nan  # The worst statistic as a share of its threshold; NaN if not judged.


class DynamicsCheck(Check):
    """The change detector, which compares the step twin's residuals with the healthy baseline.

    It reports a ``change`` at the channel that departs most. The diagnosis then finds the cause.
    """

    name = "dynamics"
    group = CheckGroup.TWIN
    state: DynamicsState

    def __init__(
        self, settings: DetectorConfig, sampling: Sampling, robot: Robot, baseline: Baseline | None
    ) -> None:
        self._settings, self._sampling, self._signals = settings, sampling, robot.signals
        self._is_on_ground = bool(
            robot.drive or (robot.base and robot.base.height_slot is not None)
        )
        self._alarm = Alarm(sampling.period)
        channels = len(robot.signals)
        self.state = DynamicsState(
            baseline=baseline,
            alarm=self._alarm.state,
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
                self._alarm.set_lasting(PASSING_CAUSES.isdisjoint({best.cause, *best.rivals}))
            case Relearn():
                self.state.baseline, self.state.inflation = None, 1.0
                self._alarm.clear()
                self.reset()

    def reset(self) -> None:
        state = self.state
        state.filter_state[:], state.averages[:] = np.nan, 0.0
        state.samples, state.score = 0, math.nan

    def step(self, inputs: CheckInput) -> CheckResult:
        state, sampling, twin = self.state, self._sampling, inputs.twin
        if twin.error:
            self.reset()
            finding = Finding("twin_diverged", "monitor", f"The twin diverged: {twin.error}")
            return CheckResult([finding], _NO_SAMPLE.coverage)
        if twin.features is None:
            return _NO_SAMPLE
        state.samples += 1
        kernels.low_pass(twin.features, sampling.low_pass_gains, state.filter_state)
        if not state.baseline:
            return _NO_BASELINE
        inflation = kernels.update_statistics(
            twin.features,
            state.filter_state[1],
            state.baseline.residual_model,
            sampling.averaging_gain,
            state.averages,
            self._statistics,
        )
        state.inflation += sampling.averaging_gain * (inflation - state.inflation)
        if state.samples <= sampling.settling_samples:
            return _SETTLING
        self._update_alarm(state.baseline)
        return (
            CheckResult([self._finding(state.baseline)], _JUDGED) if self._alarm.is_on else _QUIET
        )

    def _update_alarm(self, baseline: Baseline) -> None:
        state = self.state
        fast, slow = kernels.score_statistics(
            self._statistics, baseline.centre, self._thresholds_of(baseline), self.statistic_scores
        )
        state.score = max(fast, slow)
        if not self._alarm.is_on and state.score > 1:
            state.peaks[:] = 0.0
        impulse_has_ended = self._alarm.step(fast, slow)
        if impulse_has_ended:  # Otherwise the moving averages' tail would start a new alarm.
            state.averages[0] = 0.0

    def _thresholds_of(self, baseline: Baseline) -> Floats:
        """The threshold of each statistic, (channels + 1, STATISTICS), cached for each baseline."""
        if baseline is not self._thresholds_are_of:
            of_families = baseline.thresholds(self._settings.false_alerts_per_hour)
            self._thresholds = baseline.scale * of_families[FAMILY_OF_STATISTIC]
            if self._is_on_ground:
                self._thresholds[:, kernels.FAST] *= GROUND_CONTACT_FACTOR
            self._thresholds_are_of = baseline
        return self._thresholds

    def _finding(self, baseline: Baseline) -> Finding:
        """Name the channel with the highest score in this alarm, and its force at that moment."""
        (peak_forces, peak_scores), scores = self.state.peaks, self.channel_scores
        smoothed = self.state.filter_state[1]
        for c in np.flatnonzero(scores > peak_scores):
            peak_forces[c] = kernels.excess_force(smoothed[c], baseline.force_coefficients[c])
            peak_scores[c] = scores[c]
        worst = peak_scores.argmax()
        signal, force = self._signals[worst], float(peak_forces[worst])
        where, _, quantity = signal.name.rpartition("/")
        text = f"{where} departs from its healthy self, as if by {force:+.2g} {signal.force_unit}"
        if quantity.endswith(("_x", "_y", "_z")):
            is_rotation = quantity.startswith(("angular", "orientation"))
            text += f" {'about' if is_rotation else 'along'} {quantity[-1]}"
        return Finding("change", where, text, force, signal.force_unit)
