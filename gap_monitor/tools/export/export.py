"""Writing the transitions of several logs, with their labels, as one Parquet file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.identity import distinct_logs, log_files
from gap_monitor.tools.export.batches import labelled_batches
from gap_monitor.tools.fit.repeats import SeenRows
from gap_monitor.tools.replay.run import FrameReader
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.output import OutputFile


@dataclass(frozen=True)
class ExportResult:
    file: Path
    rows: int
    hard_rows: int  # The rows most worth training on; the ``labels`` module picks them.
    horizon: float  # The time from a row's ``state`` to its ``next``, in s.
    notes: list[str]  # What was left out because it repeats other data.

    def to_json(self) -> JsonObject:
        return {
            "file": str(self.file),
            "rows": self.rows,
            "hard": self.hard_rows,
            "horizon": self.horizon,
            "notes": self.notes,
        }


def export(setup: Setup, logs: Sequence[Log], path: Path, read: FrameReader) -> ExportResult:
    """Write the transitions of ``logs`` to the Parquet file ``path``, whole or not at all.

    An existing file is replaced only if it is an earlier export. Data that the logs repeat is
    written once.
    """
    from gap_monitor.tools.export import parquet_file  # It needs pyarrow, which is optional.

    inputs = [*setup.files(), *(file for log in logs for file in log_files(log))]
    output = OutputFile.claim(path, parquet_file.KIND, inputs)
    distinct, repeats = distinct_logs(logs)
    seen = SeenRows()
    rows = hard_rows = 0
    try:
        with output.writing() as draft, parquet_file.open_writer(draft, setup) as writer:
            for log in distinct:
                for batch in labelled_batches(setup, read(log), seen):
                    parquet_file.write_batch(writer, log.path, batch)
                    rows += len(batch.times)
                    hard_rows += int(batch.labels.is_hard.sum())
            if not rows:
                raise InputError(
                    "the twin predicted nothing in these logs; see what gap-monitor check says"
                )
    except parquet_file.WriteError as error:
        raise InputError(f"cannot write {path}: {one_line(error)}") from None
    notes = list(dict.fromkeys(repeat.note() for repeat in repeats))
    if seen.repeated:
        notes.append(f"{seen.repeated} transitions repeat earlier ones, and count once")
    return ExportResult(path, rows, hard_rows, setup.config.horizon, notes)
