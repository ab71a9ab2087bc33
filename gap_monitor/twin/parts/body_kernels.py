"""Computing a free body's readings from MuJoCo's state, and correcting the state by them.

The readings are those of a sensor frame that is fixed to the body. MuJoCo's qpos (7,) is the body's
position and quaternion. Its qvel (6,) is the linear velocity along the world's axes, and then the
angular velocity along the body's.
"""

import math

from gap_monitor.utils.jit import Floats, inner_kernel, kernel
from gap_monitor.utils.rotations import (
    Quaternion,
    Vector,
    add_rotation,
    from_angles,
    inverse,
    product,
    replace_known,
    rotated,
    to_angles,
    vector_at,
)

# Where each vector starts in a body's readings.
POSITION_XYZ = 0  # m.
ANGLES = 3  # rad: roll, pitch and yaw. In an error, a rotation vector along the sensor's axes.
LINEAR_VELOCITY = 6  # m/s.
ANGULAR_VELOCITY = 9  # rad/s.
BODY_CHANNELS = 12

# The entries of a sensor's description.
MOUNT_POSITION = 0  # Three entries, in m: where the sensor is on the body.
MOUNT_QUATERNION = 3  # Four entries: the sensor's orientation on the body.
LINEAR_IN_WORLD = 7  # 1 if its linear velocity is along the world's axes, and 0 if along its own.
ANGULAR_IN_WORLD = 8  # The same for its angular velocity.
SENSOR_SIZE = 9

#: Where the quaternion starts in qpos, and the angular velocity in qvel.
_ROTATION = 3
_ZERO = (0.0, 0.0, 0.0)


@inner_kernel
def _quaternion_at(row: Floats, first: int) -> Quaternion:
    return (row[first], row[first + 1], row[first + 2], row[first + 3])


@inner_kernel
def _cross(a: Vector, b: Vector) -> Vector:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@kernel("void(f8[:, :], f8[:, :], f8[:], f8[:, :])")
def read_body(qpos: Floats, qvel: Floats, sensor: Floats, out: Floats) -> None:
    """The sensor's readings in each state.

    Args:
        qpos: (rows, 7).
        qvel: (rows, 6).
        sensor: (SENSOR_SIZE,).
        out: (rows, BODY_CHANNELS).
    """
    lever = (sensor[MOUNT_POSITION], sensor[MOUNT_POSITION + 1], sensor[MOUNT_POSITION + 2])
    mount = _quaternion_at(sensor, MOUNT_QUATERNION)
    for i in range(len(qpos)):
        body = _quaternion_at(qpos[i], _ROTATION)
        orientation = product(body, mount)
        angles = to_angles(orientation)
        offset = rotated(body, lever)

        body_rates = (qvel[i, _ROTATION], qvel[i, _ROTATION + 1], qvel[i, _ROTATION + 2])
        swing = rotated(body, _cross(body_rates, lever))
        linear = (qvel[i, 0] + swing[0], qvel[i, 1] + swing[1], qvel[i, 2] + swing[2])
        if not sensor[LINEAR_IN_WORLD]:
            linear = rotated(inverse(orientation), linear)
        angular = rotated(body if sensor[ANGULAR_IN_WORLD] else inverse(mount), body_rates)

        for axis in range(3):
            out[i, POSITION_XYZ + axis] = qpos[i, axis] + offset[axis]
            out[i, ANGLES + axis] = angles[axis]
            out[i, LINEAR_VELOCITY + axis] = linear[axis]
            out[i, ANGULAR_VELOCITY + axis] = angular[axis]


@kernel("void(f8[:], f8[:], f8[:], f8[:])")
def rotate_body_error(error: Floats, readings: Floats, sensor: Floats, out: Floats) -> None:
    """Rotate an error in these readings from the sensor's axes to MuJoCo's. NaN stays NaN.

    ``error``, ``readings`` and ``out`` are (BODY_CHANNELS,), and ``sensor`` is (SENSOR_SIZE,).
    """
    mount = _quaternion_at(sensor, MOUNT_QUATERNION)
    orientation = from_angles(readings[ANGLES], readings[ANGLES + 1], readings[ANGLES + 2])
    out[:] = error
    replace_known(out, ANGLES, rotated(mount, vector_at(error, ANGLES, _ZERO)))
    if not sensor[LINEAR_IN_WORLD]:
        linear = vector_at(error, LINEAR_VELOCITY, _ZERO)
        replace_known(out, LINEAR_VELOCITY, rotated(orientation, linear))
    to_body = product(mount, inverse(orientation)) if sensor[ANGULAR_IN_WORLD] else mount
    angular = vector_at(error, ANGULAR_VELOCITY, _ZERO)
    replace_known(out, ANGULAR_VELOCITY, rotated(to_body, angular))


@inner_kernel
def _correct_unmeasured_velocities(qvel: Floats, error: Floats, span: float) -> None:
    """Correct each unmeasured velocity in ``qvel`` (6,) by the pose error divided by ``span`` s.

    ``error`` (BODY_CHANNELS,) is along MuJoCo's axes.
    """
    for dof in range(6):
        drift = error[POSITION_XYZ + dof] / span
        if math.isnan(error[LINEAR_VELOCITY + dof]) and not math.isnan(drift):
            qvel[dof] += drift


@kernel("void(f8[:, :], f8[:, :], f8[:], f8[:], f8, f8[:, :])")
def correct_body(
    qpos: Floats, qvel: Floats, sensor: Floats, error: Floats, span: float, scratch: Floats
) -> None:
    """Change qpos and qvel in place, so that each reading moves by its error.

    Args:
        qpos: (1, 7).
        qvel: (1, 6).
        sensor: (SENSOR_SIZE,).
        error: (BODY_CHANNELS,), NaN where not measured.
        span: s, or NaN; see ``Part.correct``.
        scratch: (3, BODY_CHANNELS) of working memory.
    """
    target, current, change = scratch[0], scratch[1], scratch[2]
    read_body(qpos, qvel, sensor, scratch[:1])
    rotate_body_error(error, target, sensor, change)
    _correct_unmeasured_velocities(qvel[0], change, span)
    body = add_rotation(_quaternion_at(qpos[0], _ROTATION), vector_at(change, ANGLES, _ZERO))
    for i in range(4):
        qpos[0, _ROTATION + i] = body[i]
    target += error

    # A rotation moves a sensor that is off the body's origin, and an angular velocity adds to its
    # linear one. So each vector is read afresh, after those that it depends on have been set.
    for vector in (ANGULAR_VELOCITY, LINEAR_VELOCITY, POSITION_XYZ):
        read_body(qpos, qvel, sensor, scratch[1:2])
        remaining = target - current
        for axis in range(3):
            if math.isnan(remaining[vector + axis]):
                remaining[vector + axis] = 0.0
        rotate_body_error(remaining, current, sensor, change)
        for axis in range(3):
            if vector == POSITION_XYZ:
                qpos[0, axis] += change[axis]
            else:
                qvel[0, vector - LINEAR_VELOCITY + axis] += change[vector + axis]
