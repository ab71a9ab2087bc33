"""How joint commands become MuJoCo controls. Units are for a hinge; a slide has m and N."""

from collections.abc import Sequence

import mujoco
import numpy as np

from gap_monitor.config.mechanics import ActuatorsConfig
from gap_monitor.config.values import per_joint
from gap_monitor.signals.kernels import all_within
from gap_monitor.twin.parts.actuators import (
    UNLIMITED,
    ModelServo,
    actuators_by_joint,
    configured_mode,
    servo_of,
)
from gap_monitor.twin.parts.joint_kernels import servo_controls, set_controls_past_backlash
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats, Ints

#: The quantity that a joint's main command sets, in each mode.
COMMANDED_QUANTITY = {
    "position": "position",
    "velocity": "velocity",
    "torque": "effort",
    "pd": "position",
}
#: What a `pd` command may have beside its position, in the order of a command row.
PD_EXTRAS = ("velocity", "effort", "kp", "kd")
#: Gains that differ by less than this count as equal, since averaging commands brings rounding.
GAIN_TOLERANCE = 1e-9
_POSITION_MODES = ("position", "pd")


class JointActuators:
    """Rewrites a compiled model's actuators, and turns command rows into its controls.

    Each commanded joint gets a servo of one form, effort = control - kp q - kd v, so that the modes
    differ only in how the control is computed. A command row has each joint's main command, then
    each of ``PD_EXTRAS`` for all joints in `pd` mode. ``gains_sent`` says whether the robot's
    commands carry kp and kd.

    Attributes:
        ids: (servos,) each servo's actuator in the model.
        slots: (servos,) each servo's index in MuJoCo's controls.
        dofs: (servos,) the dof that each servo drives.
        modes: Each servo's mode: "position", "velocity", "torque" or "pd".
        kp: (servos,) N m/rad.
        kd: (servos,) N m s/rad.
        strength: (servos,) the ratio of the effort delivered to the effort requested.
        backlash: (servos,) rad: the width of a dead band in the position error.
        actions: The name of each servo's main command.
        signals: The names of all the columns of a command row.
        defaults: The value of each ``PD_EXTRAS`` signal, for when the robot does not send it.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        joints: Sequence[str],
        settings: ActuatorsConfig,
        gains_sent: bool,
    ) -> None:
        by_joint = actuators_by_joint(model)
        self.ids = np.array([by_joint[joint][0] for joint in joints], np.int64)
        self.slots = model.actuator_ctrladr[self.ids].astype(np.int64)
        self.dofs = model.jnt_dofadr[model.actuator_trnid[self.ids, 0]].astype(np.int64)
        servos = [servo_of(model, actuator) for actuator in self.ids]
        self.modes = tuple(
            configured_mode(settings, joint) or servo.mode
            for joint, servo in zip(joints, servos, strict=True)
        )
        self._init_gains(joints, settings, servos, gains_sent)
        self._init_commands(joints, servos)
        for i, limit in enumerate(_setting(settings, "effort_limit", joints).tolist()):
            self._rewrite_actuator(model, i, servos[i], limit)
        self._init_speed_limits(model, joints, settings)
        self._position_slots = model.jnt_qposadr[model.actuator_trnid[self.ids, 0]].astype(np.int64)
        self.backlash = _setting(settings, "backlash", joints)
        self.backlash *= [mode in _POSITION_MODES for mode in self.modes]

        #: (servos,) the share of its gravity compensation that each servo fails to deliver.
        self._gravity_shortfall = np.zeros(len(joints))
        self._compensates_gravity = model.jnt_actgravcomp[model.actuator_trnid[self.ids, 0]] > 0
        self._lacks_gravity = False
        self._scales = np.ones((3, len(joints)))  # As ``servo_controls`` takes them.
        self.strength = _setting(settings, "strength", joints, [1.0] * len(joints))
        for i, strength in enumerate(self.strength.tolist()):
            self.scale(model, i, strength, strength)

    def _init_gains(
        self,
        joints: Sequence[str],
        settings: ActuatorsConfig,
        servos: Sequence[ModelServo],
        gains_sent: bool,
    ) -> None:
        modes = np.array(self.modes, str)
        uses_kp = np.isin(modes, _POSITION_MODES)
        uses_kd = modes != "torque"
        if settings.kp is not None and not uses_kp.any():
            raise InputError("actuators.kp has no effect unless actuators.mode is position or pd")
        self.kp = _setting(settings, "kp", joints, [servo.kp for servo in servos]) * uses_kp
        self.kd = _setting(settings, "kd", joints, [servo.kd for servo in servos]) * uses_kd
        # The control for each unit of the main command.
        self._target_gains = np.select([uses_kp, modes == "velocity"], [self.kp, self.kd], 1.0)
        for joint, mode, gain in zip(joints, self.modes, self._target_gains, strict=True):
            if gain == 0 and not (mode == "pd" and gains_sent):
                key = "kd" if mode == "velocity" else "kp"
                raise InputError(f"joint {joint!r} takes {mode} commands, so needs actuators.{key}")

    def _init_commands(self, joints: Sequence[str], servos: Sequence[ModelServo]) -> None:
        pd_servos = [i for i, mode in enumerate(self.modes) if mode == "pd"]
        self._pd_servos = np.array(pd_servos, np.int64)
        self.has_pd = bool(pd_servos)
        self.actions = tuple(
            f"{joint}/{COMMANDED_QUANTITY[mode]}"
            for joint, mode in zip(joints, self.modes, strict=True)
        )
        gains = {"kp": self.kp, "kd": self.kd}
        self.defaults = {
            f"{joints[i]}/{extra}": float(gains[extra][i]) if extra in gains else 0.0
            for extra in PD_EXTRAS
            for i in pd_servos
        }
        extras = [f"{joints[i]}/{extra}" for extra in PD_EXTRAS for i in pd_servos]
        self.signals = (*self.actions, *extras)
        self._gain_columns = slice(len(self.signals) - 2 * len(pd_servos), len(self.signals))
        # The model's range is in the unit of the model's mode, so it does not hold for another.
        ranges = [
            servo.command_range if mode == servo.mode else UNLIMITED
            for servo, mode in zip(servos, self.modes, strict=True)
        ]
        self._target_range = np.array(ranges).reshape(-1, 2).T

    def _rewrite_actuator(
        self, model: mujoco.MjModel, i: int, servo: ModelServo, effort_limit: float
    ) -> None:
        """Give the actuator of servo ``i`` the form effort = control - kp q - kd v.

        Its effort limit is ``effort_limit`` unless that is zero, else the actuator's own limit,
        else the joint's.
        """
        actuator = self.ids[i]
        joint = model.actuator_trnid[actuator, 0]
        low, high = servo.effort_range
        if effort_limit:
            low, high = -effort_limit, effort_limit
            model.jnt_actfrclimited[joint] = False
        elif model.jnt_actfrclimited[joint] and not np.isfinite(high):
            low, high = model.jnt_actfrcrange[joint]
        model.actuator_gear[model.actuator_outadr[actuator], 0] = 1.0
        model.actuator_gainprm[actuator, 0] = 1.0
        model.actuator_biastype[actuator] = mujoco.mjtBias.mjBIAS_AFFINE
        model.actuator_biasprm[actuator, :3] = 0.0, -self.kp[i], -self.kd[i]
        model.actuator_ctrllimited[self.slots[i]] = False
        model.actuator_forcelimited[actuator] = np.isfinite(high)
        model.actuator_forcerange[actuator] = (low, high) if np.isfinite(high) else (0, 0)

    def _init_speed_limits(
        self, model: mujoco.MjModel, joints: Sequence[str], settings: ActuatorsConfig
    ) -> None:
        """Set up torque-speed curves.

        The effort limit falls linearly, from its full value at ``corner_speed`` to zero at
        ``max_speed``.
        """
        max_speed = _setting(settings, "max_speed", joints)
        corner_speed = _setting(settings, "corner_speed", joints)
        limited = np.flatnonzero(max_speed)
        for i in limited.tolist():
            if corner_speed[i] >= max_speed[i] or not model.actuator_forcelimited[self.ids[i]]:
                raise InputError(
                    f"actuators.max_speed of {joints[i]!r} needs an effort limit, "
                    "and a lower corner_speed"
                )
        self._speed_limited = limited
        self._max_speed = max_speed[limited, None]
        self._falloff_width = (max_speed - corner_speed)[limited, None]
        self._stall_effort_range = model.actuator_forcerange[self.ids[limited]].copy()

    def controls(self, commands: Floats, slots: Ints, idle: Floats) -> Floats:
        """For each row of commands, a copy of ``idle`` with each servo's control in its slot."""
        return servo_controls(
            commands,
            self._target_range,
            self._target_gains,
            self._pd_servos,
            self._scales,
            slots,
            idle,
        )

    def past_backlash(self, commands: Floats, qpos: Floats) -> Floats:
        """Commands (..., signals) as the servos feel them, with the joints at ``qpos`` (..., nq).

        Each target moves towards its joint's position, by up to half the backlash.
        """
        if not self.backlash.any():
            return commands
        felt = commands.copy()
        targets, half = felt[..., : len(self.ids)], self.backlash / 2
        targets -= np.clip(targets - qpos[..., self._position_slots], -half, half)
        return felt

    def controls_past_backlash(self, command: Floats, qpos: Floats, controls: Floats) -> None:
        """The same for one command, fast: it sets the servos' entries of ``controls`` (nu,)."""
        set_controls_past_backlash(
            command,
            (qpos, self._position_slots, self.backlash),
            self._target_range,
            self._target_gains,
            self._pd_servos,
            self._scales,
            self.slots,
            controls,
        )

    def springs(self, command: Floats) -> Floats:
        """(2, servos) kp and kd under a command, without the effect of ``scale``."""
        springs = np.array([self.kp, self.kd])
        if self.has_pd:
            springs[:, self._pd_servos] = self._commanded_gains(command)
        return springs

    def changes_servos(self, commands: Floats) -> bool:
        """Whether ``adjust`` would do something different on some step of these commands."""
        if len(self._speed_limited) or self._lacks_gravity:
            return True
        if not self.has_pd:
            return False
        gains = commands[:, self._gain_columns]
        return not all_within((gains - gains[0]).ravel(), GAIN_TOLERANCE)

    def adjust(self, model: mujoco.MjModel, data: mujoco.MjData, command: Floats) -> None:
        """Set the model's gains from the command, and its effort limits from the joint speeds."""
        if self.has_pd:
            gains = self._commanded_gains(command) * self._scales[:2, self._pd_servos]
            model.actuator_biasprm[self.ids[self._pd_servos], 1:3] = -gains.T
        if self._lacks_gravity:
            data.ctrl[self.slots] -= self._gravity_shortfall * data.qfrc_gravcomp[self.dofs]
        limited = self._speed_limited
        if len(limited):
            # Each speed, in the direction of the negative and of the positive effort limit.
            speeds = np.outer(data.qvel[self.dofs[limited]], [-1, 1])
            available = np.clip((self._max_speed - speeds) / self._falloff_width, 0.0, 1.0)
            model.actuator_forcerange[self.ids[limited]] = available * self._stall_effort_range

    def scale(self, model: mujoco.MjModel, i: int, kp_factor: float, other_factor: float) -> None:
        """Multiply the stiffness of servo ``i`` by one factor, and its other effort by another."""
        self._scales[:, i] *= kp_factor, other_factor, other_factor
        self._target_gains[i] *= kp_factor if self.modes[i] in _POSITION_MODES else other_factor
        model.actuator_biasprm[self.ids[i], 1:3] *= kp_factor, other_factor

    def scale_gravity_compensation(self, i: int, factor: float) -> None:
        """Multiply the effort with which servo ``i`` holds its links up, if it does."""
        if self._compensates_gravity[i]:
            self._gravity_shortfall[i] = 1 - factor * (1 - self._gravity_shortfall[i])
            self._lacks_gravity = True

    def set_gains(self, model: mujoco.MjModel, i: int, kp: float, kd: float) -> None:
        """Set kp and kd of servo ``i``, which must be one whose commands do not carry gains."""
        self.kp[i] = kp
        self.kd[i] = kd
        scaled_kp, scaled_kd = self._scales[:2, i] * (kp, kd)
        self._target_gains[i] = scaled_kd if self.modes[i] == "velocity" else scaled_kp
        model.actuator_biasprm[self.ids[i], 1:3] = -scaled_kp, -scaled_kd

    def limit(self, model: mujoco.MjModel, i: int, effort: float) -> None:
        """Let servo ``i`` give at most ``effort`` N m, either way."""
        model.actuator_forcelimited[self.ids[i]] = True
        model.actuator_forcerange[self.ids[i]] = -effort, effort
        self._stall_effort_range[self._speed_limited == i] = -effort, effort

    def _commanded_gains(self, command: Floats) -> Floats:
        """(2, servos in `pd` mode) kp and kd."""
        return command[self._gain_columns].reshape(2, -1)


def _setting(
    settings: ActuatorsConfig,
    key: str,
    joints: Sequence[str],
    defaults: Sequence[float] | None = None,
) -> Floats:
    """(joints,) the values of a config key. Where it gives none, ``defaults`` or else zero."""
    if defaults is None:
        defaults = [0.0] * len(joints)
    values = np.array(per_joint(f"actuators.{key}", getattr(settings, key), joints, defaults))
    if (values < 0).any():
        raise InputError(f"actuators.{key} cannot be negative")
    return values
