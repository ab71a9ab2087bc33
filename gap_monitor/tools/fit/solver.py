"""Lowering a problem's cost: by a grid search from far off, and then by trust-region steps.

This is written by hand rather than left to ``mujoco.sysid``, which runs each log in one shot. On
the SO-101 as published, that stalls on the saturated servos at 37.6 mrad, where this reaches
3.8 mrad in a seventh of the time. See ``benchmarks/beside_sysid.py`` and ``docs/results.md``.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from gap_monitor.tools.fit.limits import RATE_LIMITS
from gap_monitor.tools.fit.problem import FitProblem, prior
from gap_monitor.tools.parallel import parallel_map
from gap_monitor.utils.jit import Flags, Floats

#: The command delays that the grid search tries, in steps above the lower bound of no delay. A grid
#: is needed because the cost has several minima under periodic motion.
DELAY_GRID = (0, 0.25, 0.5, 1, 1.5, 2, 3, 5, 7.5)
#: The values of ``kp`` that the grid search tries, in steps from the model's value. A grid is
#: needed because a saturated servo gives the cost no gradient.
KP_GRID = (-9, -6, -3, 0, 3)
#: Quantities that first move together on all parts, since a model tends to be off alike on each.
SHARED_QUANTITIES = (
    "command_delay",
    "lag",
    "kp",
    "kd",
    "strength",
    "friction",
    "damping",
    "armature",
    "max_thrust",
    "inertia",
    "torque_ratio",
    "turn_efficiency",
    "wheelbase",
    *RATE_LIMITS,  # Or a lag would take the blame for a slow ramp.
)
#: The most evaluations of the cost in one descent. Broyden's approximation of the Jacobian grows
#: staler with each.
MAX_EVALUATIONS = 12
#: The bounds are widened by this many steps for SciPy, which must start strictly inside them.
BOUND_SLACK = 1e-3
#: The smallest squared length of a move that updates the Jacobian, in steps². A shorter move shows
#: only noise.
MIN_SQUARED_MOVE = 1e-8


class Descent(NamedTuple):
    x: Floats
    cost_decrease: float


def shared_directions(problem: FitProblem) -> Floats:
    """The search directions that each move one quantity on all parts together.

    Returns (directions, parameters), with 1 for each parameter that a direction moves, else 0.
    """
    masks = [_has_quantity(problem, quantity) for quantity in SHARED_QUANTITIES]
    base = problem.robot.base
    # Thrust and the base's mass explain the same errors, so only one of them moves at first.
    if base and not _has_quantity(problem, "max_thrust").any():
        mass = f"{problem.robot.model.body(base.id).name}/mass"
        masks.append(np.array([parameter.name == mass for parameter in problem.parameters]))
    return np.array([mask for mask in masks if mask.any()], float)


def grid_search(problem: FitProblem, x: Floats) -> Floats:
    """Search the delay, then kp, and then the delay again if kp has changed."""
    x = _cheapest(problem, x, _delay_trials(problem, x))
    problem.update_sigmas(x)
    with_best_kp = _cheapest(problem, x, _kp_trials(problem, x))
    if np.array_equal(with_best_kp, x):
        return x
    problem.update_sigmas(with_best_kp)
    x = _cheapest(problem, with_best_kp, _delay_trials(problem, with_best_kp))
    problem.update_sigmas(x)
    return x


def _delay_trials(problem: FitProblem, x: Floats) -> list[Floats]:
    is_delay = _has_quantity(problem, "command_delay")
    if not is_delay.any():
        return []
    return [np.where(is_delay, steps + problem.bounds[0], x) for steps in DELAY_GRID]


def _kp_trials(problem: FitProblem, x: Floats) -> list[Floats]:
    is_kp = _has_quantity(problem, "kp")
    if not is_kp.any():
        return []
    trials = []
    for steps in KP_GRID:
        trial = np.where(is_kp, steps, x)
        # kd follows the square root of kp, which keeps the servo's damping ratio.
        trial[_has_quantity(problem, "kd")] = 2 * np.expm1(steps / 4)
        trials.append(trial)
    return trials


def _cheapest(problem: FitProblem, x: Floats, trials: list[Floats]) -> Floats:
    candidates = [x, *(np.clip(trial, *problem.bounds) for trial in trials)]
    return candidates[int(np.argmin(parallel_map(problem.cost, candidates, problem.jobs)))]


def _has_quantity(problem: FitProblem, quantity: str) -> Flags:
    return np.array([parameter.quantity == quantity for parameter in problem.parameters])


def descend(problem: FitProblem, x: Floats, directions: Floats, jacobian: Floats) -> Descent:
    """Lower the cost by trust-region steps from ``x``, moving only along ``directions``.

    No two directions may share a parameter. ``jacobian`` is the Jacobian along them at ``x``.
    """
    is_moved = directions > 0
    lower = np.where(is_moved, problem.bounds[0] - x, -np.inf).max(axis=1)
    upper = np.where(is_moved, problem.bounds[1] - x, np.inf).min(axis=1)
    subproblem = _BroydenSubproblem(problem, x, directions, jacobian)
    cost_before = problem.cost(x)
    # SciPy's first trust radius is the norm of its start, so the origin is shifted to make it 1.
    origin = np.full(len(directions), len(directions) ** -0.5)
    solution = least_squares(
        lambda shifted: subproblem.residuals(shifted - origin),
        origin,
        jac=lambda shifted: subproblem.jacobian(shifted - origin),
        bounds=(
            origin + np.minimum(lower, 0) - BOUND_SLACK,
            origin + np.maximum(upper, 0) + BOUND_SLACK,
        ),
        ftol=1e-3,
        xtol=1e-4,
        max_nfev=MAX_EVALUATIONS,
    )
    x = np.clip(x + (solution.x - origin) @ directions, *problem.bounds)
    return Descent(x, cost_before - 2 * solution.cost)  # SciPy's cost is half the sum of squares.


class _BroydenSubproblem:
    """The data's and the prior's residuals, as functions of the move along each direction.

    Measuring the Jacobian takes a simulation for each direction. So it is only corrected by what
    each move shows, with Broyden's rank-one update.
    """

    def __init__(
        self, problem: FitProblem, x: Floats, directions: Floats, jacobian: Floats
    ) -> None:
        self._problem = problem
        self._start = x
        self._directions = directions
        self._jacobian = jacobian.copy()
        self._last_move: Floats = np.zeros(len(directions))
        self._last_residuals = problem.residuals(x)

    def residuals(self, move: Floats) -> Floats:
        x = self._start + move @ self._directions
        return np.concatenate([self._problem.residuals(x), prior(x).values])

    def jacobian(self, move: Floats) -> Floats:
        x = self._start + move @ self._directions
        step = move - self._last_move
        residuals = self._problem.residuals(x)
        if step @ step > MIN_SQUARED_MOVE:
            # Spread the update over the columns, in proportion to their effect on the residuals.
            blame = step * (np.square(self._jacobian).sum(axis=0) + 1)
            unexplained = residuals - self._last_residuals - self._jacobian @ step
            self._jacobian += np.outer(unexplained, blame / (blame @ step))
        self._last_move = move.copy()
        self._last_residuals = residuals
        return np.vstack([self._jacobian, (self._directions * prior(x).derivatives).T])
