"""Looking through the records that an output folder has, before a command adds to them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gap_monitor.recording.records_file import history_of, open_records
from gap_monitor.utils.json_types import JsonObject


def stored_records(path: Path, containing: str = "") -> Iterator[JsonObject]:
    """Each readable record in the history that ends with the file ``path``, oldest first.

    Only lines with the text ``containing`` are parsed.
    """
    wanted = containing.encode()
    for part in filter(Path.is_file, history_of(path)):
        with open_records(part) as lines:
            for line in lines:
                with suppress(ValueError, RecursionError):
                    if wanted in line and isinstance(record := json.loads(line), dict):
                        yield record
