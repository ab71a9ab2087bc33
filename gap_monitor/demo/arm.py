"""The stand-in arm: it reaches for random goals under the ONNX policy."""

from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.plant import (
    SECOND,
    Fault,
    Floats,
    Plant,
    Publish,
    config_folder,
    make_imperfect,
    strike_mechanics,
)
from gap_monitor.errors import InputError

JOINTS = ("waist", "shoulder", "elbow", "wrist")
HOME = np.array([0.0, -0.7, 1.1, 0.3])
REACH = np.array([1.0, 0.5, 0.7, 0.9])  # rad around HOME in which goals lie.
ACTION_SCALE, VELOCITY_SCALE = 0.5, 0.1
NOISE = np.array([[2e-4], [0.01], [0.03]])  # Of position, velocity and effort.
ENCODER_STEP = 2 * np.pi / 2**14


class Arm(Plant):
    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "wrist/joint_states": wire.JOINT_STATE,
        "arm_controller/commands": wire.FLOAT_ARRAY,
        "goal": wire.JOINT_STATE,
    }
    FAULTS: ClassVar = {
        "payload": ("hand", 0.4),
        "joint_friction": ("elbow", 1.0),
        "actuator_strength": ("shoulder", 0.7),
        "inertia": ("elbow", 0.1),
        "command_delay": ("arm_controller/commands", 0.04),
        "actuator_lag": ("elbow", 0.05),
        "saturation": ("shoulder", 2.5),
        "control_rate": ("arm_controller/commands", 25.0),
        "external_force": ("elbow", 1.0),
        "sensor_bias": ("elbow", 0.05),
        "sensor_noise": ("elbow", 30.0),
        "sensor_frozen": ("elbow", 1.0),
        "sensor_stale": ("wrist/joint_states", 1.0),
        "joint_order": ("elbow", 1.0),
        "action_scale": ("elbow", 0.7),
        "action_offset": ("elbow", 0.1),
        "observation": ("elbow", -1.0),
        "gains": ("shoulder", 0.6),
    }

    def build(self, unit: np.random.Generator) -> mujoco.MjModel:
        try:
            import onnxruntime
        except ImportError:
            raise InputError("the demo arm needs onnxruntime: pip install onnxruntime") from None
        folder = config_folder() / "arm"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._policy = onnxruntime.InferenceSession(str(folder / "policy.onnx"), options)
        self._readings = np.array([HOME, 0 * HOME, 0 * HOME])
        self._action = 0 * HOME
        self._goal, self._goal_until = HOME, 0
        self._joint = 0  # The faulty one.
        return make_imperfect(mujoco.MjSpec.from_file(str(folder / "arm.xml")), unit, lag=0.002)

    def strike(self, fault: Fault) -> None:
        self._joint = JOINTS.index(fault.where) if fault.where in JOINTS else 0
        strike_mechanics(self.model, self.data, fault)

    def _size(self, cause: str, otherwise: float) -> Floats:
        """Per joint: the fault's size where that cause has struck."""
        sizes = np.full(len(JOINTS), float(otherwise))
        if self.fault and self.cause == cause:
            sizes[self._joint] = self.fault.size
        return sizes

    def sense(self, stamp: int, publish: Publish) -> None:
        truth = np.array([self.data.qpos, self.data.qvel, self.data.qfrc_actuator])
        readings = truth + NOISE * self._size("sensor_noise", 1) * self.rng.normal(size=truth.shape)
        readings[0] = np.round(readings[0] / ENCODER_STEP) * ENCODER_STEP + self._size(
            "sensor_bias", 0
        )
        if self.cause == "sensor_frozen":
            readings[0, self._joint] = self._readings[0, self._joint]
        self._readings = readings
        publish("joint_states", wire.joint_state(stamp, JOINTS[:3], *readings[:, :3]))
        if self.cause != "sensor_stale":
            publish("wrist/joint_states", wire.joint_state(stamp, JOINTS[3:], *readings[:, 3:]))

    def control(self, stamp: int, publish: Publish) -> tuple[Floats, list[tuple[str, bytes]]]:
        if stamp >= self._goal_until:
            self._goal = HOME + REACH * self.rng.uniform(-1, 1, len(JOINTS))
            self._goal_until = stamp + round(self.rng.uniform(0.8, 1.5) * SECOND)
            publish("goal", wire.joint_state(stamp, JOINTS, self._goal))
        position, velocity, _ = self._readings
        error = (self._goal - position) * self._size("observation", 1)
        blocks = [position - HOME, VELOCITY_SCALE * velocity, error, self._action]
        observation = np.concatenate(blocks).astype(np.float32)[None]
        self._action = self._policy.run(None, {"obs": observation})[0][0].astype(float)
        action = self._action * self._size("action_scale", 1)
        if self.cause == "joint_order":
            action = action[[0, 1, 3, 2]]
        target = HOME + ACTION_SCALE * action + self._size("action_offset", 0)
        return target, [("arm_controller/commands", wire.float_array(target))]
