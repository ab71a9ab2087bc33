"""Mistakes in how a robot was assembled, wired or described, which are there from its first run.

Only the search for standing gaps tries these. Most are either there or not, and have no size.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, permutations, product

import numpy as np

from gap_monitor.twin.parameters.adjusting import commanded_joints, is_grounded
from gap_monitor.twin.parameters.commands import reorder_readings
from gap_monitor.twin.parameters.group import QuantityGroup, Uses
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant
from gap_monitor.twin.parameters.places import POSITION_STEP, JointPlace, Place, RotorPlace
from gap_monitor.twin.parameters.rotors import YAW_GEAR
from gap_monitor.twin.parameters.scenario import Scenario
from gap_monitor.twin.parameters.servos import NOTABLE_GAIN, low_pass, scale_kp, scale_strength
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

JOINT_ASSEMBLY = QuantityGroup[JointPlace]()
DRIVER_ASSEMBLY = QuantityGroup[Place]()
ROTOR_ASSEMBLY = QuantityGroup[RotorPlace]()

#: rad by which a joint's zero must be off for an alert. The floor shows where a foot is. An arm's
#: zero shows only in its weight, where a tenth of a radian is like an ordinary error of the masses.
NOTABLE_LEG_ZERO = 0.08
NOTABLE_ARM_ZERO = 0.25
#: rad. An arm's zero is tried outright at these, since drivers and models differ by quarter turns.
ARM_ZEROS = (0.5, -0.5, math.pi / 2, -math.pi / 2, math.pi)
#: The finite-difference step of a zero, in rad.
ZERO_STEP = 0.05
#: A dead band raises an alert from this share of the largest command, or for a position servo from
#: this many rad to each side. Hobby servos have up to a third of that.
NOTABLE_DEAD_SHARE = 0.1
NOTABLE_DEAD_ANGLE = 0.05
#: s. A filter on all commands raises an alert from this time constant.
NOTABLE_LAG = 0.04
#: Up to this many rotors, every order is tried. Up to this many joints, every swap of two.
MAX_PERMUTED_ROTORS = 4
MAX_SWAPPED_JOINTS = 7


def _command_columns(joint: JointPlace, *quantities: str) -> list[int]:
    names = [f"{joint.name}/{quantity}" for quantity in quantities]
    columns: list[int] = joint.robot.layout.columns("command", names).tolist()
    return columns


def _shows_its_frame(joint: JointPlace) -> bool:
    """Whether the data can show a joint's sign and zero.

    The floor shows a leg's. On an arm's joint that stands still, either is only a constant force,
    as friction and the controller's integrator are too.
    """
    window = joint.context.window
    if is_grounded(joint.robot) or not (window and window.has_readings(joint.position_column)):
        return True
    positions = window.rows[:, joint.position_column]
    travel = float(np.nanmax(positions) - np.nanmin(positions))
    return travel > ZERO_STEP * joint.position_step / POSITION_STEP


@JOINT_ASSEMBLY.declare("sensor_scale")
def reversed_axis(joint: JointPlace) -> Uses:
    """The joint follows its commands, but its link turns the other way than the model's."""
    readings = [joint.position_column, joint.velocity_column, joint.effort_column]
    commands = _command_columns(joint, "position", "velocity", "effort")

    def reverse(scenario: Scenario) -> None:
        scenario.rows[:, readings] *= -1
        scenario.commands[:, commands] *= -1

    if _shows_its_frame(joint):
        yield Hypothesis.one_of([reverse], Variant.REVERSED, estimate=-1.0)


@JOINT_ASSEMBLY.declare("action_scale")
def reversed_motor(joint: JointPlace) -> Uses:
    """A motor with no position loop pushes against its command."""
    if (servo := joint.servo) and not servo.tracks_position:

        def reverse(scenario: Scenario) -> None:
            scenario.commands[:, servo.index] *= -1

        yield Hypothesis.one_of([reverse], Variant.REVERSED, estimate=-1.0)


