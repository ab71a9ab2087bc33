"""A simulated *double* for each real agent, and the same measures of behaviour on both.

A double takes its place and its direction from the real agent, and its speed from the model's
distribution. In an *encounter*, which lasts while the real one passes the robot, it moves by the
model alone. An encounter is a *conflict* if the two would nearly collide, should neither give way.
"""

import math

from gap_monitor.twin.agents.model_kernels import advance
from gap_monitor.twin.agents.outline_kernels import clearance, length, time_to_reach
from gap_monitor.twin.agents.scene import (
    COURSE_X,
    COURSE_Y,
    DRIVING_SPEED,
    DRIVING_SPREAD,
    KIND,
    MAX_UNSEEN,
    MIN_SPEED,
    NUMBER,
    OUTLINE_SIZE,
    PERSON,
    UNSEEN,
    VX,
    VY,
    WALKING_SPEED,
    WALKING_SPREAD,
    X,
    Y,
)
from gap_monitor.utils.jit import Floats, inner_kernel, kernel

#: The measures. Giving way is 1 if the agent's own moves would have settled a conflict, had the
#: robot kept its velocity, and 0 if the two would then have touched.
SPEED, GIVING_WAY, CLEARANCE, TIME_TO_COLLISION = range(4)
MEASURES = 4
#: The columns of a sample: which measure of which agent, and its value for it and for its double.
MEASURE, SAMPLE_KIND, SAMPLE_NUMBER, REAL_VALUE, SIM_VALUE = range(5)
SAMPLE_SIZE = 5
REAL, SIM = range(2)  # The two *sides*.

#: An encounter starts if the two will be within this many m in this many s.
ENCOUNTER_MARGIN, ENCOUNTER_LEAD = 2.5, 3.0
#: It ends once they are this many m further apart than they were, or after this many s.
PARTING_DISTANCE, MAX_ENCOUNTER_TIME = 0.5, 20.0
#: An agent that is first seen nearer than this, in m, is in the midst of one. That is left out.
MIN_FIRST_CLEARANCE = 1.5
#: A conflict starts if they will be within this many m in this many s.
CONFLICT_MARGIN, CONFLICT_LEAD = 0.1, 3.0
#: It is judged over this many s, and is settled by a clearance of this many m.
CONFLICT_TIME, SETTLING_CLEARANCE = 4.0, 0.5
#: s. A longer time to collision counts as this.
MAX_TIME_TO_COLLISION = 5.0
#: A speed is measured over this many s, and an agent's is the mean of about this many of those.
STRIDE_TIME, STRIDES_KEPT = 1.5, 4

# The columns of ``progress``: the s that each measurement has run. An age is ``_IDLE`` before its
# measurement, and ``_OVER`` after it.
_ENCOUNTER_AGE, _CONFLICT_AGE, _STRIDE_AGE, _STRIDES = range(4)
PROGRESS_SIZE = 4
_IDLE, _OVER = -1.0, math.inf
# The columns of ``meters``, for each side. At the end is the outline of a *steady* robot, which
# keeps the velocity that the robot had when the conflict began.
_MIN_CLEARANCE, _MIN_TIME, _STRIDE_X, _STRIDE_Y, _MEAN_SPEED, _FROM_STEADY, _STEADY = range(7)
METER_SIZE = _STEADY + OUTLINE_SIZE


@inner_kernel
def _preferred_speed(agent: Floats, model: Floats) -> float:
    """A draw from the model's distribution. The golden ratio spreads the draws evenly."""
    share = min(max((agent[NUMBER] * 0.6180339887) % 1, 0.02), 0.98)
    sigmas = math.log(share / (1 - share)) / 1.702  # The logistic form of the normal quantile.
    if agent[KIND] == PERSON:
        return float(model[WALKING_SPEED] * math.exp(sigmas * model[WALKING_SPREAD]))
    return float(model[DRIVING_SPEED] * math.exp(sigmas * model[DRIVING_SPREAD]))


@inner_kernel
def _keep_beside(agent: Floats, double: Floats, model: Floats) -> None:
    """Give a double the real agent's place and direction. It keeps its own speed."""
    course = length(agent[COURSE_X], agent[COURSE_Y])
    factor = _preferred_speed(agent, model) / course if course >= MIN_SPEED else 0.0
    was_moving = double[NUMBER] == agent[NUMBER] and (double[COURSE_X] or double[COURSE_Y])
    vx, vy = double[VX], double[VY]
    double[:] = agent
    double[COURSE_X], double[COURSE_Y] = factor * agent[COURSE_X], factor * agent[COURSE_Y]
    double[VX], double[VY] = (vx, vy) if was_moving else (double[COURSE_X], double[COURSE_Y])


