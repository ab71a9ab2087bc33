"""The robot in any state as a few boxes, balls and cylinders, for drawing and for masking."""

from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.config.vehicles import DriveConfig
from gap_monitor.twin.pose import ORIGIN, Pose
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

# The kinds of shape.
BOX = "box"
BALL = "ball"
CYLINDER = "cylinder"

#: Only this many of the largest geoms are kept, which bounds the cost of a drawing.
MAX_SHAPES = 150
#: The wheel spacing, in m, that is drawn for a drive whose config has no wheelbase or track.
DEFAULT_WHEEL_SPACING = 0.3

_GEOM = mujoco.mjtGeom
_GROUND_TYPES = (int(_GEOM.mjGEOM_PLANE), int(_GEOM.mjGEOM_HFIELD))
#: Every other type of geom, a mesh included, is drawn as its bounding box.
_ROUND_KINDS = {
    int(_GEOM.mjGEOM_SPHERE): BALL,
    int(_GEOM.mjGEOM_ELLIPSOID): BALL,
    int(_GEOM.mjGEOM_CAPSULE): CYLINDER,
    int(_GEOM.mjGEOM_CYLINDER): CYLINDER,
}


class Shape(NamedTuple):
    kind: str  # BOX, BALL or CYLINDER.
    pose: Pose  # The pose of the shape's centre.
    size: Floats  # (3,) the full extent along each axis, in m.


class Drawing(NamedTuple):
    """The robot's shapes and key points in one state.

    They are given in the frame that the robot's position is measured in, if it is measured.
    """

    shapes: list[Shape]
    joints: dict[str, Floats]  # (3,) m: each joint's anchor, and under "base" a moving base's.
    base: Pose
    tip: Floats  # (3,) m: the point that leaves a trail. A moving base, or the last joint's body.


class RobotShapes:
    """Forward kinematics of the geoms that move.

    Attributes:
        data: MuJoCo's kinematics in the state that was last set.
        geoms: The ids of the geoms that are drawn, largest first.
        chassis_size: (3,) m: the box that stands for a wheeled base, if the robot has one.
        extent: The robot's approximate size, in m.
    """

    def __init__(self, config: Config, robot: Robot) -> None:
        model = robot.model
        self._robot = robot
        self.data = mujoco.MjData(model)
        moves = model.body_weldid[model.geom_bodyid] > 0
        geoms = np.flatnonzero(moves & ~np.isin(model.geom_type, _GROUND_TYPES)).tolist()
        self.geoms = sorted(geoms, key=lambda geom: -model.geom_rbound[geom])[:MAX_SHAPES]
        planar_pose = ["base/position_x", "base/position_y", "base/orientation_z"]
        self._planar_columns = robot.layout.columns("state", planar_pose)
        self.chassis_size = _chassis_size(config.drive) if config.drive else None

        extent = model.stat.extent if self.geoms else 0.0
        if self.chassis_size is not None:
            extent = max(extent, self.chassis_size[0])
        self.extent = float(extent) or 1.0

    def set_state(self, state: Floats) -> tuple[Pose, Pose]:
        """Put ``data`` in a state. Returns the poses of the model's world and of the base."""
        robot, model, data = self._robot, self._robot.model, self.data
        data.qpos[:] = state[1 : 1 + model.nq]
        mujoco.mj_kinematics(model, data)
        if robot.drive:
            # MuJoCo does not move a wheeled base, so the whole model rides on it.
            x, y, yaw = robot.observe(state[None])[0, self._planar_columns]
            cos, sin = np.cos(yaw), np.sin(yaw)
            axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
            base = Pose(np.array([x, y, 0.0]), axes)
            return base, base
        if not robot.base:
            return ORIGIN, ORIGIN
        world = ORIGIN
        if robot.base.height_slot is not None:
            world = Pose(np.array([0, 0, state[robot.base.height_slot]]), np.eye(3))
        in_model = Pose(data.xpos[robot.base.id], data.xmat[robot.base.id].reshape(3, 3))
        return world, world.compose(in_model)

    def draw(self, state: Floats) -> Drawing:
        robot, data = self._robot, self.data
        world, base = self.set_state(state)
        shapes = []
        if self.chassis_size is not None:
            centre = Pose(np.array([0, 0, self.chassis_size[2] / 2]), np.eye(3))
            shapes.append(Shape(BOX, base.compose(centre), self.chassis_size))
        shapes += [self._shape_of(geom, world) for geom in self.geoms]
        joints = {
            name: world.position + world.axes @ data.joint(name).xanchor
            for name in robot.layout.joints
        }
        if robot.base or robot.drive:
            return Drawing(shapes, joints | {"base": base.position}, base, base.position)
        last_body = robot.model.joint(robot.layout.joints[-1]).bodyid[0]
        return Drawing(shapes, joints, base, data.xipos[last_body].copy())

    def place_of(self, name: str, state: Floats) -> Floats | None:
        """(3,) m: where a joint, a site or a body of the model is. None for any other name."""
        model, data = self._robot.model, self.data
        world, _ = self.set_state(state)
        kinds = mujoco.mjtObj.mjOBJ_JOINT, mujoco.mjtObj.mjOBJ_SITE, mujoco.mjtObj.mjOBJ_BODY
        for kind, positions in zip(kinds, (data.xanchor, data.site_xpos, data.xipos), strict=True):
            if (index := mujoco.mj_name2id(model, kind, name)) >= 0:
                return world.transform(positions[index])
        return None

    def _shape_of(self, geom: int, world: Pose) -> Shape:
        model, data = self._robot.model, self.data
        pose = world.compose(Pose(data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3)))
        centre, half_size = model.geom_aabb[geom].reshape(2, 3)
        kind = _ROUND_KINDS.get(int(model.geom_type[geom]), BOX)
        return Shape(kind, pose.compose(Pose(centre, np.eye(3))), 2 * half_size)


def _chassis_size(drive: DriveConfig) -> Floats:
    """Length, width and height in m of a box that looks like a vehicle with these wheels."""
    spacing = drive.wheelbase or drive.track or DEFAULT_WHEEL_SPACING
    return np.array([1.2 * spacing, drive.track or 0.6 * spacing, 0.2 * spacing])
