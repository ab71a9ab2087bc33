"""The time and the wanted numbers of each row of a table, from single cells or from lists."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from gap_monitor.config.entries import NANOSECONDS
from gap_monitor.config.logs import CsvConfig
from gap_monitor.io.logs.bad_rows import BadRows
from gap_monitor.io.logs.columns import Cell, Record, Table, preview_of
from gap_monitor.io.logs.dates import DAY, is_date
from gap_monitor.io.logs.numbers import (
    NumberReader,
    decimal_mark,
    listed_numbers,
    starts_like_number,
)
from gap_monitor.io.logs.row_times import TableRow, without_strays
from gap_monitor.io.logs.time_columns import stated_unit, time_columns
from gap_monitor.io.messages.readings import Key
from gap_monitor.signals.time import SECOND

#: Matches a name such as ``positions[2]``. That may be a column's header, or an element of the
#: lists in the column ``positions``.
_ELEMENT = re.compile(r"(?P<header>.+)\[(?P<index>\d{1,6})\]")
#: A time of day has passed midnight if it goes back by a day, to within this many ns.
_MIDNIGHT_TOLERANCE = 60 * SECOND
#: Reads the numbers of a binary table, as Python prints them.
_PRINTED = NumberReader(".")


class CellAddress(NamedTuple):
    column: int
    element: int | None  # The index in the cell, if that holds a list.


class _BadCellError(ValueError):
    def __init__(self, column: int, problem: ValueError) -> None:
        super().__init__(str(problem))
        self.column = column


def possible_headers(key: Key) -> list[str]:
    """The headers to look for: the key's own names, then ``name`` for each ``name[i]`` in it."""
    return [*key, *(element["header"] for element in map(_ELEMENT.fullmatch, key) if element)]


def address_of(table: Table, key: Key) -> CellAddress:
    """Where a table has a key's number. Raises ``MismatchError`` if it has none."""
    for name in key:
        if (column := table.find(name)) is not None:
            return CellAddress(column, None)
    for element in filter(None, map(_ELEMENT.fullmatch, key)):
        if (column := table.find(element["header"])) is not None:
            return CellAddress(column, int(element["index"]))
    # The table has no such header, so this raises the error that lists its columns.
    return CellAddress(table.column(possible_headers(key)[-1]), None)


def read_rows(
    table: Table, settings: CsvConfig, keys: Sequence[Key], notes: list[str], *, is_steady: bool
) -> Iterator[TableRow]:
    """Parse the table's rows. Bad ones are left out, and named in ``notes`` once all are read.

    Raises ``InputError`` if most rows are bad. ``is_steady`` is as in ``without_strays``.
    """
    bad_rows = BadRows(table)

    def on_stray(row: TableRow) -> None:
        bad_rows.good_count -= 1
        episode = "" if settings.episode else row.episode
        bad_rows.add(row.number, episode, ": the time does not fit the rows around it")

    rows = _RowParser(table, settings, keys, notes).rows(bad_rows)
    yield from without_strays(rows, on_stray, is_steady=is_steady)
    notes += [note for note in bad_rows.finish() if note not in notes]


def read_unordered_rows(
    table: Table, settings: CsvConfig, keys: Sequence[Key], notes: list[str]
) -> Iterator[TableRow]:
    """As ``read_rows``, for a table whose time may go back and forth."""
    bad_rows = BadRows(table)
    yield from _RowParser(table, settings, keys, notes).rows(bad_rows)
    notes += [note for note in bad_rows.finish() if note not in notes]


