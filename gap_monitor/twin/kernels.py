"""The step twin's work around MuJoCo, in a few calls: on cold caches, each NumPy call is dear."""

import math

import numpy as np

from gap_monitor.signals.kernels import hold_with_times
from gap_monitor.twin.residuals import (
    ACTUATOR_EFFORT,
    CONTEXT,
    EFFORT,
    FORCE,
    MEAN_RESIDUAL,
    OBSERVED,
    POSITION,
    PREDICTED,
    RESIDUAL,
    ROUGHNESS,
    VELOCITY,
    compare,
    roughness,
)
from gap_monitor.utils.jit import Floats, Ints, kernel
from gap_monitor.utils.rotations import relate


@kernel("void(f8[:], f8[:])")
def copy_row(row: Floats, out: Floats) -> None:
    """As ``out[:] = row``, which takes seconds to compile."""
    for c in range(len(row)):
        out[c] = row[c]


@kernel("f8[:, ::1](i8[:], f8[:, :], i8[:], i8[:], i8, f8[:, :], f8[:], f8[:], i8[:])")
def take_readings(
    times: Ints,
    given: Floats,
    kinds: Ints,
    ignored: Ints,
    oldest: int,
    last: Floats,
    rough: Floats,
    held: Floats,
    held_at: Ints,
) -> Floats:
    """A frame's rows without the ``ignored`` columns, after ``roughness`` and ``hold_with_times``.

    A held reading from before ``oldest`` is forgotten, unless it is context.
    """
    rows = np.empty(given.shape)
    for i in range(len(rows)):
        copy_row(given[i], rows[i])
        for c in ignored:
            rows[i, c] = math.nan
    roughness(rows, last, rough)
    hold_with_times(times, rows, held, held_at)
    for c in range(len(held)):
        if kinds[c] != CONTEXT and held_at[c] < oldest:
            held[c] = math.nan
    return rows


@kernel("i8(i8[:], i8, i8)")
def nearest(times: Ints, time: int, slack: int) -> int:
    """The first of those nearest to ``time``; -1 if none is within ``slack``."""
    found, apart = -1, slack + 1
    for i in range(len(times)):
        if abs(times[i] - time) < apart:
            found, apart = i, abs(times[i] - time)
    return found


@kernel(f"void(i8[:], f8[:, :], i8, i8, f8[:, :], f8[:], f8[:], {'i8[:], ' * 4}i8, f8[:, :])")
def compare_tick(
    times: Ints,
    rows: Floats,
    start: int,
    end: int,
    path: Floats,
    before: Floats,
    held: Floats,
    held_at: Ints,
    kinds: Ints,
    orientations: Ints,
    continuous: Ints,
    window: int,
    out: Floats,
) -> None:
    """``compare``, with angles as ``relate`` has them, and no context.

    A slow channel is compared on its newest reading since ``start``, in whichever frame that came.
    """
    channels, first = len(held), len(path) + 1
    pile = np.empty((first + channels + len(rows), channels))
    moments, count, last = np.empty(channels + len(rows), np.int64), 0, start
    while last < times[0]:
        after, last = last, times[0]
        for c in range(channels):
            if kinds[c] != CONTEXT and after < held_at[c] < last:
                last = held_at[c]
        if last < times[0]:
            for c in range(channels):
                pile[first + count, c] = held[c] if held_at[c] == last else math.nan
            moments[count], count = last, count + 1
    for i in range(len(rows)):
        copy_row(rows[i], pile[first + count])
        moments[count], count = times[i], count + 1
    for i in range(len(path)):
        copy_row(path[i], pile[i])
    copy_row(before, pile[len(path)])
    relate(pile[: first + count], path[-1], orientations, continuous)
    related, seen = pile[: len(path)], pile[first : first + count]
    compare(moments[:count], seen, start, end, related, pile[len(path)], window, out)
    for c in range(channels):
        if kinds[c] == CONTEXT:
            for row in range(len(out)):
                out[row, c] = math.nan
        elif not math.isnan(out[RESIDUAL, c]):
            out[OBSERVED, c] = held[c]
            out[PREDICTED, c] += path[-1, c] - related[-1, c]


