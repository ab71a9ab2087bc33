"""Small rotations and poses."""

import mujoco
import numpy as np

from gap_monitor.twin.shapes import Pose
from gap_monitor.utils import rotations
from gap_monitor.utils.jit import Floats


def turned(points: Floats, turn: Floats, shares: Floats) -> Floats:
    """Each point rotated by its own share of a rotation vector."""
    if (angle := float(np.linalg.norm(turn))) < 1e-9:
        return points
    x, y, z = turn / angle
    cross = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])
    once, angles = points @ cross, angle * shares[:, None]
    moved: Floats = points + np.sin(angles) * once + (1 - np.cos(angles)) * (once @ cross)
    return moved


def axes_of_turn(turn: Floats) -> Floats:
    return turned(np.eye(3), turn, np.ones(3)).T


def turn_of(pose: Pose) -> Floats:
    """Its rotation vector."""
    turn = np.empty(3)
    mujoco.mju_quat2Vel(turn, pose.quaternion, 1.0)
    return turn


def pose_of(position: tuple[float, ...], rpy: tuple[float, ...]) -> Pose:
    axes = np.empty(9)
    mujoco.mju_quat2Mat(axes, np.array(rotations.from_angles(*rpy)))
    return Pose(np.array(position, float), axes.reshape(3, 3))


def lengths_of(vectors: Floats) -> Floats:
    return np.sqrt(dots(vectors, vectors))


def dots(one: Floats, other: Floats) -> Floats:
    found: Floats = np.einsum("ij,ij->i", one, other)
    return found
