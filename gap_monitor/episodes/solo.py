"""The policy in the shadow twin alone, with no robot to start from."""

import math
from collections.abc import Mapping

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.policy.contract import Policy
from gap_monitor.signals.frame import Series
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shadow import ShadowTwin
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats


def resting_state(robot: Robot, policy: Policy, given: Mapping[str, float]) -> Floats:
    """In the policy's own pose, but for what is given, and with its feet on the ground."""
    pose = (policy.pose if any(policy.pose.values()) else {}) | dict(given)
    row = np.array([pose.get(name, np.nan) for name in robot.layout.state])
    state = robot.state_reading(row, robot.home)
    if robot.base:
        robot.base.put_on_ground(state)
    return state


class Solo:
    def __init__(
        self, config: Config, robot: Robot, policy: Policy, state: Floats, goal: Floats
    ) -> None:
        layout = robot.layout
        start = dict(zip(layout.state, robot.observe(state[None])[0].tolist(), strict=True))
        self._commands, self._goals = (
            History(1, len(layout.command)),
            Goals(config.goal, len(layout.goal)),
        )
        rest = np.array([layout.defaults.get(n, start.get(n, 0.0)) for n in layout.command])
        self._commands.append(-SECOND, rest)
        self._period, self.time = nanoseconds(1 / config.rate), 0
        self.aim(goal)
        self.twin = ShadowTwin(config, robot, policy)
        self.twin.start(0, state, self._commands, goal, policy.fresh(rest))
        #: What the policy needs and the twin cannot give it.
        self.lacks = policy.lacks(self.twin.readings, goal)

    def aim(self, goal: Floats) -> None:
        self._goals.extend(Series(np.array([self.time]), goal[None]))

    def step(self) -> None:
        """Raises ``DivergedError`` or ``PolicyError``."""
        self.time += self._period
        self.twin.advance(self.time, self._commands, self._goals, math.nan)
