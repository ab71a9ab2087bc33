"""Building a policy's inputs, and turning its action into a command."""

import math

import numpy as np

from gap_monitor.core.jit import Floats, Ints, kernel
from gap_monitor.core.rotations import from_angles, inverse, rotated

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


@kernel("void(f8[:], i8[:], b1[:], f8[:, :], f8[:])")
def assemble(rows: Floats, order: Ints, angles: Ints, shaping: Floats, out: Floats) -> None:
    """A network's input, from rows of terms laid end to end.

    For each entry of a row, ``angles`` says whether to take its sine, and the rows of ``shaping``
    give its scale and then the range of the result.
    """
    for i in range(len(order)):
        value, entry = rows[order[i]], order[i] % len(angles)
        if value == BLANK:
            out[i] = 0.0
            continue
        value = (math.sin(value) if angles[entry] else value) * shaping[0, entry]
        if not math.isnan(value):
            value = min(max(value, shaping[1, entry]), shaping[2, entry])
        out[i] = value


#: Rows of an action's settings.
SCALE, OFFSET, LEAST_ACTION, MOST_ACTION, LEAST_COMMAND, MOST_COMMAND, LARGEST_STEP = range(7)


@kernel("void(f8[:], f8[:], f8[:], f8, f8[:, :], f8[:], f8[:])")
def actuate(
    action: Floats,
    reference: Floats,
    last: Floats,
    smoothing: float,
    settings: Floats,
    command: Floats,
    free: Floats,
) -> None:
    """Clip ``action`` in place, and give its command. ``free`` is 1 where no limit bound that."""
    for i in range(len(action)):
        own = settings[:, i]
        action[i] = min(max(action[i], own[LEAST_ACTION]), own[MOST_ACTION])
        wanted = reference[i] + own[OFFSET] + own[SCALE] * action[i]
        command[i] = min(max(wanted, own[LEAST_COMMAND]), own[MOST_COMMAND])
        free[i] = command[i] == wanted
        if not math.isnan(last[i]):
            step = (1 - smoothing) * (command[i] - last[i])
            free[i] *= abs(step) <= own[LARGEST_STEP]
            command[i] = last[i] + min(max(step, -own[LARGEST_STEP]), own[LARGEST_STEP])
