"""Predicts a sweep from the previous ones when there is no scene, and finds steps in range bias."""

import numpy as np

from gap_monitor.checks.perception.common.geometry import row_dots, row_norms
from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.ranging.deskewing import PosedSweep
from gap_monitor.checks.perception.ranging.expectation import MIN_RANGE_BIAS, ExpectedSweep
from gap_monitor.checks.perception.ranging.grid import AngularGrid
from gap_monitor.checks.perception.ranging.local_map import (
    POINT_LIFETIME,
    LocalMap,
    MapProjection,
    dilate,
    matches_expected,
)
from gap_monitor.checks.perception.ranging.registration import PRIOR_SIGMAS, icp_step
from gap_monitor.config.perception import RangeSensorConfig
from gap_monitor.utils.jit import Floats

#: The trust above which a cell should return. One sighting gives that much, until the sensor moves.
MIN_RETURN_TRUST = 0.3

#: s for which a step in the bias is reported. With no scene, nothing shows that it is still there.
BIAS_STEP_LIFETIME = 30.0
#: The smallest step in bias that counts, in m. A smaller one would mistake more errors of the fit
#: for a fault.
MIN_BIAS_STEP = 0.03
#: A step in bias must also be this many times its own standard deviation.
MIN_STEP_SIGMAS = 4.0
#: A step in bias must also be this many times the fit's residual, or else the surfaces themselves
#: have moved.
MIN_STEP_OVER_RESIDUAL = 1.5
#: The quantile of the absolute residuals that ``MIN_STEP_OVER_RESIDUAL`` applies to.
RESIDUAL_QUANTILE = 0.75

#: The trust above which a point is fitted. It takes two sightings.
MIN_FIT_TRUST = 0.5
#: A return more than this many m from its map point's surface has hit something else, and is not
#: fitted.
MAX_FIT_RESIDUAL = 0.3
#: The cosine of incidence below which a ray grazes its surface, and is not fitted.
MIN_FIT_COSINE = 0.3
#: Rays that a fit needs, to tell a bias from motion.
MIN_FIT_RAYS = 60
#: Rays that are fitted, at most, which bounds the cost of a look.
MAX_FIT_RAYS = 400
#: A surface's normal is estimated over this many rad to each side. A wider span has less noise, but
#: blurs corners.
NORMAL_HALF_WIDTH = 0.04


class LocalMapPredictor:
    """Predicts from a ``LocalMap``. Reports a sudden change in all ranges."""

    def __init__(self, sensor: RangeSensorConfig) -> None:
        self._sensor = sensor
        self._map = LocalMap()
        self._bias = 0.0  # m: the sum of the recent steps.
        self._last_step_time = 0.0  # s

    def predict(self, look: Look, sweep: PosedSweep) -> ExpectedSweep:
        grid = sweep.grid
        projection = self._map.project(look.time, sweep)
        is_expected = matches_expected(grid, projection.ranges, sweep.ranges)
        unexplained = np.isfinite(sweep.ranges) & ~is_expected
        # The robot itself, and whatever suddenly covers the sensor, stay out of the map.
        is_cover = unexplained & (sweep.ranges < self._sensor.near)
        ranges = np.where(sweep.masked | is_cover, np.inf, sweep.ranges)
        self._judge_bias(look, _estimate_bias_step(sweep, projection, ranges))
        self._map.update(sweep, projection, ranges)
        detrended = np.full(grid.size, np.nan)
        if grid.is_planar:  # Only in a 2D scan do the ranges vary smoothly enough as they are.
            np.copyto(detrended, ranges, where=np.isfinite(ranges))
        return ExpectedSweep(
            ranges=projection.ranges,
            should_return=dilate(grid, projection.trust) > MIN_RETURN_TRUST,
            confidence=self._map.reliable_trust(grid, projection),
            unexplained=unexplained,
            detrended=detrended,
        )

    def _judge_bias(self, look: Look, step: float | None) -> None:
        """Add ``step`` to the recent bias, and report a large sum. A step back ends the alert."""
        is_recent = look.time - self._last_step_time < BIAS_STEP_LIFETIME
        if step is not None:
            self._bias = self._bias + step if is_recent else step
            self._last_step_time = look.time
            is_recent = True
        if is_recent and abs(self._bias) > MIN_RANGE_BIAS:
            text = f"The ranges on {look.topic} leapt by {100 * self._bias:+.1f} cm"
            look.report("range_bias", text, self._bias, "m")


def _estimate_bias_step(
    sweep: PosedSweep, projection: MapProjection, ranges: Floats
) -> float | None:
    """The m by which all ranges have grown since the last sweep; None unless that is certain."""
    directions = sweep.directions
    points = directions * np.where(np.isfinite(ranges), ranges, np.nan)[:, None]
    normals = _surface_normals(sweep.grid, points, directions)
    residuals = row_dots(normals, points - projection.positions)
    newest_age = projection.ages[projection.trust > 0].min(initial=POINT_LIFETIME)
    fitted = np.flatnonzero(
        (projection.ages == newest_age)
        & (projection.trust > MIN_FIT_TRUST)
        & (np.abs(residuals) < MAX_FIT_RESIDUAL)
        & (row_dots(normals, directions) > MIN_FIT_COSINE)
    )
    fitted = fitted[:: len(fitted) // MAX_FIT_RAYS + 1]
    if len(fitted) < MIN_FIT_RAYS:
        return None
    points, directions, normals = points[fitted], directions[fitted], normals[fitted]
    step = icp_step(points, directions, normals, residuals[fitted], np.zeros_like(PRIOR_SIGMAS))
    offsets = step.motion.transform(points - step.bias * directions) - projection.positions[fitted]
    unexplained = float(np.quantile(np.abs(row_dots(normals, offsets)), RESIDUAL_QUANTILE))
    min_step = max(
        MIN_BIAS_STEP, MIN_STEP_SIGMAS * step.bias_sigma, MIN_STEP_OVER_RESIDUAL * unexplained
    )
    return step.bias if abs(step.bias) > min_step else None


def _surface_normals(grid: AngularGrid, points: Floats, directions: Floats) -> Floats:
    """Each point's unit normal from its neighbours, pointing away from the sensor.

    The surfaces in a 2D scan are taken to be upright walls.
    """
    laid_out = points.reshape(grid.rows, -1, 3)
    shift = max(1, round(NORMAL_HALF_WIDTH / grid.step))
    across = np.roll(laid_out, shift, axis=1) - np.roll(laid_out, -shift, axis=1)
    if grid.is_planar:
        upward = np.array([0.0, 0.0, 1.0])
    else:
        upward = np.roll(laid_out, 1, axis=0) - np.roll(laid_out, -1, axis=0)
    normals: Floats = np.cross(across, upward).reshape(-1, 3)
    signed_lengths = row_norms(normals) * np.copysign(1, row_dots(normals, directions))
    normals /= (signed_lengths + 1e-12)[:, None]  # Avoids division by zero.
    return normals
