"""With no scene: what the last sweeps saw, moved by odometry."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gap_monitor.core.jit import Floats
from gap_monitor.perception.aligning import best_step
from gap_monitor.perception.geometry import axes_of_turn, dots, lengths_of
from gap_monitor.perception.sweeps import Grid, Sweep
from gap_monitor.twin.shapes import ORIGIN, Pose

#: s for which a point that is no longer seen is still expected.
LIFE = 2.0
#: How much of the way to full trust a point gains each time that it is seen.
GAIN = 0.35
#: rad by which odometry and stamps may misplace one sweep's heading against the last.
SLIP = 0.3
#: m. A bias is reported if its step is this large, and this many times its doubt.
LEAST_STEP, CERTAINTY = 0.03, 4.0


class Recalled(NamedTuple):
    ranges: Floats
    trust: Floats  # From 0 to 1: how steadily that surface has been seen.
    points: Floats
    ages: Floats


class Memory:
    """Holds at most one point for each cell, in the frame of the last sweep."""

    def __init__(self) -> None:
        self._pose, self._time = ORIGIN, 0.0
        self._points, self._trust, self._ages = np.zeros((0, 3)), np.zeros(0), np.zeros(0)

    def recall(
        self, time: float, pose: Pose, sweep: Sweep, ranges: Floats, smear: Floats
    ) -> Recalled:
        """``smear`` is how far each cell looked to the left of its place, through motion."""
        ages, grid = self._ages + (time - self._time), sweep.grid
        points = pose.inverse().of(self._pose).placed(self._points)
        self._pose, self._time = pose, time
        kept = (ages < LIFE) & (lengths_of(points) < 0.95 * sweep.max_range)
        points, trust, ages = points[kept], self._trust[kept], ages[kept]
        slip = _slip(grid, _onto(grid, points, trust, ages, smear).ranges, ranges)
        return _onto(grid, points @ axes_of_turn(np.array([0, 0, slip])).T, trust, ages, smear)

    def update(self, grid: Grid, recalled: Recalled, directions: Floats, ranges: Floats) -> None:
        """Take the finite ``ranges``, and keep what was recalled elsewhere."""
        seen = np.isfinite(ranges)
        trust = widest(grid, recalled.trust) * agrees(grid, recalled.ranges, ranges)
        unseen = ~seen & (recalled.trust > 0)
        self._points = np.concatenate(
            [directions[seen] * ranges[seen, None], recalled.points[unseen]]
        )
        self._trust = np.concatenate([(trust + GAIN * (1 - trust))[seen], recalled.trust[unseen]])
        self._ages = np.concatenate([np.zeros(seen.sum()), recalled.ages[unseen]])


def _onto(grid: Grid, points: Floats, trust: Floats, ages: Floats, smear: Floats) -> Recalled:
    """The nearest point in each cell."""
    cells, lengths = grid.cells(points), lengths_of(points)
    cells = grid.cells(points, smear[cells])
    order = np.argsort(-lengths)
    order = order[cells[order] >= 0]
    found = Recalled(
        np.full(grid.size, np.inf),
        np.zeros(grid.size),
        np.zeros((grid.size, 3)),
        np.zeros(grid.size),
    )
    for into, values in zip(found, (lengths, trust, points, ages), strict=True):
        into[cells[order]] = values[order]
    return found


def _slip(grid: Grid, recalled: Floats, ranges: Floats) -> float:
    """The turn that lays the most recalled ranges on the measured ones."""
    reach = int(SLIP / grid.step)
    shifts = np.arange(-reach, reach + 1)[:: reach // 30 + 1]
    shifts -= shifts[np.abs(shifts).argmin()]
    cells = np.flatnonzero(np.isfinite(recalled))
    cells = cells[:: len(cells) // 300 + 1]
    rows, columns = np.divmod(cells, grid.columns)
    there = ranges[rows * grid.columns + (columns + shifts[:, None]) % grid.columns]
    fits = np.sum(1 / (1 + ((there - recalled[cells]) / 0.05) ** 2), axis=1)
    return float(
        grid.step
        * shifts[np.argmax(fits * (1 - 0.5 * grid.step * np.abs(shifts)) - 2 * (shifts != 0))]
    )


def widest(grid: Grid, values: Floats) -> Floats:
    """The largest of each cell and its neighbours, as points spread out when approached."""
    found: Floats = ndimage.maximum_filter(values.reshape(grid.rows, -1), 3).ravel()
    return found


def agrees(grid: Grid, expected: Floats, ranges: Floats) -> Floats:
    """Whether a range is that expected of its cell or of one beside it."""
    rows = np.where(np.isfinite(expected), expected, np.nan).reshape(grid.rows, -1)
    apart = np.fmin.reduce([np.abs(np.roll(rows, k, 1).ravel() - ranges) for k in range(-2, 3)])
    found: Floats = apart < 0.08 + 0.04 * ranges.clip(max=1e3)
    return found


def bias_step(grid: Grid, recalled: Recalled, directions: Floats, ranges: Floats) -> float:
    """By how much every range has changed since the last sweep; 0 unless that is certain."""
    points = (directions * np.where(np.isfinite(ranges), ranges, np.nan)[:, None]).reshape(
        grid.rows, -1, 3
    )
    reach = max(1, round(0.04 / grid.step))
    along = np.roll(points, reach, 1) - np.roll(points, -reach, 1)
    up = np.roll(points, 1, 0) - np.roll(points, -1, 0) if grid.rows > 1 else [0.0, 0.0, 1.0]
    normals, points = np.cross(along, up).reshape(-1, 3), points.reshape(-1, 3)
    normals /= (lengths_of(normals) * np.copysign(1, dots(normals, directions)) + 1e-12)[:, None]
    errors = dots(normals, points - recalled.points)
    fresh = recalled.ages == recalled.ages[recalled.trust > 0].min(initial=LIFE)
    used = np.flatnonzero(
        fresh & (recalled.trust > 0.5) & (np.abs(errors) < 0.3) & (dots(normals, directions) > 0.3)
    )
    used = used[:: len(used) // 400 + 1]
    if len(used) < 60:
        return 0.0
    step = best_step(points[used], directions[used], normals[used], errors[used], np.zeros(7))
    after = step.move.placed(points[used] - step.bias * directions[used]) - recalled.points[used]
    left = float(np.quantile(np.abs(dots(normals[used], after)), 0.75))
    return step.bias * (abs(step.bias) > max(LEAST_STEP, CERTAINTY * step.bias_doubt, 1.5 * left))
