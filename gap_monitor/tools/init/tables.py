"""What the CSV files of a recording hold, judged from their first rows."""

import re
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from gap_monitor.config.entries import NANOSECONDS
from gap_monitor.io.logs.csv_rows import PREVIEW
from gap_monitor.io.logs.numbers import NumberReader, decimal_mark, listed_numbers
from gap_monitor.io.logs.storage import in_order
from gap_monitor.io.logs.table import Table
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

_TIMES = ("time", "timestamp", "t", "stamp", "time_s", "time_ms", "time_(s)")


@dataclass(frozen=True)
class Cells:
    """One column. ``values`` has a row for each cell, and is empty for text."""

    file: str
    name: str
    values: Floats
    is_list: bool


def words(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\(.*?\)", "", text))
    return set(re.findall(r"[a-z]+", spaced.lower()))


def read_recording(path: Path) -> tuple[list[Cells], bool]:
    """The columns of one recording, and whether that is a folder of different files."""
    files = [path]
    if path.is_dir():
        folders = [path, *in_order([own for own in path.iterdir() if own.is_dir()])]
        tables = (
            [f for f in own.iterdir() if f.suffix.lower() in (".csv", ".tsv")] for own in folders
        )
        files = in_order(next(filter(None, tables), []))[:20]
    if not files:
        raise InputError(f"{path} holds no bag, CSV file or LeRobot dataset")
    columns = [_columns(file) for file in files]
    if all([c.name for c in own] == [c.name for c in columns[0]] for own in columns):
        return columns[0], False
    return [cells for own in columns for cells in own], True


def _columns(file: Path) -> list[Cells]:
    with closing(Table(file, _TIMES)) as table:
        rows = [row for _, row in islice(table.rows(), PREVIEW) if len(row) >= len(table.header)]
    reader = NumberReader(decimal_mark(cell for row in rows for cell in row))
    found = []
    for at, name in enumerate(table.header):
        texts = [row[at].strip() for row in rows if row[at].strip()]
        is_list = bool(texts) and texts[len(texts) // 2].startswith(("[", "(", "array"))
        values = []
        for text in texts:
            with suppress(ValueError):
                dated = re.match(r"\d{4}-\d\d-", text)
                own = reader.nanoseconds(text, 1) / 1e9 if dated else None
                values.append(listed_numbers(text) if is_list else [own or reader.number(text)])
        values = [own for own in values if len(own) == len(values[0])]
        found.append(Cells(file.name, name.strip(), np.array(values, float), is_list))
    return found


def find_time(columns: list[Cells]) -> tuple[Cells, str, float]:
    """The column, its unit, and the seconds between rows."""
    named = [
        c
        for c in columns
        if words(c.name) & {*_TIMES, "secs", "seconds"} or "time" in c.name.lower()
    ]
    for cells in named:
        steps = np.diff(np.unique(cells.values))
        if len(steps) and not cells.is_list:
            step = float(steps[steps < 3 * np.median(steps)].mean())
            stated = [
                unit for unit in NANOSECONDS if unit in re.findall(r"[a-z]+", cells.name.lower())
            ]
            unit = next(
                iter(stated + [u for u, ns in NANOSECONDS.items() if step * ns < 5e8]), "ns"
            )
            return cells, unit, step * NANOSECONDS[unit] / 1e9
    listed = ", ".join(cells.name for cells in columns[:40])
    raise InputError(f"none of the log's columns looks like a time: {listed}")
