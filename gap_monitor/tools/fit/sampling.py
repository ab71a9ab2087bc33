"""Which parts of the logs are held out, and which of the rest are fitted on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gap_monitor.tools.fit.shooting import Segment
from gap_monitor.tools.fit.stretches import Stretch, Track, rms
from gap_monitor.twin.residuals import HOLD_RESIDUAL, RESIDUAL
from gap_monitor.twin.robot import Robot

Mask = NDArray[np.bool_]
#: Horizons in a block, and one block in how many is held out.
BLOCK, HELD = 20, 5
#: A segment at rest is chosen this often, against one with its stretch's mean motion.
AT_REST = 0.3
#: An object moves if it does so by this many times what it does on its quieter ticks.
STIRRED = 15.0


def held_out(stretches: Sequence[Stretch]) -> list[Mask]:
    """For each tick of each stretch, whether the horizon that ends there is kept from the fit."""
    masks, blocks = [], 0
    for stretch in stretches:
        own = blocks + np.maximum(np.arange(len(stretch.ticks)) - 2, 0) // BLOCK
        masks.append(own % HELD == HELD // 2)
        blocks = int(own[-1]) + 1
    return masks


def choose(
    tracks: Sequence[Track], held: Sequence[Mask], horizons: int, most: int
) -> list[Segment]:
    """Segments that do not overlap, spread over the logs, and more of them where things move."""
    segments, weights = [], []
    for s, (track, mask) in enumerate(zip(tracks, held, strict=True)):
        changes = np.abs(track.comparisons[:, HOLD_RESIDUAL])
        moving = np.nansum(np.minimum(changes / (rms(changes) + 1e-12), 3), axis=1)
        moving /= moving.mean() + 1e-12
        known, first = ~np.isnan(track.states[:, 0]), 0
        while first + horizons < len(known):
            own = slice(first + 1, first + 1 + horizons)
            if known[first] and known[own].mean() > 0.7 and not mask[own].any():
                segments.append(Segment(s, first))
                weights.append(AT_REST + moving[own].mean())
                first += horizons - 1
            first += 1
    if len(segments) <= most:
        return segments
    ends = np.cumsum(weights)
    picked = ends.searchsorted((np.arange(most) + 0.5) / most * ends[-1])
    return [segments[i] for i in np.unique(picked)]


def disturbed(robot: Robot, tracks: Sequence[Track]) -> list[Mask]:
    """Ticks near a contact, or at which an object moves or fails to: the robot may hold it."""
    parts = [name.rpartition("/")[0] for name in robot.layout.state]
    objects = [part not in (*robot.layout.joints, "base", "battery") for part in parts]
    sizes = [
        np.nan_to_num(np.abs(t.comparisons[:, [RESIDUAL, HOLD_RESIDUAL]][..., objects]))
        for t in tracks
    ]
    still = STIRRED * np.percentile(np.concatenate(sizes), 25, axis=0) + 1e-3
    stirred = [
        t.touching | (own > still).any(axis=(1, 2)) for t, own in zip(tracks, sizes, strict=True)
    ]
    return [np.convolve(own, np.ones(3), "same") > 0 for own in stirred]
