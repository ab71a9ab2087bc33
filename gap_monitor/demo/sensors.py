"""The stand-ins' sensors, with their noise and their faults."""

from collections import deque
from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from gap_monitor.demo.faults import Floats, Struck


class _Past:
    """The true values of the last moments, for a sensor that reports them late."""

    def __init__(self, struck: Struck) -> None:
        self._struck = struck
        self._values: deque[tuple[float, Floats]] = deque(maxlen=30)

    def late(self, truth: Floats) -> Floats:
        struck = self._struck
        self._values.append((struck.now, truth))
        if "sensor_delay" not in struck.faults:
            return truth
        then = struck.now - struck.faults["sensor_delay"].size
        return min(self._values, key=lambda own: abs(own[0] - then))[1]


class Encoders:
    """``readings`` has rows of position, velocity and effort, as has ``noise``."""

    def __init__(self, names: Sequence[str], noise: ArrayLike, struck: Struck) -> None:
        self._names, self._struck, self._past = names, struck, _Past(struck)
        self._noise = np.reshape(noise, (3, -1))
        self.readings = np.zeros((3, len(names)))

    def read(self, truth: Floats, rng: np.random.Generator) -> Floats:
        names, struck, late = self._names, self._struck, self._past.late(truth)
        noise = self._noise * struck.sizes("sensor_noise", names, 1) * rng.normal(size=truth.shape)
        readings: Floats = truth + noise
        if struck.faults:
            readings = np.where(struck.sizes("sensor_delay", names, 0), late + noise, readings)
            readings[:2] *= struck.sizes("sensor_scale", names, 1)
            readings[0] += struck.sizes("sensor_bias", names, 0)
            readings[0] += struck.sizes("sensor_drift", names, 0) * struck.age("sensor_drift")
            frozen = struck.sizes("sensor_frozen", names, 0)
            readings[0] = np.where(frozen, self.readings[0], readings[0])
        step = 2 * self._noise[0]
        readings[0] = np.round(readings[0] / step) * step
        self.readings = readings
        return readings


class Estimator:
    """A free body's pose, and its velocities along its own axes, as an onboard filter has them."""

    def __init__(self, noise: Sequence[float], struck: Struck) -> None:
        self._noise, self._struck, self._past = np.array(noise)[:, None], struck, _Past(struck)
        self.position, self.linear, self.angular = np.zeros((3, 3))
        self.orientation = np.array([1.0, 0.0, 0.0, 0.0])

    def read(self, pose: Floats, speed: Floats, rng: np.random.Generator) -> None:
        def size(cause: str, otherwise: float) -> float:
            return self._struck.size(cause, "base", otherwise)

        late = self._past.late(np.concatenate([pose, speed]))
        if size("sensor_delay", 0):
            pose, speed = late[:7], late[7:]
        noise = self._noise * size("sensor_noise", 1) * rng.normal(size=(4, 3))
        self.position, self.orientation = pose[:3] + noise[0], pose[3:].copy()
        mujoco.mju_quatIntegrate(self.orientation, noise[1], 1.0)
        self.linear, self.angular = self.along_body(speed[:3]) + noise[2], speed[3:] + noise[3]
        self.position[0] += size("localization", 0)
        self.angular *= size("sensor_scale", 1)
        self.angular[0] += size("sensor_bias", 0)
        self.angular[0] += size("sensor_drift", 0) * self._struck.age("sensor_drift")
        if turn := size("sensor_frame", 0):
            turned = complex(*self.angular[:2]) * np.exp(1j * turn)
            self.angular[:2] = turned.real, turned.imag

    def along_body(self, vector: ArrayLike) -> Floats:
        turned = np.empty(3)
        mujoco.mju_rotVecQuat(turned, np.array(vector, float), self.orientation * [1, -1, -1, -1])
        return turned
