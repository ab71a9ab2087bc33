"""Rotors, commanded one by one or by collective throttle and body rates."""

import mujoco
import numpy as np

from gap_monitor.config.mechanics import Rotors as Settings
from gap_monitor.twin.parts.actuators import clear_key_controls
from gap_monitor.twin.parts.bodies import Body, frame_body, frame_on
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

RATE_SIGNALS = ("base/throttle", *(f"base/angular_velocity_{axis}" for axis in "xyz"))
_PREFIX = "gap_monitor_rotor_"


def provide_rotors(spec: mujoco.MjSpec, model: mujoco.MjModel, settings: Settings) -> None:
    """Replace the model's own thrusters with one actuator a rotor, whose control is its thrust."""
    for actuator in list(spec.actuators):
        if actuator.trntype == mujoco.mjtTrn.mjTRN_SITE:
            spec.delete(actuator)
    for i, (name, spin) in enumerate(zip(settings.at, settings.spin, strict=True)):
        body, site = frame_body(model, name, "rotors.at"), name
        if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, name) < 0:
            site = spec.bodies[body].add_site(name=_PREFIX + name).name
        rotor = spec.add_actuator(
            name=_PREFIX + name, trntype=mujoco.mjtTrn.mjTRN_SITE, target=site
        )
        rotor.set_to_motor()
        rotor.gear = [0, 0, 1, 0, 0, spin * settings.torque_ratio]
        rotor.gainprm[0] = settings.strength[i] if settings.strength else 1.0
        rotor.ctrllimited = rotor.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
        if settings.lag:
            rotor.dyntype, rotor.actearly = mujoco.mjtDyn.mjDYN_FILTEREXACT, True
            rotor.dynprm[0] = settings.lag
    clear_key_controls(spec)


class Rotors:
    def __init__(
        self, model: mujoco.MjModel, settings: Settings, base: Body, by_rates: bool
    ) -> None:
        self.by_rates = by_rates
        self.signals = RATE_SIGNALS if by_rates else tuple(f"{n}/throttle" for n in settings.at)
        self.ids = [model.actuator(_PREFIX + name).id for name in settings.at]
        self.slots = model.actuator_ctrladr[self.ids]
        self._thrusts = 1 + model.nq + model.nv + model.actuator_actadr[self.ids]  # If they lag.
        self.settings = settings
        self._dof = base.dof
        if settings.drag:
            model.dof_damping[base.dof : base.dof + 3] = settings.drag
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        axes = data.xmat[base.id].reshape(3, 3)
        centre = (data.subtree_com[base.id] - data.xpos[base.id]) @ axes
        columns = []
        for name, spin in zip(settings.at, settings.spin, strict=True):
            place, own = frame_on(model, name, base.id)
            torque = np.cross(place - centre, own[:, 2]) + spin * settings.torque_ratio * own[:, 2]
            columns.append([own[2, 2], *torque])
        #: Upward force and the three torques, per unit of each rotor's thrust.
        self._wrench = np.array(columns).T
        if by_rates and np.linalg.matrix_rank(self._wrench, 1e-6) < 4:
            raise InputError("these rotors cannot control all three rates; check rotors.spin")
        inertia = np.empty((model.nv, model.nv))
        mujoco.mj_fullM(model, data, inertia)
        own = inertia[base.dof : base.dof + 6, base.dof : base.dof + 6]
        about_centre = own[3:, 3:] - own[3:, :3] @ np.linalg.solve(own[:3, :3], own[:3, 3:])
        self._torque_per_error = about_centre * np.array(settings.rate_gain)
        self._mixer = np.linalg.pinv(self._wrench)[:, 1:]

    def thrust(self, throttle: Floats, voltage: float | Floats) -> Floats:
        """Of each rotor, for rows of throttles. ``voltage`` is NaN where it is not measured."""
        settings = self.settings
        throttle = np.clip(throttle, 0.0, 1.0)
        if settings.voltage:
            load = (throttle**2).mean(axis=-1, keepdims=True)
            volts = np.where(np.isnan(voltage), settings.voltage - settings.sag * load, voltage)
            throttle = throttle * volts / settings.voltage
        return settings.max_thrust * throttle * (settings.curve * throttle + 1 - settings.curve)

    def controls(self, commands: Floats, voltage: float | Floats) -> Floats:
        """For rate commands, this is the share of each before any torque."""
        return self.thrust(commands[:, :1] if self.by_rates else commands, voltage)

    def follow_rates(self, data: mujoco.MjData, command: Floats, voltage: float) -> None:
        """Add the torque of a proportional rate loop to the controls."""
        error = command[1:] - data.qvel[self._dof + 3 : self._dof + 6]
        thrust = data.ctrl[self.slots] + self._mixer @ (self._torque_per_error @ error)
        data.ctrl[self.slots] = np.clip(thrust, 0.0, self.thrust(np.ones(1), voltage))

    def add_effort(self, commands: Floats, states: Floats, out: Floats) -> None:
        """Add the force and torque gained between two moments, as if flying level."""
        lagging = bool(self.settings.lag)
        before, after = states[:, self._thrusts] if lagging else self.controls(commands, np.nan)
        out[self._dof + 2 : self._dof + 6] += (self._wrench * (after - before)).sum(axis=1)
        if self.by_rates and not lagging:
            asked = (commands[1] - commands[0])[1:]
            out[self._dof + 3 : self._dof + 6] += self._torque_per_error @ asked
