"""The forklift with its scanner and its camera, in a warehouse."""

import math
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import camera, hall, lidar, wire
from gap_monitor.demo.faults import Floats, sizes_at
from gap_monitor.demo.forklift import Forklift
from gap_monitor.demo.plant import SECOND, Publish, config_folder

SCANNER_SETBACK = 0.6  # m behind the front axle.
SCANNER_HEIGHT = 0.3  # m
#: m, m and rad: the standard deviation of the localization's error in x, y and yaw.
LOCALIZATION_SIGMA = np.array([0.03, 0.03, 0.008])
#: s: the time constant of that error, which is an Ornstein-Uhlenbeck process.
LOCALIZATION_DRIFT_TIME = 5.0

FORKS_AHEAD = 0.85  # m from the front axle to the middle of the forks.
FORKS_HALF_SIZE = (0.55, 0.3)  # m
FORKS_HALF_THICKNESS = 0.02  # m
PALLET_HALF_SIZE = (0.6, 0.4)  # m
PALLET_HEIGHT = 1.0  # m

PERSON_DISTANCE = 4.0  # m from the forklift at which a person appears.
WALK_RADIUS = 1.5  # m: the radius of the circle that the person walks.
LEG_HALF_SIZE = (0.055, 0.055)  # m
LEG_HEIGHT = 1.7  # m
CLEAR_RADIUS = 8.0  # m from the hall's middle, within which an intruder is best placed.