class _RowParser:
    def __init__(
        self, table: Table, settings: CsvConfig, keys: Sequence[Key], notes: list[str]
    ) -> None:
        self._table = table
        self._settings = settings
        self._addresses = [address_of(table, key) for key in keys]
        self._times = _time_addresses(table, settings, notes)
        unit = settings.time_unit
        if self._times and not unit:
            unit = stated_unit(table.header[self._times[0].column])
        self._time_unit = NANOSECONDS[unit or "s"]
        if settings.frame_rate:
            self._time_unit = round(SECOND / settings.frame_rate)
        # The mode is only in the main file, which ``TableFile`` checks.
        mode = table.find(settings.mode) if settings.mode else None
        joint = table.require(settings.joint) if settings.joint else None
        episode = table.require(settings.episode) if settings.episode else None
        self._label_columns = (mode, joint, episode)
        self._numeric_columns = [column for column, _ in (*self._times, *self._addresses)]
        labels = [column for column in self._label_columns if column is not None]
        self._columns = list(dict.fromkeys([*self._numeric_columns, *labels]))
        self._numbers = _PRINTED
        self._last_time: int | None = None

    def rows(self, bad_rows: BadRows) -> Iterator[TableRow]:
        records = self._table.records(self._columns)
        preview = preview_of(records, lambda record: record.cells)
        self._numbers = NumberReader(self._decimal_mark(preview), self._settings.day_first)
        count = 0  # Of moments. A bad row counts too, so that those after it keep their times.
        for record in chain(preview, records):
            cells = dict(zip(self._columns, record.cells, strict=True))
            if record.is_text or self._is_caption(cells):
                if count:
                    bad_rows.add(record.number, record.episode, ": no numbers", is_text=True)
                continue
            count += 1
            if record.problem:
                bad_rows.add(record.number, record.episode, f": {record.problem}")
                continue
            try:
                time, values = self._time(cells, count - 1), self._values(cells)
            except _BadCellError as error:
                name = self._table.header[error.column].strip()
                bad_rows.add(record.number, record.episode, f", column {name!r}: {error}")
                continue
            mode, joint, episode = (_label(cells, column) for column in self._label_columns)
            bad_rows.good_count += 1
            yield TableRow(time, values, mode, joint, episode or record.episode, record.number)

    def _decimal_mark(self, records: list[Record]) -> str | None:
        """The decimal mark that these rows use; None if they do not settle it.

        Cells that hold lists are skipped, since a comma in them may separate items.
        """
        scalars = {column for column, index in (*self._times, *self._addresses) if index is None}
        return decimal_mark(
            cell
            for record in records
            if not record.problem
            for column, cell in zip(self._columns, record.cells, strict=True)
            if column in scalars and isinstance(cell, str)
        )

    def _is_caption(self, cells: dict[int, Cell]) -> bool:
        """Whether the wanted cells have text and none looks like a number, as in a row of units."""
        wanted = [cells[column] for column in self._numeric_columns]
        is_text = all(isinstance(cell, str) and not starts_like_number(cell) for cell in wanted)
        return is_text and any(wanted)

    def _time(self, cells: dict[int, Cell], count: int) -> int:
        if self._settings.rate:
            return round(count * SECOND / self._settings.rate)
        time = 0
        for (column, element), unit in zip(self._times, (self._time_unit, 1), strict=False):
            cell = cells[column]
            try:
                if element is not None:
                    cell = _element_of(_list_in(cell), element)
                if cell is None or cell == "":
                    raise ValueError("there is no time")
                numbers = self._numbers if isinstance(cell, str) else _PRINTED
                time += numbers.nanoseconds(str(cell), unit)
            except ValueError as error:
                raise _BadCellError(column, error) from None
        if self._last_time is not None and time < DAY and is_date(str(cell)):
            days = (self._last_time - time + _MIDNIGHT_TOLERANCE) // DAY
            time += max(0, days) * DAY
        self._last_time = time
        return time

    def _values(self, cells: dict[int, Cell]) -> list[float | None]:
        values: list[float | None] = []
        lists: dict[int, Sequence[float | None]] = {}  # By column, so that each is parsed once.
        for column, element in self._addresses:
            cell = cells[column]
            try:
                if cell is None or cell == "":
                    values.append(None)
                elif element is not None:
                    if column not in lists:
                        lists[column] = _list_in(cell)
                    values.append(_element_of(lists[column], element))
                elif isinstance(cell, list):
                    raise ValueError(f"{len(cell)} numbers; pick one with [0] or [{{index}}]")
                else:
                    values.append(self._numbers.number(cell) if isinstance(cell, str) else cell)
            except ValueError as error:
                raise _BadCellError(column, error) from None
        return values


def _time_addresses(table: Table, settings: CsvConfig, notes: list[str]) -> list[CellAddress]:
    if not settings.rate and any(map(_ELEMENT.fullmatch, settings.time)):
        return [address_of(table, (name,)) for name in settings.time]
    return [CellAddress(column, None) for column in time_columns(table, settings, notes)]


def _label(cells: dict[int, Cell], column: int | None) -> str:
    cell = None if column is None else cells[column]
    return "" if cell is None or (isinstance(cell, float) and math.isnan(cell)) else str(cell)


def _list_in(cell: Cell) -> Sequence[float | None]:
    if isinstance(cell, str):
        return listed_numbers(cell)
    return cell if isinstance(cell, list) else [cell]


def _element_of(numbers: Sequence[float | None], index: int) -> float | None:
    """The element at ``index``. An empty list gives None, a missing reading like an empty cell."""
    if not numbers:
        return None
    if index >= len(numbers):
        raise ValueError(f"{len(numbers)} numbers, where {index + 1} are needed")
    return numbers[index]
