"""Episode records as a report uses them, from a ``records.jsonl`` or straight from a monitor."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from gap_monitor.episodes.record import RECORD_FORMAT, RECORD_VERSION, Record
from gap_monitor.io.logs.table import MAX_LINE
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.report.trials import MAX_VALUE, NUMBERED_EPISODE, UNNAMED_METRIC, Trial
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import check_line_count, check_version, encoding_of

#: The most lines that one file may have, since all its records are held in memory.
MAX_RECORDS = 1_000_000
#: The most damaged lines whose numbers a note lists.
MAX_LISTED_LINES = 10
#: How many characters of a hash are shown, to tell apart two things with the same name.
SHORT_HASH = 8
#: Bytes from a file's start in which its encoding is recognized.
_ENCODING_SAMPLE = 1 << 16
#: What editors and crashes leave around a line: white space, a byte order mark, NUL and Ctrl-Z.
_PADDING = " \t\r\n\ufeff\x00\x1a"

_Value = Annotated[float, Field(gt=-MAX_VALUE, lt=MAX_VALUE)]


@dataclass(frozen=True, slots=True)
class ReportedMetric:
    sim: _Value | None = None
    real: _Value | None = None
    unit: str = ""
    better: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class ReportedEpisode:
    """The fields of a ``Record`` that a report uses. A file may leave out those with a default."""

    case_id: str
    metrics: dict[str, ReportedMetric]
    run_id: str = ""
    robot_id: str = ""
    policy_id: str = ""
    start: _Value = 0.0
    end: _Value = 0.0
    stamp: Annotated[int, Field(gt=-(2**63), lt=2**63)] = 0
    failure_label: str = ""
    replay_uri: str = ""
    alert_starts: list[_Value] = field(default_factory=list)
    alert_causes: list[str] = field(default_factory=list)
    simulator: str = ""
    model_hash: str = ""
    calibration_hash: str = ""
    policy_hash: str = ""
    metric_hash: str = ""
    panel_hash: str = ""

    @classmethod
    def from_record(cls, record: Record) -> "ReportedEpisode":
        provenance = record.provenance
        return cls(
            case_id=record.case_id,
            metrics={
                name: ReportedMetric(metric.sim, metric.real, metric.unit, metric.better)
                for name, metric in record.metrics.items()
            },
            run_id=record.run_id,
            robot_id=provenance.robot_id,
            policy_id=provenance.policy_id,
            start=record.start,
            end=record.end,
            stamp=record.stamp,
            failure_label=record.failure_label,
            replay_uri=record.replay_uri,
            alert_starts=record.alert_starts,
            alert_causes=record.alert_causes,
            simulator=provenance.simulator,
            model_hash=provenance.model_hash,
            calibration_hash=provenance.calibration_hash,
            policy_hash=provenance.policy_hash,
            metric_hash=provenance.metric_hash,
            panel_hash=record.panel_hash,
        )


_EPISODE_SCHEMA = TypeAdapter(ReportedEpisode)


def read_episodes(path: Path, notes: list[str]) -> list[ReportedEpisode]:
    """Read the episodes from a file of records.

    A damaged line, such as one that a crash cut off, is skipped and mentioned in ``notes``.
    """
    check_line_count(path, MAX_RECORDS)
    episodes = []
    damaged_lines = []
    for number, line in _numbered_lines(path):
        try:
            episodes.append(_parse_line(path, line))
        except (ValueError, TypeError, RecursionError):
            damaged_lines.append(str(number))
    if damaged_lines and not episodes:
        raise InputError(f"{path} has no episode record: each line should be one, in JSON")
    if damaged_lines:
        listed = ", ".join(damaged_lines[:MAX_LISTED_LINES])
        notes.append(f"{path}: passed over {len(damaged_lines)} damaged lines: {listed}")
    return episodes


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its line number."""
    with path.open("rb") as file:
        encoding = encoding_of(file.read(_ENCODING_SAMPLE))
        file.seek(0)
        text = io.TextIOWrapper(file, encoding, errors="replace")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise InputError(f"{path} has a line over the limit of {MAX_LINE} characters")
            if content := line.strip(_PADDING):
                yield number, content


def _parse_line(path: Path, line: str) -> ReportedEpisode:
    content = json.loads(line)
    if not isinstance(content, dict) or content.get("format", RECORD_FORMAT) != RECORD_FORMAT:
        raise ValueError("not an episode record")
    check_version(path, content.get("version", 1), RECORD_VERSION)
    return _EPISODE_SCHEMA.validate_python(content)


def trials_of(episodes: Sequence[ReportedEpisode]) -> Iterator[Trial]:
    """One trial for each metric of each episode.

    With several runs, a case id that is only an episode's number is prefixed with its run's id,
    since the same number is another case in another run. Two policies with the same file name are
    told apart by their hashes.
    """
    has_several_runs = len({episode.run_id for episode in episodes}) > 1
    policy_hashes = defaultdict(set)
    for episode in episodes:
        policy_hashes[episode.policy_id].add(episode.policy_hash)

    for episode in episodes:
        case_id = episode.case_id
        if has_several_runs and not episode.panel_hash and NUMBERED_EPISODE.match(case_id):
            case_id = f"{episode.run_id}/{case_id}"
        policy_id = episode.policy_id
        if len(policy_hashes[policy_id]) > 1:
            policy_id += f"@{episode.policy_hash[:SHORT_HASH]}"
        for name, metric in episode.metrics.items():
            yield Trial(
                case_id=case_id,
                metric=name or UNNAMED_METRIC,
                sim=metric.sim,
                real=metric.real,
                policy_id=policy_id,
                robot_id=episode.robot_id,
                failure_label=episode.failure_label,
                replay_uri=episode.replay_uri,
                metric_hash=episode.metric_hash,
                panel_hash=episode.panel_hash,
                unit=metric.unit,
                better=metric.better,
                time=episode.stamp / SECOND if episode.stamp else None,
            )
