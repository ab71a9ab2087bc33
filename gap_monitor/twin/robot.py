"""A model bound to a config: which signals it has, and where they lie in the twin's state."""

import math
from collections.abc import Callable

import mujoco
import numpy as np

from gap_monitor.config.entries import stem
from gap_monitor.config.schema import Config
from gap_monitor.signals.conditions import matching
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.calibration import load_calibration
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.parts import drive
from gap_monitor.twin.parts import drive_kernels as driving
from gap_monitor.twin.parts.actuation import Actuation
from gap_monitor.twin.parts.actuators import (
    JointActuators,
    actuators_by_joint,
    provide_actuators,
)
from gap_monitor.twin.parts.base import Part, Signal
from gap_monitor.twin.parts.bodies import VECTORS, Body, prepare_base
from gap_monitor.twin.parts.joints import Joints, choose_joints
from gap_monitor.twin.parts.load import Load
from gap_monitor.twin.parts.rotors import Rotors, provide_rotors
from gap_monitor.twin.residuals import CONTEXT
from gap_monitor.utils import rotations
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

FULL_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS
VOLTAGE = "battery/voltage"


class Robot:
    """A state is MuJoCo's physics vector (time, qpos, qvel, ...), the base's part and a load's.

    ``description`` is the text of the model's topic, if the config has one in place of a file.
    ``prepare`` may edit the model just before it is compiled.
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
        sent = {name.rpartition("/")[2] for name, _ in config.declared("command")}
        settings = config.actuators
        if settings.mode is None and "kp" in sent:
            settings = settings.model_copy(update={"mode": "pd"})
        base_name = prepare_base(loaded.spec, original, config, joints)
        provide_actuators(loaded.spec, original, commanded, settings)
        if config.rotors:
            provide_rotors(loaded.spec, original, config.rotors)
        if prepare:
            prepare(loaded.spec)
        self.model = model = loaded.compile()
        self.hash, self.notes, self.description = loaded.hash, loaded.notes, description
        native = [original.actuator_delay[own[0]] for own in actuators_by_joint(original).values()]
        self.command_delay = nanoseconds(config.twin.command_delay + max(native, default=0.0))

        self.physical = mujoco.mj_stateSize(model, FULL_STATE)
        self._speeds = slice(1 + model.nq, 1 + model.nq + model.nv)
        self.base = Body(model, config, "base", base_name) if base_name else None
        self.drive = drive.Drive(config, self.physical, model.nv) if config.drive else None
        if config.base.site and not self.base:
            raise InputError("base.site has no effect unless the base floats")
        rotors = None
        if self.base and config.rotors:
            by_rates = any(name == "base/throttle" for name, _ in config.declared("command"))
            rotors = Rotors(model, config.rotors, self.base, by_rates)
        elif self.base:
            self.base.height_slot = self.physical
        servos = JointActuators(model, commanded, settings, gains_sent="kp" in sent)
        self.actuation = Actuation(model, servos, rotors, self.drive)
        placed = any(name.startswith("base/position") for name, _ in config.declared("state"))
        #: Whether the base moves and its position is measured; and the TF frame of its pose.
        self.is_located = placed and bool(self.base or self.drive)
        self.frame = config.frame or ("odom" if self.is_located else "base_link")
        self.dof_count = model.nv + drive.DOFS * bool(self.drive)

        objects = dict.fromkeys(source.body for source in config.state if source.body != "base")
        parts: list[Part | None] = [
            Joints(model, joints) if joints else None,
            self.base,
            self.drive,
        ]
        parts += [Body(model, config, name, name) for name in objects]
        self._parts: list[tuple[Part, slice]] = []
        self.signals: list[Signal] = []
        for part in filter(None, parts):
            self._parts.append(
                (part, slice(len(self.signals), len(self.signals) + len(part.signals)))
            )
            self.signals += part.signals
        named = [model.joint(j).name for j in range(model.njnt)]
        for name in (name for name in config.grippers if name not in named):
            raise InputError(f"grippers: {unknown('joint', name, named)}")
        self.signals = [
            own._replace(force_unit="") if own.name.rpartition("/")[0] in config.grippers else own
            for own in self.signals
        ]
        context = {VOLTAGE: "V", "base/resets": ""}
        declared = {name for name, _ in config.declared("state")}
        self.signals += [
            Signal(name, unit, CONTEXT) for name, unit in context.items() if name in declared
        ]
        if len({signal.name for signal in self.signals}) < len(self.signals):
            raise InputError("drive.steering_joint is modelled by the drive; take it out of joints")

        data = mujoco.MjData(model)
        if model.nkey:
            mujoco.mj_resetDataKeyframe(model, data, 0)
        size = self.physical + (driving.STATE if self.drive else 1)
        self.load = Load(model, config.load, size) if config.load else None
        self.home = np.zeros(size + bool(self.load))
        mujoco.mj_getState(model, data, self.home[: self.physical], FULL_STATE)
        self.layout = layout = self._layout(config, joints, data)
        self.kinds = np.array([signal.kind for signal in self.signals], np.int64)
        self.dofs = np.array([signal.dof for signal in self.signals], np.int64)
        #: Velocities that are reported as their mean since the message before.
        self.differenced = slice(0)
        if self.drive and self.drive.differenced:
            first = layout.index["state"]["base/linear_velocity_x"]
            self.differenced = slice(first, first + 3)
        #: A force on each body, in the world's axes, that a diagnosis supposes.
        self.pushes: Floats | None = None
        ignored = (matching("twin.ignore", own, layout.state) for own in config.twin.ignore)
        self.ignored = sorted({column for own in ignored for column in own})
        self.offsets = np.zeros(len(layout.state))
        for pattern, offset in config.twin.offsets.items():
            self.offsets[matching("twin.offsets", pattern, layout.state)] = offset
        self.calibration = (
            load_calibration(config.calibration, config, layout) if config.calibration else None
        )
        self.notes += filter(None, [self.calibration and self.calibration.note])
        starts = [name for name in layout.state if name.endswith("/orientation_x")]
        #: The columns that ``relate`` rewrites.
        self.angles = layout.columns("state", starts), layout.columns("state", layout.continuous)

    def _layout(self, config: Config, joints: tuple[str, ...], data: mujoco.MjData) -> Layout:
        partial = any(source.partial for source in config.state)
        defaults = dict(self.actuation.joints.defaults)
        for action in self.actuation.joints.actions if partial else ():
            joint, _, quantity = action.rpartition("/")
            defaults[action] = float(data.joint(joint).qpos[0]) if quantity == "position" else 0.0
        if "base/steering_angle" in self.actuation.signals:
            defaults["base/steering_angle"] = 0.0
        wanted = [name for name, _ in config.declared("goal")] if config.goal else []
        goals = [f"{j}/position" for j in (config.goal and config.goal.joints) or joints]
        goal = [
            f"{joint}/position"
            for joint in joints
            if f"{joint}/position" in wanted
            or (f"{joint}/position" in goals and any("{joint}" in name for name in wanted))
        ]
        places = [f"base/{vector[0]}_{axis}" for vector in VECTORS for axis in "xyz"]
        goal += [name for name in places if name in wanted or stem(name) in wanted]
        goal += dict.fromkeys(name for name in wanted if not {"/", "{"} & set(name))
        steering = config.drive and config.drive.steering_joint
        return Layout(
            joints=joints,
            steering=(steering,) if steering else (),
            state=tuple(signal.name for signal in self.signals),
            command=self.actuation.signals,
            goal=tuple(goal),
            mode=tuple(name for name, mode in config.modes.items() if mode.topic),
            units=tuple(signal.unit for signal in self.signals),
            required=() if partial else tuple(f"{joint}/position" for joint in joints),
            continuous=tuple(signal.name for signal in self.signals if signal.continuous),
            world=config.world_velocities,
            actions=self.actuation.actions,
            defaults=defaults,
            aliases=config.aliases,
        )

    def voltage(self, readings: Floats) -> float:
        column = self.layout.index["state"].get(VOLTAGE)
        return math.nan if column is None else float(readings[column])

    def velocities(self, state: Floats) -> Floats:
        """Of each degree of freedom."""
        own = state[self._speeds]
        return np.concatenate([own, self.drive.velocities(state)]) if self.drive else own

    def springs(self, command: Floats) -> Floats:
        """Stiffness and damping of each degree of freedom, servos included."""
        springs, servos = np.zeros((2, self.dof_count)), self.actuation.joints
        springs[1, : self.model.nv] = self.model.dof_damping
        springs[:, servos.dofs] += servos.springs(command[self.actuation.of_joints])
        if self.drive:
            springs[:, self.model.nv :] = self.drive.springs
        return springs

    def observe(self, states: Floats, effort: Floats | None = None) -> Floats:
        """What noiseless sensors would read in each state, given the effort on each dof."""
        rows = np.empty((len(states), len(self.signals)))
        rows.fill(math.nan)
        effort = np.full(self.model.nv, np.nan) if effort is None else effort
        for part, columns in self._parts:
            part.observe(states, effort, rows[:, columns])
        rows += self.offsets
        return rows

    def related(self, rows: Floats, reference: Floats) -> Floats:
        """Rows whose angles can be subtracted from each other, near those of ``reference``."""
        if len(self.angles[0]) or len(self.angles[1]):
            rows = rows.copy()
            rotations.relate(rows, reference, *self.angles)
        return rows

    def differences(self, rows: Floats, references: Floats) -> Floats:
        """Each row minus its own reference, with angles as ``related`` has them."""
        return rotations.differences(rows, references, *self.angles)

    def correct(self, state: Floats, error: Floats, span: float = math.nan) -> None:
        """As ``Part.correct``, with errors between ``related`` rows."""
        for part, columns in self._parts:
            part.correct(state, error[columns], span)

    def aligned(self, error: Floats, readings: Floats) -> Floats:
        """Errors along the degrees of freedom."""
        error = error.copy()
        for part, columns in self._parts:
            part.align(error[columns], readings[columns])
        return error

    def settle(self, state: Floats, command: Floats, voltage: float) -> None:
        """Fill in the actuators' own state, as if they had been running steadily."""
        self.actuation.settle(state, command, voltage)
        if self.drive:
            self.drive.settle(state)

    def state_reading(self, row: Floats, like: Floats) -> Floats:
        """The state that gives these readings and is otherwise ``like`` another."""
        state = like.copy()
        own = self.observe(like[None])[0]
        wanted, now = self.related(np.array([row, own]), own)
        self.correct(state, wanted - now)
        return state
