"""The stand-in drone: it flies its parcel from waypoint to waypoint under its ONNX policy."""

from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.deployment import DeployedPolicy
from gap_monitor.demo.faults import Floats, make_imperfect, sizes_at
from gap_monitor.demo.plant import SECOND, ControlOutput, Plant, Publish, config_folder
from gap_monitor.demo.sensors import EstimatorNoise, StateEstimator

#: The sign of each rotor's torque on the body.
ROTORS = {"front_right": -1, "rear_left": -1, "front_left": 1, "rear_right": 1}
MAX_THRUST = 12.0  # N of one rotor, at the nominal voltage.
TORQUE_RATIO = 0.016  # m: a rotor's torque over its thrust.
DRAG = 0.08  # N s/m

HOVER_THROTTLE = 0.57
ACTION_SCALE = 0.2  # Throttle for each unit of action.
MAX_GOAL_ERROR = 1.5  # m on each axis, to which the observation is clipped.

NOMINAL_VOLTAGE = 16.0  # V
FULL_VOLTAGE = 16.8  # V
EMPTY_VOLTAGE = 15.4  # V
VOLTAGE_SAG = 1.2  # V lost at full throttle.
#: The share of the way to its loaded value that the voltage moves on each command.
VOLTAGE_SETTLING = 0.3
VOLTAGE_NOISE = 0.005  # V
FLIGHT_TIME = 600.0  # s, after which the battery is as good as empty.
BATTERY_PERIOD = SECOND // 20

#: The wind is an Ornstein-Uhlenbeck process with this standard deviation, in m/s.
WIND_SIGMA = 0.3
#: The share of the wind that dies down on each sample, so that it changes over a few seconds.
WIND_DECAY = 0.004
#: The standard deviation of the gust added on each sample, in units of ``WIND_SIGMA``. It is about
#: sqrt(2 * ``WIND_DECAY``).
WIND_GUST = 0.09

ESTIMATOR_NOISE = EstimatorNoise(position=1e-3, orientation=1e-3, linear=5e-3, angular=0.01)


class Drone(Plant):
    TOPICS: ClassVar = {
        "odom": wire.ODOMETRY,
        "battery": wire.BATTERY,
        "motors": wire.FLOAT_ARRAY,
        "waypoint": wire.POSE,
    }
    FAULTS: ClassVar = {
        "actuator_strength": sizes_at(list(ROTORS), 0.7),
        "payload": sizes_at(["frame"], 0.24),
        "inertia": sizes_at(["frame"], 1.3),
        "drag": sizes_at(["frame"], 0.5),
        "command_delay": sizes_at(["motors"], 0.013),
        "actuator_lag": sizes_at(list(ROTORS), 0.01),
        "saturation": sizes_at(list(ROTORS), 4.4),
        "control_rate": sizes_at(["motors"], 25.0),
        "external_force": sizes_at(["frame"], 2.4),
        "sensor_bias": sizes_at(["base"], 0.05),
        "sensor_drift": sizes_at(["base"], 0.025),
        "sensor_scale": sizes_at(["base"], 1.2),
        "sensor_noise": sizes_at(["base"], 3.0),
        "sensor_stale": sizes_at(["odom"], 1.0),
        "localization": sizes_at(["base"], 0.3),
        "action_scale": sizes_at(list(ROTORS), 0.8),
        "action_offset": sizes_at(list(ROTORS), 0.02),
        "observation": sizes_at(["base_linear_velocity", "base_angular_velocity"], 0.8),
        "second_commander": sizes_at(["motors"], 1.0),
    }
    TIMESTEP = SECOND // 1000
    SENSOR_PERIOD = SECOND // 100

    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        folder, faults = config_folder() / "drone", self.active_faults
        self._policy = DeployedPolicy(
            folder / "policy.onnx", tuple(ROTORS), HOVER_THROTTLE, ACTION_SCALE, faults
        )
        self._estimator = StateEstimator(ESTIMATOR_NOISE, faults)
        self.goal = np.zeros(3)
        self._goal_until = 0
        self._voltage = FULL_VOLTAGE
        self._wind = np.zeros(3)
        spec = mujoco.MjSpec.from_file(str(folder / "drone.xml"))
        for name, sign in ROTORS.items():
            rotor = spec.add_actuator(name=name, trntype=mujoco.mjtTrn.mjTRN_SITE, target=name)
            rotor.gear = [0, 0, 1, 0, 0, sign * TORQUE_RATIO]
        spec.add_key(ctrl=[MAX_THRUST * HOVER_THROTTLE**2] * len(ROTORS))
        return make_imperfect(spec, unit_rng, lag=0.03 * unit_rng.uniform(0.9, 1.1))

    def actuate(self, command: Floats) -> None:
        throttle = np.clip(command, 0.0, 1.0)
        discharge = min(1.0, self.time / SECOND / FLIGHT_TIME)
        open_circuit = FULL_VOLTAGE + (EMPTY_VOLTAGE - FULL_VOLTAGE) * discharge
        under_load = open_circuit - VOLTAGE_SAG * float(np.mean(throttle**2))
        self._voltage += VOLTAGE_SETTLING * (under_load - self._voltage)
        self.data.ctrl[:] = MAX_THRUST * (throttle * self._voltage / NOMINAL_VOLTAGE) ** 2

    def sense(self, stamp: int, publish: Publish) -> None:
        self._update_air_drag()
        state = self._estimator
        state.read(self.data.qpos, self.data.qvel, self.rng)
        publish(
            "odom",
            wire.odometry(stamp, state.position, state.orientation, state.linear, state.angular),
        )
        if self.every(BATTERY_PERIOD):
            voltage = self._voltage + self.rng.normal(0, VOLTAGE_NOISE)
            publish("battery", wire.battery(stamp, voltage))

    def _update_air_drag(self) -> None:
        self._wind += -WIND_DECAY * self._wind + WIND_GUST * WIND_SIGMA * self.rng.normal(size=3)
        drag = DRAG + self.active_faults.size("drag", "frame", 0)
        self.data.qfrc_applied[:3] = drag * (self._wind - self.data.qvel[:3])

    def choose_goal(self, stamp: int, publish: Publish) -> None:
        if stamp >= self._goal_until:
            self.goal = self.rng.uniform([-3, -3, 2], [3, 3, 4])
            self._goal_until = stamp + round(self.rng.uniform(1.2, 2.5) * SECOND)
            publish("waypoint", wire.pose(stamp, self.goal, [1, 0, 0, 0]))

    def control(self, stamp: int, publish: Publish) -> ControlOutput:
        self.choose_goal(stamp, publish)
        state = self._estimator
        goal_error = state.in_body_frame(self.goal - state.position)
        throttles = self._policy.command(
            {
                "goal_error": np.clip(goal_error, -MAX_GOAL_ERROR, MAX_GOAL_ERROR),
                "base_linear_velocity": state.linear,
                "base_angular_velocity": state.angular,
                "projected_gravity": state.in_body_frame([0, 0, -1]),
            }
        )
        return throttles, [("motors", wire.float_array(throttles))]
