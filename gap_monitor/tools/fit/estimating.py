"""One unit's parameters from its logs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.tools.fit import sampling, solver
from gap_monitor.tools.fit.excited import excited
from gap_monitor.tools.fit.intervals import NARROWED, half_widths, pruned
from gap_monitor.tools.fit.parameters import Parameter, changed
from gap_monitor.tools.fit.problem import Problem
from gap_monitor.tools.fit.shooting import Batched, shooting_for
from gap_monitor.tools.fit.stretches import Stretch, Track, follow
from gap_monitor.tools.parallel import Jobs, each
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: Rounds at most, with shared values and with all. One that gains less than this share ends them.
SHARED_ROUNDS, ROUNDS, SETTLED = 5, 8, 0.005
#: Contacts are left out of a fit if this share of the segments remains.
FREE = 0.2
Progress = Callable[[str], None]


class Data(NamedTuple):
    stretches: Sequence[Stretch]
    held: Sequence[sampling.Mask]
    before: Sequence[Track]  # Of the model as it was given.


def follow_all(
    config: Config, robot: Robot, stretches: Sequence[Stretch], jobs: Jobs
) -> list[Track]:
    return each(lambda stretch: follow(config, robot, stretch), stretches, jobs)


def estimate(
    config: Config,
    robot: Robot,
    parameters: Sequence[Parameter],
    data: Data,
    jobs: Jobs,
    progress: Progress,
) -> list[Estimate]:
    """``robot`` is ``adjustable``, and so is the one that ``data`` was tracked with."""
    wanted = excited(robot, parameters, data.stretches)
    chosen = [p for p, is_wanted in zip(parameters, wanted, strict=True) if is_wanted]
    found = iter(_estimate(config, robot, chosen, data, jobs, progress) if chosen else [])
    return [
        next(found)
        if is_wanted
        else Estimate(p.nominal, p.nominal, p.value(-1.96), p.value(1.96), False)
        for p, is_wanted in zip(parameters, wanted, strict=True)
    ]


def _estimate(
    config: Config,
    robot: Robot,
    parameters: Sequence[Parameter],
    data: Data,
    jobs: Jobs,
    progress: Progress,
) -> list[Estimate]:
    kind = shooting_for(robot, data.stretches)

    def pose(x: Floats, tracks: Sequence[Track] | None = None) -> Problem:
        now = changed(robot, parameters, [p.value(s) for p, s in zip(parameters, x, strict=True)])
        tracks = tracks or follow_all(config, now, data.stretches, jobs)
        segments = sampling.choose(tracks, data.held, kind.HORIZONS, kind.MOST)
        if kind is Batched:  # A contact that is a millimetre off outweighs all else.
            unfit = [*map(np.logical_or, data.held, sampling.disturbed(now, tracks))]
            free = sampling.choose(tracks, unfit, kind.HORIZONS, kind.MOST)
            segments = free if len(free) > FREE * len(segments) else segments
        if not segments:
            raise InputError("the logs have too little motion with commands to fit on")
        return Problem(
            robot, parameters, kind(config, now, data.stretches, tracks, segments), x, jobs
        )

    def improve(
        problem: Problem, x: Floats, directions: Floats, rounds: int
    ) -> tuple[Floats, Floats]:
        for i in range(rounds):
            progress(f"round {i + 1}, {len(directions)} values")
            slopes = problem.slopes(x, directions)
            x, gain = solver.descend(problem, x, directions, slopes)
            if gain < SETTLED * problem.cost(x) or i == rounds - 1:
                break
            problem.reweigh(x)
        return x, slopes

    x = np.zeros(len(parameters))
    problem = pose(x, data.before)
    x = solver.scan(problem, x)
    if len(shared := solver.shared_directions(problem)):
        x, _ = improve(problem, x, shared, SHARED_ROUNDS)
    problem, every = pose(x), np.eye(len(x))
    x, slopes = improve(problem, x, every, ROUNDS)
    if kind is not Batched:
        progress("intervals")
        slopes = problem.slopes(x, every, checked=True)
    half, left = half_widths(problem, x, slopes)
    tidy, back = pruned(x, slopes, left > NARROWED)
    if not back.all():
        tidy = np.clip(tidy, *problem.bounds)
        tidy, _ = solver.descend(problem, tidy, every[~back], slopes[:, ~back])
    if problem.cost(tidy) > (1 + 4 * SETTLED) * problem.cost(x) + back.sum():
        tidy = np.where(back & (np.abs(x) * np.linalg.norm(slopes, axis=0) < 0.3), 0.0, x)
    ends = np.minimum(x - half, tidy), np.maximum(x + half, tidy)
    return [
        Estimate(p.nominal, p.value(steps), p.value(low), p.value(high), bool(share < NARROWED))
        for p, steps, low, high, share in zip(parameters, tidy, *ends, left, strict=True)
    ]
