"""The forklift with its scanner and its camera, in a warehouse."""

import math
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import camera, hall, lidar, wire
from gap_monitor.demo.faults import Floats, at
from gap_monitor.demo.forklift import Forklift
from gap_monitor.demo.plant import SECOND, Publish, config_folder

#: m behind the front axle, and above the floor.
BEHIND, ABOVE = 0.6, 0.3
#: How far localization typically is off, in m, m and rad; and the s in which that changes.
ASTRAY, WANDERING = np.array([0.03, 0.03, 0.008]), 5.0


class SightedForklift(Forklift):
    TOPICS: ClassVar = Forklift.TOPICS | {lidar.TOPIC: wire.SCAN, camera.TOPIC: wire.IMAGE}
    FAULTS: ClassVar = (
        Forklift.FAULTS
        | {
            fault: at([own.TOPIC], size)
            for own in (lidar, camera)
            for fault, size in own.FAULTS.items()
        }
        | {"image_shift": at([camera.TOPIC], camera.FAULTS["glare"])}
    )
    CAUSES: ClassVar = {
        **dict.fromkeys(("glare", "darkness", "flicker", "blur", "colour_cast"), "image_shift"),
        "walking_person": "unexpected_object", "range_noise": "sensor_noise",
        "blocked_lens": "occlusion", "frozen_frame": "sensor_frozen", "late_frame": "sensor_delay",
    }  # fmt: skip
    BEAMS, PICTURE = 720, (96, 128)
    SCAN_PERIOD = FRAME_PERIOD = SECOND // 10

    def build(self, unit: np.random.Generator) -> mujoco.MjModel:
        model = super().build(unit)
        self._hall = hall.as_built(config_folder() / "forklift/warehouse.xml", unit)
        self._lidar = lidar.Lidar(self.BEAMS, self.SCAN_PERIOD / SECOND, unit, self.struck)
        self._camera = camera.Camera(*self.PICTURE, self.struck)
        self._optics = self.rng.spawn(1)[0]
        self._astray = ASTRAY * self._optics.standard_normal(3)
        self._intruder: Floats | None = None  # Where it appeared, and its heading.
        self._due_at = {lidar.TOPIC: 0, camera.TOPIC: self.SENSOR_PERIOD}
        return model

    def sense(self, stamp: int, publish: Publish) -> None:
        super().sense(stamp, publish)
        rng, truck, share = self._optics, self.truck, self.SENSOR_PERIOD / SECOND / WANDERING
        self._astray += (
            math.sqrt(2 * share) * ASTRAY * rng.standard_normal(3) - share * self._astray
        )
        if fault := self.struck.faults.pop("image_shift", None):
            self.struck.add(fault._replace(cause="glare"))
        place = truck.place + self._astray
        if self._is_due(lidar.TOPIC, self.SCAN_PERIOD):
            cos, sin = math.cos(place[2]), math.sin(place[2])
            sideways = -BEHIND * truck.turn
            motion = [
                truck.speed * cos - sideways * sin,
                truck.speed * sin + sideways * cos,
                truck.turn,
            ]
            scanner = place - BEHIND * np.array([cos, sin, 0])
            sides = np.concatenate([self._sides(place), self._load(place)])
            publish(lidar.TOPIC, self._lidar.scan(stamp, sides, scanner, np.array(motion), rng))
        if self._is_due(camera.TOPIC, self.FRAME_PERIOD):
            for raw in self._camera.frames(stamp, self._sides(place), place, rng):
                publish(camera.TOPIC, raw)

    def _is_due(self, topic: str, period: int) -> bool:
        due = self.time >= self._due_at[topic]
        self._due_at[topic] += period * due
        return due

    def _load(self, place: Floats) -> Floats:
        """The forks, or the pallet on them, where they cross the scanner's plane."""
        height, (x, y, yaw) = self.data.qpos[0], place.tolist()
        if not -0.02 < ABOVE - height < (1.0 if self.carried else 0.02):
            return np.zeros((0, 5))
        half = (0.6, 0.4) if self.carried else (0.55, 0.3)
        return hall.outline(x + 0.85 * math.cos(yaw), y + 0.85 * math.sin(yaw), yaw, half, 1.0)

    def _sides(self, place: Floats) -> Floats:
        distance = self.struck.size("unexpected_object", lidar.TOPIC, 0)
        speed = self.struck.size("walking_person", lidar.TOPIC, 0)
        if not (distance or speed):
            return self._hall
        if self._intruder is None:  # To one side, where the scanner has it in view.
            bearings = place[2] + self._optics.permutation([-1, 1]) * self._optics.uniform(0.8, 1.5)
            places = place[0] + 1j * place[1] + (distance or 4.0) * np.exp(1j * bearings)
            chosen = min(places, key=lambda own: max(abs(own), 8.0))
            self._intruder = np.array(
                [chosen.real, chosen.imag, self._optics.uniform(0, 2 * math.pi)]
            )
        x, y, yaw = self._intruder.tolist()
        if distance:
            return np.concatenate([self._hall, hall.outline(x, y, yaw, (0.6, 0.4), 1.0)])
        # Two legs, around a circle of 1.5 m.
        age = self.struck.age("walking_person")
        heading = np.exp(1j * (yaw + speed * age / 1.5))
        middle = x + 1j * y + 1.5j * (np.exp(1j * yaw) - heading)
        legs = [middle + side * heading * (0.25 * math.sin(6 * age) + 0.1j) for side in (-1, 1)]
        return np.concatenate(
            [
                self._hall,
                *(hall.outline(own.real, own.imag, yaw, (0.055, 0.055), 1.7) for own in legs),
            ]
        )
