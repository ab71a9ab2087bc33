"""From the step twin's errors to the features that the change detector and the diagnosis read."""

import math

import mujoco
import numpy as np

from gap_monitor.twin import feature_kernels, kernels, residuals
from gap_monitor.twin.feature_kernels import (
    CONSTRAINT_FORCE,
    IMBALANCE,
    LOAD_TERMS,
    SHARED,
    UNEVENNESS,
)
from gap_monitor.twin.parts.feet import Stance
from gap_monitor.twin.physics import Physics
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints

#: A link whose subtree has under this share of the robot's mass may be a finger.
MIN_LINK_MASS_SHARE = 0.03


def feature_count(robot: Robot) -> int:
    rotors = robot.actuation.rotors
    return SHARED + (len(rotors.ids) if rotors else LOAD_TERMS)


def payload_links(robot: Robot) -> list[int]:
    """The ids of the bodies that can carry a payload, outermost last. A floating base is alone."""
    if robot.base:
        return [robot.base.id]
    model = robot.model
    links = [int(model.joint(name).bodyid[0]) for name in robot.layout.joints]
    is_gripper = [not robot.signals[c].force_unit for c in robot.layout.of_joints("position")]

    def carries(link: int) -> bool:
        """A light link does if it is the only one on its parent, as an arm's flange is."""
        is_only_child = (model.body_parentid == model.body_parentid[link]).sum() == 1
        is_heavy = model.body_subtreemass[link] > MIN_LINK_MASS_SHARE * total_mass(robot, link)
        return bool(is_heavy or (is_only_child and int(model.body_parentid[link]) in links))

    return [
        link for link, grips in zip(links, is_gripper, strict=True) if carries(link) and not grips
    ]


def total_mass(robot: Robot, body: int) -> float:
    """kg of the robot that ``body`` is part of."""
    return float(robot.model.body_subtreemass[robot.model.body_rootid[body]])


def position_velocity_pairs(robot: Robot) -> Ints:
    """(dofs, 2): the position and the velocity channel of each dof that has both."""
    channel_of = {(signal.kind, signal.dof): c for c, signal in enumerate(robot.signals)}
    pairs = [
        (position, channel_of[residuals.VELOCITY, dof])
        for (kind, dof), position in channel_of.items()
        if kind == residuals.POSITION and (residuals.VELOCITY, dof) in channel_of
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)


