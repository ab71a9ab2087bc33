"""Lowering a problem's cost: first a few shared values, from far off, and then all."""

import numpy as np
from scipy.optimize import least_squares

from gap_monitor.tools.fit.problem import Problem, doubt
from gap_monitor.tools.parallel import each
from gap_monitor.utils.jit import Floats

#: Steps to try outright, where the cost has several dips or no slope: a saturated servo has none.
_GRIDS = {
    "command_delay": (0, 0.25, 0.5, 1, 1.5, 2, 3, 5, 7.5),
    "kp": (-9, -6, -3, 0, 3),
}
#: Quantities that first move together, on all parts.
_SHARED = (
    *("command_delay", "lag", "kp", "kd", "strength", "friction", "damping", "armature"),
    *("max_thrust", "inertia", "torque_ratio", "turn_efficiency", "wheelbase"),
)
#: Evaluations between two measurements of the slopes.
STRIDE = 12


def shared_directions(problem: Problem) -> Floats:
    quantities = np.array([p.quantity for p in problem.parameters])
    found = [quantities == name for name in _SHARED if name in quantities]
    if base := problem.robot.base:
        mass = (
            np.array([p.name for p in problem.parameters])
            == f"{problem.robot.model.body(base.id).name}/mass"
        )
        found += [mass] * bool(mass.any() and "max_thrust" not in quantities)
    return np.array(found, float)


def scan(problem: Problem, x: Floats) -> Floats:
    quantities = np.array([p.quantity for p in problem.parameters])
    for name in ("command_delay", "kp", "command_delay"):
        own, trials = quantities == name, [x]
        for steps in _GRIDS[name] if own.any() else ():
            trial = np.where(own, steps + problem.bounds[0] * (name == "command_delay"), x)
            if name == "kp":  # A softer servo has less damping too.
                trial[quantities == "kd"] = 2 * np.expm1(steps / 4)
            trials.append(np.clip(trial, *problem.bounds))
        best = trials[int(np.argmin(each(problem.cost, trials, problem.jobs)))]
        if name == "kp" and np.array_equal(best, x):
            break
        x = best
        problem.reweigh(x)
    return x


def descend(
    problem: Problem, x: Floats, directions: Floats, slopes: Floats
) -> tuple[Floats, float]:
    """Move along ``directions``, which share no parameter. Also returns how far the cost fell.

    Measuring the slopes takes a simulation for each, so in between they are only corrected by
    what each step shows (Broyden's update).
    """
    moving = directions > 0
    low = np.where(moving, problem.bounds[0] - x, -np.inf).max(axis=1)
    high = np.where(moving, problem.bounds[1] - x, np.inf).min(axis=1)
    slopes, seen = slopes.copy(), [(np.zeros(len(directions)), problem.misfit(x))]
    before = problem.cost(x)

    def errors(moved: Floats) -> Floats:
        there = x + moved @ directions
        return np.concatenate([problem.misfit(there), doubt(there)[0]])

    def jacobian(moved: Floats) -> Floats:
        there = x + moved @ directions
        step, misfit = moved - seen[-1][0], problem.misfit(there)
        if step @ step > 1e-8:
            effect = step * (np.square(slopes).sum(axis=0) + 1)
            slopes[:] += np.outer(misfit - seen[-1][1] - slopes @ step, effect / (effect @ step))
        seen[-1] = moved.copy(), misfit
        return np.vstack([slopes, (directions * doubt(there)[1]).T])

    # The solver's first step is as long as its start is far from zero, so the start is moved.
    origin = np.full(len(directions), len(directions) ** -0.5)
    found = least_squares(
        lambda own: errors(own - origin),
        origin,
        lambda own: jacobian(own - origin),
        (origin + np.minimum(low, 0) - 1e-3, origin + np.maximum(high, 0) + 1e-3),
        ftol=1e-3,
        xtol=1e-4,
        max_nfev=STRIDE,
    )
    return np.clip(x + (found.x - origin) @ directions, *problem.bounds), before - 2 * found.cost
