"""Building a policy's inputs, and turning its action into a command."""

import math

import numpy as np

from gap_monitor.utils.jit import Flags, Floats, Ints, kernel
from gap_monitor.utils.rotations import from_angles, inverse, rotated

#: After the state, the goal and the last action, the sources go on with four vectors along the
#: base's axes, then the gait's phase, a zero and a NaN.
GRAVITY, LINEAR, ANGULAR, WAY, PHASE, ZERO, UNKNOWN, DERIVED = 0, 3, 6, 9, 12, 13, 14, 15
#: In a row of terms, what the network gets as zero whatever its scale, clip or phase.
BLANK = math.inf


@kernel("f8(f8[:], i8)")
def _at(row: Floats, column: int) -> float:
    return float(row[column]) if column >= 0 else 0.0


@kernel("void(f8[:], f8[:], f8[:], f8, i8[:, :], i8[:, :], f8[:, :], f8[:])")
def sense(
    state: Floats,
    goal: Floats,
    action: Floats,
    phase: float,
    base: Ints,
    picks: Ints,
    numbers: Floats,
    out: Floats,
) -> None:
    """One step's terms: ``sources[picks[0]] - sources[picks[1]] - numbers[0]``.

    An entry is BLANK while the goal's norm is below ``numbers[1]``. The rows of ``base`` are the
    columns of orientation, linear and angular velocity, position and the goal's position, then
    whether each of gravity and the two velocities is along the world's axes.
    """
    first = len(state) + len(goal) + len(action)
    sources = np.empty(first + DERIVED)
    sources[: len(state)] = state
    sources[len(state) : len(state) + len(goal)] = goal
    sources[len(state) + len(goal) : first] = action
    derived = sources[first:]
    for axis in range(3):
        derived[GRAVITY + axis] = -1.0 if axis == 2 else 0.0
        derived[LINEAR + axis] = _at(state, base[1, axis])
        derived[ANGULAR + axis] = _at(state, base[2, axis])
        aimed = base[4, axis] >= 0
        derived[WAY + axis] = goal[base[4, axis]] - _at(state, base[3, axis]) if aimed else 0.0
    angles = _at(state, base[0, 0]), _at(state, base[0, 1]), _at(state, base[0, 2])
    to_body = inverse(from_angles(*angles))
    for at in range(0, PHASE, 3):
        if at == WAY or base[5, at // 3]:
            turned = rotated(to_body, (derived[at], derived[at + 1], derived[at + 2]))
            derived[at], derived[at + 1], derived[at + 2] = turned
    derived[PHASE], derived[ZERO], derived[UNKNOWN] = phase, 0.0, math.nan
    norm = math.sqrt((goal * goal).sum())
    for i in range(len(out)):
        value = sources[picks[0, i]] - sources[picks[1, i]] - numbers[0, i]
        out[i] = BLANK if norm < numbers[1, i] else value


#: A controller's memory starts with these, and then its last action. Its history comes last.
GAIT, STEPS, ACTION = range(3)


@kernel("f8[::1](f8[:], f8[:], f8[:], i8[:, :], i8[:, :], f8[:, :], i8, i8, f8, b1)")
def observe(
    memory: Floats,
    state: Floats,
    goal: Floats,
    base: Ints,
    picks: Ints,
    numbers: Floats,
    actions: int,
    depth: int,
    pace: float,
    blank_start: bool,
) -> Floats:
    """A new memory, with one step's terms from ``sense`` added to its ``depth`` rows of history.

    On the first step the older rows are BLANK, or else the same as the newest.
    """
    after, width = memory.copy(), picks.shape[1]
    newest, action = len(memory) - width, memory[ACTION : ACTION + actions]
    sense(state, goal, action, memory[GAIT], base, picks, numbers, after[newest:])
    for i in range(newest - 1, len(memory) - depth * width - 1, -1):
        after[i] = (
            memory[i + width] if memory[STEPS] else BLANK if blank_start else after[i + width]
        )
    after[GAIT], after[STEPS] = (memory[GAIT] + pace) % (2 * math.pi), memory[STEPS] + 1
    return after


@kernel("f8[::1](f8[:], i8[:], b1[:], f8[:, :])")
def assemble(rows: Floats, order: Ints, angles: Flags, shaping: Floats) -> Floats:
    """A network's input, from rows of terms laid end to end.

    For each entry of a row, ``angles`` says whether to take its sine, and the rows of ``shaping``
    give its scale and then the range of the result.
    """
    out = np.empty(len(order))
    for i in range(len(order)):
        value, entry = rows[order[i]], order[i] % len(angles)
        if value == BLANK:
            out[i] = 0.0
            continue
        value = (math.sin(value) if angles[entry] else value) * shaping[0, entry]
        if not math.isnan(value):
            value = min(max(value, shaping[1, entry]), shaping[2, entry])
        out[i] = value
    return out


#: Rows of an action's settings.
SCALE, OFFSET, LEAST_ACTION, MOST_ACTION, LEAST_COMMAND, MOST_COMMAND, LARGEST_STEP = range(7)


@kernel("void(f8[:], f8[:], f8, f8[:, :], f8[:])")
def actuate(
    result: Floats, reference: Floats, smoothing: float, settings: Floats, memory: Floats
) -> None:
    """Put a network's result in the memory: as the clipped action, and after that as the command,
    which replaces the last, and as a row that is 1 where no limit bound the command.
    """
    count = len(result)
    for i in range(count):
        own, at = settings[:, i], ACTION + count + i
        memory[ACTION + i] = action = min(max(result[i], own[LEAST_ACTION]), own[MOST_ACTION])
        wanted = reference[i] + own[OFFSET] + own[SCALE] * action
        command, last = min(max(wanted, own[LEAST_COMMAND]), own[MOST_COMMAND]), memory[at]
        free = command == wanted
        if not math.isnan(last):
            step = (1 - smoothing) * (command - last)
            free &= abs(step) <= own[LARGEST_STEP]
            command = last + min(max(step, -own[LARGEST_STEP]), own[LARGEST_STEP])
        memory[at], memory[at + count] = command, free


@kernel("Tuple((f8[::1], f8, f8, f8))(f8[:], f8[:], f8[:], f8, f8)")
def mismatch(
    sent: Floats, memory: Floats, gains: Floats, tolerance: float, exact: float
) -> tuple[Floats, float, float, float]:
    """The command sent minus the memory's, in units of action; and the largest of that.

    Then, in tolerances: the largest that is left, and the sum of their square roots, which favours
    fitting most actions exactly over fitting all roughly. Unless the fit is ``exact`` as it is, one
    factor on four or more actions is allowed for where that leaves less.
    """
    count = len(sent)
    error, along, squares, largest = np.empty(count), 0.0, 1e-12, 0.0
    for i in range(count):
        error[i] = (sent[i] - memory[ACTION + count + i]) / gains[i]
        along, squares = along + memory[ACTION + i] * error[i], squares + memory[ACTION + i] ** 2
        largest = max(largest, abs(error[i]))
    best = (math.inf, math.nan, math.nan)
    for factor in (0.0, along / squares):
        total = most = roots = 0.0
        for i in range(count):
            left = abs(error[i] - factor * memory[ACTION + i]) / tolerance
            total, most, roots = total + left, max(most, left), roots + math.sqrt(left)
        best = (total, most, roots) if total < best[0] else best
        if most < exact or count < 4:
            break
    return error, largest, best[1], best[2]
