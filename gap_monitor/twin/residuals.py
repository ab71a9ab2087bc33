"""Observed against predicted: residuals, their force equivalents and running statistics.

A residual is a reading minus its prediction, in the unit of its channel. NaN always means "not
measured here"; invalid readings never get this far. A dof is a degree of freedom. Where units are
given for a hinge (rad, N m), a slide has m and N.
"""

import math

import numpy as np

from gap_monitor.utils.jit import Floats, Ints, inner_kernel, kernel

# The kinds of channel.
POSITION = 0
VELOCITY = 1
EFFORT = 2  # A force or a torque.
CONTEXT = 3  # Such as a voltage: an input to the twin, which is not predicted.
FORCE_SENSOR = 4  # Such as an accelerometer or a foot's force, which is of no dof.

# The rows of a comparison, which has a column for each channel.
OBSERVED = 0  # The newest reading.
PREDICTED = 1  # The twin's value at the time of that reading.
RESIDUAL = 2  # OBSERVED - PREDICTED.
MEAN_RESIDUAL = 3  # The mean residual of the last few readings, which is less noisy.
HOLD_RESIDUAL = 4  # The residual of predicting no change: OBSERVED - the reading a horizon ago.
COMPARISON_ROWS = 5

# The rows of the running sums, which have a column for each channel.
COUNT = 0  # Comparisons.
SUM = 1  # Of RESIDUAL.
SQUARES = 2  # Of RESIDUAL².
HOLD_SQUARES = 3  # Of HOLD_RESIDUAL².

# The rows of a ``springs`` array, which has a column for each dof.
STIFFNESS = 0  # N m/rad.
DAMPING = 1  # N m s/rad.

# The rows of the motion over a horizon, which has a column for each dof.
START_VELOCITY = 0  # rad/s.
END_VELOCITY = 1  # rad/s.
MEAN_BIAS_FORCE = 2  # N m of gravity and Coriolis force.
MEAN_EFFORT_RATE = 3  # N m/s by which the commanded effort changed.
MOTION_ROWS = 4


@kernel("f8(f8[:, :], i8, f8)")
def _interpolate(path: Floats, channel: int, fraction: float) -> float:
    """A channel's value at a fraction of the way along ``path`` (steps + 1, channels)."""
    steps = len(path) - 1
    index = max(0.0, fraction * steps)
    k = min(int(index), steps - 1)
    return float(path[k, channel] + (index - k) * (path[k + 1, channel] - path[k, channel]))


@kernel("void(i8[:], f8[:, :], i8, i8, f8[:, :], f8[:], i8, f8[:, :])")
def compare(
    times: Ints,
    rows: Floats,
    start: int,
    end: int,
    path: Floats,
    start_readings: Floats,
    window: int,
    out: Floats,
) -> None:
    """Compare readings with a prediction, each at its own time.

    Args:
        times: (rows,) ns, ascending.
        rows: (rows, channels) readings.
        start: ns at which the prediction starts.
        end: ns at which it ends.
        path: (steps + 1, channels) predicted readings, evenly spaced from ``start`` to ``end``.
        start_readings: (channels,) readings at ``start``, for HOLD_RESIDUAL.
        window: ns before a channel's newest reading, over which MEAN_RESIDUAL is taken.
        out: (COMPARISON_ROWS, channels). NaN for a channel with no reading.
    """
    out[:] = np.nan
    for c in range(rows.shape[1]):
        total = 0.0
        count = 0
        newest_time = 0
        for i in range(len(times) - 1, -1, -1):
            if math.isnan(rows[i, c]):
                continue
            if count and (newest_time - times[i] >= window or times[i] <= start):
                break
            predicted = _interpolate(path, c, (times[i] - start) / (end - start))
            if count == 0:
                newest_time = times[i]
                out[OBSERVED, c] = rows[i, c]
                out[PREDICTED, c] = predicted
                out[RESIDUAL, c] = rows[i, c] - predicted
                out[HOLD_RESIDUAL, c] = rows[i, c] - start_readings[c]
            total += rows[i, c] - predicted
            count += 1
        if count:
            out[MEAN_RESIDUAL, c] = total / count


