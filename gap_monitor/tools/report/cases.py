"""The trials of one case, as running sums."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.drift import GapSeries
from gap_monitor.tools.report.intervals import Margins, mean_margin, rate_difference_margins
from gap_monitor.tools.report.joining import SimSample
from gap_monitor.tools.report.moments import Moments
from gap_monitor.tools.report.results import Omission
from gap_monitor.tools.report.trials import Trial
from gap_monitor.utils.jit import Floats

#: The bins of time in which one unit's many trials of one case are kept.
CASE_BINS = 64
#: Gaps are rounded to this many decimals for ranking, so that floating-point error does not reorder
#: cases with equal gaps.
_RANKED_DECIMALS = 12


class CaseKey(NamedTuple):
    case_id: str
    policy_id: str


class RobotGaps(NamedTuple):
    moments: Moments
    series: GapSeries  # Of the trials that have a time.


@dataclass(slots=True)
class CaseTally:
    """One policy's trials of one case that have both a real and a sim value."""

    key: CaseKey
    number: int  # Cases are numbered in the order in which they first appear.
    gaps: Moments = field(default_factory=Moments)
    real_total: float = 0.0
    sim_total: float = 0.0
    is_binary: bool = True  # Whether every value is 0 or 1.
    #: Another simulator's results that stand in for the twin's; empty if there are none.
    joined: tuple[SimSample, ...] = ()
    label_counts: dict[str, int] = field(default_factory=dict)
    by_robot: dict[str, RobotGaps] = field(default_factory=dict)
    largest_gap: float = -1.0  # The largest absolute gap of a trial.
    replay_uri: str = ""  # Of that trial.
    omission: Omission | None = None  # Why the last trial that was left out has no sim value.

    def add(self, trial: Trial, real: float, sim: float | SimSample) -> None:
        if isinstance(sim, SimSample):
            if sim not in self.joined:
                self.joined += (sim,)
            self.is_binary &= sim.is_binary and real in (0.0, 1.0)
            sim = sim.values.mean
        else:
            self.is_binary &= sim in (0.0, 1.0) and real in (0.0, 1.0)
        gap = real - sim
        self.gaps.add(gap)
        self.real_total += real
        self.sim_total += sim
        if abs(gap) > self.largest_gap:
            self.largest_gap, self.replay_uri = abs(gap), trial.replay_uri
        if (label := trial.failure_label) not in ("", "none"):
            self.label_counts[label] = self.label_counts.get(label, 0) + 1
        if (robot := self.by_robot.get(trial.robot_id)) is None:
            robot = self.by_robot[trial.robot_id] = RobotGaps(Moments(), GapSeries(CASE_BINS))
        robot.moments.add(gap)
        if trial.time:
            robot.series.add(trial.time, gap)

    def add_all(
        self, robot_id: str, real: Floats, sim: Floats, times: Floats, labels: Iterable[str]
    ) -> None:
        """Further trials of a unit, of which none has its largest gap. An unknown time is 0."""
        gaps, robot = real - sim, self.by_robot[robot_id]
        moments, values = Moments.of_array(gaps), np.concatenate([real, sim])
        self.is_binary &= bool(((values == 0) | (values == 1)).all())
        self.gaps.merge(moments)
        self.real_total += float(real.sum())
        self.sim_total += float(sim.sum())
        for label, count in Counter(labels).items():
            if label not in ("", "none"):
                self.label_counts[label] = self.label_counts.get(label, 0) + count
        robot.moments.merge(moments)
        robot.series.add_all(times[times != 0], gaps[times != 0])

    @property
    def real(self) -> float:
        return self.real_total / self.gaps.count

    @property
    def sim(self) -> float:
        return self.sim_total / self.gaps.count

    @property
    def gap(self) -> float:
        return self.gaps.mean

    @property
    def rank(self) -> tuple[float, int]:
        """Highest for the case with the largest gap, and among equals for the first."""
        return round(abs(self.gap), _RANKED_DECIMALS), -self.number

    @property
    def failure_label(self) -> str:
        """The most frequent failure label among the trials, or ``none`` if no trial has one."""
        counts = self.label_counts
        return max(counts, key=counts.__getitem__) if counts else "none"

    def gap_margins(self) -> Margins | None:
        """The margins of the gap's confidence interval; None for a single trial."""
        margin = mean_margin(self.gaps)
        if margin is None:
            return None
        sims = Moments() if self.joined else Moments(self.gaps.count, self.sim_total)
        for sample in self.joined:
            sims.merge(sample.values)
        if self.is_binary:
            return rate_difference_margins(Moments(self.gaps.count, self.real_total), sims)
        if self.joined:
            margin = math.hypot(margin, mean_margin(sims) or 0.0)
        return Margins(margin, margin)
