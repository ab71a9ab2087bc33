"""The stand-in quadruped: it stands up, then trots under its ONNX policy at changing speeds."""

import math
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.deployment import DeployedPolicy
from gap_monitor.demo.faults import Floats, make_imperfect, sizes_at
from gap_monitor.demo.plant import SECOND, ControlOutput, Plant, Publish, config_folder
from gap_monitor.demo.sensors import Encoders, EstimatorNoise, StateEstimator

LEGS = ("front_left", "front_right", "rear_left", "rear_right")
JOINTS = tuple(f"{leg}_{joint}" for leg in LEGS for joint in ("roll", "hip", "knee"))
HIPS = JOINTS[1::3]
KNEES = JOINTS[2::3]
LINK_LENGTH = 0.2  # m, of a thigh and of a calf.
FOOT_RADIUS = 0.02  # m
COMMAND_TOPIC = "leg_controller/commands"

HOME = np.tile([0.0, 0.8, -1.6], 4)  # rad: the policy's default pose.
CROUCH = np.tile([0.0, 1.15, -2.3], 4)  # rad: the pose that the robot starts in.
STAND_UP_TIME = 0.8  # s
ACTION_SCALE = 0.4  # rad for each unit of action.
GAIT_STEPS = 20  # Policy steps in one gait cycle.
MIN_GOAL = (-0.3, -0.15, -0.6)  # m/s forward, m/s to the left, and rad/s of yaw.
MAX_GOAL = (0.6, 0.15, 0.6)
#: While it walks, mode and goal are published once in this many policy steps.
ANNOUNCEMENT_STEPS = 10

ENCODER_NOISE = (2e-4, 0.03, 0.1)  # rad, rad/s and N m.
IMU_NOISE = EstimatorNoise(orientation=1e-3, angular=0.01)


class Quadruped(Plant):
    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "imu": wire.IMU,
        COMMAND_TOPIC: wire.FLOAT_ARRAY,
        "cmd_vel": wire.TWIST,
        "mode": wire.STRING,
    }
    FAULTS: ClassVar = {
        "actuator_strength": sizes_at(KNEES + HIPS, 0.7),
        "payload": sizes_at(["trunk"], 1.75),
        "joint_friction": sizes_at(HIPS + KNEES, 1.25),
        "inertia": sizes_at(HIPS + KNEES, 0.01),
        "drag": sizes_at(HIPS + KNEES, 0.4),
        "backlash": sizes_at(KNEES + HIPS, 0.02),
        "geometry": sizes_at([f"{leg}_calf" for leg in LEGS], 1.1),
        "command_delay": sizes_at([COMMAND_TOPIC], 0.013),
        "actuator_lag": sizes_at(KNEES + HIPS, 0.01),
        "saturation": sizes_at(KNEES, 8.0),
        "control_rate": sizes_at([COMMAND_TOPIC], 25.0),
        "surface_friction": sizes_at(["floor"], 0.3),
        "external_force": sizes_at(["trunk"], 17.0),
        "sensor_bias": sizes_at(HIPS + KNEES, 0.05),
        "sensor_drift": sizes_at(HIPS + KNEES, 0.025),
        "sensor_scale": sizes_at(["base"], 1.2),
        "sensor_noise": sizes_at(["base", *HIPS], 3.0),
        "sensor_frozen": sizes_at(KNEES, 1.0),
        "sensor_delay": sizes_at(["base", *KNEES], 0.01),
        "sensor_frame": sizes_at(["base"], 1.57),
        "sensor_stale": sizes_at(["imu"], 1.0),
        "joint_order": sizes_at(HIPS, 3.0),
        "action_scale": sizes_at(KNEES + HIPS, 0.8),
        "action_offset": sizes_at(HIPS + KNEES, 0.05),
        "observation": sizes_at(["goal", "gait_phase"], 0.8),
        "gains": sizes_at(KNEES + HIPS, 0.7),
        "second_commander": sizes_at([COMMAND_TOPIC], 1.0),
    }
    BACKLASH = 0.001
    TIMESTEP = SECOND // 1000

    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        folder, faults = config_folder() / "quadruped", self.active_faults
        self._policy = DeployedPolicy(folder / "policy.onnx", JOINTS, HOME, ACTION_SCALE, faults)
        self._encoders = Encoders(JOINTS, ENCODER_NOISE, faults)
        self._imu = StateEstimator(IMU_NOISE, faults)
        self._goal = np.zeros(3)
        self._goal_until = 0
        self._policy_steps = 0
        spec = mujoco.MjSpec.from_file(str(folder / "quadruped.xml"))
        height = FOOT_RADIUS + 2 * LINK_LENGTH * math.cos(CROUCH[1])
        spec.keys[0].qpos = [0, 0, height, 1, 0, 0, 0, *CROUCH]
        spec.keys[0].ctrl = CROUCH
        return make_imperfect(spec, unit_rng, lag=0.001)

    def sense(self, stamp: int, publish: Publish) -> None:
        data, imu = self.data, self._imu
        truth = np.array([data.qpos[7:], data.qvel[6:], data.qfrc_actuator[6:]])
        readings = self._encoders.read(truth, self.rng)
        publish("joint_states", wire.joint_state(stamp, JOINTS, *readings))
        imu.read(data.qpos[:7], data.qvel[:6], self.rng)
        specific_force = imu.in_body_frame(data.qacc[:3] - self.model.opt.gravity)
        publish("imu", wire.imu(stamp, imu.orientation, imu.angular, specific_force))

    def control(self, stamp: int, publish: Publish) -> ControlOutput:
        progress = (stamp - self.epoch) / SECOND / STAND_UP_TIME
        is_standing_up = progress < 1
        if self._policy_steps % ANNOUNCEMENT_STEPS == 0:
            publish("mode", wire.string("standing_up" if is_standing_up else "walking"))
            self._announce_goal(stamp, publish)
        target = CROUCH + (HOME - CROUCH) * progress if is_standing_up else self._walk()
        return target, [(COMMAND_TOPIC, wire.float_array(target))]

    def _announce_goal(self, stamp: int, publish: Publish) -> None:
        if stamp >= self._goal_until:
            self._goal = self.rng.uniform(MIN_GOAL, MAX_GOAL)
            self._goal_until = stamp + round(self.rng.uniform(1.5, 2.5) * SECOND)
        forward, left, yaw_rate = self._goal
        publish("cmd_vel", wire.twist([forward, left, 0], [0, 0, yaw_rate]))

    def _walk(self) -> Floats:
        phase = math.tau * self._policy_steps / GAIT_STEPS
        self._policy_steps += 1
        return self._policy.command(
            {
                "base_angular_velocity": self._imu.angular,
                "projected_gravity": self._imu.in_body_frame([0, 0, -1]),
                "goal": self._goal,
                "gait_phase": np.array([math.sin(phase), math.cos(phase)]),
                "last_action": self._policy.action,
            }
        )
