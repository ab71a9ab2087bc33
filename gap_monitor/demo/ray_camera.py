"""The picker's camera: a small ray caster, which needs no OpenGL and is not the twin's renderer."""

import math

import mujoco
import numpy as np
from numpy.typing import NDArray

from gap_monitor.demo.faults import ActiveFaults, Floats

TOPIC = "camera/image_raw"
#: The size of each fault.
FAULTS = {
    "moved_camera": 0.05,  # rad to its left.
    "dim_light": 0.55,  # A factor.
}
#: The unit vector towards the lamp.
LAMP = np.array([0.48, -0.36, 0.8])
#: The share of its colour that a surface shows without the lamp.
AMBIENT = 0.45
PIXEL_NOISE = 1.5  # Grey levels.
_FAR = 10.0  # m


class RayCamera:
    """A pinhole camera with the pose and the resolution of one in the model."""

    def __init__(self, model: mujoco.MjModel, name: str, faults: ActiveFaults) -> None:
        self._model, self._id, self._faults = model, model.camera(name).id, faults
        width, height = model.cam_resolution[self._id]
        focal_length = height / 2 / math.tan(math.radians(model.cam_fovy[self._id]) / 2)
        down, right = np.indices((height, width)) + 0.5
        rays = np.dstack([right - width / 2, height / 2 - down, np.full_like(down, -focal_length)])
        #: (height, width, 3): the direction of each pixel, in the camera's frame.
        self._rays = rays / np.linalg.norm(rays, axis=2, keepdims=True)

    def picture(
        self, data: mujoco.MjData, rng: np.random.Generator, rows: slice = slice(None)
    ) -> NDArray[np.uint8]:
        """(rows, width, 3): what it sees of ``data``, as RGB."""
        yaw, rays = self._faults.size("moved_camera", TOPIC, 0), self._rays[rows]
        cos, sin = math.cos(yaw), math.sin(yaw)
        axes = data.cam_xmat[self._id].reshape(3, 3) @ [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]
        colours = self._colours(data, rays.reshape(-1, 3) @ axes.T).reshape(rays.shape)
        levels = 255 * self._faults.size("dim_light", TOPIC, 1) * colours
        levels += PIXEL_NOISE * rng.standard_normal((*rays.shape[:2], 1))
        return np.asarray(levels.round().clip(0, 255), np.uint8)

    def _colours(self, data: mujoco.MjData, rays: Floats) -> Floats:
        """(rays, 3), from 0 to 1: the first surface on each ray, shaded by Lambert's law."""
        geoms, normals = np.empty(len(rays), np.int32), np.zeros(rays.shape)
        mujoco.mj_multiRay(
            m=self._model,
            d=data,
            pnt=data.cam_xpos[self._id],
            vec=rays.ravel(),
            geomgroup=None,
            flg_static=True,
            bodyexclude=-1,
            geomid=geoms,
            dist=np.empty(len(rays)),
            normal=normals.ravel(),
            nray=len(rays),
            cutoff=_FAR,
        )
        shade = (AMBIENT + (1 - AMBIENT) * np.maximum(normals @ LAMP, 0)) * (geoms >= 0)
        return np.asarray(shade[:, None] * self._model.geom_rgba[geoms, :3])
