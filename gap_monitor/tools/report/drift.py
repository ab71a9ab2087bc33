"""Whether a unit's gap changes over time."""

from dataclasses import dataclass, field

import numpy as np

from gap_monitor.tools.report.results import GapDrift
from gap_monitor.tools.report.trend import (
    MIN_POINTS,
    SECONDS_PER_DAY,
    Points,
    fit_slope,
    on_one_clock,
)
from gap_monitor.utils.jit import Floats

#: The confidence level of a drift's slope. It is strict because every unit is tested on every
#: metric.
DRIFT_CONFIDENCE = 0.99
#: Trials on at least this many days are averaged by day.
MIN_DAYS = 4
#: The narrowest bin of time, in s.
MIN_BIN_WIDTH = 1e-3


@dataclass(slots=True)
class GapSeries:
    """Gaps over time. Beyond twice ``max_bins`` points, they are averaged in equal bins."""

    max_bins: int
    #: For each point: its time in s, its mean gap, and the number of trials that it stands for.
    points: list[tuple[float, float, float]] = field(default_factory=list)
    bin_width: float = 0.0  # s; zero while no points have been averaged.

    def add(self, time: float, gap: float, trials: float = 1.0) -> None:
        self.points.append((time, gap, trials))
        if len(self.points) > 2 * self.max_bins:
            self._average()

    def add_all(self, times: Floats, gaps: Floats) -> None:
        if len(self.points) + len(times) > 2 * self.max_bins:
            self._average(np.array([times, gaps, np.ones(len(times))]))
        else:
            self.points += zip(times.tolist(), gaps.tolist(), [1.0] * len(times), strict=True)

    @property
    def trials(self) -> float:
        return sum(trials for _, _, trials in self.points)

    @property
    def mean(self) -> float:
        return sum(gap * trials for _, gap, trials in self.points) / self.trials

    def merge(self, other: "GapSeries", shift: float) -> None:
        """Add the points of ``other``, with ``shift`` added to each gap."""
        for time, gap, trials in other.points:
            self.add(time, gap + shift, trials)

    def columns(self) -> Floats:
        """Shape (3, points): the times, gaps and trials, in order of time."""
        if self.bin_width:
            self._average()
        return np.array(sorted(self.points)).reshape(-1, 3).T

    def _average(self, *more: Floats) -> None:
        """``more`` are further points, as ``columns`` gives them."""
        times, gaps, trials = np.hstack([np.array(self.points).reshape(-1, 3).T, *more])
        self.bin_width = self.bin_width or MIN_BIN_WIDTH
        while True:
            starts, bins = np.unique(np.floor(times / self.bin_width), return_inverse=True)
            if len(starts) <= self.max_bins:
                break
            self.bin_width *= 2
        counts = np.bincount(bins, trials)
        means = [(np.bincount(bins, trials * values) / counts).tolist() for values in (times, gaps)]
        self.points = list(zip(means[0], means[1], counts.tolist(), strict=True))


def fit_drift(series: GapSeries, negligible_gap: float, units: int) -> GapDrift | None:
    """None if the data are too few. A change of under ``negligible_gap`` in all is no drift.

    The confidence that nothing is flagged by chance holds for all ``units`` together.
    """
    times, gaps, trials = series.columns()
    points = Points(times, gaps, trials, np.zeros(len(times))).where(on_one_clock(times, trials))
    if len(points.times) < MIN_POINTS:
        return None
    if not (slope := fit_slope(points.by_day(), MIN_DAYS) or fit_slope(points)):
        return None
    per_day, margin = slope.per_day, slope.margin(DRIFT_CONFIDENCE)
    days = float(np.ptp(points.times)) / SECONDS_PER_DAY
    is_clear = abs(per_day) > slope.margin(1 - (1 - DRIFT_CONFIDENCE) / units)
    return GapDrift(
        per_day=per_day,
        low=per_day - margin,
        high=per_day + margin,
        days=days,
        drifts=is_clear and abs(per_day) * days > negligible_gap,
        stray_stamps=round(trials.sum() - points.weights.sum()),
    )
