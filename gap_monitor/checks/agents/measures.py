"""The measures of behaviour, and the tests of whether one has changed or differs from the twin's.

Speed is judged by itself. The others depend on how the robot happens to meet each agent, so they
are judged by how far each lies from its double's, which has met it in the same way.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance
from typing import NamedTuple

from gap_monitor.checks.agents.baseline import GROUP_SIZE, MeasureBaseline
from gap_monitor.twin.agents.scene import MIN_SPEED

#: The fewest agents on which a change is judged. The highest and the lowest are left out.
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
    least_gap: float  # The smallest that is reported. For speed, these two are of its logarithm.
    day_to_day: float  # The spread between groups that is assumed until the baseline shows it.

    @property
    def is_speed(self) -> bool:
        return self.name == "speed"

    def gap(self, pair: Pair) -> float:
        """The agent's value less its double's."""
        real, sim = pair
        return math.log(real / max(sim, MIN_SPEED)) if self.is_speed else real - sim

    def level(self, pair: Pair) -> float:
        """The value in which a change is sought."""
        return math.log(pair[0]) if self.is_speed else self.gap(pair)

    def harm(self, departure: float) -> float:
        """Any other speed matters. Of the other measures, only less does."""
        return abs(departure) if self.is_speed else -departure


#: In the order of ``twin.agents.crowd_kernels``. An earlier one can explain a later one.
MEASURES = (
    Measure("speed", "agent_speed", "", math.log(1.2), 0.07),
    Measure("giving_way", "giving_way", "share", 0.15, 0.03),
    Measure("clearance", "clearance", "m", 0.4, 0.1),
    Measure("time_to_collision", "time_to_collision", "s", 1.0, 0.2),
)
#: Speed is tested both ways.
_TESTS = len(MEASURES) + 1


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
    return sorted(values)[1:-1] if len(values) >= MIN_AGENTS else list(values)


def trimmed_mean(values: Sequence[float]) -> float:
    """One odd agent does not move it."""
    return fmean(_trimmed(values))


def _winsorized_squares(values: Sequence[float]) -> float:
    """The sum of squares that goes with the trimmed mean, by Tukey and McLaughlin (1963)."""
    kept = _trimmed(values)
    clipped = [min(max(value, min(kept)), max(kept)) for value in values]
    widening = len(values) * (len(values) - 1) / (len(kept) * (len(kept) - 1))
    return variance(clipped) * (len(values) - 1) * widening


class Limits(NamedTuple):
    """What a measure's baseline allows."""

    measure: Measure
    usual: Scatter
    sigmas: float  # By which a group may depart, within the budget of false alerts.
    standing_gap: float  # The mean gap to the twin, if it is clear and large enough; else 0.

    @classmethod
    def of(cls, measure: Measure, baseline: MeasureBaseline, alerts_per_hour: float) -> "Limits":
        # Half a group of new agents is a new chance of a false alert.
        per_hour = 3600 * baseline.samples / max(baseline.seconds, 1.0) / (GROUP_SIZE / 2)
        sigmas = -NormalDist().inv_cdf(min(alerts_per_hour / _TESTS / max(per_hour, 1.0), 0.01))
        levels, gaps = (
            Scatter.of([list(map(value, group)) for group in baseline.groups], measure.day_to_day)
            for value in (measure.level, measure.gap)
        )
        least = max(measure.least_gap, sigmas * math.sqrt(gaps.mean_variance))
        has_enough = sum(map(len, baseline.groups)) >= MIN_STANDING_AGENTS
        is_clear = has_enough and measure.harm(gaps.mean) > least
        return cls(measure, levels, sigmas, gaps.mean if is_clear else 0.0)

    def departure(self, pairs: Sequence[Pair]) -> float:
        return trimmed_mean(list(map(self.measure.level, pairs))) - self.usual.mean

    def threshold(self, count: int) -> float:
        """The departure of ``count`` agents that is a change."""
        usual = self.usual
        sigma = math.sqrt(usual.between + usual.within / count + usual.mean_variance)
        return max(self.sigmas * sigma, self.measure.least_gap)
