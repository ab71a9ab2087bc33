"""The dynamics check: whether the step twin's residuals have left the robot's baseline."""

import math
from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.dynamics.alarm import Alarm, AlarmState, Scores
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.calibrated_twin import CalibratedTwin, CalibratedTwinState
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.coverage import RELEARN, DetectorCoverage, DetectorCoverageState
from gap_monitor.checks.dynamics.estimator import LONG, Estimator, EstimatorState
from gap_monitor.checks.dynamics.ground import Ground, GroundState
from gap_monitor.checks.dynamics.kernels import EXCESS, SUDDEN, highest_scores, write_scores
from gap_monitor.checks.dynamics.learner import BaselineFitted
from gap_monitor.checks.dynamics.parameters import running_parameters
from gap_monitor.checks.dynamics.rest import Rest, RestState
from gap_monitor.checks.dynamics.retest import Retest, RetestState
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.checks.dynamics.surge import Surge, SurgeDetector, SurgeState
from gap_monitor.checks.dynamics.thresholds import LONG_TEST, tests_of
from gap_monitor.checks.results import ChangeExplained
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import OpenAlert, Relearn, Request, RestoreAlerts
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.feature_kernels import CONSTANT, IMBALANCE, UNEVENNESS
from gap_monitor.twin.features import feature_count
from gap_monitor.twin.parameters.running import RunningParameter
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.predictor import Prediction
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: A verdict stands for this many ns, or for ``VERDICT_HORIZONS`` horizons if that is longer. That
#: bridges the ticks between two samples, and those that a lost command leaves unpredicted.
VERDICT_LIFETIME = SECOND // 4
VERDICT_HORIZONS = 3
#: A change that an earlier run has found is taken to have shown at this share of the highest speed
#: in the baseline.
RESTORED_SPEED_SHARE = 0.4
#: Causes that pass by themselves. An alarm with another cause is held for longer.
PASSING_CAUSES = frozenset({"external_force", "localization"})
#: A foot meets uneven ground up to this many s before two feet stand on it. A legged robot's change
#: is reported only after that.
GROUND_TIME = 0.3

_TWIN_ONLY = frozenset({Scope.TWIN})
_GROUND_ONLY = _TWIN_ONLY | {Scope.GROUND}
_JUDGED = _GROUND_ONLY | {Scope.CHANGE}
_UNEVEN_GROUND = BlindSpot("the dynamics", "the ground is uneven")


def _unjudged(why: str, remedy: str = "") -> CheckResult:
    return CheckResult((), Coverage(_TWIN_ONLY, (BlindSpot("the dynamics", why, remedy=remedy),)))


_NO_SAMPLE = _unjudged("the twin has no new prediction")
_NO_BASELINE = _unjudged("there is no baseline yet")
_LEFT_REST = _unjudged(
    "the baseline is of the robot at rest, and it has since been told to move", RELEARN
)
_DOWN = _unjudged("the robot is down")
_SETTLING = _unjudged("the detector is starting up")


@dataclass
class DynamicsState(ComponentState):
    baseline: Baseline | None
    twin: CalibratedTwinState
    estimator: EstimatorState
    ground: GroundState
    rest: RestState
    alarm: AlarmState
    retest: RetestState
    surge: SurgeState
    coverage: DetectorCoverageState
    #: (2, channels): in this alarm, each channel's excess force at its top rank, and that rank.
    peaks: Floats
    is_adopting: bool = False  # Whether a first learned baseline has yet to give a verdict.
    is_fresh: bool = True  # Whether the estimator has yet to start from the present baseline.
    score: float = math.nan  # The worst statistic as a share of its threshold; NaN if not judged.
    judged_at: int = 0  # ns
    trigger: int = 0  # The flat index of the statistic that started the present alarm.


