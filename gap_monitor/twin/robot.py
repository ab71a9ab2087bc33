"""A model bound to a config: which signals it has, and where they lie in MuJoCo's state."""

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core.jit import Floats
from gap_monitor.core.residuals import EFFORT, POSITION, VELOCITY
from gap_monitor.errors import InputError, unknown
from gap_monitor.streams.frame import Layout, nanoseconds
from gap_monitor.twin.actuators import (
    JointActuators,
    actuators_by_joint,
    is_scalar,
    provide_actuators,
)
from gap_monitor.twin.model import compile_spec, load_spec, model_hash

FULL_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS
MAX_JOINTS = 128
_QUANTITIES = {"position": POSITION, "velocity": VELOCITY, "effort": EFFORT}
_HINGE_UNITS = ("rad", "rad/s", "N m")
_SLIDE_UNITS = ("m", "m/s", "N")


class Robot:
    """States are MuJoCo's full physics vectors: time, then qpos, then qvel, then the rest."""

    def __init__(self, config: Config) -> None:
        path = config.model.path
        spec = load_spec(path)
        original = compile_spec(spec, path)
        joints, commanded = _choose_joints(original, config)
        native = [original.actuator_delay[own[0]] for own in actuators_by_joint(original).values()]
        provide_actuators(spec, original, commanded, config.actuators)
        self.model = model = compile_spec(spec, path)
        self.hash = model_hash(path)
        self.actuators = JointActuators(model, commanded, config.actuators)
        self.command_delay = nanoseconds(config.twin.command_delay + max(native, default=0.0))

        ids = [model.joint(joint).id for joint in joints]
        units = [
            _HINGE_UNITS if model.jnt_type[i] == mujoco.mjtJoint.mjJNT_HINGE else _SLIDE_UNITS
            for i in ids
        ]
        goals = (config.goal.joints or joints) if config.goal else ()
        self.layout = Layout(
            joints=joints,
            state=tuple(f"{joint}/{quantity}" for joint in joints for quantity in _QUANTITIES),
            command=self.actuators.signals,
            goal=tuple(f"{joint}/position" for joint in joints if joint in goals),
            units=tuple(unit for three in units for unit in three),
            required=tuple(f"{joint}/position" for joint in joints),
        )
        #: Per channel: what it measures, its degree of freedom, and the unit of force there.
        self.kinds = np.tile(np.array(list(_QUANTITIES.values()), np.int64), len(joints))
        self.dofs = np.repeat(model.jnt_dofadr[ids], 3).astype(np.int64)
        self.force_units = tuple(three[2] for three in units for _ in three)
        self.velocity = slice(1 + model.nq, 1 + model.nq + model.nv)
        self._positions, self._velocities, self._efforts = map(self.layout.of_joints, _QUANTITIES)
        self._joint_dofs = model.jnt_dofadr[ids]
        self._commanded_dofs = [model.joint(joint).dofadr[0] for joint in commanded]
        self._position_slots = 1 + model.jnt_qposadr[ids]
        self._velocity_slots = self.velocity.start + self._joint_dofs

        data = mujoco.MjData(model)
        if model.nkey:
            mujoco.mj_resetDataKeyframe(model, data, 0)
        self.home = np.zeros(mujoco.mj_stateSize(model, FULL_STATE))
        mujoco.mj_getState(model, data, self.home, FULL_STATE)

    def springs(self) -> Floats:
        """Stiffness and damping of each degree of freedom, servos included."""
        springs = np.array([np.zeros(self.model.nv), self.model.dof_damping])
        springs[:, self._commanded_dofs] += [self.actuators.kp, self.actuators.kd]
        return springs

    def commanded_effort(self, change: Floats) -> Floats:
        """The effort that a change of command adds on each degree of freedom."""
        effort = np.zeros(self.model.nv)
        effort[self._commanded_dofs] = change * self.actuators.gains
        return effort

    def observe(self, states: Floats, effort: Floats) -> Floats:
        """What perfect sensors would read in each state, given the effort on each dof."""
        rows = np.empty((len(states), len(self.kinds)))
        rows[:, self._positions] = states[:, self._position_slots]
        rows[:, self._velocities] = states[:, self._velocity_slots]
        rows[:, self._efforts] = effort[self._joint_dofs]
        return rows

    def correct(self, state: Floats, error: Floats, span: float | None = None) -> None:
        """Move a state by each channel's error. What was not measured stays the twin's own.

        With the ``span`` that the error built up over, a position also corrects a velocity that
        has no sensor.
        """
        position, velocity = error[self._positions], error[self._velocities]
        if span is not None:
            velocity = np.where(np.isnan(velocity), position / span, velocity)
        state[self._position_slots] += np.where(np.isnan(position), 0.0, position)
        state[self._velocity_slots] += np.where(np.isnan(velocity), 0.0, velocity)

    def state_reading(self, row: Floats, like: Floats) -> Floats:
        """The state that gives these readings and is otherwise ``like`` another."""
        state = like.copy()
        self.correct(state, row - self.observe(like[None], np.zeros(self.model.nv))[0])
        return state


def _choose_joints(model: mujoco.MjModel, config: Config) -> tuple[tuple[str, ...], list[str]]:
    """The joints that are watched, and those of them that are commanded."""
    valid = [model.joint(j).name for j in range(model.njnt) if is_scalar(model, j)]
    valid = [name for name in valid if name]
    actuated = actuators_by_joint(model)
    joints = config.joints or tuple(actuated or valid)
    for joint in joints:
        if joint not in valid:
            raise InputError(f"joints: {unknown('joint', joint, valid)}")
    if not 0 < len(joints) <= MAX_JOINTS:
        raise InputError(f"the model needs 1 to {MAX_JOINTS} named hinges or slides")
    for j in range(model.njnt):
        root = model.jnt_bodyid[j]
        carried = model.body_rootid[model.joint(joints[0]).bodyid[0]] == root
        if model.jnt_type[j] == mujoco.mjtJoint.mjJNT_FREE and carried:
            raise InputError(f"{config.model.path} has a floating base; only fixed bases work")
    for source in config.sources:
        for joint in source.joints or ():
            if joint not in joints:
                raise InputError(f"{source.GROUP}.joints: {unknown('joint', joint, joints)}")
    default = [j for j in joints if j in actuated] or list(joints)
    named = {joint for source in config.command for joint in source.joints or default}
    return joints, [joint for joint in joints if joint in named]
