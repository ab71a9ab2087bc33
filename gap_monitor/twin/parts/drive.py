"""A wheeled base, modelled from a few dimensions and outside MuJoCo."""

import math

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.config.vehicles import DriveConfig
from gap_monitor.twin.parts import drive_kernels
from gap_monitor.twin.parts.base import Part, Signal, declared_names
from gap_monitor.twin.residuals import (
    END_VELOCITY,
    MEAN_BIAS_FORCE,
    MEAN_EFFORT_RATE,
    POSITION,
    START_VELOCITY,
    VELOCITY,
)
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: A drive has four dofs: forward, sideways, turning and steering.
DRIVE_DOFS = 4
_SIDEWAYS = 1
#: The steering limit, in rad, unless the config sets one. A steered axle that does not drive cannot
#: stand across the direction of travel, where the turn rate would be infinite.
MAX_ACKERMANN_ANGLE = 1.4

#: x, y and yaw, which come first both in the state and in the channels.
_POSE = slice(3)


class WheeledDrive(Part):
    """The kinematic model of a wheeled base, and its odometry channels.

    The model has no masses, so its residuals are expressed as velocities, and not as forces.

    Its state starts at ``first_slot`` of the twin's, and its dofs at ``first_dof``.

    Attributes:
        commands: The names of its two command signals.
        parameters: The array of parameters, in the order that ``drive_kernels`` lists. The
            diagnosis and ``fit`` change it in place.
        springs: (2, DRIVE_DOFS) stiffness and damping, chosen so that ``as_forces`` returns
            velocities, and for the steering an angle.
        has_ramps: Whether the driver limits how fast its set points change.
    """

    def __init__(self, config: Config, first_slot: int, first_dof: int) -> None:
        settings = config.drive
        assert settings is not None
        by_angle = "base/steering_angle" in declared_names(config, "command")
        if by_angle and not settings.is_steered:
            raise InputError(f"a drive of type {settings.type} takes no steering angle")
        turn_command = "base/steering_angle" if by_angle else "base/angular_velocity_z"
        self.commands = ("base/linear_velocity_x", turn_command)
        self.signals = _signals(first_dof, settings.steering_joint)
        self.parameters = _parameters(settings, by_angle)
        self.springs = np.array([[0.0, 0.0, 0.0, 1.0], [1.0, 1.0, 1.0, 0.0]])
        ramp_limits = [
            drive_kernels.MAX_ACCELERATION,
            drive_kernels.MAX_DECELERATION,
            drive_kernels.MAX_TURN_CHANGE,
        ]
        self.has_ramps = bool(np.isfinite(self.parameters[ramp_limits]).any())

        self._slots = slice(first_slot, first_slot + drive_kernels.STATE_SIZE)
        self._measures_steering = bool(settings.steering_joint)
        self._is_averaged = settings.odometry_window > 0
        self._in_world_axes = "base/linear_velocity" in config.world_velocities
        # The column of x, for each (x, y) pair of channels that is along the world's axes.
        self._world_vectors = [drive_kernels.ODOM_X]
        if self._in_world_axes:
            self._world_vectors.append(drive_kernels.ODOM_VELOCITY_X)

    def run(self, states: Floats, commands: Floats, timestep: float) -> None:
        """Fill in the drive's part of ``states[1:]``, under ``commands`` (steps, 2)."""
        drive_kernels.simulate_drive(states[:, self._slots], commands, timestep, self.parameters)

    def velocities(self, state: Floats) -> Floats:
        """The velocities (DRIVE_DOFS,) in m/s and rad/s. Sideways speed and steering rate are 0."""
        drive_state = state[self._slots]
        return np.array(
            [drive_state[drive_kernels.SPEED], 0.0, drive_state[drive_kernels.TURN_RATE], 0.0]
        )

    def fill_motion(self, start: Floats, end: Floats, span: float, motion: Floats) -> None:
        """Fill in the drive's columns (MOTION_ROWS, DRIVE_DOFS) of the motion for the features.

        The velocities are the twin's, as the measured ones would hold the residual itself. With no
        forces, velocity stands in for the bias force, and acceleration for the effort rate.
        Sideways it is the centripetal acceleration, with which a base drifts in a curve.
        The steering column holds the steering rate in every row.
        """
        start_velocity, end_velocity = self.velocities(start), self.velocities(end)
        motion[START_VELOCITY], motion[END_VELOCITY] = start_velocity, end_velocity
        motion[MEAN_BIAS_FORCE] = end_velocity
        forward, _, turn_rate, _ = end_velocity
        motion[MEAN_BIAS_FORCE, _SIDEWAYS] = forward * turn_rate
        motion[MEAN_EFFORT_RATE] = (end_velocity - start_velocity) / span
        steering = self._slots.start + drive_kernels.STEERING
        motion[:, -1] = (end[steering] - start[steering]) / span

    def observe(self, states: Floats, effort: Floats, out: Floats) -> None:
        drive_kernels.read_odometry(
            states[:, self._slots], self._is_averaged, self._in_world_axes, out
        )

    def rotate_to_dofs(self, error: Floats, readings: Floats) -> None:
        self._rotate_to_base(error, readings[drive_kernels.ODOM_YAW])

    def _rotate_to_base(self, error: Floats, yaw: float) -> None:
        cos, sin = math.cos(yaw), math.sin(yaw)
        for first in self._world_vectors:
            vector = error[first : first + 2]
            if not np.isnan(vector).any():
                x, y = vector
                vector[:] = cos * x + sin * y, cos * y - sin * x

    def correct(self, state: Floats, error: Floats, span: float) -> None:
        drive_state = state[self._slots]
        drive_state[_POSE] += np.nan_to_num(error[_POSE])
        drive_state[drive_kernels.STEERING] += np.nansum(error[drive_kernels.ODOM_STEERING :])

        base_error = error.copy()
        self._rotate_to_base(base_error, drive_state[drive_kernels.YAW])
        measured = base_error[[drive_kernels.ODOM_VELOCITY_X, drive_kernels.ODOM_TURN_RATE]]
        from_pose = base_error[[drive_kernels.ODOM_X, drive_kernels.ODOM_YAW]] / span
        changes = np.nan_to_num(np.where(np.isnan(measured), from_pose, measured))
        drive_state[[drive_kernels.SPEED, drive_kernels.TURN_RATE]] += changes
        # The whole moving average shifts too, so that the reported velocity does.
        for newest, change in zip(
            (drive_kernels.SPEED_BINS, drive_kernels.TURN_BINS), changes, strict=True
        ):
            drive_state[newest] += change * drive_state[drive_kernels.BIN_FILL]
            drive_state[newest + 1 : newest + 1 + drive_kernels.BINS] += change

    def settle(self, state: Floats) -> None:
        """Set the driver's set points, which no sensor gives, to how the robot is moving."""
        drive_state = state[self._slots]
        wheelbase = self.parameters[drive_kernels.WHEELBASE]
        speed = drive_state[drive_kernels.SPEED]
        turn_rate = (
            drive_state[drive_kernels.TURN_RATE] / self.parameters[drive_kernels.TURN_EFFICIENCY]
        )
        if not wheelbase:
            drive_state[drive_kernels.SPEED_RAMP] = speed
            drive_state[drive_kernels.TURN_RAMP] = turn_rate
            return
        if speed and not self._measures_steering:
            drive_state[drive_kernels.STEERING] = math.atan(turn_rate * wheelbase / speed)
        steering = drive_state[drive_kernels.STEERING]
        if self.parameters[
            drive_kernels.IS_TRICYCLE
        ]:  # Its set point is the steered wheel's speed.
            speed = speed * math.cos(steering) + turn_rate * wheelbase * math.sin(steering)
        drive_state[drive_kernels.SPEED_RAMP] = speed
        drive_state[drive_kernels.TURN_RAMP] = steering


