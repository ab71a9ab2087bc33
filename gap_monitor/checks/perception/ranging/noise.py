"""A range sensor's noise, from how far each ray is from the mean of its two neighbours."""

import math
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.common.baseline import Threshold
from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.common.window import SlidingWindow
from gap_monitor.checks.perception.ranging.deskewing import PosedSweep
from gap_monitor.checks.perception.ranging.error_table import (
    BAND_EDGES,
    MIN_RAYS,
    ErrorTable,
    RayError,
    bands_of,
)
from gap_monitor.utils.jit import Floats

#: Noise must be this many times the healthy noise to be a fault. A lower ratio would mistake more
#: rough surfaces for a fault.
MIN_NOISE_RATIO = 2.5
#: The noise ratio must also exceed the ratios that the healthy sensor showed.
NOISE_RATIO = Threshold(min_excess=0.0, max_margin=0.5)
#: m by which the noise must also grow, for it to matter.
MIN_NOISE_GROWTH = 0.008
#: The floor on the healthy noise, in m. Ranges come in steps of 1 mm, so some bands show no noise.
MIN_HEALTHY_NOISE = 0.002
#: s over which the median ratio is taken.
NOISE_WINDOW = 1.0
#: The fewest looks that the median ratio needs.
MIN_WINDOW_LOOKS = 3

#: A ray whose scaled second difference exceeds this many m is at an edge, and is left out.
MAX_DEVIATION = 0.2
#: m by which a ray's two neighbours may differ. More is an edge or a steep surface.
MAX_NEIGHBOUR_DIFFERENCE = 0.3
#: The multiple of the rays' spacing that is added to ``MAX_NEIGHBOUR_DIFFERENCE``, for slant.
MAX_DIFFERENCE_PER_SPACING = 3
#: Rays that a band of range needs in one sweep, to be added to the error table.
MIN_TALLIED_RAYS = 10
#: The median size of Gaussian noise, in sigmas.
MEDIAN_ABSOLUTE_DEVIATION = 0.6745


class _BandNoise(NamedTuple):
    ratio: float  # To the healthy noise.
    sigma: float  # m


class NoiseDetector:
    """Reports a rise in noise, and adds the noise to the error table."""

    def __init__(self, errors: ErrorTable) -> None:
        self._errors = errors
        self._recent = SlidingWindow[_BandNoise](NOISE_WINDOW, MIN_WINDOW_LOOKS)

    def judge(self, look: Look, sweep: PosedSweep, detrended: Floats) -> None:
        """Measure the noise in ``ExpectedSweep.detrended`` by range band, and report a rise."""
        bands = []
        for band, sigma in self._measure_bands(sweep, detrended).items():
            name = f"noise {BAND_EDGES[band]:g}"
            look.record(name, sigma)
            if healthy := look.baseline.mean(name):
                bands.append(_BandNoise(sigma / max(healthy, MIN_HEALTHY_NOISE), sigma))
        # A rough surface looks noisy too, so most bands must agree: the lower quartile counts.
        if len(bands) < 2:
            return
        recent = self._recent.add(look.time, sorted(bands)[len(bands) // 4])
        if not recent:
            return
        ratio, sigma = np.median(recent, axis=0).tolist()
        look.compared.add("range_noise")
        is_unusual = look.exceeds("noisier", ratio, NOISE_RATIO)
        if is_unusual and ratio > MIN_NOISE_RATIO and sigma * (1 - 1 / ratio) > MIN_NOISE_GROWTH:
            text = f"{look.topic} is {ratio:.1f} times as noisy as when healthy"
            look.report("range_noise", text, ratio)

    def _measure_bands(self, sweep: PosedSweep, detrended: Floats) -> dict[int, float]:
        """The sigma in m of each band of range that has enough rays."""
        # These arrays leave out the first cell and the last, which lack a neighbour.
        ranges, sectors = sweep.ranges[1:-1], sweep.sectors[1:-1]
        # The second difference of white noise has six times its variance.
        deviations = np.abs(np.diff(detrended, 2)) / math.sqrt(6)
        differences = np.abs(detrended[2:] - detrended[:-2])
        slant = MAX_DIFFERENCE_PER_SPACING * sweep.grid.step * ranges
        is_smooth = (deviations < MAX_DEVIATION) & (differences < MAX_NEIGHBOUR_DIFFERENCE + slant)
        smooth_rays = np.flatnonzero(is_smooth)
        bands = bands_of(ranges[smooth_rays])
        sigmas = {}
        for band in np.flatnonzero(np.bincount(bands) >= MIN_TALLIED_RAYS).tolist():
            rays = smooth_rays[bands == band]
            sigma = float(np.median(deviations[rays])) / MEDIAN_ABSOLUTE_DEVIATION
            self._errors.add(RayError.NOISE, sectors[rays], ranges[rays], np.full(len(rays), sigma))
            if len(rays) >= MIN_RAYS:
                sigmas[band] = sigma
        return sigmas
