"""What can differ in a rigid body."""

import math

import mujoco
import numpy as np

from gap_monitor.twin.parameters.group import QuantityGroup, Uses
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant, on_robot
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.places import BodyPlace
from gap_monitor.twin.parameters.scenario import Scenario
from gap_monitor.twin.parameters.stress_axis import StressAxis
from gap_monitor.twin.parameters.variables import CustomVariable, model_entry
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

BODY_LOADS = QuantityGroup[BodyPlace]()
MASS_DISTRIBUTION = QuantityGroup[BodyPlace]()

#: The last part of the name of each ``Parameter`` of a body.
BODY_QUANTITIES = ("mass", "com_x", "com_y", "com_z", "inertia")
#: Gravitational acceleration, in m/s².
GRAVITY = 9.81
#: A payload of at least this share of the robot's mass raises a standing-gap alert. A lower
#: threshold risks alerts on cables and covers that a model leaves out. Most of an arm's mass is
#: near its base, so half of that share counts at its far end.
NOTABLE_MASS = 0.1
#: The farthest, in m, that a payload's centre of mass can be from that of the body that carries it.
MAX_PAYLOAD_LEVER = 0.4
#: A body's mass and inertia lie within this factor of the model's, unless it carries a payload.
MAX_MASS_FACTOR = 3.0
#: The heaviest payload, in units of the robot's own mass.
MAX_PAYLOAD = 4.0
#: A centre of mass lies within this many radii of gyration of the model's, on each axis. That is
#: about as far as the body reaches.
MAX_CENTRE_SHIFT = 2.0


@BODY_LOADS.declare("payload")
def mass(body: BodyPlace) -> Uses:
    mass = model_entry(body, "body_mass", body.id, "kg")
    load = body.robot.load
    # The twin estimates a declared load by itself, and absorbs up to ``load.margin`` kg beyond the
    # declared range. That margin is added back to the estimate of the payload.
    carries_load = load is not None and load.body == body.id
    taken_up = load.margin if load and carries_load else 0.0

    def add_payload(robot: Robot, payload: float) -> None:
        _add_uncompensated_mass(robot.model, body.id, payload)
        if robot.load and carries_load:  # Each simulation sets the body's mass from this.
            robot.load.empty_mass += payload

    yield Hypothesis(
        apply=lambda scenario, payload: add_payload(scenario.robot, payload[0]),
        steps=(0.1 * body.robot_mass,),
        unit="kg",
        estimator=lambda payload: payload[0] + taken_up,
        bounds=(-0.9 * body.mass, 50 * body.robot_mass),
        min_notable=NOTABLE_MASS * body.robot_mass / (1 if body.robot.base else 2),
    )
    if body.holds_tools and body.mass and not (body.model.body_simple[body.id] or carries_load):
        yield _off_centre_payload(body)
    if body.is_named and body.mass and not carries_load:
        heaviest = body.mass + MAX_PAYLOAD * body.robot_mass
        yield Parameter(
            f"{body.name}/mass",
            mass,
            sigma=0.15,
            is_logarithmic=True,
            minimum=body.mass / MAX_MASS_FACTOR,
            maximum=heaviest if body.can_carry else MAX_MASS_FACTOR * body.mass,
        )
    if body.is_named:
        yield StressAxis(effect=add_payload, unit="kg", end=MAX_PAYLOAD * body.robot_mass)


def _add_uncompensated_mass(model: mujoco.MjModel, body: int, added: float) -> None:
    """A controller that compensates gravity does not know of a payload."""
    if model.body_gravcomp[body]:
        model.body_gravcomp[body] *= model.body_mass[body] / (model.body_mass[body] + added)
    model.body_mass[body] += added


def _off_centre_payload(body: BodyPlace) -> Hypothesis:
    """The parameters are its mass, and its first moment about the body's centre of mass."""

    def apply(scenario: Scenario, load: Floats) -> None:
        model = scenario.robot.model
        _add_uncompensated_mass(model, body.id, max(load[0], -0.9 * body.mass))
        model.body_ipos[body.id] += load[1:] / model.body_mass[body.id]
        model.body_sameframe[body.id] = mujoco.mjtSameFrame.mjSAMEFRAME_NONE

    def is_possible(load: Floats) -> bool:
        is_within_reach = np.linalg.norm(load[1:]) < MAX_PAYLOAD_LEVER * abs(load[0])
        return bool(is_within_reach and load[0] > -body.mass)

    return Hypothesis(
        apply=apply,
        steps=(0.1 * body.mass, *[0.01 * body.mass] * 3),
        unit="kg",
        estimator=lambda load: load[0],
        is_possible=is_possible,
        variant=Variant.OFF_CENTRE,
    )


@BODY_LOADS.declare("external_force")
def push(body: BodyPlace) -> Uses:
    """A constant force along the world's axes. One that points mostly down is a payload."""

    def set_push(robot: Robot, *force: float) -> None:
        robot.external_forces = np.zeros((robot.model.nbody, 3))
        robot.external_forces[body.id, : len(force)] = force

    if body.is_outermost and not body.robot.drive:
        step = 0.1 * GRAVITY * body.robot_mass
        yield Hypothesis(
            apply=lambda scenario, force: set_push(scenario.robot, *force),
            steps=(step,) * (2 if body.robot.base else 3),
            is_possible=lambda force: bool(-force[2:].sum() <= np.hypot(*force[:2])),
            unit="N",
        )
    if body.is_named:
        yield StressAxis(
            effect=lambda robot, force: set_push(robot, 0.0, force),
            unit="N",
            end=4 * GRAVITY * body.robot_mass,
            is_signed=True,
        )


@MASS_DISTRIBUTION.declare()
def centre_of_mass(body: BodyPlace) -> Uses:
    """The position of the body's centre of mass, in the body's frame."""
    if not (body.is_named and body.mass):
        return
    gyration_radius = math.sqrt(body.model.body_inertia[body.id].max() / body.mass)
    sigma = max(0.002, 0.2 * gyration_radius)
    reach = max(MAX_CENTRE_SHIFT * gyration_radius, MAX_PAYLOAD_LEVER if body.can_carry else sigma)
    for index, axis in enumerate("xyz"):
        coordinate = model_entry(body, "body_ipos", (body.id, index), "m")
        low, high = coordinate.nominal - reach, coordinate.nominal + reach
        yield Parameter(
            f"{body.name}/com_{axis}", coordinate, sigma=sigma, minimum=low, maximum=high
        )


@MASS_DISTRIBUTION.declare("inertia")
def rotational_inertia(body: BodyPlace) -> Uses:
    """The body's rotational inertia, as one factor on its three principal moments."""
    moments = model_entry(body, "body_inertia", body.id, "kg m²")
    nominal_moments = body.model.body_inertia[body.id].copy()

    def set_factor(robot: Robot, factor: float) -> None:
        robot.model.body_inertia[body.id] = factor * nominal_moments

    yield Hypothesis.ratio(on_robot(moments.scale))
    if body.is_named and body.mass:
        factor = CustomVariable(1.0, "", set_factor)
        of_payload = MAX_PAYLOAD * body.robot_mass / body.mass if body.can_carry else 0.0
        yield Parameter(
            f"{body.name}/inertia",
            factor,
            sigma=0.3,
            is_logarithmic=True,
            minimum=1 / MAX_MASS_FACTOR,
            maximum=MAX_MASS_FACTOR + of_payload,
        )
