"""How a stand-in departs from its model: a little when healthy, and more once a fault starts."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

#: A healthy robot's masses lie within these factors of the model's.
MASS_FACTORS = (0.95, 1.05)
#: A healthy robot's joint friction, damping and armature lie within these factors of the model's.
JOINT_FACTORS = (0.8, 1.2)
#: A healthy robot's actuator strengths lie within these factors of the model's.
STRENGTH_FACTORS = (0.97, 1.03)


class Fault(NamedTuple):
    cause: str
    start: float  # s after the first state sample.
    where: str  # A joint, body, rotor, topic or observation term.
    size: float  # In SI units, or a factor, depending on the cause.


class ActiveFaults:
    """The faults that have started, at most one of each cause. All parts of a robot share it."""

    def __init__(self) -> None:
        self.by_cause: dict[str, Fault] = {}
        self.now = 0.0  # s

    def add(self, fault: Fault) -> None:
        self.by_cause[fault.cause] = fault

    def size(self, cause: str, where: str, default: float) -> float:
        """The fault's size if it is active at this place, and else the healthy ``default``."""
        fault = self.by_cause.get(cause)
        return fault.size if fault and fault.where == where else default

    def sizes(self, cause: str, places: Sequence[str], default: float) -> Floats | float:
        """``size`` at each place, or just ``default`` if the fault is active nowhere."""
        if cause not in self.by_cause:
            return default
        return np.array([self.size(cause, place, default) for place in places], float)

    def age(self, cause: str) -> float:
        """Seconds since the fault started; 0 if it has not."""
        fault = self.by_cause.get(cause)
        return self.now - fault.start if fault else 0.0


def sizes_at(places: Sequence[str], size: float | Sequence[float]) -> dict[str, float]:
    """An entry of ``Plant.FAULTS``, from one size for all places or one for each."""
    return dict(zip(places, np.broadcast_to(size, len(places)).tolist(), strict=True))


def make_imperfect(spec: mujoco.MjSpec, rng: np.random.Generator, lag: float) -> mujoco.MjModel:
    """Compile a healthy robot: its actuators lag by ``lag`` s, and its parameters are a bit off."""
    for actuator in spec.actuators:
        actuator.dyntype = mujoco.mjtDyn.mjDYN_FILTEREXACT
        actuator.dynprm[0] = lag
    for key in spec.keys:
        key.act = list(key.ctrl)  # The lag filters start settled.
    model = spec.compile()
    mass_factors = rng.uniform(*MASS_FACTORS, model.nbody)
    model.body_mass[:] *= mass_factors
    model.body_inertia[:] *= mass_factors[:, None]
    for values in (model.dof_frictionloss, model.dof_damping, model.dof_armature):
        values[:] *= rng.uniform(*JOINT_FACTORS, model.nv)
    for actuator, factor in enumerate(rng.uniform(*STRENGTH_FACTORS, model.nu)):
        _scale_strength(model, actuator, factor)
    update_constants(model)
    return model


def update_constants(model: mujoco.MjModel) -> None:
    """Recompute what MuJoCo derives from masses and lengths, without disturbing the state."""
    mujoco.mj_setConst(model, mujoco.MjData(model))


def apply_mechanical_fault(model: mujoco.MjModel, data: mujoco.MjData, fault: Fault) -> None:
    """Plant a fault of the ground, a body, a joint or an actuator. Any other changes nothing.

    A joint and its actuator may share a name, but a joint and a body must not.
    """

    def find(object_type: mujoco.mjtObj) -> int:
        return int(mujoco.mj_name2id(model, object_type, fault.where))

    if fault.cause == "surface_friction":
        model.geom_friction[:, 0] = fault.size
    if (joint := find(mujoco.mjtObj.mjOBJ_JOINT)) >= 0:
        _apply_to_joint(model, data, model.jnt_dofadr[joint], fault)
    elif (body := find(mujoco.mjtObj.mjOBJ_BODY)) >= 0:
        _apply_to_body(model, data, body, fault)
    if (actuator := find(mujoco.mjtObj.mjOBJ_ACTUATOR)) >= 0:
        _apply_to_actuator(model, actuator, fault)
    update_constants(model)


def _apply_to_joint(model: mujoco.MjModel, data: mujoco.MjData, dof: int, fault: Fault) -> None:
    if fault.cause == "external_force":
        data.qfrc_applied[dof] = fault.size
    elif fault.cause == "joint_friction":
        model.dof_frictionloss[dof] += fault.size
    elif fault.cause == "drag":
        model.dof_damping[dof] += fault.size
    elif fault.cause == "inertia":
        model.dof_armature[dof] += fault.size


def _apply_to_body(model: mujoco.MjModel, data: mujoco.MjData, body: int, fault: Fault) -> None:
    if fault.cause == "external_force":
        data.xfrc_applied[body, 1] = fault.size  # Along the world's y.
    elif fault.cause == "payload":
        model.body_mass[body] += fault.size
    elif fault.cause == "geometry":
        model.body_pos[body] *= fault.size
    elif fault.cause == "inertia":
        model.body_inertia[body] *= fault.size


def _apply_to_actuator(model: mujoco.MjModel, actuator: int, fault: Fault) -> None:
    if fault.cause == "actuator_strength":
        _scale_strength(model, actuator, fault.size)
    elif fault.cause == "gains":  # Scales only kp, which a position servo has in both arrays.
        model.actuator_gainprm[actuator, 0] *= fault.size
        model.actuator_biasprm[actuator, 1] *= fault.size
    elif fault.cause == "actuator_lag":
        model.actuator_dynprm[actuator, 0] += fault.size
    elif fault.cause == "saturation":
        model.actuator_forcelimited[actuator] = True
        model.actuator_forcerange[actuator] = (-fault.size, fault.size)


def _scale_strength(model: mujoco.MjModel, actuator: int, factor: float) -> None:
    model.actuator_gainprm[actuator] *= factor
    model.actuator_biasprm[actuator] *= factor
