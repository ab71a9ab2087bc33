"""The episode evaluator's tick. The robot and the shadow twin both go through it."""

import math

import numpy as np

from gap_monitor.utils.jit import Floats, Ints, kernel

SECONDS, ERROR_SQUARES, ERROR_SECONDS, LAST_ERROR, ENERGY, PEAK_EFFORT, PEAK_SPEED = range(7)
EFFORT_SECONDS, SPEED_SECONDS, ENERGY_SECONDS = range(7, 10)
TOTALS = 10


@kernel("void(f8, f8[:, :], f8[:])")
def evaluate(seconds: float, joints: Floats, totals: Floats) -> None:
    """Add one tick. The rows of ``joints`` are position, velocity, effort and reference.

    NaN marks what a joint does not report, so each total counts its own seconds.
    """
    position, velocity, effort, reference = joints[0], joints[1], joints[2], joints[3]
    squares, power = 0.0, 0.0
    tracked, pushing, moving, working = 0, False, False, False
    for j in range(len(position)):
        error = position[j] - reference[j]
        if not math.isnan(error):
            squares += error * error
            tracked += 1
        if not math.isnan(effort[j]):
            totals[PEAK_EFFORT] = max(totals[PEAK_EFFORT], abs(effort[j]))
            pushing = True
        if not math.isnan(velocity[j]):
            totals[PEAK_SPEED] = max(totals[PEAK_SPEED], abs(velocity[j]))
            moving = True
        if not math.isnan(effort[j] * velocity[j]):
            power += abs(effort[j] * velocity[j])
            working = True
    totals[SECONDS] += seconds
    totals[ENERGY] += power * seconds
    totals[EFFORT_SECONDS] += seconds * pushing
    totals[SPEED_SECONDS] += seconds * moving
    totals[ENERGY_SECONDS] += seconds * working
    if tracked:
        totals[ERROR_SQUARES] += squares / tracked * seconds
        totals[ERROR_SECONDS] += seconds
        totals[LAST_ERROR] = math.sqrt(squares / tracked)


@kernel("void(f8, f8[:, :, :], f8[:, :])")
def track(seconds: float, vectors: Floats, totals: Floats) -> None:
    """Add one tick of vectors, shaped (measured and reference, vector, axis).

    The rows of ``totals`` are each one's integral of squared distance, and its seconds.
    """
    for v in range(vectors.shape[1]):
        squares, known = 0.0, False
        for axis in range(vectors.shape[2]):
            error = vectors[0, v, axis] - vectors[1, v, axis]
            if not math.isnan(error):
                squares, known = squares + error * error, True
        totals[0, v] += squares * seconds
        totals[1, v] += known * seconds


@kernel("void(f8, f8[:], i8[:], f8[:, :], f8[:])")
def saturate(seconds: float, row: Floats, columns: Ints, limits: Floats, totals: Floats) -> None:
    """Add one tick to the seconds with any column at a limit, and to those with any known."""
    reached = known = False
    for i, column in enumerate(columns):
        known |= not math.isnan(row[column])
        reached |= row[column] <= limits[0, i] or row[column] >= limits[1, i]
    totals[0] += seconds * reached
    totals[1] += seconds * known


SEEN, DUE, CHANGED, STEPS, JERK_SQUARES = range(5)
CLOCK = 5


@kernel("void(f8[:], f8[:, :], f8[:], i8[:], f8)")
def _add_action(action: Floats, last: Floats, clock: Floats, columns: Ints, period: float) -> None:
    for column in columns:
        third = action[column] - 3 * last[0, column] + 3 * last[1, column] - last[2, column]
        if clock[STEPS] >= 3:
            clock[JERK_SQUARES] += (third / period**3) ** 2 / len(columns)
        last[2, column], last[1, column] = last[1, column], last[0, column]
        last[0, column] = action[column]
    clock[STEPS] += 1
    clock[DUE] += period


@kernel("void(i8, i8[:], f8[:, :], i8[:], f8, f8[:, :], f8[:])")
def jerk(
    now: int, times: Ints, rows: Floats, columns: Ints, period: float, last: Floats, clock: Floats
) -> None:
    """Take one action for each period from the commands that are newer than ``clock[SEEN]``.

    The periods follow the commands' changes, not the ticks: a tick that caught one action twice
    and the next not at all would look like a jolt. Times are ns; ``period`` and ``clock`` are s.
    ``last`` has the three last actions, newest first, and then the last command.
    """
    for i in range(len(times)):
        time = times[i] * 1e-9
        if clock[STEPS] and time <= clock[SEEN]:
            continue
        clock[SEEN], changed = time, not clock[STEPS]
        for column in columns:
            changed |= rows[i, column] != last[3, column]
        if not changed:
            continue
        if not clock[STEPS]:
            clock[DUE] = clock[CHANGED] = time
        while time >= clock[DUE] + period / 2:
            _add_action(last[3], last, clock, columns, period)
        if time >= clock[DUE] - period / 2:
            if time - clock[CHANGED] > period / 2:
                clock[DUE] += 0.2 * (time - clock[DUE])
            _add_action(rows[i], last, clock, columns, period)
        clock[CHANGED], last[3] = time, rows[i]
    while clock[STEPS] and now * 1e-9 >= clock[DUE] + 2 * period:
        _add_action(last[3], last, clock, columns, period)


@kernel("f8[::1](f8, f8[:], f8[:], i8[:, :, :], b1[:], i8[:, :, :], f8[:], f8[:, :])")
def score(
    seconds: float,
    given: Floats,
    like: Floats,
    joints: Ints,
    wraps: Ints,
    base: Ints,
    totals: Floats,
    base_totals: Floats,
) -> Floats:
    """``evaluate`` and ``track`` on a row, of which is returned what ``like`` has too.

    ``joints[0]`` has the columns of ``evaluate``'s rows, and ``joints[1]`` those to take where
    ``like`` lacks the first. ``base`` has the columns of ``track``'s vectors.
    """
    row, values, vectors = np.empty(len(given)), np.empty(joints.shape[1:]), np.empty(base.shape)
    for c in range(len(row)):
        row[c] = given[c] + 0 * like[c]
    for j in range(len(wraps)):
        for q in range(4):
            values[q, j] = row[joints[int(math.isnan(like[joints[0, q, j]])), q, j]]
        turns = np.rint((values[0, j] - values[3, j]) / (2 * math.pi))
        if wraps[j] and abs(turns) > 0:
            values[3, j] += 2 * math.pi * turns
    for v in range(base.shape[1]):
        for axis in range(base.shape[2]):
            vectors[0, v, axis], vectors[1, v, axis] = row[base[0, v, axis]], row[base[1, v, axis]]
    evaluate(seconds, values, totals)
    track(seconds, vectors, base_totals)
    return row
