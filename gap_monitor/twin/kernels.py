"""The step twin's work around MuJoCo, gathered into a few compiled calls.

Between ticks the CPU's caches go cold, which makes each NumPy call expensive. Times are in ns, and
the rows and columns that are named here are those of ``twin.residuals``.
"""

import math

import numpy as np

from gap_monitor.signals.kernels import all_within, average_held, hold_with_times
from gap_monitor.twin.residuals import (
    CONTEXT,
    EFFORT,
    END_VELOCITY,
    MEAN_BIAS_FORCE,
    MEAN_EFFORT_RATE,
    MEAN_RESIDUAL,
    OBSERVED,
    PREDICTED,
    RESIDUAL,
    START_VELOCITY,
    compare,
    update_roughness,
)
from gap_monitor.utils.jit import Floats, Ints, inner_kernel, kernel
from gap_monitor.utils.rotations import linearize_angles

#: Each channel's newest reading (channels,), and the time of that reading (channels,).
HeldReadings = tuple[Floats, Ints]
_HELD = "Tuple((f8[::1], i8[::1]))"
#: The ``orientations`` and ``continuous`` columns of ``linearize_angles``.
AngleColumns = tuple[Ints, Ints]
_ANGLES = "UniTuple(i8[::1], 2)"

# The rows that ``split_errors`` writes.
PREDICTION_ERROR = 0  # The errors of channels that had a reading when the prediction started.
FIRST_READING_ERROR = 1  # The errors of the other channels, whose value the twin only guessed.


@inner_kernel
def copy_row(row: Floats, out: Floats) -> None:
    """Copy ``row`` into ``out``. Numba takes seconds to compile ``out[:] = row``."""
    for c in range(len(row)):
        out[c] = row[c]


@kernel(f"f8[:, ::1](i8[:], f8[:, :], i8[:], i8[:], i8, {_HELD}, f8[:, :], f8[:])")
def take_readings(
    times: Ints,
    frame_rows: Floats,
    kinds: Ints,
    ignored: Ints,
    oldest_time: int,
    held: HeldReadings,
    recent: Floats,
    roughness: Floats,
) -> Floats:
    """Update the held readings and the roughness from a frame.

    Returns a copy of ``frame_rows`` with NaN in the ignored columns.

    Args:
        times: (rows,).
        frame_rows: (rows, channels).
        kinds: (channels,).
        ignored: The columns that the config tells the twin to ignore.
        oldest_time: A held reading older than this becomes NaN, unless its kind is CONTEXT.
        held: Each channel's newest reading, and its time. Updated in place.
        recent: (3, channels), which ``update_roughness`` updates in place.
        roughness: (channels,), which ``update_roughness`` also updates in place.
    """
    readings, reading_times = held
    rows = np.empty(frame_rows.shape)
    for i in range(len(rows)):
        copy_row(frame_rows[i], rows[i])
        for c in ignored:
            rows[i, c] = math.nan
    update_roughness(rows, recent, roughness)
    hold_with_times(times, rows, readings, reading_times)
    for c in range(len(readings)):
        if kinds[c] != CONTEXT and reading_times[c] < oldest_time:
            readings[c] = math.nan
    return rows


@kernel("i8(i8[:], i8, i8)")
def nearest_index(times: Ints, time: int, tolerance: int) -> int:
    """The index of the first of ``times`` nearest to ``time``; -1 if none is within tolerance."""
    nearest = -1
    min_distance = tolerance + 1
    for i in range(len(times)):
        if abs(times[i] - time) < min_distance:
            nearest = i
            min_distance = abs(times[i] - time)
    return nearest


@kernel("b1(i8[:], f8[:, :], i8, i8, i8, f8[:, :])")
def commands_over(
    times: Ints, rows: Floats, start: int, end: int, max_hold: int, out: Floats
) -> bool:
    """Write the command before ``start`` to ``out``, and then its mean over each step to ``end``.

    ``out`` is (steps + 1, commands). Returns False if a command in that time is unknown, or was
    held for over ``max_hold``.
    """
    if not 0 <= average_held(times, rows, start, end, out[1:]) <= max_hold:
        return False
    for step in out[1:]:
        if not all_within(step, math.inf):
            return False
    before = 0
    while before + 1 < len(times) and times[before + 1] < start:
        before += 1
    copy_row(rows[before] if all_within(rows[before], math.inf) else out[1], out[0])
    return True


@inner_kernel
def _readings_since(
    times: Ints,
    rows: Floats,
    start: int,
    held: HeldReadings,
    kinds: Ints,
    out_times: Ints,
    out_rows: Floats,
) -> int:
    """List the held readings between ``start`` and a frame, by time, and then the frame's rows.

    ``out_times`` and ``out_rows`` need room for channels + rows entries. Returns how many it wrote.
    """
    readings, reading_times = held
    count = 0
    time = start
    while time < times[0]:
        previous = time
        time = times[0]
        for c in range(len(readings)):
            if kinds[c] != CONTEXT and previous < reading_times[c] < time:
                time = reading_times[c]
        if time < times[0]:
            for c in range(len(readings)):
                out_rows[count, c] = readings[c] if reading_times[c] == time else math.nan
            out_times[count] = time
            count += 1
    for i in range(len(rows)):
        copy_row(rows[i], out_rows[count])
        out_times[count] = times[i]
        count += 1
    return count


