"""A range sensor's noise, from each ray's distance to the mean of its neighbours."""

import math

import numpy as np

from gap_monitor.checks.perception import tally
from gap_monitor.checks.perception.views import View
from gap_monitor.utils.jit import Floats


def noise_by_range(view: View, smooth: Floats, sums: tally.Tally) -> dict[str, float]:
    """In m, for each band of range with enough rays. Edges and steep surfaces are left out."""
    bends, ranges = np.abs(np.diff(smooth, 2)) / math.sqrt(6), view.ranges[1:-1]
    slopes = np.abs(smooth[2:] - smooth[:-2])
    used = np.flatnonzero((bends < 0.2) & (slopes < 0.3 + 3 * view.sweep.grid.step * ranges))
    bins, found = tally.bins_of(ranges[used]), {}
    for band in np.flatnonzero(np.bincount(bins) >= 10):
        rays = used[bins == band]
        size = float(np.median(bends[rays])) / 0.6745
        sums.add(tally.NOISE, view.sectors[rays + 1], ranges[rays], np.full(len(rays), size))
        if len(rays) >= tally.LEAST_RAYS:
            found[f"noise {tally.EDGES[band]:g}"] = size
    return found
