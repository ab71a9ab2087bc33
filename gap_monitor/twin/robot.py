"""A model bound to a config: which signals it has, and how they relate to the twin's state."""

import math
from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from gap_monitor.config.mechanics import ActuatorsConfig
from gap_monitor.config.schema import Config
from gap_monitor.signals.conditions import matching
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.calibration import Calibration, load_calibration
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.parts import drive_kernels
from gap_monitor.twin.parts.actuation import Actuation
from gap_monitor.twin.parts.actuators import actuators_by_joint, kp_by_joint, provide_actuators
from gap_monitor.twin.parts.base import FULL_STATE, Part, declared_names
from gap_monitor.twin.parts.bodies import FreeBody
from gap_monitor.twin.parts.drive import DRIVE_DOFS, WheeledDrive
from gap_monitor.twin.parts.feet import BIPED_FEET, Feet
from gap_monitor.twin.parts.floating_base import prepare_base
from gap_monitor.twin.parts.force_sensors import (
    DeclaredSensors,
    ForceSensors,
    add_force_sensors,
)
from gap_monitor.twin.parts.joint_actuators import JointActuators
from gap_monitor.twin.parts.joints import WatchedJoints, choose_joints
from gap_monitor.twin.parts.load import CarriedLoad
from gap_monitor.twin.parts.rotors import RotorSet, provide_rotors
from gap_monitor.twin.residuals import DAMPING
from gap_monitor.twin.robot_layout import VOLTAGE, build_layout, state_signals
from gap_monitor.utils import rotations
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats


