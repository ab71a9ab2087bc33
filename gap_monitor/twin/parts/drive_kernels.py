"""The motion of a wheeled base: the driver's limits, the motors' lag, and odometry's averaging."""

import math

from gap_monitor.utils.jit import Floats, kernel

#: The state. The two RAMPs are the driver's own set points: speed, and turn rate or steering angle.
X, Y, YAW, SPEED, TURN, STEERING, SPEED_RAMP, TURN_RAMP, FILLED = range(9)
#: Odometry's window is kept as this many means of speed, then of turn rate, each with the one
#: being filled in front.
BINS = 8
SPEED_BINS, TURN_BINS = 9, 10 + BINS
STATE = 11 + 2 * BINS
#: The parameters. WHEELBASE is 0 with no steering, and negative if the rear is steered.
WHEELBASE, TRICYCLE, BY_ANGLE, TRACK, EFFICIENCY, LAG, WINDOW = range(7)
MAX_SPEED, MAX_WHEEL, MAX_TURN, MAX_STEERING, SPEED_UP, SLOW_DOWN, TURN_CHANGE = range(7, 14)


@kernel("f8(f8, f8)")
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel("UniTuple(f8, 2)(f8, f8, f8, f8[:])")
def _set_points(speed: float, turn: float, steering: float, p: Floats) -> tuple[float, float]:
    """What the driver makes of a command. ``steering`` stays where nothing else is asked."""
    speed = _within(speed, p[MAX_SPEED])
    if p[BY_ANGLE]:
        return _within(speed, p[MAX_WHEEL]), _within(turn, p[MAX_STEERING])
    turn = _within(turn, p[MAX_TURN])
    if not p[WHEELBASE]:
        excess = max(1.0, (abs(speed) + abs(turn) * p[TRACK] / 2) / p[MAX_WHEEL])
        return speed / excess, turn / excess
    if speed:
        steering = _within(math.atan(turn * p[WHEELBASE] / speed), p[MAX_STEERING])
        speed /= math.cos(steering) if p[TRICYCLE] else 1.0
    elif turn and p[TRICYCLE]:
        steering = _within(math.copysign(math.pi / 2, turn * p[WHEELBASE]), p[MAX_STEERING])
        speed = abs(turn * p[WHEELBASE])
    return _within(speed, p[MAX_WHEEL]), steering


@kernel("void(f8[:], f8, f8)")
def _average(s: Floats, timestep: float, window: float) -> None:
    left = timestep * BINS / window
    while left > 0:
        share = min(left, 1 - s[FILLED])
        s[SPEED_BINS] += share * s[SPEED]
        s[TURN_BINS] += share * s[TURN]
        s[FILLED] += share
        left -= share
        if s[FILLED] >= 1 - 1e-9:
            s[FILLED] = 0.0
            for first in (SPEED_BINS, TURN_BINS):
                for i in range(first + BINS, first, -1):
                    s[i] = s[i - 1]
                s[first] = 0.0


@kernel("void(f8[:, :], f8[:, :], f8, f8[:])")
def drive(states: Floats, commands: Floats, timestep: float, p: Floats) -> None:
    """Fill ``states[1:]``. A command is a speed, and a turn rate or (BY_ANGLE) a steering angle."""
    follow = 1 - math.exp(-timestep / p[LAG]) if p[LAG] else 1.0
    for k in range(len(commands)):
        s = states[k + 1]
        for i in range(STATE):
            s[i] = states[k, i]
        speed, turn = _set_points(commands[k, 0], commands[k, 1], s[TURN_RAMP], p)
        slowing = (speed - s[SPEED_RAMP]) * s[SPEED_RAMP] < 0
        pace = p[SLOW_DOWN] if slowing else p[SPEED_UP]
        s[SPEED_RAMP] += _within(speed - s[SPEED_RAMP], pace * timestep)
        s[TURN_RAMP] += _within(turn - s[TURN_RAMP], p[TURN_CHANGE] * timestep)
        speed, turn = s[SPEED_RAMP], s[TURN_RAMP]
        if p[WHEELBASE]:
            s[STEERING] += follow * (turn - s[STEERING])
            if p[TRICYCLE]:
                speed, turn = speed * math.cos(turn), speed * math.sin(turn) / p[WHEELBASE]
            else:
                turn = speed * math.tan(turn) / p[WHEELBASE]
        s[SPEED] += follow * (speed - s[SPEED])
        s[TURN] += follow * (turn * p[EFFICIENCY] - s[TURN])
        heading = s[YAW] + s[TURN] * timestep / 2
        s[X] += s[SPEED] * math.cos(heading) * timestep
        s[Y] += s[SPEED] * math.sin(heading) * timestep
        s[YAW] += s[TURN] * timestep
        if p[WINDOW]:
            _average(s, timestep, p[WINDOW])


@kernel("void(f8[:, :], b1, b1, f8[:, :])")
def odometry(states: Floats, averaged: bool, world: bool, out: Floats) -> None:
    """x, y, yaw, the two linear velocities and the turn rate, then steering if there is room."""
    for k in range(len(states)):
        s = states[k]
        speed, turn = s[SPEED], s[TURN]
        if averaged:
            speed = -s[FILLED] * s[SPEED_BINS + BINS] / BINS
            turn = -s[FILLED] * s[TURN_BINS + BINS] / BINS
            for i in range(BINS + 1):
                speed += s[SPEED_BINS + i] / BINS
                turn += s[TURN_BINS + i] / BINS
        heading = s[YAW] if world else 0.0
        out[k, 0], out[k, 1], out[k, 2] = s[X], s[Y], s[YAW]
        out[k, 3], out[k, 4], out[k, 5] = speed * math.cos(heading), speed * math.sin(heading), turn
        if out.shape[1] > 6:
            out[k, 6] = s[STEERING]
