"""A history of episodes that may be too long to hold in memory, with each episode counted once."""

import math
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import attrgetter

import numpy as np

from gap_monitor.signals.time import SECOND
from gap_monitor.tools.report import batches
from gap_monitor.tools.report.batches import EpisodeBatch, EpisodeBatches, MetricKind, Numbering
from gap_monitor.tools.report.parameters import ParameterHistory, ParameterSeries
from gap_monitor.tools.report.records import ReportedEpisode
from gap_monitor.tools.report.selection import with_hash
from gap_monitor.tools.report.trend import on_one_clock
from gap_monitor.tools.report.trial_batch import Origins, Source, TrialBatch
from gap_monitor.tools.report.trials import NUMBERED_EPISODE
from gap_monitor.utils.jit import Flags, Floats

#: The latest episodes of the latest runs are kept whole, for the plots of a page.
KEPT_RUNS = 8
KEPT_EPISODES = 1000
#: Under a policy, release 0.1.0 scored these against other commands than later releases do.
_SCORED_ON_COMMANDS = frozenset(
    {"action_jerk", "tracking_error", "final_error", "velocity_error", "turn_error"}
)


_SOURCE_OF = attrgetter(*Source._fields)
#: Episodes that differ in these are never averaged.
_SCORING = attrgetter("policy_id", "policy_hash", "metric_hash", "panel_hash")
#: A gap's trend does not reach across a change of these.
_TREND = attrgetter("model_hash", "calibration_hash", "policy_id", "policy_hash")


