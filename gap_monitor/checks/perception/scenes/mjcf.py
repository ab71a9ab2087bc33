"""A scene that is a MuJoCo model."""

from pathlib import Path

import mujoco
import numpy as np

from gap_monitor.checks.perception.scenes.base import RayHits
from gap_monitor.config.mechanics import ModelConfig
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Flags, Floats

#: The geom groups that rays can hit. The scene is put in group 0, and the robot in group 1.
_VISIBLE_GROUPS = np.array([1, 0, 0, 0, 0, 0], np.uint8)
#: A cutoff distance, in m, that never applies. MuJoCo measures the cutoff to a geom's centre, so
#: the sensor's real range would lose a large floor.
_NO_CUTOFF = 1e9


class MjcfScene:
    """The geoms of a model. The file may hold the robot too: its moving bodies are left out."""

    resolution = 0.0

    def __init__(self, path: Path, robot: Robot) -> None:
        self._model = model = load_model(ModelConfig(path=path), whole=True).compile()
        self._data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, self._data)
        mujoco.mj_comPos(model, self._data)
        model.geom_group[:] = _moves_with_robot(model, robot)[model.geom_bodyid]
        if model.geom_group.all():
            raise InputError(f"scene {path} has no geom but the robot's")

    def cast(self, origin: Floats, directions: Floats, max_range: float) -> RayHits:
        count = len(directions)
        ranges = np.empty(count)
        normals = np.zeros(3 * count)
        mujoco.mj_multiRay(
            m=self._model,
            d=self._data,
            pnt=origin,
            vec=directions.ravel(),
            geomgroup=_VISIBLE_GROUPS,
            flg_static=True,
            bodyexclude=-1,
            geomid=np.empty(count, np.int32),
            dist=ranges,
            normal=normals,
            nray=count,
            cutoff=_NO_CUTOFF,
        )
        misses = (ranges < 0) | (ranges > max_range)
        return RayHits(np.where(misses, np.inf, ranges), normals.reshape(-1, 3))


def _moves_with_robot(model: mujoco.MjModel, robot: Robot) -> Flags:
    """For each body: whether it can move, and is in a tree that shares a name with the robot."""
    robot_names = {robot.model.body(index).name for index in range(robot.model.nbody)} - {""}
    is_movable = model.body_weldid > 0
    robot_bodies = [
        index
        for index in range(model.nbody)
        if is_movable[index] and model.body(index).name in robot_names
    ]
    moves: Flags = np.isin(model.body_rootid, model.body_rootid[robot_bodies]) & is_movable
    return moves
