"""The twin's agents: social forces for people, and the intelligent driver model for vehicles.

People follow Helbing and Molnár, "Social force model for pedestrian dynamics" (1995). The robot
and vehicles are that paper's borders, but people also step aside from one that is coming. Vehicles
follow Treiber, Hennecke and Helbing, "Congested traffic states in empirical observations and
microscopic simulations" (2000), along a straight course. ``model`` is as ``parameters_of`` gives.
"""

import math

import numpy as np

from gap_monitor.twin.agents.grid_kernels import build_grid, find_near
from gap_monitor.twin.agents.outline_kernels import length, relative_motion
from gap_monitor.twin.agents.scene import (
    ACCELERATION,
    COURSE_X,
    COURSE_Y,
    DECELERATION,
    DRIVING_SPEED,
    HALF_LENGTH,
    HALF_WIDTH,
    KIND,
    LOOK_AHEAD,
    MIN_GAP,
    MIN_SPEED,
    NUMBER,
    OUTLINE_SIZE,
    PERSON,
    PERSON_RADIUS,
    RELAXATION_TIME,
    REPULSION,
    REPULSION_RANGE,
    TIME_GAP,
    VEHICLE_LENGTH,
    VEHICLE_RANGE,
    VEHICLE_REPULSION,
    VEHICLE_WIDTH,
    VX,
    VY,
    WALKING_SPEED,
    YAW,
    X,
    Y,
)
from gap_monitor.utils.jit import Floats, inner_kernel, kernel

MAX_STEP = 0.125  # s
#: m within which people react to each other, and within which anyone reacts to a vehicle.
WALKING_SIGHT, DRIVING_SIGHT = 4.0, 60.0
#: The paper's constants: the s of another's step for which a person leaves room, the cosine of half
#: the field of view, the weight of what is outside it, and the top speed over the preferred one.
STEP_TIME = 2.0
VIEW_COSINE = math.cos(math.radians(100))
BEHIND_WEIGHT = 0.5
TOP_SPEED_FACTOR = 1.3
#: m. The paper's ellipse has no width right ahead of a person, where its force would be infinite.
MIN_ELLIPSE_WIDTH = 0.1
#: m/s². No person speeds up or turns harder, and no vehicle brakes harder.
MAX_WALKING_ACCELERATION, MAX_BRAKING = 5.0, 9.0
#: m beside a vehicle within which something is in its way.
LANE_MARGIN = 0.3


@inner_kernel
def person_repulsion(person: Floats, other: Floats, model: Floats) -> tuple[float, float]:
    """The acceleration with which one person avoids another, by an elliptical potential."""
    x, y = person[X] - other[X], person[Y] - other[Y]
    if not 0 < x * x + y * y < WALKING_SIGHT**2:
        return 0.0, 0.0
    step_x, step_y = STEP_TIME * other[VX], STEP_TIME * other[VY]
    now, later = length(x, y), max(length(x - step_x, y - step_y), 1e-9)
    width = math.sqrt(max((now + later) ** 2 - step_x**2 - step_y**2, 0.0)) / 2
    size = model[REPULSION] * math.exp(-width / model[REPULSION_RANGE])
    size *= (now + later) / (4 * max(width, MIN_ELLIPSE_WIDTH))
    ax, ay = size * (x / now + (x - step_x) / later), size * (y / now + (y - step_y) / later)
    course = length(person[COURSE_X], person[COURSE_Y])
    ahead = -(ax * person[COURSE_X] + ay * person[COURSE_Y])
    weight = 1.0 if ahead >= VIEW_COSINE * course * length(ax, ay) else BEHIND_WEIGHT
    return weight * ax, weight * ay


