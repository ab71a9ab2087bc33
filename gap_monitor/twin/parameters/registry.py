"""Which places of a robot the diagnosis, ``fit`` and ``stress`` each visit, and in what order.

The order is part of their results: it decides ties and random draws, and ``fit`` lists its
parameters in it. A new quantity in an existing group needs no change here.
"""

from collections.abc import Collection, Sequence

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.twin.features import payload_links
from gap_monitor.twin.parameters.adjusting import commanded_joints
from gap_monitor.twin.parameters.assembly import DRIVER_ASSEMBLY, JOINT_ASSEMBLY, ROTOR_ASSEMBLY
from gap_monitor.twin.parameters.base_frames import IMU_MOUNTING, VELOCITY_AXES
from gap_monitor.twin.parameters.bodies import BODY_LOADS, MASS_DISTRIBUTION
from gap_monitor.twin.parameters.commands import COMMAND_ROUTING, COMMAND_TIMING
from gap_monitor.twin.parameters.drive import (
    DRIVE_ASSEMBLY,
    DRIVE_GEOMETRY,
    DRIVE_LIMITS,
    DRIVE_MOTORS,
)
from gap_monitor.twin.parameters.ground import ENVIRONMENT
from gap_monitor.twin.parameters.group import Uses
from gap_monitor.twin.parameters.hypothesis import Hypothesis
from gap_monitor.twin.parameters.joints import JOINT_KINEMATICS, JOINT_MECHANICS
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.places import (
    BodyPlace,
    JointPlace,
    Place,
    RobotContext,
    RotorPlace,
    ServoPlace,
)
from gap_monitor.twin.parameters.rotors import AERODYNAMICS, ROTOR_THRUST
from gap_monitor.twin.parameters.sensors import BASE_SENSORS, ENCODER, GYRO, STEERING_ENCODER
from gap_monitor.twin.parameters.servos import ALL_SERVOS, SERVO_GAINS, SERVO_MOTOR
from gap_monitor.twin.parameters.stress_axis import StressAxis
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: On a fixed base, a payload is tried on this many of the last links. Each link costs simulations.
PAYLOAD_LINKS = 3
#: The percentile of a joint's effort that scales its priors. The highest may be a collision's.
HIGH_EFFORT_PERCENTILE = 95


def hypotheses(context: RobotContext, suspects: Sequence[str]) -> list[Hypothesis]:
    """The hypotheses that the diagnosis tries on the whole robot and on the ``suspects`` joints."""
    return [use for use in _visit_for_diagnosis(context, suspects) if isinstance(use, Hypothesis)]


def first_run_hypotheses(context: RobotContext, suspects: Sequence[str]) -> list[Hypothesis]:
    """The mistakes that a robot either has from its first run or never gets."""
    robot, base = context.robot, Place(context, "base")
    joints = [JointPlace(context, name) for name in _without_grippers(context, suspects)]
    uses = [use for joint in joints for use in JOINT_ASSEMBLY.at(joint)]
    if commanded_joints(robot):
        uses += DRIVER_ASSEMBLY.at(_root_of_servos(context))
    if robot.base:
        uses += IMU_MOUNTING.at(base)
    if robot.actuation.rotors:
        uses += ROTOR_ASSEMBLY.at(RotorPlace(context))
    if robot.drive:
        uses += DRIVE_ASSEMBLY.at(base)
    return [use for use in uses if isinstance(use, Hypothesis)]


def delay_hypothesis(context: RobotContext) -> Hypothesis:
    """The command delay hypothesis, which the search for standing gaps fits before any other.

    It is also the first entry of ``hypotheses``.
    """
    uses = COMMAND_TIMING.at(_command_topic(context))
    return next(use for use in uses if isinstance(use, Hypothesis))


def fit_parameters(
    config: Config, robot: Robot, effort: Floats | None, measured: Collection[str]
) -> list[Parameter]:
    """All the parameters that ``fit`` can estimate on a robot from ``adjustable_robot``.

    ``effort`` (nv,) is a high effort of each dof in normal work. ``measured`` names the signals
    that have readings.
    """
    context = RobotContext(config, robot, effort, measured)
    return [use for use in _visit_for_fit(context) if isinstance(use, Parameter)]


def high_effort(efforts: Floats) -> Floats:
    """(nv,): a high effort of each dof in normal work, from its ``efforts`` (time, nv)."""
    return np.asarray(np.percentile(np.abs(efforts), HIGH_EFFORT_PERCENTILE, axis=0))


def stress_axes(config: Config, robot: Robot) -> list[StressAxis]:
    """All the axes that ``stress`` can search. Their effects need an ``adjustable_robot``."""
    context = RobotContext(config, robot)
    return [use for use in _visit_for_stress(context) if isinstance(use, StressAxis)]


