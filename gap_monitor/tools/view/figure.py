"""The robot as it is drawn: its model with the visual meshes, and where each body is over time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from pydantic import ValidationError

from gap_monitor.config.schema import Config
from gap_monitor.recording.replay_log import ReplayPart
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.parts.bodies import free_joint
from gap_monitor.twin.pose import Pose
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shapes import RobotShapes
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: MuJoCo's viewer shows the geoms up to this group. Models keep their collision shapes above it.
LAST_VISIBLE_GROUP = 2
_GROUND_TYPES = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)


class Motion(NamedTuple):
    """(points, bodies + 1, ...): each body's pose in the world, and last the base's."""

    positions: Floats  # m
    quaternions: Floats  # w, x, y, z


def recorded_config(part: ReplayPart) -> Config:
    """The part of the config that a replay carries. Raises ``InputError`` if it is of no use."""
    try:
        return Config.model_validate_json(part.about.get("robot", ""))
    except ValidationError:
        raise InputError(f"{part.path.name} does not describe its robot") from None


class RobotFigure:
    """``description`` is the model's text, if the config takes that from a topic."""

    def __init__(self, config: Config, description: str) -> None:
        self._robot = robot = Robot(config, description)
        self.shapes = RobotShapes(config, robot)
        #: The model with its meshes. Its bodies are the twin's, which has dropped those.
        self.model = load_model(config.model, description, whole=True, with_visuals=True).compile()
        self.units = dict(zip(robot.layout.state, robot.layout.units, strict=True))

    def geoms_of(self, body: int) -> list[int]:
        """What is drawn of a body: its visual geoms, or else those that collide.

        A loose object has none, as the replay's topics for viewers do not say where it was.
        """
        model, base = self.model, self._robot.base
        root = int(model.body_rootid[body])
        if free_joint(self._robot.model, root) is not None and not (base and base.id == root):
            return []
        geoms = [
            geom
            for geom in np.flatnonzero(model.geom_bodyid == body).tolist()
            if int(model.geom_type[geom]) not in map(int, _GROUND_TYPES)
        ]
        visible = [geom for geom in geoms if model.geom_group[geom] <= LAST_VISIBLE_GROUP]
        only_seen = [g for g in visible if not (model.geom_contype[g] or model.geom_conaffinity[g])]
        has_visual_mesh = (model.geom_type[only_seen] == int(mujoco.mjtGeom.mjGEOM_MESH)).any()
        return only_seen if has_visual_mesh else visible or geoms

    def states(self, channels: Mapping[str, Floats], count: int) -> Floats:
        """(count, state size). A legged robot whose height is not measured stands on the floor."""
        robot, state = self._robot, self._robot.home
        missing = np.full(count, np.nan)
        readings = np.column_stack([channels.get(name, missing) for name in robot.layout.state])
        states = np.empty((count, len(state)))
        for point, row in enumerate(readings):
            state = robot.state_from_readings(row, state)
            if robot.base and is_grounded(robot) and "base/position_z" not in channels:
                robot.base.put_on_ground(state)
                state[robot.base.height_slot] = 0.0
            states[point] = state
        return states

    def motion(self, states: Floats) -> Motion:
        data, bodies = self.shapes.data, self.model.nbody
        positions = np.empty((len(states), bodies + 1, 3))
        quaternions = np.empty((len(states), bodies + 1, 4))
        for point, state in enumerate(states):
            world, base = self.shapes.set_state(state)
            positions[point] = [*world.transform(data.xpos[:bodies]), base.position]
            quaternions[point] = [*_turned(world, data.xquat[:bodies]), base.quaternion]
        return Motion(positions, quaternions)

    def places(self, parts: Sequence[str], state: Floats) -> Floats:
        """(n, 3) m: where these parts are. The base stands for any that the model lacks."""
        found = [self.shapes.place_of(part, state) for part in parts]
        base = self.shapes.set_state(state)[1].position
        return np.array([place for place in found if place is not None] or [base])


def _turned(frame: Pose, quaternions: Floats) -> Floats:
    """(n, 4): ``quaternions``, which are given in ``frame``, in its parent frame."""
    w, x, y, z = frame.quaternion
    left_product = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])
    return np.asarray(quaternions @ left_product.T)
