"""The stand-in arm: under its ONNX policy, it moves a part from place to place."""

from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.deployment import Deployment
from gap_monitor.demo.faults import Floats, at, make_imperfect
from gap_monitor.demo.picking import HOME, pick_and_place
from gap_monitor.demo.plant import SECOND, Plant, Publish, config_folder
from gap_monitor.demo.sensors import Encoders, Estimator

JOINTS = ("waist", "shoulder", "elbow", "wrist", "gripper")
HINGES, LIMITS = ("elbow", "shoulder", "waist", "wrist"), np.array([15, 25, 15, 4.0])
COMMANDS = "arm_controller/commands"
ACTION_SCALE, VELOCITY_SCALE = (0.5, 0.5, 0.5, 0.5, 0.02), 0.1
NOISE = np.outer([2e-4, 0.01, 0.03], [1, 1, 1, 1, 0.05])


class Arm(Plant):
    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "wrist/joint_states": wire.JOINT_STATE,
        "part/pose": wire.POSE,
        COMMANDS: wire.FLOAT_ARRAY,
        "goal": wire.JOINT_STATE,
    }
    FAULTS: ClassVar = {
        "payload": at(["hand"], 0.45),
        "joint_friction": at(HINGES, 0.05 * LIMITS),
        "actuator_strength": at(HINGES[:2], 0.7),
        "inertia": at(HINGES[:3], [0.03, 0.1, 0.1]),
        "drag": at(HINGES, 0.05 * LIMITS),
        "backlash": at(HINGES, 0.02),
        "geometry": at(["forearm"], 1.1),
        "command_delay": at([COMMANDS], 0.013),
        "actuator_lag": at(HINGES, 0.01),
        "saturation": at(HINGES[:2], [1.5, 5.0]),
        "control_rate": at([COMMANDS], 25.0),
        "external_force": at(["hand"], 4.5),
        "sensor_bias": at(HINGES, 0.05),
        "sensor_drift": at(HINGES, 0.025),
        "sensor_scale": at(HINGES, 1.2),
        "sensor_noise": at(HINGES, 3.0),
        "sensor_frozen": at(HINGES, 1.0),
        "sensor_delay": at(HINGES, 0.01),
        "sensor_stale": at(["wrist/joint_states"], 1.0),
        "joint_order": at(["elbow", "shoulder"], 1.0),
        "action_scale": at(HINGES, 0.8),
        "action_offset": at(HINGES, 0.05),
        "observation": at(["joint_position", "goal_error"], 0.8),
        "gains": at(HINGES, 0.7),
        "second_commander": at([COMMANDS], 1.0),
    }
    BACKLASH = 0.001

    def build(self, unit: np.random.Generator) -> mujoco.MjModel:
        folder = config_folder() / "arm"
        self._policy = Deployment(folder / "policy.onnx", JOINTS, HOME, ACTION_SCALE, self.struck)
        self._encoders = Encoders(JOINTS, NOISE, self.struck)
        self._camera = Estimator([1e-4, 2e-3, 0, 0], self.struck)
        self._task = pick_and_place(lambda: self._camera.position, self.rng)
        self._goal, self._goal_until = HOME, 0
        return make_imperfect(mujoco.MjSpec.from_file(str(folder / "arm.xml")), unit, lag=0.002)

    def sense(self, stamp: int, publish: Publish) -> None:
        data, own = self.data, slice(len(JOINTS))
        truth = np.array([data.qpos[own], data.qvel[own], data.qfrc_actuator[own]])
        readings = self._encoders.read(truth, self.rng)
        publish("joint_states", wire.joint_state(stamp, JOINTS[:3], *readings[:, :3]))
        publish("wrist/joint_states", wire.joint_state(stamp, JOINTS[3:], *readings[:, 3:]))
        if self.every(SECOND // 50):
            self._camera.read(data.qpos[-7:], data.qvel[-6:], self.rng)
            publish("part/pose", wire.pose(stamp, self._camera.position, self._camera.orientation))

    def control(self, stamp: int, publish: Publish) -> tuple[Floats, list[tuple[str, bytes]]]:
        if stamp >= self._goal_until:
            self._goal, seconds = next(self._task)
            self._goal_until = stamp + round(seconds * SECOND)
            publish("goal", wire.joint_state(stamp, JOINTS, self._goal))
        position, velocity, _ = self._encoders.readings
        target = self._policy.command(
            {
                "joint_position": position - HOME,
                "joint_velocity": VELOCITY_SCALE * velocity,
                "goal_error": self._goal - position,
                "last_action": self._policy.action,
            }
        )
        return target, [(COMMANDS, wire.float_array(target))]
