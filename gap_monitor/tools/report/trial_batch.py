"""Many trials of one metric, definition and panel, as arrays."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.batches import (
    CASE_NUMBER,
    HAS_NUMBER,
    LABEL,
    EpisodeBatch,
    MetricKind,
)
from gap_monitor.tools.report.trials import Trial
from gap_monitor.utils.jit import Flags, Floats, Ints


class Source(NamedTuple):
    """What the episodes of a run were computed from."""

    run_id: str
    log_id: str
    robot_id: str
    policy_id: str
    simulator: str
    config_hash: str
    model_hash: str
    calibration_hash: str
    policy_hash: str
    metric_hash: str
    panel_hash: str


class Origins(NamedTuple):
    """What the numbers in a history's batches stand for."""

    sources: list[Source]
    policy_ids: list[str]  # By source, with a hash where two policies share a name.
    labels: list[str]
    has_several_runs: bool


@dataclass(frozen=True, kw_only=True)
class TrialBatch:
    """Each array has an entry for each trial, in the records' order. There is at least one."""

    metric: MetricKind
    origins: Origins
    of_episodes: EpisodeBatch
    rows: Ints  # In ``of_episodes``.
    sources: Ints
    sim: Floats  # NaN if it is missing.
    real: Floats
    trend_times: Floats  # As ``Trial.time``, with 0 for None.
    starts_case: Flags  # Whether no earlier trial has this case and policy.
    ends_case: Flags

    def column(self, column: int) -> Floats:
        """One of those in ``batches``, of each trial's episode."""
        return np.asarray(self.of_episodes.episodes[self.rows, column])

    def by_source(self, name_of: Callable[[int], str]) -> Iterator[tuple[str, Flags]]:
        """Each name that the trials' sources have, and the trials with it."""
        sources, positions = np.unique(self.sources, return_inverse=True)
        names = np.array([name_of(source) for source in sources.tolist()], object)
        for name in dict.fromkeys(names):
            yield name, (names == name)[positions]

    def by_unit(self) -> Iterator[tuple[str, Flags]]:
        return self.by_source(lambda source: self.origins.sources[source].robot_id)

    def by_policy(self) -> Iterator[tuple[str, Flags]]:
        return self.by_source(self.origins.policy_ids.__getitem__)

    def repeats(self, among: Flags, least: int) -> Iterator[Ints]:
        """The positions of each unit's trials of each case and policy, if they are so many."""
        positions = np.flatnonzero(among & (self.column(HAS_NUMBER) == 0))
        keys = self.column(CASE_NUMBER)[positions].astype(int)
        for groups in list(self.by_unit()), list(self.by_policy()):
            keys *= len(groups)
            for number, (_, is_of_it) in enumerate(groups):
                keys[is_of_it[positions]] += number
        order = np.argsort(keys, kind="stable")
        _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        for start, count in zip(starts[counts >= least], counts[counts >= least], strict=True):
            yield positions[order[start : start + count]]

    def trials(self, which: Flags | slice = slice(None)) -> Iterator[Trial]:
        origins, batch, (name, unit, better) = self.origins, self.of_episodes, self.metric
        arrays = self.rows, self.sources, self.sim, self.real, self.trend_times, self.ends_case
        columns = [array[which].tolist() for array in arrays]
        columns += [self.column(each)[which].astype(int).tolist() for each in (LABEL, HAS_NUMBER)]
        for row, number, sim, real, time, ends_case, label, has_number in zip(
            *columns, strict=True
        ):
            source, policy_id = origins.sources[number], origins.policy_ids[number]
            case_id = batch.case_ids[row]
            is_of_its_run = has_number and not source.panel_hash and "/" not in case_id[1:]
            if origins.has_several_runs and is_of_its_run:
                case_id = f"{source.run_id}/{case_id}"
            yield Trial(
                case_id=case_id,
                metric=name,
                sim=None if math.isnan(sim) else sim,
                real=None if math.isnan(real) else real,
                policy_id=policy_id,
                robot_id=source.robot_id,
                failure_label=origins.labels[label],
                replay_uri=batch.replay_uris[row],
                metric_hash=source.metric_hash,
                panel_hash=source.panel_hash,
                policy_hash=source.policy_hash,
                config_hash=source.config_hash,
                unit=unit,
                better=better,
                time=time or None,
                policy_suffix=policy_id[len(source.policy_id) :],
                ends_case=ends_case,
            )
