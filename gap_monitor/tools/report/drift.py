"""Whether a unit's gap changes over time."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.intervals import student_t
from gap_monitor.tools.report.results import GapDrift
from gap_monitor.utils.jit import Floats

#: The fewest points to which a drift is fitted. Fewer would say little of their autocorrelation.
MIN_DRIFT_POINTS = 8
#: The confidence level of a drift's slope. It is strict because every unit is tested on every
#: metric.
DRIFT_CONFIDENCE = 0.99
#: The cap on the residuals' estimated lag-1 autocorrelation, which keeps the effective sample size
#: above zero.
MAX_AUTOCORRELATION = 0.95
SECONDS_PER_DAY = 86_400
#: Stamps that have more than this many s with no trial between them are from different clocks. A
#: robot that boots with no clock starts in 1970, in 2000, or on the day its firmware was built.
MAX_HOLE = 365 * SECONDS_PER_DAY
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
        self.points += zip(times.tolist(), gaps.tolist(), [1.0] * len(times), strict=True)
        if len(self.points) > 2 * self.max_bins:
            self._average()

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

    def _average(self) -> None:
        times, gaps, trials = np.array(self.points).T
        self.bin_width = self.bin_width or MIN_BIN_WIDTH
        while True:
            starts, bins = np.unique(np.floor(times / self.bin_width), return_inverse=True)
            if len(starts) <= self.max_bins:
                break
            self.bin_width *= 2
        counts = np.bincount(bins, trials)
        means = [(np.bincount(bins, trials * values) / counts).tolist() for values in (times, gaps)]
        self.points = list(zip(means[0], means[1], counts.tolist(), strict=True))


class Line(NamedTuple):
    """A least-squares line through values over time. Times are in s."""

    slope: float  # Per day.
    margin: float  # Half the width of the slope's interval.
    mean: float  # Its value at ``middle``.
    mean_margin: float
    middle: float
    end: float  # The time of its last point.
    days: float  # From its first point to its last.
    strays: int  # Trials that are left out, as their stamps lie far from all others.


def fit_line(points: Floats, confidence: float) -> Line | None:
    """``points`` are as ``GapSeries.columns`` gives them. None if they are too few.

    The intervals treat the residuals as an AR(1) process, which lowers the effective sample size.
    """
    times, values, trials = _on_one_clock(points)
    if len(times) < MIN_DRIFT_POINTS or not np.ptp(times):
        return None
    weights = np.sqrt(trials)
    middle, mean = np.average([times, values], axis=1, weights=trials)
    days = weights * (times - middle) / SECONDS_PER_DAY
    centred = weights * (values - mean)
    slope = days @ centred / (days @ days)
    residuals = centred - slope * days
    sum_of_squares = residuals @ residuals

    correlation = residuals[1:] @ residuals[:-1] / (sum_of_squares or 1.0)
    correlation = float(np.clip(correlation, 0.0, MAX_AUTOCORRELATION))
    degrees_of_freedom = max(1.0, (len(times) - 2) * (1 - correlation) / (1 + correlation))
    spread = student_t(degrees_of_freedom, confidence) * np.sqrt(
        sum_of_squares / degrees_of_freedom
    )
    return Line(
        slope=float(slope),
        margin=float(spread / np.sqrt(days @ days)),
        mean=float(mean),
        mean_margin=float(spread / np.sqrt(trials.sum())),
        middle=float(middle),
        end=float(times[-1]),
        days=float(np.ptp(times)) / SECONDS_PER_DAY,
        strays=round(points[2].sum() - trials.sum()),
    )


def fit_drift(series: GapSeries, negligible_gap: float, units: int) -> GapDrift | None:
    """None if the data are too few. A change of under ``negligible_gap`` in all is no drift.

    The confidence that nothing is flagged by chance holds for all ``units`` together.
    """
    points = series.columns()
    line, strict = (fit_line(points, 1 - (1 - DRIFT_CONFIDENCE) / count) for count in (1, units))
    if not (line and strict):
        return None
    return GapDrift(
        per_day=line.slope,
        low=line.slope - line.margin,
        high=line.slope + line.margin,
        days=line.days,
        drifts=abs(line.slope) > strict.margin and abs(line.slope) * line.days > negligible_gap,
        stray_stamps=line.strays,
    )


def _on_one_clock(points: Floats) -> Floats:
    """The columns of a ``GapSeries``, without those whose stamps lie far from most others.

    Such a point would decide the slope alone. It is beyond ``MAX_HOLE``, or is one of a few that
    are further from the rest than the rest are long.
    """
    while points.shape[1] > MIN_DRIFT_POINTS:
        holes = np.diff(points[0])
        sides = np.hsplit(points, [int(holes.argmax()) + 1])
        few, most = sorted(sides, key=lambda side: float(side[2].sum()))
        is_lone = few[2].sum() < MIN_DRIFT_POINTS <= most.shape[1] and holes.max() > np.ptp(most[0])
        if not (is_lone or holes.max() > MAX_HOLE):
            break
        points = most
    return points
