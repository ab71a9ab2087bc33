"""The stand-ins' sensors, with their noise and their faults."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from gap_monitor.demo.faults import Floats, Struck


class Encoders:
    """``readings`` has rows of position, velocity and effort, as has ``noise``."""

    def __init__(self, names: Sequence[str], noise: ArrayLike, struck: Struck) -> None:
        self._names, self._struck = names, struck
        self._noise = np.reshape(noise, (3, -1))
        self.readings = np.zeros((3, len(names)))

    def read(self, truth: Floats, rng: np.random.Generator) -> Floats:
        names, struck = self._names, self._struck
        noise = self._noise * struck.sizes("sensor_noise", names, 1)
        readings: Floats = truth + noise * rng.normal(size=truth.shape)
        step = 2 * self._noise[0]
        readings[0] = np.round(readings[0] / step) * step + struck.sizes("sensor_bias", names, 0)
        frozen = struck.sizes("sensor_frozen", names, 0)
        readings[0] = np.where(frozen, self.readings[0], readings[0])
        self.readings = readings
        return readings


class Estimator:
    """A free body's pose, and its velocities along its own axes, as an onboard filter has them."""

    def __init__(self, noise: Sequence[float], struck: Struck) -> None:
        self._noise, self._struck = np.array(noise)[:, None], struck
        self.position, self.linear, self.angular = np.zeros((3, 3))
        self.orientation = np.array([1.0, 0.0, 0.0, 0.0])

    def read(self, pose: Floats, speed: Floats, rng: np.random.Generator) -> None:
        noise = self._noise * self._struck.size("sensor_noise", "base", 1) * rng.normal(size=(4, 3))
        self.position, self.orientation = pose[:3] + noise[0], pose[3:].copy()
        mujoco.mju_quatIntegrate(self.orientation, noise[1], 1.0)
        self.linear, self.angular = self.along_body(speed[:3]) + noise[2], speed[3:] + noise[3]
        self.angular[0] += self._struck.size("sensor_bias", "base", 0)

    def along_body(self, vector: ArrayLike) -> Floats:
        turned = np.empty(3)
        mujoco.mju_rotVecQuat(turned, np.array(vector, float), self.orientation * [1, -1, -1, -1])
        return turned
