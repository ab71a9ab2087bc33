"""Observed against predicted: residuals, their force equivalents and running statistics.

NaN always means "not measured here"; invalid readings never get this far.
"""

import math

import numpy as np

from gap_monitor.utils.jit import Floats, Ints, kernel

#: What a signal measures. CONTEXT, such as a voltage, is given to the twin and not predicted.
POSITION, VELOCITY, EFFORT, CONTEXT = range(4)
COUNT, SUM, SQUARES, HOLD_SQUARES = range(4)
#: Rows of a comparison.
OBSERVED, PREDICTED, RESIDUAL, MEAN_RESIDUAL, HOLD_RESIDUAL = range(5)
#: Columns of a channel's features, which the change detector works on. First the residual, as the
#: force or torque that would have caused it.
FORCE = 0
#: The regressors of that force on a healthy robot, at the channel's degree of freedom: 1, the
#: velocity, its smoothed sign (dry friction), gravity and Coriolis force, mass times acceleration,
#: and the rate of the commanded effort (which a delay turns into a residual).
CONSTANT, SPEED, FRICTION_SIGN, BIAS_FORCE, INERTIAL_FORCE, EFFORT_RATE = range(1, 7)
#: The regressors of its scatter: the norm of all velocities, that again to be smoothed for longer,
#: and the norm of all effort rates.
TOTAL_SPEED, RECENT_SPEED, TOTAL_EFFORT_RATE = range(7, 10)
#: How much the sensor's readings jitter (see ``roughness``), and the twin's actuator effort.
ROUGHNESS, ACTUATOR_EFFORT = range(10, 12)
FEATURES = 12
#: rad/s or m/s, at which dry friction is taken to have mostly built up.
SLIP_SPEED = 0.1


@kernel("void(i8[:], f8[:, :], i8, i8, f8[:, :], f8[:], i8, f8[:, :])")
def compare(
    times: Ints,
    rows: Floats,
    start: int,
    end: int,
    path: Floats,
    before: Floats,
    window: int,
    out: Floats,
) -> None:
    """Compare a frame's rows with a predicted path, sampled evenly from ``start`` to ``end``.

    Per channel, ``out`` gets the newest reading, its prediction, their difference, the mean
    difference over the ``window`` ns up to that reading, and the change since ``before``.
    """
    steps = len(path) - 1
    out[:] = np.nan
    for c in range(rows.shape[1]):
        total, count, newest = 0.0, 0, 0
        for i in range(len(times) - 1, -1, -1):
            if math.isnan(rows[i, c]):
                continue
            if count and (newest - times[i] >= window or times[i] <= start):
                break
            place = max(0.0, (times[i] - start) / (end - start) * steps)
            k = min(int(place), steps - 1)
            predicted = path[k, c] + (place - k) * (path[k + 1, c] - path[k, c])
            if count == 0:
                newest = times[i]
                out[OBSERVED, c] = rows[i, c]
                out[PREDICTED, c] = predicted
                out[RESIDUAL, c] = rows[i, c] - predicted
                out[HOLD_RESIDUAL, c] = rows[i, c] - before[c]
            total += rows[i, c] - predicted
            count += 1
        if count:
            out[MEAN_RESIDUAL, c] = total / count


@kernel("void(f8[:, :], f8[:, :])")
def accumulate(comparison: Floats, sums: Floats) -> None:
    """Add one comparison to the sums behind rms, bias and hold_rms."""
    for c in range(comparison.shape[1]):
        residual, hold = comparison[RESIDUAL, c], comparison[HOLD_RESIDUAL, c]
        if not (math.isnan(residual) or math.isnan(hold)):
            sums[COUNT, c] += 1.0
            sums[SUM, c] += residual
            sums[SQUARES, c] += residual * residual
            sums[HOLD_SQUARES, c] += hold * hold


@kernel("void(f8[:], i8[:], i8[:], f8[:, :], f8[:, :], f8[:, :], f8, f8[:, :])")
def as_forces(
    residual: Floats,
    kinds: Ints,
    dofs: Ints,
    inertia: Floats,
    springs: Floats,
    motion: Floats,
    span: float,
    out: Floats,
) -> None:
    """Express each channel's residual as the constant force that would have caused it.

    Over a span T, with inertia M, stiffness K and damping D (the rows of ``springs``), that is
    (M/T + D) dv for velocities and (2M/T^2 + D/T + K) dq for positions. A push on one joint moves
    them all; as a force it shows on that joint alone.

    ``motion`` holds each degree of freedom's velocity at the start and at the end, its load
    (gravity and Coriolis), and its surge: the rate of its commanded effort, which a delay turns
    into residual. The command itself is no feature. In closed loop it answers a fault, so it would
    explain the fault away.
    """
    size = len(inertia)
    error, inertial, direction = np.zeros((2, size)), np.zeros(size), np.empty(size)
    activity, jolt = 0.0, 0.0
    for c in range(len(residual)):
        if kinds[c] < EFFORT and not math.isnan(residual[c]):
            error[kinds[c], dofs[c]] = residual[c]
    for d in range(size):
        activity += (0.5 * (motion[0, d] + motion[1, d])) ** 2
        jolt += motion[3, d] ** 2
        direction[d] = math.tanh(0.5 * (motion[0, d] + motion[1, d]) / SLIP_SPEED)
        for other in range(size):
            inertial[d] += inertia[d, other] * (motion[1, other] - motion[0, other])
    for c in range(len(residual)):
        d, momentum = dofs[c], 0.0
        for other in range(size if kinds[c] < EFFORT else 0):
            momentum += inertia[d, other] * error[kinds[c], other]
        if kinds[c] == POSITION:
            force = 2 * momentum / span**2 + (springs[1, d] / span + springs[0, d]) * residual[c]
        elif kinds[c] == VELOCITY:
            force = momentum / span + springs[1, d] * residual[c]
        else:
            force = residual[c]
        out[c, FORCE] = force
        out[c, CONSTANT] = 1.0
        out[c, SPEED] = 0.5 * (motion[0, d] + motion[1, d])
        out[c, FRICTION_SIGN] = direction[d]
        out[c, BIAS_FORCE] = motion[2, d]
        out[c, INERTIAL_FORCE] = inertial[d] / span
        out[c, EFFORT_RATE] = motion[3, d]
        out[c, TOTAL_SPEED] = out[c, RECENT_SPEED] = math.sqrt(activity)
        out[c, TOTAL_EFFORT_RATE] = math.sqrt(jolt)
        out[c, ROUGHNESS] = out[c, ACTUATOR_EFFORT] = 0.0


@kernel("void(f8[:, :], f8[:, :], f8[:])")
def roughness(rows: Floats, last: Floats, out: Floats) -> None:
    """Each channel's mean root of its third differences, which motion hardly enters.

    ``last`` carries its three newest readings. ``out`` stays as it is for a channel with none new.
    """
    for c in range(rows.shape[1]):
        total, count = 0.0, 0
        for value in rows[:, c]:
            if math.isnan(value):
                continue
            difference = abs(value - 3 * last[0, c] + 3 * last[1, c] - last[2, c])
            last[2, c], last[1, c], last[0, c] = last[1, c], last[0, c], value
            if not math.isnan(difference):
                total, count = total + math.sqrt(difference), count + 1
        if count:
            out[c] = total / count
