"""The stand-in forklift: it fetches pallets of any weight and sets them down elsewhere.

MuJoCo simulates its mast, and ``truck.Truck`` its chassis.
"""

import math
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.faults import Floats, make_imperfect, sizes_at, update_constants
from gap_monitor.demo.plant import SECOND, ControlOutput, Plant, Publish, config_folder
from gap_monitor.demo.sensors import Encoders
from gap_monitor.demo.truck import WHEELBASE, Truck, clamp

JOINTS = ("lift", "steering")
#: Standard deviations of position, velocity and effort, for each joint.
ENCODER_NOISE = [[1e-4, 3e-4], [1e-3, 5e-3], [20.0, 0.0]]
#: m and rad: the standard deviation of the odometry's pose.
POSE_NOISE = 3e-4
#: The noise of the odometry's velocities over ``POSE_NOISE``, in 1/s.
VELOCITY_NOISE_RATIO = 10

MAX_LOAD = 800.0  # kg
LOWERED_HEIGHT = 0.05  # m: the forks fit under a pallet.
CONTACT_HEIGHT = 0.12  # m: the forks touch the pallet.
BEARING_HEIGHT = 0.15  # m: the forks bear the pallet's whole weight.
TRAVEL_HEIGHT = 0.4  # m: the forks' height for driving with a pallet.
LIFT_SPEED = 0.3  # m/s
#: The share of its remaining error that the lift's command closes in a control period.
LIFT_GAIN = 0.3

WORK_RADIUS = 6.0  # m from the hall's middle within which pallets stand.
ARRIVAL_DISTANCE = 0.3  # m from a goal at which it counts as reached.
BRAKING = 0.6  # m/s² of deceleration towards a goal.
MAX_CURVATURE = 1.5 / WHEELBASE  # 1/m
DRIVE_TIMEOUT = 12 * SECOND  # ns after which the forklift gives up a goal.


class _Setpoint(NamedTuple):
    speed: float  # m/s
    yaw_rate: float  # rad/s
    fork_height: float  # m


