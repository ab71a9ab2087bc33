"""What the last sweeps saw, moved by odometry. It stands in for a scene where there is none."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gap_monitor.checks.perception.common.geometry import rotation_vector, row_norms, yaw_matrix
from gap_monitor.checks.perception.ranging.deskewing import PosedSweep
from gap_monitor.checks.perception.ranging.grid import AngularGrid
from gap_monitor.checks.perception.scenes.base import UNLIMITED_RANGE
from gap_monitor.twin.pose import ORIGIN, Pose
from gap_monitor.utils.jit import Flags, Floats

#: How long a point that is no longer seen is still expected, in s. Over a longer time odometry
#: drifts too much.
POINT_LIFETIME = 2.0
#: The share of the sensor's range beyond which a point is dropped, as it may be out of reach.
MAX_RANGE_SHARE = 0.95
#: The share of the way to full trust that a point gains each time that it is seen.
TRUST_GAIN = 0.35
#: The share of the sensor's range beyond which a turn quickly takes a point's trust away.
FAR_RANGE_SHARE = 1 / 3
#: The narrowest feature, in rad, that is trusted while the sensor moves. Narrower things come and
#: go between its rays.
MIN_RELIABLE_WIDTH = 0.07

#: m by which a range may differ from the expected one and be of the same surface.
MATCH_TOLERANCE = 0.08
#: The share of the range that is added to ``MATCH_TOLERANCE``, as errors grow with distance.
MATCH_TOLERANCE_SHARE = 0.04
#: A range may match the expected range of a cell up to this many columns to either side.
MATCH_COLUMNS = 2

#: rad by which odometry and stamps may misplace one sweep's heading against the last.
MAX_YAW_ERROR = 0.3
#: The most yaw corrections tried to each side, which bounds the cost of a look.
MAX_YAW_CANDIDATES = 30
#: The most cells that are compared for each yaw correction.
MAX_YAW_CELLS = 300
#: m of difference in range at which a cell counts half towards a heading's score.
YAW_MATCH_SCALE = 0.05
#: The share of its score that a yaw correction loses per rad, so that of two equally good
#: corrections the smaller wins.
YAW_PENALTY_PER_RAD = 0.5
#: A yaw correction must beat the uncorrected odometry by this many matching cells.
MIN_YAW_GAIN = 2


class MapPoints(NamedTuple):
    positions: Floats  # (n, 3) in m, in the sensor's frame.
    trust: Floats  # From 0 to 1: how steadily each has been seen.
    ages: Floats  # s since each was last seen.


class MapProjection(NamedTuple):
    """The nearest point of the map in each cell. An empty cell has an infinite range, and zeros."""

    ranges: Floats
    positions: Floats
    trust: Floats
    ages: Floats


class Motion(NamedTuple):
    """Two estimates of what takes points from the last sweep's frame into the newest's."""

    corrected: Pose  # With the heading that lays the map on the sweep.
    by_odometry: Pose


class LocalMap:
    """A short-lived map of recent returns, with at most one point for each cell.

    For each sweep, call ``project`` and then ``update``.
    """

    def __init__(self) -> None:
        self._points = MapPoints(np.zeros((0, 3)), np.zeros(0), np.zeros(0))
        self._pose = ORIGIN  # Of the sensor at the last sweep, in whose frame the points are.
        self._time = 0.0  # s
        self.motion = Motion(ORIGIN, ORIGIN)
        self._recent_motion = 0.0  # The sum of rad and m, fading over ``POINT_LIFETIME``.

    def project(self, time: float, sweep: PosedSweep) -> MapProjection:
        """The map as this sweep should see it, with odometry's heading corrected by the sweep."""
        motion = sweep.pose_in_world.inverse().compose(self._pose)
        points = self._advance(time, sweep, motion)
        yaw_error = _estimate_yaw_error(sweep, _project(points, sweep).ranges)
        correction = Pose(np.zeros(3), yaw_matrix(yaw_error))
        self.motion = Motion(correction.compose(motion), motion)
        return _project(points._replace(positions=correction.transform(points.positions)), sweep)

    def _advance(self, time: float, sweep: PosedSweep, motion: Pose) -> MapPoints:
        """The points that are still expected, in the frame of the new sweep."""
        elapsed = time - self._time
        distance = np.linalg.norm(motion.position)
        angle = np.linalg.norm(rotation_vector(motion))
        positions = motion.transform(self._points.positions)
        self._pose = sweep.pose_in_world
        self._time = time
        fading = math.exp(-abs(elapsed) / POINT_LIFETIME)
        self._recent_motion = self._recent_motion * fading + float(angle + distance)

        ranges = row_norms(positions) + 1e-6  # Never zero, for the division.
        # From elsewhere, a surface may be too slanted or too far to return. And a scanner that is
        # not quite level loses far surfaces as it turns.
        parallax = distance / ranges
        tilt_loss = angle * (ranges / (FAR_RANGE_SHARE * sweep.max_range)) ** 4
        trust = self._points.trust * np.exp(-parallax - tilt_loss)
        ages = self._points.ages + elapsed
        is_alive = (ages < POINT_LIFETIME) & (ranges < MAX_RANGE_SHARE * sweep.max_range)
        return MapPoints(positions[is_alive], trust[is_alive], ages[is_alive])

    def reliable_trust(self, grid: AngularGrid, projection: MapProjection) -> Floats:
        """The trust in each cell, but none for narrow things and edges while the sensor moves."""
        half_width = round(min(MIN_RELIABLE_WIDTH, self._recent_motion) / 2 / grid.step)
        trust = projection.trust.reshape(grid.rows, -1)
        if half_width > 0:
            # Close the gaps of one cell, then erode by that one cell and the half width.
            trust = ndimage.maximum_filter1d(trust, 3, mode="wrap")
            trust = ndimage.minimum_filter1d(trust, 2 * (half_width + 1) + 1, mode="wrap")
        return trust.ravel()

    def update(self, sweep: PosedSweep, projection: MapProjection, ranges: Floats) -> None:
        """Replace the map with the finite ``ranges``, keeping the old points in other cells."""
        grid = sweep.grid
        is_seen = np.isfinite(ranges)
        is_remembered = ~is_seen & (projection.trust > 0)
        is_confirmed = matches_expected(grid, projection.ranges, ranges)
        trust = np.where(is_confirmed, dilate(grid, projection.trust), 0.0)[is_seen]
        positions = sweep.directions[is_seen] * ranges[is_seen, None]
        self._points = MapPoints(
            np.concatenate([positions, projection.positions[is_remembered]]),
            np.concatenate([trust + TRUST_GAIN * (1 - trust), projection.trust[is_remembered]]),
            np.concatenate([np.zeros(len(positions)), projection.ages[is_remembered]]),
        )


