"""Random panels of test cases with known gaps, for judging how trials are allocated to cases."""

from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.moments import Moments
from gap_monitor.tools.report.schedule import allocate_trials

#: Of a trial's result: success or failure, or a number with Gaussian noise.
METRIC_KINDS = ("success", "continuous")
CASES_PER_PANEL = 10
#: Trials of each case that are run before a strategy has a say.
FIRST_TRIALS = 2
#: Trials that a strategy allocates at a time.
TRIALS_PER_ROUND = 10
#: A strategy has found the worst case once it names it in this share of the panels.
MIN_SHARE_CORRECT = 0.9


class TrialsNeeded(NamedTuple):
    scheduled: int
    evenly: int


class RandomPanel:
    """Cases of which the worst leads by a gap of 0.1 to 0.25, and their trials so far."""

    def __init__(self, metric_kind, rng):
        self._metric_kind = metric_kind
        self._rng = rng
        self._true_gaps = -rng.uniform(0, 0.3, CASES_PER_PANEL)
        worst_gap = self._true_gaps.min() - rng.uniform(0.1, 0.25)
        self._worst_case = rng.integers(CASES_PER_PANEL)
        self._true_gaps[self._worst_case] = worst_gap
        self._sim_success_rates = rng.uniform(0.7, 1.0, CASES_PER_PANEL)
        self._sigmas = rng.uniform(0.1, 0.4, CASES_PER_PANEL)
        self.measured_gaps = [Moments() for _ in range(CASES_PER_PANEL)]
        self.run_trials([FIRST_TRIALS] * CASES_PER_PANEL)

    def run_trials(self, counts):
        """Run this many more trials of each case."""
        for case, count in enumerate(counts):
            self.measured_gaps[case].merge(Moments.of(self._draw_gaps(case, count)))

    def is_worst_case_found(self):
        return np.argmax([abs(gaps.mean) for gaps in self.measured_gaps]) == self._worst_case

    def _draw_gaps(self, case, count):
        if self._metric_kind == "success":
            sim_rate = self._sim_success_rates[case]
            successes = self._rng.random(count) < sim_rate + self._true_gaps[case]
            return successes - sim_rate
        return self._rng.normal(self._true_gaps[case], self._sigmas[case], count)


def trials_to_find_worst_case(metric_kind, allocate, panel_count, seed):
    """Per panel. ``allocate(measured_gaps, budget)`` gives each case's share of a round."""
    panels = [
        RandomPanel(metric_kind, np.random.default_rng([seed, index]))
        for index in range(panel_count)
    ]
    trials = FIRST_TRIALS * CASES_PER_PANEL
    while np.mean([panel.is_worst_case_found() for panel in panels]) < MIN_SHARE_CORRECT:
        for panel in panels:
            panel.run_trials(allocate(panel.measured_gaps, TRIALS_PER_ROUND))
        trials += TRIALS_PER_ROUND
    return trials


def allocate_evenly(_measured_gaps, budget):
    return [budget // CASES_PER_PANEL] * CASES_PER_PANEL


def compare_with_even_split(metric_kind, panel_count, seed):
    return TrialsNeeded(
        scheduled=trials_to_find_worst_case(metric_kind, allocate_trials, panel_count, seed),
        evenly=trials_to_find_worst_case(metric_kind, allocate_evenly, panel_count, seed),
    )
