"""Compiled loops over rows of signals. NaN is a signal that a row does not have; times are ns."""

import math

import numpy as np

from gap_monitor.utils.jit import Floats, Ints, inner_kernel, kernel


@kernel("void(f8[:, :], f8[:])")
def hold_latest(rows: Floats, held: Floats) -> None:
    """Overwrite ``held`` (signals,) with each signal's newest value in ``rows`` (time, signals)."""
    for i in range(len(rows)):
        for c in range(len(held)):
            if not math.isnan(rows[i, c]):
                held[c] = rows[i, c]


@kernel("f8[:, :](f8[:, :], f8[:])")
def filled_forward(rows: Floats, held: Floats) -> Floats:
    """The rows with each NaN replaced by the last value in its column.

    ``held`` (signals,) carries the last values from call to call, and is updated in place.
    """
    filled = np.empty(rows.shape)
    for i in range(len(rows)):
        hold_latest(rows[i : i + 1], held)
        filled[i] = held
    return filled


@inner_kernel
def hold_with_times(times: Ints, rows: Floats, held: Floats, held_at: Ints) -> None:
    """As ``hold_latest``, and write the time of each value to ``held_at`` (signals,)."""
    for i in range(len(rows)):
        for c in range(len(held)):
            if not math.isnan(rows[i, c]):
                held[c], held_at[c] = rows[i, c], times[i]


@kernel("i8(i8[:], f8[:, :], i8, i8, f8[:, :])")
def average_held(times: Ints, rows: Floats, start: int, end: int, out: Floats) -> int:
    """Average a zero-order hold of ``rows`` over ``len(out)`` equal steps from start to end.

    Averaging, unlike sampling, keeps the impulse of a command that changes within a step. The
    averages go to ``out``. Returns the longest time, in ns, for which any row in use had been held,
    or -1 if there is no row at or before ``start``.
    """
    i = int(np.searchsorted(times, start, side="right")) - 1
    if i < 0:
        return -1
    steps, width = out.shape
    longest_hold = 0
    for k in range(steps):
        step_start = start + (end - start) * k // steps
        step_end = start + (end - start) * (k + 1) // steps
        time = step_start
        out[k] = 0.0
        while time < step_end:
            while i + 1 < len(times) and times[i + 1] <= time:
                i += 1
            until = min(step_end, times[i + 1]) if i + 1 < len(times) else step_end
            for c in range(width):
                out[k, c] += rows[i, c] * ((until - time) / (step_end - step_start))
            longest_hold = max(longest_hold, until - times[i])
            time = until
    return longest_hold


@kernel("b1(f8[:], f8)")
def all_within(values: Floats, limit: float) -> bool:
    """Whether every value's magnitude is below ``limit``. False if any value is NaN."""
    for value in values:  # noqa: SIM110 (numba compiles no generator expression)
        if not abs(value) < limit:
            return False
    return True


@kernel("f8[:, ::1](f8[:, :], i8[:])")
def take_columns(rows: Floats, columns: Ints) -> Floats:
    """A copy of ``rows[:, columns]``, with NaN wherever the column index is -1."""
    out = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        for c, column in enumerate(columns):
            out[i, c] = rows[i, column] if column >= 0 else np.nan
    return out
