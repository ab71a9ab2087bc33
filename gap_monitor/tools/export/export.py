"""Transitions with their labels, as one Parquet file."""

import json
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.episodes.provenance import provenance
from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.frame import Frame
from gap_monitor.tools.export.transitions import Transitions
from gap_monitor.tools.fit.stretches import rms
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.jit import Floats

FORMAT, VERSION = "gap_monitor.transitions", 1
BATCH = 20_000
#: s before an alert that belong to it. A row is hard from this surprise on.
LEAD, SURPRISING = 0.5, 3.0
_TEXTS = ("log", "case_id", "label", "cause", "hard_reason")


def export(
    setup: Setup, logs: Sequence[Log], path: Path, read: Callable[[Log], Iterator[Frame]]
) -> dict[str, Any]:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError("export needs pyarrow: pip install pyarrow") from None
    if path.exists():
        try:
            ours = FORMAT.encode() in parquet.read_schema(path).metadata[b"gap_monitor"]
        except (pyarrow.ArrowException, OSError, KeyError, TypeError):
            ours = False
        if not ours:
            raise InputError(f"{path} exists and is not from export; choose another name")
    vectors = {
        name: width for name, width in Transitions(setup).widths.items() if width and name != "time"
    }
    kinds = {
        "time": pyarrow.float64(),
        **{name: pyarrow.list_(pyarrow.float32()) for name in vectors},
    }
    kinds |= {
        "surprise": pyarrow.float32(),
        "hard": pyarrow.bool_(),
        **dict.fromkeys(_TEXTS, pyarrow.string()),
    }
    schema = pyarrow.schema(kinds, {"gap_monitor": json.dumps(_about(setup))})
    draft, rows, hard = path.with_name(f".{path.name}.{os.getpid()}"), 0, 0
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with parquet.ParquetWriter(draft, schema) as writer:
            for columns in (own for log in logs for own in _batches(setup, log, read(log))):
                rows, hard = rows + len(columns["time"]), hard + int(columns["hard"].sum())
                for name, width in vectors.items():
                    flat = columns[name].astype(np.float32).ravel()
                    columns[name] = pyarrow.ListArray.from_arrays(
                        np.arange(0, len(flat) + 1, width), flat
                    )
                writer.write_table(pyarrow.table({name: columns[name] for name in kinds}, schema))
        if not rows:
            raise InputError(
                "the twin predicted nothing in these logs; see what gap-monitor check says"
            )
        draft.replace(path)
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"cannot write {path}: {one_line(error)}") from None
    finally:
        if draft.exists():
            draft.unlink()
    return {"file": str(path), "rows": rows, "hard": hard, "horizon": setup.config.horizon}


def _about(setup: Setup) -> dict[str, Any]:
    config, layout, policy = setup.config, setup.robot.layout, setup.policy
    names = {"state": layout.state, "goal": layout.goal, "command": layout.command}
    return {
        "format": FORMAT,
        "version": VERSION,
        "rate": config.rate,
        "horizon": config.horizon,
        "names": names | {"action": policy.joints if policy else ()},
        "units": layout.units,
        **asdict(provenance(config, setup.robot, policy, setup.task)),
    }


def _batches(setup: Setup, log: Log, frames: Iterator[Frame]) -> Iterator[dict[str, Any]]:
    """Rows wait on disk until the log has ended, since only then are its diagnoses final."""
    transitions = Transitions(setup)
    ends = np.cumsum([0, *transitions.widths.values()]).tolist()
    places = dict(zip(transitions.widths, (slice(*pair) for pair in pairwise(ends)), strict=True))

    def errors(rows: Floats) -> Floats:
        real, predicted = (np.array(rows[:, places[name]]) for name in ("next", "predicted"))
        return setup.robot.differences(real, predicted)

    with tempfile.TemporaryFile() as spool:
        for row in transitions.rows(frames):
            spool.write(row.tobytes())
        if not spool.tell():
            return
        spool.flush()
        table = np.memmap(spool, float, "r").reshape(-1, ends[-1])
        sizes = np.abs(errors(table[:: 1 + len(table) // BATCH]))
        usual = rms(np.minimum(sizes, rms(sizes) * 3)) + 1e-9
        for first in range(0, len(table), BATCH):
            rows = table[first : first + BATCH]
            columns: dict[str, Any] = {name: rows[:, place] for name, place in places.items()}
            columns |= {
                "time": np.array(rows[:, 0]),
                "surprise": rms((errors(rows) / usual).T).astype(np.float32),
            }
            yield columns | _labels(transitions, log, columns["time"], columns["surprise"])


def _labels(transitions: Transitions, log: Log, times: Floats, surprise: Floats) -> dict[str, Any]:
    texts = {name: np.full(len(times), "", object) for name in _TEXTS}
    texts["log"][:], texts["label"][:] = str(log.path).encode(errors="replace").decode(), "none"
    texts["hard_reason"][surprise > SURPRISING] = "surprise"
    for record in transitions.records:
        within = (record.start <= times) & (times < record.end)
        texts["case_id"][within] = record.case_id
        if "success" in record.metrics and record.metrics["success"].real == 0:
            texts["hard_reason"][within] = "failure"
    # The gravest comes last, and a change after a standing gap, so that they are the ones left.
    alerts = [own for own in transitions.alerts.values() if own.needs_attention]
    for alert in sorted(alerts, key=lambda own: (own.level.severity, own.kind == "change")):
        within = (alert.start - LEAD <= times) & (times <= (alert.end or math.inf))
        texts["label"][within], texts["cause"][within] = alert.label.value, alert.cause
        if alert.kind == "change":
            texts["hard_reason"][within] = "alert"
    return texts | {"hard": texts["hard_reason"] != ""}
