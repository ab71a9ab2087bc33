"""A history of episodes that may be too long to hold in memory, with each episode counted once."""

from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gap_monitor.signals.time import SECOND
from gap_monitor.tools.report.records import ReportedEpisode
from gap_monitor.tools.report.trials import NUMBERED_EPISODE, SHORT_HASH, UNNAMED_METRIC, Trial
from gap_monitor.utils.jit import Flags

#: The latest episodes of the latest runs are kept whole, for the plots of a page.
KEPT_RUNS = 8
KEPT_EPISODES = 1000
#: Under a policy, release 0.1.0 scored these against other commands than later releases do.
_SCORED_ON_COMMANDS = frozenset(
    {"action_jerk", "tracking_error", "final_error", "velocity_error", "turn_error"}
)

#: Yields the same episodes on each call, oldest first, perhaps with newer ones after them.
EpisodeReader = Callable[[], Iterable[ReportedEpisode]]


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


class History:
    """Reads the episodes once to survey them, and again for each call of ``trials``.

    Of the records of one episode, as from a log that was replayed twice, only the last counts.
    Another config may cut a log into other episodes, so only the config of a log's last replay
    counts. The survey needs some 60 bytes for each record, and keeps 2.
    """

    def __init__(self, readers: Sequence[EpisodeReader] = ()) -> None:
        self._readers: list[tuple[EpisodeReader, int]] = []  # Each with its number of episodes.
        identities, cases, source_numbers = array("q"), array("q"), array("i")
        sources: dict[Source, int] = {}
        metric_names: dict[str, object] = {}
        last_configs: dict[tuple[str, ...], str] = {}
        latest: dict[str, deque[tuple[int, ReportedEpisode]]] = {}
        for reader in readers:
            first = len(identities)
            for number, episode in enumerate(reader(), first):
                identities.append(_identity(episode))
                cases.append(_case_identity(episode))
                source_numbers.append(sources.setdefault(_source(episode), len(sources)))
                last_configs[_replayed_log(episode)] = episode.config_hash
                metric_names |= episode.metrics
                run = latest.pop(episode.run_id, None) or deque(maxlen=KEPT_EPISODES)
                run.append((number, episode))
                latest[episode.run_id] = run
                if len(latest) > KEPT_RUNS:
                    del latest[next(iter(latest))]
            self._readers.append((reader, len(identities) - first))

        is_current = np.array(
            [not s.log_id or s.config_hash == last_configs[_replayed_log(s)] for s in sources], bool
        )
        self._counts = _is_last_of_its_value(identities) & is_current[np.asarray(source_numbers)]
        self._ends_case = _is_last_of_its_value(cases)
        #: The number of records that repeat an episode, and are left out.
        self.repeat_count = int(np.count_nonzero(~self._counts))
        self.metric_names = [name or UNNAMED_METRIC for name in metric_names]
        totals = np.bincount(np.asarray(source_numbers)[self._counts], minlength=len(sources))
        #: The number of episodes from each source.
        self.sources = {source: int(totals[i]) for source, i in sources.items() if totals[i]}
        #: The latest episodes of each of the latest runs.
        self.latest_runs = [
            [episode for number, episode in run if self._counts[number]] for run in latest.values()
        ]

    def trials(self) -> Iterator[Trial]:
        """One trial for each metric of each episode.

        With several runs, a case id that is only an episode's number is prefixed with its run's id,
        since the same number is another case in another run. Two policies with the same file name
        are told apart by their hashes.
        """
        has_several_runs = len({source.run_id for source in self.sources}) > 1
        policies = {(source.policy_id, source.policy_hash) for source in self.sources}
        names = [name for name, _ in policies]
        shared_names = {name for name in names if names.count(name) > 1}

        episodes = (one for reader, count in self._readers for one in islice(reader(), count))
        for episode, counts, ends_case in zip(
            episodes, self._counts, self._ends_case, strict=False
        ):
            if not counts:
                continue
            case_id, suffix = episode.case_id, ""
            if has_several_runs and _is_numbered(episode):
                case_id = f"{episode.run_id}/{case_id}"
            if episode.policy_id in shared_names:
                suffix = f"@{episode.policy_hash[:SHORT_HASH]}"
            for name, metric in episode.metrics.items():
                yield Trial(
                    case_id=case_id,
                    metric=name or UNNAMED_METRIC,
                    sim=metric.sim,
                    real=metric.real,
                    policy_id=episode.policy_id + suffix,
                    robot_id=episode.robot_id,
                    failure_label=episode.failure_label,
                    replay_uri=episode.replay_uri,
                    metric_hash=episode.metric_hash,
                    panel_hash=episode.panel_hash,
                    policy_hash=episode.policy_hash,
                    config_hash=episode.config_hash,
                    unit=metric.unit,
                    better=metric.better,
                    time=episode.stamp / SECOND if episode.stamp else None,
                    policy_suffix=suffix,
                    ends_case=bool(ends_case),
                )


def _identity(episode: ReportedEpisode) -> int:
    """A hash of what the robot did, and when. The run and the twin do not enter it."""
    if not (episode.stamp or episode.end):  # With no time, only a copy is known to be the same.
        return hash(repr(episode))
    reals = {name: metric.real for name, metric in episode.metrics.items()}
    if episode.shadow == "policy" and "energy" in reals:  # The energy tells episodes apart.
        reals = {name: real for name, real in reals.items() if name not in _SCORED_ON_COMMANDS}
    when = (episode.stamp, episode.start, episode.end)
    return hash((episode.robot_id, episode.case_id, _scoring(episode), repr((when, reals))))


def _case_identity(episode: ReportedEpisode) -> int:
    run_id = episode.run_id if _is_numbered(episode) else ""
    return hash((run_id, episode.case_id, _scoring(episode)))


def _replayed_log(episode: ReportedEpisode | Source) -> tuple[str, ...]:
    return episode.log_id, episode.robot_id, *_scoring(episode)


def _scoring(episode: ReportedEpisode | Source) -> tuple[str, ...]:
    """Episodes that differ in these are never averaged."""
    return episode.policy_id, episode.policy_hash, episode.metric_hash, episode.panel_hash


def _is_numbered(episode: ReportedEpisode) -> bool:
    return not episode.panel_hash and bool(NUMBERED_EPISODE.match(episode.case_id))


def _source(episode: ReportedEpisode) -> Source:
    return Source._make(getattr(episode, name) for name in Source._fields)


def _is_last_of_its_value(values: "array[int]") -> Flags:
    _, from_the_end = np.unique(np.asarray(values)[::-1], return_index=True)
    is_last = np.zeros(len(values), bool)
    is_last[len(values) - 1 - from_the_end] = True
    return is_last
