"""An agent against the outline of the robot or of a vehicle: how far it is, and when they meet."""

import math

from gap_monitor.twin.agents.scene import (
    COURSE_X,
    COURSE_Y,
    HALF_LENGTH,
    HALF_WIDTH,
    KIND,
    PERSON,
    PERSON_RADIUS,
    VEHICLE_LENGTH,
    VEHICLE_WIDTH,
    VX,
    VY,
    YAW,
    X,
    Y,
)
from gap_monitor.utils.jit import Floats, inner_kernel


@inner_kernel
def length(x: float, y: float) -> float:
    """Several times as fast as ``math.hypot``, which guards against overflow."""
    return math.sqrt(x * x + y * y)


@inner_kernel
def relative_motion(agent: Floats, outline: Floats) -> tuple[float, float, float, float]:
    """The agent's position and velocity relative to the outline, along the outline's axes."""
    cos, sin = math.cos(outline[YAW]), math.sin(outline[YAW])
    x, y = agent[X] - outline[X], agent[Y] - outline[Y]
    vx, vy = agent[VX] - outline[VX], agent[VY] - outline[VY]
    return cos * x + sin * y, cos * y - sin * x, cos * vx + sin * vy, cos * vy - sin * vx


@inner_kernel
def _reach(agent: Floats, outline: Floats, model: Floats) -> tuple[float, float]:
    """How far apart the two's middles are as they touch, along each of the outline's axes.

    A vehicle counts as the smallest box along those axes that holds it.
    """
    if agent[KIND] == PERSON:
        return outline[HALF_LENGTH] + PERSON_RADIUS, outline[HALF_WIDTH] + PERSON_RADIUS
    angle = math.atan2(agent[COURSE_Y], agent[COURSE_X]) - outline[YAW]
    cos, sin = abs(math.cos(angle)) / 2, abs(math.sin(angle)) / 2
    long, wide = model[VEHICLE_LENGTH], model[VEHICLE_WIDTH]
    return (
        outline[HALF_LENGTH] + cos * long + sin * wide,
        outline[HALF_WIDTH] + sin * long + cos * wide,
    )


@inner_kernel
def clearance(agent: Floats, outline: Floats, model: Floats) -> float:
    """m of free space between the two; 0 if they touch."""
    x, y, _, _ = relative_motion(agent, outline)
    reach_x, reach_y = _reach(agent, outline, model)
    return length(max(abs(x) - reach_x, 0.0), max(abs(y) - reach_y, 0.0))


@inner_kernel
def time_to_reach(agent: Floats, outline: Floats, model: Floats, margin: float) -> float:
    """s until they are within ``margin`` m along both axes, if both keep their velocities."""
    x, y, vx, vy = relative_motion(agent, outline)
    reach_x, reach_y = _reach(agent, outline, model)
    enters, leaves = 0.0, math.inf
    for place, rate, reach in (x, vx, reach_x + margin), (y, vy, reach_y + margin):
        if rate:
            first, second = (-reach - place) / rate, (reach - place) / rate
            enters, leaves = max(enters, min(first, second)), min(leaves, max(first, second))
        elif abs(place) > reach:
            return math.inf
    return enters if enters <= leaves else math.inf