@inner_kernel
def _emit(samples: Floats, count: int, measure: int, agent: Floats, real: float, sim: float) -> int:
    samples[count, MEASURE], samples[count, SAMPLE_KIND] = measure, agent[KIND]
    samples[count, SAMPLE_NUMBER] = agent[NUMBER]
    samples[count, REAL_VALUE], samples[count, SIM_VALUE] = real, sim
    return count + 1


@inner_kernel
def _finishes_stride(
    pair: tuple[Floats, Floats], model: Floats, seconds: float, progress: Floats, meters: Floats
) -> bool:
    """Whether the agent has just gone a stride, which ``_MEAN_SPEED`` then includes."""
    progress[_STRIDE_AGE] += seconds
    # In a conflict a double borrows the real agent's speed, which must not count as the model's.
    course = length(pair[SIM][COURSE_X], pair[SIM][COURSE_Y])
    own_share = _preferred_speed(pair[SIM], model) / course if course >= MIN_SPEED else 1.0
    for side, share in (REAL, 1.0), (SIM, own_share):
        meters[side, _STRIDE_X] += seconds * share * pair[side][VX]
        meters[side, _STRIDE_Y] += seconds * share * pair[side][VY]
    age, is_lost = progress[_STRIDE_AGE], pair[REAL][UNSEEN] > MAX_UNSEEN
    if age < STRIDE_TIME - 1e-6 and not is_lost:
        return False
    has_moved = length(meters[REAL, _STRIDE_X], meters[REAL, _STRIDE_Y]) > MIN_SPEED * age
    if has_moved and not is_lost:
        progress[_STRIDES] = min(progress[_STRIDES] + 1, STRIDES_KEPT)
        for meter in meters:
            speed = length(meter[_STRIDE_X], meter[_STRIDE_Y]) / age
            meter[_MEAN_SPEED] += (speed - meter[_MEAN_SPEED]) / progress[_STRIDES]
    progress[_STRIDE_AGE], meters[:, _STRIDE_X], meters[:, _STRIDE_Y] = 0.0, 0.0, 0.0
    return has_moved and not is_lost


@inner_kernel
def _finishes_conflict(
    pair: tuple[Floats, Floats],
    robots: Floats,
    model: Floats,
    seconds: float,
    progress: Floats,
    meters: Floats,
) -> bool:
    """Whether a conflict has just been judged. ``_FROM_STEADY`` then has its least clearances."""
    if progress[_CONFLICT_AGE] == _IDLE:
        if 0 < time_to_reach(pair[REAL], robots[REAL], model, CONFLICT_MARGIN) < CONFLICT_LEAD:
            progress[_CONFLICT_AGE], pair[SIM][:] = 0.0, pair[REAL]  # Both face the same conflict.
            meters[:, _FROM_STEADY], meters[:, _STEADY:] = SETTLING_CLEARANCE, robots
        return False
    if progress[_CONFLICT_AGE] == _OVER:
        return False
    progress[_CONFLICT_AGE] += seconds
    for side in range(2):
        meter, steady = meters[side], meters[side, _STEADY:]
        steady[X], steady[Y] = steady[X] + seconds * steady[VX], steady[Y] + seconds * steady[VY]
        meter[_FROM_STEADY] = min(meter[_FROM_STEADY], clearance(pair[side], steady, model))
    if progress[_CONFLICT_AGE] > CONFLICT_TIME - 1e-6:
        progress[_CONFLICT_AGE] = _OVER
    return bool(progress[_CONFLICT_AGE] == _OVER)


@inner_kernel
def _is_approaching(agent: Floats, robots: Floats, model: Floats) -> bool:
    real = time_to_reach(agent, robots[REAL], model, ENCOUNTER_MARGIN)
    return min(real, time_to_reach(agent, robots[SIM], model, ENCOUNTER_MARGIN)) < ENCOUNTER_LEAD


