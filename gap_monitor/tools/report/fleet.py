"""Which unit, or robot, of a fleet differs from the others, and whose gap drifts over time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from gap_monitor.tools.report.cases import CaseTrials
from gap_monitor.tools.report.intervals import student_t
from gap_monitor.tools.report.results import GapDrift, UnitGap
from gap_monitor.tools.report.trials import NEGLIGIBLE_GAP, NUMBERED_EPISODE
from gap_monitor.utils.jit import Floats

#: A unit differs if its mean lies more than this many standard deviations from the mean of the
#: other units. The threshold is high because every unit is tested, and the standard deviation may
#: come from as few as two units.
OUTLIER_SIGMAS = 5.0
#: The fewest units among which an outlier can be found: itself, and two for a standard deviation.
MIN_UNITS = 3
#: The fewest trials to which a drift is fitted. Fewer would say little of their autocorrelation.
MIN_DRIFT_TRIALS = 8
#: The confidence level of a drift's slope. It is strict because every unit is tested on every
#: metric.
DRIFT_CONFIDENCE = 0.99
#: The cap on the residuals' estimated lag-1 autocorrelation, which keeps the effective sample size
#: above zero.
MAX_AUTOCORRELATION = 0.95
SECONDS_PER_DAY = 86_400


@dataclass
class _UnitTrials:
    gaps: list[float] = field(default_factory=list)
    #: Each gap minus the fleet's mean gap on the same case. If no other unit ran that case, the
    #: mean gap over all cases is subtracted instead.
    excess_gaps: list[float] = field(default_factory=list)
    #: The times, in s, of the trials that can show a drift.
    drift_times: list[float] = field(default_factory=list)
    #: The gap at each of ``drift_times``, minus the unit's mean gap on the same case. If the unit
    #: ran that case only once, the mean gap over all cases is subtracted instead.
    drift_gaps: list[float] = field(default_factory=list)


def compare_units(cases: Sequence[CaseTrials]) -> dict[str, UnitGap]:
    """Each unit's gap, outlier flag and drift, by robot id. Trials with no id are left out."""
    units = _trials_by_unit(cases)
    outliers = _find_outliers([np.array(unit.excess_gaps) for unit in units.values()])
    return {
        robot_id: UnitGap(
            trials=len(unit.gaps),
            mean_gap=float(np.mean(unit.gaps)),
            differs=differs,
            drift=_fit_drift(np.array(unit.drift_times), np.array(unit.drift_gaps)),
        )
        for (robot_id, unit), differs in zip(units.items(), outliers, strict=True)
    }


def _trials_by_unit(cases: Sequence[CaseTrials]) -> dict[str, _UnitTrials]:
    overall_gap = fmean(case.gap for case in cases)
    units = defaultdict[str, _UnitTrials](_UnitTrials)
    for case in cases:
        gaps_by_robot = defaultdict(list)
        for trial, gap in zip(case.trials, case.trial_gaps, strict=True):
            gaps_by_robot[trial.robot_id].append(gap)
        fleet_gap = case.gap if len(gaps_by_robot) > 1 else overall_gap
        repeat_means = {
            robot_id: fmean(gaps) for robot_id, gaps in gaps_by_robot.items() if len(gaps) > 1
        }
        is_numbered = NUMBERED_EPISODE.search(case.key.case_id)
        for trial, gap in zip(case.trials, case.trial_gaps, strict=True):
            unit = units[trial.robot_id]
            unit.gaps.append(gap)
            unit.excess_gaps.append(gap - fleet_gap)
            # Single trials of different cases would pass for a drift if run from easy to hard.
            if trial.time and (is_numbered or trial.robot_id in repeat_means):
                unit.drift_times.append(trial.time)
                unit.drift_gaps.append(gap - repeat_means.get(trial.robot_id, overall_gap))
    units.pop("", None)
    return units


def _find_outliers(samples: Sequence[Floats]) -> list[bool | None]:
    """Whether each unit's mean lies far from those of the others. None for too few units."""
    if len(samples) < MIN_UNITS:
        return [None] * len(samples)
    means = np.array([sample.mean() for sample in samples])
    degrees_of_freedom = max(1, sum(len(sample) - 1 for sample in samples))
    trial_variance = sum(sample.var() * len(sample) for sample in samples) / degrees_of_freedom
    outliers: list[bool | None] = []
    for i, sample in enumerate(samples):
        others = np.delete(means, i)
        # Sigma is at least this unit's standard error, in case the other units agree by chance.
        sigma = np.sqrt(max(others.var(ddof=1), trial_variance / len(sample)))
        distance = abs(means[i] - others.mean())
        outliers.append(bool(distance > OUTLIER_SIGMAS * sigma + NEGLIGIBLE_GAP))
    return outliers


def _fit_drift(times: Floats, gaps: Floats) -> GapDrift | None:
    """Fit a least-squares line to the gaps at ``times``, in s. None if the data are too few.

    The slope's interval treats the residuals as an AR(1) process, which lowers the effective sample
    size.
    """
    if len(times) < MIN_DRIFT_TRIALS or not np.ptp(times):
        return None
    order = times.argsort()
    days = (times[order] - times.mean()) / SECONDS_PER_DAY
    centred_gaps = gaps[order] - gaps.mean()
    slope = days @ centred_gaps / (days @ days)
    residuals = centred_gaps - slope * days
    sum_of_squares = residuals @ residuals

    correlation = residuals[1:] @ residuals[:-1] / (sum_of_squares or 1.0)
    correlation = float(np.clip(correlation, 0.0, MAX_AUTOCORRELATION))
    degrees_of_freedom = max(1.0, (len(times) - 2) * (1 - correlation) / (1 + correlation))
    standard_error = np.sqrt(sum_of_squares / degrees_of_freedom / (days @ days))
    margin = student_t(degrees_of_freedom, DRIFT_CONFIDENCE) * standard_error
    return GapDrift(
        per_day=float(slope),
        low=float(slope - margin),
        high=float(slope + margin),
        days=float(np.ptp(days)),
        drifts=bool(abs(slope) > margin + NEGLIGIBLE_GAP),
    )
