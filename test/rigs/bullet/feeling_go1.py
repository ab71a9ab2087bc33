"""The PyBullet Go1 with an accelerometer, and a force sensor in each foot."""

import numpy as np
import pybullet
from scipy.spatial.transform import Rotation

from gap_monitor.demo import wire
from rigs.bullet.go1 import BulletGo1
from rigs.bullet.plant import STEPS_PER_SAMPLE, TIMESTEP
from rigs.field import ROOT

FEET = ("FR", "FL", "RR", "RL")
#: m/s². The accelerometer's noise, and the spread of its offsets between units.
ACCELERATION_NOISE, ACCELERATION_OFFSET = 0.05, 0.1
#: A foot's sensor reads counts, which are neither newtons nor zero in the air.
FOOT_GAINS, FOOT_ZEROS, FOOT_NOISE = (0.7, 1.3), (5, 25), 1.0
_FOOT_FIELDS = ", ".join(f"{foot}/normal_force: 'data[{i}]'" for i, foot in enumerate(FEET))


class FeelingGo1(BulletGo1):
    CONFIG = ROOT / "test/field/go1_accelerometer.yaml"
    OVERRIDES = (
        "state=[joint_states, {topic: imu, type: Imu, fields: {base/linear_acceleration: "
        "linear_acceleration}}, {topic: velocity_estimate, type: Twist}, "
        f"{{topic: feet, type: Float64MultiArray, fields: {{{_FOOT_FIELDS}}}}}]",
    )

    def __init__(self, model, faults=(), seed=0, run=0):
        super().__init__(model, faults, seed, run)
        unit = np.random.default_rng([seed, 0, 1])
        self._offset = unit.normal(0, ACCELERATION_OFFSET, 3)
        self._foot_gains, self._foot_zeros = (
            unit.uniform(*FOOT_GAINS, 4),
            unit.uniform(*FOOT_ZEROS, 4),
        )
        self._imu_velocity, self._foot_forces = np.zeros(3), []

    def specific_force(self):
        faults = self.faults
        trunk = Rotation.from_quat(pybullet.getBasePositionAndOrientation(self.robot)[1])
        trunk *= self._to_trunk
        linear, angular = pybullet.getBaseVelocity(self.robot)
        velocity = linear + np.cross(angular, trunk.apply(self._imu_position))
        acceleration = (velocity - self._imu_velocity) / (STEPS_PER_SAMPLE * TIMESTEP)
        self._imu_velocity = velocity
        mount = Rotation.from_euler("x", faults.size("sensor_frame", "accelerometer", 0))
        true = (trunk * mount).inv().apply(acceleration + np.array([0, 0, 9.81]))
        reading = faults.size("sensor_scale", "accelerometer", 1) * true + self._offset
        reading += faults.sizes("sensor_bias", [f"accelerometer_{axis}" for axis in "xyz"], 0)
        noise = faults.size("sensor_noise", "accelerometer", ACCELERATION_NOISE)
        return self.rng.normal(reading, noise)

    def sense(self, stamp, position, velocity):
        links = (self.link_of[f"{foot}_calf"] for foot in FEET)
        contacts = (pybullet.getContactPoints(self.robot, self._floor, link) for link in links)
        self._foot_forces.append([sum(point[9] for point in points) for points in contacts])
        rows_late = np.round(self.faults.sizes("sensor_delay", FEET, 0) * np.full(4, 100)).astype(
            int
        )
        forces = [self._foot_forces[-1 - late][foot] for foot, late in enumerate(rows_late)]
        gains = self._foot_gains * self.faults.sizes("sensor_scale", FEET, 1)
        gains *= 1 - self.faults.sizes("sensor_frozen", FEET, 0)
        counts = self.rng.normal(self._foot_zeros + gains * forces, FOOT_NOISE)
        return [*super().sense(stamp, position, velocity), ("feet", wire.float_array(counts))]
