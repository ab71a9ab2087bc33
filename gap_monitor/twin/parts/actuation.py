"""All of a robot's commands, and how they reach its joints, rotors and drive."""

import math

import mujoco
import numpy as np

from gap_monitor.twin.parts.base import act_slot
from gap_monitor.twin.parts.drive import WheeledDrive
from gap_monitor.twin.parts.joint_actuators import JointActuators
from gap_monitor.twin.parts.rotors import RotorSet
from gap_monitor.utils.jit import Floats

_FIRST_ORDER_LAGS = (int(mujoco.mjtDyn.mjDYN_FILTER), int(mujoco.mjtDyn.mjDYN_FILTEREXACT))


class Actuation:
    """Turns rows of commands into MuJoCo's controls.

    A command row has the joints' signals, then those of the rotors or the drive.

    Attributes:
        signals: The names of a command row's columns.
        actions: The signals that a controller decides: all but the ``PD_EXTRAS`` of `pd` mode.
        joint_columns: The joints' part of a command row.
        vehicle_columns: The part for the rotors or the drive.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        joints: JointActuators,
        rotors: RotorSet | None,
        drive: WheeledDrive | None,
    ) -> None:
        self.joints = joints
        self.rotors = rotors
        vehicle_signals: tuple[str, ...] = ()
        if rotors:
            vehicle_signals = rotors.signals
        elif drive:
            vehicle_signals = drive.commands
        self.signals = (*joints.signals, *vehicle_signals)
        self.actions = (*joints.actions, *vehicle_signals)
        self.joint_columns = slice(len(joints.signals))
        self.vehicle_columns = slice(len(joints.signals), None)

        # Actuators that nothing commands keep the controls of the first keyframe.
        self._idle_controls = model.key_ctrl[0].copy() if model.nkey else np.zeros(model.nu)
        lagging = np.flatnonzero(np.isin(model.actuator_dyntype, _FIRST_ORDER_LAGS))
        self._lag_slots = np.array([act_slot(model, a) for a in lagging.tolist()], np.int64)
        self._lag_controls = model.actuator_ctrladr[lagging]

    def controls(self, commands: Floats, voltage: float | Floats = math.nan) -> Floats:
        """MuJoCo's controls (rows, nu) for ``commands`` (rows, commands).

        ``voltage`` is one value for all rows, or (rows, 1). It is NaN where it is not measured.
        """
        controls = self.joints.controls(commands, self.joints.slots, self._idle_controls)
        if self.rotors:
            thrusts = self.rotors.controls(commands[:, self.vehicle_columns], voltage)
            controls[:, self.rotors.slots] = thrusts
        return controls

    def changes_servos(self, commands: Floats) -> bool:
        """Whether ``adjust`` must run before every step, and not just the first."""
        has_rate_loop = self.rotors is not None and self.rotors.by_rates
        return has_rate_loop or self.joints.changes_servos(commands)

    def adjust(
        self, model: mujoco.MjModel, data: mujoco.MjData, command: Floats, voltage: float
    ) -> None:
        """Before a step, apply what a control cannot hold: gains, limits and the rate loop."""
        self.joints.adjust(model, data, command)
        if self.rotors and self.rotors.by_rates:
            self.rotors.follow_rates(data, command[self.vehicle_columns], voltage)

    def settle(self, state: Floats, command: Floats, voltage: float) -> None:
        """Set the unmeasured state of lagging actuators to its steady value under ``command``."""
        state[self._lag_slots] = self.controls(command[None], voltage)[0, self._lag_controls]

    def effort_change(self, commands: Floats, states: Floats, dof_count: int) -> Floats:
        """(dofs,) N m or N by which the commanded effort rises from the first row to the last."""
        efforts = self.joints.controls(commands, self.joints.dofs, np.zeros(dof_count))
        change: Floats = efforts[-1] - efforts[0]
        if self.rotors:
            ends = [0, -1]
            rotor_commands = commands[ends, self.vehicle_columns]
            self.rotors.add_effort_change(rotor_commands, states[ends], change)
        return change
