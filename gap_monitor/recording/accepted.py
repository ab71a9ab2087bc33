"""``accepted.json``: the standing gaps that the operator has acknowledged."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from gap_monitor.config.detection import AcceptedGapConfig
from gap_monitor.signals.requests import AcceptedGap
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import json_of_format
from gap_monitor.utils.files import read_versioned_json
from gap_monitor.utils.output import OutputFile

ACCEPTED_NAME = "accepted.json"
FORMAT = "gap_monitor.accepted"
VERSION = 1
MAX_BYTES = 1 << 20
_KIND = json_of_format("file of acceptances", FORMAT)


def load_accepted(path: Path) -> tuple[AcceptedGap, ...]:
    """Read the accepted gaps from ``path``. A missing file means that there are none."""
    if not os.path.isfile(path):
        return ()
    try:
        saved = read_versioned_json("file", path, FORMAT, VERSION, MAX_BYTES)
        gaps = [AcceptedGapConfig.model_validate(entry) for entry in saved["gaps"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        problem = f"{path} is damaged. Delete it, and acknowledge the alerts again"
        raise InputError(problem) from None
    return tuple(AcceptedGap(gap.cause, gap.where, gap.estimate) for gap in gaps)


def save_accepted(path: Path, gaps: Iterable[AcceptedGap]) -> None:
    content = {"format": FORMAT, "version": VERSION, "gaps": [asdict(gap) for gap in gaps]}
    OutputFile(path, _KIND).write_text(json.dumps(content, indent=1))