@inner_kernel
def _has_parted(pair: tuple[Floats, Floats], robots: Floats, model: Floats, meters: Floats) -> bool:
    """Update each side's least clearance and time to collision. Returns whether that is final."""
    for side in range(2):
        meter, agent, robot = meters[side], pair[side], robots[side]
        meter[_MIN_CLEARANCE] = min(meter[_MIN_CLEARANCE], clearance(agent, robot, model))
        meter[_MIN_TIME] = min(meter[_MIN_TIME], time_to_reach(agent, robot, model, 0.0))
    gained = clearance(pair[REAL], robots[REAL], model) - meters[REAL, _MIN_CLEARANCE]
    return bool(gained > PARTING_DISTANCE)


@kernel(
    "i8(f8[:, ::1], f8[:, ::1], f8, f8[::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1])"
)
def follow_crowd(
    real: Floats,
    robots: Floats,
    seconds: float,
    model: Floats,
    doubles: Floats,
    progresses: Floats,
    all_meters: Floats,
    samples: Floats,
) -> int:
    """Take in a scene. Returns how many rows of ``samples`` it has filled.

    ``robots`` (2, OUTLINE_SIZE) is the robot that each side meets. ``doubles``, ``progresses`` and
    ``all_meters`` are the crowd's state, with a row for each agent. Which samples there are depends
    on the real side alone.
    """
    doubles[len(real) if seconds else 0 :, NUMBER] = 0
    advance(doubles[: len(real)], robots[SIM], model, seconds)
    count = 0
    for row in range(len(real)):
        agent, double, progress, meters = real[row], doubles[row], progresses[row], all_meters[row]
        pair = agent, double
        if not agent[NUMBER]:
            double[NUMBER] = 0
            continue
        if double[NUMBER] != agent[NUMBER]:
            progress[:], meters[:] = 0.0, 0.0
            is_near = clearance(agent, robots[REAL], model) < MIN_FIRST_CLEARANCE
            progress[_ENCOUNTER_AGE] = _OVER if is_near else _IDLE
        elif _finishes_stride(pair, model, seconds, progress, meters):
            speeds = meters[:, _MEAN_SPEED]
            count = _emit(samples, count, SPEED, agent, speeds[REAL], speeds[SIM])

        if not 0 <= progress[_ENCOUNTER_AGE] < _OVER:
            _keep_beside(agent, double, model)
            if not _is_approaching(agent, robots, model):
                progress[_ENCOUNTER_AGE] = _IDLE
            elif progress[_ENCOUNTER_AGE] == _IDLE:
                progress[_ENCOUNTER_AGE], progress[_CONFLICT_AGE] = 0.0, _IDLE
                meters[:, _MIN_CLEARANCE], meters[:, _MIN_TIME] = math.inf, MAX_TIME_TO_COLLISION
            continue
        progress[_ENCOUNTER_AGE] += seconds
        if agent[UNSEEN] > MAX_UNSEEN or progress[_ENCOUNTER_AGE] > MAX_ENCOUNTER_TIME:
            progress[_ENCOUNTER_AGE] = _OVER
            continue
        if _finishes_conflict(pair, robots, model, seconds, progress, meters):
            shares = meters[:, _FROM_STEADY] / SETTLING_CLEARANCE
            count = _emit(samples, count, GIVING_WAY, agent, shares[REAL], shares[SIM])
        if _has_parted(pair, robots, model, meters) and not 0 <= progress[_CONFLICT_AGE] < _OVER:
            progress[_ENCOUNTER_AGE] = _OVER
            for measure, column in (CLEARANCE, _MIN_CLEARANCE), (TIME_TO_COLLISION, _MIN_TIME):
                least = meters[:, column]
                count = _emit(samples, count, measure, agent, least[REAL], least[SIM])
    return count


@kernel("UniTuple(f8, 2)(f8[:, ::1], f8[::1], f8[::1])")
def nearest_and_soonest(agents: Floats, robot: Floats, model: Floats) -> tuple[float, float]:
    """The least clearance in m and time to collision in s. Both are infinite with nobody there."""
    nearest, soonest = math.inf, math.inf
    for row in range(len(agents)):
        agent = agents[row]
        if agent[NUMBER] and agent[UNSEEN] <= MAX_UNSEEN:
            nearest = min(nearest, clearance(agent, robot, model))
            soonest = min(soonest, time_to_reach(agent, robot, model, 0.0), MAX_TIME_TO_COLLISION)
    return nearest, soonest
