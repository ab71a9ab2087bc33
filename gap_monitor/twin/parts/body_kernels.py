"""A free body's readings, from and into MuJoCo's state.

Its twelve readings are position, orientation, linear and angular velocity of a frame fixed to it.
``frame`` holds that frame's position and quaternion on the body, then whether the linear and the
angular velocity are along the world's axes. MuJoCo keeps the first in the world's and the second in
the body's.
"""

import math

from gap_monitor.utils.jit import Floats, kernel
from gap_monitor.utils.rotations import (
    filled,
    from_angles,
    inverse,
    product,
    replace_known,
    rotated,
    to_angles,
    turned,
)

PLACE, ANGLES, LINEAR, ANGULAR = 0, 3, 6, 9
WORLD_LINEAR, WORLD_ANGULAR = 7, 8
ZERO = (0.0, 0.0, 0.0)


@kernel("void(f8[:, :], f8[:, :], f8[:], f8[:, :])")
def read_body(poses: Floats, speeds: Floats, frame: Floats, out: Floats) -> None:
    """The readings for each row of qpos and qvel."""
    x, y, z = frame[0], frame[1], frame[2]
    mount = (frame[3], frame[4], frame[5], frame[6])
    for i in range(len(poses)):
        body = (poses[i, 3], poses[i, 4], poses[i, 5], poses[i, 6])
        own, spin = product(body, mount), (speeds[i, 3], speeds[i, 4], speeds[i, 5])
        arm, angles = rotated(body, (x, y, z)), to_angles(own)
        swing = rotated(
            body,
            (spin[1] * z - spin[2] * y, spin[2] * x - spin[0] * z, spin[0] * y - spin[1] * x),
        )
        linear = (speeds[i, 0] + swing[0], speeds[i, 1] + swing[1], speeds[i, 2] + swing[2])
        if not frame[WORLD_LINEAR]:
            linear = rotated(inverse(own), linear)
        angular = rotated(body if frame[WORLD_ANGULAR] else inverse(mount), spin)
        for axis in range(3):
            out[i, PLACE + axis] = poses[i, axis] + arm[axis]
            out[i, ANGLES + axis] = angles[axis]
            out[i, LINEAR + axis] = linear[axis]
            out[i, ANGULAR + axis] = angular[axis]


@kernel("void(f8[:], f8[:], f8[:], f8[:])")
def align_body(error: Floats, readings: Floats, frame: Floats, out: Floats) -> None:
    """The twelve errors along MuJoCo's axes. What is NaN stays so."""
    mount = (frame[3], frame[4], frame[5], frame[6])
    own = from_angles(readings[ANGLES], readings[ANGLES + 1], readings[ANGLES + 2])
    out[:] = error
    replace_known(out, ANGLES, rotated(mount, filled(error, ANGLES, ZERO)))
    if not frame[WORLD_LINEAR]:
        replace_known(out, LINEAR, rotated(own, filled(error, LINEAR, ZERO)))
    to_body = product(mount, inverse(own)) if frame[WORLD_ANGULAR] else mount
    replace_known(out, ANGULAR, rotated(to_body, filled(error, ANGULAR, ZERO)))


@kernel("void(f8[:, :], f8[:, :], f8[:], f8[:], f8, f8[:, :])")
def correct_body(
    pose: Floats, speed: Floats, frame: Floats, error: Floats, span: float, scratch: Floats
) -> None:
    """Change one row of qpos and qvel so that each reading moves by its error.

    With a ``span`` that is not NaN, a pose's error also corrects a velocity that has no sensor.
    ``scratch`` needs three rows of twelve.
    """
    wanted, now, change = scratch[0], scratch[1], scratch[2]
    read_body(pose, speed, frame, scratch[:1])
    align_body(error, wanted, frame, change)
    for axis in range(3):
        for at, by in ((LINEAR, PLACE), (ANGULAR, ANGLES)):
            drift = change[by + axis] / span
            if math.isnan(error[at + axis]) and not math.isnan(drift):
                speed[0, at - LINEAR + axis] += drift
    body = turned((pose[0, 3], pose[0, 4], pose[0, 5], pose[0, 6]), filled(change, ANGLES, ZERO))
    for i in range(4):
        pose[0, 3 + i] = body[i]
    wanted += error
    # Turning the body has moved the frame on it, and so does each change of spin.
    for at in (ANGULAR, LINEAR, PLACE):
        read_body(pose, speed, frame, scratch[1:2])
        left = wanted - now
        for axis in range(3):
            left[at + axis] = 0.0 if math.isnan(left[at + axis]) else left[at + axis]
        align_body(left, now, frame, change)
        for axis in range(3):
            if at == PLACE:
                pose[0, axis] += change[axis]
            else:
                speed[0, at - LINEAR + axis] += change[at + axis]
