"""Trials pooled into cases, never across definitions or panels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import TypeVar

import numpy as np

from gap_monitor.tools.report.trials import Trial

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)
Z = 1.959964


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def student(freedom: float, level: float) -> float:
    """The t within which that share of a distribution lies."""
    from scipy.special import stdtrit  # Late, so that only a report pays for loading SciPy.

    return float(stdtrit(freedom, (1 + level) / 2))


def reach(values: Sequence[float]) -> float | None:
    """Half of the 95% interval for a mean."""
    if len(values) < 2:
        return None
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return float(student(len(values) - 1, 0.95) * error)


@dataclass
class Case:
    """One policy on one case. ``sims`` are paired with ``reals``, unless they were joined."""

    trials: list[Trial]
    reals: list[float]
    sims: list[float]
    paired: bool

    @property
    def key(self) -> tuple[str, str]:
        return self.trials[0].case_id, self.trials[0].policy_id

    @cached_property
    def gap(self) -> float:
        return fmean(self.reals) - fmean(self.sims)

    @cached_property
    def gaps(self) -> list[float]:
        """Of each trial."""
        gaps = np.subtract(self.reals, self.sims if self.paired else fmean(self.sims))
        return list(gaps.tolist())

    @property
    def label(self) -> str:
        """The most frequent."""
        labels = (own.failure_label for own in self.trials)
        counts = Counter(label for label in labels if label not in ("", "none"))
        return max(counts, key=counts.__getitem__, default="none")

    def interval(self) -> tuple[float, float] | None:
        """Of 95%. Rates get Newcombe's, which is not empty when all trials agree."""
        if len(self.reals) < 2:
            return None
        if {*self.reals, *self.sims} <= {0.0, 1.0}:
            (real_down, real_up), (sim_down, sim_up) = _wilson(self.reals), _wilson(self.sims)
            down, up = np.hypot(real_down, sim_up), np.hypot(real_up, sim_down)
        else:
            down = up = np.hypot(reach(self.gaps) or 0, 0 if self.paired else reach(self.sims) or 0)
        return float(self.gap - down), float(self.gap + up)


def _wilson(values: Sequence[float]) -> tuple[float, float]:
    rate, count = fmean(values), len(values)
    middle = (rate * count + Z**2 / 2) / (count + Z**2)
    half = Z * (rate * (1 - rate) * count + Z**2 / 4) ** 0.5 / (count + Z**2)
    return rate - middle + half, middle + half - rate


@dataclass
class Pool:
    """The cases of one metric that share its definition and their panel."""

    first: Trial
    cases: list[Case] = field(default_factory=list)
    unpaired: list[str] = field(default_factory=list)  # Cases with no sim value.
    mismatched: list[str] = field(default_factory=list)  # Scored otherwise by the joined simulator.
    untried: list[tuple[str, str]] = field(default_factory=list)  # With no real value.


def pools(trials: Sequence[Trial], joined: Sequence[Trial]) -> dict[str, Pool]:
    """By name. A metric's largest pool has its name, and the others add their hashes to it."""
    found, others = {}, grouped(joined, lambda own: own.metric)
    for metric, own in grouped(trials, lambda own: own.metric).items():
        parts = grouped(own, lambda own: (own.metric_hash, own.panel_hash)).items()
        for i, (hashes, part) in enumerate(sorted(parts, key=lambda item: -len(item[1]))):
            name = f"{metric} [{'/'.join(h[:8] or 'none' for h in hashes)}]" if i else metric
            found[name + f" {i}" * (name in found)] = _pool(part, others.get(metric))
    return found


def _pool(trials: list[Trial], joined: list[Trial] | None) -> Pool:
    pool, results = Pool(trials[0]), grouped(joined or (), lambda own: own.case_id)
    for key, own in grouped(trials, lambda own: (own.case_id, own.policy_id)).items():
        tried = [trial for trial in own if trial.real is not None]
        if joined:
            theirs = [
                t for t in results.get(key[0], ()) if _agree(t.policy_id, key[1].split("@")[0])
            ]
            alike = [t for t in theirs if _is_alike(t, pool.first)]
        else:
            theirs = alike = [trial for trial in tried if trial.sim is not None]
        used = tried if joined else alike
        if not tried:
            pool.untried.append(key)
        elif not alike:
            (pool.mismatched if theirs else pool.unpaired).append(key[0])
        else:
            reals, sims = [own.real or 0.0 for own in used], [own.sim or 0.0 for own in alike]
            pool.cases.append(Case(used, reals, sims, paired=not joined))
    seen = {trial.case_id for trial in trials}
    for case, own in results.items():
        pool.untried += [(case, own[0].policy_id)] * (
            case not in seen and _is_alike(own[0], pool.first)
        )
    return pool


def _is_alike(one: Trial, other: Trial) -> bool:
    return _agree(one.metric_hash, other.metric_hash) and _agree(one.panel_hash, other.panel_hash)


def _agree(one: str, other: str) -> bool:
    """What is not stated cannot disagree."""
    return one == other or not one or not other