class History:
    """Reads the episodes once, and gives their trials as often as needed.

    Of the records of one episode, as from a log that was replayed twice, only the last counts.
    Another config may cut a log into other episodes, so only the config of a log's last replay
    counts. Reading needs some 60 bytes of memory for each record, and keeps 3.

    A unit's episode is *current* if it came after the unit's last mark, and has the policy, the
    model and the baseline of its newest episode. The gaps' trends are fitted to those alone.
    """

    def __init__(
        self, episodes: Iterable[ReportedEpisode] = (), parameters: ParameterHistory | None = None
    ) -> None:
        """``parameters`` must have seen the episodes by the time that they have all been read."""
        self._parameters = parameters or ParameterHistory()
        self.marks = self._parameters.marks
        self._batches = EpisodeBatches()
        self._latest: dict[str, deque[tuple[int, ReportedEpisode]]] = {}
        self._previous: dict[str, ReportedEpisode] = {}  # By unit.
        last_stamps: dict[int, float] = {}  # By source.
        identities, cases, source_numbers = array("q"), array("q"), array("i")
        sources = Numbering[tuple[str, ...]]()
        last_configs: dict[tuple[object, ...], str] = {}
        for number, episode in enumerate(episodes):
            source, scoring = sources[_SOURCE_OF(episode)], _SCORING(episode)
            numbering = NUMBERED_EPISODE.search(episode.case_id)
            is_of_its_run = numbering and not numbering.start() and not episode.panel_hash
            identities.append(_identity(episode, scoring))
            cases.append(hash((episode.run_id if is_of_its_run else "", episode.case_id, scoring)))
            source_numbers.append(source)
            last_configs[episode.log_id, episode.robot_id, scoring] = episode.config_hash
            self._batches.add(episode, source, self._keep(number, episode), bool(numbering))
            last_stamps[source] = episode.stamp
        self._batches.flush()

        self._sources = list(map(Source._make, sources))
        is_last_config = [
            not s.log_id or s.config_hash == last_configs[s.log_id, s.robot_id, _SCORING(s)]
            for s in self._sources
        ]
        of_episodes = np.asarray(source_numbers)
        self._counts = (
            _is_last_of_its_value(identities) & np.array(is_last_config, bool)[of_episodes]
        )
        self._ends_case = _is_last_of_its_value(cases)
        self._starts_case = _is_last_of_its_value(cases[::-1])[::-1]
        #: The number of records that repeat an episode, and are left out.
        self.repeat_count = int(np.count_nonzero(~self._counts))
        self.metric_names = list(dict.fromkeys(name for name, *_ in self._batches.metrics))
        totals = np.bincount(of_episodes[self._counts], minlength=len(sources)).tolist()
        #: The number of episodes from each source.
        self.sources = {s: total for s, total in zip(self._sources, totals, strict=True) if total}
        #: The latest episodes of each of the latest runs.
        self.latest_runs = [
            [episode for number, episode in run if self._counts[number]]
            for run in self._latest.values()
        ]
        self._current_from = self._find_current(last_stamps, totals)

    def _keep(self, number: int, episode: ReportedEpisode) -> int:
        """Note the latest episodes. Returns how many alerts this one is the first to list."""
        latest, previous = self._latest, self._previous.get(episode.robot_id)
        run = latest.pop(episode.run_id, None) or deque(maxlen=KEPT_EPISODES)
        run.append((number, episode))
        latest[episode.run_id] = run
        if len(latest) > KEPT_RUNS:
            del latest[next(iter(latest))]
        self._previous[episode.robot_id] = episode
        if not (starts := episode.alert_starts):
            return 0
        listed = previous.alert_starts if previous and previous.run_id == episode.run_id else ()
        return len([start for start in starts if start not in listed])

    def _find_current(self, last_stamps: dict[int, float], totals: list[int]) -> Floats:
        """By source: the time in s from which its episodes are current."""
        by_unit = defaultdict[str, list[int]](list)
        for number in sorted(last_stamps, key=last_stamps.__getitem__):
            if totals[number]:
                by_unit[self._sources[number].robot_id].append(number)
        changes, since = self._parameters.last_changes(), np.full(len(self._sources), math.inf)
        for robot_id, numbers in by_unit.items():
            times = np.array([last_stamps[number] / SECOND for number in numbers])
            kept = on_one_clock(times, np.array([totals[n] for n in numbers]), only_by_holes=True)
            newest = _TREND(self._sources[numbers[kept][-1]])
            current = [number for number in numbers if _TREND(self._sources[number]) == newest]
            since[current] = changes.get(robot_id, -math.inf)
        return since

    @cached_property
    def parameters(self) -> dict[str, dict[str, ParameterSeries]]:
        """By unit, and then by name."""
        return self._parameters.series(dict.fromkeys(source.robot_id for source in self.sources))

    def batches(self) -> Iterator[TrialBatch]:
        """One trial for each metric of each episode.

        With several runs, a case id that is only an episode's number is prefixed with its run's id,
        since the same number is another case in another run. Two policies with the same file name
        are told apart by their hashes.
        """
        names = Counter(name for name, _ in {(s.policy_id, s.policy_hash) for s in self.sources})
        origins = Origins(
            sources=self._sources,
            policy_ids=[
                with_hash(s.policy_id, s.policy_hash) if names[s.policy_id] > 1 else s.policy_id
                for s in self._sources
            ],
            labels=list(self._batches.labels),
            has_several_runs=len({source.run_id for source in self.sources}) > 1,
        )
        metrics = list(map(MetricKind._make, self._batches.metrics))
        definitions = [hash((source.metric_hash, source.panel_hash)) for source in self._sources]
        definition_numbers = np.unique(definitions, return_inverse=True)[1]
        for batch in self._batches:
            rows = batch.scores[:, batches.ROW].astype(int)
            sources = batch.episodes[rows, batches.SOURCE].astype(int)
            groups = (
                batch.scores[:, batches.METRIC] * len(definitions) + definition_numbers[sources]
            )
            groups[~self._counts[batch.first + rows]] = -1
            for group in filter(lambda group: group >= 0, dict.fromkeys(groups.tolist())):
                metric, scores = (
                    metrics[int(group) // len(definitions)],
                    batch.scores[groups == group],
                )
                yield self._trial_batch(batch, scores, metric, origins)

    def _trial_batch(
        self, batch: EpisodeBatch, scores: Floats, metric: MetricKind, origins: Origins
    ) -> TrialBatch:
        rows = scores[:, batches.ROW].astype(int)
        episodes, numbers = batch.episodes[rows], batch.first + rows
        times, sources = episodes[:, batches.TIME], episodes[:, batches.SOURCE].astype(int)
        return TrialBatch(
            metric=metric,
            origins=origins,
            of_episodes=batch,
            rows=rows,
            sources=sources,
            sim=scores[:, batches.SIM],
            real=scores[:, batches.REAL],
            trend_times=np.where(times >= self._current_from[sources], times, 0.0),
            starts_case=self._starts_case[numbers],
            ends_case=self._ends_case[numbers],
        )


def _identity(episode: ReportedEpisode, scoring: tuple[str, ...]) -> int:
    """A hash of what the robot did, and when. The run and the twin do not enter it."""
    if not (episode.stamp or episode.end):  # With no time, only a copy is known to be the same.
        return hash(repr(episode))
    metrics = episode.metrics
    if episode.shadow == "policy" and "energy" in metrics:  # The energy tells episodes apart.
        metrics = {name: each for name, each in metrics.items() if name not in _SCORED_ON_COMMANDS}
    reals = [math.nan if metric.real is None else metric.real for metric in metrics.values()]
    numbers = array("d", [episode.start, episode.end, *reals]).tobytes()
    return hash((episode.robot_id, episode.case_id, scoring, episode.stamp, *metrics, numbers))


def _is_last_of_its_value(values: "array[int]") -> Flags:
    _, from_the_end = np.unique(np.asarray(values)[::-1], return_index=True)
    is_last = np.zeros(len(values), bool)
    is_last[len(values) - 1 - from_the_end] = True
    return is_last