def average_since(velocities: Floats, fraction: float) -> None:
    """Replace each velocity after ``fraction`` of a path by its mean since that point, in place.

    ``velocities`` is (steps + 1, channels).
    """
    steps = len(velocities) - 1
    first = min(round(fraction * steps), steps - 1) + 1
    tail = velocities[first:]
    tail[:] = tail.cumsum(axis=0) / np.arange(1, len(tail) + 1)[:, None]


def _signals(first_dof: int, steering_joint: str | None) -> list[Signal]:
    """List the drive's channels, in the order of ``drive_kernels.read_odometry``."""
    forward, sideways, turning, steering = range(first_dof, first_dof + DRIVE_DOFS)
    signals = [
        Signal("base/position_x", "m", POSITION, forward, "m/s"),
        Signal("base/position_y", "m", POSITION, sideways, "m/s"),
        Signal("base/orientation_z", "rad", POSITION, turning, "rad/s", continuous=True),
        Signal("base/linear_velocity_x", "m/s", VELOCITY, forward, "m/s"),
        Signal("base/linear_velocity_y", "m/s", VELOCITY, sideways, "m/s"),
        Signal("base/angular_velocity_z", "rad/s", VELOCITY, turning, "rad/s"),
    ]
    if steering_joint:
        signals.append(Signal(f"{steering_joint}/position", "rad", POSITION, steering, "rad"))
    return signals


def _parameters(settings: DriveConfig, by_angle: bool) -> Floats:
    is_tricycle = settings.type == "tricycle"
    wheelbase = settings.wheelbase or 0.0
    parameters = np.empty(drive_kernels.PARAMETER_COUNT)
    parameters[drive_kernels.WHEELBASE] = -wheelbase if settings.steered == "rear" else wheelbase
    parameters[drive_kernels.IS_TRICYCLE] = is_tricycle
    parameters[drive_kernels.BY_ANGLE] = by_angle
    parameters[drive_kernels.TRACK] = settings.track or 0.0
    parameters[drive_kernels.TURN_EFFICIENCY] = settings.turn_efficiency
    parameters[drive_kernels.LAG] = settings.lag
    parameters[drive_kernels.ODOMETRY_WINDOW] = settings.odometry_window

    default_max_steering = math.pi / 2 if is_tricycle else MAX_ACKERMANN_ANGLE
    limits = {
        drive_kernels.MAX_SPEED: settings.max_speed,
        drive_kernels.MAX_WHEEL_SPEED: settings.max_wheel_speed,
        drive_kernels.MAX_TURN_RATE: settings.max_turn_rate,
        drive_kernels.MAX_STEERING: settings.max_steering_angle or default_max_steering,
        drive_kernels.MAX_ACCELERATION: settings.max_acceleration,
        drive_kernels.MAX_DECELERATION: settings.max_deceleration or settings.max_acceleration,
        drive_kernels.MAX_TURN_CHANGE: settings.max_steering_rate or settings.max_turn_acceleration,
    }
    for index, limit in limits.items():
        parameters[index] = limit or math.inf
    return parameters
