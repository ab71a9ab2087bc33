"""How far each joint and the base went, by position and by velocity."""

import math

from gap_monitor.core.jit import Floats, Ints, kernel
from gap_monitor.core.rotations import (
    V,
    Vector,
    filled,
    from_angles,
    inverse,
    rotated,
    turn_between,
    wrapped,
)

MOVED, INTEGRAL, VARIED = range(3)
TRAVEL_ROWS = 3
#: Rows of a body's sums. The first two are about its own axes. AS_BODY and AS_WORLD are the
#: integral of its linear velocity, were that along those axes.
TURNED, SPUN, SHIFTED, AS_BODY, AS_WORLD = range(5)
BODY_ROWS = 5


@kernel("void(i8[:], f8[:, :], i8[:], i8[:], b1[:], f8[:, :], f8[:, :])")
def travel(
    times: Ints,
    rows: Floats,
    positions: Ints,
    velocities: Ints,
    wraps: Ints,
    last: Floats,
    sums: Floats,
) -> None:
    """Add rows to ``sums``. ``last`` carries each joint's previous time, position and velocity."""
    for i in range(len(times)):
        for j in range(len(positions)):
            position, velocity = rows[i, positions[j]], rows[i, velocities[j]]
            if math.isnan(position) or math.isnan(velocity):
                continue
            if not math.isnan(last[0, j]):
                step = position - last[1, j]
                area = 0.5 * (velocity + last[2, j]) * (times[i] - last[0, j]) * 1e-9
                if wraps[j] and (abs(step) > math.pi or (step and abs(area) > math.pi)):
                    step = area + wrapped(step - area)
                sums[MOVED, j] += step
                sums[VARIED, j] += abs(step)
                sums[INTEGRAL, j] += area
            last[0, j], last[1, j], last[2, j] = times[i], position, velocity


@kernel(f"void(f8[:], {V})")
def _add(total: Floats, step: Vector) -> None:
    for axis in range(3):
        total[axis] = step[axis] + (0.0 if math.isnan(total[axis]) else total[axis])


@kernel("void(i8[:], f8[:, :], b1, f8[:, :], f8[:, :])")
def body_travel(times: Ints, rows: Floats, world_spin: bool, last: Floats, sums: Floats) -> None:
    """Add rows of a body's twelve readings to ``sums``, which stay NaN for what has no sensor.

    ``last`` has a row for each of the four vectors: its previous value, and the time of that.
    """
    zero = (0.0, 0.0, 0.0)
    for i in range(len(times)):
        for part in range(4):
            at = 3 * part
            if math.isnan(rows[i, at]) and math.isnan(rows[i, at + 2]):
                continue
            now, before = filled(rows[i], at, zero), filled(last[part], 0, zero)
            seconds = (times[i] - last[part, 3]) * 1e-9
            facing = from_angles(*filled(last[1], 0, zero))
            last[part, 0], last[part, 1], last[part, 2] = now
            last[part, 3] = times[i]
            if math.isnan(seconds):
                continue
            half = seconds / 2
            step = (
                (now[0] + before[0]) * half,
                (now[1] + before[1]) * half,
                (now[2] + before[2]) * half,
            )
            if part == 0:
                row, step = SHIFTED, (now[0] - before[0], now[1] - before[1], now[2] - before[2])
            elif part == 1:
                row, step = (
                    TURNED,
                    turn_between(facing, from_angles(*now)) if now != before else zero,
                )
            elif part == 2:
                row = AS_WORLD
                _add(sums[AS_BODY], rotated(facing, step))
            else:
                row, step = SPUN, rotated(inverse(facing), step) if world_spin else step
            _add(sums[row], step)
