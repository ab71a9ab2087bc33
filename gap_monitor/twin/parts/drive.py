"""A wheeled base, from a few dimensions."""

import math

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.twin.parts import drive_kernels as driving
from gap_monitor.twin.parts.base import Part, Signal
from gap_monitor.twin.residuals import POSITION, VELOCITY
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: Forward, sideways, turning and steering.
DOFS = 4
#: rad. A steered axle that does not drive cannot stand across the direction of travel.
LARGEST_ACKERMANN_ANGLE = 1.4


class Drive(Part):
    """It has no masses, so its residuals stay velocities where those of joints become forces."""

    def __init__(self, config: Config, first_slot: int, first_dof: int) -> None:
        settings = config.drive
        assert settings is not None
        self.slots = slice(first_slot, first_slot + driving.STATE)
        by_angle = any(name == "base/steering_angle" for name, _ in config.declared("command"))
        if by_angle and not settings.is_steered:
            raise InputError(f"a drive of type {settings.type} takes no steering angle")
        turning = "base/steering_angle" if by_angle else "base/angular_velocity_z"
        self.commands = ("base/linear_velocity_x", turning)
        self.signals = [
            Signal("base/position_x", "m", POSITION, first_dof, "m/s"),
            Signal("base/position_y", "m", POSITION, first_dof + 1, "m/s"),
            Signal("base/orientation_z", "rad", POSITION, first_dof + 2, "rad/s", continuous=True),
            Signal("base/linear_velocity_x", "m/s", VELOCITY, first_dof, "m/s"),
            Signal("base/linear_velocity_y", "m/s", VELOCITY, first_dof + 1, "m/s"),
            Signal("base/angular_velocity_z", "rad/s", VELOCITY, first_dof + 2, "rad/s"),
        ]
        if name := settings.steering_joint:
            self.signals.append(Signal(f"{name}/position", "rad", POSITION, first_dof + 3, "rad"))
        #: Stiffness and damping that leave a residual as it is.
        self.springs = np.array([[0.0, 0.0, 0.0, 1.0], [1.0, 1.0, 1.0, 0.0]])
        self._world = "base/linear_velocity" in config.world_velocities
        self._averaged = settings.odometry_window > 0
        self.differenced = settings.odometry_differenced
        tricycle = settings.type == "tricycle"
        limits = (
            *(settings.max_speed, settings.max_wheel_speed, settings.max_turn_rate),
            settings.max_steering_angle or (math.pi / 2 if tricycle else LARGEST_ACKERMANN_ANGLE),
            *(settings.max_acceleration, settings.max_deceleration or settings.max_acceleration),
            settings.max_steering_rate or settings.max_turn_acceleration,
        )
        self.has_ramps = any(limits[-3:])
        self.parameters = np.array(
            [
                (settings.wheelbase or 0.0) * (-1 if settings.steered == "rear" else 1),
                *(tricycle, by_angle, settings.track or 0.0, settings.turn_efficiency),
                *(settings.lag, settings.odometry_window),
                *(limit or math.inf for limit in limits),
            ]
        )

    def run(self, states: Floats, commands: Floats, timestep: float) -> None:
        driving.drive(states[:, self.slots], commands, timestep, self.parameters)

    def velocities(self, state: Floats) -> Floats:
        own = state[self.slots]
        return np.array([own[driving.SPEED], 0.0, own[driving.TURN], 0.0])

    def describe(self, start: Floats, end: Floats, span: float, motion: Floats) -> None:
        """Fill in ``as_forces``' motion: speed stands for load, and acceleration for surge."""
        then, now = self.velocities(start), self.velocities(end)
        motion[2:] = now, (now - then) / span
        motion[:, -1] = (end - start)[self.slots][driving.STEERING] / span

    def observe(self, states: Floats, effort: Floats, out: Floats) -> None:
        driving.odometry(states[:, self.slots], self._averaged, self._world, out)

    @staticmethod
    def average_since(path: Floats, share: float) -> None:
        """Turn a path's velocities into their means since this share of it."""
        first = min(round(share * (len(path) - 1)), len(path) - 2) + 1
        path[first:] = path[first:].cumsum(axis=0) / np.arange(1, len(path) - first + 1)[:, None]

    def align(self, error: Floats, readings: Floats) -> None:
        cos, sin = math.cos(readings[2]), math.sin(readings[2])
        for at in (0, 3) if self._world else (0,):
            if not np.isnan(error[at : at + 2]).any():
                x, y = error[at : at + 2]
                error[at : at + 2] = cos * x + sin * y, cos * y - sin * x

    def correct(self, state: Floats, error: Floats, span: float) -> None:
        own, along = state[self.slots], error.copy()
        own[:3] += np.nan_to_num(error[:3])
        self.align(along, own)
        speeds = along[[3, 5]]
        speeds = np.nan_to_num(np.where(np.isnan(speeds), along[[0, 2]] / span, speeds))
        own[[driving.SPEED, driving.TURN]] += speeds
        for first, change in zip((driving.SPEED_BINS, driving.TURN_BINS), speeds, strict=True):
            own[first] += change * own[driving.FILLED]
            own[first + 1 : first + 1 + driving.BINS] += change
        own[driving.STEERING] += np.nansum(error[6:])

    def settle(self, state: Floats) -> None:
        """Take the driver's ramps, which no sensor gives, to be where the robot is."""
        own, wheelbase = state[self.slots], self.parameters[driving.WHEELBASE]
        speed, turn = own[driving.SPEED], own[driving.TURN] / self.parameters[driving.EFFICIENCY]
        if wheelbase:
            if len(self.signals) == 6 and speed:
                own[driving.STEERING] = math.atan(turn * wheelbase / speed)
            if self.parameters[driving.TRICYCLE]:
                angle = own[driving.STEERING]
                speed = speed * math.cos(angle) + turn * wheelbase * math.sin(angle)
            turn = own[driving.STEERING]
        own[[driving.SPEED_RAMP, driving.TURN_RAMP]] = speed, turn
