"""Free bodies: a floating base, and objects in the scene."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.twin.parts import body_kernels
from gap_monitor.twin.parts.base import Part, Signal, qpos_slot, qvel_slot
from gap_monitor.twin.pose import Pose
from gap_monitor.twin.residuals import POSITION, VELOCITY
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats, Ints

#: The depth, in m, to which ``put_on_ground`` sinks the feet into the floor, to ensure contact.
FOOT_PENETRATION = 0.001
#: The robot is lifted this many m to measure its distance to the floor, so that no geom penetrates.
_CLEARANCE = 10.0
#: The cutoff, in m, that ``mj_geomDistance`` requires. It is so large that it is never reached.
_MAX_DISTANCE = 1e6
_HEIGHT = body_kernels.POSITION_XYZ + 2


class BodyVector(NamedTuple):
    """Three channels of a free body: x, y and z."""

    name: str
    unit: str
    kind: int
    first_dof: int  # The index of the x dof among the body's six dofs.
    force_unit: str


#: In the order of ``body_kernels.read_body``.
BODY_VECTORS = (
    BodyVector("position", "m", POSITION, 0, "N"),
    BodyVector("orientation", "rad", POSITION, 3, "N m"),
    BodyVector("linear_velocity", "m/s", VELOCITY, 0, "N"),
    BodyVector("angular_velocity", "rad/s", VELOCITY, 3, "N m"),
)


def free_joint(model: mujoco.MjModel, body: int) -> int | None:
    """The id of a body's free joint, if it has one."""
    joint = int(model.body_jntadr[body])
    return joint if joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE else None


def is_site(model: mujoco.MjModel, name: str) -> bool:
    return bool(mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, name) >= 0)


def body_of_frame(model: mujoco.MjModel, name: str, config_key: str) -> int:
    """The id of the body that has a site of this name, or else of the body of this name."""
    sites = [model.site(i).name for i in range(model.nsite)]
    bodies = [model.body(i).name for i in range(model.nbody)]
    if name in sites:
        return int(model.site_bodyid[sites.index(name)])
    if name in bodies:
        return bodies.index(name)
    valid = filter(None, sites + bodies[1:])
    raise InputError(f"{config_key}: {unknown('site or body', name, valid)}")


