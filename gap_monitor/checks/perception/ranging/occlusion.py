"""Parts of a range sensor's view that are covered, or give nothing although they should."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gap_monitor.checks.perception.common.baseline import Threshold
from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.common.window import SlidingWindow
from gap_monitor.checks.perception.ranging.deskewing import PosedSweep
from gap_monitor.checks.perception.ranging.grid import CLOUD_GRID, AngularGrid, describe_arc
from gap_monitor.utils.jit import Flags, Floats

#: The narrowest vanished surface that is an occlusion, in rad (about 13 degrees). A smaller width
#: would mistake more poor reflectors for a fault.
MIN_OCCLUSION_WIDTH = 0.22
#: The threshold on the vanished width, in rad above what the healthy sensor loses.
OCCLUSION = Threshold(min_excess=MIN_OCCLUSION_WIDTH, max_margin=MIN_OCCLUSION_WIDTH / 4)
#: The threshold for a 2D scan with no scene. It is higher, because earlier sweeps predict less
#: well: one table leg can hide a wall.
PLANAR_OCCLUSION = OCCLUSION._replace(min_excess=1.3 * MIN_OCCLUSION_WIDTH)
#: rad. An occlusion is gone once no wider patch of its cells has still to see anything.
MAX_SUSPECT_WIDTH = MIN_OCCLUSION_WIDTH / 2
#: s without a return that make a cell silent. Random dropout seldom lasts so long.
MIN_SILENCE = 0.45
#: s for which a surface must stay vanished. The narrowest width in that time counts.
OCCLUSION_WINDOW = 0.65
#: The fewest looks that ``OCCLUSION_WINDOW`` must hold.
MIN_WINDOW_LOOKS = 3
#: A patch is called covered, and not empty, if more than this share of it has covering returns.
MIN_COVERED_SHARE = 0.3
#: The arc that is reported has the cells with more than this share of the patch's top confidence.
MIN_REPORTED_CONFIDENCE = 1 / 8

#: m by which a range may change and count as the same, for noise.
STEADY_TOLERANCE = 0.02
#: The share of the range that is added to ``STEADY_TOLERANCE``.
STEADY_TOLERANCE_SHARE = 0.03
#: A return that the scene lacks, and that keeps its range while the sensor turns by this many rad,
#: comes from something that rides with the sensor.
RIDING_YAW = 0.4
#: Replaces ``RIDING_YAW`` if there is no scene. It applies to any near return, so it demands more
#: evidence.
RIDING_YAW_WITHOUT_SCENE = 1.5
#: ``RIDING_YAW_WITHOUT_SCENE`` applies only to returns nearer than this many m.
MAX_RIDING_RANGE = 1

#: A turn of this many rad should bring the surfaces beside a gap in a 2D scan into that gap.
GAP_YAW = 2.0
#: rad on each side of a gap that are its flanks.
FLANK_WIDTH = 0.3
#: The return rate that both flanks must exceed, or else the sensor may be in open space.
MIN_FLANK_RETURN_RATE = 0.2
#: s over which a cell's return rate is averaged.
RETURN_RATE_TIME_CONSTANT = 1.5


class _SilentPatch(NamedTuple):
    width: float  # rad of surface that have vanished in it.
    confidence: Floats  # For each cell, the confidence that it should return; 0 outside the patch.


class CoverDetector:
    """Finds returns from something on the sensor, or on the robot and not masked.

    Such a return appears right at the sensor, or keeps its range while the sensor turns.
    """

    def __init__(self, grid: AngularGrid, near: float, *, has_scene: bool) -> None:
        self._near = near  # m
        self._has_scene = has_scene
        self._steady_ranges = np.zeros(grid.size)
        self._steady_yaw = np.zeros(grid.size)  # rad turned since each range last changed.
        self._outlasted = np.zeros(
            grid.size
        )  # The furthest of that, so a turn back undoes nothing.
        #: Cells with a return that may ride with the sensor, as no turn has yet shown otherwise.
        self.may_ride = np.ones(grid.size, bool)

    def step(self, sweep: PosedSweep, unexplained: Flags, yaw_change: float) -> Flags:
        """The covered cells. ``yaw_change`` is the rad turned since the sweep before."""
        ranges = sweep.ranges
        tolerance = STEADY_TOLERANCE + STEADY_TOLERANCE_SHARE * self._steady_ranges
        is_steady = np.abs(ranges - self._steady_ranges) < tolerance
        has_changed = ~is_steady & (self._steady_ranges > 0)
        new_ranges = np.where(np.isfinite(ranges), ranges, np.nan)
        self._steady_ranges = np.where(is_steady, self._steady_ranges, new_ranges)
        self._steady_yaw = np.where(is_steady, self._steady_yaw + yaw_change, 0.0)

        outlasted = np.where(is_steady, np.maximum(self._outlasted, np.abs(self._steady_yaw)), 0.0)
        self._outlasted = outlasted
        could_ride = unexplained if self._has_scene else ranges < MAX_RIDING_RANGE
        self.may_ride &= (could_ride & ~has_changed) | np.isinf(ranges)
        covered: Flags = unexplained & (ranges <= self._near)
        if self._has_scene:
            covered |= unexplained & (outlasted > RIDING_YAW)
        elif sweep.grid.is_planar:  # Any other sensor sees the floor, which keeps its range too.
            covered |= (outlasted > RIDING_YAW_WITHOUT_SCENE) & (ranges < MAX_RIDING_RANGE)
        return covered & ~sweep.masked


class SilenceTracker:
    """For how long, and through how much of a turn, each cell has given no return."""

    def __init__(self, grid: AngularGrid) -> None:
        self._grid = grid
        self._silent_time = np.zeros(grid.size)  # s
        self._silent_yaw = np.zeros(grid.size)  # rad
        self._return_rate = np.zeros(grid.size)
        #: The confidence of each cell that is under an occlusion alert, and 0 elsewhere. It is held
        #: until the cell returns, because the local map forgets what the cell should see.
        self.latched = np.zeros(grid.size)

    def update(self, returned: Flags, duration: float, yaw_change: float) -> None:
        self._silent_time = np.where(returned, 0.0, self._silent_time + duration)
        self._silent_yaw = np.where(returned, 0.0, self._silent_yaw + yaw_change)
        gain = 1 - math.exp(-duration / RETURN_RATE_TIME_CONSTANT)
        self._return_rate += (returned - self._return_rate) * gain
        self.latched = np.where(returned, 0.0, self.latched)

    def unfilled_gap_confidence(self) -> Floats:
        """The confidence that each cell should return, for gaps that a turn has not filled.

        For a cell in such a gap of a 2D scan, it is the lower return rate of the gap's two flanks.
        All other cells have 0.
        """
        grid = self._grid
        confidence = np.zeros(grid.size)
        is_unfilled = np.abs(self._silent_yaw) > GAP_YAW
        if not (grid.is_planar and is_unfilled.any()):
            return confidence
        flank = np.arange(max(2, round(FLANK_WIDTH / grid.step)))
        seam = int(is_unfilled.argmin()) if grid.is_full_circle else 0  # Not inside a gap.
        labels, _ = ndimage.label(np.roll(is_unfilled, -seam))
        for (gap,) in ndimage.find_objects(labels):
            start, stop = gap.start + seam, gap.stop + seam
            has_flanks = grid.is_full_circle or len(flank) <= start <= stop <= grid.size - len(
                flank
            )
            rate_before = self._return_rate[(start - 1 - flank) % grid.size].mean()
            rate_after = self._return_rate[(stop + flank) % grid.size].mean()
            rate = min(rate_before, rate_after)
            if has_flanks and rate > MIN_FLANK_RETURN_RATE:
                confidence[np.arange(start, stop) % grid.size] = rate
        return confidence

    def worst_patch(self, confidence: Floats) -> _SilentPatch:
        """The connected patch of silent cells that has the largest summed ``confidence``."""
        grid = self._grid
        is_silent = self._silent_time >= MIN_SILENCE
        confidence = np.where(is_silent, confidence, 0.0)
        if confidence.sum() < 1:  # Not even one cell's worth.
            return _SilentPatch(0.0, np.zeros(grid.size))
        is_silent = is_silent.reshape(grid.rows, -1)
        seam = int(is_silent.sum(axis=0).argmin()) if grid.is_full_circle else 0
        # Widened by a column, so that a stray return does not split a patch.
        widened = ndimage.maximum_filter(np.roll(is_silent, -seam, axis=1), (1, 2))
        labels, _ = ndimage.label(widened)
        labels = np.where(is_silent, np.roll(labels, seam, axis=1), 0).ravel()
        cell_counts = np.bincount(labels, confidence)
        # With several rows, the width is that of a square of the same area.
        columns = cell_counts.max() if grid.is_planar else cell_counts.max() ** 0.5
        in_patch = labels == cell_counts.argmax()
        return _SilentPatch(float(grid.step * columns), np.where(in_patch, confidence, 0.0))


class OcclusionDetector:
    """Reports a surface that has vanished, and with a scene also a sector that was always blind."""

    def __init__(self, *, has_scene: bool) -> None:
        self._has_scene = has_scene
        self._widths = SlidingWindow[float](OCCLUSION_WINDOW, MIN_WINDOW_LOOKS)
        #: By rule, the cells that may have the fault and have not seen anything since. A bare True
        #: stands for all cells.
        self._suspects: dict[str, Flags | bool] = {}

    def recall(self, rule: str) -> None:
        """Suspect every cell, since it is not known which of them were blocked."""
        self._suspects[rule] = True

    def change_grid(self) -> None:
        self._suspects = dict.fromkeys(self._suspects, True)

    def judge(
        self,
        look: Look,
        sweep: PosedSweep,
        silence: SilenceTracker,
        *,
        confidence: Floats,
        covered: Flags,
        sees: Flags,
        is_blind: Flags,
        is_blank: bool,
    ) -> None:
        """Report the worst silent patch if it is wide enough, and set ``silence.latched``.

        ``confidence`` is ``ExpectedSweep.confidence``. A cell ``sees`` if its return is surely
        not from a cover.
        """
        grid = sweep.grid
        self._retest(look, sweep, sees, is_blind)
        if not self._has_scene:
            confidence = np.maximum(confidence, silence.unfilled_gap_confidence())
        confidence = np.where(sweep.masked, 0.0, np.maximum(confidence, covered))
        patch = silence.worst_patch(
            np.where(is_blind, 0.0, np.maximum(confidence, silence.latched))
        )
        lasting_width = min(self._widths.add(look.time, patch.width), default=0.0)
        threshold = PLANAR_OCCLUSION if grid.is_planar and not self._has_scene else OCCLUSION
        if look.exceeds("lost", lasting_width, threshold):
            silence.latched = np.maximum(silence.latched, patch.confidence)
            if patch.width:
                self._report(look, "occlusion", grid, patch, covered)
            return
        silence.latched = np.zeros(grid.size)
        # A cloud does not say where its sensor looks, so its blind cells may have no ray at all.
        # A sensor that sees nothing at all learns no baseline, and needs none to be called blind.
        is_known = is_blank or not look.baseline.is_learning
        if self._has_scene and grid != CLOUD_GRID and is_known:
            patch = silence.worst_patch(np.where(is_blind, confidence, 0.0))
            if patch.width > MIN_OCCLUSION_WIDTH:
                self._report(look, "blind_sector", grid, patch, covered)

    def _report(
        self, look: Look, rule: str, grid: AngularGrid, patch: _SilentPatch, covered: Flags
    ) -> None:
        self._suspects[rule] = self._suspects.get(rule, False) | (patch.confidence > 0)
        _report_patch(look, rule, grid, patch, covered)

    def _retest(self, look: Look, sweep: PosedSweep, sees: Flags, is_blind: Flags) -> None:
        """A rule is tested once its suspects are too few to make a patch that would be reported."""
        grid = sweep.grid
        for rule, candidates in (("occlusion", ~is_blind), ("blind_sector", is_blind)):
            if rule in self._suspects:
                suspects = self._suspects[rule] = self._suspects[rule] & ~sees
                if _widest_patch(grid, suspects & candidates & ~sweep.masked) > MAX_SUSPECT_WIDTH:
                    continue
            (look.compared if rule == "occlusion" else look.tested).add(rule)


def _widest_patch(grid: AngularGrid, cells: Flags) -> float:
    """The width in rad of the largest connected patch, as in ``SilenceTracker.worst_patch``."""
    labels, _ = ndimage.label(cells.reshape(grid.rows, -1))
    largest = float(np.bincount(labels.ravel(), cells).max())
    return grid.step * (largest if grid.is_planar else math.sqrt(largest))


def _report_patch(
    look: Look, rule: str, grid: AngularGrid, patch: _SilentPatch, covered: Flags
) -> None:
    confidence = patch.confidence
    is_covered = (covered * confidence).sum() > MIN_COVERED_SHARE * confidence.sum()
    cells = confidence > MIN_REPORTED_CONFIDENCE * confidence.max()
    if is_covered:
        cells &= covered
    start, width = grid.azimuth_span(cells)
    state = "is covered" if is_covered else "sees nothing"
    text = f"{look.topic} {state} {describe_arc(start, width)}"
    look.report(rule, text, width + grid.step, "rad")
