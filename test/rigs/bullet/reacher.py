"""The picker's arm under a camera policy that holds its hand above the part.

PyBullet's own software renderer draws the pictures. ``scripts/train_camera_policies.py`` trains the
policy, on MuJoCo's.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import pybullet
from PIL import Image, ImageFilter
from scipy.spatial.transform import Rotation

from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.demo import wire
from gap_monitor.demo.picker import POLICY_SIZE
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.summary import final_alerts
from rigs.bullet.picker import TRACKER_NOISE, BulletPicker

TOPIC = "camera/image_raw"
CAMERA_SIZE = (128, 96)  # Pixels across and down.
SAMPLES_PER_PICTURE = 10
PIXEL_NOISE = 1.5
#: The part is within this many m of this point, along each axis.
PART_MIDDLE, PART_SPREAD = np.array([0.38, 0.0]), np.array([0.06, 0.14])
#: rad/s at which it drifts, as on a conveyor, along each axis.
DRIFT_RATES = np.array([0.9, 0.6])
#: The hand is in place within this many m of the part, seen from above.
TOLERANCE = 0.02


@dataclass(frozen=True)
class Looks:
    """How the scene and the camera differ from the model's."""

    yaw: float = 0.0  # rad by which the camera is turned to its left.
    pitch: float = 0.0  # And upwards.
    light: float = 1.0
    blur: float = 0.0  # Pixels.
    noise: float = PIXEL_NOISE  # Grey levels.
    part: tuple = (0.8, 0.15, 0.1)
    table: tuple = (0.7, 0.7, 0.6)
    clutter: tuple | None = None  # The colour of a box beside the part's area.


AS_MODELLED = Looks()


class BulletReacher(BulletPicker):
    """It has ``looks`` from ``start`` s on. The part drifts, unless ``is_still``."""

    CONFIG = Path(__file__).with_name("reacher.yaml")
    IS_VISIBLE = True

    def __init__(self, looks=AS_MODELLED, start=0.0, seed=0, run=0, is_still=False):
        super().__init__(seed=seed, run=run)
        self._changed_looks, self._start = looks, start
        self._phases = self.rng.uniform(0, 2 * np.pi, 2)
        self._rates = DRIFT_RATES * (not is_still)
        self._policy = onnxruntime.InferenceSession(self.CONFIG.with_suffix(".onnx"))
        self._table = _visible_box([1, 1, 0.01], [0, 0, -0.01])
        self._visible_part = _visible_box([0.025, 0.02, 0.025], [0, 0, 0])
        self._clutter = _visible_box([0.02, 0.02, 0.02], [0, 0, -1])
        for body in range(self.robot + 1, self._table):
            pybullet.removeBody(body)  # The picker's own table and part.
        self._samples, self._chunk = 0, []
        self.picture = None  # The newest.

    @property
    def part_position(self):
        return np.append(
            PART_MIDDLE + PART_SPREAD * np.sin(self._phases + self._rates * self.faults.now), 0.025
        )

    @property
    def is_in_place(self):
        fingers = [self.link_of[f"{side}_finger"] for side in ("left", "right")]
        hand = np.mean([pybullet.getLinkState(self.robot, link)[0] for link in fingers], axis=0)
        return np.linalg.norm((hand - self.part_position)[:2]) < TOLERANCE

    @property
    def twin_state(self):
        """The time and the positions, as the twin would have them."""
        return np.array([0, *self._encoders()[0], *self.part_position, 1, 0, 0, 0])

    def sense(self, stamp, position, velocity):
        tracked = self.rng.normal(self.part_position, TRACKER_NOISE[0])
        messages = [("part/pose", wire.pose(stamp, tracked, (1, 0, 0, 0)))]
        if self._samples % SAMPLES_PER_PICTURE == 0:
            has_changed = self.faults.now >= self._start
            self.picture = self._draw(self._changed_looks if has_changed else AS_MODELLED)
            messages.append((TOPIC, wire.image(stamp, self.picture)))
            small = Image.fromarray(self.picture).resize(POLICY_SIZE, Image.Resampling.BILINEAR)
            inputs = {
                "observation.images.front": np.float32(small).transpose(2, 0, 1)[None] / 255,
                "observation.state": np.float32([position]),
            }
            self._chunk = list(self._policy.run(None, inputs)[0][0])
        self._samples += 1
        return messages

    def control(self, time):
        return self._chunk.pop(0).astype(float), []

    def _draw(self, looks):
        upright = 0, 0, 0, 1
        pybullet.resetBasePositionAndOrientation(self._visible_part, self.part_position, upright)
        pybullet.changeVisualShape(self._visible_part, -1, rgbaColor=[*looks.part, 1])
        pybullet.changeVisualShape(self._table, -1, rgbaColor=[*looks.table, 1])
        if looks.clutter:
            pybullet.resetBasePositionAndOrientation(self._clutter, [0.3, 0.25, 0.02], upright)
            pybullet.changeVisualShape(self._clutter, -1, rgbaColor=[*looks.clutter, 1])
        camera = self._model.camera("front")
        turn = Rotation.from_euler("yx", [looks.yaw, looks.pitch])
        _, up, back = (Rotation.from_quat(np.roll(camera.quat, -1)) * turn).as_matrix().T
        width, height = CAMERA_SIZE
        rgba = pybullet.getCameraImage(
            2 * width,
            2 * height,
            pybullet.computeViewMatrix(camera.pos, camera.pos - back, up),
            pybullet.computeProjectionMatrixFOV(camera.fovy[0], width / height, 0.05, 5),
            lightDirection=[0.5, -0.4, 1],
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
        )[2]
        picture = Image.fromarray(np.uint8(rgba).reshape(2 * height, 2 * width, 4)[..., :3])
        picture = picture.reduce(2).filter(ImageFilter.GaussianBlur(looks.blur))
        pixels = self.rng.normal(looks.light * np.asarray(picture), looks.noise)
        return pixels.round().clip(0, 255).astype(np.uint8)


def _visible_box(half_sizes, position):
    shape = pybullet.createVisualShape(pybullet.GEOM_BOX, halfExtents=half_sizes)
    return pybullet.createMultiBody(0, baseVisualShapeIndex=shape, basePosition=position)


class Watched(NamedTuple):
    alerts: list
    records: list
    summary: dict  # Of the camera.
    blind_spots: tuple  # Of the camera, at the end.


def watch(setup, plant, seconds):
    monitor, alerts, records = offline_monitor(setup), [], []
    log = StreamLog(plant.messages(seconds), seconds, setup.config, setup.robot.layout)
    for frame in log.frames():
        tick = monitor.step(frame)
        alerts += tick.alerts
        records += tick.records
    report = monitor.check(PerceptionCheck).state.reports[TOPIC]
    return Watched(final_alerts(alerts), records, report.summary, report.blind_spots)
