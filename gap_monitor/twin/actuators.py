"""How joint commands become MuJoCo controls.

Every commanded joint's actuator is rewritten to one form, effort = control - kp q - kd v, so that
position, velocity and torque commands differ only in how the control is computed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from gap_monitor.config.schema import Actuators
from gap_monitor.config.values import per_joint
from gap_monitor.core.jit import Floats
from gap_monitor.errors import InputError

QUANTITY = {"position": "position", "velocity": "velocity", "torque": "effort"}
_SIMPLE_DYNAMICS = (
    mujoco.mjtDyn.mjDYN_NONE,
    mujoco.mjtDyn.mjDYN_FILTER,
    mujoco.mjtDyn.mjDYN_FILTEREXACT,
)


@dataclass(frozen=True)
class _Servo:
    """A model's actuator, in joint units."""

    mode: str
    kp: float
    kd: float
    effort: tuple[float, float]
    command: tuple[float, float]


def actuators_by_joint(model: mujoco.MjModel) -> dict[str, list[int]]:
    """The actuators that drive each named hinge or slide, in the model's order."""
    found: dict[str, list[int]] = {}
    for a, (kind, target) in enumerate(
        zip(model.actuator_trntype, model.actuator_trnid, strict=True)
    ):
        if kind == mujoco.mjtTrn.mjTRN_JOINT and is_scalar(model, target[0]):
            found.setdefault(model.joint(target[0]).name, []).append(a)
    found.pop("", None)
    return found


def is_scalar(model: mujoco.MjModel, joint: int) -> bool:
    return int(model.jnt_type[joint]) in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)


def provide_actuators(
    spec: mujoco.MjSpec, model: mujoco.MjModel, joints: Sequence[str], settings: Actuators
) -> None:
    """Leave each commanded joint in ``spec`` with exactly one actuator that can be rewritten."""
    existing, elements = actuators_by_joint(model), list(spec.actuators)
    for joint in joints:
        own = existing.get(joint, [])
        if len(own) == 1 and _is_simple(model, own[0]):
            # MuJoCo's own delay breaks when time is rewound; JointActuators.delay stands in.
            elements[own[0]].delay, elements[own[0]].nsample = 0.0, 0
            continue
        if settings.mode is None:
            has = "actuators that are no single motor or servo" if own else "no actuator"
            raise InputError(
                f"joint {joint!r} has {has} in the model. "
                "Set actuators.mode (position, velocity or torque), with kp and kd as needed"
            )
        for a in own:
            spec.delete(elements[a])
        spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=joint).set_to_motor()
        for key in spec.keys:
            key.ctrl, key.act = [], []


def _is_simple(model: mujoco.MjModel, a: int) -> bool:
    return bool(
        model.actuator_gaintype[a] == mujoco.mjtGain.mjGAIN_FIXED
        and int(model.actuator_biastype[a])
        in (mujoco.mjtBias.mjBIAS_NONE, mujoco.mjtBias.mjBIAS_AFFINE)
        and int(model.actuator_dyntype[a]) in _SIMPLE_DYNAMICS
        and model.actuator_ctrlnum[a] == 1
        and model.actuator_gear[a, 0] * model.actuator_gainprm[a, 0] != 0
    )


def _read(model: mujoco.MjModel, a: int) -> _Servo:
    gear, gain = model.actuator_gear[a, 0], model.actuator_gainprm[a, 0]
    affine = model.actuator_biastype[a] == mujoco.mjtBias.mjBIAS_AFFINE
    kp, kd = -model.actuator_biasprm[a, 1:3] * gear**2 if affine else (0.0, 0.0)
    mode = "position" if kp > 0 else "velocity" if kd > 0 else "torque"
    unlimited = (-np.inf, np.inf)
    effort = model.actuator_forcerange[a] * gear if model.actuator_forcelimited[a] else unlimited
    command = unlimited
    if model.actuator_ctrllimited[a]:
        command = model.actuator_ctrlrange[a] * gear * gain / (kp or kd or 1.0)
    return _Servo(mode, kp, kd, (min(effort), max(effort)), (min(command), max(command)))


class JointActuators:
    """Rewrites a compiled model's actuators, and turns command rows into its controls."""

    def __init__(self, model: mujoco.MjModel, joints: Sequence[str], settings: Actuators) -> None:
        existing = actuators_by_joint(model)
        ids = [existing[joint][0] for joint in joints]
        servos = [_read(model, a) for a in ids]
        self.joints = tuple(joints)
        self.modes = tuple(settings.mode or servo.mode for servo in servos)
        self.signals = tuple(f"{j}/{QUANTITY[m]}" for j, m in zip(joints, self.modes, strict=True))
        kp = np.array(per_joint("actuators.kp", settings.kp, joints, [s.kp for s in servos]))
        kd = np.array(per_joint("actuators.kd", settings.kd, joints, [s.kd for s in servos]))
        limits = per_joint(
            "actuators.effort_limit", settings.effort_limit, joints, [0.0] * len(ids)
        )
        if min(*kp, *kd, *limits) < 0:
            raise InputError("actuators.kp, kd and effort_limit cannot be negative")
        self.limits = limits
        modes = np.array(self.modes)
        if settings.kp is not None and not (modes == "position").any():
            raise InputError("actuators.kp has no effect unless actuators.mode is position")
        self.kp, self.kd = kp * (modes == "position"), kd * (modes != "torque")
        self.gains = np.select([modes == "position", modes == "velocity"], [kp, kd], 1.0)
        for joint, mode, gain in zip(joints, self.modes, self.gains, strict=True):
            if gain == 0:
                key = "kp" if mode == "position" else "kd"
                raise InputError(f"joint {joint!r} takes {mode} commands, so needs actuators.{key}")
        self._slots = model.actuator_ctrladr[ids]
        self._range = np.array(
            [
                servo.command if mode == servo.mode else (-np.inf, np.inf)
                for servo, mode in zip(servos, self.modes, strict=True)
            ]
        ).T
        self._idle = model.key_ctrl[0].copy() if model.nkey else np.zeros(model.nu)
        for i, a in enumerate(ids):
            low, high = (-limits[i], limits[i]) if limits[i] else servos[i].effort
            model.actuator_gear[a, 0] = model.actuator_gainprm[a, 0] = 1.0
            model.actuator_biastype[a] = mujoco.mjtBias.mjBIAS_AFFINE
            model.actuator_biasprm[a, :3] = 0.0, -self.kp[i], -self.kd[i]
            model.actuator_ctrllimited[self._slots[i]] = False
            model.actuator_forcelimited[a] = np.isfinite(high)
            model.actuator_forcerange[a] = (low, high) if np.isfinite(high) else (0, 0)
            if limits[i]:
                model.jnt_actfrclimited[model.joint(joints[i]).id] = False

    def controls(self, commands: Floats) -> Floats:
        """MuJoCo's control vector for each row of commands."""
        controls = np.empty((len(commands), len(self._idle)))
        controls[:] = self._idle
        limited = np.minimum(np.maximum(commands, self._range[0]), self._range[1])
        controls[:, self._slots] = limited * self.gains
        return controls
