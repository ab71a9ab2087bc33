"""The stand-ins' joint encoders and state estimators, with their noise and their faults."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from gap_monitor.demo.faults import ActiveFaults, Floats

#: Samples that are kept, which bounds a ``sensor_delay`` fault.
DELAY_LINE_LENGTH = 30
#: An encoder's resolution, in standard deviations of its position noise.
RESOLUTION_SIGMAS = 2

#: The rows of ``Encoders.readings``.
POSITION, VELOCITY, EFFORT = range(3)


class _DelayLine:
    """A buffer of recent true values, for a sensor that reports them late."""

    def __init__(self, faults: ActiveFaults) -> None:
        self._faults = faults
        self._samples: deque[tuple[float, Floats]] = deque(maxlen=DELAY_LINE_LENGTH)

    def push(self, truth: Floats) -> Floats:
        """Store ``truth``, and return the sample from one ``sensor_delay`` ago, or ``truth``."""
        now = self._faults.now
        self._samples.append((now, truth))
        delay = self._faults.by_cause.get("sensor_delay")
        if delay is None:
            return truth
        then = now - delay.size
        _, nearest = min(self._samples, key=lambda sample: abs(sample[0] - then))
        return nearest


class Encoders:
    """Joint sensors. Arrays have the shape (3, joints): position, velocity and effort.

    ``noise`` holds standard deviations. It may also be just three, for all joints alike.
    """

    def __init__(self, joints: Sequence[str], noise: ArrayLike, faults: ActiveFaults) -> None:
        self.joints = joints
        self._sigma = np.reshape(noise, (3, -1))
        self._faults = faults
        self._delay_line = _DelayLine(faults)
        self.readings = np.zeros((3, len(joints)))

    def read(self, truth: Floats, rng: np.random.Generator) -> Floats:
        joints, faults = self.joints, self._faults
        delayed = self._delay_line.push(truth)
        noise = self._sigma * faults.sizes("sensor_noise", joints, 1) * rng.normal(size=truth.shape)
        readings: Floats = truth + noise
        if faults.by_cause:
            readings = np.where(faults.sizes("sensor_delay", joints, 0), delayed + noise, readings)
            readings[[POSITION, VELOCITY]] *= faults.sizes("sensor_scale", joints, 1)
            drift = faults.sizes("sensor_drift", joints, 0) * faults.age("sensor_drift")
            position = readings[POSITION] + faults.sizes("sensor_bias", joints, 0) + drift
            is_frozen = faults.sizes("sensor_frozen", joints, 0)
            readings[POSITION] = np.where(is_frozen, self.readings[POSITION], position)
        resolution = RESOLUTION_SIGMAS * self._sigma[POSITION]
        readings[POSITION] = np.round(readings[POSITION] / resolution) * resolution
        self.readings = readings
        return readings


class EstimatorNoise(NamedTuple):
    """The standard deviations of a state estimate's noise, on each axis."""

    position: float = 0.0  # m
    orientation: float = 0.0  # rad
    linear: float = 0.0  # m/s
    angular: float = 0.0  # rad/s


class StateEstimator:
    """A free body's pose and velocity, as an onboard filter has them.

    Its faults are planted at ``base``.
    """

    def __init__(self, noise: Sequence[float], faults: ActiveFaults) -> None:
        """``noise`` has the fields of an ``EstimatorNoise``."""
        self._sigma = np.array(noise)[:, None]
        self._faults = faults
        self._delay_line = _DelayLine(faults)
        self.position = np.zeros(3)  # m, in the world.
        self.orientation = np.array([1.0, 0.0, 0.0, 0.0])  # w, x, y, z
        self.linear = np.zeros(3)  # m/s, in the body's frame.
        self.angular = np.zeros(3)  # rad/s, in the body's frame.

    def read(self, qpos: Floats, qvel: Floats, rng: np.random.Generator) -> None:
        """Update the estimate from a free joint's true ``qpos`` (7,) and ``qvel`` (6,)."""
        delayed = self._delay_line.push(np.concatenate([qpos, qvel]))
        if self._fault("sensor_delay", 0):
            qpos, qvel = delayed[:7], delayed[7:]
        noise = self._sigma * self._fault("sensor_noise", 1) * rng.normal(size=(4, 3))
        position_noise, orientation_noise, linear_noise, angular_noise = noise
        self.position = qpos[:3] + position_noise
        self.position[0] += self._fault("localization", 0)
        self.orientation = qpos[3:].copy()
        mujoco.mju_quatIntegrate(self.orientation, orientation_noise, 1.0)
        self.linear = self.in_body_frame(qvel[:3]) + linear_noise
        self.angular = qvel[3:] + angular_noise
        self._apply_gyro_faults()

    def _apply_gyro_faults(self) -> None:
        self.angular *= self._fault("sensor_scale", 1)
        self.angular[0] += self._fault("sensor_bias", 0)
        self.angular[0] += self._fault("sensor_drift", 0) * self._faults.age("sensor_drift")
        if mounting_yaw := self._fault("sensor_frame", 0):
            rotated = complex(*self.angular[:2]) * np.exp(1j * mounting_yaw)
            self.angular[:2] = rotated.real, rotated.imag

    def _fault(self, cause: str, default: float) -> float:
        return self._faults.size(cause, "base", default)

    def in_body_frame(self, vector: ArrayLike) -> Floats:
        """Rotate a vector from the world frame into the body's estimated frame."""
        inverse = self.orientation * [1, -1, -1, -1]
        rotated = np.empty(3)
        mujoco.mju_rotVecQuat(rotated, np.array(vector, float), inverse)
        return rotated
