"""The shadow twin: the episode as the simulator would have played it."""

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.policy.contract import Policy
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.kernels import average_held
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.physics import DivergedError, Physics
from gap_monitor.twin.robot import Robot
from gap_monitor.utils import rotations
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import Stateful

UP = (0.0, 0.0, 1.0)
#: rad between the tilt of the twin and that of the robot.
TOPPLED = 0.7


class ShadowTwin(Stateful):
    """Runs free from an episode's start, with the model's own solver options.

    With a policy it closes its own loop on the robot's goals. With none that it can feed, it
    replays the robot's commands.
    """

    MEMORY = ("kind", "physics_state", "readings", "command", "_memory", "sent", "_time")

    def __init__(self, config: Config, robot: Robot, policy: Policy | None) -> None:
        self.kind = "commands"
        self._robot = robot
        self._policy = policy
        self._physics = Physics(robot)
        self._period = nanoseconds(1 / config.rate)
        substeps = max(1, round(1 / config.rate / robot.model.opt.timestep))
        width = len(robot.layout.command)
        self._steps = np.empty(((policy and policy.settings.decimation) or substeps, width))
        self.physics_state = robot.home.copy()
        self.readings = np.full(len(robot.kinds), np.nan)
        self.command = np.full(width, np.nan)
        self._memory = policy.fresh() if policy else np.zeros(0)
        self.sent = History(robot.command_delay // self._period + 4, width)
        self._time = 0
        gains = robot.layout.trained_gains
        self._gains = robot.layout.columns("command", gains), np.array([*gains.values()])

    def start(
        self, time: int, state: Floats, commands: History, goal: Floats, memory: Floats | None
    ) -> None:
        """Begin in the robot's state, with the commands that it still has under way.

        ``memory`` is that of the robot's policy, where the policy check has found it.
        """
        self._time = time
        self.physics_state[:] = state
        self.readings[:] = self._robot.observe(state[None], np.zeros(self._robot.model.nv))
        self.sent.clear()
        for back in range(self._robot.command_delay // self._period + 1, 0, -1):
            then = time - back * self._period
            self.sent.append(
                then, commands.rows[max(0, commands.index_at(then + self._period - 1))]
            )
        policy, last = self._policy, self.sent.rows[-1]
        self.kind = "policy" if policy and not policy.lacks(self.readings, goal) else "commands"
        if policy and memory is None:
            self._memory[:] = policy.fresh(last)
            self._memory[policy.action] = policy.guess_action(last)
        elif policy:
            self._memory[:] = memory

    def advance(self, time: int, commands: History, goals: Goals, voltage: float) -> None:
        """Run whole control periods up to about ``time``.

        Raises ``DivergedError`` or ``PolicyError``.
        """
        policy = self._policy if self.kind == "policy" else None
        while self._time + self._period // 2 <= time:
            if policy:
                # The robot's own step is up to half a period before or after this one.
                goal = goals.at(self._time + self._period // 2)
                self._memory[:] = policy.step(self._memory, self.readings, goal)
                # What the policy does not decide is as on the robot, but the gains are as trained.
                command = commands.rows[max(0, commands.index_at(self._time))].copy()
                command[policy.columns] = self._memory[policy.command]
                if len(self._gains[0]):
                    command[self._gains[0]] = self._gains[1]
                self.sent.append(self._time, command)
            sent = self.sent if policy else commands
            since = self._time - self._robot.command_delay
            if average_held(sent.times, sent.rows, since, since + self._period, self._steps) < 0:
                raise DivergedError("it has no command to follow")
            timestep = self._period / SECOND / len(self._steps)
            states = self._physics.run(self.physics_state, self._steps, timestep, voltage)
            self.physics_state[:] = states[-1]
            self.readings[:] = self._robot.observe(states[-1:], self._physics.effort)
            self._time += self._period
            self.command[:] = sent.rows[sent.index_at(self._time - 1)]

    def carry(self, state: Floats) -> None:
        """Take on the load that the robot has in this state."""
        if load := self._robot.load:
            self.physics_state[load.slot] = state[load.slot]

    def has_toppled(self, readings: Floats) -> bool:
        """Whether it has lost the balance that the robot keeps by feedback."""
        if self.kind == "policy" or not self._robot.base:
            return False
        roll, pitch, _ = self._robot.layout.vector("state", "base/orientation")
        own, real = (
            rotations.rotated(
                rotations.inverse(rotations.from_angles(row[roll], row[pitch], 0.0)), UP
            )
            for row in (self.readings, readings)
        )
        return bool(np.dot(own, real) < np.cos(TOPPLED))