def dilate(grid: AngularGrid, values: Floats) -> Floats:
    """The maximum over each cell and its neighbours, to fill the gaps between map points.

    The gaps open because points spread apart as the sensor approaches them.
    """
    dilated: Floats = ndimage.maximum_filter(values.reshape(grid.rows, -1), 3).ravel()
    return dilated


def matches_expected(grid: AngularGrid, expected: Floats, ranges: Floats) -> Flags:
    """Whether each range is the one expected in its cell, or in a cell beside it."""
    rows = np.where(np.isfinite(expected), expected, np.nan).reshape(grid.rows, -1)
    shifts = range(-MATCH_COLUMNS, MATCH_COLUMNS + 1)
    differences = [np.abs(np.roll(rows, shift, axis=1).ravel() - ranges) for shift in shifts]
    tolerance = MATCH_TOLERANCE + MATCH_TOLERANCE_SHARE * ranges.clip(max=UNLIMITED_RANGE)
    matches: Flags = np.fmin.reduce(differences) < tolerance
    return matches


def _project(points: MapPoints, sweep: PosedSweep) -> MapProjection:
    grid = sweep.grid
    # A ray's direction depends on the sensor's yaw when that ray was measured. So find each point's
    # cell roughly, and then again with that cell's yaw offset.
    rough_cells = grid.cells_towards(points.positions)
    cells = grid.cells_towards(points.positions, sweep.yaw_offsets[rough_cells])
    ranges = row_norms(points.positions)
    order = np.argsort(-ranges)  # Furthest first, so that the nearest in a cell is written last.
    order = order[cells[order] >= 0]
    targets = cells[order]
    projection = MapProjection(
        ranges=np.full(grid.size, np.inf),
        positions=np.zeros((grid.size, 3)),
        trust=np.zeros(grid.size),
        ages=np.zeros(grid.size),
    )
    projection.ranges[targets] = ranges[order]
    projection.positions[targets] = points.positions[order]
    projection.trust[targets] = points.trust[order]
    projection.ages[targets] = points.ages[order]
    return projection


def _estimate_yaw_error(sweep: PosedSweep, expected: Floats) -> float:
    """The rotation about z, in rad, that lays the most expected ranges on the measured ones."""
    grid = sweep.grid
    max_shift = int(MAX_YAW_ERROR / grid.step)
    shifts = np.arange(-max_shift, max_shift + 1)[:: max_shift // MAX_YAW_CANDIDATES + 1]
    shifts -= shifts[np.abs(shifts).argmin()]  # So that the zero shift is a candidate.
    cells = np.flatnonzero(np.isfinite(expected))
    cells = cells[:: len(cells) // MAX_YAW_CELLS + 1]
    rows, columns = np.divmod(cells, grid.columns)
    measured = sweep.ranges[rows * grid.columns + (columns + shifts[:, None]) % grid.columns]
    scores = np.sum(1 / (1 + ((measured - expected[cells]) / YAW_MATCH_SCALE) ** 2), axis=1)
    scores *= 1 - YAW_PENALTY_PER_RAD * grid.step * np.abs(shifts)
    scores[shifts != 0] -= MIN_YAW_GAIN
    return float(grid.step * shifts[scores.argmax()])
