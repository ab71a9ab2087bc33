"""The interval of a mean over episodes of units that differ.

A confidence sequence covers the chance in the episodes of the units that ran. Other units might
have done otherwise, so it is widened by how far the units disagree beyond that chance.
"""

import math
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.gate.results import Verdict
from gap_monitor.tools.gate.sequences import Interval, mean_within
from gap_monitor.tools.report.intervals import CONFIDENCE, student_t
from gap_monitor.utils.jit import Floats, Ints


class Sample(NamedTuple):
    """Values of which more is better. There is at least one."""

    values: Floats
    units: Ints  # (values, 2): the unit or the two units that each comes from.
    bounds: Interval  # ``UNBOUNDED`` if the values are taken to be about normal.

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    def negated(self) -> "Sample":
        return Sample(-self.values, self.units, Interval(-self.bounds.high, -self.bounds.low))

    def interval(self, repeats: float = 1.0) -> Interval:
        """With ``repeats``, what it would be after so many times the episodes on the same units."""
        low, high = mean_within(self.values, self.bounds, repeats)
        mean, margin = self.mean, self.margin_between_units()
        # What is bad on every unit is bad, however much those differ.
        best_unit = float(self.means_by_unit().max())
        return Interval(
            max(mean - math.hypot(mean - low, margin), self.bounds.low),
            min(mean + math.hypot(high - mean, margin), max(high, best_unit), self.bounds.high),
        )

    def verdict(self, margin: float, repeats: float = 1.0) -> Verdict:
        """On differences. As in Wald's test, one between 0 and the margin may get either."""
        low, high = self.interval(repeats)
        if low > -margin:
            return Verdict.PASS
        return Verdict.FAIL if high < 0 and self.mean < -margin else Verdict.INSUFFICIENT

    def means_by_unit(self) -> Floats:
        sums, counts = self._by_unit()
        return sums / counts

    def margin_between_units(self) -> float:
        """By the cluster jackknife, less the variance that the episodes alone would give.

        MacKinnon, Nielsen and Webb recommend it for few clusters, with Student's t (Journal of
        Applied Econometrics 38, 2023).
        """
        values, (sums, counts) = self.values, self._by_unit()
        units = len(counts)
        if units == 1:
            return 0.0
        if counts.max() == len(values):  # One unit is in every pair, so its effect is unknown.
            return math.inf
        without = (values.sum() - sums) / (len(values) - counts)
        variance = (units - 1) * float(without.var())
        if np.mean(self.units[:, 0] != self.units[:, 1]) > 0.5:
            # The policies ran on different units, so a unit's whole level enters, and two means.
            return student_t(max(units - 2, 1), CONFIDENCE) * math.sqrt(variance)
        by_chance = values.var(ddof=1) / len(values)
        return student_t(units - 1, CONFIDENCE) * math.sqrt(max(variance - by_chance, 0.0))

    def _by_unit(self) -> tuple[Floats, Floats]:
        """The sum and the count of the values that each unit has a part in."""
        first, second = self.units.T
        is_shared = first != second
        units = np.concatenate([first, second[is_shared]])
        sums = np.bincount(units, np.concatenate([self.values, self.values[is_shared]]))
        counts = np.bincount(units)
        return sums[counts > 0].astype(float), counts[counts > 0].astype(float)
