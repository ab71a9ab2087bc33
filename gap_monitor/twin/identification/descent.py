"""Lowering a problem's cost by trust-region steps (Nocedal and Wright 2006, chapter 4).

This runs on the robot, where SciPy is too heavy. ``mujoco.minimize`` sets no limit on the number of
evaluations, and each of those is a simulation.
"""

from collections.abc import Callable
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.twin.identification.jacobian import Jacobian
from gap_monitor.twin.identification.limbs import Limbs
from gap_monitor.twin.identification.problem import FitProblem, prior
from gap_monitor.utils.jit import Floats

#: A round that lowers the cost by less than this share of it is the last.
CONVERGED_SHARE = 0.005
#: The most evaluations of the cost in one descent. Broyden's approximation of the Jacobian grows
#: staler with each.
MAX_EVALUATIONS = 12
#: A descent ends once its next move promises less than this share of the cost.
MIN_PROMISED_SHARE = 5e-4
#: The trust region shrinks after a move that gives under the first share of what it promised, and
#: grows after one that gives over the second.
POOR_SHARE, GOOD_SHARE = 0.25, 0.75
_BOUND_SLACK = 1e-9  # Steps. MuJoCo's box solver needs each upper bound to be above the lower.
_LEAST_DAMPING = 1e-3  # Against the prior's precision, which is 1 near the model's value.

#: A callback that gets a line of text saying what the estimator is doing.
Progress = Callable[[str], None]


class Descent(NamedTuple):
    x: Floats
    cost_decrease: float


class Optimum(NamedTuple):
    x: Floats
    jacobian: Jacobian  # The last that was measured.


def optimize(
    problem: FitProblem,
    x: Floats,
    directions: Floats,
    max_rounds: int,
    progress: Progress = lambda _: None,
    limbs: Limbs | None = None,
) -> Optimum:
    """Iteratively reweighted least squares: each round has a new Jacobian and new sigmas."""
    number = 0
    while True:
        number += 1
        progress(f"round {number}, {len(directions)} values")
        jacobian = problem.jacobian(x, directions, limbs)
        x, cost_decrease = descend(problem, x, directions, jacobian)
        if cost_decrease < CONVERGED_SHARE * problem.cost(x) or number == max_rounds:
            return Optimum(x, jacobian)
        del jacobian  # It is the largest thing in memory.
        problem.update_sigmas(x)


def descend(problem: FitProblem, x: Floats, directions: Floats, jacobian: Jacobian) -> Descent:
    """Lower the cost from ``x``, moving only along ``directions`` (directions, parameters).

    No two directions may share a parameter. ``jacobian`` is the Jacobian along them at ``x``.
    """
    residuals, cost = problem.residuals(x), problem.cost(x)
    first_cost, radius = cost, 1.0  # The radius is in steps.
    for _ in range(MAX_EVALUATIONS):
        from_prior = prior(x)
        hessian = jacobian.gram + np.diag(directions @ from_prior.derivatives**2)
        gradient = jacobian.transposed_times(residuals)
        gradient += directions @ (from_prior.derivatives * from_prior.values)
        move = _trusted_move(hessian, gradient, _room(problem, x, directions), radius)
        promised = -move @ (2 * gradient + hessian @ move)
        if promised <= MIN_PROMISED_SHARE * cost:
            break

        trial = np.clip(x + move @ directions, *problem.bounds)
        trial_residuals, trial_cost = problem.residuals(trial), problem.cost(trial)
        kept_share, length = (cost - trial_cost) / promised, float(np.linalg.norm(move))
        if kept_share < POOR_SHARE:
            radius = POOR_SHARE * length
        elif kept_share > GOOD_SHARE:
            radius = max(radius, 2 * length)
        if trial_cost < cost:
            jacobian = jacobian.corrected(move, trial_residuals - residuals)
            x, residuals, cost = trial, trial_residuals, trial_cost
    return Descent(x, first_cost - cost)


def _room(problem: FitProblem, x: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """How far each direction may go down and up before one of its parameters meets a bound."""
    is_moved = directions > 0
    lower = np.where(is_moved, problem.bounds[0] - x, -np.inf).max(axis=1)
    upper = np.where(is_moved, problem.bounds[1] - x, np.inf).min(axis=1)
    return np.minimum(lower, 0) - _BOUND_SLACK, np.maximum(upper, 0) + _BOUND_SLACK


def _trusted_move(
    hessian: Floats, gradient: Floats, room: tuple[Floats, Floats], radius: float
) -> Floats:
    """The Gauss-Newton move within ``room``, damped until it is no longer than ``radius``."""
    count, damping = len(gradient), _LEAST_DAMPING
    move, scratch = np.zeros(count), np.zeros((count, count + 7))
    while True:
        mujoco.mju_boxQP(move, scratch, None, hessian + damping * np.eye(count), gradient, *room)
        if np.linalg.norm(move) <= radius or np.linalg.norm(gradient) <= damping * radius:
            return move
        damping *= 2
