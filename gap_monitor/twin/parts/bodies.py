"""Free bodies: a floating base, and objects in the scene."""

import math

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.twin.parts import body_kernels as bodies
from gap_monitor.twin.parts.base import Part, Signal
from gap_monitor.twin.residuals import POSITION, VELOCITY
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

#: Name, unit, kind, first degree of freedom and unit of force.
VECTORS = (
    ("position", "m", POSITION, 0, "N"),
    ("orientation", "rad", POSITION, 3, "N m"),
    ("linear_velocity", "m/s", VELOCITY, 0, "N"),
    ("angular_velocity", "rad/s", VELOCITY, 3, "N m"),
)
#: m that feet are sunk into the ground when the twin is put on it.
FOOTING = 0.001
_HEIGHT = bodies.PLACE + 2


def free_joint(model: mujoco.MjModel, body: int) -> int | None:
    joint = int(model.body_jntadr[body])
    return joint if joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE else None


def prepare_base(
    spec: mujoco.MjSpec, model: mujoco.MjModel, config: Config, joints: tuple[str, ...]
) -> str | None:
    """Free or fix the base as the config says, and give it a floor. Its name, if it floats."""
    if config.rotors:
        root = int(model.body_rootid[frame_body(model, config.rotors.at[0], "rotors.at")])
    elif joints:
        root = int(model.body_rootid[model.joint(joints[0]).bodyid[0]])
    else:
        return None
    joint, body = free_joint(model, root), spec.bodies[root]
    floats = config.base.floating
    if floats is None:
        floats = bool(config.rotors) or (joint is not None and not config.drive)
    if floats and joint is None and (root == 0 or model.body_jntnum[root]):
        raise InputError(f"the base cannot float: the model ties {body.name!r} to the world")
    if config.rotors and not floats:
        raise InputError("rotors need a floating base")
    if floats != (joint is not None):
        earlier = np.flatnonzero(model.jnt_bodyid >= root)
        at = int(model.jnt_qposadr[earlier[0]]) if len(earlier) else model.nq
        pose = [*model.body_pos[root], *model.body_quat[root]] if floats else []
        # MuJoCo checks the keyframes as a joint is deleted, so they are put back afterwards.
        keys = [(key.name, list(key.qpos), list(key.ctrl), list(key.act)) for key in spec.keys]
        for key in list(spec.keys):
            spec.delete(key)
        if floats:
            body.add_freejoint()
        else:
            spec.delete(body.joints[0])
        for name, qpos, ctrl, act in keys:
            qpos = qpos and [*qpos[:at], *pose, *qpos[at + 7 * (not floats) :]]
            spec.add_key(name=name, qpos=qpos, ctrl=ctrl, act=act)
    if not floats:
        return None
    grounded = (model.body_weldid[model.geom_bodyid] == 0) & (
        model.body_rootid[model.geom_bodyid] != root
    )
    if not config.rotors and not grounded.any():
        floor = spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], conaffinity=0xFFFF
        )
        floor.friction[0] = 0.0  # A contact takes the larger of the two: the robot's own.
    body.name = body.name or "gap_monitor_base"
    return str(body.name)


def frame_body(model: mujoco.MjModel, name: str, key: str) -> int:
    """The body of a site, or the body of that name."""
    sites = [model.site(i).name for i in range(model.nsite)]
    names = [model.body(i).name for i in range(model.nbody)]
    if name not in (*sites, *names):
        raise InputError(f"{key}: {unknown('site or body', name, filter(None, sites + names[1:]))}")
    return int(model.site_bodyid[sites.index(name)]) if name in sites else names.index(name)


def frame_on(model: mujoco.MjModel, name: str, body: int) -> tuple[Floats, Floats]:
    """Position and rotation matrix of a site or body, on ``body``."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    is_site = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, name) >= 0
    frame, axes = data.site(name) if is_site else data.body(name), data.xmat[body].reshape(3, 3)
    return (frame.xpos - data.xpos[body]) @ axes, axes.T @ frame.xmat.reshape(3, 3)


class Body(Part):
    """The base has a ``height_slot`` in the state if it stands on the ground.

    An estimator's height is never exact to the millimetre that contact needs, so its error goes
    there, and the twin's feet stay on the twin's floor.
    """

    def __init__(self, model: mujoco.MjModel, config: Config, name: str, body_name: str) -> None:
        free = [model.body(b).name for b in range(model.nbody) if free_joint(model, b) is not None]
        if body_name not in free:
            raise InputError(f"state.body: {unknown('free body', body_name, filter(None, free))}")
        self.id = model.body(body_name).id
        joint = model.body_jntadr[self.id]
        self.dof = int(model.jnt_dofadr[joint])
        self.height_slot: int | None = None
        self._model = model
        self._pose = slice(1 + model.jnt_qposadr[joint], 8 + model.jnt_qposadr[joint])
        self._speed = slice(1 + model.nq + self.dof, 7 + model.nq + self.dof)
        self.signals = [
            Signal(
                f"{name}/{vector}_{axis}",
                unit,
                kind,
                self.dof + first + i,
                force * (name == "base"),
            )
            for vector, unit, kind, first, force in VECTORS
            for i, axis in enumerate("xyz")
        ]
        world = [f"{name}/{v}_velocity" in config.world_velocities for v in ("linear", "angular")]
        self._frame = np.array([0, 0, 0, 1, 0, 0, 0, *world], float)
        if name == "base" and (site := config.base.site):
            if model.body_weldid[frame_body(model, site, "base.site")] != self.id:
                raise InputError(f"base.site: {site!r} is not fixed to {body_name!r}")
            self._frame[:3], axes = frame_on(model, site, self.id)
            mujoco.mju_mat2Quat(self._frame[3:7], axes.ravel())
        self._scratch = np.empty((3, 12))
        self._data: mujoco.MjData | None = None

    def observe(self, states: Floats, effort: Floats, out: Floats) -> None:
        bodies.read_body(states[:, self._pose], states[:, self._speed], self._frame, out)
        if self.height_slot is not None:
            out[:, _HEIGHT] += states[:, self.height_slot]

    def correct(self, state: Floats, error: Floats, span: float) -> None:
        if self.height_slot is not None and not math.isnan(error[_HEIGHT]):
            state[self.height_slot] += error[_HEIGHT]
            error = error.copy()
            error[_HEIGHT] = math.nan
        pose, speed = state[None, self._pose], state[None, self._speed]
        bodies.correct_body(pose, speed, self._frame, error, span, self._scratch)

    def align(self, error: Floats, readings: Floats) -> None:
        bodies.align_body(error.copy(), readings, self._frame, error)

    def put_on_ground(self, state: Floats) -> None:
        """Lower or raise the base until the robot just touches a level floor."""
        model = self._model
        planes = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE)
        if self.height_slot is None or not len(planes):
            return
        floor = planes[0]
        data = self._data = self._data or mujoco.MjData(model)
        data.qpos[:] = state[1 : 1 + model.nq]
        data.qpos[self._pose.start + 1] += (lift := 10.0)
        mujoco.mj_kinematics(model, data)
        touches = (model.geom_contype & model.geom_conaffinity[floor]) | (
            model.geom_conaffinity & model.geom_contype[floor]
        )
        touches[np.concatenate([model.pair_geom1, model.pair_geom2])] = 1
        own = np.flatnonzero(touches * (model.body_rootid[model.geom_bodyid] == self.id))
        if len(own):
            gap = min(mujoco.mj_geomDistance(model, data, floor, g, 1e6, None) for g in own)
            state[self._pose.start + 2] -= gap - lift + FOOTING
            state[self.height_slot] += gap - lift + FOOTING
