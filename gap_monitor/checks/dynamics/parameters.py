"""The unit's physical parameters, from the estimator's long window.

A parameter moves one regression coefficient of each channel that it acts on. So the channels'
normal equations, from which the healthy shifts have been integrated out, add up to those of the
parameters. Solved all together, they could explain any residual, since a lighter robot with weaker
motors moves much the same. So the few that have changed are chosen first, one by one.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.kernels import OUTLIER
from gap_monitor.checks.dynamics.residual_model import ResidualModel, posterior
from gap_monitor.signals.time import SECOND
from gap_monitor.twin import feature_kernels as columns
from gap_monitor.twin.features import payload_links, total_mass
from gap_monitor.twin.parameters.running import RunningParameter
from gap_monitor.twin.residuals import EFFORT
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats

#: The half-width of a 95% interval, in standard deviations.
_Z_95 = 1.96
#: A parameter is identifiable if the data narrow its interval to this share of the prior's.
IDENTIFIABLE_SHARE = 0.5
#: The regressors are first-order sensitivities, so this share of a change's effect may be put down
#: to any other parameter.
LINEARIZATION_ERROR = 0.2


class _Sensitivity(NamedTuple):
    """How one parameter shows in the regression."""

    name: str  # Empty for one that is not reported, and changes together with the one before.
    unit: str
    channels: Flags  # (C,): those that it acts on.
    column: int  # Its regressor, as a column of the features.
    per_coefficient: float  # How much of the parameter one unit of that coefficient stands for.
    in_twin: float  # Its value in the calibrated twin.
    is_relative: bool = False  # Whether it is measured from the baseline, not from the model.
    minimum: float = 0.0


def running_parameters(
    robot: Robot, traits: ChannelTraits, model: ResidualModel, sums: Floats
) -> list[RunningParameter]:
    """The parameters of the calibrated ``robot``, from a window's normal equations.

    ``sums`` is (rows, regressors, regressors + 1), and ``model`` is the baseline's.
    """
    is_used = model.is_modelled & (robot.kinds < EFFORT) & ~traits.disagreements(model.is_modelled)
    found = [s._replace(channels=s.channels & is_used) for s in _sensitivities(robot)]
    if not (found := [s for s in found if s.channels.any()]):
        return []
    slow = slice(len(is_used))
    window = posterior(sums[slow], model.covariance[slow])
    acts = np.array([s.channels for s in found]).T  # (C, parameters)
    regressors = np.array([s.column - columns.CONSTANT for s in found])

    information = np.zeros((len(found), len(found)))
    for channel in np.flatnonzero(is_used):
        (acting,) = np.nonzero(acts[channel])
        block = window.information[channel][np.ix_(regressors[acting], regressors[acting])]
        information[np.ix_(acting, acting)] += block
    gradient = (window.gradient[:, regressors] * acts).sum(axis=0)
    prior = np.where(acts, model.fault_variances[slow][:, regressors], np.inf).min(axis=0)
    starts = [i for i, sensitivity in enumerate(found) if sensitivity.name]
    groups = [slice(first, last) for first, last in pairwise([*starts, len(found)])]
    changes, variances = _solve_sparse(information + np.diag(1 / prior), gradient, groups)

    doubts = model.covariance[slow].diagonal(axis1=1, axis2=2)[:, regressors]
    weights = acts / np.maximum(doubts, np.finfo(float).eps * prior)
    leftovers = (weights * model.coefficients[slow][:, regressors]).sum(0) / weights.sum(0)
    return [_parameter(found[i], leftovers[i], changes[i], variances[i], prior[i]) for i in starts]


def _solve_sparse(
    precision: Floats, gradient: Floats, groups: list[slice]
) -> tuple[Floats, Floats]:
    """The estimate and the variance of each parameter, by forward selection of ``groups``.

    Each group is fitted together with those that have clearly changed, while the rest stay as they
    were.
    """
    is_chosen, candidates = np.zeros(len(gradient), bool), list(groups)
    changes, variances = np.zeros((2, len(gradient)))
    while True:
        covariance = np.linalg.inv(precision[np.ix_(is_chosen, is_chosen)])
        changes[is_chosen] = covariance @ gradient[is_chosen]
        variances[is_chosen] = covariance.diagonal()
        inflation = 1 + LINEARIZATION_ERROR**2 * changes[is_chosen] @ gradient[is_chosen]
        overlap = precision[:, is_chosen] @ covariance
        precision_left = precision - overlap @ precision[is_chosen]
        gradient_left = gradient - overlap @ gradient[is_chosen]
        gains = []
        for group in candidates:
            covariance = np.linalg.inv(precision_left[group, group])
            changes[group] = covariance @ gradient_left[group]
            variances[group] = covariance.diagonal()
            gains.append(changes[group] @ gradient_left[group] / inflation - len(covariance))
        if max(gains, default=0.0) < OUTLIER**2:
            return changes, inflation * variances
        is_chosen[candidates.pop(int(np.argmax(gains)))] = True


def _parameter(
    sensitivity: _Sensitivity, leftover: float, change: float, variance: float, prior: float
) -> RunningParameter:
    """The numbers are of its coefficient. ``leftover`` is what the baseline's regression has."""
    scale, least = sensitivity.per_coefficient, sensitivity.minimum
    leftover = 0.0 if sensitivity.is_relative else leftover
    baseline = sensitivity.in_twin + scale * leftover
    value = baseline + scale * change
    sigma = math.hypot(math.sqrt(variance), LINEARIZATION_ERROR * leftover)
    half_width = _Z_95 * sigma * abs(scale)
    return RunningParameter(
        name=sensitivity.name,
        value=float(max(value, least)),
        low=float(max(value - half_width, least)),
        high=float(max(value, least) + half_width),
        unit=sensitivity.unit,
        identifiable=bool(variance < IDENTIFIABLE_SHARE**2 * prior),
        baseline=float(max(baseline, least)),
    )


