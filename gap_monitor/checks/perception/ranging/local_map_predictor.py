"""Predicts a sweep from the previous ones when there is no scene."""

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.ranging.bias import BiasTracker
from gap_monitor.checks.perception.ranging.deskewing import PosedSweep
from gap_monitor.checks.perception.ranging.expectation import ExpectedSweep
from gap_monitor.checks.perception.ranging.local_map import LocalMap, dilate, matches_expected
from gap_monitor.config.perception import RangeSensorConfig

#: The trust above which a cell should return. One sighting gives that much, until the sensor moves.
MIN_RETURN_TRUST = 0.3


class LocalMapPredictor:
    """Predicts from a ``LocalMap``. Reports a range bias."""

    def __init__(self, sensor: RangeSensorConfig) -> None:
        self._sensor = sensor
        self._map = LocalMap()
        self._bias = BiasTracker()

    def recall(self, finding: Finding) -> None:
        if finding.rule == "range_bias":
            self._bias.recall(finding)

    def predict(self, look: Look, sweep: PosedSweep) -> ExpectedSweep:
        grid = sweep.grid
        projection = self._map.project(look.time, sweep)
        is_expected = matches_expected(grid, projection.ranges, sweep.ranges)
        unexplained = np.isfinite(sweep.ranges) & ~is_expected
        # The robot itself, and whatever suddenly covers the sensor, stay out of the map.
        is_cover = unexplained & (sweep.ranges < self._sensor.near)
        ranges = np.where(sweep.masked | is_cover, np.inf, sweep.ranges)
        has_range = np.isfinite(ranges) & (ranges > self._sensor.near)
        returns = sweep.directions[has_range] * ranges[has_range, None]
        self._bias.judge(look, returns, self._map.motion, is_planar=grid.is_planar)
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
