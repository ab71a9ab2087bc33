"""The stand-in arm: under its ONNX policy, it moves a part from place to place."""

from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.deployment import DeployedPolicy
from gap_monitor.demo.faults import make_imperfect, sizes_at
from gap_monitor.demo.picking import HOME, pick_and_place
from gap_monitor.demo.plant import SECOND, ControlOutput, Plant, Publish, config_folder
from gap_monitor.demo.sensors import Encoders, EstimatorNoise, StateEstimator

JOINTS = ("waist", "shoulder", "elbow", "wrist", "gripper")
#: The joints that can have faults. The demo uses the first.
HINGES = ("elbow", "shoulder", "waist", "wrist")
#: The effort limit of each joint in ``HINGES``, in N m.
EFFORT_LIMITS = np.array([15, 25, 15, 4.0])
COMMAND_TOPIC = "arm_controller/commands"
#: rad or m for each unit of action.
ACTION_SCALE = (0.5, 0.5, 0.5, 0.5, 0.02)
#: The factor on joint velocities in the observation.
VELOCITY_SCALE = 0.1
#: Standard deviations of position, velocity and effort. The gripper, in metres, has less.
ENCODER_NOISE = np.outer([2e-4, 0.01, 0.03], [1, 1, 1, 1, 0.05])
#: The noise of the camera that tracks the part.
TRACKER_NOISE = EstimatorNoise(position=1e-4, orientation=2e-3)
TRACKER_PERIOD = SECOND // 50


class Arm(Plant):
    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "wrist/joint_states": wire.JOINT_STATE,
        "part/pose": wire.POSE,
        COMMAND_TOPIC: wire.FLOAT_ARRAY,
        "goal": wire.JOINT_STATE,
    }
    FAULTS: ClassVar = {
        "payload": sizes_at(["hand"], 0.45),
        "joint_friction": sizes_at(HINGES, 0.05 * EFFORT_LIMITS),
        "actuator_strength": sizes_at(HINGES[:2], 0.7),
        "inertia": sizes_at(HINGES[:3], [0.03, 0.1, 0.1]),
        "drag": sizes_at(HINGES, 0.05 * EFFORT_LIMITS),
        "backlash": sizes_at(HINGES, 0.02),
        "geometry": sizes_at(["forearm"], 1.1),
        "command_delay": sizes_at([COMMAND_TOPIC], 0.013),
        "actuator_lag": sizes_at(HINGES, 0.01),
        "saturation": sizes_at(HINGES[:2], [1.5, 5.0]),
        "control_rate": sizes_at([COMMAND_TOPIC], 25.0),
        "external_force": sizes_at(["hand"], 4.5),
        "sensor_bias": sizes_at(HINGES, 0.05),
        "sensor_drift": sizes_at(HINGES, 0.025),
        "sensor_scale": sizes_at(HINGES, 1.2),
        "sensor_noise": sizes_at(HINGES, 3.0),
        "sensor_frozen": sizes_at(HINGES, 1.0),
        "sensor_delay": sizes_at(HINGES, 0.01),
        "sensor_stale": sizes_at(["wrist/joint_states"], 1.0),
        "joint_order": sizes_at(["elbow", "shoulder"], 1.0),
        "action_scale": sizes_at(HINGES, 0.8),
        "action_offset": sizes_at(HINGES, 0.05),
        "observation": sizes_at(["joint_position", "goal_error"], 0.8),
        "gains": sizes_at(HINGES, 0.7),
        "second_commander": sizes_at([COMMAND_TOPIC], 1.0),
    }
    BACKLASH = 0.001

    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        folder, faults = config_folder() / "arm", self.active_faults
        self._policy = DeployedPolicy(folder / "policy.onnx", JOINTS, HOME, ACTION_SCALE, faults)
        self._encoders = Encoders(JOINTS, ENCODER_NOISE, faults)
        self._tracker = StateEstimator(TRACKER_NOISE, faults)
        self._moves = pick_and_place(lambda: self._tracker.position, self.rng)
        self._goal = HOME
        self._goal_until = 0
        return make_imperfect(mujoco.MjSpec.from_file(str(folder / "arm.xml")), unit_rng, lag=0.002)

    def sense(self, stamp: int, publish: Publish) -> None:
        data, joints = self.data, slice(len(JOINTS))
        truth = np.array([data.qpos[joints], data.qvel[joints], data.qfrc_actuator[joints]])
        readings = self._encoders.read(truth, self.rng)
        # The wrist and the gripper have a driver of their own.
        publish("joint_states", wire.joint_state(stamp, JOINTS[:3], *readings[:, :3]))
        publish("wrist/joint_states", wire.joint_state(stamp, JOINTS[3:], *readings[:, 3:]))
        if self.every(TRACKER_PERIOD):
            tracker = self._tracker
            tracker.read(data.qpos[-7:], data.qvel[-6:], self.rng)  # The part's joint is the last.
            publish("part/pose", wire.pose(stamp, tracker.position, tracker.orientation))

    def control(self, stamp: int, publish: Publish) -> ControlOutput:
        if stamp >= self._goal_until:
            move = next(self._moves)
            self._goal = move.goal
            self._goal_until = stamp + round(move.duration * SECOND)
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
        return target, [(COMMAND_TOPIC, wire.float_array(target))]
