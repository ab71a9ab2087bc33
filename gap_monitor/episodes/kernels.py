"""Compiled parts of the evaluator's tick. The robot and the shadow twin both go through them.

NaN marks a signal that has no value, so each total counts the seconds that it covers.
"""

import math

import numpy as np

from gap_monitor.utils.jit import Flags, Floats, Ints, inner_kernel, kernel

# Rows of one tick's joint values.
POSITION = 0
VELOCITY = 1
EFFORT = 2
REFERENCE = 3  # The position that the joint should have.
NUM_JOINT_ROWS = 4

# Entries of the joints' totals.
TOTAL_SECONDS = 0
ERROR_SQUARES = 1  # The time integral of the mean squared error of position.
ERROR_SECONDS = 2
LAST_ERROR = 3  # Rms over the joints, on the last tick.
ENERGY = 4  # J
PEAK_EFFORT = 5
PEAK_SPEED = 6
EFFORT_SECONDS = 7
SPEED_SECONDS = 8
ENERGY_SECONDS = 9
NUM_JOINT_TOTALS = 10

# Indices of the rows of ``base_totals`` and of the entries of ``saturation``: a time integral, and
# the seconds that it covers.
INTEGRAL = 0
COVERED_SECONDS = 1

# Entries of the jerk's totals. Times are in s.
LAST_SEEN = 0  # The time of the last command that was taken in.
NEXT_DUE = 1  # When the next action is expected.
LAST_CHANGED = 2
ACTION_COUNT = 3
JERK_SQUARES = 4  # The sum over actions of the mean squared third derivative.
NUM_JERK_TOTALS = 5

#: Jerk is a third difference, which needs this many earlier actions. They are the first rows of
#: ``recent_actions``, newest first.
JERK_ORDER = 3
LAST_COMMAND = 3  # The row of ``recent_actions`` that holds the last command that was seen.
NUM_JERK_ROWS = 4
#: The fraction of an action's lateness by which the expected time of the next action is shifted.
#: This follows a controller's drifting clock, and smooths its jitter.
CLOCK_GAIN = 0.2
#: An action that is this many control periods overdue is taken to be a repeat of the last action.
#: Until then it may still be on its way.
REPEAT_AFTER_PERIODS = 2


@inner_kernel
def add_joint_totals(seconds: float, joints: Floats, totals: Floats) -> None:
    """Add one tick of ``joints`` (NUM_JOINT_ROWS, joints) to ``totals`` (NUM_JOINT_TOTALS,)."""
    squares = power = 0.0
    tracked_count = 0
    has_effort = has_velocity = has_power = False
    for j in range(joints.shape[1]):
        error = joints[POSITION, j] - joints[REFERENCE, j]
        velocity, effort = joints[VELOCITY, j], joints[EFFORT, j]
        if not math.isnan(error):
            squares += error * error
            tracked_count += 1
        if not math.isnan(effort):
            totals[PEAK_EFFORT] = max(totals[PEAK_EFFORT], abs(effort))
            has_effort = True
        if not math.isnan(velocity):
            totals[PEAK_SPEED] = max(totals[PEAK_SPEED], abs(velocity))
            has_velocity = True
        if not math.isnan(effort * velocity):
            power += abs(effort * velocity)
            has_power = True

    totals[TOTAL_SECONDS] += seconds
    if has_effort:
        totals[EFFORT_SECONDS] += seconds
    if has_velocity:
        totals[SPEED_SECONDS] += seconds
    if has_power:
        totals[ENERGY] += power * seconds
        totals[ENERGY_SECONDS] += seconds
    if tracked_count:
        totals[ERROR_SQUARES] += squares / tracked_count * seconds
        totals[ERROR_SECONDS] += seconds
        totals[LAST_ERROR] = math.sqrt(squares / tracked_count)


@inner_kernel
def add_vector_errors(seconds: float, vectors: Floats, totals: Floats) -> None:
    """Add one tick's squared distances to ``totals`` (2, vectors).

    ``vectors`` is (2, vectors, axes): the measured ones, and then their references.
    """
    for v in range(vectors.shape[1]):
        squares = 0.0
        is_known = False
        for axis in range(vectors.shape[2]):
            error = vectors[0, v, axis] - vectors[1, v, axis]
            if not math.isnan(error):
                squares += error * error
                is_known = True
        if is_known:
            totals[INTEGRAL, v] += squares * seconds
            totals[COVERED_SECONDS, v] += seconds


