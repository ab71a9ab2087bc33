"""Calibrating the twin to one unit, from windows of it while it is healthy.

The estimator and its physical priors are those of ``fit``. Here it has fewer parameters, less data
and a first guess from the inverse dynamics, so that it ends within seconds on the robot.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gap_monitor.checks.dynamics.calibrated_robot import UnitCalibration, calibrated_parameters
from gap_monitor.checks.dynamics.excerpts import ExcerptShooting, choose_excerpts
from gap_monitor.checks.dynamics.inverse_dynamics import missing_inertias, missing_mechanics
from gap_monitor.checks.dynamics.sampling import MIN_MOVING_SPEED, Sampling
from gap_monitor.config.schema import Config
from gap_monitor.twin.feature_kernels import SPEED
from gap_monitor.twin.identification.descent import optimize
from gap_monitor.twin.identification.problem import MAX_OBSERVATIONS, FitProblem, prior, robot_at
from gap_monitor.twin.identification.search import grid_search
from gap_monitor.twin.parameters.adjusting import commanded_joints
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.registry import high_effort
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: A step is kept if it lowers the channels' errors by this share, in the geometric mean. A smaller
#: gain can be had by mimicking another gap, and the baseline's regression takes it up anyway.
MIN_GAIN = 0.03
#: A servo's gains are mostly known exactly, and a small change would trade against its inertia. So
#: they are refined only if the grid has found them far off, and then on all servos together.
_GAINS = ("kp", "kd")
_ROUNDS = 4  # Of each stage. The calibration's time grows in proportion.


def calibrate(config: Config, robot: Robot, windows: Sequence[Window]) -> UnitCalibration:
    """How the unit that made ``windows`` differs from ``robot``. Raises ``DivergedError``."""
    if not (excerpts := choose_excerpts(config, robot, windows)):
        return UnitCalibration()
    shooting = ExcerptShooting(config, robot, excerpts)
    if not shooting.is_compared.any():
        return UnitCalibration()
    inertias = missing_inertias(robot, shooting.nominal)
    parameters = [
        replace(parameter, sigma=max(parameter.sigma, inertias.get(parameter.name, 0.0)))
        for parameter in calibrated_parameters(config, robot, high_effort(shooting.nominal.effort))
    ]
    nominal = np.zeros(len(parameters))
    problem = FitProblem(robot, parameters, shooting, nominal)

    x = _first_guess(problem, shooting, Sampling(config), _with_more(problem, nominal, inertias))
    problem.update_sigmas(x)
    x = _better(problem, x, optimize(problem, x, _directions(problem, shooting, x), _ROUNDS).x)
    moved = [(p, steps) for p, steps in zip(parameters, x.tolist(), strict=True) if steps]
    return UnitCalibration(values={p.name: p.value(steps) for p, steps in moved})


def _first_guess(
    problem: FitProblem, shooting: ExcerptShooting, sampling: Sampling, x: Floats
) -> Floats:
    """Take the joints' mechanics from the inverse dynamics, and the delay and kp from grids.

    Either can stand in for the other, so both orders are tried.
    """

    def with_mechanics(x: Floats) -> Floats:
        for _ in range(_ROUNDS if problem.robot.layout.joints else 0):
            twin = robot_at(problem.robot, problem.parameters, x)
            missing = missing_mechanics(twin, shooting.reruns(twin), sampling)
            before, x = x, _with_more(problem, x, missing)
            if x is before:
                break
        return x

    def from_grids(x: Floats) -> Floats:
        problem.update_sigmas(x)
        return _better(problem, x, grid_search(problem, x))

    by_mechanics, by_grids = with_mechanics(x), from_grids(x)
    guesses = [x]
    if by_mechanics is not x:
        guesses.append(with_mechanics(from_grids(by_mechanics)))
    if by_grids is not x:
        guesses.append(with_mechanics(by_grids))
    return min(guesses, key=partial(_log_error, problem))


def _with_more(problem: FitProblem, x: Floats, amounts: Mapping[str, float]) -> Floats:
    """``x`` with these amounts added to the parameters that they name, if that is better."""
    steps = [amounts.get(p.name, 0.0) / p.sigma for p in problem.parameters]
    return _better(problem, x, np.clip(x + steps, *problem.bounds))


def _directions(problem: FitProblem, shooting: ExcerptShooting, x: Floats) -> Floats:
    """(directions, parameters): with 1 for each parameter that a direction of the descent moves."""
    quantities = np.array([parameter.quantity for parameter in problem.parameters])
    is_free = np.array([_is_refined(p, problem.robot, shooting) for p in problem.parameters])
    if not x.any():  # Each direction costs reruns, and the joints are then near enough.
        is_free &= [p.part not in problem.robot.layout.joints for p in problem.parameters]
    is_gain = np.isin(quantities, _GAINS)
    common = [quantities == gain for gain in _GAINS] if x[is_gain].any() else []
    single = np.diag(is_free & ~is_gain)
    return np.array([row for row in (*common, *single) if row.any()], float)


def _is_refined(parameter: Parameter, robot: Robot, shooting: ExcerptShooting) -> bool:
    """Whether a smaller error of the twin speaks for a truer value of ``parameter``.

    On a joint that stands still, sensor noise would pass for damping. Under torque commands, more
    inertia shrinks every error. With no gyro, the twin's own turn rate takes up an unknown share of
    a rotor's torque.
    """
    if (joint := parameter.part) in robot.layout.joints:
        channel = robot.layout.index["state"][f"{joint}/position"]
        speeds = np.nan_to_num(shooting.nominal.features[:, channel, SPEED])
        modes = dict(zip(commanded_joints(robot), robot.actuation.joints.modes, strict=True))
        is_biased = parameter.quantity == "armature" and modes.get(joint, "torque") == "torque"
        return bool(np.square(speeds).mean() > MIN_MOVING_SPEED**2 and not is_biased)
    if parameter.quantity == "strength":
        gyro = [signal.name.startswith("base/angular_velocity") for signal in robot.signals]
        return bool(shooting.is_compared[:, gyro].any())
    return True


def _better(problem: FitProblem, x: Floats, trial: Floats) -> Floats:
    """``trial`` if it gains enough, and else ``x`` itself. Correcting a calibration takes less."""
    if np.array_equal(x, trial):
        return x
    needed = MIN_GAIN / _ROUNDS if x.any() else MIN_GAIN
    return trial if _log_error(problem, trial) < _log_error(problem, x) - needed else x


def _log_error(problem: FitProblem, x: Floats) -> float:
    """The mean logarithm of the channels' errors, plus the prior's cost on the same scale.

    It is the problem's cost with each channel's sigma fitted too, so it can compare points that are
    far apart.
    """
    sums = np.nansum(np.abs(problem.errors(x)), axis=0)
    if not (channels := np.count_nonzero(sums)):
        return math.inf
    of_prior = np.square(prior(x).values).sum() / (2 * MAX_OBSERVATIONS)
    return float((np.log(sums[sums > 0]).sum() + of_prior) / channels)