@inner_kernel
def outline_repulsion(person: Floats, outline: Floats, model: Floats) -> tuple[float, float]:
    """The acceleration with which a person avoids the robot or a vehicle.

    It is away from the outline. The sooner that comes alongside, the more it is sideways instead,
    and as strong as if it were there already.
    """
    x, y, vx, _ = relative_motion(person, outline)
    gap_x, gap_y = max(abs(x) - outline[HALF_LENGTH], 0.0), max(abs(y) - outline[HALF_WIDTH], 0.0)
    gap, closing = length(gap_x, gap_y), -vx * math.copysign(1.0, x)
    urgency = 1.0 if not gap_x else math.exp(-gap_x / max(closing, 1e-3) / model[LOOK_AHEAD])
    aside = urgency * math.exp(-gap_y / model[VEHICLE_RANGE])
    away = (1 - urgency) * math.exp(-gap / model[VEHICLE_RANGE]) / max(gap, 1e-9)
    ax = model[VEHICLE_REPULSION] * math.copysign(away * gap_x, x)
    ay = model[VEHICLE_REPULSION] * math.copysign(away * gap_y + aside, y)
    cos, sin = math.cos(outline[YAW]), math.sin(outline[YAW])
    return cos * ax - sin * ay, sin * ax + cos * ay


@inner_kernel
def fill_outline(agent: Floats, model: Floats, outline: Floats) -> None:
    outline[:YAW] = agent[:YAW]
    outline[YAW] = math.atan2(agent[COURSE_Y], agent[COURSE_X])
    is_person = agent[KIND] == PERSON
    outline[HALF_LENGTH] = PERSON_RADIUS if is_person else model[VEHICLE_LENGTH] / 2
    outline[HALF_WIDTH] = PERSON_RADIUS if is_person else model[VEHICLE_WIDTH] / 2


@inner_kernel
def braking_for(vehicle: Floats, other: Floats, speed: float, model: Floats) -> float:
    """The driver model's term for the outline ``other``; 0 unless that is in the vehicle's way.

    ``vehicle`` is an outline too, with the driver's ``speed`` along it.
    """
    ahead, beside, opening, _ = relative_motion(other, vehicle)
    cos, sin = abs(math.cos(other[YAW] - vehicle[YAW])), abs(math.sin(other[YAW] - vehicle[YAW]))
    half_width = vehicle[HALF_WIDTH] + sin * other[HALF_LENGTH] + cos * other[HALF_WIDTH]
    if not 0 < ahead < DRIVING_SIGHT or abs(beside) > half_width + LANE_MARGIN:
        return 0.0
    gap = ahead - vehicle[HALF_LENGTH] - cos * other[HALF_LENGTH] - sin * other[HALF_WIDTH]
    to_brake = -speed * opening / (2 * math.sqrt(model[ACCELERATION] * model[DECELERATION]))
    wanted = model[MIN_GAP] + max(0.0, speed * model[TIME_GAP] + to_brake)
    return float((wanted / max(gap, 0.01)) ** 2)


@inner_kernel
def _walk(person: Floats, ax: float, ay: float, model: Floats, step: float) -> tuple[float, float]:
    """The velocity after a step under the repulsion ``ax``, ``ay``."""
    ax += (person[COURSE_X] - person[VX]) / model[RELAXATION_TIME]
    ay += (person[COURSE_Y] - person[VY]) / model[RELAXATION_TIME]
    share = min(1.0, MAX_WALKING_ACCELERATION / max(length(ax, ay), 1e-9))
    vx, vy = person[VX] + share * step * ax, person[VY] + share * step * ay
    preferred = max(length(person[COURSE_X], person[COURSE_Y]), model[WALKING_SPEED])
    top_speed = max(TOP_SPEED_FACTOR * preferred, length(person[VX], person[VY]))
    share = min(1.0, top_speed / max(length(vx, vy), 1e-9))
    return share * vx, share * vy


@inner_kernel
def _drive(vehicle: Floats, braking: float, model: Floats, step: float) -> tuple[float, float]:
    preferred = length(vehicle[COURSE_X], vehicle[COURSE_Y])
    if preferred < MIN_SPEED:
        return 0.0, 0.0
    speed = length(vehicle[VX], vehicle[VY])
    free_road = 1 - (speed / preferred) ** 4
    # Above its preferred speed it slows gently, where the paper's term would brake hard.
    rate = (
        max(model[ACCELERATION] * free_road, -model[DECELERATION]) - model[ACCELERATION] * braking
    )
    speed = max(0.0, speed + step * max(rate, -MAX_BRAKING))
    return speed * vehicle[COURSE_X] / preferred, speed * vehicle[COURSE_Y] / preferred


