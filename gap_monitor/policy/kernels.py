"""Compiled parts of a policy step: building the inputs, and turning the action into a command.

Every entry of an observation is one *source* minus another, minus a constant. The sources are the
state, the goal, the last action and some derived values, end to end. ``terms`` says which sources
each kind of term picks, and ``memory`` describes the controller's memory.
"""

import math

import numpy as np

from gap_monitor.utils.jit import Flags, Floats, Ints, inner_kernel, kernel
from gap_monitor.utils.rotations import from_angles, inverse, rotated

# Offsets among the derived sources. The first four are 3-vectors along the base's axes.
GRAVITY = 0
LINEAR_VELOCITY = 3
ANGULAR_VELOCITY = 6
TO_GOAL = 9  # From the base to the goal's position.
PHASE = 12  # The gait's phase, in rad.
ZERO = 13
UNKNOWN = 14  # NaN.
DERIVED_SOURCES = 15

# Rows of the (6, 3) table that describes the base. The first five hold columns of the state or the
# goal, with -1 for a signal that does not exist.
BASE_ORIENTATION = 0
BASE_LINEAR_VELOCITY = 1
BASE_ANGULAR_VELOCITY = 2
BASE_POSITION = 3
BASE_GOAL_POSITION = 4
BASE_IN_WORLD = 5  # Whether gravity and each of the two velocities is along the world's axes.

# Rows of the (2, entries) table of sources.
ADDED = 0
SUBTRACTED = 1

# Rows of the (2, entries) table of constants.
TERM_OFFSET = 0
MIN_GOAL_NORM = 1  # While the goal's norm is below this, the entry is BLANK.

# Rows of the (3, entries) table that shapes the entries into inputs. The limits apply last.
INPUT_SCALE = 0
MIN_INPUT = 1
MAX_INPUT = 2

# Rows of the (7, actions) table that turns actions into commands.
ACTION_SCALE = 0
ACTION_OFFSET = 1
MIN_ACTION = 2
MAX_ACTION = 3
MIN_COMMAND = 4
MAX_COMMAND = 5
MAX_COMMAND_STEP = 6

# The first entries of a controller's memory.
GAIT_PHASE = 0
STEP_COUNT = 1
FIRST_ACTION = 2

#: Marks an entry that the network gets as zero, whatever its scale, clip or phase.
BLANK = math.inf
#: ``mismatch`` fits a common scale factor only to at least this many actions. With fewer, the
#: factor would too easily make a wrong sample fit by chance.
MIN_ACTIONS_FOR_FACTOR = 4


@inner_kernel
def _value_or_zero(row: Floats, column: int) -> float:
    return float(row[column]) if column >= 0 else 0.0