@kernel(
    f"void(i8[:], f8[:, :], UniTuple(i8, 3), f8[:, :], f8[:], {_HELD}, i8[:], {_ANGLES}, f8[:, :])"
)
def compare_tick(
    times: Ints,
    rows: Floats,
    timing: tuple[int, int, int],
    path: Floats,
    start_readings: Floats,
    held: HeldReadings,
    kinds: Ints,
    angles: AngleColumns,
    out: Floats,
) -> None:
    """Compare one tick's readings with the predicted path.

    This extends ``residuals.compare`` to angles that wrap, slow sensors and CONTEXT channels.

    A channel that this frame lacks is compared on its newest reading since the start.

    Args:
        times: (rows,) of this frame.
        rows: (rows, channels) readings of this frame.
        timing: The ``start``, ``end`` and ``window`` of ``compare``.
        path: (steps + 1, channels) predicted readings.
        start_readings: (channels,) readings at the start.
        held: Each channel's newest reading and its time, already updated from this frame.
        kinds: (channels,).
        angles: The columns that hold angles. Their residuals are taken after ``linearize_angles``,
            about the end of the path.
        out: (COMPARISON_ROWS, channels). NaN for CONTEXT.
    """
    start, end, window = timing
    channels = len(kinds)

    # Stack the path, the start and the readings, to linearize all their angles in one call.
    first_reading = len(path) + 1
    stack = np.empty((first_reading + channels + len(rows), channels))
    for i in range(len(path)):
        copy_row(path[i], stack[i])
    copy_row(start_readings, stack[len(path)])
    observed_times = np.empty(channels + len(rows), np.int64)
    observed = stack[first_reading:]
    count = _readings_since(times, rows, start, held, kinds, observed_times, observed)
    linearize_angles(stack[: first_reading + count], path[-1], angles[0], angles[1])

    linear_path = stack[: len(path)]
    linear_start = stack[len(path)]
    compare(
        observed_times[:count], observed[:count], start, end, linear_path, linear_start, window, out
    )

    # Report OBSERVED and PREDICTED as the sensor has them, and not linearized.
    readings, _ = held
    for c in range(channels):
        if kinds[c] == CONTEXT:
            for row in range(len(out)):
                out[row, c] = math.nan
        elif not math.isnan(out[RESIDUAL, c]):
            out[OBSERVED, c] = readings[c]
            out[PREDICTED, c] += path[-1, c] - linear_path[-1, c]


@kernel("UniTuple(b1, 2)(f8[:, :], f8[:], i8[:], i8[:], i8, f8[:, :])")
def split_errors(
    comparison: Floats,
    start_readings: Floats,
    kinds: Ints,
    reading_times: Ints,
    frame_start: int,
    out: Floats,
) -> tuple[bool, bool]:
    """Extract the errors that correct the state, and blank the residuals not to be reported.

    A channel's first reading says nothing about the model, and a reading from an earlier frame has
    been reported already. Both correct the state, but become NaN in the comparison.

    Args:
        comparison: (COMPARISON_ROWS, channels). Changed in place.
        start_readings: (channels,) readings when the prediction started.
        kinds: (channels,).
        reading_times: (channels,) time of each channel's newest reading.
        frame_start: The time of this frame's first row.
        out: (2, channels) PREDICTION_ERROR and FIRST_READING_ERROR. One of the two is NaN.

    Returns:
        Whether any channel has its first reading, and whether the comparison has any residual left.
    """
    has_first_readings = False
    has_residuals = False
    for c in range(len(kinds)):
        # A force is predicted only for the end of the horizon, so it is not averaged.
        error = comparison[RESIDUAL if kinds[c] >= EFFORT else MEAN_RESIDUAL, c]
        is_first = math.isnan(start_readings[c]) and not math.isnan(error)
        out[PREDICTION_ERROR, c] = math.nan if is_first else error
        out[FIRST_READING_ERROR, c] = error if is_first else math.nan
        if is_first or reading_times[c] < frame_start:
            for row in range(len(comparison)):
                comparison[row, c] = math.nan
        has_first_readings |= is_first
        has_residuals |= not math.isnan(comparison[RESIDUAL, c])
    return has_first_readings, has_residuals


@kernel("void(f8[:], f8[:], f8[:], f8[:], f8[:], f8, f8[:, :], f8[:, :])")
def mean_motion(
    start_velocity: Floats,
    end_velocity: Floats,
    start_dynamics: Floats,
    end_dynamics: Floats,
    effort_change: Floats,
    span: float,
    inertia: Floats,
    motion: Floats,
) -> None:
    """Fill in the ``inertia`` and ``motion`` that the features are made from.

    Averaging both ends of the horizon matters on fast swings, where inertia changes within it.

    Args:
        start_velocity: (dofs,) rad/s.
        end_velocity: (dofs,) rad/s.
        start_dynamics: (dofs² + dofs,) the flat mass matrix, then the bias forces. NaN if unknown.
        end_dynamics: The same quantities at the end of the horizon, where they are always known.
        effort_change: (dofs,) N m by which the commanded effort rose.
        span: s from start to end.
        inertia: (dofs, dofs) output, in kg m².
        motion: (MOTION_ROWS, dofs) output.
    """
    dofs = len(inertia)
    is_start_known = not math.isnan(start_dynamics[0])
    for i in range(len(end_dynamics)):
        mean = 0.5 * (start_dynamics[i] + end_dynamics[i]) if is_start_known else end_dynamics[i]
        if i < dofs * dofs:
            inertia[i // dofs, i % dofs] = mean
        else:
            motion[MEAN_BIAS_FORCE, i - dofs * dofs] = mean
    for d in range(dofs):
        motion[START_VELOCITY, d] = start_velocity[d]
        motion[END_VELOCITY, d] = end_velocity[d]
        motion[MEAN_EFFORT_RATE, d] = effort_change[d] / span
