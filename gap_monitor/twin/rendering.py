"""Pictures from the model's cameras, rendered with EGL, which needs no screen and no GPU."""

import math
import os
from functools import cache
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from gap_monitor.config.schema import Config
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.parts.floating_base import prepare_base
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError, one_line, unknown
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.resizing import resized

#: The most pixels along a side of a picture. A larger one is to be shrunk before it is compared.
MAX_SIDE = 1280
#: In place of a body's id: no shape is seen there.
BACKGROUND = -1
_MAX_SHAPES = 10_000


class RenderingError(Exception):
    """This computer cannot render."""


@cache
def _first_to_render() -> int:
    """The id of this process, or of the one that had rendered before it forked this one."""
    return os.getpid()


class View(NamedTuple):
    camera: str  # The name of one of the model's cameras.
    width: int
    height: int


def visual_model(config: Config, robot: Robot) -> mujoco.MjModel:
    """The twin's model with all that is only seen. Raises ``InputError`` if it lacks a camera."""
    key = "perception.camera.model_camera"
    if robot.drive:
        raise InputError(f"{key}: a wheeled base cannot be rendered")
    if robot.base and not robot.is_located:
        raise InputError(f"{key} needs the base's position; add a topic with it to state")
    loaded = load_model(config.model, robot.description, whole=True, with_visuals=True)
    prepare_base(loaded.spec, loaded.compile(), config, robot.layout.joints)
    model = loaded.compile()
    names = [model.camera(index).name for index in range(model.ncam)]
    for name in filter(None, (camera.model_camera for camera in config.perception.camera)):
        if name not in names:
            raise InputError(f"{key}: {unknown('camera', name, names)}")
        if model.cam_resolution[names.index(name)].min() < 2:
            raise InputError(f"{key}: give the model's camera {name} the real one's resolution")
    return model


class TwinCameras:
    """Renders a ``visual_model``. Use one instance in one thread only, and not across a fork.

    OpenGL is started on the first picture.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self.model = model
        self._data = mujoco.MjData(model)
        self._gl: Any = None
        self._context: mujoco.MjrContext | None = None
        self._scene = mujoco.MjvScene(model, _MAX_SHAPES)
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0

    def focal_length(self, view: View) -> float:
        """In pixels."""
        return view.height / 2 / math.tan(math.radians(self.model.camera(view.camera).fovy[0]) / 2)

    def aspect(self, camera: str) -> float:
        """The width of a camera's field of view, over its height."""
        width, height = self.model.cam_resolution[self.model.camera(camera).id]
        return float(width / height)

    def picture(self, state: Floats, view: View) -> NDArray[np.uint8]:
        """(height, width, 3): the twin in ``state``, as RGB. Raises ``RenderingError``.

        The camera's whole field of view is squeezed to that size.
        """
        whole = view._replace(width=min(round(self.aspect(view.camera) * view.height), MAX_SIDE))
        whole = whole._replace(height=round(whole.width / self.aspect(view.camera)))
        return resized(self._render(state, whole, with_ids=False), view.width, view.height)

    def bodies(self, state: Floats, view: View) -> Ints:
        """(height, width): the id of the body that each pixel shows. Raises ``RenderingError``."""
        shape_at = self._render(state, view, with_ids=True) @ np.array([1, 1 << 8, 1 << 16])
        body_of = np.full(self._scene.ngeom + 2, BACKGROUND)
        for shape in self._scene.geoms[: self._scene.ngeom]:
            if shape.objtype == mujoco.mjtObj.mjOBJ_GEOM:
                body_of[shape.segid + 1] = self.model.geom_bodyid[shape.objid]
        return np.asarray(body_of[np.minimum(shape_at, len(body_of) - 1)])

    def close(self) -> None:
        if self._context:
            self._gl.make_current()
            self._context.free()
            self._gl.free()
        self._context = None

    def _render(self, state: Floats, view: View, *, with_ids: bool) -> NDArray[np.uint8]:
        model, data, scene, context = self.model, self._data, self._scene, self._ready_for(view)
        data.qpos[:] = state[1 : 1 + model.nq]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(model, data)
        camera = mujoco.MjvCamera()
        camera.type, camera.fixedcamid = (
            mujoco.mjtCamera.mjCAMERA_FIXED,
            model.camera(view.camera).id,
        )
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, self._options, None, camera, everything, scene)
        for flag in mujoco.mjtRndFlag.mjRND_SEGMENT, mujoco.mjtRndFlag.mjRND_IDCOLOR:
            scene.flags[flag] = with_ids
        viewport = mujoco.MjrRect(0, 0, view.width, view.height)
        pixels = np.empty((view.height, view.width, 3), np.uint8)
        mujoco.mjr_render(viewport, scene, context)
        mujoco.mjr_readPixels(pixels, None, viewport, context)
        return pixels[::-1]

    def _ready_for(self, view: View) -> mujoco.MjrContext:
        if _first_to_render() != os.getpid():  # Mesa would wait for ever for its lost threads.
            raise RenderingError("a process cannot render if it was forked from one that has")
        if self._context and (
            view.width > self._context.offWidth or view.height > self._context.offHeight
        ):
            self.close()
        try:
            if not self._context:
                from mujoco import egl

                size = self.model.vis.global_
                size.offwidth = max(size.offwidth, view.width)
                size.offheight = max(size.offheight, view.height)
                self._gl = egl.GLContext(size.offwidth, size.offheight)
                self._gl.make_current()
                self._context = mujoco.MjrContext(self.model, mujoco.mjtFontScale.mjFONTSCALE_50)
                mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
            self._gl.make_current()
        except Exception as error:  # PyOpenGL raises anything where a library is missing.
            raise RenderingError(f"EGL cannot render here ({one_line(error)})") from None
        return self._context
