"""How strongly a LiDAR's rays come back, against the healthy sensor at the same range.

A dirty or fogged window weakens all returns long before any is lost. Surfaces differ too, so a
change counts only if it shows in nearly all directions.
"""

import math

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
from gap_monitor.utils.jit import Flags

#: The fall of the intensities' logarithm. The least is a fall to 60%.
FADING = Threshold(min_excess=-math.log(0.6), max_margin=0.2)
#: This percentile of the rays' intensities, each over the healthy one at its range, is judged. So
#: a dark surface must fill all of the view but a tenth to pass for a fault.
BRIGHT_PERCENTILE = 90
#: s over which the median is taken, and the fewest looks in it.
WINDOW, MIN_WINDOW_LOOKS = 1.0, 3


class IntensityDetector:
    """Reports returns that have faded, and adds the intensities to the error table."""

    def __init__(self, errors: ErrorTable) -> None:
        self._errors = errors
        self._recent = SlidingWindow[float](WINDOW, MIN_WINDOW_LOOKS)

    def judge(self, look: Look, sweep: PosedSweep, returned: Flags) -> None:
        if sweep.intensities is None:
            return
        is_measured = returned & ~sweep.masked & (sweep.ranges > 0) & (sweep.intensities > 0)
        intensities, ranges = sweep.intensities[is_measured], sweep.ranges[is_measured]
        if len(ranges) < MIN_RAYS or not np.ptp(intensities):  # Many drivers send a constant.
            return
        self._errors.add(RayError.INTENSITY, sweep.sectors[is_measured], ranges, intensities)
        levels, bands, excesses = np.log(intensities), bands_of(ranges), []
        for band in np.flatnonzero(np.bincount(bands) >= MIN_RAYS).tolist():
            name, in_band = f"intensity {BAND_EDGES[band]:g}", levels[bands == band]
            look.record(name, float(np.percentile(in_band, BRIGHT_PERCENTILE)))
            if look.baseline.has(name):
                excesses.append(in_band - look.baseline.mean(name))
        if not excesses:
            return
        bright = float(np.percentile(np.concatenate(excesses), BRIGHT_PERCENTILE))
        if recent := self._recent.add(look.time, bright):
            fading = -float(np.median(recent))
            look.compared.add("weak_returns")
            if look.exceeds("faded", fading, FADING):
                share = math.exp(look.baseline.mean("faded") - fading)
                text = f"The returns of {look.topic} are {share:.0%} as strong as when healthy"
                look.report("weak_returns", text, share)