@inner_kernel
def _derive_sources(state: Floats, goal: Floats, phase: float, base: Ints, out: Floats) -> None:
    """Write the derived sources to ``out`` (DERIVED_SOURCES,)."""
    for axis in range(3):
        out[GRAVITY + axis] = -1.0 if axis == 2 else 0.0
        out[LINEAR_VELOCITY + axis] = _value_or_zero(state, base[BASE_LINEAR_VELOCITY, axis])
        out[ANGULAR_VELOCITY + axis] = _value_or_zero(state, base[BASE_ANGULAR_VELOCITY, axis])
        goal_column = base[BASE_GOAL_POSITION, axis]
        position = _value_or_zero(state, base[BASE_POSITION, axis])
        out[TO_GOAL + axis] = goal[goal_column] - position if goal_column >= 0 else 0.0

    roll = _value_or_zero(state, base[BASE_ORIENTATION, 0])
    pitch = _value_or_zero(state, base[BASE_ORIENTATION, 1])
    yaw = _value_or_zero(state, base[BASE_ORIENTATION, 2])
    world_to_base = inverse(from_angles(roll, pitch, yaw))
    for start in (GRAVITY, LINEAR_VELOCITY, ANGULAR_VELOCITY, TO_GOAL):
        if start == TO_GOAL or base[BASE_IN_WORLD, start // 3]:
            vector = out[start], out[start + 1], out[start + 2]
            out[start], out[start + 1], out[start + 2] = rotated(world_to_base, vector)

    out[PHASE] = phase
    out[ZERO] = 0.0
    out[UNKNOWN] = math.nan


@inner_kernel
def _all_sources(state: Floats, goal: Floats, action: Floats, phase: float, base: Ints) -> Floats:
    action_start = len(state) + len(goal)
    derived_start = action_start + len(action)
    sources = np.empty(derived_start + DERIVED_SOURCES)
    sources[: len(state)] = state
    sources[len(state) : action_start] = goal
    sources[action_start:derived_start] = action
    _derive_sources(state, goal, phase, base, sources[derived_start:])
    return sources


@kernel("f8[::1](f8[:], f8[:], f8[:], i8[:, :], i8[:, :], f8[:, :], Tuple((i8, i8, f8, b1)))")
def observe(
    memory: Floats,
    state: Floats,
    goal: Floats,
    base: Ints,
    picks: Ints,
    constants: Floats,
    settings: tuple[int, int, float, bool],
) -> Floats:
    """A copy of the memory, with this step's entries as the newest row of its history.

    ``base``, ``picks`` and ``constants`` are the tables of the base, the sources and the constants.
    ``settings`` has the number of actions, the rows of history, the rad by which the gait advances
    in a step, and whether older rows are BLANK on the first step, or else copies of the newest.
    """
    action_count, depth, phase_step, starts_blank = settings
    width = picks.shape[1]
    newest = len(memory) - width
    after = memory.copy()

    action = memory[FIRST_ACTION : FIRST_ACTION + action_count]
    sources = _all_sources(state, goal, action, memory[GAIT_PHASE], base)
    goal_norm = math.sqrt((goal * goal).sum())
    for i in range(width):
        value = sources[picks[ADDED, i]] - sources[picks[SUBTRACTED, i]] - constants[TERM_OFFSET, i]
        after[newest + i] = BLANK if goal_norm < constants[MIN_GOAL_NORM, i] else value

    for i in range(newest - 1, len(memory) - depth * width - 1, -1):
        if memory[STEP_COUNT]:
            after[i] = memory[i + width]
        elif starts_blank:
            after[i] = BLANK
        else:
            after[i] = after[i + width]

    after[GAIT_PHASE] = (memory[GAIT_PHASE] + phase_step) % (2 * math.pi)
    after[STEP_COUNT] = memory[STEP_COUNT] + 1
    return after


@kernel("f8[::1](f8[:], i8[:], b1[:], f8[:, :])")
def assemble(history: Floats, indices: Ints, is_angle: Flags, shaping: Floats) -> Floats:
    """A network's input: the entries of a flattened history at ``indices``, scaled and clipped.

    ``is_angle`` (entries,) marks the entries that are replaced by their sine before scaling.
    """
    out = np.empty(len(indices))
    for i in range(len(indices)):
        value = history[indices[i]]
        entry = indices[i] % len(is_angle)
        if value == BLANK:
            out[i] = 0.0
            continue
        if is_angle[entry]:
            value = math.sin(value)
        value *= shaping[INPUT_SCALE, entry]
        if not math.isnan(value):
            value = min(max(value, shaping[MIN_INPUT, entry]), shaping[MAX_INPUT, entry])
        out[i] = value
    return out


@kernel("void(f8[:], f8[:], f8, f8[:, :], f8[:])")
def actuate(
    output: Floats, reference: Floats, smoothing: float, action_table: Floats, memory: Floats
) -> None:
    """Turn a network's output (actions,) into the memory's action, command and ``unlimited`` flags.

    The command is relative to ``reference`` (actions,). ``smoothing`` is the share of the memory's
    last command that the new one keeps.
    """
    count = len(output)
    for i in range(count):
        table = action_table[:, i]
        command_index = FIRST_ACTION + count + i
        action = min(max(output[i], table[MIN_ACTION]), table[MAX_ACTION])
        target = reference[i] + table[ACTION_OFFSET] + table[ACTION_SCALE] * action
        command = min(max(target, table[MIN_COMMAND]), table[MAX_COMMAND])
        is_unlimited = command == target
        last_command = memory[command_index]
        if not math.isnan(last_command):
            step = (1 - smoothing) * (command - last_command)
            max_step = table[MAX_COMMAND_STEP]
            is_unlimited &= abs(step) <= max_step
            command = last_command + min(max(step, -max_step), max_step)
        memory[FIRST_ACTION + i] = action
        memory[command_index] = command
        memory[command_index + count] = is_unlimited


@inner_kernel
def _residuals(
    error: Floats, action: Floats, factor: float, tolerance: float
) -> tuple[float, float, float]:
    """The sum, maximum and sum of square roots of ``abs(error - factor * action) / tolerance``."""
    total = largest = roots = 0.0
    for i in range(len(error)):
        residual = abs(error[i] - factor * action[i]) / tolerance
        total += residual
        largest = max(largest, residual)
        roots += math.sqrt(residual)
    return total, largest, roots


@kernel("Tuple((f8[::1], f8, f8, f8))(f8[:], f8[:], f8[:], f8, f8)")
def mismatch(
    sent: Floats, memory: Floats, gains: Floats, tolerance: float, exact: float
) -> tuple[Floats, float, float, float]:
    """Compare the command that was sent (actions,) with the memory's.

    ``gains`` (actions,) is the change of command for a unit of action. Returns:

    - the error, sent minus expected, in action units;
    - the largest size of that error;
    - the largest residual, in tolerances;
    - a score, the sum of the residuals' square roots. The roots favour fitting most actions
      exactly over fitting all of them roughly.

    The residuals are the error itself, or what is left of it after one least-squares factor on all
    actions, if that is less. So a robot with a wrong action scale still shows which sample it saw.
    No factor is tried if the error is already below ``exact`` tolerances.
    """
    count = len(sent)
    action = memory[FIRST_ACTION : FIRST_ACTION + count]
    error = np.empty(count)
    correlation = largest_error = 0.0
    action_squares = 1e-12
    for i in range(count):
        error[i] = (sent[i] - memory[FIRST_ACTION + count + i]) / gains[i]
        correlation += action[i] * error[i]
        action_squares += action[i] ** 2
        largest_error = max(largest_error, abs(error[i]))

    best_total = math.inf
    best_largest = best_score = math.nan
    for factor in (0.0, correlation / action_squares):
        total, largest, score = _residuals(error, action, factor, tolerance)
        if total < best_total:
            best_total, best_largest, best_score = total, largest, score
        if largest < exact or count < MIN_ACTIONS_FOR_FACTOR:
            break
    return error, largest_error, best_largest, best_score