class Forklift(Plant):
    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "odom": wire.ODOMETRY,
        "cmd_vel": wire.TWIST,
        "lift_controller/commands": wire.FLOAT_ARRAY,
    }
    FAULTS: ClassVar = {
        "command_delay": sizes_at(["cmd_vel"], 0.11),
        "payload": sizes_at(["forks"], MAX_LOAD + 140),
        "actuator_strength": sizes_at(["base"], 0.7),
        "geometry": sizes_at(["base"], 1.1),
        "actuator_lag": sizes_at(["base"], 0.1),
        "saturation": sizes_at(["base"], 0.7),
        "control_rate": sizes_at(["cmd_vel"], 12.5),
        "sensor_bias": sizes_at(["steering"], 0.05),
        "sensor_scale": sizes_at(["base"], 1.2),
        "sensor_noise": sizes_at(["base"], 3.0),
        "sensor_stale": sizes_at(["odom"], 1.0),
        "localization": sizes_at(["base"], 0.3),
    }
    TIMESTEP = SECOND // 500
    SENSOR_PERIOD = SECOND // 50
    CONTROL_PERIOD = SECOND // 25
    COMMAND_DELAY = SECOND // 100

    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        self.truck = Truck(unit_rng, self.active_faults)
        self.carried_mass = 0.0  # kg of the pallet that rests on the forks.
        self._pallet_mass = 0.0  # kg
        self._encoders = Encoders(JOINTS, ENCODER_NOISE, self.active_faults)
        self._odometry_pose = np.zeros(3)  # x, y and yaw.
        self._lift_command = LOWERED_HEIGHT
        self._setpoints = self._move_pallets()
        spec = mujoco.MjSpec.from_file(str(config_folder() / "forklift/mast.xml"))
        return make_imperfect(spec, unit_rng, lag=0.002)

    def actuate(self, command: Floats) -> None:
        speed, yaw_rate, fork_height = command
        self.truck.command(speed, yaw_rate)
        self.data.ctrl[:] = fork_height

    def step(self, steps: int) -> None:
        self._update_carried_mass()
        super().step(steps)
        for _ in range(steps):
            self.truck.step(self.TIMESTEP / SECOND, self.carried_mass)

    def _update_carried_mass(self) -> None:
        share = (self.data.qpos[0] - CONTACT_HEIGHT) / (BEARING_HEIGHT - CONTACT_HEIGHT)
        mass = min(max(share, 0.0), 1.0) * self._pallet_mass
        if "payload" in self.active_faults.by_cause:
            mass = 0.0  # An overload takes the pallet's place, and stays on the forks.
        if mass != self.carried_mass:
            self.model.body("forks").mass[0] += mass - self.carried_mass
            update_constants(self.model)
            self.carried_mass = mass

    def sense(self, stamp: int, publish: Publish) -> None:
        lift = (self.data.qpos[0], self.data.qvel[0], self.data.qfrc_actuator[0])
        steering = (self.truck.steering, self.truck.steering_rate, 0.0)
        readings = self._encoders.read(np.array([lift, steering]).T, self.rng)
        publish("joint_states", wire.joint_state(stamp, JOINTS, *readings))
        publish("odom", self._read_odometry(stamp))

    def _read_odometry(self, stamp: int) -> bytes:
        truck, faults = self.truck, self.active_faults
        noise = faults.size("sensor_noise", "base", 1) * self.rng.normal(0, POSE_NOISE, 5)
        pose_error = noise[:3]
        pose_error[0] += faults.size("localization", "base", 0)
        speed_error, yaw_rate_error = VELOCITY_NOISE_RATIO * noise[3:]
        self._odometry_pose = truck.pose + pose_error
        x, y, yaw = self._odometry_pose
        speed = faults.size("sensor_scale", "base", 1) * truck.speed + speed_error
        yaw_rate = truck.yaw_rate + yaw_rate_error
        orientation = [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]
        return wire.odometry(stamp, [x, y, 0], orientation, [speed, 0, 0], [0, 0, yaw_rate])

    def control(self, stamp: int, publish: Publish) -> ControlOutput:
        speed, yaw_rate, fork_height = next(self._setpoints)
        max_step = LIFT_SPEED * self.CONTROL_PERIOD / SECOND
        self._lift_command += clamp(LIFT_GAIN * (fork_height - self._lift_command), max_step)
        messages = [
            ("cmd_vel", wire.twist([speed, 0, 0], [0, 0, yaw_rate])),
            ("lift_controller/commands", wire.float_array([self._lift_command])),
        ]
        return np.array([speed, yaw_rate, self._lift_command]), messages

    def _move_pallets(self) -> Iterator[_Setpoint]:
        """A setpoint for each control period: drive, lift, drive and lower, for ever."""
        while True:
            yield from self._drive(LOWERED_HEIGHT)
            self._pallet_mass = self.rng.uniform(0.05, 1.0) * MAX_LOAD
            while self._lift_command < BEARING_HEIGHT + 0.05:
                yield _Setpoint(0.0, 0.0, TRAVEL_HEIGHT)
            yield from self._drive(TRAVEL_HEIGHT + self.rng.uniform(0.0, 0.3))
            while self._lift_command > LOWERED_HEIGHT + 0.02:
                yield _Setpoint(0.0, 0.0, LOWERED_HEIGHT)
            self._pallet_mass = 0.0

    def _drive(self, fork_height: float) -> Iterator[_Setpoint]:
        """Pure pursuit of a goal a few metres off; in reverse if ahead there is no room."""
        position, yaw = self._odometry_pose[:2], self._odometry_pose[2]
        bearing = self.rng.uniform(0.3, 0.8) * self.rng.choice([-1, 1]) + yaw
        offset = self.rng.uniform(2.5, 4.0) * np.array([math.cos(bearing), math.sin(bearing)])
        direction = -1.0 if np.hypot(*(position + offset)) > WORK_RADIUS else 1.0
        goal_x, goal_y = position + direction * offset
        cruise_speed = self.rng.uniform(1.0, 1.6)
        for _ in range(DRIVE_TIMEOUT // self.CONTROL_PERIOD):
            x, y, yaw = self._odometry_pose
            distance = math.hypot(goal_x - x, goal_y - y)
            if distance < ARRIVAL_DISTANCE:
                return
            # Brake for a point just inside ``ARRIVAL_DISTANCE``, so as not to stop short of it.
            speed = direction * min(cruise_speed, math.sqrt(2 * BRAKING * (distance - 0.25)))
            heading_error = math.atan2(goal_y - y, goal_x - x) - yaw
            curvature = clamp(3 * math.sin(heading_error) / max(distance, 1.0), MAX_CURVATURE)
            yield _Setpoint(speed, speed * curvature, fork_height)
