"""An arm that sees and feels: a camera policy picks up a part, and a script puts it back."""

import math
from collections import deque
from typing import ClassVar

import mujoco
import numpy as np
from PIL import Image

from gap_monitor.demo import ray_camera, wire
from gap_monitor.demo.deployment import load_network
from gap_monitor.demo.faults import Floats, make_imperfect, sizes_at, update_constants
from gap_monitor.demo.picking import CLOSED, HOME, OPEN, Move, visit_table
from gap_monitor.demo.plant import SECOND, ControlOutput, Plant, Publish, config_folder
from gap_monitor.demo.sensors import Encoders, EstimatorNoise, StateEstimator

JOINTS = ("waist", "shoulder", "elbow", "wrist", "left_slide", "right_slide")
PADS = ("left_pad", "right_pad")
FORCES = ("force_x", "force_y", "force_z")
#: Pixels across and down of the policy's input.
POLICY_SIZE = (64, 48)
#: The share of the last command that each step keeps, which blends the chunks.
SMOOTHING = 0.8
#: The part is put down between these bearings in rad, and these distances from the waist in m.
BEARINGS, RADII = (-0.35, 0.35), (0.33, 0.42)
#: ns that the policy gets for each pick.
PICKING_TIME = 5 * SECOND // 2
#: The script's moves take this many times as long as those of the arm without a camera.
SLOWER = 1.2

#: Standard deviations of position, velocity and effort. The fingers, in metres, have less.
ENCODER_NOISE = np.outer([1e-4, 0.005, 0.03], [1, 1, 1, 1, 0.1, 0.1])
#: Standard deviations of the wrist sensor's noise and of its offset, in N and N m.
WRENCH_NOISE, WRENCH_OFFSET = np.repeat([0.08, 0.003], 3), np.repeat([2.0, 0.1], 3)
PAD_NOISE = 0.05  # N
TRACKER_NOISE = EstimatorNoise(position=1e-4, orientation=2e-3)


