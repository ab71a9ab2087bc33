"""Rotation maths as numba kernels, because the kernels that need it cannot call SciPy.

Quaternions are (w, x, y, z) of unit length. Euler angles are roll, pitch and yaw in rad about the
fixed x, y and z axes, as in ROS. A rotation vector is an axis times an angle in rad. All are
tuples, which numba handles without allocating.
"""

import math

import numpy as np

from gap_monitor.utils.jit import Floats, Ints, inner_kernel, kernel

Quaternion = tuple[float, float, float, float]
Vector = tuple[float, float, float]
#: The same two types, for a kernel's signature.
QUATERNION = "UniTuple(f8, 4)"
VECTOR = "UniTuple(f8, 3)"

#: A lower bound on divisors, so that a rotation by zero gives zero and not NaN.
_TINY = 1e-300


@kernel("f8(f8)")
def wrapped(angle: float) -> float:
    """The angle wrapped to between -pi and pi."""
    return (angle + math.pi) % (2 * math.pi) - math.pi


@kernel(f"{QUATERNION}({QUATERNION}, {QUATERNION})")
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    """The Hamilton product: the rotation ``b``, and then ``a``."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@kernel(f"{QUATERNION}({QUATERNION})")
def inverse(q: Quaternion) -> Quaternion:
    return (q[0], -q[1], -q[2], -q[3])


@kernel(f"{VECTOR}({QUATERNION}, {VECTOR})")
def rotated(q: Quaternion, v: Vector) -> Vector:
    """Rotate ``v`` by ``q``: from the axes of a frame with orientation ``q`` to its parent's."""
    _, x, y, z = product(product(q, (0.0, v[0], v[1], v[2])), inverse(q))
    return (x, y, z)


@kernel(f"{QUATERNION}(f8, f8, f8)")
def from_angles(roll: float, pitch: float, yaw: float) -> Quaternion:
    about_x = (math.cos(roll / 2), math.sin(roll / 2), 0.0, 0.0)
    about_y = (math.cos(pitch / 2), 0.0, math.sin(pitch / 2), 0.0)
    about_z = (math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2))
    return product(about_z, product(about_y, about_x))


@inner_kernel
def to_angles(q: Quaternion) -> Vector:
    """Roll, pitch and yaw.

    They come from half the sum and half the difference of yaw and roll, which keeps the rotation
    exact even in gimbal lock (Bernardes and Viollet, 2022).
    """
    w, x, y, z = q
    half_sum = math.atan2(z + x, w - y)
    half_difference = math.atan2(z - x, w + y)
    pitch = 2 * math.atan2(math.hypot(w + y, z - x), math.hypot(w - y, z + x)) - math.pi / 2
    return (wrapped(half_sum - half_difference), pitch, wrapped(half_sum + half_difference))


@inner_kernel
def rotation_between(start: Quaternion, end: Quaternion) -> Vector:
    """The shortest rotation vector from ``start`` to ``end``, in the axes of ``start``."""
    w, x, y, z = product(inverse(start), end)
    norm = math.sqrt(x * x + y * y + z * z)
    scale = math.copysign(2 * math.atan2(norm, abs(w)) / max(norm, _TINY), w)
    return (scale * x, scale * y, scale * z)


@inner_kernel
def add_rotation(q: Quaternion, rotation: Vector) -> Quaternion:
    """``q`` after a rotation vector in its own axes. This undoes ``rotation_between``."""
    x, y, z = rotation
    angle = math.sqrt(x**2 + y**2 + z**2)
    scale = math.sin(angle / 2) / max(angle, _TINY)
    return product(q, (math.cos(angle / 2), scale * x, scale * y, scale * z))


@inner_kernel
def vector_at(row: Floats, first: int, default: Vector) -> Vector:
    """``row[first : first + 3]``, with the entry of ``default`` in place of each NaN."""
    return (
        default[0] if math.isnan(row[first]) else row[first],
        default[1] if math.isnan(row[first + 1]) else row[first + 1],
        default[2] if math.isnan(row[first + 2]) else row[first + 2],
    )


@inner_kernel
def replace_known(row: Floats, first: int, vector: Vector) -> None:
    """Write ``vector`` to ``row[first : first + 3]``, skipping entries that are NaN in ``row``."""
    for axis in range(3):
        if not math.isnan(row[first + axis]):
            row[first + axis] = vector[axis]


@kernel("void(f8[:, :], f8[:], i8[:], i8[:])")
def linearize_angles(rows: Floats, reference: Floats, orientations: Ints, continuous: Ints) -> None:
    """Rewrite angles in place, so that rows near ``reference`` can be subtracted and averaged.

    Args:
        rows: (rows, signals). NaN stays NaN.
        reference: (signals,).
        orientations: The column of each roll, which pitch and yaw follow. The three become the
            rotation vector from the reference, in the body's axes.
        continuous: The columns of angles that wrap. Each moves by whole revolutions to lie
            nearest to the reference.
    """
    for roll in orientations:
        reference_angles = (reference[roll], reference[roll + 1], reference[roll + 2])
        start = from_angles(*reference_angles)
        for row in rows:
            end = from_angles(*vector_at(row, roll, reference_angles))
            replace_known(row, roll, rotation_between(start, end))
    for c in continuous:
        for row in rows:
            if abs(row[c] - reference[c]) > math.pi:
                row[c] = reference[c] + wrapped(row[c] - reference[c])


@kernel("f8[:, :](f8[:, :], f8[:, :], i8[:], i8[:])")
def differences(rows: Floats, references: Floats, orientations: Ints, continuous: Ints) -> Floats:
    """``rows - references``, both (rows, signals), with angles as in ``linearize_angles``."""
    out = np.empty(rows.shape)
    pair = np.empty((2, rows.shape[1]))
    for i in range(len(rows)):
        for c in range(rows.shape[1]):
            pair[0, c] = rows[i, c]
            pair[1, c] = references[i, c]
        linearize_angles(pair, references[i], orientations, continuous)
        for c in range(rows.shape[1]):
            out[i, c] = pair[0, c] - pair[1, c]
    return out


@kernel("void(f8[:, :], f8[:], i8[:])")
def unwrap(rows: Floats, previous_row: Floats, columns: Ints) -> None:
    """Unwrap angle ``columns`` in place, so that each value is within pi of the one before.

    ``rows`` is (rows, signals), and ``previous_row`` (signals,) precedes the first of them.
    """
    for c in columns:
        previous = previous_row[c]
        for row in rows:
            if abs(row[c] - previous) > math.pi:
                row[c] = previous + wrapped(row[c] - previous)
            previous = row[c]
