"""Raw numbers of a message or a CSV row to signals."""

import math

from gap_monitor.utils.jit import Floats, Ints, kernel
from gap_monitor.utils.rotations import to_angles

#: What a row of terms gives. The four rows of a quaternion follow each other.
PLAIN, QUATERNION = range(2)


@kernel("void(f8[:], i8[:, :], f8[:, :], i8[:, :], f8[:])")
def convert(raw: Floats, picks: Ints, weights: Floats, targets: Ints, out: Floats) -> None:
    """Each row of terms is ``raw[picks] @ weights[:4] + weights[4]``.

    ``targets`` gives its kind and its place in ``out``, or -1 for none. A quaternion's first
    three places get roll, pitch and yaw: NaN unless it is about of unit length. Terms of zero
    weight are left out, so that one axis's NaN stays its own.
    """
    w = x = y = 0.0
    count = 0
    for i in range(len(picks)):
        value = weights[i, 4]
        for j in range(4):
            if weights[i, j]:
                value += weights[i, j] * raw[picks[i, j]]
        if targets[i, 0] == PLAIN:
            out[targets[i, 1]] = value
            continue
        count += 1
        if count % 4:
            w, x, y = x, y, value
            continue
        angles = to_angles((w, x, y, value))
        usable = 0.5 < w * w + x * x + y * y + value * value < 2
        for axis in range(3):
            if targets[i - 3 + axis, 1] >= 0:
                out[targets[i - 3 + axis, 1]] = angles[axis] if usable else math.nan
