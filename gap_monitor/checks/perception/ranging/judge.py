"""The judge of one range sensor."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.perception.common.baseline import LearningSettings, StoredSensorBaseline
from gap_monitor.checks.perception.common.geometry import rotation_vector
from gap_monitor.checks.perception.common.judge import Look, SensorJudge
from gap_monitor.checks.perception.common.timing import Capture, FreezeDetector, LatencyDetector
from gap_monitor.checks.perception.common.white_noise import WhiteNoiseDetector, is_noise_sweep
from gap_monitor.checks.perception.ranging.cell_baseline import CellBaseline, StoredCellBaseline
from gap_monitor.checks.perception.ranging.deskewing import PosedSweep
from gap_monitor.checks.perception.ranging.dropout import DropoutDetector
from gap_monitor.checks.perception.ranging.error_table import ErrorSummary, ErrorTable
from gap_monitor.checks.perception.ranging.expectation import ExpectedSweep
from gap_monitor.checks.perception.ranging.grid import AngularGrid, describe_arc
from gap_monitor.checks.perception.ranging.intensity import IntensityDetector
from gap_monitor.checks.perception.ranging.local_map_predictor import LocalMapPredictor
from gap_monitor.checks.perception.ranging.noise import NoiseDetector
from gap_monitor.checks.perception.ranging.occlusion import (
    MIN_OCCLUSION_WIDTH,
    CoverDetector,
    OcclusionDetector,
    SilenceTracker,
)
from gap_monitor.checks.perception.ranging.scene_predictor import ScenePredictor, SceneSummary
from gap_monitor.checks.perception.scenes.base import Scene
from gap_monitor.config.perception import PerceptionConfig, RangeSensorConfig
from gap_monitor.twin.pose import Pose
from gap_monitor.utils.jit import Flags, Floats
from gap_monitor.utils.json_types import JsonObject

#: A sweep with fewer returns than this, beyond the sensor's ``near``, shows nothing.
MIN_RETURNS = 4


class MarkerPoints(NamedTuple):
    """Points of shape (n, 3) for rviz, in the robot's ``frame``."""

    missing: Floats  # Where returns should have been.
    unexpected: Floats


@dataclass(frozen=True)
class RangeSummary:
    looks: int
    errors: ErrorSummary
    scene: SceneSummary | None

    def to_json(self) -> JsonObject:
        return {
            "looks": self.looks,
            "against": "scene" if self.scene else "last sweeps",
            **self.errors.to_json(),
            **(self.scene.to_json() if self.scene else {}),
        }


class StoredRangeBaseline(StoredSensorBaseline):
    """A range sensor's entry in a baseline file."""

    cells: StoredCellBaseline


class _PerCell(NamedTuple):
    """The components that keep state for each cell, and so are rebuilt when the grid changes."""

    baseline: CellBaseline
    cover: CoverDetector
    silence: SilenceTracker


