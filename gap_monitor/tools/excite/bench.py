"""Trying a test motion on the twin, with its base held still."""

import math

import mujoco
import numpy as np

from gap_monitor.config.mechanics import Base
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.kernels import average_held
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.excite import motions
from gap_monitor.tools.fit.parameters import adjustable, commanded
from gap_monitor.twin.physics import DivergedError, Physics, make_accurate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: Shares of a joint's range that stay free at each end, and of its effort limit that may be used.
MARGIN, EFFORT = 0.1, 0.8
#: rad. How far a joint with no limits turns. A slide gets this share of the top speed, in m/s.
UNLIMITED, SLIDING = 1.0, 0.1
TIMESTEP = 0.004


class Bench:
    def __init__(self, setup: Setup, speed: float) -> None:
        config = setup.config
        if config.rotors:
            raise InputError(
                "rotors cannot follow a motion without feedback; "
                "fly brisk waypoints, and fit on those"
            )
        twin = config.twin.model_copy(update={"ignore": (), "offsets": {}})
        held = {"base": Base(floating=False), "twin": twin, "calibration": None, "load": None}
        self.config = config = config.model_copy(update=held)
        self.robot = robot = adjustable(config, Robot(config, setup.robot.description))
        make_accurate(robot.model, TIMESTEP)
        if torqued := [name for name in robot.layout.actions if name.endswith("/effort")]:
            raise InputError(
                f"{torqued[0]} cannot be kept within the joint's limits without feedback. "
                "Plan for a position controller: --set actuators.mode=position, with kp and kd"
            )
        pose = setup.policy.pose if setup.policy and any(setup.policy.pose.values()) else {}
        readings = (
            dict(zip(robot.layout.state, robot.observe(robot.home[None])[0].tolist(), strict=True))
            | pose
        )
        rooms = [
            self._of_joint(joint, readings[f"{joint}/position"], speed)
            for joint in commanded(robot)
        ]
        self.room = motions.Room(*np.array(rooms + self._of_drive(speed)).T)
        if setup.robot.base:  # In a harness, nothing is under it.
            robot.model.geom_contype[robot.model.geom_bodyid == 0] = 0
            robot.model.geom_conaffinity[robot.model.geom_bodyid == 0] = 0
        self._places = robot.layout.columns(
            "state", [f"{joint}/position" for joint in commanded(robot)]
        )
        row = np.full(len(robot.kinds), np.nan)
        row[self._places] = self.room.rest[: len(self._places)]
        self._start, self._data = robot.state_reading(row, robot.home), mujoco.MjData(robot.model)
        self._touching = self._contacts(self._start)

    def _of_joint(self, name: str, rest: float, speed: float) -> tuple[float, ...]:
        joint = self.robot.model.joint(name)
        low, high = (
            joint.range.tolist() if joint.limited[0] else (rest - UNLIMITED, rest + UNLIMITED)
        )
        low, high = low + MARGIN * (high - low), high - MARGIN * (high - low)
        if name in self.config.grippers:
            return rest, rest, rest, speed
        slides = joint.type[0] == int(mujoco.mjtJoint.mjJNT_SLIDE)
        return min(max(rest, low), high), low, high, speed * (SLIDING if slides else 1)

    def _of_drive(self, speed: float) -> list[tuple[float, ...]]:
        if not (drive := self.config.drive):
            return []
        ahead = min(drive.max_speed or math.inf, drive.max_wheel_speed or math.inf, speed / 4)
        turn = drive.max_turn_rate or speed / 2
        if "base/steering_angle" in self.robot.layout.command:
            turn = 0.8 * (drive.max_steering_angle or 0.5)
        return [(0.0, -most, most, 2 * most / motions.JUMP) for most in (ahead, turn)]

    def commands(self, motion: Floats) -> Floats:
        """The motion, with its rate of change for the joints that take a velocity."""
        rows = motion.copy()
        for i, mode in enumerate(self.robot.actuation.joints.modes):
            if mode == "velocity":
                rows[:, i] = np.append(np.diff(motion[:, i]), 0) * self.config.rate
        return rows

    def play(self, robot: Robot, commands: Floats) -> Floats:
        """The state after each tick. Raises ``DivergedError``."""
        layout, period = robot.layout, SECOND / self.config.rate
        rows = np.tile(
            [layout.defaults.get(name, 0.0) for name in layout.command], (len(commands), 1)
        )
        rows[:, layout.columns("command", layout.actions)] = commands
        times = (np.arange(len(rows)) * period).astype(np.int64)
        times[0] = -10 * SECOND
        each_tick = math.ceil(period / SECOND / robot.model.opt.timestep)
        steps, state = np.empty((each_tick * len(rows), rows.shape[1])), self._start.copy()
        average_held(
            times,
            rows,
            -robot.command_delay,
            round(len(rows) * period) - robot.command_delay,
            steps,
        )
        robot.settle(state, steps[0], math.nan)
        return Physics(robot).run(state, steps, period / SECOND / each_tick, math.nan)[
            each_tick::each_tick
        ]

    def is_safe(self, commands: Floats) -> bool:
        """Whether the twin stays off its limits, and touches nothing that it does not at rest."""
        robot, model, servos = self.robot, self.robot.model, self.robot.actuation.joints
        try:
            states = self.play(robot, commands)
        except DivergedError:
            return False
        low, high = self.room.low[: len(servos.ids)], self.room.high[: len(servos.ids)]
        places, spare = (
            robot.observe(states)[:, self._places],
            np.where(high > low, MARGIN / 2 * (high - low), np.inf),
        )
        if (places < low - spare).any() or (places > high + spare).any():
            return False
        # A command asks most of a servo as it arrives, in the state of the tick before.
        wanted = commands[1:, : len(servos.ids)]
        speeds = states[:-1, 1 + model.nq + servos.dofs]
        stiff = np.array(servos.modes, str) != "velocity"
        effort = servos.kp * (wanted - places[:-1]) + servos.kd * (
            np.where(stiff, 0.0, wanted) - speeds
        )
        limits = np.where(
            model.actuator_forcelimited[servos.ids],
            model.actuator_forcerange[servos.ids, 1],
            np.inf,
        )
        if (np.abs(effort) > EFFORT * limits).any():
            return False
        return all(self._contacts(state) <= self._touching for state in states)

    def _contacts(self, state: Floats) -> set[tuple[int, ...]]:
        model, data = self.robot.model, self._data
        data.qpos[:] = state[1 : 1 + model.nq]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        own = np.isin(
            model.body_rootid, model.body_rootid[model.dof_bodyid[self.robot.actuation.joints.dofs]]
        )
        return {
            tuple(pair) for pair in model.geom_bodyid[data.contact.geom].tolist() if own[pair].any()
        }