class SightedForklift(Forklift):
    TOPICS: ClassVar = Forklift.TOPICS | {lidar.TOPIC: wire.SCAN, camera.TOPIC: wire.IMAGE}
    FAULTS: ClassVar = {
        **Forklift.FAULTS,
        **{cause: sizes_at([lidar.TOPIC], size) for cause, size in lidar.FAULTS.items()},
        **{cause: sizes_at([camera.TOPIC], size) for cause, size in camera.FAULTS.items()},
        # The monitor's name for several faults. Planting it gives glare.
        "image_shift": sizes_at([camera.TOPIC], camera.FAULTS["glare"]),
    }
    CAUSES: ClassVar = {
        "glare": "image_shift",
        "darkness": "image_shift",
        "flicker": "image_shift",
        "blur": "image_shift",
        "colour_cast": "image_shift",
        "walking_person": "unexpected_object",
        "range_noise": "sensor_noise",
        "dirty_window": "sensor_scale",
        "blocked_lens": "occlusion",
        "frozen_frame": "sensor_frozen",
        "late_frame": "sensor_delay",
    }
    BEAMS = 720
    PICTURE = (96, 128)  # Rows and columns.
    SCAN_PERIOD = SECOND // 10
    FRAME_PERIOD = SECOND // 10

    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        model, faults = super().build(unit_rng), self.active_faults
        self._hall = hall.as_built(config_folder() / "forklift/warehouse.xml", unit_rng)
        self._lidar = lidar.SimulatedLidar(self.BEAMS, self.SCAN_PERIOD / SECOND, unit_rng, faults)
        self._camera = camera.SimulatedCamera(*self.PICTURE, faults)
        # A separate stream, so that this forklift drives exactly as one without sensors does.
        self._sensor_rng = self.rng.spawn(1)[0]
        self._localization_error = LOCALIZATION_SIGMA * self._sensor_rng.standard_normal(3)
        #: The x, y and yaw where a fault's pallet or person appeared.
        self._intruder_pose: Floats | None = None
        self._next_scan = 0
        self._next_frame = self.SENSOR_PERIOD
        return model

    def sense(self, stamp: int, publish: Publish) -> None:
        super().sense(stamp, publish)
        if fault := self.active_faults.by_cause.pop("image_shift", None):
            self.active_faults.add(fault._replace(cause="glare"))
        self._drift_localization()
        pose = self.truck.pose + self._localization_error  # The forklift's true pose in the hall.
        if self.time >= self._next_scan:
            self._next_scan += self.SCAN_PERIOD
            publish(lidar.TOPIC, self._scan(stamp, pose))
        if self.time >= self._next_frame:
            self._next_frame += self.FRAME_PERIOD
            for raw in self._camera.frames(stamp, self._surroundings(pose), pose, self._sensor_rng):
                publish(camera.TOPIC, raw)

    def _drift_localization(self) -> None:
        decay = self.SENSOR_PERIOD / SECOND / LOCALIZATION_DRIFT_TIME
        noise = math.sqrt(2 * decay) * LOCALIZATION_SIGMA * self._sensor_rng.standard_normal(3)
        self._localization_error += noise - decay * self._localization_error

    def _scan(self, stamp: int, pose: Floats) -> bytes:
        cos, sin = math.cos(pose[2]), math.sin(pose[2])
        forward, yaw_rate = self.truck.speed, self.truck.yaw_rate
        left = -SCANNER_SETBACK * yaw_rate
        velocity = np.array([forward * cos - left * sin, forward * sin + left * cos, yaw_rate])
        scanner_pose = pose - SCANNER_SETBACK * np.array([cos, sin, 0])
        sides = np.concatenate([self._surroundings(pose), self._load_sides(pose)])
        return self._lidar.scan(stamp, sides, scanner_pose, velocity, self._sensor_rng)

    def _load_sides(self, pose: Floats) -> Floats:
        """The forks, or the pallet on them, if they cross the scanner's plane."""
        plane_above_forks = SCANNER_HEIGHT - self.data.qpos[0]
        top = PALLET_HEIGHT if self.carried_mass else FORKS_HALF_THICKNESS
        if not -FORKS_HALF_THICKNESS < plane_above_forks < top:
            return np.zeros((0, 5))
        x, y, yaw = pose.tolist()
        x += FORKS_AHEAD * math.cos(yaw)
        y += FORKS_AHEAD * math.sin(yaw)
        half_size = PALLET_HALF_SIZE if self.carried_mass else FORKS_HALF_SIZE
        return hall.box_sides(x, y, yaw, half_size, PALLET_HEIGHT)

    def _surroundings(self, pose: Floats) -> Floats:
        """The sides of the hall, and of any pallet or person that a fault has put there."""
        pallet_distance = self.active_faults.size("unexpected_object", lidar.TOPIC, 0)
        walking_speed = self.active_faults.size("walking_person", lidar.TOPIC, 0)
        if not (pallet_distance or walking_speed):
            return self._hall
        if self._intruder_pose is None:
            self._intruder_pose = self._place_intruder(pose, pallet_distance or PERSON_DISTANCE)
        if pallet_distance:
            x, y, yaw = self._intruder_pose.tolist()
            intruder = hall.box_sides(x, y, yaw, PALLET_HALF_SIZE, PALLET_HEIGHT)
        else:
            age = self.active_faults.age("walking_person")
            intruder = _walking_legs(self._intruder_pose, walking_speed, age)
        return np.concatenate([self._hall, intruder])

    def _place_intruder(self, pose: Floats, distance: float) -> Floats:
        """Choose an intruder's x, y and yaw, to the left or right and in the scanner's view."""
        rng = self._sensor_rng
        bearings = pose[2] + rng.permutation([-1, 1]) * rng.uniform(0.8, 1.5)
        candidates = pose[0] + 1j * pose[1] + distance * np.exp(1j * bearings)
        chosen = min(candidates, key=lambda point: max(abs(point), CLEAR_RADIUS))
        return np.array([chosen.real, chosen.imag, rng.uniform(0, 2 * math.pi)])


def _walking_legs(start: Floats, speed: float, age: float) -> Floats:
    """The sides of two swinging legs, ``age`` s along a circle. Points are complex numbers."""
    x, y, yaw = start.tolist()
    heading = np.exp(1j * (yaw + speed * age / WALK_RADIUS))
    middle = x + 1j * y + 1j * WALK_RADIUS * (np.exp(1j * yaw) - heading)
    left_leg = heading * (0.25 * math.sin(6 * age) + 0.1j)  # It swings ahead, 0.1 m to the side.
    legs = (middle - left_leg, middle + left_leg)
    return np.concatenate(
        [hall.box_sides(leg.real, leg.imag, yaw, LEG_HALF_SIZE, LEG_HEIGHT) for leg in legs]
    )
