"""The measures of behaviour, and the tests of whether one has changed or differs from the twin's.

How near an agent comes depends on how the robot happens to meet it. Its double has met the robot in
the same way, so a change is sought in what is left once the double's value is regressed out.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.agents.baseline import GROUP_SIZE, MeasureBaseline
from gap_monitor.twin.agents.scene import MIN_SPEED

#: The fewest agents on which a change is judged.
MIN_AGENTS = 5
#: The fewest on which the twin is judged.
MIN_STANDING_AGENTS = 16
#: ``Measure.day_to_day`` counts as this many observed groups.
PRIOR_GROUPS = 2

Pair = tuple[float, float]  # An agent's value, and its double's.


class Measure(NamedTuple):
    name: str
    cause: str
    unit: str  # Of a gap in it.
    least_gap: float  # The smallest that is reported. For speed, these two are shares of the usual.
    day_to_day: float  # The spread between groups that is assumed until the baseline shows it.

    @property
    def is_speed(self) -> bool:
        return self.name == "speed"

    def harm(self, departure: float) -> float:
        """Any other speed matters. Of the other measures, only less does."""
        return abs(departure) if self.is_speed else -departure


#: In the order of ``twin.agents.crowd_kernels``. An earlier one can explain a later one.
MEASURES = (
    Measure("speed", "agent_speed", "", 0.25, 0.07),
    Measure("giving_way", "giving_way", "share", 0.3, 0.03),
    Measure("clearance", "clearance", "m", 0.4, 0.1),
    Measure("time_to_collision", "time_to_collision", "s", 1.0, 0.2),
)
#: Each is tested over a short and a long window, and speed both ways.
_TESTS = 2 * (len(MEASURES) + 1)


class Scatter(NamedTuple):
    """The mean of some values, and their variances between and within groups."""

    mean: float
    between: float
    within: float
    mean_variance: float  # Of ``mean`` itself.

    @classmethod
    def of(cls, groups: Sequence[Sequence[float]], day_to_day: float) -> "Scatter":
        """A one-way analysis of variance. Each group has two values or more."""
        means, sizes = list(map(trimmed_mean, groups)), list(map(len, groups))
        within = sum(_winsorized_squares(group) for group in groups) / (sum(sizes) - len(sizes))
        by_chance = within * fmean(1 / size for size in sizes)
        seen = max(variance(means) - by_chance, 0.0) if len(means) > 1 else 0.0
        weight = len(means) - 1
        between = (weight * seen + PRIOR_GROUPS * day_to_day**2) / (weight + PRIOR_GROUPS)
        return cls(fmean(means), between, within, (between + by_chance) / len(means))


def _trimmed(values: Sequence[float]) -> list[float]:
    """Without the highest and the lowest eighth, and at least one of each."""
    count = max(1, len(values) // GROUP_SIZE) * (len(values) >= MIN_AGENTS)
    return sorted(values)[count : len(values) - count]


def trimmed_mean(values: Sequence[float]) -> float:
    """One odd agent does not move it."""
    return fmean(_trimmed(values))


def _winsorized_squares(values: Sequence[float]) -> float:
    """The sum of squares that goes with the trimmed mean, by Tukey and McLaughlin (1963)."""
    kept = _trimmed(values)
    clipped = [min(max(value, min(kept)), max(kept)) for value in values]
    widening = len(values) * (len(values) - 1) / (len(kept) * (len(kept) - 1))
    return float(np.var(clipped, ddof=1)) * (len(values) - 1) * widening


class Limits(NamedTuple):
    """What a measure's baseline allows. Speeds are in shares of ``scale``."""

    measure: Measure
    scale: float
    slope: float  # Of an agent's value on its double's.
    usual: Scatter
    sigmas: float  # By which a group may depart, within the budget of false alerts.
    standing_gap: float  # The mean of real less sim, if that is clear and large enough; else 0.

    @classmethod
    def of(cls, measure: Measure, baseline: MeasureBaseline, alerts_per_hour: float) -> "Limits":
        # Half a group of new agents is a new chance of a false alert.
        per_hour = 3600 * baseline.samples / max(baseline.seconds, 1.0) / (GROUP_SIZE / 2)
        sigmas = -NormalDist().inv_cdf(min(alerts_per_hour / _TESTS / max(per_hour, 1.0), 0.01))
        real, sim = np.concatenate(baseline.groups).T
        scale, slope = max(float(real.mean()), MIN_SPEED), 0.0
        if not measure.is_speed:
            covariance = np.cov(real, sim)
            scale, slope = 1.0, float(np.clip(covariance[0, 1] / max(covariance[1, 1], 1e-9), 0, 1))
        usual, gaps = (
            Scatter.of(
                [_left(group, share, scale) for group in baseline.groups], measure.day_to_day
            )
            for share in (slope, 1.0)
        )
        least = max(measure.least_gap, sigmas * math.sqrt(gaps.mean_variance))
        is_clear = len(real) >= MIN_STANDING_AGENTS and measure.harm(gaps.mean) > least
        return cls(measure, scale, slope, usual, sigmas, gaps.mean if is_clear else 0.0)

    def departure(self, pairs: Sequence[Pair]) -> float:
        return trimmed_mean(_left(pairs, self.slope, self.scale)) - self.usual.mean

    def change(self, windows: Sequence[Sequence[Pair]], share: float) -> float | None:
        """The departure of the first window, if each is beyond this share of its threshold."""
        for pairs in windows:
            limit = share * self.threshold(max(len(pairs), 1))
            if len(pairs) < MIN_AGENTS or self.measure.harm(self.departure(pairs)) <= limit:
                return None
        return self.departure(windows[0])

    def threshold(self, count: int) -> float:
        """The departure of ``count`` agents that is a change."""
        usual = self.usual
        sigma = math.sqrt(usual.between + usual.within / count + usual.mean_variance)
        return max(self.sigmas * sigma, self.measure.least_gap)


def _left(pairs: Sequence[Pair], slope: float, scale: float) -> list[float]:
    return [(real - slope * sim) / scale for real, sim in pairs]
