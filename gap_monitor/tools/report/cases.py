"""Trials grouped into cases, and cases into pools that never mix metric definitions or panels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np

from gap_monitor.tools.report.intervals import Margins, mean_margin, rate_difference_margins
from gap_monitor.tools.report.records import SHORT_HASH
from gap_monitor.tools.report.trials import Trial

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


def group_by(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Group ``items`` by ``key``.

    The groups, and the items in each, are in the order in which they first appear.
    """
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


class CaseKey(NamedTuple):
    case_id: str
    policy_id: str


@dataclass
class CaseTrials:
    """One policy's trials of one case."""

    key: CaseKey
    trials: list[Trial]
    reals: list[float]  # One for each trial.
    sims: list[float]  # One for each trial if ``is_paired``; else another simulator's results.
    is_paired: bool

    @cached_property
    def gap(self) -> float:
        return fmean(self.reals) - fmean(self.sims)

    @cached_property
    def trial_gaps(self) -> list[float]:
        gaps = np.subtract(self.reals, self.sims if self.is_paired else fmean(self.sims))
        return list(gaps.tolist())

    @property
    def failure_label(self) -> str:
        """The most frequent failure label among the trials, or ``none`` if no trial has one."""
        labels = (trial.failure_label for trial in self.trials)
        counts = Counter(label for label in labels if label not in ("", "none"))
        return max(counts, key=counts.__getitem__, default="none")

    def gap_margins(self) -> Margins | None:
        """The margins of the gap's confidence interval; None for a single trial."""
        margin = mean_margin(self.trial_gaps)
        if margin is None:
            return None
        if {*self.reals, *self.sims} <= {0.0, 1.0}:
            return rate_difference_margins(self.reals, self.sims)
        if not self.is_paired:
            margin = float(np.hypot(margin, mean_margin(self.sims) or 0.0))
        return Margins(margin, margin)


@dataclass
class CasePool:
    """The cases of one metric that share its definition and their panel."""

    first_trial: Trial  # Gives the metric's name, unit and hashes for the whole pool.
    cases: list[CaseTrials] = field(default_factory=list)
    #: Ids of the cases with no sim value.
    unpaired: list[str] = field(default_factory=list)
    #: Ids of the cases that the other simulator scored by another metric definition or panel.
    mismatched: list[str] = field(default_factory=list)
    #: Cases with no real value.
    untried: list[CaseKey] = field(default_factory=list)


def pool_trials(trials: Sequence[Trial], sim_trials: Sequence[Trial]) -> dict[str, CasePool]:
    """Group the trials into pools, and return the pools by name.

    A metric's largest pool is named after the metric. Its other pools add their metric and panel
    hashes to that name.

    ``sim_trials`` are another simulator's. They replace the twin's values of their metrics.
    """
    sim_trials_by_metric = group_by(sim_trials, lambda trial: trial.metric)
    pools: dict[str, CasePool] = {}
    for metric, metric_trials in group_by(trials, lambda trial: trial.metric).items():
        groups = group_by(metric_trials, lambda trial: (trial.metric_hash, trial.panel_hash))
        for rank, group in enumerate(sorted(groups.values(), key=len, reverse=True)):
            name = metric if rank == 0 else _name_with_hashes(group[0])
            if name in pools:
                name += f" {rank}"
            if metric in sim_trials_by_metric:
                pools[name] = _joined_pool(group, sim_trials_by_metric[metric])
            else:
                pools[name] = _paired_pool(group)
    return pools


def _name_with_hashes(trial: Trial) -> str:
    metric_hash = trial.metric_hash[:SHORT_HASH] or "none"
    panel_hash = trial.panel_hash[:SHORT_HASH] or "none"
    return f"{trial.metric} [{metric_hash}/{panel_hash}]"


def _paired_pool(trials: list[Trial]) -> CasePool:
    """A pool in which each real value is compared with the sim value of the same trial."""
    pool = CasePool(trials[0])
    for key, real_trials in _real_trials_by_case(trials).items():
        pairs = [trial for trial in real_trials if trial.sim is not None]
        if not real_trials:
            pool.untried.append(key)
        elif not pairs:
            pool.unpaired.append(key.case_id)
        else:
            pool.cases.append(CaseTrials(key, pairs, _reals(pairs), _sims(pairs), is_paired=True))
    return pool


def _joined_pool(trials: list[Trial], sim_trials: list[Trial]) -> CasePool:
    """A pool in which a case's real values are compared with all of its ``sim_trials``."""
    pool = CasePool(trials[0])
    sim_trials_by_case = group_by(sim_trials, lambda trial: trial.case_id)
    for key, real_trials in _real_trials_by_case(trials).items():
        policy_name = key.policy_id.partition("@")[0]  # Without the hash that ``trials_of`` adds.
        candidates = [
            trial
            for trial in sim_trials_by_case.get(key.case_id, ())
            if _agree(trial.policy_id, policy_name)
        ]
        comparable = [trial for trial in candidates if _is_comparable(trial, pool.first_trial)]
        if not real_trials:
            pool.untried.append(key)
        elif not candidates:
            pool.unpaired.append(key.case_id)
        elif not comparable:
            pool.mismatched.append(key.case_id)
        else:
            reals, sims = _reals(real_trials), _sims(comparable)
            pool.cases.append(CaseTrials(key, real_trials, reals, sims, is_paired=False))

    recorded_ids = {trial.case_id for trial in trials}
    for case_id, simulated in sim_trials_by_case.items():
        if case_id not in recorded_ids and _is_comparable(simulated[0], pool.first_trial):
            pool.untried.append(CaseKey(case_id, simulated[0].policy_id))
    return pool


def _real_trials_by_case(trials: list[Trial]) -> dict[CaseKey, list[Trial]]:
    """Each case's trials that have a real value. A case with none gets an empty list."""
    groups = group_by(trials, lambda trial: CaseKey(trial.case_id, trial.policy_id))
    return {
        key: [trial for trial in group if trial.real is not None] for key, group in groups.items()
    }


def _reals(trials: list[Trial]) -> list[float]:
    return [trial.real or 0.0 for trial in trials]


def _sims(trials: list[Trial]) -> list[float]:
    return [trial.sim or 0.0 for trial in trials]


def _is_comparable(one: Trial, other: Trial) -> bool:
    return _agree(one.metric_hash, other.metric_hash) and _agree(one.panel_hash, other.panel_hash)


def _agree(one: str, other: str) -> bool:
    """Whether two ids or hashes are equal. An empty one is unknown, and agrees with any other."""
    return one == other or not one or not other
