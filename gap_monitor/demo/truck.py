"""The forklift's chassis: a rear wheel that steers and drives, with masses, slopes and slip."""

import math

import numpy as np

from gap_monitor.demo.faults import Struck

WHEELBASE, MASS = 1.4, 1500.0  # m, kg
#: The driver's limits: m/s, m/s² up and down, rad and rad/s.
FASTEST, SPEED_UP, SLOW_DOWN, WIDEST, STEERING_RATE = 1.8, 0.8, 1.2, 1.3, 1.5
#: The speed loop's gains in N s/m and N/m, and the s that the steering lags.
STIFFNESS, INTEGRAL, STEERING_LAG = 24_000.0, 12_000.0, 0.08
ROLLING, UNDERSTEER = 0.01, 0.004  # Share of the weight; s²/m².
#: The floor rises by this share of its length, over a ramp between these values of x.
SLOPE, RAMP = 0.05, (2.0, 4.5)


def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


class Truck:
    """``place`` is x, y and yaw of the middle of the front axle."""

    def __init__(self, unit: np.random.Generator, struck: Struck) -> None:
        self._struck = struck
        self._wheelbase, self._tyre = WHEELBASE * unit.uniform(0.99, 1.01), unit.uniform(0.99, 1.01)
        self.place = np.zeros(3)
        self.speed = self.turn = self.steering = self.steering_rate = 0.0
        self._wheel = self._wanted = 0.0  # The wheel's speed, and what the speed loop aims at.
        self._force = 0.0  # That loop's integral.
        self._asked, self._ramps = [0.0, 0.0], [0.0, 0.0]  # Wheel speed and steering angle.

    def command(self, speed: float, turn: float) -> None:
        if speed:
            self._asked[1] = _within(math.atan(-turn * WHEELBASE / speed), WIDEST)
        fastest = self._struck.size("saturation", "base", FASTEST)
        self._asked[0] = _within(speed / math.cos(self._asked[1]), fastest)

    def step(self, seconds: float, load: float) -> None:
        ramps, mass, (x, _, yaw) = self._ramps, MASS + load, self.place.tolist()
        missing = self._asked[0] - ramps[0]
        ramps[0] += _within(missing, seconds * (SLOW_DOWN if missing * ramps[0] < 0 else SPEED_UP))
        ramps[1] += _within(self._asked[1] - ramps[1], seconds * STEERING_RATE)
        lag = self._struck.size("actuator_lag", "base", 0)
        self._wanted += (ramps[0] - self._wanted) * seconds / max(lag, seconds)
        self.steering_rate = (ramps[1] - self.steering) / (STEERING_LAG + lag)
        self.steering += seconds * self.steering_rate

        error = self._struck.size("actuator_strength", "base", 1) * self._wanted - self._wheel
        self._force += seconds * INTEGRAL * error
        on_ramp = min(max(min(x - RAMP[0], RAMP[1] - x) / WHEELBASE + 0.5, 0.0), 1.0)
        against = SLOPE * on_ramp * math.cos(yaw) + ROLLING * math.tanh(self._wheel / 0.02)
        self._wheel += seconds * ((STIFFNESS * error + self._force) / mass - 9.81 * against)

        ground = self._wheel * self._tyre
        wheelbase = self._wheelbase * self._struck.size("geometry", "base", 1)
        self.speed = ground * math.cos(self.steering)
        self.turn = -ground * math.sin(self.steering) / wheelbase / (1 + UNDERSTEER * ground**2)
        motion = self.speed * math.cos(yaw), self.speed * math.sin(yaw), self.turn
        self.place += np.multiply(motion, seconds)
