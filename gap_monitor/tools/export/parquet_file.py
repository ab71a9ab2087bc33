"""The Parquet format of transitions. ``docs/formats.md`` describes its columns."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from gap_monitor.episodes.provenance import provenance
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.export.batches import TransitionBatch
from gap_monitor.tools.export.transitions import vector_sizes
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import FileKind
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.json_types import JsonObject

try:
    import pyarrow
    from pyarrow import parquet
except ImportError:
    raise InputError("export needs pyarrow: pip install pyarrow") from None

FORMAT = "gap_monitor.transitions"
VERSION = 2
METADATA_KEY = b"gap_monitor"
WriteError = pyarrow.ArrowException
_TEXT_COLUMNS = ("log", "case_id", "label", "cause", "hard_reason")


def _is_transitions_file(path: Path) -> bool:
    try:
        return FORMAT.encode() in parquet.read_schema(path).metadata[METADATA_KEY]
    except (pyarrow.ArrowException, OSError, KeyError, TypeError):
        return False


KIND = FileKind("file of transitions from export", _is_transitions_file)


def open_writer(path: Path, setup: Setup) -> parquet.ParquetWriter:
    columns = {
        "time": pyarrow.float64(),
        **dict.fromkeys(vector_sizes(setup), pyarrow.list_(pyarrow.float32())),
        "surprise": pyarrow.float32(),
        "hard": pyarrow.bool_(),
        **dict.fromkeys(_TEXT_COLUMNS, pyarrow.string()),
    }
    schema = pyarrow.schema(columns, {METADATA_KEY: json.dumps(_metadata(setup))})
    return parquet.ParquetWriter(path, schema)


def write_batch(writer: parquet.ParquetWriter, log: Path, batch: TransitionBatch) -> None:
    log_name = str(log).encode(errors="replace").decode()  # A path need not be valid UTF-8.
    columns = {
        "time": batch.times,
        **{name: _list_column(rows) for name, rows in batch.vectors.items()},
        "surprise": batch.surprise.astype(np.float32),
        "hard": batch.labels.is_hard,
        "log": [log_name] * len(batch.times),
        "case_id": batch.labels.case_id,
        "label": batch.labels.label,
        "cause": batch.labels.cause,
        "hard_reason": batch.labels.hard_reason,
    }
    writer.write_table(pyarrow.Table.from_pydict(columns, schema=writer.schema))


def _list_column(rows: Floats) -> pyarrow.ListArray:
    offsets = np.arange(0, rows.size + 1, rows.shape[1])
    return pyarrow.ListArray.from_arrays(offsets, rows.astype(np.float32).ravel())


def _metadata(setup: Setup) -> JsonObject:
    config, layout, policy = setup.config, setup.robot.layout, setup.policy
    return {
        "format": FORMAT,
        "version": VERSION,
        "rate": config.rate,
        "horizon": config.horizon,
        "names": {
            "state": layout.state,
            "goal": layout.goal,
            "command": layout.command,
            "action": policy.joints if policy else (),
        },
        "units": layout.units,
        **asdict(provenance(config, setup.robot, policy, setup.task)),
    }
