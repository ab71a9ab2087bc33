"""Episode records as a report uses them, from a ``records.jsonl`` or straight from a monitor."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Literal
from unicodedata import normalize

import msgspec
from msgspec import Meta, Struct

from gap_monitor.episodes.record import RECORD_FORMAT, RECORD_VERSION, Record
from gap_monitor.recording.journal import history_of, numbered_lines
from gap_monitor.tools.report.trials import MAX_VALUE
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import check_version

#: A file whose first this many lines are all damaged holds something else than records.
MAX_DAMAGED_AT_START = 1000
#: The most damaged lines whose numbers a note lists.
MAX_LISTED_LINES = 10

_Value = Annotated[float, Meta(gt=-MAX_VALUE, lt=MAX_VALUE)]
#: In ns. A script may give a float.
_Stamp = Annotated[int, Meta(gt=-(2**63), le=2**63 - 1)] | Annotated[float, Meta(gt=-9e18, lt=9e18)]


# msgspec skips the fields that are not listed, which makes it several times as fast as pydantic.
class ReportedMetric(Struct, gc=False):
    sim: float | bool | None = None
    real: float | bool | None = None
    unit: str = ""
    better: str = ""


class ReportedParameter(Struct, gc=False):
    name: str
    value: _Value
    low: _Value
    high: _Value
    baseline: _Value
    unit: str = ""
    identifiable: bool = True


class _Parameters(Struct):
    parameters: list[ReportedParameter] = []


class ReportedEpisode(Struct, kw_only=True, gc=False):
    """The fields of a ``Record`` that a report uses. A file may leave out those with a default."""

    case_id: str
    metrics: dict[str, ReportedMetric]
    format: Literal["gap_monitor.record"] = "gap_monitor.record"
    version: int = 1
    run_id: str = ""
    log_id: str = ""
    robot_id: str = ""
    policy_id: str = ""
    start: _Value = 0.0
    end: _Value = 0.0
    stamp: _Stamp = 0
    shadow: str = ""
    failure_label: str = ""
    replay_uri: str = ""
    alert_starts: list[_Value] = []
    alert_causes: list[str] = []
    simulator: str = ""
    config_hash: str = ""
    model_hash: str = ""
    calibration_hash: str = ""
    policy_hash: str = ""
    metric_hash: str = ""
    panel_hash: str = ""

    def __post_init__(self) -> None:
        self.case_id = normalize("NFC", self.case_id)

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
            log_id=record.log_id,
            robot_id=provenance.robot_id,
            policy_id=provenance.policy_id,
            start=record.start,
            end=record.end,
            stamp=record.stamp,
            shadow=record.shadow,
            failure_label=record.failure_label,
            replay_uri=record.replay_uri,
            alert_starts=record.alert_starts,
            alert_causes=record.alert_causes,
            simulator=provenance.simulator,
            config_hash=provenance.config_hash,
            model_hash=provenance.model_hash,
            calibration_hash=provenance.calibration_hash,
            policy_hash=provenance.policy_hash,
            metric_hash=provenance.metric_hash,
            panel_hash=record.panel_hash,
        )


#: An episode, and a function that gives its running parameters. Few of those are ever needed.
ReadEpisode = tuple[ReportedEpisode, Callable[[], Sequence[ReportedParameter]]]

_decode_episode = msgspec.json.Decoder(ReportedEpisode, strict=False).decode
_decode_parameters = msgspec.json.Decoder(_Parameters, strict=False).decode


def as_read(record: Record) -> ReadEpisode:
    parameters = [ReportedParameter(**asdict(parameter)) for parameter in record.parameters]
    return ReportedEpisode.from_record(record), lambda: parameters


def read_episodes(path: Path, damage: dict[Path, str]) -> Iterator[ReadEpisode]:
    """Yield the episodes of the history that ends with the file ``path``, oldest first.

    A damaged line, such as one that a crash cut off, is skipped. ``damage`` gets a note for each
    file that has any.
    """
    position = 0
    # A running monitor may start a new file meanwhile, so the files are listed again each time.
    while position < len(files := history_of(path)):
        yield from _read_file(files[position], damage, is_alone=len(files) == 1)
        position += 1


def _read_file(path: Path, damage: dict[Path, str], *, is_alone: bool) -> Iterator[ReadEpisode]:
    has_episodes = False
    damaged_count, listed_lines = 0, []
    for number, line in numbered_lines(path):
        try:
            episode = _parse_line(path, line)
        except (ValueError, TypeError, RecursionError):
            damaged_count += 1
            if damaged_count <= MAX_LISTED_LINES:
                listed_lines.append(str(number))
            if is_alone and not has_episodes and damaged_count == MAX_DAMAGED_AT_START:
                break
        else:
            has_episodes = True
            yield episode, partial(_parameters_in, line)
    if damaged_count and is_alone and not has_episodes:
        raise InputError(f"{path} has no episode record: each line should be one, in JSON")
    if damaged_count:
        listed = ", ".join(listed_lines)
        damage[path] = f"{path}: passed over {damaged_count} damaged lines: {listed}"


def _parse_line(path: Path, line: str) -> ReportedEpisode:
    with suppress(msgspec.DecodeError):
        if (episode := _decode_episode(line)).version == RECORD_VERSION:
            return episode
    # A user's script may have written NaN, which is no JSON. A newer format may differ in anything.
    content = json.loads(line)
    if isinstance(content, dict) and content.get("format", RECORD_FORMAT) == RECORD_FORMAT:
        check_version(path, content.get("version", 1), RECORD_VERSION)
    return msgspec.convert(content, ReportedEpisode, strict=False)


def _parameters_in(line: str) -> list[ReportedParameter]:
    with suppress(msgspec.DecodeError):
        return _decode_parameters(line).parameters
    with suppress(msgspec.ValidationError):
        return msgspec.convert(json.loads(line), _Parameters, strict=False).parameters
    return []
