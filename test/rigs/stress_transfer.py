"""Planting the failures that ``stress`` finds in the twin on a stand-in robot.

Each fault starts at the moment that the twin started from, and is judged by the same rule on the
stand-in's true state.
"""

from typing import NamedTuple

import numpy as np

from gap_monitor.demo.faults import Fault
from gap_monitor.demo.robots import robot_named
from gap_monitor.episodes.evaluator import Evaluator, signal_row
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.parallel import available_cores, parallel_map
from gap_monitor.tools.stress.search import find_margins
from gap_monitor.tools.stress.what_if import WhatIf
from gap_monitor.twin.parameters.registry import stress_axes
from rigs.stand_ins import simulated_log

#: s into the healthy run at which the twin starts.
START = 3.0
#: s that the twin and the stand-in run on from there.
SECONDS = 5.0


class StressTransfer(NamedTuple):
    """Whether the stand-in fails at three sizes of a cause. None where there is no such size."""

    cause: str
    fails_at_half: bool | None  # Halfway from no change to the margin.
    fails_at_size: bool | None  # At the margin, where the twin begins to fail.
    fails_at_sure: bool | None  # At the margin's ``sure`` size.


def stand_in_fails(setup, what_if, plant):
    robot = setup.robot
    evaluator = Evaluator(setup.config, robot, setup.task)
    evaluator.start("")
    no_command = np.full(len(robot.layout.command), np.nan)
    goal = np.full(len(robot.layout.goal), np.nan)
    for frame in simulated_log(setup, plant, what_if.start / 1e9 + what_if.seconds).frames():
        if len(frame.goal.rows):
            goal = frame.goal.rows[-1]
        if frame.time > what_if.start:
            row = signal_row(_true_readings(robot, plant), no_command, goal)
            evaluator.step(1 / setup.config.rate, row, row)
    metrics = evaluator.results()
    return bool(metrics.get("falls") or what_if.failure_in(metrics))


def _true_readings(robot, plant):
    """What perfect sensors would read of the plant."""
    state = robot.home.copy()  # The time, then qpos and qvel.
    state[1 : 1 + robot.model.nq + robot.model.nv] = *plant.data.qpos, *plant.data.qvel
    return robot.observe(state[None])[0]


def transfer_margins(robot_name, seed, causes):
    """A StressTransfer for each of these causes that makes the twin fail."""
    plant_class, config = robot_named(robot_name)
    setup = Setup.load(config)
    healthy_log = simulated_log(setup, plant_class((), seed), START + SECONDS)
    what_if = WhatIf(setup, healthy_log.frames(), START, SECONDS)
    what_if.judge_by({})
    axes = [axis for axis in stress_axes(setup.config, setup.robot) if axis.cause in causes]

    def fails_at(margin, size):
        if size is None:
            return None
        fault = Fault(margin.cause, what_if.start / 1e9, margin.where, size)
        return stand_in_fails(setup, what_if, plant_class([fault], seed))

    def transfer(margin):
        neutral = next(axis.start for axis in axes if axis.cause == margin.cause)
        return StressTransfer(
            margin.cause,
            fails_at_half=fails_at(margin, (neutral + margin.size) / 2),
            fails_at_size=fails_at(margin, margin.size),
            fails_at_sure=fails_at(margin, margin.sure),
        )

    margins = find_margins(what_if, axes, {}, available_cores())
    return parallel_map(transfer, [margin for margin in margins if margin.size], available_cores())
