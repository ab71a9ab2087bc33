"""The forklift's chassis: a rear wheel that steers and drives, with masses, slopes and slip."""

import math

import numpy as np

from gap_monitor.demo.faults import ActiveFaults

WHEELBASE = 1.4  # m
MASS = 1500.0  # kg
GRAVITY = 9.81  # m/s²
ROLLING_RESISTANCE = 0.01  # A share of the weight.
CREEP_SPEED = 0.02  # m/s below which rolling resistance fades out.
UNDERSTEER = 0.004  # s²/m²

# The limits of the motor driver.
MAX_WHEEL_SPEED = 1.8  # m/s
MAX_ACCELERATION = 0.8  # m/s²
MAX_DECELERATION = 1.2  # m/s²
MAX_STEERING_ANGLE = 1.3  # rad
MAX_STEERING_RATE = 1.5  # rad/s

SPEED_KP = 24_000.0  # N s/m
SPEED_KI = 12_000.0  # N/m
STEERING_LAG = 0.08  # s

# The floor has a slope, which the monitor's model lacks.
SLOPE = 0.05  # Rise over run.
SLOPE_START = 2.0  # m along x.
SLOPE_END = 4.5  # m


def clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


class Truck:
    """The chassis model: driver limits, then a lag, then a PI loop on the wheel's speed."""

    def __init__(self, unit_rng: np.random.Generator, faults: ActiveFaults) -> None:
        self._faults = faults
        self.wheelbase = WHEELBASE * unit_rng.uniform(0.99, 1.01)
        self._tyre_factor = unit_rng.uniform(0.99, 1.01)  # The tyre's true over nominal radius.

        # The pose and velocity of the middle of the front axle.
        self.pose = np.zeros(3)  # x, y and yaw.
        self.speed = 0.0
        self.yaw_rate = 0.0

        self._commanded_steering = 0.0
        self._limited_steering = 0.0
        self.steering = 0.0
        self.steering_rate = 0.0

        # Speeds of the wheel's rim, in m/s.
        self._commanded_speed = 0.0
        self._limited_speed = 0.0
        self._lagged_speed = 0.0
        self._wheel_speed = 0.0
        self._integral_force = 0.0  # N

    def command(self, speed: float, yaw_rate: float) -> None:
        """Set the wheel's target angle and speed from a twist. At zero speed the angle is kept."""
        if speed:
            angle = math.atan(-yaw_rate * WHEELBASE / speed)
            self._commanded_steering = clamp(angle, MAX_STEERING_ANGLE)
        max_speed = self._faults.size("saturation", "base", MAX_WHEEL_SPEED)
        self._commanded_speed = clamp(speed / math.cos(self._commanded_steering), max_speed)

    def step(self, dt: float, load: float) -> None:
        """Advance by ``dt`` s, carrying ``load`` kg."""
        self._follow_commands(dt)
        self._drive_wheel(dt, MASS + load)
        self._move(dt)

    def _follow_commands(self, dt: float) -> None:
        speed_change = self._commanded_speed - self._limited_speed
        is_braking = speed_change * self._limited_speed < 0
        acceleration = MAX_DECELERATION if is_braking else MAX_ACCELERATION
        self._limited_speed += clamp(speed_change, dt * acceleration)
        steering_change = self._commanded_steering - self._limited_steering
        self._limited_steering += clamp(steering_change, dt * MAX_STEERING_RATE)

        lag = self._faults.size("actuator_lag", "base", 0)
        self._lagged_speed += (self._limited_speed - self._lagged_speed) * dt / max(lag, dt)
        self.steering_rate = (self._limited_steering - self.steering) / (STEERING_LAG + lag)
        self.steering += dt * self.steering_rate

    def _drive_wheel(self, dt: float, mass: float) -> None:
        strength = self._faults.size("actuator_strength", "base", 1)
        error = strength * self._lagged_speed - self._wheel_speed
        self._integral_force += dt * SPEED_KI * error
        force = SPEED_KP * error + self._integral_force

        x, _, yaw = self.pose.tolist()
        # The slope sets in over one wheelbase, as first one axle and then the other is on it.
        on_slope = min(max(min(x - SLOPE_START, SLOPE_END - x) / WHEELBASE + 0.5, 0.0), 1.0)
        climbing = SLOPE * on_slope * math.cos(yaw)
        rolling = ROLLING_RESISTANCE * math.tanh(self._wheel_speed / CREEP_SPEED)
        self._wheel_speed += dt * (force / mass - GRAVITY * (climbing + rolling))

    def _move(self, dt: float) -> None:
        ground_speed = self._wheel_speed * self._tyre_factor
        wheelbase = self.wheelbase * self._faults.size("geometry", "base", 1)
        understeer = 1 + UNDERSTEER * ground_speed**2
        self.speed = ground_speed * math.cos(self.steering)
        self.yaw_rate = -ground_speed * math.sin(self.steering) / wheelbase / understeer
        yaw = float(self.pose[2])
        velocity = (self.speed * math.cos(yaw), self.speed * math.sin(yaw), self.yaw_rate)
        self.pose += np.multiply(velocity, dt)