@inner_kernel
def interactions(agents: Floats, robot: Floats, model: Floats) -> Floats:
    """(rows, 2): a person's repulsion along x and y, and a vehicle's term for braking and 0."""
    is_there = agents[:, NUMBER] > 0
    is_person = is_there & (agents[:, KIND] == PERSON)
    is_vehicle = is_there & ~is_person
    has_vehicles = is_vehicle.any()
    people = build_grid(agents, is_person, WALKING_SIGHT)
    vehicles = build_grid(agents, is_vehicle, DRIVING_SIGHT) if has_vehicles else people
    everyone = build_grid(agents, is_there, DRIVING_SIGHT) if has_vehicles else people
    near, effects = np.empty(len(agents), np.int64), np.zeros((len(agents), 2))
    vehicle, other = np.empty(OUTLINE_SIZE), np.empty(OUTLINE_SIZE)
    for row in range(len(agents)):
        agent = agents[row]
        if is_person[row]:
            ax, ay = outline_repulsion(agent, robot, model)
            for index in range(find_near(people, WALKING_SIGHT, agent[X], agent[Y], near)):
                more_x, more_y = person_repulsion(agent, agents[near[index]], model)
                ax, ay = ax + more_x, ay + more_y
            count = (
                find_near(vehicles, DRIVING_SIGHT, agent[X], agent[Y], near) if has_vehicles else 0
            )
            for index in range(count):
                fill_outline(agents[near[index]], model, other)
                more_x, more_y = outline_repulsion(agent, other, model)
                ax, ay = ax + more_x, ay + more_y
            effects[row, 0], effects[row, 1] = ax, ay
        elif is_vehicle[row]:
            fill_outline(agent, model, vehicle)
            speed = length(vehicle[VX], vehicle[VY])
            effects[row, 0] = braking_for(vehicle, robot, speed, model)
            for index in range(find_near(everyone, DRIVING_SIGHT, vehicle[X], vehicle[Y], near)):
                fill_outline(agents[near[index]], model, other)
                effects[row, 0] = max(effects[row, 0], braking_for(vehicle, other, speed, model))
    return effects


@kernel("void(f8[:, ::1], f8[::1], f8[::1])")
def infer_courses(agents: Floats, robot: Floats, model: Floats) -> None:
    """Give real agents the courses that the model needs to explain how they move now.

    An agent that is avoiding something has left its course already. Taking its velocity for that
    course would count the avoidance twice.
    """
    effects = interactions(agents, robot, model)
    for row in range(len(agents)):
        agent, first, second = agents[row], effects[row, 0], effects[row, 1]
        x, y = (agent[VX] + agent[COURSE_X]) / 2, (agent[VY] + agent[COURSE_Y]) / 2
        if agent[KIND] == PERSON:
            time = min(
                model[RELAXATION_TIME], model[WALKING_SPEED] / max(length(first, second), 1e-9)
            )
            agent[COURSE_X], agent[COURSE_Y] = x - time * first, y - time * second
        else:
            speed = max(length(x, y), 1e-9)
            factor = min(max(1 - first, 1e-9) ** -0.25, max(model[DRIVING_SPEED] / speed, 1.0))
            agent[COURSE_X], agent[COURSE_Y] = factor * x, factor * y


@kernel("void(f8[:, ::1], f8[::1], f8[::1], f8)")
def advance(agents: Floats, robot: Floats, model: Floats, seconds: float) -> None:
    """Move ``agents`` (rows, AGENT_SIZE) on, in place. ``robot`` is its outline at the end."""
    steps, earlier = math.ceil(seconds / MAX_STEP), robot.copy()
    for done in range(steps):
        step, left = seconds / steps, seconds * (steps - done) / steps
        earlier[X], earlier[Y] = robot[X] - left * robot[VX], robot[Y] - left * robot[VY]
        effects = interactions(agents, earlier, model)
        for row in range(len(agents)):
            agent = agents[row]
            if not agent[NUMBER]:
                continue
            if agent[KIND] == PERSON:
                vx, vy = _walk(agent, effects[row, 0], effects[row, 1], model, step)
            else:
                vx, vy = _drive(agent, effects[row, 0], model, step)
            agent[X] += step * (agent[VX] + vx) / 2
            agent[Y] += step * (agent[VY] + vy) / 2
            agent[VX], agent[VY] = vx, vy
