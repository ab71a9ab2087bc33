"""What rays should meet: the solids of an MJCF file, or the walls of a Nav2 map."""

import os
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import mujoco
import numpy as np
from scipy import ndimage

from gap_monitor.checks.perception import kernels
from gap_monitor.checks.perception.geometry import pose_of
from gap_monitor.config import document
from gap_monitor.config.mechanics import Model
from gap_monitor.config.values import number
from gap_monitor.io.pictures import read_picture
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_text
from gap_monitor.utils.jit import Floats

#: Cells around a hit whose occupancy gives the wall's direction.
_AROUND = np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3)])


class Hits(NamedTuple):
    ranges: Floats  # inf for none, and NaN where the scene does not say.
    normals: Floats


class Scene(Protocol):
    #: m. How far its surfaces may lie from the real ones by its very form.
    grain: float

    def cast(self, origin: Floats, directions: Floats, most: float) -> Hits: ...


def load_scene(path: Path, robot: Robot) -> Scene:
    return OccupancyMap(path) if path.suffix.lower() in (".yaml", ".yml") else Solids(path, robot)


class Solids:
    """The file may hold the robot too: its moving bodies are left out."""

    grain = 0.0

    def __init__(self, path: Path, robot: Robot) -> None:
        self._model = model = load_model(Model(path=path), whole=True).compile()
        self._data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, self._data)
        mujoco.mj_comPos(model, self._data)
        own = {robot.model.body(b).name for b in range(robot.model.nbody)} - {""}
        roots = [
            b for b in range(model.nbody) if model.body_weldid[b] and model.body(b).name in own
        ]
        moving = np.isin(model.body_rootid, model.body_rootid[roots]) & (model.body_weldid > 0)
        model.geom_group[:] = moving[model.geom_bodyid]
        self._groups = np.array([1, 0, 0, 0, 0, 0], np.uint8)
        if model.geom_group.all():
            raise InputError(f"scene {path} has no geom but the robot's")

    def cast(self, origin: Floats, directions: Floats, most: float) -> Hits:
        count = len(directions)
        geoms, ranges, normals = np.empty(count, np.int32), np.empty(count), np.zeros(3 * count)
        outputs = geoms, ranges, normals
        # MuJoCo's cutoff is measured to a geom's centre, so would lose a floor.
        mujoco.mj_multiRay(
            self._model,
            self._data,
            origin,
            directions.ravel(),
            self._groups,
            True,
            -1,
            *outputs,
            count,
            1e9,
        )
        return Hits(
            np.where((ranges < 0) | (ranges > most), np.inf, ranges), normals.reshape(-1, 3)
        )


class OccupancyMap:
    """Occupied cells are walls of any height, on a floor at zero."""

    def __init__(self, path: Path) -> None:
        tree = document.parse(read_text("map", path, 1 << 20), str(path))
        keys: dict[str, Any] = {"negate": "0", "occupied_thresh": 0.65, "free_thresh": 0.196}
        keys |= {k.lower(): v for k, v in tree.items()} if isinstance(tree, dict) else {}
        try:
            x, y, yaw, self.grain, occupied, free = numbers = [
                float(number(own))
                for own in (
                    *keys["origin"],
                    keys["resolution"],
                    keys["occupied_thresh"],
                    keys["free_thresh"],
                )
            ]
            image = path.parent / keys["image"].replace("\\", "/")
            if not (np.abs(numbers) < 1e9).all() or self.grain < 1e-3:
                raise ValueError
        except (KeyError, ValueError, TypeError, AttributeError):
            raise InputError(
                f"{path} is no Nav2 map: it needs image, resolution, and origin as [x, y, yaw]"
            ) from None
        if os.path.exists(image) and not os.path.isfile(image):
            raise InputError(f"{path}: its image {image} is no file")
        shades = np.arange(256) / 255
        shares = shades if str(keys["negate"]).lower() in ("1", "true") else 1 - shades
        if str(keys.get("mode")).lower() == "raw":
            shares = np.where(shades > 100.5 / 255, np.nan, 2.55 * shades)
        kinds = np.where(shares < free, kernels.FREE, kernels.UNKNOWN).astype(np.uint8)
        kinds[shares > occupied] = kernels.OCCUPIED
        if kinds[205] == kernels.FREE and keys.get("mode") != "scale":
            kinds[205] = kernels.UNKNOWN  # Savers write this grey, but often a threshold beyond it.
        self._cells = kinds[read_picture(image)[::-1, :, 1]]
        # Mapping leaves specks of unknown in open floor.
        solid = ndimage.minimum_filter(self._cells, 2) != kernels.FREE
        specks = (self._cells == kernels.UNKNOWN) & ~ndimage.maximum_filter(solid, 3)
        self._cells[specks] = kernels.FREE
        self._corner = pose_of((x, y, 0.0), (0.0, 0.0, yaw))
        if not (self._cells == kernels.OCCUPIED).any():
            raise InputError(f"map {image} has no occupied cell")

    def cast(self, origin: Floats, directions: Floats, most: float) -> Hits:
        x, y, height = self._corner.inverse().placed(origin[None])[0].tolist()
        own, count = directions @ self._corner.axes, len(directions)
        ranges, hits = np.empty(count), np.zeros((count, 2), np.int64)
        limit = 2.0**31
        x, y = (min(max(place / self.grain, -limit), limit) for place in (x, y))
        kernels.trace(self._cells, x, y, own, most / self.grain, ranges, hits)
        near = np.clip(hits[:, None] + _AROUND, 0, np.array(self._cells.shape[::-1]) - 1)
        walls = self._cells[near[..., 1], near[..., 0]] == kernels.OCCUPIED
        # A wall runs along the main axis of its cells.
        spread = (_AROUND - (walls @ _AROUND / walls.sum(1, keepdims=True).clip(1))[:, None]) @ [
            1,
            1j,
        ]
        along = np.angle((walls * spread**2).sum(axis=1)) / 2
        normals = np.column_stack([-np.sin(along), np.cos(along), np.zeros(count)])
        # The surface is somewhere within its cell.
        ranges = self.grain * (ranges + 0.5 / np.abs((normals * own).sum(axis=1)).clip(0.3))
        floor = np.where(own[:, 2] < -1e-3, height / -own[:, 2].clip(max=-1e-3), np.inf)
        on_floor = (height > 0) & (floor < most) & ~(ranges < floor)
        normals[on_floor] = 0.0, 0.0, 1.0
        return Hits(np.where(on_floor, floor, ranges), normals @ self._corner.axes.T)