def _visit_for_diagnosis(context: RobotContext, suspects: Sequence[str]) -> Uses:
    robot, base = context.robot, Place(context, "base")
    yield from COMMAND_TIMING.at(_command_topic(context))
    for joint in (JointPlace(context, name) for name in suspects):
        yield from JOINT_MECHANICS.at(joint)
        yield from ENCODER.at(joint)
        if servo := joint.servo:
            yield from SERVO_MOTOR.at(servo)
            yield from SERVO_GAINS.at(servo)
        yield from JOINT_KINEMATICS.at(joint)
    if len(commanded_joints(robot)) > 1:
        yield from ALL_SERVOS.at(_root_of_servos(context))
        yield from COMMAND_ROUTING.at(base)
    bodies = _payload_bodies(robot, suspects)
    for index, body in enumerate(bodies):
        yield from BODY_LOADS.at(BodyPlace(context, body, rank=len(bodies) - 1 - index))
    if robot.base or robot.drive:
        yield from GYRO.at(base)
        yield from BASE_SENSORS.at(base)
    if robot.base:
        yield from MASS_DISTRIBUTION.at(BodyPlace(context, robot.base.id))
        yield from VELOCITY_AXES.at(base)
    yield from ENVIRONMENT.at(base)
    if robot.actuation.rotors:
        yield from AERODYNAMICS.at(RotorPlace(context))
        yield from _visit_each_rotor(context)
        yield from ROTOR_THRUST.at(RotorPlace(context))
    if robot.drive:
        for group in (DRIVE_GEOMETRY, DRIVE_MOTORS, DRIVE_LIMITS):
            yield from group.at(base)
    for name in robot.layout.steering:
        yield from STEERING_ENCODER.at(Place(context, name))


def _visit_for_fit(context: RobotContext) -> Uses:
    robot, base = context.robot, Place(context, "base")
    joints = [JointPlace(context, name) for name in _without_grippers(context, robot.layout.joints)]
    yield from COMMAND_TIMING.at(_command_topic(context))
    for joint in joints:
        yield from JOINT_MECHANICS.at(joint)
        yield from JOINT_KINEMATICS.at(joint)
        if servo := joint.servo:
            yield from SERVO_GAINS.at(servo)
            yield from SERVO_MOTOR.at(servo)
        if joint.id == robot.model.body_jntadr[joint.body]:  # Once for a body with several joints.
            yield from _visit_body(BodyPlace(context, joint.body))
    if robot.base:
        yield from _visit_body(BodyPlace(context, robot.base.id))
    yield from ENVIRONMENT.at(base)
    if robot.actuation.rotors:
        yield from ROTOR_THRUST.at(RotorPlace(context))
        yield from AERODYNAMICS.at(RotorPlace(context))
        yield from _visit_each_rotor(context)
    if robot.drive:
        for group in (DRIVE_MOTORS, DRIVE_GEOMETRY, DRIVE_LIMITS):
            yield from group.at(base)
    for joint in joints:
        yield from ENCODER.at(joint)
    for name in _without_grippers(context, robot.layout.steering):
        yield from STEERING_ENCODER.at(Place(context, name))
    if robot.base or robot.drive:
        yield from BASE_SENSORS.at(base)
        yield from GYRO.at(base)


def _visit_for_stress(context: RobotContext) -> Uses:
    robot, base = context.robot, Place(context, "base")
    names = _without_grippers(context, commanded_joints(robot))
    servos = [ServoPlace(context, name) for name in names]
    yield from COMMAND_TIMING.at(_command_topic(context))
    for servo in servos:
        yield from SERVO_MOTOR.at(servo)
    yield from _visit_each_rotor(context)
    for servo in servos:
        yield from SERVO_GAINS.at(servo)
        yield from JOINT_MECHANICS.at(servo)
        yield from JOINT_KINEMATICS.at(servo)
        yield from ENCODER.at(servo)
    if robot.base:
        yield from _visit_body(BodyPlace(context, robot.base.id))
    elif servos:
        yield from _visit_body(BodyPlace(context, servos[-1].body))
    if robot.base or robot.drive:
        yield from GYRO.at(base)
        yield from BASE_SENSORS.at(base)
    yield from ENVIRONMENT.at(base)


def _visit_body(body: BodyPlace) -> Uses:
    yield from BODY_LOADS.at(body)
    yield from MASS_DISTRIBUTION.at(body)


def _visit_each_rotor(context: RobotContext) -> Uses:
    if rotors := context.robot.actuation.rotors:
        for index in range(len(rotors.ids)):
            yield from ROTOR_THRUST.at(RotorPlace(context, index))


def _command_topic(context: RobotContext) -> Place:
    if not context.config.command:
        raise InputError("this needs the robot's commands, and the config has none")
    return Place(context, context.config.command[0].topic)


def _root_of_servos(context: RobotContext) -> Place:
    """The place that alerts name for a gap in all servos: a floating base, or the arm's root."""
    robot, model = context.robot, context.robot.model
    if robot.base:
        return Place(context, "base")
    first_body = model.dof_bodyid[robot.actuation.joints.dofs[0]]
    return BodyPlace(context, int(model.body_rootid[first_body]))


def _without_grippers(context: RobotContext, joints: Sequence[str]) -> list[str]:
    return [name for name in joints if name not in context.config.grippers]


def _payload_bodies(robot: Robot, suspects: Sequence[str]) -> list[int]:
    """The ids of the bodies on which a payload is tried.

    They are the base if it floats, or else the last links of the chains that hold a suspect joint.
    """
    model, links = robot.model, payload_links(robot)
    if robot.base:
        return links
    suspect_roots = {int(model.body_rootid[model.joint(name).bodyid[0]]) for name in suspects}
    return [link for link in links if model.body_rootid[link] in suspect_roots][-PAYLOAD_LINKS:]
