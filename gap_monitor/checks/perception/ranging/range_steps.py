"""Finds a step in all of a sensor's ranges, by fitting each sweep to one shortly before it.

The fit is point-to-plane ICP, with the parameters of ``registration``: the error of odometry, and
the step in place of the bias.
"""

import math
from collections import deque
from statistics import median
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.common.geometry import rotation_matrix, row_dots, row_norms
from gap_monitor.checks.perception.ranging.expectation import MIN_RANGE_BIAS
from gap_monitor.checks.perception.ranging.local_map import Motion
from gap_monitor.checks.perception.ranging.registration import PRIOR_SIGMAS
from gap_monitor.twin.pose import Pose
from gap_monitor.utils.jit import Floats

#: A sweep is fitted to the one this many looks before it. So a step shows in this many fits, no two
#: of which share a sweep, and a single bad sweep is outvoted.
LAG = 6
#: The fits that must show a step, out of ``LAG``.
MIN_VOTES = 4
#: The fits that must show a step of twice ``MIN_STEP``, which errors of the fit do not reach.
MIN_VOTES_FOR_LARGE = 3
#: A fit shows a step if it finds more than this many m. On a real scanner that moves along a single
#: wall, several fits in a row can err by 3 cm.
MIN_STEP = 1.5 * MIN_RANGE_BIAS
#: The step must also be this many of the fit's standard deviations. They are many, because the
#: errors of a real scan are not independent.
MIN_VOTE_SIGMAS = 4.0

#: m. Returns in one cube of this side are averaged, so that noise does not hide a surface's slant.
VOXEL = 0.04
#: The most points that are kept of a sweep, which bounds the cost of a look.
MAX_POINTS = 600
#: The most points that are fitted, for the same reason.
MAX_FITTED_POINTS = 140
#: The fewest points on known surfaces that can tell a step from motion.
MIN_FITTED_POINTS = 12
#: The points from which the surface at one of them is estimated, in a 2D scan.
PLANAR_NEIGHBOURS = 5
#: The same, for any other sensor.
SPATIAL_NEIGHBOURS = 10
#: Neighbours form a surface if they are at most this thick for their width.
MAX_THICKNESS_RATIO = 0.4
#: m of error that a point has even on a perfectly smooth surface.
MIN_POINT_SIGMA = 0.005
#: The scale of the Geman-McClure loss, in m, in each iteration. It ends at the points' own noise.
LOSS_SCALES = (0.3, 0.15, 0.06, 0.02, 0.0)
#: The scale of the loss is no less than this many of a point's sigmas.
LOSS_SIGMAS = 3.0
#: The share of the points that must end on their surfaces, or else the surfaces have moved.
MIN_INLIER_SHARE = 0.6

_STEP = 6  # The step's place among the parameters.


class _Fit(NamedTuple):
    step: float  # m by which the ranges have grown.
    sigma: float  # m


class _Surfels(NamedTuple):
    """Points, each with the surface around it."""

    points: Floats  # (n, 3)
    normals: Floats  # (n, 3)
    sigmas: Floats  # m of error across the surface, between two sweeps.
    radii: Floats  # m within which the surface is known.


class StepDetector:
    """Keeps the last sweeps, moved along with the sensor, and the fits between them."""

    def __init__(self) -> None:
        #: Each sweep's points, moved by each estimate in ``Motion``.
        self._earlier: list[list[Floats]] = []
        self._fits: deque[_Fit | None] = deque(maxlen=LAG)

    @property
    def smallest_step(self) -> float:
        """The smallest step that the recent fits could have shown, in m; infinite for none."""
        sigmas = sorted(fit.sigma for fit in self._fits if fit)
        if len(sigmas) < MIN_VOTES:
            return math.inf
        return max(MIN_STEP, MIN_VOTE_SIGMAS * sigmas[MIN_VOTES - 1])

    def step(self, points: Floats, motion: Motion, *, is_planar: bool) -> float | None:
        """The m by which all ranges have just grown; None unless that is certain.

        ``points`` are a sweep's (n, 3) returns.
        """
        earlier = self._earlier = [list(map(Pose.transform, motion, old)) for old in self._earlier]
        points = _thinned(points)
        if len(points) < MIN_FITTED_POINTS:
            self._fits.append(None)
            return None
        earlier.append([points, points])
        if len(earlier) <= LAG:
            return None
        surfels, (corrected, by_odometry) = _surfels(points, is_planar), earlier.pop(0)
        # A step makes the sweep unlike the local map, and so can spoil the heading's correction.
        self._fits.append(_fit(surfels, corrected) or _fit(surfels, by_odometry))
        step = _agreed_step([fit for fit in self._fits if fit])
        if step is not None:  # So that it counts once, keep only sweeps that are surely after it.
            self._fits.clear()
            del earlier[:-MIN_VOTES_FOR_LARGE]
        return step