@kernel("f8[::1](f8, f8[:], f8[:], i8[:, :, :], b1[:], i8[:, :, :], f8[:], f8[:, :])")
def add_tick(
    seconds: float,
    signals: Floats,
    real: Floats,
    joint_columns: Ints,
    wraps: Flags,
    base_columns: Ints,
    joint_totals: Floats,
    base_totals: Floats,
) -> Floats:
    """Add one tick of the robot's or of the twin's ``signals`` to its totals.

    ``real`` is the robot's row on the same tick. Both are judged only on what the robot measures,
    so the row that is added, and returned, has NaN wherever ``real`` has no value.

    ``joint_columns`` is (2, NUM_JOINT_ROWS, joints): the columns to take, and then those to take
    where ``real`` lacks the first. ``wraps`` (joints,) marks continuous joints, whose error is the
    short way round. ``base_columns`` has the columns of ``add_vector_errors``'s vectors.
    """
    row = np.empty(len(signals))
    for column in range(len(row)):
        row[column] = signals[column] if math.isfinite(real[column]) else math.nan

    joints = np.empty(joint_columns.shape[1:])
    for j in range(len(wraps)):
        for quantity in range(NUM_JOINT_ROWS):
            preferred, fallback = joint_columns[0, quantity, j], joint_columns[1, quantity, j]
            joints[quantity, j] = row[fallback if math.isnan(real[preferred]) else preferred]
        revolutions = np.rint((joints[POSITION, j] - joints[REFERENCE, j]) / (2 * math.pi))
        if wraps[j] and abs(revolutions) > 0:
            joints[REFERENCE, j] += 2 * math.pi * revolutions
    add_joint_totals(seconds, joints, joint_totals)

    vectors = np.empty(base_columns.shape)
    for v in range(base_columns.shape[1]):
        for axis in range(base_columns.shape[2]):
            vectors[0, v, axis] = row[base_columns[0, v, axis]]
            vectors[1, v, axis] = row[base_columns[1, v, axis]]
    add_vector_errors(seconds, vectors, base_totals)
    return row


@kernel("void(f8, f8[:], i8[:], f8[:, :], f8[:])")
def add_saturation(
    seconds: float, row: Floats, columns: Ints, limits: Floats, totals: Floats
) -> None:
    """Add a tick to the saturated time in ``totals`` if any of ``columns`` is at a limit.

    ``limits`` is (2, columns): the low limits, and then the high limits.
    """
    is_saturated = is_known = False
    for i, column in enumerate(columns):
        is_known |= not math.isnan(row[column])
        is_saturated |= row[column] <= limits[0, i] or row[column] >= limits[1, i]
    if is_saturated:
        totals[INTEGRAL] += seconds
    if is_known:
        totals[COVERED_SECONDS] += seconds


@inner_kernel
def _add_action(
    action: Floats, recent: Floats, totals: Floats, columns: Ints, period: float
) -> None:
    """Add one action's squared jerk to ``totals``, and shift the action into ``recent``."""
    for c in columns:
        third_difference = action[c] - 3 * recent[0, c] + 3 * recent[1, c] - recent[2, c]
        if totals[ACTION_COUNT] >= JERK_ORDER:
            totals[JERK_SQUARES] += (third_difference / period**3) ** 2 / len(columns)
        recent[2, c] = recent[1, c]
        recent[1, c] = recent[0, c]
        recent[0, c] = action[c]
    totals[ACTION_COUNT] += 1
    totals[NEXT_DUE] += period


@kernel("void(i8, i8[:], f8[:, :], i8[:], f8, f8[:, :], f8[:])")
def add_jerk(
    now: int,
    times: Ints,
    commands: Floats,
    columns: Ints,
    period: float,
    recent: Floats,
    totals: Floats,
) -> None:
    """Add the jerk of new ``commands`` to ``totals``, resampled to one action per ``period`` (s).

    The sampling times follow the changes of the commands, not the monitor's ticks: ticks that
    caught one action twice and the next not at all would look like a jerk. ``now`` and ``times``
    are in ns. ``columns`` are the commands that the policy decides, and ``recent`` is
    (NUM_JERK_ROWS, commands).
    """
    for i in range(len(times)):
        time = times[i] * 1e-9
        is_first = totals[ACTION_COUNT] == 0
        if not is_first and time <= totals[LAST_SEEN]:
            continue
        totals[LAST_SEEN] = time
        has_changed = is_first
        for c in columns:
            has_changed |= commands[i, c] != recent[LAST_COMMAND, c]
        if not has_changed:
            continue
        if is_first:
            totals[NEXT_DUE] = totals[LAST_CHANGED] = time

        while time >= totals[NEXT_DUE] + period / 2:  # The periods in which nothing changed.
            _add_action(recent[LAST_COMMAND], recent, totals, columns, period)
        if time >= totals[NEXT_DUE] - period / 2:
            if time - totals[LAST_CHANGED] > period / 2:
                totals[NEXT_DUE] += CLOCK_GAIN * (time - totals[NEXT_DUE])
            _add_action(commands[i], recent, totals, columns, period)
        totals[LAST_CHANGED] = time
        recent[LAST_COMMAND] = commands[i]

    while totals[ACTION_COUNT] and now * 1e-9 >= totals[NEXT_DUE] + REPEAT_AFTER_PERIODS * period:
        _add_action(recent[LAST_COMMAND], recent, totals, columns, period)
