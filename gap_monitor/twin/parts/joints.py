"""The hinges and slides that are watched: which they are, and their channels."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.polynomial import polynomial

from gap_monitor.config.schema import Config
from gap_monitor.config.values import UNUSED
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.parts.actuators import actuators_by_joint, is_scalar
from gap_monitor.twin.parts.base import Part, Signal, qpos_slot, qvel_slot
from gap_monitor.twin.parts.joint_kernels import correct_joints, read_joints
from gap_monitor.twin.residuals import EFFORT, POSITION, VELOCITY
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

#: The most joints that are watched. The work of a tick grows with the square of the channel count.
MAX_JOINTS = 128
#: MuJoCo ties one joint to another by a polynomial with this many coefficients.
_MIMIC_COEFFICIENTS = 5


class Mimic(NamedTuple):
    """How one joint follows another, as a URDF's ``mimic`` or an MJCF's joint equality."""

    leader: int  # The id of the joint that it follows.
    equality: int  # The id of the constraint.


class _MimicFollower:
    """An unwatched joint that follows a watched one."""

    def __init__(self, model: mujoco.MjModel, joint: int, mimic: Mimic) -> None:
        self._position = qpos_slot(model, joint)
        self._velocity = qvel_slot(model, joint)
        self._leader_position = qpos_slot(model, mimic.leader)
        self._leader_velocity = qvel_slot(model, mimic.leader)
        self._leader_zero = model.qpos0[model.jnt_qposadr[mimic.leader]]
        self._coefficients = model.eq_data[mimic.equality, :_MIMIC_COEFFICIENTS].copy()
        self._derivative = self._coefficients[1:] * np.arange(1, _MIMIC_COEFFICIENTS)

    def follow(self, before: Floats, state: Floats) -> None:
        """Move the follower by what the leader's correction implies, keeping any deflection."""
        leader = np.array([before[self._leader_position], state[self._leader_position]])
        leader -= self._leader_zero
        old_target, new_target = polynomial.polyval(leader, self._coefficients)
        ratio = polynomial.polyval(leader[1], self._derivative)
        velocity_change = state[self._leader_velocity] - before[self._leader_velocity]
        state[self._position] += new_target - old_target
        state[self._velocity] += ratio * velocity_change


class WatchedJoints(Part):
    """The watched hinges and slides. Each has three channels: position, velocity and effort."""

    def __init__(self, model: mujoco.MjModel, names: Sequence[str]) -> None:
        ids = [model.joint(name).id for name in names]
        self.signals = [signal for joint in ids for signal in _signals_of(model, joint)]
        self._addresses = np.array(
            [(qpos_slot(model, j), qvel_slot(model, j), model.jnt_dofadr[j]) for j in ids], np.int64
        )
        self._followers = [
            _MimicFollower(model, joint, mimic)
            for joint, mimic in mimics(model).items()
            if joint not in ids and mimic.leader in ids
        ]

    def observe(self, states: Floats, effort: Floats, out: Floats) -> None:
        read_joints(states, effort, self._addresses, out)

    def correct(self, state: Floats, error: Floats, span: float) -> None:
        before = state.copy() if self._followers else state
        correct_joints(state, error, self._addresses, span)
        for follower in self._followers:
            follower.follow(before, state)


def _signals_of(model: mujoco.MjModel, joint: int) -> list[Signal]:
    name = model.joint(joint).name
    dof = int(model.jnt_dofadr[joint])
    is_hinge = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE
    unit = "rad" if is_hinge else "m"
    force_unit = "N m" if is_hinge else "N"
    wraps = bool(is_hinge and not model.jnt_limited[joint])
    return [
        Signal(f"{name}/position", unit, POSITION, dof, force_unit, continuous=wraps),
        Signal(f"{name}/velocity", f"{unit}/s", VELOCITY, dof, force_unit),
        Signal(f"{name}/effort", force_unit, EFFORT, dof, force_unit),
    ]


def mimics(model: mujoco.MjModel) -> dict[int, Mimic]:
    """Map the id of each joint that follows another joint to its ``Mimic`` constraint."""
    return {
        int(model.eq_obj1id[e]): Mimic(leader=int(model.eq_obj2id[e]), equality=e)
        for e in range(model.neq)
        if model.eq_type[e] == mujoco.mjtEq.mjEQ_JOINT and model.eq_obj2id[e] >= 0
    }


def model_joints(config: Config, description: str) -> tuple[list[str], list[str]]:
    """The model's named hinges and slides that follow no other, and those that have actuators."""
    model = load_model(config.model, description).compile()
    return _independent_joints(model), list(actuators_by_joint(model))


def choose_joints(model: mujoco.MjModel, config: Config) -> tuple[tuple[str, ...], list[str]]:
    """The joints that are watched, and those of them that are commanded."""
    watched = _watched_joints(model, config)
    _check_listed_joints(model, config, watched)

    # A command topic that lists no joints applies to the watched joints that can take a command.
    actuated, independent = actuators_by_joint(model), _independent_joints(model)
    default = [joint for joint in watched if joint in actuated]
    if not default:
        default = [joint for joint in watched if joint in independent]
    commanded: set[str] = set()
    for source in config.command:
        if source.has_joints:
            commanded.update(source.joints or default)
        commanded.update(name.rpartition("/")[0] for name in source.entries)
    return watched, [joint for joint in watched if joint in commanded]


def _scalar_joints(model: mujoco.MjModel) -> list[str]:
    """The named hinges and slides."""
    names = [model.joint(j).name for j in range(model.njnt) if is_scalar(model, j)]
    return [name for name in names if name]


def _independent_joints(model: mujoco.MjModel) -> list[str]:
    followers = mimics(model)
    return [name for name in _scalar_joints(model) if model.joint(name).id not in followers]


def _watched_joints(model: mujoco.MjModel, config: Config) -> tuple[str, ...]:
    valid = _scalar_joints(model)
    is_vehicle = config.drive or config.rotors
    if config.joints:
        watched = config.joints
    elif is_vehicle:
        # A vehicle's model has wheels or propellers, which are watched only if a topic lists them.
        sources = [source for source in config.sources if source.has_joints]
        listed = {joint for source in sources for joint in source.joints or ()}
        watched = tuple(joint for joint in valid if joint in listed)
    else:
        watched = tuple(actuators_by_joint(model) or _independent_joints(model))
    for joint in watched:
        if joint not in valid:
            raise InputError(f"joints: {unknown('joint', joint, valid)}")
    if not (is_vehicle or watched) or len(watched) > MAX_JOINTS:
        raise InputError(f"the model needs 1 to {MAX_JOINTS} named hinges or slides")
    return watched


def _check_listed_joints(model: mujoco.MjModel, config: Config, watched: Sequence[str]) -> None:
    """Refuse a name in the config that is no joint, rotor or steering joint."""
    suggestions = list(watched)
    if config.rotors:
        suggestions += config.rotors.at
    if config.drive and config.drive.steering_joint:
        suggestions.append(config.drive.steering_joint)
    valid = {*suggestions, *_scalar_joints(model), UNUSED}

    listings = [(f"{s.GROUP}.joints", s.joints) for s in config.sources if s.has_joints]
    listings.append(("aliases", tuple(config.aliases)))
    if config.csv:
        listings.append(("csv.joints", config.csv.joints))
    for key, names in listings:
        for name in names or ():
            if name not in valid:
                raise InputError(f"{key}: {unknown('joint', name, suggestions)}")
