"""``accepted.json``: the standing gaps that the operator has acknowledged."""

import json
from pathlib import Path
from typing import Any

from gap_monitor.config.standing import Accepted
from gap_monitor.errors import InputError
from gap_monitor.files import read_stored, write_whole

FORMAT, VERSION = "gap_monitor.accepted", 1
MAX_BYTES = 1 << 20


def load_accepted(path: Path) -> list[dict[str, Any]]:
    if not path.is_file():
        return []
    try:
        saved = read_stored("file", path, FORMAT, VERSION, MAX_BYTES)
        return [Accepted.model_validate(own).model_dump() for own in saved["gaps"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"{path} is damaged. Delete it, and acknowledge the alerts again"
        ) from None


def save_accepted(path: Path, gaps: list[dict[str, Any]]) -> None:
    write_whole(path, json.dumps({"format": FORMAT, "version": VERSION, "gaps": gaps}, indent=1))
