"""How far each joint went, by its position and by its velocity."""

import math

from gap_monitor.core.jit import Floats, Ints, kernel

MOVED, INTEGRAL, VARIED = range(3)
TRAVEL_ROWS = 3


@kernel("void(i8[:], f8[:, :], i8[:], i8[:], f8[:, :], f8[:, :])")
def travel(
    times: Ints, rows: Floats, positions: Ints, velocities: Ints, last: Floats, sums: Floats
) -> None:
    """Add rows to ``sums``. ``last`` carries each joint's previous time, position and velocity."""
    for i in range(len(times)):
        for j in range(len(positions)):
            position, velocity = rows[i, positions[j]], rows[i, velocities[j]]
            if math.isnan(position) or math.isnan(velocity):
                continue
            if not math.isnan(last[0, j]):
                sums[MOVED, j] += position - last[1, j]
                sums[VARIED, j] += abs(position - last[1, j])
                sums[INTEGRAL, j] += 0.5 * (velocity + last[2, j]) * (times[i] - last[0, j]) * 1e-9
            last[0, j], last[1, j], last[2, j] = times[i], position, velocity