class FeatureExtractor:
    """Expresses prediction errors as forces, and says how the robot moved over their horizon.

    Nothing here lasts from one tick to the next. Once ``physics`` has run a horizon, call
    ``set_motion``, and then the other methods. ``held_readings`` (channels,) is the twin's
    array of the newest readings.
    """

    def __init__(self, robot: Robot, physics: Physics, held_readings: Floats) -> None:
        self._robot, self._physics, self._held_readings = robot, physics, held_readings
        self._pairs = position_velocity_pairs(robot)
        self._unjudged = np.flatnonzero([not signal.force_unit for signal in robot.signals])
        self._inertia = np.empty((robot.dof_count, robot.dof_count))
        self._motion = np.empty((residuals.MOTION_ROWS, robot.dof_count))
        self._span, self._estimate, self._error = 0.0, robot.home, np.zeros(len(robot.signals))
        self._gains_vary = robot.actuation.joints.has_pd
        self._springs = np.zeros(0) if self._gains_vary else robot.springs(np.zeros(0))
        self._by_dof = np.zeros((robot.dof_count, feature_count(robot)))
        self._carrier = next(reversed(payload_links(robot)), None)
        self._jacobians = np.empty((2, 3, robot.model.nv))
        self._stance: Stance | None = None
        if robot.feet and robot.base:
            self._stance = Stance(robot.feet, robot.base, physics.model, physics.data)
        #: (feet,): the heights of ``Stance.ground``, as of the last ``describe_forces``.
        self.ground = np.zeros(0)

        # Each access to a MuJoCo field builds a new NumPy view, so these views are cached.
        self._constraint_forces = physics.data.qfrc_constraint
        self._actuators = physics.model.actuator_biasprm, physics.model.actuator_forcerange
        self._qvel_slots = slice(1 + robot.model.nq, None)
        self._no_effort = np.zeros(robot.model.nv)

    def set_motion(
        self,
        states: Floats,
        estimate: Floats,
        commands: Floats,
        dynamics: tuple[Floats, Floats],
        span: float,
    ) -> None:
        """Describe the horizon that has just been predicted.

        Args:
            states: (steps + 1, state size) as simulated.
            estimate: The last row of ``states``, corrected by the readings.
            commands: (steps + 1, commands): the command before the horizon, and that of each step.
            dynamics: The mass matrix and the bias forces at the start and at the end of the
                horizon, as ``kernels.mean_motion`` takes them.
            span: The length of the horizon, in s.
        """
        robot, start = self._robot, states[0]
        start_dynamics, end_dynamics = dynamics
        kernels.mean_motion(
            robot.velocities(start),
            robot.velocities(estimate),
            start_dynamics,
            end_dynamics,
            robot.actuation.effort_change(commands, states, robot.dof_count),
            span,
            self._inertia,
            self._motion,
        )
        if robot.drive:
            robot.drive.fill_motion(start, states[-1], span, self._motion[:, robot.model.nv :])
        if self._gains_vary:
            self._springs = robot.springs(commands[-1])
        self._span, self._estimate = span, estimate

    def forces(self, error: Floats, readings: Floats) -> Floats:
        """``error`` (channels,) in the predicted ``readings``, as forces. NaN where not judged.

        Where a velocity is measured, its position shows the same force again. That is taken out of
        the position's channel, which is left with how far the two sensors disagree.
        """
        robot = self._robot
        self._error = along_dofs = robot.along_dofs(error, readings)
        forces = residuals.as_forces(
            along_dofs, robot.kinds, robot.dofs, self._inertia, self._springs, self._span
        )
        feature_kernels.keep_judged(forces, self._pairs, self._held_readings, self._unjudged)
        return forces

    def describe_motion(self) -> None:
        feature_kernels.describe_motion(self._inertia, self._motion, self._span, self._by_dof)

    def describe_forces(self, forces: Floats, states: Floats, commands: Floats) -> None:
        """Add what the actuators, a payload and the ground do. Call ``describe_motion`` first.

        ``forces`` are the residual ones, and ``commands`` has a row for each step.
        """
        if nv := len(self._constraint_forces):
            np.abs(self._constraint_forces, out=self._by_dof[:nv, CONSTRAINT_FORCE])
            self._describe_effort(states, commands)
            self._describe_shared()
        if self._stance:
            self._describe_feet(self._stance, forces, states)
        elif self._robot.drive and min(tilt := self._robot.layout.tilt.tolist()) >= 0:
            slope = math.hypot(*self._held_readings[tilt].tolist())
            self._by_dof[:, UNEVENNESS] = 0.0 if math.isnan(slope) else slope

    def features(self, forces: Floats, roughness: Floats) -> Floats:
        """(channels, features), with zero in what has not been described."""
        robot, readings = self._robot, self._held_readings
        return feature_kernels.by_channel(
            forces, roughness, self._by_dof, robot.kinds, robot.dofs, self._pairs, readings
        )

    def keep_on_ground(self, forces: Floats) -> None:
        """Correct an estimate that hovers while the robot stands. ``forces`` are the residual ones.

        No sensor gives the base's height. A twin that is stronger or lighter than its robot takes
        off, and then one leg's fault shows on all.
        """
        if stance := self._stance:
            stance.move_to(self._estimate)
            if stance.is_aloft:
                stance.land(self._estimate, self._contact_forces(forces))

    def _describe_feet(self, stance: Stance, forces: Floats, states: Floats) -> None:
        by_dof, pairs, dofs = self._by_dof, self._pairs, self._robot.dofs
        earlier_heights = stance.move_to(states[0]).copy()
        heights = stance.move_to(states[-1])
        feature_kernels.describe_footfalls(
            heights, earlier_heights, stance.feet.legs, self._span, by_dof
        )
        stance.move_to(self._estimate)
        self.ground, by_dof[:, UNEVENNESS] = stance.ground(self._contact_forces(forces))
        residual = feature_kernels.residual_by_dof(
            self._error, pairs, dofs, self._inertia, self._springs, self._span
        )
        by_dof[:, IMBALANCE] = stance.imbalance(residual, self._inertia)

    def _contact_forces(self, forces: Floats) -> Floats:
        return feature_kernels.real_contact_forces(
            self._constraint_forces, forces, self._pairs, self._robot.dofs
        )

    def _describe_effort(self, states: Floats, commands: Floats) -> None:
        servos = self._robot.actuation.joints
        feature_kernels.describe_effort(
            self._physics.effort,
            servos.controls(commands, servos.dofs, self._no_effort),
            states[:-1, self._qvel_slots],
            (servos.dofs, servos.ids),
            self._actuators,
            self._span,
            self._by_dof,
        )

    def _describe_shared(self) -> None:
        robot, model, data = self._robot, self._physics.model, self._physics.data
        if rotors := robot.actuation.rotors:
            rotors.write_shares(data, self._by_dof[:, SHARED:])
        elif self._stance:
            # The ground carries a legged base's payload, so all contact forces grow with it.
            self._by_dof[: len(self._constraint_forces), SHARED] = self._constraint_forces
        elif (body := self._carrier) is not None:
            linear, angular = self._jacobians
            mujoco.mj_jacBodyCom(model, data, linear, angular, body)
            axes, mass = data.xmat[body].reshape(3, 3), total_mass(robot, body)
            feature_kernels.describe_load(
                linear, angular, axes, model.opt.gravity, mass, self._by_dof
            )
