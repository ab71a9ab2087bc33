"""Rotations, and products of rows of vectors.

This runs in the worker on the robot, where importing ``scipy.spatial.transform`` would add 5.5 MB.
MuJoCo is loaded anyway, so it does the conversions.
"""

import mujoco
import numpy as np

from gap_monitor.twin.pose import Pose
from gap_monitor.utils import rotations
from gap_monitor.utils.jit import Floats

#: rad. A smaller rotation has no usable axis, and counts as none.
MIN_ANGLE = 1e-9


def rotate_by_fractions(points: Floats, rotation: Floats, fractions: Floats) -> Floats:
    """Rotate each of (n, 3) points by its fraction of a rotation vector (Rodrigues' formula)."""
    angle = float(np.linalg.norm(rotation))
    if angle < MIN_ANGLE:
        return points
    x, y, z = rotation / angle
    cross_with_axis = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])
    crossed = points @ cross_with_axis
    angles = angle * fractions[:, None]
    rotated: Floats = (
        points + np.sin(angles) * crossed + (1 - np.cos(angles)) * (crossed @ cross_with_axis)
    )
    return rotated


def rotation_matrix(rotation: Floats) -> Floats:
    """The (3, 3) rotation matrix of a rotation vector."""
    return rotate_by_fractions(np.eye(3), rotation, np.ones(3)).T


def yaw_matrix(yaw: float) -> Floats:
    """The rotation by ``yaw`` rad about z."""
    return rotation_matrix(np.array([0, 0, yaw]))


def rotation_vector(pose: Pose) -> Floats:
    """The axis of a pose's rotation, times its angle in rad."""
    rotation = np.empty(3)
    mujoco.mju_quat2Vel(rotation, pose.quaternion, 1.0)
    return rotation


def pose_from_quaternion(position: Floats, quaternion: Floats) -> Pose:
    """A pose from a position and a unit quaternion in the order w, x, y, z."""
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return Pose(position, matrix.reshape(3, 3))


def pose_from_rpy(position: tuple[float, ...], rpy: tuple[float, ...]) -> Pose:
    """A pose from a position and from roll, pitch and yaw in rad."""
    return pose_from_quaternion(np.array(position, float), np.array(rotations.from_angles(*rpy)))


def row_dots(first: Floats, second: Floats) -> Floats:
    """The dot products of the rows of two (n, 3) arrays."""
    products: Floats = np.einsum("ij,ij->i", first, second)
    return products


def row_norms(vectors: Floats) -> Floats:
    """The lengths of the rows of an (n, 3) array."""
    return np.sqrt(row_dots(vectors, vectors))
