"""The stand-in drone: it flies its parcel from waypoint to waypoint under its ONNX policy."""

from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.deployment import Deployment
from gap_monitor.demo.faults import Floats, at, make_imperfect
from gap_monitor.demo.plant import SECOND, Plant, Publish, config_folder
from gap_monitor.demo.sensors import Estimator

ROTORS = {"front_right": -1, "rear_left": -1, "front_left": 1, "rear_right": 1}
MAX_THRUST, TORQUE_RATIO, HOVER, ACTION_SCALE, LARGEST_ERROR = 12.0, 0.016, 0.57, 0.2, 1.5
#: V: at which MAX_THRUST holds, when full, when empty, and lost at full throttle.
NOMINAL, FULL, EMPTY, SAG = 16.0, 16.8, 15.4, 1.2
FLIGHT_TIME = 600.0  # s, after which the battery is as good as empty.
DRAG = 0.08  # N s/m
BREEZE = 0.3  # m/s, changing over a few seconds.


class Drone(Plant):
    TOPICS: ClassVar = {
        "odom": wire.ODOMETRY,
        "battery": wire.BATTERY,
        "motors": wire.FLOAT_ARRAY,
        "waypoint": wire.POSE,
    }
    FAULTS: ClassVar = {
        "actuator_strength": at(list(ROTORS), 0.7),
        "payload": at(["frame"], 0.24),
        "inertia": at(["frame"], 1.3),
        "drag": at(["frame"], 0.5),
        "command_delay": at(["motors"], 0.013),
        "actuator_lag": at(list(ROTORS), 0.01),
        "saturation": at(list(ROTORS), 4.4),
        "control_rate": at(["motors"], 25.0),
        "external_force": at(["frame"], 2.4),
        "sensor_bias": at(["base"], 0.05),
        "sensor_drift": at(["base"], 0.025),
        "sensor_scale": at(["base"], 1.2),
        "sensor_noise": at(["base"], 3.0),
        "sensor_stale": at(["odom"], 1.0),
        "localization": at(["base"], 0.3),
        "action_scale": at(list(ROTORS), 0.8),
        "action_offset": at(list(ROTORS), 0.02),
        "observation": at(["base_linear_velocity", "base_angular_velocity"], 0.8),
        "second_commander": at(["motors"], 1.0),
    }
    TIMESTEP = SECOND // 1000
    SENSOR_PERIOD = SECOND // 100

    def build(self, unit: np.random.Generator) -> mujoco.MjModel:
        folder = config_folder() / "drone"
        names = tuple(ROTORS)
        self._policy = Deployment(folder / "policy.onnx", names, HOVER, ACTION_SCALE, self.struck)
        self._estimate = Estimator([1e-3, 1e-3, 5e-3, 0.01], self.struck)
        self._goal, self._goal_until = np.zeros(3), 0
        self._voltage, self._wind = FULL, np.zeros(3)
        spec = mujoco.MjSpec.from_file(str(folder / "drone.xml"))
        for name, spin in ROTORS.items():
            rotor = spec.add_actuator(name=name, trntype=mujoco.mjtTrn.mjTRN_SITE, target=name)
            rotor.gear = [0, 0, 1, 0, 0, spin * TORQUE_RATIO]
        spec.add_key(ctrl=[MAX_THRUST * HOVER**2] * len(ROTORS))
        return make_imperfect(spec, unit, lag=0.03 * unit.uniform(0.9, 1.1))

    def actuate(self, command: Floats) -> None:
        throttle, used = np.clip(command, 0.0, 1.0), min(1.0, self.time / SECOND / FLIGHT_TIME)
        wanted = FULL + (EMPTY - FULL) * used - SAG * float(np.mean(throttle**2))
        self._voltage += 0.3 * (wanted - self._voltage)
        self.data.ctrl[:] = MAX_THRUST * (throttle * self._voltage / NOMINAL) ** 2

    def sense(self, stamp: int, publish: Publish) -> None:
        data, own = self.data, self._estimate
        self._wind += -0.004 * self._wind + 0.09 * BREEZE * self.rng.normal(size=3)
        drag = DRAG + self.struck.size("drag", "frame", 0)
        data.qfrc_applied[:3] = drag * (self._wind - data.qvel[:3])
        own.read(data.qpos, data.qvel, self.rng)
        publish(
            "odom", wire.odometry(stamp, own.position, own.orientation, own.linear, own.angular)
        )
        if self.every(SECOND // 20):
            publish("battery", wire.battery(stamp, self._voltage + self.rng.normal(0, 0.005)))

    def control(self, stamp: int, publish: Publish) -> tuple[Floats, list[tuple[str, bytes]]]:
        own = self._estimate
        if stamp >= self._goal_until:
            self._goal = self.rng.uniform([-3, -3, 2], [3, 3, 4])
            self._goal_until = stamp + round(self.rng.uniform(1.2, 2.5) * SECOND)
            publish("waypoint", wire.pose(stamp, self._goal, [1, 0, 0, 0]))
        way = own.along_body(self._goal - own.position)
        throttles = self._policy.command(
            {
                "goal_error": np.clip(way, -LARGEST_ERROR, LARGEST_ERROR),
                "base_linear_velocity": own.linear,
                "base_angular_velocity": own.angular,
                "projected_gravity": own.along_body([0, 0, -1]),
            }
        )
        return throttles, [("motors", wire.float_array(throttles))]
