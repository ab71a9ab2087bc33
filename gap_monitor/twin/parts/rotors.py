"""Rotors, commanded one by one or by collective throttle and body rates."""

import mujoco
import numpy as np

from gap_monitor.config.vehicles import RotorsConfig
from gap_monitor.twin.parts.actuators import clear_key_controls
from gap_monitor.twin.parts.base import act_slot
from gap_monitor.twin.parts.bodies import FreeBody, body_of_frame, is_site, pose_on_body
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: The commands of a vehicle whose flight controller closes the rate loop: a throttle from 0 to 1,
#: then body rates in rad/s.
RATE_SIGNALS = ("base/throttle", *(f"base/angular_velocity_{axis}" for axis in "xyz"))
#: The prefix of the names of the actuators and sites that are added to the model.
_NAME_PREFIX = "gap_monitor_rotor_"
#: A singular value of the allocation matrix below this is an axis that the rotors cannot control.
_RANK_TOLERANCE = 1e-6


def provide_rotors(spec: mujoco.MjSpec, model: mujoco.MjModel, settings: RotorsConfig) -> None:
    """Replace the model's thrusters with an actuator for each rotor, whose control is its thrust.

    ``model`` is what ``spec`` compiled to before any edit.
    """
    for actuator in list(spec.actuators):
        if actuator.trntype == mujoco.mjtTrn.mjTRN_SITE:
            spec.delete(actuator)
    for i, (name, direction) in enumerate(zip(settings.at, settings.spin, strict=True)):
        body = body_of_frame(model, name, "rotors.at")
        site = name
        if not is_site(model, name):
            site = spec.bodies[body].add_site(name=_NAME_PREFIX + name).name
        rotor = spec.add_actuator(
            name=_NAME_PREFIX + name, trntype=mujoco.mjtTrn.mjTRN_SITE, target=site
        )
        rotor.set_to_motor()
        # A force along the site's z axis, and the torque of drag about it.
        rotor.gear = [0, 0, 1, 0, 0, direction * settings.torque_ratio]
        rotor.gainprm[0] = settings.strength[i] if settings.strength else 1.0
        rotor.ctrllimited = rotor.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
        if settings.lag:
            rotor.dyntype = mujoco.mjtDyn.mjDYN_FILTEREXACT
            rotor.dynprm[0] = settings.lag
            rotor.actearly = True
    clear_key_controls(spec)


