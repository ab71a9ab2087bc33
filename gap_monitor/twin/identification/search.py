"""Finding a rough optimum from far off: on grids, and then by moving like parameters together.

This is written by hand rather than left to ``mujoco.sysid``, which runs each log in one shot, and
stalls on a saturated servo. See ``benchmarks/beside_sysid.py``.
"""

import numpy as np

from gap_monitor.twin.identification.descent import Progress, optimize
from gap_monitor.twin.identification.problem import FitProblem
from gap_monitor.twin.parameters.drive import RATE_LIMITS
from gap_monitor.utils.jit import Floats

#: The command delays that the grid search tries, in steps above the lower bound of no delay. A grid
#: is needed because the cost has several minima under periodic motion.
DELAY_GRID = (0, 0.25, 0.5, 1, 1.5, 2, 3, 5, 7.5)
#: The values of ``kp`` that the grid search tries, in steps from the model's value. A grid is
#: needed because a saturated servo gives the cost no gradient.
KP_GRID = (-9, -6, -3, -1.4, 0, 1.4, 3)
#: The contact stiffnesses that are tried, in steps. Any change of it makes feet land and slip at
#: other times, which drowns its gradient.
STIFFNESS_GRID = (-4, -3, -2.5, -2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2, 3)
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
#: The most rounds in which they do. These rounds need only come near the optimum.
MAX_SHARED_ROUNDS = 5


def coarse_search(problem: FitProblem, x: Floats, progress: Progress = lambda _: None) -> Floats:
    x, directions = grid_search(problem, x), _shared_directions(problem)
    if len(directions):
        x = optimize(problem, x, directions, MAX_SHARED_ROUNDS, progress).x
    if (is_stiffness := problem.has_quantity("contact_stiffness")).any():
        x = _cheapest(problem, x, [np.where(is_stiffness, steps, x) for steps in STIFFNESS_GRID])
    return x


def _shared_directions(problem: FitProblem) -> Floats:
    """The search directions that each move one quantity on all parts together.

    Returns (directions, parameters), with 1 for each parameter that a direction moves, else 0.
    """
    masks = [problem.has_quantity(quantity) for quantity in SHARED_QUANTITIES]
    base = problem.robot.base
    # Thrust and the base's mass explain the same errors, so only one of them moves at first.
    if base and not problem.has_quantity("max_thrust").any():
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
    is_delay = problem.has_quantity("command_delay")
    if not is_delay.any():
        return []
    return [np.where(is_delay, steps + problem.bounds[0], x) for steps in DELAY_GRID]


def _kp_trials(problem: FitProblem, x: Floats) -> list[Floats]:
    is_kp = problem.has_quantity("kp")
    if not is_kp.any():
        return []
    trials = []
    for steps in KP_GRID:
        trial = np.where(is_kp, steps, x)
        # kd follows the square root of kp, which keeps the servo's damping ratio.
        trial[problem.has_quantity("kd")] = 2 * np.expm1(steps / 4)
        trials.append(trial)
    return trials


def _cheapest(problem: FitProblem, x: Floats, trials: list[Floats]) -> Floats:
    candidates = [x, *(np.clip(trial, *problem.bounds) for trial in trials)]
    return candidates[int(np.argmin(list(problem.map_over(problem.cost, candidates))))]
