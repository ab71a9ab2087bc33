"""The hinges and slides that are watched."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.polynomial import polynomial

from gap_monitor.config.schema import Config
from gap_monitor.config.values import UNUSED
from gap_monitor.twin.kernels import correct_joints, read_joints
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.parts.actuators import actuators_by_joint, is_scalar
from gap_monitor.twin.parts.base import Part, Signal
from gap_monitor.twin.residuals import EFFORT, POSITION, VELOCITY
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

MAX_JOINTS = 128
_QUANTITIES = {"position": POSITION, "velocity": VELOCITY, "effort": EFFORT}
_HINGE_UNITS = ("rad", "rad/s", "N m")
_SLIDE_UNITS = ("m", "m/s", "N")


class Joints(Part):
    def __init__(self, model: mujoco.MjModel, names: Sequence[str]) -> None:
        ids = [model.joint(name).id for name in names]
        self.signals = []
        for name, j in zip(names, ids, strict=True):
            hinge = model.jnt_type[j] == mujoco.mjtJoint.mjJNT_HINGE
            units, dof = _HINGE_UNITS if hinge else _SLIDE_UNITS, int(model.jnt_dofadr[j])
            wraps = bool(hinge and not model.jnt_limited[j])
            self.signals += [
                Signal(f"{name}/{quantity}", unit, kind, dof, units[2], wraps and kind == POSITION)
                for (quantity, kind), unit in zip(_QUANTITIES.items(), units, strict=True)
            ]
        positions, velocities = 1 + model.jnt_qposadr, 1 + model.nq + model.jnt_dofadr
        self._places = np.array([positions, velocities, model.jnt_dofadr], np.int64).T[ids]
        self._mimics = [
            (positions[[own, leader]], velocities[[own, leader]], model.eq_data[e, :5].copy(),
             model.qpos0[model.jnt_qposadr[[own, leader]]])
            for own, (leader, e) in mimics(model).items()
            if own not in ids and leader in ids
        ]  # fmt: skip

    def observe(self, states: Floats, effort: Floats, out: Floats) -> None:
        read_joints(states, effort, self._places, out)

    def correct(self, state: Floats, error: Floats, span: float) -> None:
        before = state.copy() if self._mimics else state
        correct_joints(state, error, self._places, span)
        # A joint that follows moves with its leader, and keeps the stretch that its load gave it.
        for (place, lead), (speed, lead_speed), terms, (_, rest) in self._mimics:
            then, now = polynomial.polyval(np.array([before[lead], state[lead]]) - rest, terms)
            slope = polynomial.polyval(state[lead] - rest, terms[1:] * np.arange(1, 5))
            state[place] += now - then
            state[speed] += slope * (state[lead_speed] - before[lead_speed])


def mimics(model: mujoco.MjModel) -> dict[int, tuple[int, int]]:
    """By each joint that follows another: that one, and the equality that ties them."""
    return {
        int(model.eq_obj1id[e]): (int(model.eq_obj2id[e]), e)
        for e in range(model.neq)
        if model.eq_type[e] == mujoco.mjtEq.mjEQ_JOINT and model.eq_obj2id[e] >= 0
    }


def model_joints(config: Config, description: str) -> tuple[list[str], list[str]]:
    """The model's named hinges and slides that follow no other, and those that have actuators."""
    model = load_model(config.model, description).compile()
    own = [j for j in range(model.njnt) if is_scalar(model, j) and j not in mimics(model)]
    return [model.joint(j).name for j in own if model.joint(j).name], list(
        actuators_by_joint(model)
    )


def choose_joints(model: mujoco.MjModel, config: Config) -> tuple[tuple[str, ...], list[str]]:
    """The joints that are watched, and those of them that are commanded."""
    valid = [model.joint(j).name for j in range(model.njnt) if is_scalar(model, j)]
    valid = [name for name in valid if name]
    actuated = actuators_by_joint(model)
    free = [name for name in valid if model.joint(name).id not in mimics(model)]
    sources = [source for source in config.sources if source.has_joints]
    listed = {joint for source in sources for joint in source.joints or ()}
    # A vehicle's model has wheels or propellers, which only count if a topic lists them.
    vehicle = config.drive or config.rotors
    default = [j for j in valid if j in listed] if vehicle else list(actuated or free)
    joints = config.joints or tuple(default)
    for joint in joints:
        if joint not in valid:
            raise InputError(f"joints: {unknown('joint', joint, valid)}")
    if not (vehicle or joints) or len(joints) > MAX_JOINTS:
        raise InputError(f"the model needs 1 to {MAX_JOINTS} named hinges or slides")
    known = [*joints, *(config.rotors.at if config.rotors else ())]
    if config.drive and config.drive.steering_joint:
        known.append(config.drive.steering_joint)
    named = [(f"{source.GROUP}.joints", source.joints) for source in sources]
    named += [
        ("aliases", tuple(config.aliases)),
        ("csv.joints", config.csv.joints if config.csv else ()),
    ]
    for key, names in named:
        for joint in names or ():
            if joint not in (*known, *valid, UNUSED):
                raise InputError(f"{key}: {unknown('joint', joint, known)}")
    usual = [j for j in joints if j in actuated] or [j for j in joints if j in free]
    commanded = {j for s in config.command if s.has_joints for j in s.joints or usual}
    commanded |= {name.rpartition("/")[0] for s in config.command for name in s.entries}
    return joints, [joint for joint in joints if joint in commanded]
