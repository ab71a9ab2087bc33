"""What a report is made from, and reading it from the files that the user names."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from pathlib import Path
from urllib.parse import unquote

from gap_monitor.episodes.record import Record
from gap_monitor.recording.alert_log import alert_files, alerts_beside, read_events
from gap_monitor.recording.marks import Mark, read_marks
from gap_monitor.recording.records_file import GONE_SCHEME, RECORDS_NAME, current_uri
from gap_monitor.tools.report.changes import Change, changes_of_alerts, changes_of_episodes
from gap_monitor.tools.report.csv_file import REAL_COLUMN, SIM_COLUMN, read_trials
from gap_monitor.tools.report.history import History
from gap_monitor.tools.report.parameters import ParameterHistory
from gap_monitor.tools.report.records import ReadEpisode, as_read, read_episodes
from gap_monitor.tools.report.repeats import RepeatFilter
from gap_monitor.tools.report.selection import EVERYTHING, Selection, Sieve
from gap_monitor.tools.report.trials import UNNAMED_METRIC, Trial
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import head_of
from gap_monitor.utils.files import encoding_of, missing_path_error


@dataclass
class Evidence:
    """The trials and episodes that a report is computed from."""

    csv_trials: list[Trial] = field(default_factory=list)
    history: History = field(default_factory=History)
    notes: list[str] = field(default_factory=list)  # Notes on input that was skipped.
    folders: list[Path] = field(default_factory=list)  # Those that the records were read from.
    selection: Selection = EVERYTHING

    @classmethod
    def from_records(cls, records: Iterable[Record]) -> "Evidence":
        return cls.from_episodes(map(as_read, records))

    @classmethod
    def from_episodes(
        cls, episodes: Iterable[ReadEpisode], marks: Sequence[Mark] = ()
    ) -> "Evidence":
        parameters = ParameterHistory(marks)
        return cls(history=History(parameters.watch(episodes), parameters))

    @property
    def metric_names(self) -> list[str]:
        names = [trial.metric for trial in self.csv_trials] + self.history.metric_names
        return list(dict.fromkeys(names))

    def trials(self) -> Iterator[Trial]:
        yield from self.csv_trials
        for batch in self.history.batches():
            yield from batch.trials()

    def changes(self) -> list[Change]:
        """What has changed, by the alerts beside the records, or else by the latest records."""
        records = [folder / RECORDS_NAME for folder in dict.fromkeys(self.folders)]
        files = [file for each in records for file in alert_files(each)]
        events = (event for file in files for event in read_events(file, self.notes))
        has_moment = self.selection.has_moment
        changes = changes_of_alerts(e for e in events if has_moment(e.robot_id, e.time.timestamp()))
        if not all(alerts_beside(each).is_file() for each in records):
            known = {(change.robot_id, change.title) for change in changes}
            episodes = (episode for run in self.history.latest_runs for episode in run)
            changes += [
                c for c in changes_of_episodes(episodes) if (c.robot_id, c.title) not in known
            ]
        return [c._replace(replay_uri=self.locate_replay(c.replay_uri)) for c in changes]

    def locate_replay(self, replay_uri: str) -> str:
        """A replay's address now, with the scheme ``gone`` if its file has been deleted.

        If an output folder was moved or copied, the replay is found beside its records.
        """
        current = current_uri(replay_uri)
        if current.startswith(f"{GONE_SCHEME}://"):
            name = Path(unquote(current, errors="surrogateescape")).name
            for folder in self.folders:
                moved = current_uri((folder / "replays" / name).as_uri())
                if name.endswith(".mcap") and moved.startswith("file://"):
                    return moved
        return current


def find_results(paths: Sequence[Path]) -> list[Path]:
    """The files at ``paths``, each of which is a file or a folder with records at any depth."""
    return list(dict.fromkeys(file.resolve() for path in paths for file in _files_at(path)))


def read_evidence(
    paths: Sequence[Path],
    selection: Selection = EVERYTHING,
    columns: Sequence[str] = (SIM_COLUMN, REAL_COLUMN),
    *,
    with_parameters: bool = True,
) -> Evidence:
    """Read the records at ``paths``, and the CSV files, which must have these ``columns``."""
    evidence, repeats = Evidence(selection=selection), RepeatFilter()
    histories, sieve = [], Sieve(selection)
    damage: dict[Path, str] = {}
    for file in find_results(paths):
        if _holds_records(file):
            histories.append(read_episodes(file, damage))
            evidence.folders.append(file.parent)
        else:
            trials = read_trials(file, columns, evidence.notes, repeats, selection)
            evidence.csv_trials += sieve.trials(trials)
    marks = [
        mark
        for folder in dict.fromkeys(evidence.folders)
        for mark in read_marks(folder, evidence.notes)
        if selection._replace(since=-math.inf).has_moment(mark.robot_id, mark.time.timestamp())
    ]
    # A part's limit rests on its first baseline, so its history starts before the selection does.
    parameters, up_to_now = ParameterHistory(marks), sieve.episodes(chain.from_iterable(histories))
    episodes = parameters.watch(up_to_now) if with_parameters else map(itemgetter(0), up_to_now)
    evidence.history = History(sieve.since(episodes), parameters)
    sieve.check()
    evidence.notes += damage.values()
    if count := evidence.history.repeat_count:
        evidence.notes.append(
            f"{count} records repeat an episode, as when a log is replayed twice. "
            "Each episode counts once, by its last record"
        )
    return evidence


def read_sim_trials(path: Path, evidence: Evidence, metric_names: Sequence[str]) -> list[Trial]:
    """Another simulator's results, from a CSV file, to be joined with the evidence by case.

    Rows that name no metric are taken for ``success``, or else for the first of ``metric_names``.
    """
    if not path.is_file():
        raise missing_path_error("--sim", path)
    if "success" in metric_names and UNNAMED_METRIC not in metric_names:
        default_metric = "success"
    else:
        default_metric = next(iter(metric_names), "")
    trials = [
        trial._replace(metric=default_metric) if trial.metric == UNNAMED_METRIC else trial
        for trial in read_trials(path, (SIM_COLUMN,), evidence.notes)
    ]
    simulated = {(trial.case_id, trial.metric) for trial in trials}
    if not any((trial.case_id, trial.metric) in simulated for trial in evidence.trials()):
        raise InputError(f"{path} shares no case and metric with the records")
    is_anonymous = not any(t.policy_id or t.policy_hash or t.config_hash for t in trials)
    if is_anonymous and any(source.policy_id for source in evidence.history.sources):
        evidence.notes.append(
            f"{path} names no policy and no config, so nothing shows that they are the robot's"
        )
    return trials


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise missing_path_error("records", path)
    if not path.is_dir():
        return [path]
    files = sorted(path.rglob(RECORDS_NAME))
    if not files:
        raise InputError(f"{path} holds no {RECORDS_NAME}. Give the folder that --out named")
    return files


def _holds_records(path: Path) -> bool:
    head = head_of(path)
    text = head.decode(encoding_of(head), errors="replace")
    return text.lstrip().startswith("{") or path.name.lower().endswith((".jsonl", ".jsonl.zst"))