def _sensitivities(robot: Robot) -> Iterator[_Sensitivity]:
    everywhere, delay = np.ones(len(robot.signals), bool), robot.command_delay / SECOND
    yield _Sensitivity("command_delay", "s", everywhere, columns.EFFORT_RATE, -1.0, delay)
    for joint in robot.layout.joints:
        yield from _of_joint(robot, joint)
    if rotors := robot.actuation.rotors:
        for i, actuator in enumerate(rotors.ids):
            name = f"{robot.model.actuator(actuator).name}/strength"
            yield _Sensitivity(name, "", everywhere, columns.SHARED + i, 1.0, 1.0, True)
    elif links := payload_links(robot):
        name, mass = f"{robot.model.body(links[-1]).name}/payload", total_mass(robot, links[-1])
        payload = _Sensitivity(name, "kg", everywhere, columns.SHARED, mass, 0.0, True, -math.inf)
        yield payload
        for column in range(columns.SHARED + 1, columns.SHARED + columns.LOAD_TERMS):
            yield payload._replace(name="", column=column)  # Its first moment.


def _of_joint(robot: Robot, joint: str) -> Iterator[_Sensitivity]:
    model, dof = robot.model, int(robot.model.joint(joint).dofadr[0])
    channels = (robot.dofs == dof) & [s.name.startswith(f"{joint}/") for s in robot.signals]
    is_hinge = robot.signals[int(channels.argmax())].force_unit != "N"
    units = ("N m", "N m s/rad", "kg m²") if is_hinge else ("N", "N s/m", "kg")
    mechanics = (
        ("friction", columns.FRICTION_SIGN, model.dof_frictionloss[dof]),
        ("damping", columns.SPEED, model.dof_damping[dof]),
        ("armature", columns.ACCELERATION, model.dof_armature[dof]),
    )
    for (quantity, column, in_twin), unit in zip(mechanics, units, strict=True):
        yield _Sensitivity(f"{joint}/{quantity}", unit, channels, column, -1.0, in_twin)
    if dof in robot.actuation.joints.dofs:
        name = f"{joint}/strength"
        yield _Sensitivity(name, "", channels, columns.ACTUATOR_EFFORT, 1.0, 1.0, True)