@JOINT_ASSEMBLY.declare("sensor_bias")
def wrong_zero(joint: JointPlace) -> Uses:
    """The joint's reading and its commands count from another zero than the model's."""
    if not (joint.is_hinge and _shows_its_frame(joint)):
        return
    targets, has_legs = _command_columns(joint, "position"), is_grounded(joint.robot)

    def shift(scenario: Scenario, offset: Floats) -> None:
        scenario.rows[:, joint.position_column] -= offset[0]
        scenario.commands[:, targets] -= offset[0]

    yield Hypothesis(
        apply=shift,
        steps=(ZERO_STEP,),
        unit="rad",
        bounds=(-math.tau, math.tau),
        grid=() if has_legs else ARM_ZEROS,
        min_notable=NOTABLE_LEG_ZERO if has_legs else NOTABLE_ARM_ZERO,
        variant=Variant.ZERO,
    )


@JOINT_ASSEMBLY.declare("dead_band")
def dead_band(joint: JointPlace) -> Uses:
    """The motor does nothing while its command, or a position servo's error, is small."""
    servo, window = joint.servo, joint.context.window
    if not servo or window is None or is_grounded(joint.robot):
        return
    if servo.tracks_position and not window.has_readings(servo.position_column):
        return

    def ignore_small(scenario: Scenario, width: Floats) -> None:
        scenario.resample_commands()
        asked = scenario.commands[:, servo.index].copy()
        if servo.tracks_position:
            acting_at = scenario.command_times + scenario.robot.command_delay
            asked -= scenario.reading(servo.position_column, acting_at)
        scenario.commands[:, servo.index] -= asked * (abs(asked) < width[0])

    if servo.tracks_position:
        notable, unit = (
            NOTABLE_DEAD_ANGLE * joint.position_step / POSITION_STEP,
            joint.position_unit,
        )
    else:
        notable = NOTABLE_DEAD_SHARE * float(np.nanmax(abs(window.commands[:, servo.index])))
        unit = joint.velocity_unit if servo.mode == "velocity" else joint.effort_unit
    if notable > 0:
        grid = tuple(notable * multiple for multiple in (0.7, 1.5, 3))
        yield Hypothesis(
            apply=ignore_small,
            steps=(notable / 4,),
            unit=unit,
            bounds=(0, 10 * notable),
            grid=grid,
            min_notable=notable,
        )


@DRIVER_ASSEMBLY.declare("actuator_lag")
def command_filter(place: Place) -> Uses:
    """The driver smooths all commands, as those of collaborative and teleoperated arms do."""

    def smooth(scenario: Scenario, seconds: Floats) -> None:
        scenario.resample_commands()
        for index in range(len(place.robot.actuation.joints.actions) if seconds[0] > 0 else 0):
            scenario.commands[:, index] = low_pass(scenario.commands[:, index], seconds[0])

    yield Hypothesis(
        apply=smooth,
        steps=(0.01,),
        unit="s",
        bounds=(0, 0.5),
        grid=(0.03, 0.1, 0.25),
        min_notable=NOTABLE_LAG,
        variant=Variant.ALL_SERVOS,
    )


@DRIVER_ASSEMBLY.declare("gains")
def gravity_compensation(place: Place) -> Uses:
    """An arm holds its pose with no error, by a model of its weight or by an integrator.

    Most industrial arms do, so that raises no alert. It is tried so that the twin's sag is not
    taken for a wrong zero.
    """

    def compensate(scenario: Scenario) -> None:
        model = scenario.robot.model
        model.body_gravcomp[1:] = 1.0
        model.jnt_actgravcomp[model.dof_jntid[scenario.robot.actuation.joints.dofs]] = True

    if not (place.robot.base or place.model.body_gravcomp.any()):
        yield replace(Hypothesis.one_of([compensate], Variant.WEIGHTLESS), min_notable=None)


@DRIVER_ASSEMBLY.declare("joint_order")
def swapped_readings(place: Place) -> Uses:
    """Two joints report each other's motion. Under torque commands, no target gives that away."""
    joints = commanded_joints(place.robot)
    if len(joints) <= MAX_SWAPPED_JOINTS and "torque" in place.robot.actuation.joints.modes:
        for pair in combinations(joints, 2):
            swap = partial(reorder_readings, pair, np.array([1, 0]))
            yield Hypothesis.one_of([swap], Variant.READINGS, where=" and ".join(pair))


