"""Writing the transitions of several logs, with their labels, as one Parquet file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.export.batches import labelled_batches
from gap_monitor.tools.replay.run import FrameReader
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.json_types import JsonObject


@dataclass(frozen=True)
class ExportResult:
    file: Path
    rows: int
    hard_rows: int  # The rows most worth training on; the ``labels`` module picks them.
    horizon: float  # The time from a row's ``state`` to its ``next``, in s.

    def to_json(self) -> JsonObject:
        return {
            "file": str(self.file),
            "rows": self.rows,
            "hard": self.hard_rows,
            "horizon": self.horizon,
        }


def export(setup: Setup, logs: Sequence[Log], path: Path, read: FrameReader) -> ExportResult:
    """Write the transitions of ``logs`` to the Parquet file ``path``, whole or not at all.

    An existing file is replaced only if it is an earlier export.
    """
    from gap_monitor.tools.export import parquet_file  # It needs pyarrow, which is optional.

    if path.exists() and not parquet_file.is_transitions_file(path):
        raise InputError(f"{path} exists and is not from export; choose another name")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    rows = hard_rows = 0
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with parquet_file.open_writer(draft, setup) as writer:
            for log in logs:
                for batch in labelled_batches(setup, read(log)):
                    parquet_file.write_batch(writer, log.path, batch)
                    rows += len(batch.times)
                    hard_rows += int(batch.labels.is_hard.sum())
        if not rows:
            raise InputError(
                "the twin predicted nothing in these logs; see what gap-monitor check says"
            )
        draft.replace(path)
    except parquet_file.WRITE_ERRORS as error:
        raise InputError(f"cannot write {path}: {one_line(error)}") from None
    finally:
        if draft.exists():
            draft.unlink()
    return ExportResult(path, rows, hard_rows, setup.config.horizon)
