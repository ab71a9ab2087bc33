"""The forklift's laser scanner, with the flaws of a real one."""

import math

import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.faults import ActiveFaults, Floats
from gap_monitor.demo.hall import RayHits, cast_rays

TOPIC = "scan"
#: The size of each fault.
FAULTS = {
    "ray_dropout": 0.3,  # The share of the rays that is lost.
    "occlusion": math.radians(30),  # The sector that is covered.
    "range_bias": 0.05,  # m
    "range_noise": 4.0,  # A factor on the healthy noise.
    "dirty_window": 0.4,  # A factor on the light that returns.
    "unexpected_object": 4.0,  # m to a pallet.
    "walking_person": 1.2,  # m/s
}

FIELD_OF_VIEW = math.radians(270)
MIN_RANGE = 0.05  # m
MAX_RANGE = 20.0  # m
MAX_BIAS = 0.008  # m, of a healthy scanner.
NOISE_FLOOR = 0.006  # m
NOISE_PER_METRE = 0.001
EDGE_STEP = 0.3  # m between neighbouring ranges that make an edge.
MIXED_PIXEL_CHANCE = 0.4  # The probability that a beam at an edge gives a range in between.
DARK_REFLECTANCE = 0.3  # The reflectance of every seventh wall. The others have 1.
COUNTS = 100  # The intensity of a white wall at 12 m.
DUST_CHANCE = 0.001  # The probability that a beam returns from dust in the air.
#: What different drivers report for a beam that is covered.
COVERED_READINGS = (np.inf, -np.inf, 0.0, 0.12)


class SimulatedLidar:
    """A 2D scanner that rotates once in ``period`` s, so the robot moves between its rays."""

    def __init__(
        self, beams: int, period: float, unit_rng: np.random.Generator, faults: ActiveFaults
    ) -> None:
        self._period = period
        self._faults = faults
        self._angles = np.linspace(-FIELD_OF_VIEW / 2, FIELD_OF_VIEW / 2, beams)
        #: s from each ray to the end of the sweep.
        self._ages = period * (self._angles[-1] - self._angles) / (2 * math.pi)
        self._bias = unit_rng.uniform(-MAX_BIAS, MAX_BIAS)
        self._cover_angle: float | None = None  # rad: the middle of an occlusion.
        self._cover_reading = 0.0

    def scan(
        self, stamp: int, sides: Floats, pose: Floats, velocity: Floats, rng: np.random.Generator
    ) -> bytes:
        """The serialized ``LaserScan`` of the sweep that ends at ``stamp``.

        ``pose`` is the scanner's x, y and yaw at that time, and ``velocity`` holds their rates.
        """
        x, y, yaw = pose[:, None] - velocity[:, None] * self._ages
        hits = cast_rays(sides, x, y, yaw + self._angles)
        ranges = hits.ranges.clip(max=2 * MAX_RANGE)
        self._add_errors(ranges, rng)
        light = self._returning_light(ranges, hits)
        self._lose_returns(ranges, light, rng)
        if width := self._faults.size("occlusion", TOPIC, 0):
            self._cover(ranges, width, rng)
        return wire.scan(
            stamp - round(1e9 * self._ages[0]),  # A scan is stamped with its first ray.
            self._angles,
            ranges.round(3),
            intensities=np.where(np.isfinite(ranges), COUNTS * light, 0).round(),
            time_increment=float(self._ages[0] - self._ages[1]),
            scan_time=self._period,
            range_limits=(MIN_RANGE, MAX_RANGE),
        )

    def _add_errors(self, ranges: Floats, rng: np.random.Generator) -> None:
        """Mixed pixels at edges, a bias, and heavy-tailed noise that grows with range."""
        count = len(ranges)
        to_neighbour = np.roll(ranges, 1) - ranges
        is_mixed = (np.abs(to_neighbour) > EDGE_STEP) & (rng.random(count) < MIXED_PIXEL_CHANCE)
        ranges += np.where(is_mixed, rng.random(count) * to_neighbour, 0.0)
        scale = self._faults.size("range_noise", TOPIC, 1) * (
            NOISE_FLOOR + NOISE_PER_METRE * ranges
        )
        bias = self._bias + self._faults.size("range_bias", TOPIC, 0)
        ranges += bias + scale * rng.standard_t(5, count)

    def _returning_light(self, ranges: Floats, hits: RayHits) -> Floats:
        """Dark, far and slanting surfaces return less. A white wall at 12 m gives 1."""
        reflectance = np.where(hits.side % 7 == 3, DARK_REFLECTANCE, 1.0)
        through_window = self._faults.size("dirty_window", TOPIC, 1)
        return np.asarray(
            through_window * reflectance * hits.cos_incidence * (12 / ranges.clip(0.1)) ** 2
        )

    def _lose_returns(self, ranges: Floats, light: Floats, rng: np.random.Generator) -> None:
        """The less light returns, the likelier a beam is lost. A few end in dust."""
        count = len(ranges)
        healthy_chance = 0.995 * (1 - np.exp(-6 * light))
        return_chance = healthy_chance * (1 - self._faults.size("ray_dropout", TOPIC, 0))
        ranges[(rng.random(count) > return_chance) | (ranges > MAX_RANGE)] = np.inf
        is_dust = rng.random(count) < DUST_CHANCE
        ranges[is_dust] = rng.uniform(0.2, 3.0, is_dust.sum())

    def _cover(self, ranges: Floats, width: float, rng: np.random.Generator) -> None:
        """Cover a sector to one side. It stays where the first sweep's draw puts it."""
        angle = float(rng.choice([-1, 1]) * rng.uniform(0.9, 2.0))
        if self._cover_angle is None:
            self._cover_angle = angle
            self._cover_reading = float(rng.choice(COVERED_READINGS))
        ranges[np.abs(self._angles - self._cover_angle) < width / 2] = self._cover_reading
