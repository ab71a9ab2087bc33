"""How joint commands become MuJoCo controls.

Every commanded joint's actuator is rewritten to one form, effort = control - kp q - kd v, so that
all kinds of command differ only in how the control is computed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from gap_monitor.config.mechanics import Actuators
from gap_monitor.config.values import per_joint
from gap_monitor.signals.kernels import all_within
from gap_monitor.twin.kernels import servo_controls
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats, Ints

QUANTITY = {"position": "position", "velocity": "velocity", "torque": "effort", "pd": "position"}
#: What a `pd` command may have beside its position.
PD_EXTRAS = ("velocity", "effort", "kp", "kd")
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
    for joint in settings.mode if isinstance(settings.mode, dict) else ():
        if joint not in joints:
            raise InputError(f"actuators.mode: {unknown('commanded joint', joint, joints)}")
    usual = [spec.joint(joint).armature for joint in joints]
    for joint, armature in zip(
        joints, per_joint("actuators.armature", settings.armature, joints, usual), strict=True
    ):
        spec.joint(joint).armature = armature
    if settings.gravity_compensation:
        for joint in joints:
            spec.joint(joint).actgravcomp = True
            body = spec.joint(joint).parent
            for carried in (body, *body.find_all(mujoco.mjtObj.mjOBJ_BODY)):
                carried.gravcomp = 1.0
    lags = per_joint("actuators.lag", settings.lag, joints, [0.0] * len(joints))
    for joint, lag in zip(joints, lags, strict=True):
        own = existing.get(joint, [])
        if len(own) == 1 and is_simple(model, own[0]):
            # MuJoCo's own delay breaks when time is rewound; JointActuators.delay stands in.
            elements[own[0]].delay, elements[own[0]].nsample = 0.0, 0
            set_lag(spec, elements[own[0]], lag)
            continue
        if _mode(settings, joint) is None:
            has = "actuators that are no single motor or servo" if own else "no actuator"
            raise InputError(
                f"joint {joint!r} has {has} in the model. "
                "Set actuators.mode (position, velocity, torque or pd), with kp and kd as needed"
            )
        for a in own:
            spec.delete(elements[a])
        motor = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=joint)
        motor.set_to_motor()
        motor.ctrlrange = motor.forcerange = [0, 0]  # Not those of the model's default class.
        motor.ctrllimited = motor.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
        clear_key_controls(spec)
        set_lag(spec, motor, lag)
        if spec.option.integrator == mujoco.mjtIntegrator.mjINT_EULER:
            # The model's time step was not chosen with this servo's damping in mind.
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST


def set_lag(spec: mujoco.MjSpec, actuator: mujoco.MjsActuator, seconds: float) -> None:
    """Zero leaves the actuator as it is."""
    if seconds < 0:
        raise InputError("actuators.lag cannot be negative")
    if seconds:
        if actuator.dyntype == mujoco.mjtDyn.mjDYN_NONE:
            for key in spec.keys:
                key.act = []
        actuator.dyntype, actuator.actearly = mujoco.mjtDyn.mjDYN_FILTEREXACT, True
        actuator.dynprm[0], actuator.actdim = seconds, -1


def clear_key_controls(spec: mujoco.MjSpec) -> None:
    """Keyframes no longer fit once actuators have been added or removed."""
    for key in spec.keys:
        key.ctrl, key.act = [], []


def _mode(settings: Actuators, joint: str) -> str | None:
    return settings.mode.get(joint) if isinstance(settings.mode, dict) else settings.mode


def is_simple(model: mujoco.MjModel, a: int) -> bool:
    return bool(
        model.actuator_gaintype[a] == mujoco.mjtGain.mjGAIN_FIXED
        and int(model.actuator_biastype[a])
        in (mujoco.mjtBias.mjBIAS_NONE, mujoco.mjtBias.mjBIAS_AFFINE)
        and int(model.actuator_dyntype[a]) in _SIMPLE_DYNAMICS
        and model.actuator_ctrlnum[a] == 1
        and model.actuator_gear[a, 0] * model.actuator_gainprm[a, 0] != 0
    )


def servo_of(model: mujoco.MjModel, a: int) -> _Servo:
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
    """Rewrites a compiled model's actuators, and turns command rows into its controls.

    A row has each joint's main signal, then each of ``PD_EXTRAS`` for all joints in `pd` mode.
    """

    def __init__(
        self, model: mujoco.MjModel, joints: Sequence[str], settings: Actuators, gains_sent: bool
    ) -> None:
        existing = actuators_by_joint(model)
        self.ids = ids = np.array([existing[joint][0] for joint in joints], np.int64)
        servos = [servo_of(model, a) for a in ids]
        self.modes = tuple(
            _mode(settings, j) or s.mode for j, s in zip(joints, servos, strict=True)
        )
        modes = np.array(self.modes, str)

        def spread(key: str, default: Sequence[float] = (0.0,) * len(ids)) -> Floats:
            values = np.array(
                per_joint(f"actuators.{key}", getattr(settings, key), joints, default)
            )
            if (values < 0).any():
                raise InputError(f"actuators.{key} cannot be negative")
            return values

        stiff = np.isin(modes, ("position", "pd"))
        if settings.kp is not None and not stiff.any():
            raise InputError("actuators.kp has no effect unless actuators.mode is position or pd")
        self.kp = spread("kp", [s.kp for s in servos]) * stiff
        self.kd = spread("kd", [s.kd for s in servos]) * (modes != "torque")
        self._gains = np.select([stiff, modes == "velocity"], [self.kp, self.kd], 1.0)
        for joint, mode, gain in zip(joints, self.modes, self._gains, strict=True):
            if gain == 0 and not (mode == "pd" and gains_sent):
                key = "kd" if mode == "velocity" else "kp"
                raise InputError(f"joint {joint!r} takes {mode} commands, so needs actuators.{key}")

        self._pd = np.flatnonzero(modes == "pd")
        self.actions = tuple(f"{j}/{QUANTITY[m]}" for j, m in zip(joints, self.modes, strict=True))
        extras = [f"{joints[i]}/{extra}" for extra in PD_EXTRAS for i in self._pd.tolist()]
        self.signals = (*self.actions, *extras)
        zeros = np.zeros(2 * len(self._pd))
        usual = np.concatenate([zeros, self.kp[self._pd], self.kd[self._pd]])
        self.defaults = dict(zip(extras, usual.tolist(), strict=True))
        self.slots = model.actuator_ctrladr[ids].astype(np.int64)
        self.dofs = model.jnt_dofadr[model.actuator_trnid[ids, 0]].astype(np.int64)
        unlimited = (-np.inf, np.inf)
        ranges = [
            s.command if m == s.mode else unlimited for s, m in zip(servos, modes, strict=True)
        ]
        self._range = np.array(ranges).reshape(-1, 2).T

        self._factors = np.ones((3, len(ids)))  # On kp, on kd and on a commanded effort.
        limits = spread("effort_limit")
        for i, a in enumerate(ids.tolist()):
            joint_id = model.actuator_trnid[a, 0]
            low, high = (-limits[i], limits[i]) if limits[i] else servos[i].effort
            if limits[i]:
                model.jnt_actfrclimited[joint_id] = False
            elif model.jnt_actfrclimited[joint_id] and not np.isfinite(high):
                low, high = model.jnt_actfrcrange[joint_id]
            model.actuator_gear[a, 0] = model.actuator_gainprm[a, 0] = 1.0
            model.actuator_biastype[a] = mujoco.mjtBias.mjBIAS_AFFINE
            model.actuator_biasprm[a, :3] = 0.0, -self.kp[i], -self.kd[i]
            model.actuator_ctrllimited[self.slots[i]] = False
            model.actuator_forcelimited[a] = np.isfinite(high)
            model.actuator_forcerange[a] = (low, high) if np.isfinite(high) else (0, 0)

        fastest, corner = spread("max_speed"), spread("corner_speed")
        self._fading = np.flatnonzero(fastest)
        for i in self._fading.tolist():
            if corner[i] >= fastest[i] or not model.actuator_forcelimited[ids[i]]:
                raise InputError(
                    f"actuators.max_speed of {joints[i]!r} needs an effort limit, "
                    "and a lower corner_speed"
                )
        self._fastest, self._fade = fastest[self._fading], (fastest - corner)[self._fading]
        self._full_effort = model.actuator_forcerange[ids[self._fading]].copy()
        self.strength = spread("strength", [1.0] * len(ids))
        for i, factor in enumerate(self.strength.tolist()):
            self.scale(model, i, factor, factor)

    def _sent_gains(self, command: Floats) -> Floats:
        """The kp and the kd of each joint in `pd` mode."""
        return command[len(self.signals) - 2 * len(self._pd) : len(self.signals)].reshape(2, -1)

    def controls(self, commands: Floats, slots: Ints, idle: Floats) -> Floats:
        """For each row of commands, ``idle`` with each actuator's control in its slot."""
        return servo_controls(
            commands, self._range, self._gains, self._pd, self._factors, slots, idle
        )

    def scale(self, model: mujoco.MjModel, i: int, kp: float, rest: float) -> None:
        """Multiply one servo's stiffness, and the rest of its effort. ``springs`` stays."""
        self._factors[:, i] *= kp, rest, rest
        self._gains[i] *= kp if self.modes[i] in ("position", "pd") else rest
        model.actuator_biasprm[self.ids[i], 1:3] *= kp, rest

    def set_gains(self, model: mujoco.MjModel, i: int, kp: float, kd: float) -> None:
        """For a servo whose gains are not sent with its commands."""
        self.kp[i], self.kd[i] = kp, kd
        kp, kd = self._factors[:2, i] * (kp, kd)
        self._gains[i] = kd if self.modes[i] == "velocity" else kp
        model.actuator_biasprm[self.ids[i], 1:3] = -kp, -kd

    def limit(self, model: mujoco.MjModel, i: int, effort: float) -> None:
        model.actuator_forcelimited[self.ids[i]] = True
        model.actuator_forcerange[self.ids[i]] = self._full_effort[self._fading == i] = (
            -effort,
            effort,
        )

    def springs(self, command: Floats) -> Floats:
        """The two gains of each joint under a command."""
        springs = np.array([self.kp, self.kd])
        if len(self._pd):
            springs[:, self._pd] = self._sent_gains(command)
        return springs

    def vary_within(self, commands: Floats) -> bool:
        """Whether ``adjust`` would do something different on some step of these commands."""
        if len(self._fading) or not len(self._pd):
            return bool(len(self._fading))
        gains = commands[:, len(self.signals) - 2 * len(self._pd) : len(self.signals)]
        return not all_within((gains - gains[0]).ravel(), 1e-9)

    def adjust(self, model: mujoco.MjModel, data: mujoco.MjData, command: Floats) -> None:
        """Set the gains that the command has, and the limits that the present speeds leave."""
        if len(self._pd):
            model.actuator_biasprm[self.ids[self._pd], 1:3] = -(
                self._sent_gains(command) * self._factors[:2, self._pd]
            ).T
        if len(self._fading):
            along = np.outer(data.qvel[self.dofs[self._fading]], [-1, 1])
            share = np.clip((self._fastest[:, None] - along) / self._fade[:, None], 0.0, 1.0)
            model.actuator_forcerange[self.ids[self._fading]] = share * self._full_effort