class RangeJudge(SensorJudge):
    """Predicts each sweep, and runs the detectors of occlusion, dropout, noise and intensity."""

    BENIGN_RULES = ("unexpected_object", "standing_range_bias", "blind_sector", "misplaced")

    def __init__(
        self,
        sensor: RangeSensorConfig,
        settings: PerceptionConfig,
        scene: Scene | None,
        learning: LearningSettings,
    ) -> None:
        super().__init__(sensor.topic, learning)
        self._sensor = sensor
        self._has_scene = scene is not None
        self._errors = ErrorTable()
        self._predictor: ScenePredictor | LocalMapPredictor
        if scene is None:
            self._predictor = LocalMapPredictor(sensor)
        else:
            self._predictor = ScenePredictor(scene, sensor, settings, self._errors)
        self._occlusion = OcclusionDetector(has_scene=self._has_scene)
        self._dropout = DropoutDetector(self._errors, has_scene=self._has_scene)
        self._noise = NoiseDetector(self._errors)
        self._intensity = IntensityDetector(self._errors)
        self._freeze = FreezeDetector(must_show_noise=True)
        self._white_noise = WhiteNoiseDetector()
        self._latency = LatencyDetector()
        self._cells: _PerCell | None = None
        self._last_pose: Pose | None = None
        self.marker_points = MarkerPoints(np.zeros((0, 3)), np.zeros((0, 3)))

    @property
    def grid(self) -> AngularGrid | None:
        """The grid of the last sweep, or else of the stored baseline; None before either."""
        return self._cells.baseline.grid if self._cells else None

    def _recall(self, finding: Finding) -> None:
        match finding.rule:
            case "occlusion" | "blind_sector":
                self._occlusion.recall(finding.rule)
            case "ray_dropout":
                self._dropout.recall()
            case "frozen_frame":
                self._freeze.recall()
            case "late_frame":
                self._latency.recall(finding.estimate)
            case _:
                self._predictor.recall(finding)

    def look_at(self, time: float, sweep: PosedSweep, capture: Capture) -> None:
        """Judge a sweep that was taken at ``time``, in s."""
        look = self._begin_look(time)
        if self._cells is None or self.grid != sweep.grid:
            self._cells = self._per_cell(CellBaseline(sweep.grid))
            self._occlusion.change_grid()
        is_return = np.isfinite(sweep.ranges) & (sweep.ranges > self._sensor.near) & ~sweep.masked
        is_blank = bool(is_return.sum() < MIN_RETURNS)
        if is_blank:
            look.is_new = False
            look.note_blind(self.topic, "it sees nothing")
        ranges = np.where(is_return, sweep.ranges, np.nan).reshape(sweep.grid.rows, -1)
        is_stale = self._freeze.judge(look, capture, is_blank=is_blank)
        if not (is_stale or self._white_noise.judge(look, is_noise_sweep(ranges))):
            self._latency.judge(look, capture)
            self._judge_sweep(look, sweep, self._cells, is_blank=is_blank)
        self._end_look(look)

    def _judge_sweep(
        self, look: Look, sweep: PosedSweep, cells: _PerCell, *, is_blank: bool
    ) -> None:
        baseline, cover, silence = cells
        expected = self._predict(look, sweep, occluded=silence.latched != 0)

        yaw_change = self._advance_pose(sweep.pose_in_world)
        covered = cover.step(sweep, expected.unexplained, yaw_change)
        returned = np.isfinite(sweep.ranges) & ~covered
        silence.update(returned, look.duration, yaw_change)
        is_learning = self.baseline.is_learning and self.is_sound and look.is_new
        baseline.update(returned, sweep.counts, is_learning=is_learning)

        self._occlusion.judge(
            look,
            sweep,
            silence,
            confidence=expected.confidence,
            covered=covered,
            sees=returned & ~cover.may_ride,
            is_blind=baseline.is_blind,
            is_blank=is_blank,
        )
        has_lost_rays = np.isnan(sweep.counts) & ~baseline.is_blind
        if sweep.grid.is_planar and has_lost_rays.sum() * sweep.grid.step > MIN_OCCLUSION_WIDTH:
            arc = describe_arc(*sweep.grid.azimuth_span(has_lost_rays))
            look.note_blind(f"{self.topic} {arc}", "its scans no longer have rays there")
        in_view = ~(sweep.masked | baseline.is_blind)
        unobstructed = in_view & ~covered & (silence.latched == 0)
        self._dropout.judge(look, sweep, expected, unobstructed, baseline.fill_ratios(sweep.counts))
        self._noise.judge(look, sweep, np.where(returned, expected.detrended, np.nan))
        self._intensity.judge(look, sweep, returned)
        self.marker_points = self._marker_points(sweep, expected, in_view, covered)

    def _per_cell(self, baseline: CellBaseline) -> _PerCell:
        cover = CoverDetector(baseline.grid, self._sensor.near, has_scene=self._has_scene)
        return _PerCell(baseline, cover, SilenceTracker(baseline.grid))

    def _predict(self, look: Look, sweep: PosedSweep, occluded: Flags) -> ExpectedSweep:
        if isinstance(self._predictor, ScenePredictor):
            return self._predictor.predict(look, sweep, occluded)
        return self._predictor.predict(look, sweep)

    def _advance_pose(self, pose: Pose) -> float:
        """Store the sensor's pose, and return its yaw change since the last sweep, in rad."""
        last_pose = self._last_pose
        self._last_pose = pose
        if last_pose is None:
            return 0.0
        return float(rotation_vector(last_pose.inverse().compose(pose))[2])

    def _marker_points(
        self, sweep: PosedSweep, expected: ExpectedSweep, in_view: Flags, covered: Flags
    ) -> MarkerPoints:
        is_due = expected.should_return & in_view & np.isfinite(expected.ranges)
        missing = is_due & np.isinf(sweep.ranges)
        unexpected = covered
        if self._has_scene:  # Without a scene, all that comes into view is unexplained.
            unexpected = covered | (expected.unexplained & ~sweep.masked)
        pose, directions = sweep.pose_for_markers, sweep.directions
        return MarkerPoints(
            missing=pose.transform(directions[missing] * expected.ranges[missing, None]),
            unexpected=pose.transform(directions[unexpected] * sweep.ranges[unexpected, None]),
        )

    def summary(self) -> RangeSummary:
        predictor = self._predictor
        scene = predictor.summary() if isinstance(predictor, ScenePredictor) else None
        return RangeSummary(self.looks, self._errors.summary(), scene)

    def baseline_json(self) -> JsonObject:
        cells = self._cells.baseline.to_json() if self._cells else None
        return self.baseline.to_json() | {"cells": cells}

    def restore_baseline(self, entry: JsonObject, *, is_final: bool) -> None:
        stored = StoredRangeBaseline.model_validate(entry)
        self.baseline.restore(stored, is_final=is_final)
        self._cells = self._per_cell(CellBaseline.restore(stored.cells))
