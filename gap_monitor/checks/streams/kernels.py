"""Compiled loops that sum how far joints and the base went, by position and by velocity.

Velocities are integrated by the trapezoidal rule. Times are in ns.
"""

import math

from gap_monitor.utils.jit import Flags, Floats, Ints, kernel
from gap_monitor.utils.rotations import (
    VECTOR,
    Vector,
    from_angles,
    inverse,
    rotated,
    rotation_between,
    vector_at,
    wrapped,
)

#: Rows of the joints' sums, in rad or m. PATH_LENGTH adds up the magnitudes of the steps.
DISPLACEMENT, VELOCITY_INTEGRAL, PATH_LENGTH = range(3)
JOINT_SUMS = 3

#: The base's twelve signals, as four vectors of x, y and z.
BASE_VECTORS = ("position", "orientation", "linear_velocity", "angular_velocity")
POSITION, ORIENTATION, LINEAR_VELOCITY, ANGULAR_VELOCITY = range(4)
#: Rows of the base's sums. The first two are in rad, about the body's axes. The others are in m,
#: along the world's axes. The last two integrate the linear velocity, taking it to be measured in
#: the body frame and in the world frame respectively.
ROTATION, GYRO_INTEGRAL, TRANSLATION, INTEGRAL_IF_BODY_FRAME, INTEGRAL_IF_WORLD_FRAME = range(5)
BASE_SUMS = 5


@kernel("void(i8[:], f8[:, :], i8[:], i8[:], b1[:], f8[:, :], f8[:, :])")
def integrate_joints(
    times: Ints,
    rows: Floats,
    position_columns: Ints,
    velocity_columns: Ints,
    wraps: Flags,
    previous: Floats,
    sums: Floats,
) -> None:
    """Add state rows to ``sums`` (JOINT_SUMS, joints).

    ``previous`` (3, joints) carries each joint's last time, position and velocity over calls.
    ``wraps`` marks the continuous joints, whose whole turns are taken from the velocity.
    """
    for i in range(len(times)):
        for j in range(len(position_columns)):
            position, velocity = rows[i, position_columns[j]], rows[i, velocity_columns[j]]
            if math.isnan(position) or math.isnan(velocity):
                continue
            if not math.isnan(previous[0, j]):
                step = position - previous[1, j]
                area = 0.5 * (velocity + previous[2, j]) * (times[i] - previous[0, j]) * 1e-9
                if wraps[j] and (abs(step) > math.pi or (step and abs(area) > math.pi)):
                    step = area + wrapped(step - area)
                sums[DISPLACEMENT, j] += step
                sums[PATH_LENGTH, j] += abs(step)
                sums[VELOCITY_INTEGRAL, j] += area
            previous[0, j], previous[1, j], previous[2, j] = times[i], position, velocity


@kernel(f"void(f8[:], {VECTOR})")
def _add(total: Floats, step: Vector) -> None:
    """Add ``step`` to ``total`` in place. NaN in ``total`` means that nothing was added yet."""
    for axis in range(3):
        total[axis] = step[axis] + (0.0 if math.isnan(total[axis]) else total[axis])


@kernel("void(i8[:], f8[:, :], b1, f8[:, :], f8[:, :])")
def integrate_base(
    times: Ints, rows: Floats, gyro_in_world: bool, previous: Floats, sums: Floats
) -> None:
    """Add ``rows`` (time, 12) to ``sums`` (BASE_SUMS, 3), which stay NaN for what has no sensor.

    ``previous`` (4, 4) carries each vector's last value, and the time of that, over calls.
    """
    zero = (0.0, 0.0, 0.0)
    for i in range(len(times)):
        for vector in range(4):
            column = 3 * vector
            if math.isnan(rows[i, column]) and math.isnan(rows[i, column + 2]):
                continue
            now, before = vector_at(rows[i], column, zero), vector_at(previous[vector], 0, zero)
            half_step = (times[i] - previous[vector, 3]) * 1e-9 / 2
            attitude = from_angles(*vector_at(previous[ORIENTATION], 0, zero))
            previous[vector, 0], previous[vector, 1], previous[vector, 2] = now
            previous[vector, 3] = times[i]
            if math.isnan(half_step):
                continue
            area = (
                (now[0] + before[0]) * half_step,
                (now[1] + before[1]) * half_step,
                (now[2] + before[2]) * half_step,
            )
            if vector == POSITION:
                _add(
                    sums[TRANSLATION], (now[0] - before[0], now[1] - before[1], now[2] - before[2])
                )
            elif vector == ORIENTATION:
                # Exactly zero for an unchanged reading, which is how a frozen one is recognized.
                rotation = rotation_between(attitude, from_angles(*now)) if now != before else zero
                _add(sums[ROTATION], rotation)
            elif vector == LINEAR_VELOCITY:
                _add(sums[INTEGRAL_IF_BODY_FRAME], rotated(attitude, area))
                _add(sums[INTEGRAL_IF_WORLD_FRAME], area)
            else:
                _add(
                    sums[GYRO_INTEGRAL], rotated(inverse(attitude), area) if gyro_in_world else area
                )
