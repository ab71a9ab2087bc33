"""Cases to train and to test on: a start, goals like those of the fit's logs, and a battery."""

import math
from typing import NamedTuple

import numpy as np

from gap_monitor.episodes.solo import resting_state
from gap_monitor.policy.contract import Policy
from gap_monitor.tools.fit.workload import Workload
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats

#: A case lasts this many s, within the limits on its ticks.
SECONDS = 6.0
MIN_TICKS, MAX_TICKS = 50, 1200
#: The share of cases with the goals of a stretch of the logs. In the others, each signal comes from
#: another stretch, since a short log has few of the combinations that the robot will be sent.
AS_LOGGED = 0.4
#: In those, a velocity is scaled by a factor from this range, or is zero in a share of them.
VELOCITY_FACTORS = (0.5, 1.3)
ZERO_VELOCITY = 0.15


class Case(NamedTuple):
    start: Floats  # The robot's full state.
    goals: Floats  # (ticks, goal signals)
    voltage: float  # V. NaN for a robot that measures none.


def case_ticks(rate: float) -> int:
    return min(max(round(SECONDS * rate), MIN_TICKS), MAX_TICKS)


def draw_case(
    rng: np.random.Generator, workload: Workload, robot: Robot, policy: Policy, rate: float
) -> Case:
    signals = robot.layout.goal
    is_velocity = np.array(["velocity" in signal for signal in signals], bool)
    goals = _draw_goals(rng, workload, np.arange(case_ticks(rate)) / rate, is_velocity)
    voltage = rng.uniform(*workload.voltage) if workload.voltage else math.nan

    # The robot starts at rest, where its first goal of position is.
    pose = {
        signal: float(goal)
        for signal, goal in zip(signals, goals[0], strict=True)
        if "/position" in signal and np.isfinite(goal)
    }
    start = resting_state(robot, policy, pose)
    if robot.actuation.rotors:
        hovering = np.zeros(len(robot.layout.command))
        hovering[policy.columns] = policy.command_at_rest()
        robot.settle(start, hovering, voltage)
    return Case(start, goals, voltage)


def _draw_goals(
    rng: np.random.Generator, workload: Workload, times: Floats, is_velocity: Flags
) -> Floats:
    def stretch() -> Floats:
        return workload.goals_at(times + rng.uniform(0, workload.durations.sum()))

    goals = stretch()
    if rng.random() >= AS_LOGGED:
        for column in range(goals.shape[1]):
            goals[:, column] = stretch()[:, column]
        factors = rng.uniform(*VELOCITY_FACTORS, is_velocity.sum())
        goals[:, is_velocity] *= factors * (rng.random(len(factors)) >= ZERO_VELOCITY)
    return goals