def _agreed_step(fits: list[_Fit]) -> float | None:
    for sign in (1, -1):
        votes = [
            step for step, sigma in fits if sign * step > max(MIN_STEP, MIN_VOTE_SIGMAS * sigma)
        ]
        large_votes = sum(abs(step) > 2 * MIN_STEP for step in votes)
        if len(votes) >= MIN_VOTES or large_votes >= MIN_VOTES_FOR_LARGE:
            return median(votes)
    return None


def _thinned(points: Floats) -> Floats:
    """The mean of the points in each voxel."""
    # Three coordinates of up to 20 bits, which is 20 km to each side, in one key.
    keys = np.floor(points / VOXEL).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    _, voxels, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(voxels, coordinate) for coordinate in points.T])
    means: Floats = sums / counts[:, None]
    return means[:: len(means) // MAX_POINTS + 1]


def _closeness(points: Floats, others: Floats) -> Floats:
    """(points, others): in each row, the nearer one of ``others`` is, the larger its entry.

    A k-d tree is no faster for so few points, and ``scipy.spatial`` is too heavy for the robot.
    """
    closeness: Floats = points @ others.T
    closeness -= row_dots(others, others) / 2
    return closeness


def _surfels(cloud: Floats, is_planar: bool) -> _Surfels:
    """A sample of the points that lie on a surface, by the principal axes of their neighbours."""
    axes, count = (2, PLANAR_NEIGHBOURS) if is_planar else (3, SPATIAL_NEIGHBOURS)
    points = cloud[:: len(cloud) // MAX_FITTED_POINTS + 1]
    nearest = np.argpartition(_closeness(points, cloud), -count)[:, -count:]
    offsets = (cloud[nearest] - points[:, None])[..., :axes]
    centred = offsets - offsets.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(centred.swapaxes(1, 2) @ centred / (count - axes))
    normals = np.zeros_like(points)
    normals[:, :axes] = directions[:, :, 0]
    sigmas = np.sqrt(2 * variances[:, 0] + MIN_POINT_SIGMA**2)
    radii = np.linalg.norm(offsets, axis=2).max(axis=1)
    is_flat = variances[:, 0] < MAX_THICKNESS_RATIO**2 * variances[:, 1]
    return _Surfels(points[is_flat], normals[is_flat], sigmas[is_flat], radii[is_flat])


def _fit(surfels: _Surfels, earlier: Floats) -> _Fit | None:
    """The step that lays the surfels on the earlier points; None if none does."""
    points, normals, sigmas, radii = surfels
    if len(points) < MIN_FITTED_POINTS:
        return None
    directions = points / (row_norms(points)[:, None] + 1e-9)  # Avoids division by zero.
    by_step = -row_dots(normals, directions)
    jacobian = np.column_stack([normals, np.cross(points, normals), by_step])
    prior_information = np.diag(PRIOR_SIGMAS**-2.0)
    estimate = np.zeros(len(prior_information))
    for scale in LOSS_SCALES:
        rotation = rotation_matrix(estimate[3:_STEP])
        moved = (points - estimate[_STEP] * directions) @ rotation.T + estimate[:3]
        offsets = moved - earlier[_closeness(moved, earlier).argmax(axis=1)]
        residuals = row_dots(normals @ rotation.T, offsets)
        is_matched = row_norms(offsets) < radii + 2 * scale
        ratios = residuals / np.maximum(scale, LOSS_SIGMAS * sigmas)
        weights = is_matched / (sigmas**2 + (scale / LOSS_SIGMAS) ** 2) / (1 + ratios**2) ** 2
        information = prior_information + (jacobian.T * weights) @ jacobian
        gradient = (weights * residuals) @ jacobian + prior_information @ estimate
        estimate -= np.linalg.solve(information, gradient)
    inliers = int(np.sum(is_matched & (np.abs(ratios) < 1)))
    if inliers < max(MIN_FITTED_POINTS, MIN_INLIER_SHARE * len(points)):
        return None
    return _Fit(float(estimate[_STEP]), math.sqrt(np.linalg.inv(information)[_STEP, _STEP]))