@kernel("UniTuple(b1, 2)(f8[:, :], f8[:], i8[:], i8[:], i8, f8[:, :])")
def split_errors(
    comparison: Floats, before: Floats, kinds: Ints, held_at: Ints, since: int, out: Floats
) -> tuple[bool, bool]:
    """The rows of ``out`` get the twin's errors, and those of channels that had no reading before.

    The latter are no errors of the twin's, so leave the comparison, as do readings from before
    ``since``. Returns whether there are such channels, and whether anything is left.
    """
    any_new = any_left = False
    for c in range(len(before)):
        # Effort is predicted only for the end of the horizon, so is not averaged.
        error = comparison[RESIDUAL if kinds[c] == EFFORT else MEAN_RESIDUAL, c]
        new = math.isnan(before[c]) and not math.isnan(error)
        out[0, c], out[1, c] = (math.nan, error) if new else (error, math.nan)
        if new or held_at[c] < since:
            for row in range(len(comparison)):
                comparison[row, c] = math.nan
        any_new |= new
        any_left |= not math.isnan(comparison[RESIDUAL, c])
    return any_new, any_left


@kernel("void(f8[:], f8[:], f8[:], f8[:], f8[:], f8, f8[:, :], f8[:, :])")
def mean_motion(
    speeds_then: Floats,
    speeds_now: Floats,
    then: Floats,
    now: Floats,
    added: Floats,
    span: float,
    inertia: Floats,
    motion: Floats,
) -> None:
    """The ``inertia`` and ``motion`` of ``as_forces``, given the effort ``added`` over the span.

    ``then`` and ``now`` each hold the mass matrix and then the load; the first may be NaN.
    Averaging both ends matters on fast swings, where inertia changes within a horizon.
    """
    size, known = len(inertia), not math.isnan(then[0])
    for i in range(len(now)):
        mean = 0.5 * (then[i] + now[i]) if known else now[i]
        if i < size * size:
            inertia[i // size, i % size] = mean
        else:
            d = i - size * size
            motion[0, d], motion[1, d] = speeds_then[d], speeds_now[d]
            motion[2, d], motion[3, d] = mean, added[d] / span


@kernel("void(f8[:], f8[:], i8[:], i8[:], b1[:], f8[:, :])")
def finish_features(
    rough: Floats, effort: Floats, kinds: Ints, dofs: Ints, unjudged: Ints, out: Floats
) -> None:
    """Add what ``as_forces`` leaves open. ``effort`` covers only the simulated dofs."""
    for c in range(len(out)):
        out[c, ROUGHNESS] = rough[c]
        if kinds[c] != CONTEXT and dofs[c] < len(effort):
            out[c, ACTUATOR_EFFORT] = effort[dofs[c]]
        if unjudged[c]:
            out[c, FORCE] = math.nan


@kernel("void(f8[:, :], f8[:], i8[:, :], f8[:, :])")
def read_joints(states: Floats, effort: Floats, places: Ints, out: Floats) -> None:
    """A row of ``places`` has a joint's position and velocity in a state, and its dof."""
    for i in range(len(states)):
        for j in range(len(places)):
            out[i, 3 * j + POSITION] = states[i, places[j, POSITION]]
            out[i, 3 * j + VELOCITY] = states[i, places[j, VELOCITY]]
            out[i, 3 * j + EFFORT] = effort[places[j, EFFORT]]


@kernel("void(f8[:], f8[:], i8[:, :], f8)")
def correct_joints(state: Floats, error: Floats, places: Ints, span: float) -> None:
    for j in range(len(places)):
        position, velocity = error[3 * j + POSITION], error[3 * j + VELOCITY]
        velocity = position / span if math.isnan(velocity) else velocity
        state[places[j, POSITION]] += 0.0 if math.isnan(position) else position
        state[places[j, VELOCITY]] += 0.0 if math.isnan(velocity) else velocity


@kernel("f8[:, ::1](f8[:, :], f8[:, :], f8[:], i8[:], f8[:, :], i8[:], f8[:])")
def servo_controls(
    commands: Floats,
    limits: Floats,
    gains: Floats,
    pd: Ints,
    factors: Floats,
    slots: Ints,
    idle: Floats,
) -> Floats:
    """For each row of commands, ``idle`` with each servo's control in its slot.

    After a target for each servo, a row has the velocity, effort, kp and kd of those in ``pd``.
    The rows of ``factors`` scale kp, kd and that effort.
    """
    out, count, extras = np.empty((len(commands), len(idle))), len(gains), len(pd)
    for i in range(len(commands)):
        row, k = commands[i], 0
        copy_row(idle, out[i])
        for j in range(count):
            target = limits[0, j] if row[j] < limits[0, j] else row[j]
            target = limits[1, j] if target > limits[1, j] else target
            out[i, slots[j]] = target * gains[j]
            if k < extras and pd[k] == j:
                at, k = count + k, k + 1
                kp, kd = row[at + 2 * extras] * factors[0, j], row[at + 3 * extras] * factors[1, j]
                out[i, slots[j]] = kp * target + kd * row[at] + row[at + extras] * factors[2, j]
    return out
