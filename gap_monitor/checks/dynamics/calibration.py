"""Calibrating the twin to one unit, from windows of it while it is healthy.

The delay and the gains act far from linearly, so each is searched on a grid. The joints' friction,
damping and rotor inertia are linear in the residual forces, so they come from the same regression
as the baseline, repeated until the twin has taken them up, and are then refined on reruns. No step
is kept unless the twin then predicts better.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from gap_monitor.checks.dynamics.baseline import MIN_SECONDS
from gap_monitor.checks.dynamics.calibrated_robot import MAX_ADDED_DELAY, Calibrator, FittedGap
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.refinement import Refinement
from gap_monitor.checks.dynamics.regression import LIKELY_SHARE, MIN_SAMPLES, regress
from gap_monitor.checks.dynamics.rerun import Rerun, rerun
from gap_monitor.checks.dynamics.residual_model import normal_equations, posterior
from gap_monitor.checks.dynamics.sampling import MIN_MOVING_SPEED, Sampling, is_moving
from gap_monitor.checks.dynamics.stored_arrays import SMALLEST
from gap_monitor.config.schema import Config
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.feature_kernels import (
    ACCELERATION,
    CONSTANT,
    FORCE,
    FRICTION_SIGN,
    INERTIAL_FORCE,
    SHARED,
    SPEED,
)
from gap_monitor.twin.parameters.hypothesis import Variant
from gap_monitor.twin.parameters.scenario import Scenario, Window
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.predictor import Detail
from gap_monitor.twin.residuals import EFFORT
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: A step is kept if it lowers the channels' errors by this share, in the geometric mean. A smaller
#: gain can be had by mimicking another gap, and the baseline's regression takes it up anyway.
MIN_GAIN = 0.03

#: The calibration uses ``_EXCERPTS`` stretches of ``_EXCERPT_SAMPLES`` samples. Its time grows in
#: proportion, and so it does with the rounds and with the bisections of each search.
_EXCERPTS = 6
_EXCERPT_SAMPLES = 30
_ROUNDS = 3
_BISECTIONS = 3
#: The delays that are tried, in s beyond the config's, and the logarithms of the factors on kp.
_DELAYS = np.geomspace(0.005, MAX_ADDED_DELAY, 9).tolist()
_GAINS = (-4.0, -2.5, -1.4, -0.7, 0.7)
#: By cause, the regressor of a joint's mechanics. More of each holds the joint back.
_MECHANICS = {"joint_friction": FRICTION_SIGN, "drag": SPEED, "inertia": ACCELERATION}
#: In the refinement, a parameter's step changes its joint's effort by this share.
_STEP_SHARE = 0.05
#: A twin whose error is this many times the motion is too far off for a linear step.
_RUNAWAY_ERROR = 10.0
#: An error under this share of the motion is as good as none.
_NEGLIGIBLE_ERROR = 1e-3

_Sizes = dict[str, float]  # By ``Hypothesis.key``.


def calibrate(config: Config, robot: Robot, windows: Sequence[Window]) -> tuple[FittedGap, ...]:
    """How the unit that made ``windows`` differs from ``robot``."""
    if not (excerpts := _excerpts(config, robot, windows)):
        return ()
    search = _Search(config, robot, excerpts)
    search.tame_light_joints()
    for number in range(_ROUNDS):
        error_before = search.error
        for _ in range(_ROUNDS):
            if not (search.step_mechanics() or search.step_rotors()):
                break
        for key, grid in search.grids():
            search.step_along(key, grid, is_near=number > 0)
        if search.error == error_before:
            break
    with suppress(DivergedError):
        search.refine_mechanics()
    return _as_gaps(search.sizes)


def _as_gaps(sizes: _Sizes) -> tuple[FittedGap, ...]:
    return tuple(FittedGap(key, (size,)) for key, size in sizes.items() if size)


def _excerpts(config: Config, robot: Robot, windows: Sequence[Window]) -> list[Window]:
    """Stretches that are spread evenly over the distance that the robot has moved, if it has."""
    length = _EXCERPT_SAMPLES * Sampling(config).stride
    stretches = [
        window.between(ticks[0], ticks[-1])
        for window in windows
        for ticks in np.array_split(window.ticks, max(1, len(window.ticks) // length))
    ]
    velocities = [np.array([*map(robot.velocities, stretch.states)]) for stretch in stretches]
    travelled = np.cumsum([np.abs(v[1:][is_moving(v[1:], v[:-1])]).sum() for v in velocities])
    if 2 * sum(is_moving(v[1:], v[:-1]).sum() for v in velocities) < MIN_SECONDS * config.rate:
        return []
    chosen = travelled.searchsorted((np.arange(_EXCERPTS) + 0.5) / _EXCERPTS * travelled[-1])
    return [stretches[index] for index in np.unique(chosen)]


class _Search:
    """A descent on the twin's prediction error. ``sizes`` is the best point so far."""

    def __init__(self, config: Config, robot: Robot, excerpts: Sequence[Window]) -> None:
        self._config, self._robot, self._excerpts = config, robot, excerpts
        self._sampling, self._calibrator = Sampling(config), Calibrator(config, robot)
        self._is_judged = (robot.kinds < EFFORT) & [bool(s.force_unit) for s in robot.signals]
        self._traits = ChannelTraits.of(robot)
        # With no gyro, the twin's own turn rate takes up an unknown share of any torque.
        gyro = [signal.name.startswith("base/angular_velocity") for signal in robot.signals]
        self._has_gyro = any(np.isfinite(window.rows[:, gyro]).any() for window in excerpts)
        self.sizes: _Sizes = {}
        self.error = self._error_of(self.sizes)

    def grids(self) -> Iterator[tuple[str, Sequence[float]]]:
        """The key of each quantity that is searched, and the values to try."""
        hypotheses, nominal_delay = self._calibrator.hypotheses, self._robot.command_delay / SECOND
        has_one_servo = len(self._robot.actuation.joints.ids) == 1
        for key, hypothesis in hypotheses.items():
            is_common = hypothesis.variant is Variant.ALL_SERVOS or has_one_servo
            if hypothesis.cause == "command_delay":
                yield key, (-nominal_delay, -nominal_delay / 2, *_DELAYS)
            elif hypothesis.cause == "gains" and is_common:
                yield key, _GAINS

    def step_along(self, key: str, grid: Sequence[float], *, is_near: bool) -> None:
        """Search one quantity on ``grid``, or only beside its present size if that ``is_near``."""
        now = self.sizes.get(key, 0.0)
        points = sorted({0.0, now, *grid})
        if is_near:
            points = [0.0, *points[max(0, points.index(now) - 1) : points.index(now) + 2]]
        errors = {now: self.error}
        for bisection in range(_BISECTIONS + 1):
            for point in points:
                if point not in errors:
                    errors[point] = self._error_of(self.sizes | {key: point})
            best, tried = min(errors, key=errors.__getitem__), sorted(errors)
            if bisection and best == now:
                return
            around = tried[max(0, tried.index(best) - 1) : tried.index(best) + 2]
            points = [(best + neighbour) / 2 for neighbour in around]
        self._keep_if_better(self.sizes | {key: best}, errors[best])

    def tame_light_joints(self) -> None:
        """Give each joint that runs away in the twin the inertia to move as far as the real one.

        A model with no rotor inertia can leave a wrist a thousand times too light.
        """
        if not math.isfinite(self.error):
            return
        robot, sizes = self._robot, dict(self.sizes)
        errors, motion = _errors_and_motion(self._reruns(sizes))
        ratios = errors / np.where(self._is_judged & (motion > 0), motion, np.inf)
        for joint in robot.layout.joints:
            dof = robot.model.joint(joint).dofadr[0]
            if (ratio := ratios[robot.dofs == dof].max()) > _RUNAWAY_ERROR:
                sizes[f"inertia {joint}"] = float(ratio * robot.model.dof_M0[dof])
        if sizes != self.sizes:
            self._keep_if_better(sizes, self._error_of(sizes))

    def step_mechanics(self) -> bool:
        """Move each joint's mechanics by what the regression finds. Returns whether that helped."""
        robot = self._robot
        if not robot.layout.joints or not math.isfinite(self.error):
            return False
        pieces = [run.features for run in self._reruns(self.sizes, Detail.ALL_FEATURES)]
        regression = regress(pieces, self._sampling, self._traits)
        slow = slice(len(robot.signals))
        sums, prior = regression.pooled_sums()[slow], regression.prior[slow].copy()
        prior[:, INERTIAL_FORCE - CONSTANT] = 0.0  # It could stand in for the rotor's inertia.
        sizes, is_modelled = dict(self.sizes), regression.template.is_modelled
        shows_force = self._is_judged & is_modelled & ~self._traits.disagreements(is_modelled)
        for joint in robot.layout.joints:
            channels = shows_force & (robot.dofs == robot.model.joint(joint).dofadr[0])
            if not channels.any():
                continue
            shifts = posterior(
                sums[channels].mean(axis=0), np.diag(prior[channels].max(axis=0))
            ).shifts
            for cause, regressor in _MECHANICS.items():
                key = f"{cause} {joint}"
                size = sizes.get(key, 0.0) - float(shifts[regressor - CONSTANT])
                sizes[key] = max(size, self._calibrator.hypotheses[key].bounds[0])
        return self._keep_if_better(sizes, self._error_of(sizes))

    def refine_mechanics(self) -> None:
        """Refine the position servos that have moved, if the regression has found any mechanics.

        Under torque commands, the regression is right as it is. Raises ``DivergedError``.
        """
        if not any(key.split()[0] in _MECHANICS for key in self.sizes):
            return
        robot, runs = self._robot, self._reruns(self.sizes, Detail.ALL_FEATURES)
        stiffnesses, _ = robot.springs(self._excerpts[0].commands[-1])
        features = np.nan_to_num(np.concatenate([run.features for run in runs]))
        rms_features = np.sqrt(np.square(features).mean(axis=0))
        rms_efforts = np.sqrt(np.square(np.concatenate([run.effort for run in runs])).mean(axis=0))
        steps: _Sizes = {}
        for joint, channel in zip(
            robot.layout.joints, robot.layout.of_joints("position"), strict=True
        ):
            dof, has_moved = robot.dofs[channel], rms_features[channel, SPEED] > MIN_MOVING_SPEED
            if self._is_judged[channel] and has_moved and stiffnesses[dof] and rms_efforts[dof]:
                for cause, regressor in _MECHANICS.items():
                    rms = max(rms_features[channel, regressor], MIN_MOVING_SPEED)
                    steps[f"{cause} {joint}"] = _STEP_SHARE * rms_efforts[dof] / rms
        if not steps:
            return

        def with_mechanics(parameters: Floats) -> _Sizes:
            return self.sizes | dict(zip(steps, parameters.tolist(), strict=True))

        refinement = Refinement(lambda p: self._reruns(with_mechanics(p)), runs, self._is_judged)
        least = np.array([self._calibrator.hypotheses[key].bounds[0] for key in steps])
        for _ in range(_ROUNDS):
            start = np.array([self.sizes.get(key, 0.0) for key in steps])
            parameters, gain = refinement.improved(start, np.array([*steps.values()]), least)
            if gain < MIN_GAIN:
                return
            self.sizes = with_mechanics(parameters)

    def step_rotors(self) -> bool:
        """Move the rotors' strengths to cancel the mean residual. Returns whether that helped."""
        rotors = self._robot.actuation.rotors
        if not rotors or not self._has_gyro or not math.isfinite(self.error):
            return False
        runs = self._reruns(self.sizes, Detail.ALL_FEATURES)
        features = np.concatenate([run.features for run in runs])
        features = features[:, (~np.isnan(features[..., FORCE])).sum(axis=0) >= MIN_SAMPLES]
        forces, shares = features[..., FORCE], features[..., SHARED:]
        scatter = np.nanstd(forces, axis=0) + SMALLEST
        rows = np.column_stack([np.nanmean(shares, axis=0), np.nanmedian(forces, axis=0)])
        sums = normal_equations((rows / scatter[:, None])[:, None], np.ones((len(rows), 1)))
        (changes,) = posterior(sums, LIKELY_SHARE**2 * np.eye(len(rotors.ids))).shifts
        sizes = dict(self.sizes)
        for name, change in zip(rotors.settings.at, changes.tolist(), strict=True):
            key = f"actuator_strength {name}"
            sizes[key] = sizes.get(key, 0.0) + change
        return self._keep_if_better(sizes, self._error_of(sizes))

    def _keep_if_better(self, sizes: _Sizes, error: float) -> bool:
        """A step that only corrects an earlier one needs less gain."""
        is_new = any(size and key not in self.sizes for key, size in sizes.items())
        is_better = error < self.error - (MIN_GAIN if is_new else MIN_GAIN / _ROUNDS)
        if is_better:
            self.sizes, self.error = sizes, error
        return is_better

    def _reruns(self, sizes: _Sizes, detail: Detail = Detail.COMPARISON) -> list[Rerun]:
        robot, stride = self._calibrator.robot_with(_as_gaps(sizes)), self._sampling.stride
        return [
            rerun(self._config, Scenario.of(robot, window), window, stride, detail)
            for window in self._excerpts
        ]

    def _error_of(self, sizes: _Sizes) -> float:
        """The mean logarithm of the channels' mean absolute residuals."""
        try:
            runs = self._reruns(sizes)
        except DivergedError:
            return math.inf
        errors, motion = _errors_and_motion(runs)
        errors = (errors + _NEGLIGIBLE_ERROR * motion)[self._is_judged & (motion > 0)]
        return float(np.log(errors).mean()) if len(errors) else math.inf


def _errors_and_motion(runs: Sequence[Rerun]) -> Floats:
    """(2, channels): the summed magnitudes of the twin's residuals, and of the hold residuals."""
    both = np.hstack([(run.residual, run.hold_residual) for run in runs])
    return np.asarray(np.nansum(np.abs(both), axis=1))