class Picker(Plant):
    TOPICS: ClassVar = {
        "joint_states": wire.JOINT_STATE,
        "wrench": wire.WRENCH,
        "pads": wire.FLOAT_ARRAY,
        "part/pose": wire.POSE,
        "commands": wire.FLOAT_ARRAY,
        "mode": wire.STRING,
        ray_camera.TOPIC: wire.IMAGE,
    }
    FAULTS: ClassVar = {
        **{cause: sizes_at([ray_camera.TOPIC], size) for cause, size in ray_camera.FAULTS.items()},
        "payload": sizes_at(["part"], 0.2),
        "slip": sizes_at(["pads"], 0.03),
        "sensor_bias": sizes_at(FORCES, 2.0),
        "sensor_frozen": sizes_at(PADS, 1.0),
    }
    CAUSES: ClassVar = dict.fromkeys(ray_camera.FAULTS, "image_shift")
    TIMESTEP = SECOND // 1000
    SENSOR_PERIOD = SECOND // 100
    FRAME_PERIOD = SECOND // 10
    #: A picture is taken just after a command has gone out, so that drawing it delays none.
    FRAME_PHASE = SENSOR_PERIOD

    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        folder, faults = config_folder() / "picker", self.active_faults
        spec = mujoco.MjSpec.from_file(str(folder / "picker.xml"))
        sensors, objects = mujoco.mjtSensor, mujoco.mjtObj
        for kind in sensors.mjSENS_FORCE, sensors.mjSENS_TORQUE:
            spec.add_sensor(type=kind, objtype=objects.mjOBJ_SITE, objname="wrist_sensor")
        for pad in PADS:
            spec.site(pad).type, spec.site(pad).size = mujoco.mjtGeom.mjGEOM_BOX, [0.015] * 3
            spec.add_sensor(type=sensors.mjSENS_TOUCH, objtype=objects.mjOBJ_SITE, objname=pad)
        model = make_imperfect(spec, unit_rng, lag=0.002)
        self._wrench_offset = unit_rng.normal(0, WRENCH_OFFSET)
        self._encoders = Encoders(JOINTS, ENCODER_NOISE, faults)
        self._tracker = StateEstimator(TRACKER_NOISE, faults)
        self.camera = ray_camera.RayCamera(model, "front", faults)
        self._policy = load_network(folder / "policy.onnx")
        self._picture: Image.Image | None = None  # One that the policy has not seen yet.
        self._chunk: deque[Floats] = deque()
        self._target = both_fingers(HOME)
        self._script: deque[Floats] = deque()
        self._picks_until = PICKING_TIME
        return model

    def sense(self, stamp: int, publish: Publish) -> None:
        data, faults, joints = self.data, self.active_faults, slice(len(JOINTS))
        if slip := faults.by_cause.pop("slip", None):
            self.model.geom_friction[self.model.geom_bodyid > 0, 0] = slip.size
            update_constants(self.model)
        truth = np.array([data.qpos[joints], data.qvel[joints], data.qfrc_actuator[joints]])
        publish(
            "joint_states", wire.joint_state(stamp, JOINTS, *self._encoders.read(truth, self.rng))
        )

        wrench = self.rng.normal(self._wrench_offset - data.sensordata[:6], WRENCH_NOISE)
        wrench[:3] += faults.sizes("sensor_bias", FORCES, 0)
        publish("wrench", wire.wrench(stamp, wrench[:3], wrench[3:]))
        felt = data.sensordata[6:] * (1 - faults.sizes("sensor_frozen", PADS, 0))
        publish("pads", wire.float_array(self.rng.normal(felt, PAD_NOISE)))

        tracker = self._tracker
        tracker.read(data.qpos[-7:], data.qvel[-6:], self.rng)  # The part's joint is the last.
        publish("part/pose", wire.pose(stamp, tracker.position, tracker.orientation))
        if self.time % self.FRAME_PERIOD == self.FRAME_PHASE:
            pixels = self.camera.picture(data, self.rng)
            self._picture = Image.fromarray(pixels)
            publish(ray_camera.TOPIC, wire.image(stamp, pixels))

    def control(self, stamp: int, publish: Publish) -> ControlOutput:
        if not self._script and self.time >= self._picks_until:
            self._script.extend(self._put_back())
            self._chunk.clear()
        publish("mode", wire.string("placing" if self._script else "picking"))
        if self._script:
            self._target = self._script.popleft()
            self._picks_until = self.time + PICKING_TIME
        else:
            self._target = self._policy_target()
        return self._target, [("commands", wire.float_array(self._target))]

    def _policy_target(self) -> Floats:
        if self._picture:
            small = self._picture.resize(POLICY_SIZE, Image.Resampling.BILINEAR)
            inputs = {
                "observation.images.front": np.asarray(small, np.float32).transpose(2, 0, 1) / 255,
                "observation.state": self._encoders.readings[0].astype(np.float32),
            }
            (chunks,) = self._policy.run(None, {name: x[None] for name, x in inputs.items()})
            self._chunk, self._picture = deque(chunks[0].astype(float)), None
        action = self._chunk.popleft() if self._chunk else self._target
        return SMOOTHING * self._target + (1 - SMOOTHING) * action

    def _put_back(self) -> list[Floats]:
        """A target for each control step: put the part down somewhere new, and go home."""
        place = self.rng.uniform(*BEARINGS), self.rng.uniform(*RADII)
        start, targets = self._target, []
        for goal, duration in (*visit_table(*place, CLOSED, OPEN), Move(HOME, 0.6)):
            end = both_fingers(goal)
            steps = math.ceil(SLOWER * duration * SECOND / self.control_period)
            phases = np.linspace(0, 1, steps + 1)[1:, None]
            minimum_jerk = phases**3 * (10 - 15 * phases + 6 * phases**2)
            targets += list(start + minimum_jerk * (end - start))
            start = end
        return targets


def both_fingers(pose: Floats) -> Floats:
    """A pose of ``picking``, whose fingers share one value, for each of ``JOINTS``."""
    return np.append(pose, pose[-1])
