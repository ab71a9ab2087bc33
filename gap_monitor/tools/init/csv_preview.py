"""The columns of a CSV recording, read from the first rows of its files."""

import re
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gap_monitor.config.entries import NANOSECONDS
from gap_monitor.io.logs.csv_rows import PREVIEW_ROWS
from gap_monitor.io.logs.numbers import NumberReader, decimal_mark, listed_numbers
from gap_monitor.io.logs.table import CsvTable
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import natural_sorted
from gap_monitor.utils.jit import Floats

#: The most files of one folder that are previewed.
MAX_FILES = 20
#: An interval between rows of more than this many median intervals is a pause in the log.
PAUSE_FACTOR = 3
#: The longest plausible interval between rows, in ns. A time column with no stated unit gets the
#: largest unit that keeps its interval below this.
MAX_ROW_INTERVAL = 5e8

_TIME_HEADERS = ("time", "timestamp", "t", "stamp", "time_s", "time_ms", "time_(s)")
_TIME_WORDS = {*_TIME_HEADERS, "secs", "seconds"}
_DATE = re.compile(r"\d{4}-\d\d-")


@dataclass(frozen=True)
class ColumnPreview:
    file: str  # The file's name.
    header: str
    values: Floats  # (rows, numbers in a cell). Empty for a column of text.
    holds_lists: bool

    @property
    def words(self) -> set[str]:
        return words_in(self.header)


class RecordingPreview(NamedTuple):
    columns: list[ColumnPreview]
    #: Whether the recording is a folder of files with different columns.
    is_split: bool


class TimeColumn(NamedTuple):
    header: str
    unit: str  # A key of ``NANOSECONDS``.
    interval: float  # s between rows.


def words_in(text: str) -> set[str]:
    """The words of a name in snake case or camel case, less any unit in parentheses."""
    without_unit = re.sub(r"\(.*?\)", "", text)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", without_unit)
    return set(re.findall(r"[a-z]+", spaced.lower()))


def preview_recording(path: Path) -> RecordingPreview:
    """Preview the columns of a CSV file, or of a folder of CSV files.

    Files that all have the same columns are separate recordings, so only the first is used.
    """
    files = _csv_files(path)[:MAX_FILES] if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no bag, CSV file or LeRobot dataset")
    previews = [_preview_file(file) for file in files]
    layouts = {tuple(column.header for column in columns) for columns in previews}
    if len(layouts) == 1:
        return RecordingPreview(previews[0], is_split=False)
    return RecordingPreview([column for columns in previews for column in columns], is_split=True)


def _csv_files(folder: Path) -> list[Path]:
    """The CSV and TSV files in ``folder``, or else in its first subfolder that has any."""
    subfolders = natural_sorted([child for child in folder.iterdir() if child.is_dir()])
    for candidate in (folder, *subfolders):
        files = [file for file in candidate.iterdir() if file.suffix.lower() in (".csv", ".tsv")]
        if files:
            return natural_sorted(files)
    return []


def _preview_file(file: Path) -> list[ColumnPreview]:
    with closing(CsvTable(file, _TIME_HEADERS)) as table:
        rows = [
            row for _, row in islice(table.rows(), PREVIEW_ROWS) if len(row) >= len(table.header)
        ]
    reader = NumberReader(decimal_mark(cell for row in rows for cell in row))
    columns = []
    for index, header in enumerate(table.header):
        cells = [row[index].strip() for row in rows if row[index].strip()]
        holds_lists = bool(cells) and cells[len(cells) // 2].startswith(("[", "(", "array"))
        values = _parse_cells(cells, holds_lists, reader)
        columns.append(ColumnPreview(file.name, header.strip(), values, holds_lists))
    return columns


def _parse_cells(cells: list[str], holds_lists: bool, reader: NumberReader) -> Floats:
    """Parse a column's cells into an array of shape (rows, numbers in a cell).

    A cell is skipped if it holds no numbers, or not as many as the first. A date becomes seconds.
    """
    rows = []
    for cell in cells:
        with suppress(ValueError):
            if holds_lists:
                rows.append(listed_numbers(cell))
            elif _DATE.match(cell):
                rows.append([reader.nanoseconds(cell, 1) / 1e9 or reader.number(cell)])
            else:
                rows.append([reader.number(cell)])
    return np.array([row for row in rows if len(row) == len(rows[0])], float)


def find_time(columns: list[ColumnPreview]) -> TimeColumn:
    """Find the time column: the first that is named like a time and whose values change."""
    for column in columns:
        if column.holds_lists or not (
            column.words & _TIME_WORDS or "time" in column.header.lower()
        ):
            continue
        intervals = np.diff(np.unique(column.values))
        if len(intervals):
            interval = float(intervals[intervals < PAUSE_FACTOR * np.median(intervals)].mean())
            unit = _time_unit(column.header, interval)
            return TimeColumn(column.header, unit, interval * NANOSECONDS[unit] / 1e9)
    headers = ", ".join(column.header for column in columns[:40])
    raise InputError(f"none of the log's columns looks like a time: {headers}")


def _time_unit(header: str, interval: float) -> str:
    """The unit that the header states, or else one that makes the interval plausible."""
    header_words = re.findall(r"[a-z]+", header.lower())
    stated = [unit for unit in NANOSECONDS if unit in header_words]
    plausible = [unit for unit, ns in NANOSECONDS.items() if interval * ns < MAX_ROW_INTERVAL]
    return (stated or plausible or ["ns"])[0]
