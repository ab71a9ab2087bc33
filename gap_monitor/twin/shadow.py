"""The shadow twin: the episode as the simulator would have played it."""

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core import rotations
from gap_monitor.core.history import History, average_held
from gap_monitor.core.jit import Floats
from gap_monitor.core.snapshot import Stateful
from gap_monitor.policy.contract import Policy
from gap_monitor.streams.frame import SECOND, nanoseconds
from gap_monitor.twin.physics import DivergedError, Physics
from gap_monitor.twin.robot import Robot

UP = (0.0, 0.0, 1.0)
#: rad between the tilt of the twin and that of the robot.
TOPPLED = 0.7


class ShadowTwin(Stateful):
    """Runs free from an episode's start, with the model's own solver options.

    With a policy it closes its own loop on the robot's goals; with none it replays the robot's
    commands.
    """

    MEMORY = ("_state", "readings", "command", "_action", "_sent", "_time")

    def __init__(self, config: Config, robot: Robot, policy: Policy | None) -> None:
        self.kind = "policy" if policy else "commands"
        self._robot = robot
        self._policy = policy
        self._physics = Physics(robot)
        self._period = nanoseconds(1 / config.rate)
        substeps = max(1, round(1 / config.rate / robot.model.opt.timestep))
        width = len(robot.layout.command)
        self._steps = np.empty((substeps, width))
        self._state = robot.home.copy()
        self.readings = np.full(len(robot.kinds), np.nan)
        self.command = np.full(width, np.nan)
        self._action = np.zeros(len(robot.layout.actions))
        self._sent = History(robot.command_delay // self._period + 4, width)
        self._time = 0

    def start(self, time: int, state: Floats, commands: History) -> None:
        """Begin in the robot's state, with the commands that it still has under way."""
        self._time = time
        self._state[:] = state
        self.readings[:] = self._robot.observe(state[None])
        self._sent.clear()
        for back in range(self._robot.command_delay // self._period + 1, 0, -1):
            then = time - back * self._period
            self._sent.append(
                then, commands.rows[max(0, commands.index_at(then + self._period - 1))]
            )
        if self._policy:
            self._action[:] = self._policy.action_of(self._sent.rows[-1])

    def advance(self, time: int, commands: History, goals: History, voltage: float) -> None:
        """Run whole control periods up to about ``time``.

        Raises ``DivergedError`` or ``PolicyError``.
        """
        while self._time + self._period // 2 <= time:
            if self._policy:
                goal = goals.rows[max(0, goals.index_at(self._time))] if len(goals) else None
                self._action[:] = self._policy.act(self.readings, goal, self._action)
                self._sent.append(self._time, self._policy.command_of(self._action))
            sent = self._sent if self._policy else commands
            since = self._time - self._robot.command_delay
            if average_held(sent.times, sent.rows, since, since + self._period, self._steps) < 0:
                raise DivergedError("it has no command to follow")
            timestep = self._period / SECOND / len(self._steps)
            states = self._physics.run(self._state, self._steps, timestep, voltage)
            self._state[:] = states[-1]
            self.readings[:] = self._robot.observe(states[-1:], self._physics.data.qfrc_actuator)
            self._time += self._period
            self.command[:] = sent.rows[sent.index_at(self._time - 1)]

    def has_toppled(self, readings: Floats) -> bool:
        """Whether it has lost the balance that the robot keeps by feedback."""
        if self._policy or not self._robot.base:
            return False
        roll, pitch, _ = self._robot.layout.vector("state", "base/orientation")
        own, real = (
            rotations.rotated(
                rotations.inverse(rotations.from_angles(row[roll], row[pitch], 0.0)), UP
            )
            for row in (self.readings, readings)
        )
        return bool(np.dot(own, real) < np.cos(TOPPLED))