class RotorSet:
    """Turns throttles into thrusts, in a model that ``provide_rotors`` has prepared.

    Attributes:
        by_rates: Whether commands are ``RATE_SIGNALS``, and not a throttle for each rotor.
        signals: The names of the commands.
        ids: Each rotor's actuator in the model.
        slots: (rotors,) each rotor's index in MuJoCo's controls.
    """

    def __init__(
        self, model: mujoco.MjModel, settings: RotorsConfig, base: FreeBody, by_rates: bool
    ) -> None:
        self.settings = settings
        self.by_rates = by_rates
        self.signals = RATE_SIGNALS if by_rates else tuple(f"{n}/throttle" for n in settings.at)
        self.ids = [model.actuator(_NAME_PREFIX + name).id for name in settings.at]
        self.slots = model.actuator_ctrladr[self.ids]
        self._outputs = model.actuator_outadr[self.ids]
        self._lagged_thrust_slots = np.array([act_slot(model, rotor) for rotor in self.ids])
        self._angular_dofs = slice(base.dof + 3, base.dof + 6)
        self._controlled_dofs = slice(base.dof + 2, base.dof + 6)  # Upward, and the angular ones.
        if settings.drag:
            model.dof_damping[base.dof : base.dof + 3] = settings.drag

        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        self._allocation = _allocation_matrix(model, data, settings, base)
        if by_rates and np.linalg.matrix_rank(self._allocation, _RANK_TOLERANCE) < 4:
            raise InputError("these rotors cannot control all three rates; check rotors.spin")
        # The mixer (rotors, 3): N of thrust for each N m of torque.
        self._mixer = np.linalg.pinv(self._allocation)[:, 1:]
        # The rate loop's gain (3, 3): N m for each rad/s of rate error.
        self._rate_gain = _central_inertia(model, data, base) * np.array(settings.rate_gain)

    def thrust(self, throttle: Floats, voltage: float | Floats) -> Floats:
        """Thrust in N at throttles (..., rotors) of 0 to 1. ``voltage`` is NaN if unmeasured."""
        settings = self.settings
        throttle = np.clip(throttle, 0.0, 1.0)
        if settings.voltage:
            load = (throttle**2).mean(axis=-1, keepdims=True)
            volts = np.where(np.isnan(voltage), settings.voltage - settings.sag * load, voltage)
            throttle = throttle * volts / settings.voltage
        return settings.max_thrust * throttle * (settings.curve * throttle + 1 - settings.curve)

    def controls(self, commands: Floats, voltage: float | Floats) -> Floats:
        """The rotors' thrusts (rows, rotors), in N, for rows of commands.

        For rate commands the shape is (rows, 1): each rotor's thrust before ``follow_rates``.
        """
        return self.thrust(commands[:, :1] if self.by_rates else commands, voltage)

    def follow_rates(self, data: mujoco.MjData, command: Floats, voltage: float) -> None:
        """Add the torque of a proportional rate loop to the controls in ``data``."""
        rate_error = command[1:] - data.qvel[self._angular_dofs]
        thrust = data.ctrl[self.slots] + self._mixer @ (self._rate_gain @ rate_error)
        data.ctrl[self.slots] = np.clip(thrust, 0.0, self.thrust(np.ones(1), voltage))

    def write_shares(self, data: mujoco.MjData, out: Floats) -> None:
        """Fill ``out`` (dofs, rotors) with the force and torque of each rotor, as if level."""
        out[self._controlled_dofs] = self._allocation * data.actuator_force[self._outputs]

    def add_effort_change(self, commands: Floats, states: Floats, out: Floats) -> None:
        """Add to ``out`` (dofs,) the force and torque gained between two moments, as if level.

        ``commands`` and ``states`` have a row for each moment.
        """
        if self.settings.lag:
            before, after = states[:, self._lagged_thrust_slots]
        else:
            before, after = self.controls(commands, np.nan)
        out[self._controlled_dofs] += (self._allocation * (after - before)).sum(axis=1)
        if self.by_rates and not self.settings.lag:
            rate_change = (commands[1] - commands[0])[1:]
            out[self._angular_dofs] += self._rate_gain @ rate_change


def _allocation_matrix(
    model: mujoco.MjModel, data: mujoco.MjData, settings: RotorsConfig, base: FreeBody
) -> Floats:
    """(4, rotors): upward force and torque about the centre of mass, for each N of thrust."""
    base_axes = data.xmat[base.id].reshape(3, 3)
    centre_of_mass = (data.subtree_com[base.id] - data.xpos[base.id]) @ base_axes
    columns = []
    for name, direction in zip(settings.at, settings.spin, strict=True):
        rotor = pose_on_body(model, name, base.id)
        axis = rotor.axes[:, 2]
        lever = rotor.position - centre_of_mass
        torque = np.cross(lever, axis) + direction * settings.torque_ratio * axis
        columns.append([axis[2], *torque])
    return np.array(columns).T


def _central_inertia(model: mujoco.MjModel, data: mujoco.MjData, base: FreeBody) -> Floats:
    """(3, 3) kg m² about the centre of mass: a Schur complement of the base's mass matrix."""
    mass_matrix = np.empty((model.nv, model.nv))
    mujoco.mj_fullM(model, data, mass_matrix)
    linear = slice(base.dof, base.dof + 3)
    angular = slice(base.dof + 3, base.dof + 6)
    coupling = np.linalg.solve(mass_matrix[linear, linear], mass_matrix[linear, angular])
    inertia: Floats = mass_matrix[angular, angular] - mass_matrix[angular, linear] @ coupling
    return inertia
