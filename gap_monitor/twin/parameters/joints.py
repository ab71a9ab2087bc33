"""What can differ in a joint's mechanics and kinematics."""

from dataclasses import replace

import mujoco
import numpy as np

from gap_monitor.twin.parameters.group import QuantityGroup, Uses
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant, on_robot
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.places import JointPlace
from gap_monitor.twin.parameters.scenario import COMMAND_STEP, Scenario
from gap_monitor.twin.parameters.stress_axis import StressAxis
from gap_monitor.twin.parameters.variables import ArrayEntry, CustomVariable, model_entry
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

JOINT_MECHANICS = QuantityGroup[JointPlace]()
JOINT_KINEMATICS = QuantityGroup[JointPlace]()

#: A stiffness, in N m/rad or N/m, so low that the spring's torque stays constant as a joint moves.
SOFT_SPRING = 1e-4
#: In rad/s² or m/s². For a servo with no effort limit, ``stress`` searches friction up to the
#: joint's inertia times this acceleration.
MAX_ACCELERATION = 100
#: Friction raises a standing-gap alert from this share of the motor's limit. A sound gearbox takes
#: up to a tenth.
NOTABLE_FRICTION = 0.15
#: The shortest link, in m, whose length is diagnosed. A shorter one is a mere offset between axes.
MIN_LINK_LENGTH = 0.03


@JOINT_MECHANICS.declare("joint_friction")
def friction(joint: JointPlace) -> Uses:
    """Dry friction."""
    friction = model_entry(joint, "dof_frictionloss", joint.dof, joint.effort_unit)
    more_friction = Hypothesis.additive(friction, step=0.1 * joint.peak_effort)
    limit = joint.model.actuator_forcerange[joint.servo.actuator, 1] if joint.servo else 0.0
    yield replace(more_friction, min_notable=NOTABLE_FRICTION * float(limit) or None)
    sigma = max(friction.nominal, 0.1 * joint.working_effort)
    yield Parameter(f"{joint.name}/friction", friction, sigma=sigma, minimum=0)
    if servo := joint.servo:
        effort_limit = float(joint.model.actuator_forcerange[servo.actuator, 1])
        yield StressAxis.additive(friction, end=effort_limit or MAX_ACCELERATION * joint.inertia)


@JOINT_MECHANICS.declare("drag")
def damping(joint: JointPlace) -> Uses:
    """Viscous friction."""
    damping = model_entry(joint, "dof_damping", joint.dof, joint.damping_unit)
    yield Hypothesis.additive(damping, step=0.03 * joint.peak_effort)
    sigma = max(damping.nominal, 0.1 * joint.working_effort)
    yield Parameter(f"{joint.name}/damping", damping, sigma=sigma, minimum=0)


@JOINT_MECHANICS.declare("inertia")
def armature(joint: JointPlace) -> Uses:
    """The inertia of the motor's rotor, as the joint feels it through the gears."""
    armature = model_entry(joint, "dof_armature", joint.dof, "kg m²" if joint.is_hinge else "kg")
    yield Hypothesis.additive(armature, step=0.3 * joint.inertia)
    yield Parameter(
        f"{joint.name}/armature",
        armature,
        sigma=max(armature.nominal, 0.3 * joint.inertia),
        minimum=0.05 * armature.nominal,  # It may be all the inertia that there is.
    )


@JOINT_MECHANICS.declare("external_force")
def external_torque(joint: JointPlace) -> Uses:
    """A constant torque on a hinge, or force on a slide."""

    def apply(scenario: Scenario, torque: Floats) -> None:
        # A model has no constant torque, so it is a very soft spring with a distant rest angle.
        model = scenario.robot.model
        model.jnt_stiffness[joint.id] += SOFT_SPRING
        model.qpos_spring[joint.qpos_index] += torque[0] / model.jnt_stiffness[joint.id]

    # A force from outside seldom stays on one joint alone.
    step = 0.1 * joint.peak_effort
    yield Hypothesis(apply=apply, steps=(step,), unit=joint.effort_unit, is_rare=True)


@JOINT_KINEMATICS.declare("sensor_bias")
def zero_offset(joint: JointPlace) -> Uses:
    """The joint's zero is off. Its reading and its servo agree, but the link is elsewhere."""
    servo, step = joint.servo, joint.position_step
    if servo and servo.tracks_position:

        def shift_data(scenario: Scenario, offset: Floats) -> None:
            scenario.rows[:, servo.position_column] -= offset[0]
            scenario.commands[:, servo.index] -= offset[0]

        yield Hypothesis(
            apply=shift_data,
            steps=(step,),
            unit=joint.position_unit,
            bounds=(-25 * step, 25 * step),
            variant=Variant.ZERO,
        )
    if joint.is_hinge:
        zero = model_entry(joint, "qpos0", joint.qpos_index, "rad")

        def shift_model(robot: Robot, offset: float) -> None:
            zero.set(robot, zero.nominal + offset)

        offset = CustomVariable(0.0, "rad", shift_model)
        yield Parameter(f"{joint.name}/zero_offset", offset, sigma=0.02, minimum=-0.5, maximum=0.5)


@JOINT_KINEMATICS.declare("backlash")
def backlash(joint: JointPlace) -> Uses:
    """Play in the gears, as a dead band of that width in the servo's position error."""
    servo, step = joint.servo, joint.position_step
    window = joint.context.window
    if not servo or not servo.tracks_position:
        return
    if window is not None and not window.has_readings(servo.position_column):
        return

    def apply(scenario: Scenario, play: Floats) -> None:
        scenario.resample_commands()
        acting_at = scenario.command_times + scenario.robot.command_delay + COMMAND_STEP // 2
        position = scenario.reading(servo.position_column, acting_at)
        error = scenario.commands[:, servo.index] - position
        scenario.commands[:, servo.index] -= np.clip(error, -play[0] / 2, play[0] / 2)

    yield Hypothesis(apply=apply, steps=(step,), unit=joint.position_unit, bounds=(0, 10 * step))
    play = ArrayEntry(joint, "actuation.joints.backlash", servo.index, joint.position_unit)
    widest = max(10 * step, play.nominal)
    yield Parameter(f"{joint.name}/backlash", play, sigma=step / 2, minimum=0, maximum=widest)


@JOINT_KINEMATICS.declare("geometry")
def link_length(joint: JointPlace) -> Uses:
    """The length of the link that ends in the joint, and of each link that starts there."""
    model = joint.model
    children = np.flatnonzero(model.body_parentid == joint.body).tolist()
    for body in (joint.body, *children):
        if _ends_a_link(model, body):
            position = model_entry(joint, "body_pos", body, "m")
            yield Hypothesis.ratio(on_robot(position.scale), step=0.04, where=model.body(body).name)


def _ends_a_link(model: mujoco.MjModel, body: int) -> bool:
    """Whether the body is hinged to a parent that moves, at some distance from its origin."""
    parent_moves = model.body_weldid[model.body_parentid[body]] != 0
    is_hinged = (
        model.body_jntnum[body] > 0
        and model.jnt_type[model.body_jntadr[body]] == mujoco.mjtJoint.mjJNT_HINGE
    )
    is_long = np.linalg.norm(model.body_pos[body]) > MIN_LINK_LENGTH
    return bool(parent_moves and is_hinged and is_long)
