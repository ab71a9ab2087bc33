"""What a report is made from, and reading it from the files that the user names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gap_monitor.episodes.record import Record
from gap_monitor.tools.report.csv_file import REAL_COLUMN, SIM_COLUMN, read_trials
from gap_monitor.tools.report.records import ReportedEpisode, read_episodes, trials_of
from gap_monitor.tools.report.trials import UNNAMED_METRIC, Trial
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import encoding_of, missing_path_error

#: How many bytes of a file's start are read to tell JSON records from CSV.
_FORMAT_SAMPLE = 4096


@dataclass
class Evidence:
    """The trials and episodes that a report is computed from."""

    trials: list[Trial] = field(default_factory=list)  # From ``episodes`` and from CSV files.
    episodes: list[ReportedEpisode] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # Notes on input that was skipped.

    @classmethod
    def from_records(cls, records: Iterable[Record]) -> "Evidence":
        episodes = [ReportedEpisode.from_record(record) for record in records]
        return cls(list(trials_of(episodes)), episodes)

    @property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys(trial.metric for trial in self.trials))


def read_evidence(paths: Sequence[Path]) -> Evidence:
    """Read the episodes and trials at ``paths``.

    Each path is a file of records, a CSV file, or a folder with records at any depth.
    """
    evidence = Evidence()
    distinct_episodes = {}  # A copy of a record counts once.
    for file in dict.fromkeys(file.resolve() for path in paths for file in _files_at(path)):
        if _holds_records(file):
            for episode in read_episodes(file, evidence.notes):
                distinct_episodes[repr(episode)] = episode
        else:
            evidence.trials += read_trials(file, (SIM_COLUMN, REAL_COLUMN), evidence.notes)
    evidence.episodes = list(distinct_episodes.values())
    evidence.trials += trials_of(evidence.episodes)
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
    real_cases = {(trial.case_id, trial.metric) for trial in evidence.trials}
    if not any((trial.case_id, trial.metric) in real_cases for trial in trials):
        raise InputError(f"{path} shares no case and metric with the records")
    return trials


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise missing_path_error("records", path)
    if not path.is_dir():
        return [path]
    files = sorted(path.rglob("records.jsonl"))
    if not files:
        raise InputError(f"{path} holds no records.jsonl. Give the folder that --out named")
    return files


def _holds_records(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_FORMAT_SAMPLE)
    text = head.decode(encoding_of(head), errors="replace")
    return text.lstrip().startswith("{") or path.suffix.lower() == ".jsonl"
