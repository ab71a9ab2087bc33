"""A stream of trials summed up in pools, which never mix metric definitions, units or panels."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gap_monitor.tools.report.batches import HAS_NUMBER, LABEL
from gap_monitor.tools.report.cases import CaseKey, CaseTally
from gap_monitor.tools.report.fleet import FleetTally
from gap_monitor.tools.report.joining import SimResults, SimSample, has_same_definition
from gap_monitor.tools.report.moments import Moments
from gap_monitor.tools.report.results import Omission
from gap_monitor.tools.report.trial_batch import TrialBatch
from gap_monitor.tools.report.trials import ROUNDING_ERROR, SHORT_HASH, Trial, common_unit
from gap_monitor.utils.jit import Flags, Floats, Ints

#: A gap under this share of the metric's mean absolute value is negligible. No sensor of a robot
#: is calibrated more closely, and a twin that starts from an estimated state differs by as much.
NEGLIGIBLE_SHARE = 1e-3
#: Fewer trials than this are added faster one by one than as arrays.
MIN_SUMMED_REPEATS = 16


@dataclass
class LabelTally:
    """The cases that share a failure label."""

    gaps: Moments
    worst: CaseTally


class CasePool:
    """The cases of one metric that share its definition and their panel.

    Of the cases that end before the stream does, only the ``max_cases`` with the largest gaps are
    kept, which bounds the memory. The sums cover all cases. Call ``finish`` before reading them.
    """

    def __init__(self, first_trial: Trial, sim_results: SimResults, max_cases: int) -> None:
        self.first_trial = first_trial  # Gives the metric's name and hashes for the whole pool.
        self.unit = first_trial.unit
        self.cases: list[CaseTally] = []  # The largest gap first.
        self.gaps = Moments()  # Of the cases' mean gaps.
        self.labels: dict[str, LabelTally] = {}
        self.policies = defaultdict[str, Moments](Moments)  # Of each one's cases' gaps.
        self.fleet = FleetTally()
        self.trial_count = 0
        self.incomplete_count = 0  # Trials with no real value, or none from their own twin.
        self.is_rate = True  # Whether every value lies within 0 to 1.
        #: The trials that have no sim value to be compared with, counted by the reason.
        self.omitted_trials = Counter[Omission]()
        #: By the reason, the ids of up to ``max_cases`` cases that have only such trials.
        self.omitted_cases = defaultdict[Omission, list[str]](list)
        self.untried: list[CaseKey] = []  # Cases with no real value.

        self._sim_results = sim_results
        self._joined = sim_results.by_metric.get(first_trial.metric, {})
        self._untried_ids = dict.fromkeys(self._joined)
        self._max_cases = max_cases
        self._case_count = 0
        self._absolute_gaps = self._absolute_values = 0.0
        self._open: dict[CaseKey, CaseTally] = {}
        self._largest: list[tuple[tuple[float, int], CaseTally]] = []  # A heap.

    @property
    def mean_absolute_gap(self) -> float:
        return self._absolute_gaps / self.gaps.count

    @property
    def negligible_gap(self) -> float:
        return max(NEGLIGIBLE_SHARE * self._absolute_values / self.gaps.count, ROUNDING_ERROR)

    def add(self, trial: Trial) -> None:
        """Raises ``InputError`` if the trial has another unit than the pool."""
        self.trial_count += 1
        if trial.unit != self.unit:
            self.unit = common_unit(trial.metric, self.unit, trial.unit)
        key = CaseKey(trial.case_id, trial.policy_id)
        if (case := self._open.get(key)) is None:
            self._case_count += 1
            case = self._open[key] = CaseTally(key, self._case_count)
            self._untried_ids.pop(key.case_id, None)
        if trial.real is None:
            self.incomplete_count += 1
        elif isinstance(sim := self._sim_of(trial), Omission):
            case.omission = sim
            self.omitted_trials[sim] += 1
            self.incomplete_count += not self._joined
        else:
            case.add(trial, trial.real, sim)
            sim_value = sim.values.mean if isinstance(sim, SimSample) else sim
            self.is_rate &= 0 <= trial.real <= 1 and 0 <= sim_value <= 1
        if trial.ends_case and self._close(self._open.pop(key)):
            push = heapq.heappush if len(self._largest) < self._max_cases else heapq.heappushpop
            push(self._largest, (case.rank, case))

    def add_batch(self, batch: TrialBatch) -> None:
        """As ``add`` for each trial. Most of a long history is only summed, which is far faster."""
        sizes = np.abs(batch.real - batch.sim)
        is_lone = self._never_shown(batch, sizes)
        may_be_summed = ~np.isnan(sizes) & ~batch.ends_case & (not self._joined)
        # The first of some repeats opens their case, and the largest gives its replay.
        repeats = [
            np.delete(each, [0, int(sizes[each].argmax())])
            for each in batch.repeats(may_be_summed, MIN_SUMMED_REPEATS)
        ]
        is_single = ~is_lone
        for positions in repeats:
            is_single[positions] = False
        ending = []
        for trial in batch.trials(is_single):
            if repeats and trial.ends_case and (trial.case_id, trial.policy_id) in self._open:
                ending.append(trial)
            else:
                self.add(trial)
        self._sum_repeats(batch, repeats)
        for trial in ending:
            self.add(trial)
        if is_lone.any():
            self._sum_lone(batch, is_lone)

    def _sum_repeats(self, batch: TrialBatch, repeats: Iterable[Ints]) -> None:
        origins = batch.origins
        labels = np.array(origins.labels, object)[batch.column(LABEL).astype(int)]
        for positions in repeats:
            source, real, sim = (
                batch.sources[positions[0]],
                batch.real[positions],
                batch.sim[positions],
            )
            case_id = batch.of_episodes.case_ids[batch.rows[positions[0]]]
            case = self._open[CaseKey(case_id, origins.policy_ids[source])]
            times = batch.trend_times[positions]
            case.add_all(origins.sources[source].robot_id, real, sim, times, labels[positions])
            self._count(np.array([real, sim]))

    def _count(self, values: Floats) -> None:
        """``values`` is (2, trials): the real and the sim ones."""
        self.trial_count += values.shape[1]
        self.is_rate &= bool(values.min() >= 0 and values.max() <= 1)

    def _never_shown(self, batch: TrialBatch, sizes: Floats) -> Flags:
        """The cases of one trial whose gap is too small to be listed, or to be a label's worst."""
        labels = batch.column(LABEL)
        is_lone = batch.starts_case & batch.ends_case & ~np.isnan(sizes) & (not self._joined)
        # Of equal gaps, the first ranks higher.
        ranked = np.flatnonzero(is_lone)[np.argsort(-sizes[is_lone], kind="stable")]
        is_shown = np.zeros(len(sizes), bool)
        is_shown[ranked[: self._max_cases]] = True
        if len(self._largest) == self._max_cases:
            is_shown &= sizes >= self._largest[0][0][0]
        is_shown[ranked[np.unique(labels[ranked], return_index=True)[1]]] = True
        return np.asarray(is_lone & ~is_shown)

    def _sum_lone(self, batch: TrialBatch, which: Flags) -> None:
        gaps, values = batch.real - batch.sim, np.array([batch.real[which], batch.sim[which]])
        self._count(values)
        self.gaps.merge(Moments.of_array(gaps[which]))
        self._absolute_gaps += float(np.abs(gaps[which]).sum())
        self._absolute_values += float(np.abs(values).max(axis=0).sum())
        labels = batch.column(LABEL).astype(int)
        for label in np.unique(labels[which]):
            labelled = self.labels[batch.origins.labels[label] or "none"]
            labelled.gaps.merge(Moments.of_array(gaps[which & (labels == label)]))
        times, units = batch.trend_times * batch.column(HAS_NUMBER), list(batch.by_unit())
        for policy_id, has_policy in batch.by_policy():
            self.policies[policy_id].merge(Moments.of_array(gaps[which & has_policy]))
            for robot_id, has_unit in units:
                chosen = which & has_policy & has_unit
                self.fleet.add_lone(robot_id, policy_id, gaps[chosen], times[chosen])

    def finish(self) -> None:
        self.cases = [case for _, case in self._largest]
        self.cases += [case for case in self._open.values() if self._close(case)]
        self.cases.sort(key=lambda case: case.rank, reverse=True)
        self._open, self._largest = {}, []
        for case_id in self._untried_ids:
            simulated = self._joined[case_id][0].first_trial
            if has_same_definition(simulated, self.first_trial):
                self.untried.append(CaseKey(case_id, simulated.policy_id))

    def _sim_of(self, trial: Trial) -> float | SimSample | Omission:
        if not self._joined:
            return Omission.NO_SIM_VALUE if trial.sim is None else trial.sim
        sample = self._sim_results.matching(trial)
        if isinstance(sample, SimSample):
            self.unit = common_unit(trial.metric, self.unit, sample.unit)
        return sample

    def _close(self, case: CaseTally) -> bool:
        """Add a case that gets no further trials to the sums. Returns whether it has a gap."""
        if not case.gaps.count:
            if case.omission and len(self.omitted_cases[case.omission]) < self._max_cases:
                self.omitted_cases[case.omission].append(case.key.case_id)
            elif not case.omission and len(self.untried) < self._max_cases:
                self.untried.append(case.key)
            return False
        gap, label = case.gap, case.failure_label
        self.gaps.add(gap)
        self.policies[case.key.policy_id].add(gap)
        self._absolute_gaps += abs(gap)
        self._absolute_values += max(abs(case.real), abs(case.sim))
        if (labelled := self.labels.get(label)) is None:
            labelled = self.labels[label] = LabelTally(Moments(), case)
        labelled.gaps.add(gap)
        if case.rank > labelled.worst.rank:
            labelled.worst = case
        self.fleet.add(case)
        case.by_robot.clear()
        return True