class Robot:
    """The compiled model and the signals that all twins of a robot share. ``Physics`` simulates it.

    A *state* is one vector of floats, in this order:

    - ``physics_size`` entries of MuJoCo's ``mjSTATE_FULLPHYSICS``: time, qpos, qvel, act and so on;
    - with a drive, its state (see ``drive_kernels``); otherwise one entry, which a base on the
      ground uses for the error of its measured height (see ``FreeBody``);
    - with a load, its mass in kg.

    *Readings* have an entry for each channel, in the order of ``signals``. The *dofs* are MuJoCo's
    ``nv`` degrees of freedom, and then those of a drive.

    Args:
        config: The whole config, as most of its sections bear on the model.
        description: The text of the model's topic, if the config has one in place of a file.
        prepare: May edit the model just before it is compiled.

    Attributes:
        model: The compiled model, with its actuators rewritten as ``JointActuators`` describes.
        identity: The model's files and their hashes. ``hash`` covers them all.
        notes: What the user should know about how the model and the calibration were loaded.
        command_delay: ns from a command's stamp until it acts.
        kp_in_file: Each servo's stiffness as the model's file has it, whatever the config sets.
        base: The floating base, if there is one.
        drive: The wheeled base, if there is one.
        load: The load whose mass is estimated, if there is one.
        actuation: Turns commands into MuJoCo's controls.
        force_sensors: The accelerometer and the sensors of force and touch, if there are any.
        home: The state of the model's first keyframe, or else its default state.
        signals: The channels. ``kinds`` and ``dofs`` are arrays of each channel's ``kind`` and
            ``dof``, for kernels.
        layout: The names and columns of all signals, commands and goals included.
        ignored: The channels that the twin does not use.
        offsets: (channels,) each sensor's offset: its reading minus the true value.
        angle_columns: The ``orientations`` and ``continuous`` of ``rotations.linearize_angles``.
        differenced: The columns of the velocities that odometry reports as a mean since its
            previous message. None if odometry does not do that.
        feet: The feet of a base that stands on the ground; otherwise None.
        balances: Whether it stands on one or two feet, which do not hold its base in place.
        is_located: Whether the base moves and its position is measured.
        frame: The TF frame that the robot's pose is given in.
        calibration: What ``fit`` found, if the config names its result.
        external_forces: (bodies, 3) N along the world's axes, for diagnosis and ``stress`` to set.
    """

    def __init__(
        self,
        config: Config,
        description: str = "",
        prepare: Callable[[mujoco.MjSpec], None] | None = None,
    ) -> None:
        loaded = load_model(config.model, description)
        original = loaded.compile()
        joints, commanded = choose_joints(original, config)

        # Give the user's model the base and the actuators that the config describes.
        base_name = prepare_base(loaded.spec, original, config, joints)
        provide_actuators(loaded.spec, original, commanded, _actuator_settings(config))
        if config.rotors:
            provide_rotors(loaded.spec, original, config.rotors)
        if declared := DeclaredSensors.of(config):
            add_force_sensors(loaded.spec, original, config, declared, base_name)
        if prepare:
            prepare(loaded.spec)
        self.model = loaded.compile()

        self.description = description
        self.identity, self.hash = loaded.identity, loaded.identity.hash
        self.notes, self.is_from_urdf = loaded.notes, loaded.is_urdf
        self.command_delay = nanoseconds(config.twin.command_delay + _actuator_delay(original))
        self.kp_in_file = kp_by_joint(original)
        self.external_forces: Floats | None = None
        self._init_base(config, base_name)
        self.actuation = self._build_actuation(config, commanded)
        self.force_sensors = ForceSensors(self.model, declared, config.rate) if declared else None
        self._init_signals(config, joints)
        self._init_home(config)
        self.feet: Feet | None = None
        if self.base and self.base.height_slot is not None:
            self.feet = Feet(self.model, self.base, self.home)
        self.balances = self.feet is not None and 0 < self.feet.link_count <= BIPED_FEET
        self.layout = build_layout(
            config,
            model=self.model,
            home=self.home,
            joints=joints,
            signals=self.signals,
            actuation=self.actuation,
        )
        self._init_columns(config)
        self._voltage_column = self.layout.index["state"].get(VOLTAGE)
        self.calibration: Calibration | None = None
        if config.calibration:
            self.calibration = load_calibration(config.calibration, config, self.layout)
            if self.calibration.note:
                self.notes.append(self.calibration.note)

    def _init_base(self, config: Config, base_name: str | None) -> None:
        model = self.model
        self.physics_size: int = mujoco.mj_stateSize(model, FULL_STATE)
        self._qvel = slice(1 + model.nq, 1 + model.nq + model.nv)
        self.base = FreeBody(model, config, "base", base_name) if base_name else None
        self.drive = WheeledDrive(config, self.physics_size, model.nv) if config.drive else None
        self.dof_count: int = model.nv + (DRIVE_DOFS if self.drive else 0)
        if config.base.site and not self.base:
            raise InputError("base.site has no effect unless the base floats")
        if self.base and not config.rotors:
            self.base.height_slot = self.physics_size

        measured = declared_names(config, "state")
        has_position = any(name.startswith("base/position") for name in measured)
        self.is_located = has_position and bool(self.base or self.drive)
        self.frame = config.frame or ("odom" if self.is_located else "base_link")

    def _build_actuation(self, config: Config, commanded: Sequence[str]) -> Actuation:
        rotors = None
        if self.base and config.rotors:
            by_rates = "base/throttle" in declared_names(config, "command")
            rotors = RotorSet(self.model, config.rotors, self.base, by_rates)
        settings = _actuator_settings(config)
        servos = JointActuators(self.model, commanded, settings, _sends_gains(config))
        return Actuation(self.model, servos, rotors, self.drive)

    def _init_signals(self, config: Config, joints: Sequence[str]) -> None:
        parts: list[Part] = [WatchedJoints(self.model, joints)] if joints else []
        parts += [part for part in (self.base, self.drive) if part]
        objects = dict.fromkeys(source.body for source in config.state if source.body != "base")
        parts += [FreeBody(self.model, config, name, name) for name in objects]

        self._part_columns: list[tuple[Part, slice]] = []
        first = 0
        for part in parts:
            self._part_columns.append((part, slice(first, first + len(part.signals))))
            first += len(part.signals)
        of_force = self.force_sensors.signals if self.force_sensors else []
        self._force_columns = slice(first, first + len(of_force))
        self.signals = state_signals(config, self.model, parts, of_force)
        self.kinds = np.array([signal.kind for signal in self.signals], np.int64)
        self.dofs = np.array([signal.dof for signal in self.signals], np.int64)

    def _init_home(self, config: Config) -> None:
        size = self.physics_size + (drive_kernels.STATE_SIZE if self.drive else 1)
        self.load = CarriedLoad(self.model, config.load, size) if config.load else None
        self.home = np.zeros(size + 1 if self.load else size)
        data = mujoco.MjData(self.model)
        if self.model.nkey:
            mujoco.mj_resetDataKeyframe(self.model, data, 0)
        mujoco.mj_getState(self.model, data, self.home[: self.physics_size], FULL_STATE)

    def _init_columns(self, config: Config) -> None:
        """Find the channels that need special treatment."""
        layout = self.layout
        ignored: set[int] = set()
        for pattern in config.twin.ignore:
            ignored.update(matching("twin.ignore", pattern, layout.state))
        self.ignored = sorted(ignored)

        self.offsets = np.zeros(len(layout.state))
        for pattern, offset in config.twin.offsets.items():
            self.offsets[matching("twin.offsets", pattern, layout.state)] = offset

        rolls = [name for name in layout.state if name.endswith("/orientation_x")]
        self.angle_columns = (
            layout.columns("state", rolls),
            layout.columns("state", layout.continuous),
        )

        self.differenced: slice | None = None
        if config.drive and config.drive.odometry_differenced:
            first = layout.index["state"]["base/linear_velocity_x"]
            self.differenced = slice(first, first + 3)

    def voltage(self, readings: Floats) -> float:
        """The battery voltage in ``readings``, in V; NaN if it is not measured."""
        column = self._voltage_column
        return math.nan if column is None else float(readings[column])

    def velocities(self, state: Floats) -> Floats:
        """The velocity of each dof in ``state``: (dofs,) in rad/s or m/s."""
        qvel = state[self._qvel]
        return np.concatenate([qvel, self.drive.velocities(state)]) if self.drive else qvel

    def springs(self, command: Floats) -> Floats:
        """(2, dofs) stiffness and damping under a command, with the servos' gains included."""
        servos = self.actuation.joints
        springs = np.zeros((2, self.dof_count))
        springs[DAMPING, : self.model.nv] = self.model.dof_damping
        springs[:, servos.dofs] += servos.springs(command[self.actuation.joint_columns])
        if self.drive:
            springs[:, self.model.nv :] = self.drive.springs
        return springs

    def observe(
        self, states: Floats, effort: Floats | None = None, forces: Floats | None = None
    ) -> Floats:
        """(rows, channels): what noiseless sensors read in ``states`` (rows, state size).

        Effort channels take ``effort`` (nv,), and sensors of force take ``forces``. They are NaN
        without those. Context is always NaN.
        """
        rows = np.empty((len(states), len(self.signals)))
        rows.fill(math.nan)
        if effort is None:
            effort = np.full(self.model.nv, np.nan)
        for part, columns in self._part_columns:
            part.observe(states, effort, rows[:, columns])
        if forces is not None:
            rows[:, self._force_columns] = forces
        rows += self.offsets
        return rows

    def linearized(self, rows: Floats, reference: Floats) -> Floats:
        """``rows`` with their angles linearized about ``reference``, so they can be subtracted."""
        orientations, continuous = self.angle_columns
        if len(orientations) or len(continuous):
            rows = rows.copy()
            rotations.linearize_angles(rows, reference, orientations, continuous)
        return rows

    def differences(self, rows: Floats, references: Floats) -> Floats:
        """``rows - references``, both (rows, channels), with angles taken the short way."""
        return rotations.differences(rows, references, *self.angle_columns)

    def correct(self, state: Floats, error: Floats, span: float = math.nan) -> None:
        """Move a state in place, so that its readings change by ``error`` (channels,).

        ``error`` is a difference of ``linearized`` rows. See ``Part.correct`` for NaN and ``span``.
        """
        for part, columns in self._part_columns:
            part.correct(state, error[columns], span)

    def along_dofs(self, error: Floats, readings: Floats) -> Floats:
        """Rotate ``error`` (channels,) from the sensors' axes at ``readings`` to the dofs' axes."""
        error = error.copy()
        for part, columns in self._part_columns:
            part.rotate_to_dofs(error[columns], readings[columns])
        return error

    def settle(self, state: Floats, command: Floats, voltage: float) -> None:
        """Fill in the actuators' internal state, as if they had been running steadily."""
        self.actuation.settle(state, command, voltage)
        if self.drive:
            self.drive.settle(state)

    def state_from_readings(self, readings: Floats, prior: Floats) -> Floats:
        """The state that gives ``readings``, with all unmeasured entries taken from ``prior``."""
        prior_readings = self.observe(prior[None])[0]
        target, current = self.linearized(np.array([readings, prior_readings]), prior_readings)
        state = prior.copy()
        self.correct(state, target - current)
        return state


def _sends_gains(config: Config) -> bool:
    return any(name.rpartition("/")[2] == "kp" for name in declared_names(config, "command"))


def _actuator_settings(config: Config) -> ActuatorsConfig:
    """``config.actuators``, with an unset mode taken as `pd` if the commands carry gains."""
    if config.actuators.mode is None and _sends_gains(config):
        return config.actuators.model_copy(update={"mode": "pd"})
    return config.actuators


def _actuator_delay(model: mujoco.MjModel) -> float:
    """The longest delay, in s, that the model itself gives a joint's actuator."""
    first_actuators = [actuators[0] for actuators in actuators_by_joint(model).values()]
    return float(max(model.actuator_delay[first_actuators], default=0.0))
