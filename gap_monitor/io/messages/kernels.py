"""The compiled loop that turns the raw numbers of a message or a CSV row into signals."""

import math

from gap_monitor.utils.jit import Floats, Ints, kernel
from gap_monitor.utils.rotations import to_angles

#: The kind of a row that gives one signal.
SCALAR = 0
#: The kind of the four rows in succession that give a quaternion's w, x, y and z.
QUATERNION = 1
#: A quaternion is a valid orientation only if its squared norm lies between these bounds. Drivers
#: that have no orientation send zeros. The range is wide, so that rounding never leaves it.
MIN_SQUARED_NORM = 0.5
MAX_SQUARED_NORM = 2.0


@kernel("void(f8[:], i8[:, :], f8[:, :], i8[:, :], f8[:])")
def convert(raw: Floats, indices: Ints, weights: Floats, targets: Ints, out: Floats) -> None:
    """Write ``raw[indices[i]] @ weights[i, :-1] + weights[i, -1]`` of each row to ``out``.

    ``indices`` is (rows, terms), ``weights`` one wider, and ``targets`` (rows, 2): the row's kind,
    and its index in ``out`` or -1 for none. A quaternion's first three targets get roll, pitch and
    yaw in rad, or NaN if it is far from unit length. Terms of zero weight are left out, so that a
    NaN on one axis does not spread to the others.
    """
    w = x = y = 0.0
    quaternion_rows = 0
    for i in range(len(indices)):
        value = weights[i, -1]
        for j in range(indices.shape[1]):
            if weights[i, j]:
                value += weights[i, j] * raw[indices[i, j]]
        if targets[i, 0] == SCALAR:
            out[targets[i, 1]] = value
            continue
        quaternion_rows += 1
        if quaternion_rows % 4:
            w, x, y = x, y, value  # A shift register: after three rows it holds w, x and y.
            continue
        z = value
        angles = to_angles((w, x, y, z))
        is_rotation = MIN_SQUARED_NORM < w * w + x * x + y * y + z * z < MAX_SQUARED_NORM
        for axis in range(3):
            target = targets[i - 3 + axis, 1]
            if target >= 0:
                out[target] = angles[axis] if is_rotation else math.nan