def pool_trials(
    trials: Iterable[Trial], batches: Iterable[TrialBatch], sim_results: SimResults, max_cases: int
) -> dict[str, CasePool]:
    """Sum up the trials in pools, and return the pools by name.

    A metric's largest pool is named after the metric. Its other pools add their metric and panel
    hashes to that name. ``sim_results`` replace the twin's values of their metrics.
    """
    by_metric = defaultdict[str, dict[tuple[str, str], CasePool]](dict)

    def pool_of(trial: Trial) -> CasePool:
        by_hashes, hashes = by_metric[trial.metric], (trial.metric_hash, trial.panel_hash)
        if hashes not in by_hashes:
            by_hashes[hashes] = CasePool(trial, sim_results, max_cases)
        return by_hashes[hashes]

    for trial in trials:
        pool_of(trial).add(trial)
    for batch in batches:
        pool_of(next(batch.trials(slice(1)))).add_batch(batch)

    pools: dict[str, CasePool] = {}
    for metric, by_hashes in by_metric.items():
        for rank, pool in enumerate(sorted(by_hashes.values(), key=lambda p: -p.trial_count)):
            pool.finish()
            name = metric if rank == 0 else _name_with_hashes(pool.first_trial)
            pools[f"{name} {rank}" if name in pools else name] = pool
    return pools


def _name_with_hashes(trial: Trial) -> str:
    metric_hash = trial.metric_hash[:SHORT_HASH] or "none"
    panel_hash = trial.panel_hash[:SHORT_HASH] or "none"
    return f"{trial.metric} [{metric_hash}/{panel_hash}]"
