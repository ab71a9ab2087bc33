"""The shadow twin: the episode as the simulator would have played it. Times are in ns."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.policy.contract import Policy
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.kernels import average_held
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.physics import DivergedError, Physics
from gap_monitor.twin.robot import Robot
from gap_monitor.utils import rotations
from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The twin has fallen over if its tilt differs from the robot's by more than this angle, in rad.
#: That is 40°: a smaller angle would end comparisons in which the twin merely leans.
MAX_TILT_DIFFERENCE = 0.7


class ShadowKind(StrEnum):
    """What drives the shadow twin. An episode's record has the value as ``shadow``."""

    POLICY = "policy"  # The policy, in closed loop on the twin's readings and the robot's goals.
    COMMANDS = "commands"  # The robot's commands, in open loop.


@dataclass
class ShadowTwinState(ComponentState):
    physics_state: Floats  # (state size,), laid out as ``Robot`` describes.
    readings: Floats  # (channels,): what noiseless sensors read in that state.
    command: Floats  # (commands,): the command in force during the last control period.
    policy_memory: Floats  # As ``Policy.step`` takes it. Empty with no policy.
    sent: History  # The policy's recent commands, which take ``command_delay`` to act.
    kind: ShadowKind = ShadowKind.COMMANDS
    time: int = 0


class ShadowTwin:
    """Simulates an episode from its start, uncorrected, with the solver options used in training.

    It follows the robot's commands where there is no policy, or the policy needs an input that the
    twin cannot give. ``physics_state``, ``readings``, ``command`` and ``sent`` are the objects in
    ``state``, and change in place. A caller may add sensor noise to ``readings``.
    """

    def __init__(self, config: Config, robot: Robot, policy: Policy | None) -> None:
        self._robot = robot
        self._policy = policy
        self._physics = Physics(robot)
        self._period = nanoseconds(1 / config.rate)
        self._delay_periods = robot.command_delay // self._period

        width = len(robot.layout.command)
        substeps = max(1, round(1 / config.rate / robot.model.opt.timestep))
        if policy and policy.settings.decimation:
            substeps = policy.settings.decimation
        self._substeps = substeps  # In a control period.
        gains = robot.layout.trained_gains
        self._gain_columns = robot.layout.columns("command", gains)
        self._trained_gains = np.array(list(gains.values()))

        #: What a policy sees of the agents around, as ``Policy.step`` takes it.
        self.others: Floats | None = None
        self.physics_state = robot.home.copy()
        self.readings = np.full(len(robot.signals), np.nan)
        self.command = np.full(width, np.nan)
        self.sent = History(self._delay_periods + 4, width)
        self.state = ShadowTwinState(
            physics_state=self.physics_state,
            readings=self.readings,
            command=self.command,
            policy_memory=policy.initial_memory() if policy else np.zeros(0),
            sent=self.sent,
        )

    @property
    def kind(self) -> ShadowKind:
        return self.state.kind

    def start(
        self, time: int, state: Floats, commands: History, goal: Floats, memory: Floats | None
    ) -> None:
        """Begin in the robot's ``state``, with those of its ``commands`` that are yet to act.

        ``memory`` is the memory of the robot's policy, if the policy check has recovered it.
        """
        self.state.time = time
        self.physics_state[:] = state
        self.readings[:] = self._robot.observe(state[None], np.zeros(self._robot.model.nv))
        self.sent.clear()
        for periods_ago in range(self._delay_periods + 1, 0, -1):
            period_start = time - periods_ago * self._period
            self.sent.append(period_start, command_at(commands, period_start + self._period - 1))

        policy = self._policy
        can_run_policy = policy and not policy.missing_input(self.readings, goal)
        self.state.kind = ShadowKind.POLICY if can_run_policy else ShadowKind.COMMANDS
        if policy and memory is None:
            last_command = self.sent.rows[-1]
            self.state.policy_memory[:] = policy.initial_memory(last_command)
            self.state.policy_memory[policy.slots.action] = policy.guess_action(last_command)
        elif policy:
            self.state.policy_memory[:] = memory

    def advance(self, time: int, commands: History, goals: Goals, voltage: float) -> None:
        """Follow the commands up to ``time``, or run the policy for the nearest whole periods.

        Raises ``DivergedError`` or ``PolicyError``.
        """
        state = self.state
        if self._policy and state.kind is ShadowKind.POLICY:
            while state.time + self._period // 2 <= time:
                # The robot's policy steps up to half a period before or after this one.
                goal = goals.at(state.time + self._period // 2)
                memory = self._policy.step(state.policy_memory, self.readings, goal, self.others)
                self.carry_out(memory, commands, voltage)
        elif time > state.time:
            self._simulate(time - state.time, commands, voltage)

    def carry_out(self, memory: Floats, robot_commands: History, voltage: float) -> None:
        """Simulate one period, under the policy's step that has resulted in ``memory``."""
        state, policy = self.state, self._policy
        assert policy is not None
        state.policy_memory[:] = memory
        # Columns that the policy does not set copy the robot's command, but gains are as trained.
        command = command_at(robot_commands, state.time + self._period // 2).copy()
        command[policy.columns] = memory[policy.slots.command]
        if len(self._gain_columns):
            command[self._gain_columns] = self._trained_gains
        self.sent.append(state.time, command)
        self._simulate(self._period, self.sent, voltage)

    def _simulate(self, span: int, commands: History, voltage: float) -> None:
        state = self.state
        count = max(1, round(self._substeps * span / self._period))
        substeps = np.empty((count, len(self.command)))
        start = state.time - self._robot.command_delay
        if average_held(commands.times, commands.rows, start, start + span, substeps) < 0:
            raise DivergedError("it has no command to follow")
        timestep = span / SECOND / count
        states = self._physics.run(self.physics_state, substeps, timestep, voltage)
        self.physics_state[:] = states[-1]
        self.readings[:] = self._physics.observe(states[-1:])
        state.time += span
        self.command[:] = commands.rows[commands.index_at(state.time - 1)]

    def copy_load(self, robot_state: Floats) -> None:
        """Give the twin the load mass that is estimated in ``robot_state``."""
        if load := self._robot.load:
            self.physics_state[load.slot] = robot_state[load.slot]

    def has_toppled(self, robot_readings: Floats) -> bool:
        """Whether the open-loop twin has lost the balance that the robot keeps by feedback."""
        if self.state.kind is ShadowKind.POLICY or not self._robot.base:
            return False
        roll, pitch, _ = self._robot.layout.vector("state", "base/orientation")
        twin_up = _up_in_body(self.readings[roll], self.readings[pitch])
        robot_up = _up_in_body(robot_readings[roll], robot_readings[pitch])
        return bool(np.dot(twin_up, robot_up) < np.cos(MAX_TILT_DIFFERENCE))


def command_at(commands: History, time: int) -> Floats:
    """The command in force at ``time``, or the oldest command if ``time`` precedes them all."""
    command: Floats = commands.rows[max(0, commands.index_at(time))]
    return command


def _up_in_body(roll: float, pitch: float) -> rotations.Vector:
    orientation = rotations.from_angles(roll, pitch, 0.0)
    return rotations.rotated(rotations.inverse(orientation), (0.0, 0.0, 1.0))
