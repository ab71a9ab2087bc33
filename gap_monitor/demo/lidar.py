"""The stand-in's laser scanner, with the flaws of a real one."""

import math

import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.faults import Floats, Struck
from gap_monitor.demo.hall import meet

TOPIC = "scan"
FAULTS = {
    "ray_dropout": 0.3,  # Of the rays.
    "occlusion": math.radians(30),
    "range_bias": 0.05,  # m
    "range_noise": 4.0,  # Times the usual.
    "unexpected_object": 4.0,  # m to a pallet,
    "walking_person": 1.2,  # and m/s.
}
FIELD, NEAREST, FURTHEST = math.radians(270), 0.05, 20.0


class Lidar:
    """It spins, so the robot moves between its rays."""

    def __init__(
        self, beams: int, seconds: float, unit: np.random.Generator, struck: Struck
    ) -> None:
        self._struck, self._seconds = struck, seconds
        self._angles = np.linspace(-FIELD / 2, FIELD / 2, beams)
        self._ages = seconds * (self._angles[-1] - self._angles) / (2 * math.pi)
        self._bias = unit.uniform(-0.008, 0.008)
        self._cover: tuple[float, float] | None = None  # Its middle, and the range that it gives.

    def scan(
        self, stamp: int, sides: Floats, place: Floats, motion: Floats, rng: np.random.Generator
    ) -> bytes:
        """The sweep that ends now, with the scanner at x, y and yaw, which change by ``motion``."""
        x, y, yaw = place[:, None] - motion[:, None] * self._ages
        ranges, met, _, square = meet(sides, x, y, yaw + self._angles)
        count, size = len(ranges), self._struck.size
        ranges = ranges.clip(max=2 * FURTHEST)
        # A beam that an edge splits gives a range in between.
        mixed = (np.abs(np.roll(ranges, 1) - ranges) > 0.3) & (rng.random(count) < 0.4)
        ranges += mixed * rng.random(count) * (np.roll(ranges, 1) - ranges)
        noise = size("range_noise", TOPIC, 1) * (0.006 + 0.001 * ranges) * rng.standard_t(5, count)
        ranges += self._bias + size("range_bias", TOPIC, 0) + noise
        # Dark, far and slanting surfaces return less. Every seventh is dark.
        strength = np.where(met % 7 == 3, 0.3, 1.0) * square * (12 / ranges.clip(0.1)) ** 2
        kept = 0.995 * (1 - np.exp(-6 * strength)) * (1 - size("ray_dropout", TOPIC, 0))
        ranges[(rng.random(count) > kept) | (ranges > FURTHEST)] = np.inf
        dust = rng.random(count) < 0.001
        ranges[dust] = rng.uniform(0.2, 3.0, dust.sum())
        if width := size("occlusion", TOPIC, 0):
            middle = float(rng.choice([-1, 1]) * rng.uniform(0.9, 2.0))
            self._cover = self._cover or (middle, float(rng.choice([np.inf, -np.inf, 0.0, 0.12])))
            ranges[np.abs(self._angles - self._cover[0]) < width / 2] = self._cover[1]
        timing = float(self._ages[0] - self._ages[1]), self._seconds
        start = stamp - round(1e9 * self._ages[0])
        return wire.scan(start, self._angles, timing, (NEAREST, FURTHEST), ranges.round(3))
