"""From the files that the user names to trials."""

import json
from collections.abc import Sequence
from pathlib import Path

from gap_monitor.tools.report.csv_file import SIDES, read_trials
from gap_monitor.tools.report.from_records import read_records, trials_of
from gap_monitor.tools.report.trials import Evidence
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import encoding_of, missing
from gap_monitor.utils.json_types import JsonObject


def gather(paths: Sequence[Path]) -> Evidence:
    """Each path is a file of records, a CSV file, or a folder with records at any depth."""
    evidence, records = Evidence(), dict[str, JsonObject]()
    for file in dict.fromkeys(file.resolve() for path in paths for file in _files(path)):
        with file.open("rb") as stream:
            head = stream.read(4096)
        first = head.decode(encoding_of(head), errors="replace").lstrip()[:1]
        if first == "{" or file.suffix.lower() == ".jsonl":
            # A copy of a record counts once.
            records |= {json.dumps(own): own for own in read_records(file, evidence.notes)}
        else:
            evidence.trials += read_trials(file, SIDES, evidence.notes)
    evidence.records = list(records.values())
    evidence.trials += trials_of(evidence.records)
    return evidence


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise missing("records", path)
    found = sorted(path.rglob("records.jsonl")) if path.is_dir() else [path]
    if not found:
        raise InputError(f"{path} holds no records.jsonl. Give the folder that --out named")
    return found
