"""Reading ``records.jsonl``."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from gap_monitor.episodes.record import RECORD_FORMAT, RECORD_VERSION
from gap_monitor.io.logs.table import MAX_LINE
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.report.trials import NUMBERED, UNNAMED, Evidence, Trial
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import check_lines, check_version, encoding_of
from gap_monitor.utils.json_types import JsonObject

MAX_RECORDS = 1_000_000
_Value = Annotated[float, Field(gt=-1e100, lt=1e100)]


class _Metric(BaseModel):
    sim: _Value | None = None
    real: _Value | None = None
    unit: str = ""
    better: str = ""


class _Record(BaseModel):
    """What a report uses of a record."""

    case_id: str
    metrics: dict[str, _Metric]
    run_id: str = ""
    robot_id: str = ""
    policy_id: str = ""
    start: _Value = 0.0
    end: _Value = 0.0
    stamp: Annotated[int, Field(gt=-(2**63), lt=2**63)] = 0
    failure_label: str = ""
    replay_uri: str = ""
    alert_starts: list[_Value] = []
    alert_causes: list[str] = []
    simulator: str = ""
    model_hash: str = ""
    calibration_hash: str = ""
    policy_hash: str = ""
    metric_hash: str = ""
    panel_hash: str = ""


def read_records(path: Path, notes: list[str]) -> list[JsonObject]:
    """A line that a crash cut off is passed over, with a note."""
    check_lines(path, MAX_RECORDS)
    records, damaged = [], []
    with path.open("rb") as file:
        encoding = encoding_of(file.read(1 << 16))
        file.seek(0)
        text = io.TextIOWrapper(file, encoding, errors="replace")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise InputError(f"{path} has a line over the limit of {MAX_LINE} characters")
            try:
                if line := line.strip(" \t\r\n\ufeff\x00\x1a"):
                    records.append(_record(path, json.loads(line)))
            except (ValueError, TypeError, AttributeError, RecursionError):
                damaged.append(str(number))
    if damaged and not records:
        raise InputError(f"{path} has no episode record: each line should be one, in JSON")
    if damaged:
        notes.append(f"{path}: passed over {len(damaged)} damaged lines: {', '.join(damaged[:10])}")
    return records


def _record(path: Path, found: JsonObject) -> JsonObject:
    if found.get("format", RECORD_FORMAT) != RECORD_FORMAT:
        raise ValueError
    check_version(path, found.get("version", 1), RECORD_VERSION)
    return _Record.model_validate(found).model_dump()


def evidence_of(records: list[JsonObject]) -> Evidence:
    return Evidence(list(trials_of(records)), records)


def trials_of(records: Sequence[JsonObject]) -> Iterator[Trial]:
    """Episodes that are only numbered are other cases in another run, and two policies with one
    file name are told apart by their hashes.
    """
    hashes, runs = defaultdict(set), {record.get("run_id") for record in records}
    for record in records:
        hashes[record["policy_id"]].add(record["policy_hash"])
    for record in records:
        case, policy = record["case_id"], record["policy_id"]
        if len(runs) > 1 and not record["panel_hash"] and NUMBERED.match(case):
            case = f"{record['run_id']}/{case}"
        if len(hashes[policy]) > 1:
            policy += f"@{record['policy_hash'][:8]}"
        keys = ("robot_id", "failure_label", "replay_uri", "metric_hash", "panel_hash")
        shared = {key: record[key] for key in keys} | {"time": record["stamp"] / SECOND or None}
        for name, own in record["metrics"].items():
            about: JsonObject = shared | {"unit": own["unit"], "better": own["better"]}
            yield Trial(case, name or UNNAMED, own["sim"], own["real"], policy, **about)
