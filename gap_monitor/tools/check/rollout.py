"""The policy in the twin alone. What fails here is not the robot's fault."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gap_monitor.episodes.outcome import FALLEN
from gap_monitor.episodes.solo import Solo, resting_state
from gap_monitor.monitor.setup import Setup
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.check.items import OK, PROBLEM, WARNING, Item
from gap_monitor.twin.physics import DivergedError
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

SECONDS = 20.0
#: Where the user names no goal: m/s ahead, m ahead, and rad or a share of a short range.
SPEED, DISTANCE, BEND = 0.5, 1.0, 0.2
#: The share of its goal that a policy must reach.
ENOUGH = 0.5
_REMEDY = (
    "Compare the contract, the gains and the model with training, "
    "and check that the export kept the input normalization."
)


def roll_out(
    setup: Setup, wanted: Mapping[str, float], seen: Floats
) -> tuple[Item, dict[str, Any] | None]:
    """``seen`` is the robot's last goal, which supplies those of the user's own."""
    robot, policy, layout = setup.robot, setup.policy, setup.robot.layout
    assert policy is not None
    state = resting_state(robot, policy, {})
    start = dict(zip(layout.state, robot.observe(state[None])[0].tolist(), strict=True))
    goal = _goal(setup, start, wanted, seen)
    solo = Solo(setup.config, robot, policy, state, np.array(list(goal.values()), float))
    twin = solo.twin
    if solo.lacks:
        text = f"The twin cannot run the policy without {solo.lacks}"
        return Item("rollout", WARNING, text, "Give that term the value it has in plain use."), None
    rows: list[Floats] = []
    failure, period = "", nanoseconds(1 / setup.config.rate)
    tilt = layout.columns("state", ["base/orientation_x", "base/orientation_y"])
    while len(rows) * period < SECONDS * SECOND and not failure:
        rows.append(twin.readings.copy())
        try:
            solo.step()
        except (DivergedError, PolicyError) as error:
            failure = (
                f"the twin diverged: {error}" if isinstance(error, DivergedError) else f"it {error}"
            )
        if np.cos(twin.readings[tilt]).prod() < math.cos(FALLEN):
            failure = "it falls over"
    late = dict(zip(layout.state, np.mean(rows[len(rows) // 2 :], axis=0).tolist(), strict=True))
    reached = {name: late[name] for name in goal if name in late}
    failure = failure or _shortfall(goal, start, reached)
    seconds = len(rows) * period / SECOND
    result = {"seconds": seconds, "goal": goal, "reached": reached, "failure": failure}
    moved = [name for name in reached if abs(goal[name] - start[name]) > 1e-9][:4]
    told = "".join(f"; {name} {reached[name]:.2f} for a goal of {goal[name]:.2f}" for name in moved)
    if failure:
        text = f"The policy already fails in the twin, within {seconds:.1f} s: {failure}{told}"
        return Item("rollout", PROBLEM, text, _REMEDY), result
    return Item("rollout", OK, f"The policy runs {seconds:g} s in the twin{told}"), result


def _goal(
    setup: Setup, start: Mapping[str, float], wanted: Mapping[str, float], seen: Floats
) -> dict[str, float]:
    names = setup.robot.layout.goal
    for name in wanted:
        if name not in names:
            raise InputError(f"--goal: {unknown('goal', name, names)}")
    goal = {n: start.get(n, float(np.nan_to_num(own))) for n, own in zip(names, seen, strict=True)}
    for name in () if wanted else names:
        joint, _, quantity = name.rpartition("/")
        goal[name] += {"base/linear_velocity_x": SPEED, "base/position_x": DISTANCE}.get(name, 0.0)
        if quantity == "position":
            low, high = setup.robot.model.joint(joint).range.tolist()
            bend = min(BEND, BEND * (high - low) or BEND)
            goal[name] += math.copysign(bend, (low + high) / 2 - goal[name])
    return goal | dict(wanted)


def _shortfall(
    goal: Mapping[str, float], start: Mapping[str, float], reached: Mapping[str, float]
) -> str:
    asked = math.hypot(*(goal[name] - start[name] for name in reached))
    left = math.hypot(*(goal[name] - value for name, value in reached.items()))
    return "it does not follow its goal" if left > (1 - ENOUGH) * asked > 0 else ""
