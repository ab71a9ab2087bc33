"""The cases and the units on which the candidate does worst, which a mean over all would hide."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.gate.clusters import Sample
from gap_monitor.tools.gate.results import GroupResult
from gap_monitor.tools.gate.sequences import Interval, finite, mean_within
from gap_monitor.utils.jit import Ints

#: The most groups that are listed.
MAX_GROUPS = 10
#: Intervals are found for this many groups: those with the most evidence against them.
MAX_TESTED = 200


class Group(NamedTuple):
    """The gains of the pairs of one case or unit. More is better."""

    name: str
    pairs: int
    mean: float
    interval: Interval

    def to_result(self, *, more_is_better: bool) -> GroupResult:
        sign = 1 if more_is_better else -1
        low, high = (finite(end) for end in sorted(sign * end + 0.0 for end in self.interval))
        difference = sign * self.mean + 0.0
        return GroupResult(
            name=self.name, pairs=self.pairs, difference=difference, low=low, high=high
        )


def worst_groups(gains: Sample, numbers: Ints, names: Sequence[str]) -> list[Group]:
    """``numbers`` has each pair's position in ``names``. The clearly worse come first."""
    counts, sums = np.bincount(numbers), np.bincount(numbers, gains.values)
    present = np.flatnonzero(counts)
    # The evidence against a group grows with the root of its pairs.
    ranked = present[np.argsort(sums[present] / np.sqrt(counts[present]), kind="stable")]
    groups = []
    for number in ranked[:MAX_TESTED]:
        values = gains.values[numbers == number]
        interval = mean_within(values, gains.bounds, among=len(present))
        groups.append(Group(names[number], len(values), float(values.mean()), interval))
    return sorted(groups, key=lambda group: (min(group.interval.high, 0), group.mean))[:MAX_GROUPS]