def pose_on_body(model: mujoco.MjModel, name: str, body: int) -> Pose:
    """The pose of a site or a body in the frame of ``body``, with the joints at their defaults."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    frame = data.site(name) if is_site(model, name) else data.body(name)
    body_axes = data.xmat[body].reshape(3, 3)
    return Pose((frame.xpos - data.xpos[body]) @ body_axes, body_axes.T @ frame.xmat.reshape(3, 3))


class FreeBody(Part):
    """The pose and velocity of the free body ``body_name``, as twelve channels under ``name``.

    Attributes:
        id: The id of the body in the model.
        dof: The index of the first of the body's six dofs.
        height_slot: For a base on the ground, the entry of the state that holds its measured height
            minus its simulated one. No estimator has the height to the millimetre that contact
            needs, so errors of height go there, and the twin's feet stay on the twin's floor.
    """

    def __init__(self, model: mujoco.MjModel, config: Config, name: str, body_name: str) -> None:
        free = [model.body(b).name for b in range(model.nbody) if free_joint(model, b) is not None]
        if body_name not in free:
            raise InputError(f"state.body: {unknown('free body', body_name, filter(None, free))}")
        self._model = model
        self.id = model.body(body_name).id
        joint = model.body_jntadr[self.id]
        self.dof = int(model.jnt_dofadr[joint])
        self.height_slot: int | None = None
        self.signals = _signals(name, self.dof)
        self._qpos = slice(qpos_slot(model, joint), qpos_slot(model, joint) + 7)
        self._qvel = slice(qvel_slot(model, joint), qvel_slot(model, joint) + 6)
        self._sensor = self._describe_sensor(config, name, body_name)
        self._scratch = np.empty((3, body_kernels.BODY_CHANNELS))
        planes = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE).tolist()
        self._floor: int | None = planes[0] if planes else None
        self._touching_geoms = self._geoms_that_touch(planes[0]) if planes else np.zeros(0, int)
        self._data: mujoco.MjData | None = None  # Made on first use, as it is large.

    def __getstate__(self) -> dict[str, object]:
        """The working memory is left out of a copy, of which a diagnosis makes a hundred."""
        return self.__dict__ | {"_data": None}

    def _describe_sensor(self, config: Config, name: str, body_name: str) -> Floats:
        model = self._model
        position = np.zeros(3)
        quaternion = np.array([1.0, 0.0, 0.0, 0.0])
        if name == "base" and (site := config.base.site):
            if model.body_weldid[body_of_frame(model, site, "base.site")] != self.id:
                raise InputError(f"base.site: {site!r} is not fixed to {body_name!r}")
            mount = pose_on_body(model, site, self.id)
            position, quaternion = mount.position, mount.quaternion
        linear_in_world = f"{name}/linear_velocity" in config.world_velocities
        angular_in_world = f"{name}/angular_velocity" in config.world_velocities
        return np.array([*position, *quaternion, linear_in_world, angular_in_world], float)

    def observe(self, states: Floats, effort: Floats, out: Floats) -> None:
        body_kernels.read_body(states[:, self._qpos], states[:, self._qvel], self._sensor, out)
        if self.height_slot is not None:
            out[:, _HEIGHT] += states[:, self.height_slot]

    def correct(self, state: Floats, error: Floats, span: float) -> None:
        if self.height_slot is not None and not math.isnan(error[_HEIGHT]):
            state[self.height_slot] += error[_HEIGHT]
            error = error.copy()
            error[_HEIGHT] = math.nan
        qpos, qvel = state[None, self._qpos], state[None, self._qvel]
        body_kernels.correct_body(qpos, qvel, self._sensor, error, span, self._scratch)

    def rotate_to_dofs(self, error: Floats, readings: Floats) -> None:
        body_kernels.rotate_body_error(error.copy(), readings, self._sensor, error)

    def keep_momentum(self, state: Floats, simulated: Floats, inertia: Floats) -> None:
        """Give ``state`` the linear momentum of ``simulated``, by the base's linear velocity.

        Correcting the joints and the attitude must not move the centre of mass. If it does, it can
        feed a biped's twin more speed than friction takes away. ``inertia`` is the mass matrix.
        """
        linear, velocities = slice(self.dof, self.dof + 3), slice(1 + self._model.nq, None)
        change = (state[velocities] - simulated[velocities])[: len(inertia)]
        state[self._qvel][:3] -= inertia[linear] @ change / inertia[self.dof, self.dof]

    def ground_position(self, state: Floats) -> Floats:
        """(2,): the body's x and y in ``state``, in m."""
        return state[self._qpos][:2]

    def put_on_ground(self, state: Floats) -> None:
        """Lower or raise the base until the robot just touches a level floor.

        The height reading stays the same, because the entry at ``height_slot`` absorbs the move.
        """
        height = self.height_on_ground(state)
        if not math.isnan(height):
            self.lower(state, state[self._qpos.start + 2] - height + FOOT_PENETRATION)

    def lower(self, state: Floats, drop: float, speed: float = 0.0) -> None:
        """Move a base on the ground down by ``drop`` m, and add a downward ``speed`` in m/s."""
        if self.height_slot is not None:
            state[self._qpos.start + 2] -= drop
            state[self._qvel.start + 2] -= speed
            state[self.height_slot] += drop

    def height_on_ground(self, state: Floats) -> float:
        """The base's z, in m, at which the robot just touches the floor; NaN if it never would."""
        _, distances = self.distances_to_floor(state)
        return float(state[self._qpos.start + 2] - distances.min()) if len(distances) else math.nan

    def distances_to_floor(self, state: Floats) -> tuple[Ints, Floats]:
        """The ids of the robot's geoms that can touch the floor, and their m above it."""
        model = self._model
        if self.height_slot is None or self._floor is None:
            return np.zeros(0, np.int64), np.zeros(0)
        if self._data is None:
            self._data = mujoco.MjData(model)
        self._data.qpos[:] = state[1 : 1 + model.nq]
        self._data.qpos[self._qpos.start + 1] += _CLEARANCE  # The state has the time before qpos.
        mujoco.mj_kinematics(model, self._data)
        distances = [
            mujoco.mj_geomDistance(model, self._data, self._floor, geom, _MAX_DISTANCE, None)
            for geom in self._touching_geoms.tolist()
        ]
        return self._touching_geoms, np.array(distances) - _CLEARANCE

    def _geoms_that_touch(self, floor: int) -> Ints:
        """The robot's geoms that collide with the floor, or are in an explicit contact pair."""
        model = self._model
        collides = (model.geom_contype & model.geom_conaffinity[floor]) != 0
        collides |= (model.geom_conaffinity & model.geom_contype[floor]) != 0
        collides[np.concatenate([model.pair_geom1, model.pair_geom2])] = True
        return np.flatnonzero(collides & (model.body_rootid[model.geom_bodyid] == self.id))


def _signals(name: str, first_dof: int) -> list[Signal]:
    """List a free body's twelve channels.

    An object is pushed around in normal work, so only the base's forces are judged.
    """
    return [
        Signal(
            name=f"{name}/{vector.name}_{axis}",
            unit=vector.unit,
            kind=vector.kind,
            dof=first_dof + vector.first_dof + i,
            force_unit=vector.force_unit if name == "base" else "",
        )
        for vector in BODY_VECTORS
        for i, axis in enumerate("xyz")
    ]
