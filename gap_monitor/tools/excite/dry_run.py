"""Trying an excitation motion on the twin, with its base held still."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.mechanics import BaseConfig
from gap_monitor.config.schema import Config
from gap_monitor.config.vehicles import DriveConfig
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.kernels import average_held
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.excite.motions import STEP_TIME, MotionLimits
from gap_monitor.twin.parameters.adjusting import adjustable_robot, commanded_joints
from gap_monitor.twin.physics import DivergedError, Physics, make_accurate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: The share of a joint's range that commands leave free at each end, as the robot may overshoot.
RANGE_MARGIN = 0.1
#: The share of an effort limit that a motion may use, as the robot may need more than the twin.
MAX_EFFORT_SHARE = 0.8
#: How far a joint with no limits may move to either side of its rest position, in rad or m.
UNLIMITED_TRAVEL = 1.0
#: The length in m that counts as one rad. It scales angular speeds and errors to linear ones.
METRES_PER_RADIAN = 0.1
#: The share of a drive's steering limit that is used, so that the steering never saturates.
MAX_STEERING_SHARE = 0.8
#: A cautious steering limit in rad, for a drive whose config gives none.
DEFAULT_STEERING_LIMIT = 0.5
#: The integration time step, in s. It is coarser than the twin's default, since every motion is
#: simulated once for each parameter.
TIMESTEP = 0.004
#: How long the first command is taken to have been in force at the start, in ns. This is longer
#: than any command delay.
_FIRST_COMMAND_AGE = 10 * SECOND


class _CommandLimits(NamedTuple):
    rest: float
    low: float
    high: float
    max_rate: float


class DryRun:
    """Simulates test motions on the robot with its base fixed, and judges whether they are safe.

    ``limits`` holds the bounds that the commands of a motion must keep.
    """

    def __init__(self, setup: Setup, max_speed: float) -> None:
        """``max_speed`` is the top speed of a joint, in rad/s.

        Raises ``InputError`` for a robot that cannot follow a motion open loop: one with rotors or
        torque commands.
        """
        if setup.config.rotors:
            raise InputError(
                "rotors cannot follow a motion without feedback; "
                "fly brisk waypoints, and fit on those"
            )
        self.config = _with_fixed_base(setup.config)
        self.robot = robot = adjustable_robot(
            self.config, Robot(self.config, setup.robot.description)
        )
        make_accurate(robot.model, TIMESTEP)
        if torques := [name for name in robot.layout.actions if name.endswith("/effort")]:
            raise InputError(
                f"{torques[0]} cannot be kept within the joint's limits without feedback. "
                "Plan for a position controller: --set actuators.mode=position, with kp and kd"
            )
        if setup.robot.base:  # A floating base hangs in a harness, so it touches no ground.
            on_world = robot.model.geom_bodyid == 0
            robot.model.geom_contype[on_world] = 0
            robot.model.geom_conaffinity[on_world] = 0
        self.limits = self._motion_limits(setup, max_speed)

        positions = [f"{joint}/position" for joint in commanded_joints(robot)]
        self._position_columns = robot.layout.columns("state", positions)
        readings = np.full(len(robot.kinds), np.nan)
        readings[self._position_columns] = self.limits.rest[: len(positions)]
        self._start = robot.state_from_readings(readings, robot.home)
        self._data = mujoco.MjData(robot.model)
        self._contacts_at_rest = self._contacts(self._start)

    def _motion_limits(self, setup: Setup, max_speed: float) -> MotionLimits:
        """The limits of each command: first the joints', then the drive's.

        The rest pose is the policy's default pose, or the model's home pose if there is none.
        """
        robot = self.robot
        home = robot.observe(robot.home[None])[0].tolist()
        rest = dict(zip(robot.layout.state, home, strict=True))
        if setup.policy and any(setup.policy.default_pose.values()):
            rest |= setup.policy.default_pose
        limits = [
            self._joint_limits(joint, rest[f"{joint}/position"], max_speed)
            for joint in commanded_joints(robot)
        ]
        if self.config.drive:
            limits += self._drive_limits(self.config.drive, max_speed)
        return MotionLimits(*np.array(limits).T)

    def _joint_limits(self, name: str, rest: float, max_speed: float) -> _CommandLimits:
        if name in self.config.grippers:
            return _CommandLimits(rest, rest, rest, max_speed)
        joint = self.robot.model.joint(name)
        if joint.limited[0]:
            low, high = joint.range.tolist()
        else:
            low, high = rest - UNLIMITED_TRAVEL, rest + UNLIMITED_TRAVEL
        margin = RANGE_MARGIN * (high - low)
        low += margin
        high -= margin
        if joint.type[0] == int(mujoco.mjtJoint.mjJNT_SLIDE):
            max_speed *= METRES_PER_RADIAN
        return _CommandLimits(min(max(rest, low), high), low, high, max_speed)

    def _drive_limits(self, drive: DriveConfig, max_speed: float) -> list[_CommandLimits]:
        """The limits of the drive's forward speed and of its turn command.

        Either command may go from one extreme to the other within ``STEP_TIME``.
        """
        ahead = min(drive.max_speed or math.inf, drive.max_wheel_speed or math.inf, max_speed / 4)
        if "base/steering_angle" in self.robot.layout.command:
            turn = MAX_STEERING_SHARE * (drive.max_steering_angle or DEFAULT_STEERING_LIMIT)
        else:
            turn = drive.max_turn_rate or max_speed / 2
        return [_CommandLimits(0.0, -top, top, 2 * top / STEP_TIME) for top in (ahead, turn)]

    def commands_for(self, motion: Floats) -> Floats:
        """The commands that play ``motion``. A velocity-controlled joint gets its derivative."""
        commands = motion.copy()
        for i, mode in enumerate(self.robot.actuation.joints.modes):
            if mode == "velocity":
                commands[:, i] = np.append(np.diff(motion[:, i]), 0) * self.config.rate
        return commands

    def simulate(self, robot: Robot, commands: Floats) -> Floats:
        """The state after each tick of ``commands``. Raises ``DivergedError``."""
        layout = robot.layout
        ticks = len(commands)
        period = SECOND / self.config.rate
        rows = np.tile([layout.defaults.get(name, 0.0) for name in layout.command], (ticks, 1))
        rows[:, layout.columns("command", layout.actions)] = commands
        times = (np.arange(ticks) * period).astype(np.int64)
        times[0] = -_FIRST_COMMAND_AGE

        steps_per_tick = math.ceil(period / SECOND / robot.model.opt.timestep)
        by_step = np.empty((steps_per_tick * ticks, rows.shape[1]))
        delay = robot.command_delay
        average_held(times, rows, -delay, round(ticks * period) - delay, by_step)
        state = self._start.copy()
        robot.settle(state, by_step[0], math.nan)
        path = Physics(robot).run(state, by_step, period / SECOND / steps_per_tick, math.nan)
        return path[steps_per_tick::steps_per_tick]

    def is_safe(self, commands: Floats) -> bool:
        """Whether the twin stays within its joint and effort limits, and makes no new contact."""
        try:
            states = self.simulate(self.robot, commands)
        except DivergedError:
            return False
        positions = self.robot.observe(states)[:, self._position_columns]
        if self._leaves_range(positions) or self._nears_effort_limit(commands, states, positions):
            return False
        return all(self._contacts(state) <= self._contacts_at_rest for state in states)

    def _leaves_range(self, positions: Floats) -> bool:
        """Whether a joint overshoots its command limits by more than is allowed.

        A joint may use part of the margin that the commands leave free. Grippers are not judged.
        """
        joints = positions.shape[1]
        low, high = self.limits.low[:joints], self.limits.high[:joints]
        overshoot = np.where(high > low, RANGE_MARGIN / 2 * (high - low), np.inf)
        return bool((positions < low - overshoot).any() or (positions > high + overshoot).any())

    def _nears_effort_limit(self, commands: Floats, states: Floats, positions: Floats) -> bool:
        """Whether any servo's effort exceeds ``MAX_EFFORT_SHARE`` of its limit.

        The effort peaks just as a command arrives, so each command is paired with the state at the
        end of the previous tick.
        """
        model, servos = self.robot.model, self.robot.actuation.joints
        targets = commands[1:, : len(servos.ids)]
        target_velocities = np.where(np.array(servos.modes, str) == "velocity", targets, 0.0)
        velocities = states[:-1, 1 + model.nq + servos.dofs]
        effort = servos.kp * (targets - positions[:-1])
        effort += servos.kd * (target_velocities - velocities)
        is_limited = model.actuator_forcelimited[servos.ids]
        limits = np.where(is_limited, model.actuator_forcerange[servos.ids, 1], np.inf)
        return bool((np.abs(effort) > MAX_EFFORT_SHARE * limits).any())

    def _contacts(self, state: Floats) -> set[tuple[int, ...]]:
        """The pairs of bodies that touch, of which at least one is the robot's."""
        model, data = self.robot.model, self._data
        data.qpos[:] = state[1 : 1 + model.nq]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        driven_bodies = model.dof_bodyid[self.robot.actuation.joints.dofs]
        is_robot = np.isin(model.body_rootid, model.body_rootid[driven_bodies])
        pairs = model.geom_bodyid[data.contact.geom].tolist()
        return {tuple(pair) for pair in pairs if is_robot[pair].any()}


def _with_fixed_base(config: Config) -> Config:
    """A copy of ``config`` with a fixed base, perfect sensors, no load and no learned residual."""
    twin = config.twin.model_copy(update={"ignore": (), "offsets": {}})
    changes = {"base": BaseConfig(floating=False), "twin": twin, "calibration": None, "load": None}
    return config.model_copy(update=changes)
