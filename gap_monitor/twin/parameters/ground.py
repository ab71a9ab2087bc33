"""What can differ in the contact between a walking robot and the ground."""

import math
from dataclasses import replace

import mujoco
import numpy as np

from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.parameters.group import QuantityGroup, Uses
from gap_monitor.twin.parameters.hypothesis import Hypothesis, logarithms
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parameters.places import Place
from gap_monitor.twin.parameters.stress_axis import StressAxis
from gap_monitor.twin.parameters.variables import CustomVariable
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: The quantities that belong to no one part of the robot. This group is visited once per robot.
ENVIRONMENT = QuantityGroup[Place]()

#: No floor is slicker than wet ice. A fit that asks for less mimics a robot that is held back.
LEAST_FLOOR_FRICTION = 0.04
#: The softest contact has this share of the model's stiffness. Feet sink in as much further.
LEAST_STIFFNESS_SHARE = 0.1


@ENVIRONMENT.declare("surface_friction")
def contact_friction(place: Place) -> Uses:
    """One coefficient of sliding friction, for every contact."""
    if not is_grounded(place.robot):
        return
    model = place.model

    def set_friction(robot: Robot, coefficient: float) -> None:
        robot.model.geom_friction[:, 0] = coefficient
        robot.model.pair_friction[:, :2] = coefficient

    if place.context.window is not None:
        # The diagnosis starts from the floor's coefficient, which needs no simulation to find.
        fixed_geoms = np.flatnonzero(model.body_weldid[model.geom_bodyid] == 0)
        floor = fixed_geoms[model.geom_priority[fixed_geoms].argmax()]
        reference, grid = float(model.geom_friction[floor, 0]), logarithms(0.7, 0.45, 0.25)
        slip = Hypothesis.limit(set_friction, reference, "", step=0.1, bounds=(-4, 1), grid=grid)
        yield replace(
            slip,
            where=model.geom(floor).name,
            is_possible=lambda parameters: slip.estimate(parameters) >= LEAST_FLOOR_FRICTION,
        )
    elif nominal := ground_friction(place.robot):
        friction = CustomVariable(nominal, "", set_friction)
        yield Parameter(
            "contact_friction", friction, sigma=0.5, is_logarithmic=True, maximum=max(nominal, 3.0)
        )
        yield StressAxis(effect=set_friction, unit="", start=nominal, end=0.0, where="floor")


@ENVIRONMENT.declare()
def contact_stiffness(place: Place) -> Uses:
    """MuJoCo's stiffness of the feet's contacts, per unit of mass. All contacts change with it."""
    if place.context.window is not None or not is_grounded(place.robot):
        return
    contacts = _standing(place.robot).contact
    if not len(contacts.solref):
        return
    first, ratio = np.median(contacts.solref, axis=0).tolist()
    is_direct = first <= 0
    nominal = -first if is_direct else 1 / (first * ratio) ** 2
    time_constant = 1 / math.sqrt(nominal) if is_direct else first

    def set_stiffness(robot: Robot, stiffness: float) -> None:
        for solrefs in (robot.model.geom_solref, robot.model.pair_solref):
            solrefs[:] = stiffened(solrefs, stiffness / nominal)

    # MuJoCo does not let a contact's time constant fall under two time steps.
    most_factor = max(1.0, (time_constant / 2 / place.model.opt.timestep) ** 2)
    yield Parameter(
        "contact_stiffness",
        CustomVariable(nominal, "1/s²", set_stiffness),
        sigma=0.5,
        is_logarithmic=True,
        minimum=LEAST_STIFFNESS_SHARE * nominal,
        maximum=most_factor * nominal,
    )


def stiffened(solrefs: Floats, factor: float) -> Floats:
    """``solref`` rows with ``factor`` times the stiffness, and the same damping ratio.

    A row holds a time constant and a damping ratio, or else the negative stiffness and damping.
    """
    root = math.sqrt(factor)
    return np.asarray(solrefs * np.where(solrefs[..., :1] > 0, [1 / root, 1], [factor, root]))


def ground_friction(robot: Robot) -> float:
    """The median friction coefficient of the standing robot's contacts; 0 if it has none."""
    if not robot.base:
        return 0.0
    data = _standing(robot)
    return float(np.median(data.contact.friction[:, 0])) if data.ncon else 0.0


def _standing(robot: Robot) -> mujoco.MjData:
    assert robot.base is not None
    state = robot.home.copy()
    robot.base.put_on_ground(state)
    data = mujoco.MjData(robot.model)
    data.qpos[:] = state[1 : 1 + robot.model.nq]
    mujoco.mj_forward(robot.model, data)
    return data
