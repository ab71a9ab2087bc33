"""Rotations. Quaternions are (w, x, y, z); angles are roll, pitch and yaw, as ROS has them."""

import math

import numpy as np

from gap_monitor.utils.jit import Floats, Ints, kernel

Quaternion = tuple[float, float, float, float]
Vector = tuple[float, float, float]
Q, V = "UniTuple(f8, 4)", "UniTuple(f8, 3)"
TURN = 2 * math.pi


@kernel("f8(f8)")
def wrapped(angle: float) -> float:
    """The same direction, between -pi and pi."""
    return (angle + math.pi) % TURN - math.pi


@kernel(f"{Q}({Q}, {Q})")
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@kernel(f"{Q}({Q})")
def inverse(q: Quaternion) -> Quaternion:
    return (q[0], -q[1], -q[2], -q[3])


@kernel(f"{V}({Q}, {V})")
def rotated(q: Quaternion, v: Vector) -> Vector:
    _, x, y, z = product(product(q, (0.0, v[0], v[1], v[2])), inverse(q))
    return (x, y, z)


@kernel(f"{Q}(f8, f8, f8)")
def from_angles(roll: float, pitch: float, yaw: float) -> Quaternion:
    about_x = (math.cos(roll / 2), math.sin(roll / 2), 0.0, 0.0)
    about_y = (math.cos(pitch / 2), 0.0, math.sin(pitch / 2), 0.0)
    about_z = (math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2))
    return product(about_z, product(about_y, about_x))


@kernel(f"{V}({Q})")
def to_angles(q: Quaternion) -> Vector:
    """From half sums and differences, which stay exact where pitch is a right angle."""
    w, x, y, z = q
    half_sum, half_difference = math.atan2(z + x, w - y), math.atan2(z - x, w + y)
    pitch = 2 * math.atan2(math.hypot(w + y, z - x), math.hypot(w - y, z + x)) - math.pi / 2
    return (wrapped(half_sum - half_difference), pitch, wrapped(half_sum + half_difference))


@kernel(f"{V}({Q}, {Q})")
def turn_between(start: Quaternion, end: Quaternion) -> Vector:
    """The shortest rotation vector from one to the other, about the first one's axes."""
    w, x, y, z = product(inverse(start), end)
    size = math.sqrt(x * x + y * y + z * z)
    factor = math.copysign(2 * math.atan2(size, abs(w)) / max(size, 1e-300), w)
    return (factor * x, factor * y, factor * z)


@kernel(f"{Q}({Q}, {V})")
def turned(q: Quaternion, turn: Vector) -> Quaternion:
    """After a rotation vector about its own axes."""
    size = math.sqrt(turn[0] ** 2 + turn[1] ** 2 + turn[2] ** 2)
    factor = math.sin(size / 2) / max(size, 1e-300)
    return product(q, (math.cos(size / 2), factor * turn[0], factor * turn[1], factor * turn[2]))


@kernel(f"{V}(f8[:], i8, {V})")
def filled(row: Floats, at: int, rest: Vector) -> Vector:
    """Three numbers of a row, with ``rest`` in place of each NaN."""
    return (
        rest[0] if math.isnan(row[at]) else row[at],
        rest[1] if math.isnan(row[at + 1]) else row[at + 1],
        rest[2] if math.isnan(row[at + 2]) else row[at + 2],
    )


@kernel(f"void(f8[:], i8, {V})")
def replace_known(row: Floats, at: int, values: Vector) -> None:
    """Overwrite those of three numbers of a row that are not NaN."""
    for axis in range(3):
        if not math.isnan(row[at + axis]):
            row[at + axis] = values[axis]


@kernel("void(f8[:, :], f8[:], i8[:], i8[:])")
def relate(rows: Floats, reference: Floats, orientations: Ints, continuous: Ints) -> None:
    """Rewrite angles so that differences near ``reference`` are plain subtractions.

    The three columns from each of ``orientations`` become the turn from the reference, about the
    body's axes. Each of the ``continuous`` columns moves by whole turns to lie nearest to it.
    """
    for at in orientations:
        rest = (reference[at], reference[at + 1], reference[at + 2])
        start = from_angles(*rest)
        for row in rows:
            replace_known(row, at, turn_between(start, from_angles(*filled(row, at, rest))))
    for at in continuous:
        for row in rows:
            if abs(row[at] - reference[at]) > math.pi:
                row[at] = reference[at] + wrapped(row[at] - reference[at])


@kernel("f8[:, :](f8[:, :], f8[:, :], i8[:], i8[:])")
def differences(rows: Floats, references: Floats, orientations: Ints, continuous: Ints) -> Floats:
    """Each row minus its own reference, after ``relate``."""
    found, pair = np.empty(rows.shape), np.empty((2, rows.shape[1]))
    for i in range(len(rows)):
        for c in range(rows.shape[1]):
            pair[0, c], pair[1, c] = rows[i, c], references[i, c]
        relate(pair, references[i], orientations, continuous)
        for c in range(rows.shape[1]):
            found[i, c] = pair[0, c] - pair[1, c]
    return found


@kernel("void(f8[:, :], f8[:], i8[:])")
def unwrap(rows: Floats, last: Floats, columns: Ints) -> None:
    """Move the ``columns`` of each row by whole turns to follow on from the row before."""
    for at in columns:
        before = last[at]
        for row in rows:
            if abs(row[at] - before) > math.pi:
                row[at] = before + wrapped(row[at] - before)
            before = row[at]
