"""All of a robot's commands, and how they reach its joints, rotors and drive."""

import math

import mujoco
import numpy as np

from gap_monitor.twin.parts.actuators import JointActuators
from gap_monitor.twin.parts.drive import Drive
from gap_monitor.twin.parts.rotors import Rotors
from gap_monitor.utils.jit import Floats


class Actuation:
    """A command row has the joints' signals, then those of the rotors or the drive."""

    def __init__(
        self,
        model: mujoco.MjModel,
        joints: JointActuators,
        rotors: Rotors | None,
        drive: Drive | None,
    ) -> None:
        self.joints, self.rotors = joints, rotors
        vehicle = rotors.signals if rotors else drive.commands if drive else ()
        self.signals = (*joints.signals, *vehicle)
        self.actions = (*joints.actions, *vehicle)
        self.of_joints = slice(len(joints.signals))
        self.of_vehicle = slice(len(joints.signals), None)
        self._idle = model.key_ctrl[0].copy() if model.nkey else np.zeros(model.nu)
        lagging = np.flatnonzero(
            np.isin(
                model.actuator_dyntype,
                [int(mujoco.mjtDyn.mjDYN_FILTER), int(mujoco.mjtDyn.mjDYN_FILTEREXACT)],
            )
        )
        self._lag_slots = 1 + model.nq + model.nv + model.actuator_actadr[lagging]
        self._lag_controls = model.actuator_ctrladr[lagging]

    def controls(self, commands: Floats, voltage: float | Floats = math.nan) -> Floats:
        """MuJoCo's control vector for each row of commands."""
        controls = self.joints.controls(commands, self.joints.slots, self._idle)
        if self.rotors:
            controls[:, self.rotors.slots] = self.rotors.controls(
                commands[:, self.of_vehicle], voltage
            )
        return controls

    def needs_feedback(self, commands: Floats) -> bool:
        """Whether ``adjust`` must run before every step, and not just the first."""
        by_rates = self.rotors is not None and self.rotors.by_rates
        return by_rates or self.joints.vary_within(commands)

    def adjust(
        self, model: mujoco.MjModel, data: mujoco.MjData, command: Floats, voltage: float
    ) -> None:
        self.joints.adjust(model, data, command)
        if self.rotors and self.rotors.by_rates:
            self.rotors.follow_rates(data, command[self.of_vehicle], voltage)

    def settle(self, state: Floats, command: Floats, voltage: float) -> None:
        """Let lagging actuators, which no sensor gives, have caught up with a command."""
        state[self._lag_slots] = self.controls(command[None], voltage)[0, self._lag_controls]

    def added_effort(self, commands: Floats, states: Floats, dofs: int) -> Floats:
        """The effort that is added on each degree of freedom, from the first row to the last."""
        controls = self.joints.controls(commands, self.joints.dofs, np.zeros(dofs))
        effort: Floats = controls[-1] - controls[0]
        if self.rotors:
            self.rotors.add_effort(commands[[0, -1], self.of_vehicle], states[[0, -1]], effort)
        return effort
