"""Which unit, or robot, of a fleet differs from the others, and whose gap drifts over time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

import numpy as np

from gap_monitor.tools.report.cases import CaseTally
from gap_monitor.tools.report.drift import GapSeries, fit_drift
from gap_monitor.tools.report.moments import Moments
from gap_monitor.tools.report.results import GapDrift, UnitGap
from gap_monitor.tools.report.trials import NUMBERED_EPISODE
from gap_monitor.utils.jit import Floats

#: A unit differs if its mean lies more than this many standard deviations from the mean of the
#: other units. The threshold is high because every unit is tested, and the standard deviation may
#: come from as few as two units.
OUTLIER_SIGMAS = 5.0
#: The fewest units among which an outlier can be found: itself, and two for a standard deviation.
MIN_UNITS = 3
#: The bins of time in which a unit's long history is kept.
UNIT_BINS = 500


@dataclass
class _UnitTally:
    gaps: Moments = field(default_factory=Moments)
    #: On cases that other units ran too: each gap minus the fleet's mean gap on that case.
    shared_excess: Moments = field(default_factory=Moments)
    #: By policy, the gaps on the cases that no other unit ran.
    unshared: dict[str, Moments] = field(default_factory=lambda: defaultdict(Moments))
    #: On cases that the unit repeated: each gap minus the unit's mean gap on that case.
    repeats: GapSeries = field(default_factory=lambda: GapSeries(UNIT_BINS))
    #: The gaps of numbered episodes.
    numbered: GapSeries = field(default_factory=lambda: GapSeries(UNIT_BINS))


class FleetTally:
    """Sums up one metric's gaps for each unit. Trials with no robot id are left out."""

    def __init__(self) -> None:
        self._units = defaultdict[str, _UnitTally](_UnitTally)

    def add(self, case: CaseTally) -> None:
        """Add a case that gets no further trials."""
        for robot_id, (gaps, series) in case.by_robot.items():
            if not robot_id:
                continue
            unit = self._units[robot_id]
            unit.gaps.merge(gaps)
            if len(case.by_robot) > 1:
                unit.shared_excess.merge(gaps, -case.gap)
            else:
                unit.unshared[case.key.policy_id].merge(gaps)
            # Single trials of different cases would pass for a drift if run from easy to hard.
            if series.trials > 1:
                unit.repeats.merge(series, -series.mean)
            elif NUMBERED_EPISODE.search(case.key.case_id):
                unit.numbered.merge(series, 0.0)

    def add_lone(self, robot_id: str, policy_id: str, gaps: Floats, times: Floats) -> None:
        """Add cases of one trial each. ``times`` is 0 for those that count towards no drift."""
        if robot_id and len(gaps):
            unit, moments = self._units[robot_id], Moments.of_array(gaps)
            unit.gaps.merge(moments)
            unit.unshared[policy_id].merge(moments)
            unit.numbered.add_all(times[times != 0], gaps[times != 0])

    def compare(
        self, by_policy: Mapping[str, Moments], negligible_gap: float
    ) -> dict[str, UnitGap]:
        """Each unit's gap, outlier flag and drift, by robot id.

        ``by_policy`` has the gaps of all cases. Where no other unit ran a case, its gap is
        compared with the mean of its policy.
        """
        excesses, drifts = [], []
        for unit in self._units.values():
            excess, series = deepcopy((unit.shared_excess, unit.repeats))
            for policy_id, gaps in unit.unshared.items():
                excess.merge(gaps, -by_policy[policy_id].mean)
            series.merge(unit.numbered, -unit.numbered.mean if unit.numbered.points else 0.0)
            excesses.append(excess)
            drifts.append(fit_drift(series, negligible_gap, len(self._units)))
        outliers = _find_outliers(excesses, negligible_gap)
        return {
            robot_id: UnitGap(
                trials=unit.gaps.count, mean_gap=unit.gaps.mean, differs=differs, drift=drift
            )
            for (robot_id, unit), differs, drift in zip(
                self._units.items(), outliers, _with_sharing(drifts), strict=True
            )
        }


def _with_sharing(drifts: Sequence[GapDrift | None]) -> list[GapDrift | None]:
    """A drift is shared if the fleet's median has at least half of its slope."""
    slopes = [drift.per_day for drift in drifts if drift]
    median = float(np.median(slopes)) if len(slopes) >= MIN_UNITS else 0.0
    return [
        replace(drift, is_shared=True)
        if drift and drift.drifts and median / drift.per_day > 0.5
        else drift
        for drift in drifts
    ]


def _find_outliers(samples: Sequence[Moments], negligible_gap: float) -> list[bool | None]:
    """Whether each unit's mean lies far from those of the others. None for too few units."""
    if len(samples) < MIN_UNITS:
        return [None] * len(samples)
    means = np.array([sample.mean for sample in samples])
    degrees_of_freedom = max(1, sum(sample.count - 1 for sample in samples))
    trial_variance = sum(sample.squares for sample in samples) / degrees_of_freedom
    outliers: list[bool | None] = []
    for i, sample in enumerate(samples):
        others = np.delete(means, i)
        # Sigma is at least this unit's standard error, in case the other units agree by chance.
        sigma = np.sqrt(max(others.var(ddof=1), trial_variance / sample.count))
        distance = abs(means[i] - others.mean())
        outliers.append(bool(distance > max(OUTLIER_SIGMAS * sigma, negligible_gap)))
    return outliers
