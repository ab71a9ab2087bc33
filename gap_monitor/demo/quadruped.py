"""The stand-in quadruped: it stands up, then trots under its ONNX policy at changing speeds."""

import math
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.deployment import Deployment
from gap_monitor.demo.faults import Floats, at, make_imperfect
from gap_monitor.demo.plant import SECOND, Plant, Publish, config_folder
from gap_monitor.demo.sensors import Encoders, Estimator

LEGS = ("front_left", "front_right", "rear_left", "rear_right")
JOINTS = tuple(f"{leg}_{joint}" for leg in LEGS for joint in ("roll", "hip", "knee"))
HIPS, KNEES, COMMANDS = JOINTS[1::3], JOINTS[2::3], "leg_controller/commands"
HOME, CROUCH = np.tile([0.0, 0.8, -1.6], 4), np.tile([0.0, 1.15, -2.3], 4)
ACTION_SCALE, GAIT_STEPS = 0.4, 20
SLOWEST, FASTEST = (-0.3, -0.15, -0.6), (0.6, 0.15, 0.6)  # Forward, left and turning.
STANDING_UP = 0.8  # s


class Quadruped(Plant):
    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "imu": wire.IMU,
        COMMANDS: wire.FLOAT_ARRAY,
        "cmd_vel": wire.TWIST,
        "mode": wire.STRING,
    }
    FAULTS: ClassVar = {
        "actuator_strength": at(KNEES + HIPS, 0.7),
        "payload": at(["trunk"], 1.75),
        "joint_friction": at(HIPS + KNEES, 1.25),
        "inertia": at(HIPS + KNEES, 0.01),
        "drag": at(HIPS + KNEES, 0.4),
        "backlash": at(KNEES + HIPS, 0.02),
        "geometry": at([f"{leg}_calf" for leg in LEGS], 1.1),
        "command_delay": at([COMMANDS], 0.013),
        "actuator_lag": at(KNEES + HIPS, 0.01),
        "saturation": at(KNEES, 8.0),
        "control_rate": at([COMMANDS], 25.0),
        "surface_friction": at(["floor"], 0.3),
        "external_force": at(["trunk"], 17.0),
        "sensor_bias": at(HIPS + KNEES, 0.05),
        "sensor_drift": at(HIPS + KNEES, 0.025),
        "sensor_scale": at(["base"], 1.2),
        "sensor_noise": at(["base", *HIPS], 3.0),
        "sensor_frozen": at(KNEES, 1.0),
        "sensor_delay": at(["base", *KNEES], 0.01),
        "sensor_frame": at(["base"], 1.57),
        "sensor_stale": at(["imu"], 1.0),
        "joint_order": at(HIPS, 3.0),
        "action_scale": at(KNEES + HIPS, 0.8),
        "action_offset": at(HIPS + KNEES, 0.05),
        "observation": at(["goal", "gait_phase"], 0.8),
        "gains": at(KNEES + HIPS, 0.7),
        "second_commander": at([COMMANDS], 1.0),
    }
    BACKLASH = 0.001
    TIMESTEP = SECOND // 1000

    def build(self, unit: np.random.Generator) -> mujoco.MjModel:
        folder = config_folder() / "quadruped"
        self._policy = Deployment(folder / "policy.onnx", JOINTS, HOME, ACTION_SCALE, self.struck)
        self._encoders = Encoders(JOINTS, [2e-4, 0.03, 0.1], self.struck)
        self._imu = Estimator([0, 1e-3, 0, 0.01], self.struck)
        self._goal, self._goal_until, self._steps = np.zeros(3), 0, 0
        spec = mujoco.MjSpec.from_file(str(folder / "quadruped.xml"))
        height = 0.02 + 0.4 * math.cos(CROUCH[1])
        spec.keys[0].qpos, spec.keys[0].ctrl = [0, 0, height, 1, 0, 0, 0, *CROUCH], CROUCH
        return make_imperfect(spec, unit, lag=0.001)

    def sense(self, stamp: int, publish: Publish) -> None:
        data, imu = self.data, self._imu
        truth = np.array([data.qpos[7:], data.qvel[6:], data.qfrc_actuator[6:]])
        readings = self._encoders.read(truth, self.rng)
        publish("joint_states", wire.joint_state(stamp, JOINTS, *readings))
        imu.read(data.qpos[:7], data.qvel[:6], self.rng)
        felt = imu.along_body(data.qacc[:3] - self.model.opt.gravity)
        publish("imu", wire.imu(stamp, imu.orientation, imu.angular, felt))

    def control(self, stamp: int, publish: Publish) -> tuple[Floats, list[tuple[str, bytes]]]:
        risen = (stamp - self.epoch) / SECOND / STANDING_UP
        if self._steps % 10 == 0:
            publish("mode", wire.string("standing_up" if risen < 1 else "walking"))
            if stamp >= self._goal_until:
                self._goal = self.rng.uniform(SLOWEST, FASTEST)
                self._goal_until = stamp + round(self.rng.uniform(1.5, 2.5) * SECOND)
            publish("cmd_vel", wire.twist([*self._goal[:2], 0], [0, 0, self._goal[2]]))
        target = CROUCH + (HOME - CROUCH) * risen if risen < 1 else self._walk()
        return target, [(COMMANDS, wire.float_array(target))]

    def _walk(self) -> Floats:
        phase = math.tau * self._steps / GAIT_STEPS
        self._steps += 1
        return self._policy.command(
            {
                "base_angular_velocity": self._imu.angular,
                "projected_gravity": self._imu.along_body([0, 0, -1]),
                "goal": self._goal,
                "gait_phase": np.array([math.sin(phase), math.cos(phase)]),
                "last_action": self._policy.action,
            }
        )
