"""With no scene: what the last sweeps saw, moved by odometry."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gap_monitor.checks.perception.aligning import best_step
from gap_monitor.checks.perception.geometry import axes_of_turn, dots, lengths_of, turn_of
from gap_monitor.checks.perception.sweeps import Grid, Sweep
from gap_monitor.twin.shapes import ORIGIN, Pose
from gap_monitor.utils.jit import Flags, Floats

#: s for which a point that is no longer seen is still expected.
LIFE = 2.0
#: How much of the way to full trust a point gains each time that it is seen.
GAIN = 0.35
#: A share of the sensor's range.
FAR = 1 / 3
#: rad.
NARROW = 0.07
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
        self._motion = 0.0  # rad and m, lately.
        self._points, self._trust, self._ages = np.zeros((0, 3)), np.zeros(0), np.zeros(0)

    def recall(
        self, time: float, pose: Pose, sweep: Sweep, ranges: Floats, smear: Floats
    ) -> Recalled:
        """``smear`` is how far each cell looked to the left of its place, through motion."""
        ages, grid = self._ages + (time - self._time), sweep.grid
        points = pose.inverse().of(self._pose).placed(self._points)
        # From elsewhere, a surface may be too slanted or too far to return.
        # And a scanner that is not quite level loses far surfaces as it turns.
        motion, lengths = self._pose.inverse().of(pose), lengths_of(points) + 1e-6
        way, turn = np.linalg.norm(motion.position), np.linalg.norm(turn_of(motion))
        self._trust *= np.exp(-way / lengths - turn * (lengths / (FAR * sweep.max_range)) ** 4)
        self._motion = self._motion * math.exp(-abs(time - self._time) / LIFE) + float(turn + way)
        self._pose, self._time = pose, time
        kept = (ages < LIFE) & (lengths < 0.95 * sweep.max_range)
        points, trust, ages = points[kept], self._trust[kept], ages[kept]
        slip = _slip(grid, _onto(grid, points, trust, ages, smear).ranges, ranges)
        return _onto(grid, points @ axes_of_turn(np.array([0, 0, slip])).T, trust, ages, smear)

    def solid(self, grid: Grid, recalled: Recalled) -> Floats:
        """The trust in each cell. In motion, narrow things and edges come and go, so get none."""
        reach = 2 * round(min(NARROW, self._motion) / 2 / grid.step) + 1
        trust = recalled.trust.reshape(grid.rows, -1)
        if reach > 1:
            trust = ndimage.maximum_filter1d(trust, 3, mode="wrap")
            trust = ndimage.minimum_filter1d(trust, reach + 2, mode="wrap")
        return trust.ravel()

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


def agrees(grid: Grid, expected: Floats, ranges: Floats) -> Flags:
    """Whether a range is that expected of its cell or of one beside it."""
    rows = np.where(np.isfinite(expected), expected, np.nan).reshape(grid.rows, -1)
    apart = np.fmin.reduce([np.abs(np.roll(rows, k, 1).ravel() - ranges) for k in range(-2, 3)])
    found: Flags = apart < 0.08 + 0.04 * ranges.clip(max=1e3)
    return found


def bias_step(grid: Grid, recalled: Recalled, directions: Floats, ranges: Floats) -> float:
    """By how much every range has changed since the last sweep; 0 unless that is certain."""
    laid = (directions * np.where(np.isfinite(ranges), ranges, np.nan)[:, None]).reshape(
        grid.rows, -1, 3
    )
    reach = max(1, round(0.04 / grid.step))
    along = np.roll(laid, reach, 1) - np.roll(laid, -reach, 1)
    up = np.roll(laid, 1, 0) - np.roll(laid, -1, 0) if grid.rows > 1 else [0.0, 0.0, 1.0]
    normals, points = np.cross(along, up).reshape(-1, 3), laid.reshape(-1, 3)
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