@DRIVER_ASSEMBLY.declare("actuator_strength")
def strength_of_group(place: Place) -> Uses:
    """All motors of one type have a wrong constant, or all the same joints of the limbs do."""
    for group in _alike_servos(place):
        yield _on_group(place, group, scale_strength)


@DRIVER_ASSEMBLY.declare("gains")
def kp_of_group(place: Place) -> Uses:
    for group in _alike_servos(place):
        if place.robot.actuation.joints.kp[list(group)].all():
            yield _on_group(place, group, scale_kp)


def _alike_servos(place: Place) -> list[tuple[int, ...]]:
    """The sets of some servos with the same limit, gain or place in a limb, or at an arm's end."""
    model, servos = place.model, place.robot.actuation.joints
    depths = np.zeros(model.nv, int)
    for dof, parent in enumerate(model.dof_parentid):
        depths[dof] = depths[parent] + 1 if parent >= 0 else 0
    limits = model.actuator_forcerange[servos.ids, 1]
    in_limb = np.column_stack(
        [depths[servos.dofs], model.body_subtreemass[model.dof_bodyid[servos.dofs]].round(2)]
    )
    groups = {
        tuple(np.flatnonzero((trait == value).all(axis=1)).tolist())
        for trait in (limits[:, None], servos.kp[:, None], in_limb)
        for value in trait
    }
    if not place.robot.base:  # An arm has its large motors first.
        order = np.argsort(depths[servos.dofs]).tolist()
        groups |= {tuple(part) for i in range(len(order)) for part in (order[:i], order[i:])}
    return sorted(group for group in groups if 1 < len(group) < len(servos.ids))


def _on_group(
    place: Place, group: Sequence[int], scale: Callable[[int, Robot, float], None]
) -> Hypothesis:
    def scale_all(scenario: Scenario, factor: float) -> None:
        for index in group:
            scale(index, scenario.robot, factor)

    where = ", ".join(commanded_joints(place.robot)[index] for index in group)
    return Hypothesis.ratio(scale_all, min_notable=NOTABLE_GAIN, variant=Variant.GROUP, where=where)


@ROTOR_ASSEMBLY.declare("joint_order")
def rotor_order(rotors: RotorPlace) -> Uses:
    """The throttles reach the rotors in another order than that of ``rotors.at``."""
    names = [f"{name}/throttle" for name in rotors.settings.at]
    columns = rotors.robot.layout.columns("command", names)

    def reorder(order: Sequence[int], scenario: Scenario) -> None:
        scenario.commands[:, columns] = scenario.commands[:, columns[list(order)]]

    if len(columns):
        changes = [partial(reorder, order) for order in _other_orders(len(columns))]
        yield Hypothesis.one_of(changes, Variant.ROTORS)


def _other_orders(count: int) -> list[tuple[int, ...]]:
    """All other orders of a few rotors. Of more, each swap, rotation and reflection."""
    declared = tuple(range(count))
    if count <= MAX_PERMUTED_ROTORS:
        return list(permutations(declared))[1:]
    swaps = [tuple({a: b, b: a}.get(i, i) for i in declared) for a, b in combinations(declared, 2)]
    rotations = [declared[i:] + declared[:i] for i in declared]
    return [*swaps, *rotations[1:], *(order[::-1] for order in rotations)]


@ROTOR_ASSEMBLY.declare("action_scale")
def reversed_rates(rotors: RotorPlace) -> Uses:
    """The autopilot takes some of the commanded body rates with the other sign."""
    columns = rotors.robot.layout.vector("command", "base/angular_velocity")

    def reverse(signs: tuple[int, ...], scenario: Scenario) -> None:
        scenario.commands[:, columns] *= signs

    if columns.min() >= 0:
        changes = [partial(reverse, signs) for signs in product((1, -1), repeat=3)][1:]
        yield Hypothesis.one_of(changes, Variant.ROTORS, estimate=-1.0)


@ROTOR_ASSEMBLY.declare("geometry")
def reversed_spin(rotors: RotorPlace) -> Uses:
    """Every rotor turns the other way than ``rotors.spin`` says."""

    def reverse(scenario: Scenario) -> None:
        model = scenario.robot.model
        model.actuator_gear[model.actuator_outadr[np.array(rotors.actuators)], YAW_GEAR] *= -1

    yield Hypothesis.one_of([reverse], Variant.REVERSED)
