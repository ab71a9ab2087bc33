"""Straight lines through values over time, with intervals that allow for slow disturbances."""

from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.intervals import student_t
from gap_monitor.utils.jit import Flags, Floats

SECONDS_PER_DAY = 86_400
#: The fewest points that say anything of their autocorrelation.
MIN_POINTS = 8
#: The cap on the residuals' estimated lag-1 autocorrelation, which keeps the effective sample size
#: above zero.
MAX_AUTOCORRELATION = 0.95
#: Stamps that have more than this many s with no trial between them are from different clocks. A
#: robot that boots with no clock starts in 1970, in 2000, or on the day its firmware was built.
MAX_HOLE = 365 * SECONDS_PER_DAY


class Points(NamedTuple):
    """Each array is (points,), in order of time."""

    times: Floats  # s since 1970.
    values: Floats
    weights: Floats  # The episodes that each stands for.
    stretches: Floats  # Points with another number here may lie on another level.

    def where(self, which: Flags | slice) -> "Points":
        return Points(*(column[which] for column in self))

    def by_day(self) -> "Points":
        """The mean of each stretch on each day. A day's episodes share its weather and its floor.

        So a busy day weighs no more than a usual one.
        """
        keys = np.column_stack([self.times // SECONDS_PER_DAY, self.stretches])
        keys, bins = np.unique(keys, axis=0, return_inverse=True)
        counts = np.bincount(bins := bins.ravel(), self.weights)
        times, values = (np.bincount(bins, self.weights * each) / counts for each in self[:2])
        columns = times, values, np.minimum(counts, np.median(counts)), keys[:, 1]
        order = np.argsort(times, kind="stable")
        return Points(*(np.asarray(column[order], float) for column in columns))

    def centred(self, column: Floats) -> Floats:
        """``column`` less its mean in each stretch, and scaled for weighted least squares."""
        stretches = np.unique(self.stretches, return_inverse=True)[1]
        means = np.bincount(stretches, self.weights * column) / np.bincount(stretches, self.weights)
        return np.asarray(np.sqrt(self.weights) * (column - means[stretches]))


class Slope(NamedTuple):
    per_day: float
    error: float  # Its standard error.
    sigma: float  # That of a point of weight 1, raised for the autocorrelation.
    degrees_of_freedom: float

    def margin(self, confidence: float) -> float:
        """Half the width of its interval."""
        return student_t(self.degrees_of_freedom, confidence) * self.error


def fit_slope(points: Points, least: int = MIN_POINTS) -> Slope | None:
    """The slope that all stretches share, each on its own level. None for under ``least`` points.

    So a step from one stretch to the next is no trend. The residuals count as an AR(1) process,
    which lowers the effective sample size.
    """
    free = len(points.times) - len(np.unique(points.stretches)) - 1
    if free < least - 2:
        return None
    days = points.centred((points.times - points.times[0]) / SECONDS_PER_DAY)
    if not (spread := float(days @ days)):
        return None
    values = points.centred(points.values)
    per_day = float(days @ values) / spread
    residuals = values - per_day * days
    squares = float(residuals @ residuals)
    correlation = _autocorrelation(residuals, free) if free >= MIN_POINTS - 2 else 0.0
    degrees_of_freedom = max(1.0, free * (1 - correlation) / (1 + correlation))
    sigma = float(np.sqrt(squares / degrees_of_freedom))
    return Slope(per_day, sigma / float(np.sqrt(spread)), sigma, degrees_of_freedom)


def _autocorrelation(residuals: Floats, free: int) -> float:
    """At lag 1. It is raised, since the fit has taken up part of any slow disturbance."""
    seen = float(residuals[1:] @ residuals[:-1]) / (float(residuals @ residuals) or 1.0)
    bias = (len(residuals) - free) * (1 + 2 * max(seen, 0.0)) / len(residuals)
    return min(max(seen + bias, 0.0), MAX_AUTOCORRELATION)


def on_one_clock(times: Floats, weights: Floats, *, only_by_holes: bool = False) -> slice:
    """The part of the sorted ``times`` without the stamps that lie far from most others.

    Such a stamp would decide a slope alone. It is beyond ``MAX_HOLE``, or else is one of a few that
    are further from the rest than the rest are long.
    """
    start, end = 0, len(times)
    while end - start > (1 if only_by_holes else MIN_POINTS):
        holes = np.diff(times[start:end])
        cut = start + int(holes.argmax()) + 1
        few, most = sorted([slice(start, cut), slice(cut, end)], key=lambda s: weights[s].sum())
        are_few = weights[few].sum() < MIN_POINTS <= len(times[most])
        is_lone = are_few and not only_by_holes and holes.max() > np.ptp(times[most])
        if not (is_lone or holes.max() > MAX_HOLE):
            break
        start, end = most.start, most.stop
    return slice(start, end)
