"""A rigid transform."""

from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.utils.jit import Floats


class Pose(NamedTuple):
    """Where a frame is in its parent frame."""

    position: Floats  # (3,) m.
    axes: Floats  # (3, 3) rotation matrix, whose columns are the frame's axes.

    def compose(self, child: "Pose") -> "Pose":
        """Convert ``child``, a pose given in this frame, to the parent frame."""
        return Pose(self.position + self.axes @ child.position, self.axes @ child.axes)

    def inverse(self) -> "Pose":
        return Pose(-self.axes.T @ self.position, self.axes.T)

    def transform(self, points: Floats) -> Floats:
        """Convert points (..., 3) from this frame to the parent frame."""
        return self.position + points @ self.axes.T

    @property
    def quaternion(self) -> Floats:
        """The orientation as a quaternion (w, x, y, z)."""
        quaternion = np.empty(4)
        mujoco.mju_mat2Quat(quaternion, np.ascontiguousarray(self.axes).ravel())
        return quaternion


#: The identity.
ORIGIN = Pose(np.zeros(3), np.eye(3))
