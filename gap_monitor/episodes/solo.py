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


def resting_state(robot: Robot, policy: Policy, overrides: Mapping[str, float]) -> Floats:
    """The robot's full state in the policy's default pose, with its feet on the ground.

    ``overrides`` are values by state signal. A default pose of all zeros means that the contract
    has none, so the model's is taken.
    """
    default_pose = policy.default_pose if any(policy.default_pose.values()) else {}
    pose = {**default_pose, **overrides}
    readings = np.array([pose.get(signal, np.nan) for signal in robot.layout.state])
    state = robot.state_from_readings(readings, robot.home)
    if robot.base:
        robot.base.put_on_ground(state)
    return state


def readings_by_name(robot: Robot, state: Floats) -> dict[str, float]:
    """What each state signal reads in a full state of the robot."""
    return dict(zip(robot.layout.state, robot.observe(state[None])[0].tolist(), strict=True))


class SoloRollout:
    """Runs the policy in closed loop in a shadow twin, one control period at a time.

    It starts at time 0 from the robot's full ``state``, with an initial command that holds that
    state.
    """

    def __init__(
        self, config: Config, robot: Robot, policy: Policy, state: Floats, goal: Floats
    ) -> None:
        layout = robot.layout
        self.time = 0  # ns
        self._period = nanoseconds(1 / config.rate)

        readings = readings_by_name(robot, state)
        holding = np.array(
            [layout.defaults.get(signal, readings.get(signal, 0.0)) for signal in layout.command]
        )
        self._commands = History(1, len(layout.command))
        self._commands.append(-SECOND, holding)
        self._goals = Goals(config.goal, len(layout.goal))
        self.set_goal(goal)

        self.twin = ShadowTwin(config, robot, policy)
        self.twin.start(self.time, state, self._commands, goal, policy.initial_memory(holding))
        #: A description of the input that the policy needs and the twin cannot give, if any.
        self.missing_input = policy.missing_input(self.twin.readings, goal)

    def set_goal(self, goal: Floats) -> None:
        self._goals.extend(Series(np.array([self.time]), goal[None]))

    def step(self) -> None:
        """Run one control period. Raises ``DivergedError`` or ``PolicyError``."""
        self.time += self._period
        self.twin.advance(self.time, self._commands, self._goals, math.nan)

    def carry_out(self, memory: Floats, voltage: float) -> None:
        """Run one control period under a policy step that the caller has taken."""
        self.time += self._period
        self.twin.carry_out(memory, self._commands, voltage)
