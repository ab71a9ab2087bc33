"""The robot in any state as a few plain shapes, for drawing."""

from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

BOX, BALL, CYLINDER = "box", "ball", "cylinder"
MOST_SHAPES = 150
_GEOM = mujoco.mjtGeom


class Pose(NamedTuple):
    position: Floats
    axes: Floats  # A rotation matrix.

    def of(self, inner: "Pose") -> "Pose":
        return Pose(self.position + self.axes @ inner.position, self.axes @ inner.axes)

    def inverse(self) -> "Pose":
        return Pose(-self.axes.T @ self.position, self.axes.T)

    def placed(self, points: Floats) -> Floats:
        """Rows of points in this frame, in the outer one."""
        return self.position + points @ self.axes.T

    @property
    def quaternion(self) -> Floats:
        """w, x, y, z."""
        found = np.empty(4)
        mujoco.mju_mat2Quat(found, np.ascontiguousarray(self.axes).ravel())
        return found


ORIGIN = Pose(np.zeros(3), np.eye(3))


class Shape(NamedTuple):
    kind: str
    pose: Pose
    size: Floats  # Whole extents.


class Drawing(NamedTuple):
    """In the world that the robot's own position, if it has one, is measured in."""

    shapes: list[Shape]
    joints: dict[str, Floats]  # Each one's anchor, and under ``base`` the base's.
    base: Pose
    tip: Floats  # What leaves a path: the base, or else the last joint's body.


class Shapes:
    """A mesh is drawn as its bounding box, and a capsule as a cylinder."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self._robot, self.data = robot, mujoco.MjData(robot.model)
        model = robot.model
        solid = ~np.isin(model.geom_type, [int(_GEOM.mjGEOM_PLANE), int(_GEOM.mjGEOM_HFIELD)])
        geoms = np.flatnonzero(solid & (model.body_weldid[model.geom_bodyid] > 0))
        self.geoms = sorted(geoms.tolist(), key=lambda g: -model.geom_rbound[g])[:MOST_SHAPES]
        names = ["base/position_x", "base/position_y", "base/orientation_z"]
        self._planar = robot.layout.columns("state", names)
        self._chassis = None
        if drive := config.drive:
            length = drive.wheelbase or drive.track or 0.3
            self._chassis = np.array([1.2 * length, drive.track or 0.6 * length, 0.2 * length])
        reach = model.stat.extent if self.geoms else 0.0
        #: m. About the robot's size.
        self.extent = float(reach if self._chassis is None else max(reach, self._chassis[0])) or 1.0

    def place(self, state: Floats) -> tuple[Pose, Pose]:
        """Put ``data`` in a state. Returns the poses of the model's world and of the base."""
        robot, model, data = self._robot, self._robot.model, self.data
        data.qpos[:] = state[1 : 1 + model.nq]
        mujoco.mj_kinematics(model, data)
        world = base = ORIGIN
        if self._chassis is not None:
            x, y, yaw = robot.observe(state[None])[0, self._planar]
            cos, sin = np.cos(yaw), np.sin(yaw)
            axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
            world = base = Pose(np.array([x, y, 0.0]), axes)
        elif robot.base:
            if robot.base.height_slot is not None:
                world = Pose(np.array([0, 0, state[robot.base.height_slot]]), np.eye(3))
            base = world.of(Pose(data.xpos[robot.base.id], data.xmat[robot.base.id].reshape(3, 3)))
        return world, base

    def draw(self, state: Floats) -> Drawing:
        robot, model, data = self._robot, self._robot.model, self.data
        (world, base), shapes = self.place(state), []
        if self._chassis is not None:
            middle = Pose(np.array([0, 0, self._chassis[2] / 2]), np.eye(3))
            shapes.append(Shape(BOX, base.of(middle), self._chassis))
        for g in self.geoms:
            own = world.of(Pose(data.geom_xpos[g], data.geom_xmat[g].reshape(3, 3)))
            middle, half = model.geom_aabb[g].reshape(2, 3)
            shapes.append(
                Shape(_kind(model.geom_type[g]), own.of(Pose(middle, np.eye(3))), 2 * half)
            )
        joints = {
            name: world.position + world.axes @ data.joint(name).xanchor
            for name in robot.layout.joints
        }
        if robot.base or robot.drive:
            return Drawing(shapes, joints | {"base": base.position}, base, base.position)
        last = model.joint(robot.layout.joints[-1]).bodyid[0]
        return Drawing(shapes, joints, base, data.xipos[last].copy())


def _kind(geom: int) -> str:
    if geom in (int(_GEOM.mjGEOM_SPHERE), int(_GEOM.mjGEOM_ELLIPSOID)):
        return BALL
    return CYLINDER if geom in (int(_GEOM.mjGEOM_CAPSULE), int(_GEOM.mjGEOM_CYLINDER)) else BOX