class DynamicsCheck(Check):
    """The change detector, which compares a calibrated twin's residuals with the healthy baseline.

    It reports a ``change`` at the channel that departs most. The diagnosis then finds the cause.
    """

    name = "dynamics"
    group = CheckGroup.TWIN
    state: DynamicsState

    def __init__(self, config: Config, robot: Robot, baseline: Baseline | None) -> None:
        self._settings, self._signals = config.detector, robot.signals
        self._budget = config.false_alert_share
        self._traits, sampling = ChannelTraits.of(robot), Sampling(config)
        self._verdict_lifetime = max(
            VERDICT_LIFETIME, nanoseconds(VERDICT_HORIZONS * config.horizon)
        )
        channels, self._features = len(robot.signals), feature_count(robot)
        self.twin = CalibratedTwin(config, robot)
        self.estimator = Estimator(sampling, channels, self._features)
        self.ground, self._alarm = Ground(sampling.period), Alarm(sampling.period)
        is_base = [bool(robot.base) and s.name.startswith("base/") for s in robot.signals]
        self._is_driven = ~np.array(is_base)
        self._retest = Retest(self._is_driven, sampling.period)
        self._rest = Rest(sampling, self._traits)
        self._surge = SurgeDetector(channels + 1, sampling.period)
        self._coverage = DetectorCoverage(robot.signals, self._traits, config.horizon, sampling)
        self._last_result = _NO_SAMPLE  # It stands until the next sample.
        self.state = DynamicsState(
            baseline=baseline,
            twin=self.twin.state,
            estimator=self.estimator.state,
            ground=self.ground.state,
            rest=self._rest.state,
            alarm=self._alarm.state,
            retest=self._retest.state,
            surge=self._surge.state,
            coverage=self._coverage.state,
            peaks=np.zeros((2, channels)),
        )
        #: Each statistic as a share of its threshold. It means nothing while ``score`` is NaN.
        self.statistic_scores = np.zeros_like(self.estimator.state.statistics)
        self._is_long = tests_of(self.statistic_scores.shape[1]) == LONG_TEST
        self._thresholds = np.zeros_like(self.statistic_scores)
        self._adopted: tuple[Baseline, Baseline] | None = None  # As given, and fitted to the robot.

    @property
    def baseline(self) -> Baseline | None:
        return self.state.baseline

    @property
    def applicable_baseline(self) -> Baseline | None:
        """The baseline that the robot is judged by. One of rest applies only until it moves."""
        state = self.state
        if state.baseline is None or state.rest.has_ended:
            return None
        if not self._adopted or self._adopted[0] is not state.baseline:
            baseline = state.baseline.with_regressors(self._features - CONSTANT)
            budget = self._budget
            self._thresholds = baseline.thresholds(budget, self._traits)
            self.twin.calibrate(baseline.calibration)
            self._adopted = state.baseline, baseline
        return self._adopted[1]

    @property
    def score(self) -> float:
        return self.state.score

    @property
    def is_alarmed(self) -> bool:
        """Whether a change has begun, and has not been tested and found gone."""
        return self._alarm.is_on

    @property
    def has_passed(self) -> bool:
        """Whether the present change has gone as an impulse does, though the alarm is still on."""
        return self._alarm.state.has_passed

    @property
    def is_gradual(self) -> bool:
        """Whether it took the long window to find the present change."""
        return bool(self._is_long[self.state.trigger % len(self._is_long)])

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
        return self._coverage.is_within_baseline and not self.state.rest.has_ended

    def parameters(self) -> list[RunningParameter]:
        """The running estimate of the unit's parameters. It is empty while no baseline applies."""
        if not (baseline := self.applicable_baseline):
            return []
        sums = self.estimator.state.sums[LONG] * (not self.state.is_fresh)
        return running_parameters(self.twin.robot, self._traits, baseline.residuals, sums)

    def untestable(self) -> list[Untestable]:
        if self.applicable_baseline:
            return []
        seconds = self._settings.learning_time
        return [Untestable("unknown", f"a baseline, or {seconds:g} s of motion to learn from")]

    def receive(self, time: int, event: JobResult | Request) -> None:
        match event:
            case BaselineFitted(Baseline() as baseline):
                self._replace_baseline(baseline)
            case ChangeExplained(diagnoses=[best, *_]) if best.cause == "unknown":
                if best.rivals:
                    self._alarm.wait_for_more()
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
                self._replace_baseline(None)
                self.start_afresh()

    def _replace_baseline(self, baseline: Baseline | None) -> None:
        state = self.state
        if not self.applicable_baseline:
            self.twin.reset()
            state.is_adopting = True
        self.estimator.restart()  # Its filters hold another twin's forces, in other sigmas.
        state.score = math.nan
        state.baseline, state.rest.has_ended, state.is_fresh = baseline, False, True

    def _restore(self, alert: OpenAlert) -> None:
        baseline, peaks = self.state.baseline, self.state.peaks
        self._alarm.restore()
        self._retest.start(RESTORED_SPEED_SHARE * baseline.residuals.top_speed if baseline else 0.0)
        self._surge.start()
        for c, signal in enumerate(self._signals):
            if signal.name.rpartition("/")[0] == alert.where and signal.force_unit == alert.unit:
                peaks[:, c] = alert.estimate or 0.0, 1.0

    def start_afresh(self) -> None:
        """Forget the present change. If it is still there, it raises the alarm again."""
        self._alarm.clear()
        self.estimator.restart()
        self.state.is_fresh, self.state.score = True, math.nan

    def reset(self) -> None:
        self.twin.reset()
        self.estimator.restart()
        self.state.score = math.nan

    def step(self, inputs: CheckInput) -> CheckResult:
        state, time = self.state, inputs.frame.time
        self.twin.note_commands(inputs.commands)
        if inputs.twin.error:
            return self._diverged(inputs.twin.error)
        if not (baseline := self.applicable_baseline):
            return _LEFT_REST if state.baseline else _NO_BASELINE
        if inputs.is_down:  # Its many contacts are slow to simulate, and tell of no other fault.
            self.reset()
            return _DOWN._replace(findings=[self._finding()] if self._is_confirmed else [])
        try:
            prediction = self.twin.step(inputs.frame, inputs.twin)
        except DivergedError as error:
            return self._diverged(str(error))
        if prediction:
            self._last_result = self._judge(time, prediction, baseline)
            return self._last_result
        has_verdict = self.ground.is_uneven or not math.isnan(state.score)
        if not has_verdict or time - state.judged_at > self._verdict_lifetime:
            return _NO_SAMPLE
        return self._last_result

    def _diverged(self, how: str) -> CheckResult:
        self.reset()
        finding = Finding("twin_diverged", "monitor", f"The twin diverged: {how}")
        return CheckResult([finding], _NO_SAMPLE.coverage)

    def _judge(self, time: int, prediction: Prediction, baseline: Baseline) -> CheckResult:
        state, estimator, features = self.state, self.estimator, prediction.features
        if baseline.is_of_rest:
            self._rest.step(features, baseline, is_alarmed=self.is_alarmed)
            if state.rest.has_ended:
                state.score = math.nan
                return _LEFT_REST
        if self._traits.has_legs:
            self.ground.step(prediction.ground, features[0, IMBALANCE], baseline.level_ground)
        elif self._traits.has_wheels:
            self.ground.step_on_wheels(features[0, UNEVENNESS], baseline.level_ground)
        if self.ground.is_uneven:
            return self._on_uneven_ground(time)
        if state.is_fresh:
            estimator.forget(baseline.residuals)
            state.is_fresh = False
        estimator.step(features, baseline.residuals, adapts=not self.is_alarmed)
        self._coverage.note(time, features, estimator.slow_rows, baseline.residuals)
        if not estimator.is_settled:
            return _SETTLING
        state.judged_at, state.is_adopting = time, False
        self._update_alarm(time, baseline)
        blind_spots = self._coverage.review(
            time, prediction, estimator.slow_rows, baseline.residuals, self._thresholds[:-1, SUDDEN]
        )
        findings = [self._finding()] if self._is_confirmed else []
        return CheckResult(findings, Coverage(_JUDGED, blind_spots))

    @property
    def _is_confirmed(self) -> bool:
        """Whether the alarm has been on for long enough to know that the ground is level."""
        is_old_enough = not self._traits.has_legs or self._alarm.state.time_on >= GROUND_TIME
        return self._alarm.is_on and (is_old_enough or self._alarm.state.is_lasting)

    def _on_uneven_ground(self, time: int) -> CheckResult:
        """Nothing is judged. A change that was found on level ground stays as it is."""
        state, findings = self.state, [self._finding()] if self._is_confirmed else []
        if not findings:
            self._alarm.clear()
            state.is_fresh = True
        self.estimator.restart()
        state.score, state.judged_at = math.nan, time
        if self.ground.is_terrain:
            size, unit = self.ground.state.unevenness, "m"
            text = f"The ground is uneven by {1e3 * size:.0f} mm"
            if self._traits.has_wheels:
                text, unit = f"The ground slopes by {math.degrees(size):.0f} degrees", "rad"
            findings.append(Finding("terrain", "ground", text, size, unit, expected=True))
        return CheckResult(findings, Coverage(_GROUND_ONLY, (_UNEVEN_GROUND,)))

    def _update_alarm(self, time: int, baseline: Baseline) -> None:
        state, is_tested, inflation = self.state, True, self._coverage.state.inflation
        scores = self._score(baseline)
        state.score = max(scores)
        if not self._alarm.is_on and state.score > 1:
            self._begin_change(scores)
        if self._alarm.is_on or state.score > 1:
            motion = self.estimator.motion()
            if state.score > 1:
                self._retest.note_shown(motion, inflation, scores.sudden)
            self._update_peaks(time, baseline)
            is_tested = self._retest.is_tested(motion, self._worst_channel, inflation)
        was_on = self._alarm.is_on
        self._alarm.step(scores, is_tested=is_tested)
        # Otherwise what the windows still remember of the change would start a new alarm.
        state.is_fresh = was_on and not self._alarm.is_on

    def _score(self, baseline: Baseline) -> Scores:
        """Update ``statistic_scores``, and return the highest of each kind."""
        scores, is_long, alarm = self.statistic_scores, self._is_long, self._alarm
        write_scores(self.estimator.state.statistics, self._thresholds, scores)
        if alarm.is_on and alarm.has_fallen(scores[:, SUDDEN].max()):
            # Friction holds some of a push after it has gone, but no more than runs differ by.
            from_baseline = self.estimator.sigmas_from_baseline(baseline.residuals)
            from_baseline /= self._thresholds[:-1, SUDDEN]
            scores[:-1, SUDDEN] = np.minimum(scores[:-1, SUDDEN], from_baseline)
        if alarm.is_plain:  # The long window would show the change long after it has passed.
            scores[:, is_long] = 0.0
        sudden, recent, long, worst = highest_scores(scores, is_long)
        if not alarm.is_on:
            self.state.trigger = worst
        return Scores(sudden, recent, long, scores.item(self.state.trigger))

    def _begin_change(self, scores: Scores) -> None:
        self.state.peaks[:] = 0.0
        if scores.long < 1:
            self.estimator.forget_before_change()
        self._retest.start()
        self._surge.start()

    def _update_peaks(self, time: int, baseline: Baseline) -> None:
        """Keep each channel's top rank and its force, while the change or a surge builds up."""
        (peak_forces, peak_ranks), scores = self.state.peaks, self.channel_scores
        if self._surge.step(time, np.append(scores, self.ground.score(baseline.level_ground))):
            self.state.peaks[:] = 0.0
        if self._surge.is_building_up:
            rows = self.estimator.slow_rows
            is_judged = rows[:, 0] > 0
            forces = rows[:, EXCESS] / np.where(is_judged, rows[:, 0], np.inf)
            # Through the ground, one leg's fault scores on all. Its own force is the largest.
            ranks = np.abs(forces) * self._is_driven if self._traits.has_legs else scores
            higher = (ranks > peak_ranks) & is_judged
            peak_forces[higher], peak_ranks[higher] = forces[higher], ranks[higher]

    @property
    def _worst_channel(self) -> int:
        return int(self.state.peaks[1].argmax())

    def _finding(self) -> Finding:
        """Name the channel with the highest rank in this alarm, and its force at that moment."""
        worst = self._worst_channel
        signal, force = self._signals[worst], float(self.state.peaks[0, worst])
        where, _, quantity = signal.name.rpartition("/")
        text = f"{where} departs from its healthy self, as if by {force:+.2g} {signal.force_unit}"
        if quantity.endswith(("_x", "_y", "_z")):
            is_rotation = quantity.startswith(("angular", "orientation"))
            text += f" {'about' if is_rotation else 'along'} {quantity[-1]}"
        return Finding("change", where, text, force, signal.force_unit)
