"""How a unit departs from its model: a little when healthy, and more once a fault has struck."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Fault(NamedTuple):
    cause: str
    start: float  # s after the first state sample.
    where: str
    size: float


class Struck:
    """The faults that have started."""

    def __init__(self) -> None:
        self.faults: dict[str, Fault] = {}
        self.now = 0.0  # s

    def add(self, fault: Fault) -> None:
        self.faults[fault.cause] = fault

    def size(self, cause: str, where: str, otherwise: float) -> float:
        fault = self.faults.get(cause)
        return fault.size if fault and fault.where == where else otherwise

    def age(self, cause: str) -> float:
        return self.now - self.faults[cause].start if cause in self.faults else 0.0

    def sizes(self, cause: str, names: Sequence[str], otherwise: float) -> Floats | float:
        if cause not in self.faults:
            return otherwise
        return np.array([self.size(cause, name, otherwise) for name in names], float)


def make_imperfect(spec: mujoco.MjSpec, unit: np.random.Generator, lag: float) -> mujoco.MjModel:
    """Compile a model with lagging actuators, and masses, friction and gains a little off."""
    for actuator in spec.actuators:
        actuator.dyntype = mujoco.mjtDyn.mjDYN_FILTEREXACT
        actuator.dynprm[0] = lag
    for key in spec.keys:
        key.act = list(key.ctrl)
    model = spec.compile()
    heavier = unit.uniform(0.95, 1.05, model.nbody)
    model.body_mass[:] *= heavier
    model.body_inertia[:] *= heavier[:, None]
    for values in (model.dof_frictionloss, model.dof_damping, model.dof_armature):
        values[:] *= unit.uniform(0.8, 1.2, model.nv)
    for a, stronger in enumerate(unit.uniform(0.97, 1.03, model.nu)):
        _scale_strength(model, a, stronger)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def _scale_strength(model: mujoco.MjModel, actuator: int, factor: float) -> None:
    model.actuator_gainprm[actuator] *= factor
    model.actuator_biasprm[actuator] *= factor


def strike_mechanics(model: mujoco.MjModel, data: mujoco.MjData, fault: Fault) -> None:
    """Plant a fault of a body, a joint or the actuator of that name. Others change nothing."""
    cause, _, where, size = fault

    def find(kind: mujoco.mjtObj) -> int:
        return int(mujoco.mj_name2id(model, kind, where))

    body, joint = find(mujoco.mjtObj.mjOBJ_BODY), find(mujoco.mjtObj.mjOBJ_JOINT)
    a, dof = find(mujoco.mjtObj.mjOBJ_ACTUATOR), model.jnt_dofadr[joint]
    if cause == "surface_friction":
        model.geom_friction[:, 0] = size
    elif cause == "payload" and body >= 0:
        model.body_mass[body] += size
    elif cause == "external_force" and joint >= 0:
        data.qfrc_applied[dof] = size
    elif cause == "external_force" and body >= 0:
        data.xfrc_applied[body, 1] = size
    elif cause == "joint_friction" and joint >= 0:
        model.dof_frictionloss[dof] += size
    elif cause == "drag" and joint >= 0:
        model.dof_damping[dof] += size
    elif cause == "geometry" and body >= 0:
        model.body_pos[body] *= size
    elif cause == "inertia" and body >= 0:
        model.body_inertia[body] *= size
    elif cause == "inertia" and joint >= 0:
        model.dof_armature[dof] += size
    elif cause == "actuator_strength" and a >= 0:
        _scale_strength(model, a, size)
    elif cause == "gains" and a >= 0:
        model.actuator_gainprm[a, 0] *= size
        model.actuator_biasprm[a, 1] *= size
    elif cause == "actuator_lag" and a >= 0:
        model.actuator_dynprm[a, 0] += size
    elif cause == "saturation" and a >= 0:
        model.actuator_forcelimited[a], model.actuator_forcerange[a] = True, (-size, size)
    mujoco.mj_setConst(model, mujoco.MjData(model))


def at(places: Sequence[str], size: float | Sequence[float]) -> dict[str, float]:
    """A fault's size at each of these places."""
    return dict(zip(places, np.broadcast_to(size, len(places)).tolist(), strict=True))