@kernel("void(f8[:, :], f8[:, :])")
def accumulate(comparison: Floats, sums: Floats) -> None:
    """Add a comparison to the running ``sums`` (4, channels), which give rms, bias and hold_rms."""
    for c in range(comparison.shape[1]):
        residual = comparison[RESIDUAL, c]
        hold_residual = comparison[HOLD_RESIDUAL, c]
        if not (math.isnan(residual) or math.isnan(hold_residual)):
            sums[COUNT, c] += 1.0
            sums[SUM, c] += residual
            sums[SQUARES, c] += residual * residual
            sums[HOLD_SQUARES, c] += hold_residual * hold_residual


@kernel("f8[::1](f8[:], i8[:], i8[:], f8[:, :], f8[:, :], f8)")
def as_forces(
    residual: Floats, kinds: Ints, dofs: Ints, inertia: Floats, springs: Floats, span: float
) -> Floats:
    """Express each residual as the constant force that would have caused it.

    Over a span T, with inertia M, stiffness K and damping D, that force is (M/T + D) dv for a
    velocity's residual dv, and (2M/T² + D/T + K) dq for a position's dq. A push on one joint moves
    them all, but as a force it shows on that joint alone.

    Args:
        residual: (channels,), along the dofs.
        kinds: (channels,) the kind of each channel.
        dofs: (channels,) the dof of each channel.
        inertia: (dofs, dofs) mass matrix, in kg m².
        springs: (2, dofs) STIFFNESS and DAMPING.
        span: s over which the residual built up.
    """
    forces = residual.copy()
    dof_residuals = np.zeros((2, len(inertia)))  # The rows are POSITION and VELOCITY.
    for c in range(len(residual)):
        if kinds[c] < EFFORT and not math.isnan(residual[c]):
            dof_residuals[kinds[c], dofs[c]] = residual[c]
    for c in range(len(residual)):
        if kinds[c] >= EFFORT:
            continue
        d = dofs[c]
        weighted = 0.0  # This dof's entry of M dq or M dv.
        for other in range(len(inertia)):
            weighted += inertia[d, other] * dof_residuals[kinds[c], other]
        if kinds[c] == POSITION:
            spring = springs[DAMPING, d] / span + springs[STIFFNESS, d]
            forces[c] = 2 * weighted / span**2 + spring * residual[c]
        else:
            forces[c] = weighted / span + springs[DAMPING, d] * residual[c]
    return forces


def force_gains(kinds: Ints, dofs: Ints, inertias: Floats, springs: Floats, span: float) -> Floats:
    """(time, channels): the factors of ``as_forces``, without the coupling between dofs.

    ``inertias`` (time, dofs) is the mass matrix's diagonal.
    """
    masses, (stiffness, damping) = inertias[:, dofs], springs[:, dofs]
    of_positions = 2 * masses / span**2 + damping / span + stiffness
    of_velocities = masses / span + damping
    is_motion = [kinds == POSITION, kinds == VELOCITY]
    return np.asarray(np.select(is_motion, [of_positions, of_velocities], 1.0))


@inner_kernel
def update_roughness(rows: Floats, recent: Floats, out: Floats) -> None:
    """Measure sensor noise as the mean square root of the readings' absolute third differences.

    Smooth motion contributes little to a third difference.

    Args:
        rows: (rows, channels) new readings.
        recent: (3, channels) each channel's last readings, newest first. Updated in place.
        out: (channels,) in the square root of the channel's unit. Unchanged for a channel with no
            new reading.
    """
    for c in range(rows.shape[1]):
        total = 0.0
        count = 0
        for value in rows[:, c]:
            if math.isnan(value):
                continue
            difference = abs(value - 3 * recent[0, c] + 3 * recent[1, c] - recent[2, c])
            recent[2, c] = recent[1, c]
            recent[1, c] = recent[0, c]
            recent[0, c] = value
            if not math.isnan(difference):
                total += math.sqrt(difference)
                count += 1
        if count:
            out[c] = total / count
