"""The wanted numbers of each row of a CSV file, from single cells or from lists in cells."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from gap_monitor.config.entries import NANOSECONDS
from gap_monitor.config.logs import CsvConfig
from gap_monitor.io.logs.numbers import UNICODE_MINUS, NumberReader, decimal_mark, listed_numbers
from gap_monitor.io.logs.table import CsvTable, take_up_to
from gap_monitor.io.messages.readings import Key
from gap_monitor.utils.errors import InputError

#: Rows that are looked at to settle the decimal mark and the time step.
PREVIEW_ROWS = 1000
#: For ``csv.even_rows``, a row's time is averaged with the times of this many rows on each side.
#: More rows remove more jitter, but also blur a real change of rate.
SMOOTHING_RADIUS = 12
#: A time step of more than this many usual row spacings is a gap in the log, and not jitter.
MAX_JITTER_SPACINGS = 3
#: The most memory that the ``PREVIEW_ROWS`` may take, in bytes.
_MAX_PREVIEW_BYTES = 64 << 20
#: Bytes that Python adds to the text of each cell, roughly.
_CELL_OVERHEAD = 60
#: Matches a name such as ``positions[2]``. That may be a column's header, or an element of the
#: lists in the column ``positions``.
_ELEMENT = re.compile(r"(?P<header>.+)\[(?P<index>\d{1,6})\]")
#: What a number, a number kept as text, or a list can start with.
_NUMERIC_STARTS = frozenset(f"0123456789+-.{UNICODE_MINUS}='[(")


class CsvRow(NamedTuple):
    time: int  # ns
    values: list[float | None]  # One for each key; None if the cell is empty.
    mode: str
    joint: str = ""


class _CellAddress(NamedTuple):
    column: int
    element: int | None  # The index in the cell, if that holds a list.


class _BadRowError(Exception):
    def __init__(self, problem: str, *, may_be_footer: bool) -> None:
        super().__init__(problem)
        self.may_be_footer = may_be_footer  # The row may be a footer or a cut-off last line.


def possible_headers(key: Key) -> list[str]:
    """The headers to look for: the key's own names, then ``name`` for each ``name[i]`` in it."""
    return [*key, *(element["header"] for element in map(_ELEMENT.fullmatch, key) if element)]


def read_rows(
    table: CsvTable, settings: CsvConfig, keys: Sequence[Key], notes: list[str]
) -> Iterator[CsvRow]:
    """Parse the table's data rows. A bad row raises ``InputError``, unless it ends the file.

    A footer or a cut-off line at the end of the file is left out, with a line in ``notes``.
    """
    parser = _RowParser(table, settings, keys)
    lines = table.rows()
    preview = take_up_to(lines, PREVIEW_ROWS, _MAX_PREVIEW_BYTES, _memory_of)
    numbers = NumberReader(parser.decimal_mark([cells for _, cells in preview]))
    has_data = False
    bad_end: str | None = None
    for line_number, cells in chain(preview, lines):
        if parser.is_caption(cells):
            continue
        try:
            row = parser.parse(line_number, cells, numbers)
        except _BadRowError as error:
            if not (has_data and error.may_be_footer):
                raise InputError(str(error)) from None
            bad_end = bad_end or str(error)
            continue
        if bad_end:
            raise InputError(bad_end)
        has_data = True
        yield row
    if bad_end and (note := f"left out the end of {bad_end}") not in notes:
        notes.append(note)


class _RowParser:
    def __init__(self, table: CsvTable, settings: CsvConfig, keys: Sequence[Key]) -> None:
        self._table = table
        self._addresses = [_address_of(table, key) for key in keys]
        self._time_unit = NANOSECONDS[settings.time_unit]
        self._time_column = table.column(settings.time)
        self._joint_column = table.column(settings.joint) if settings.joint else None
        self._mode_column = None
        if settings.mode and table.has(settings.mode):
            self._mode_column = table.column(settings.mode)
        self._numeric_columns = [self._time_column, *(column for column, _ in self._addresses)]
        self._last_column = max(
            *self._numeric_columns, self._joint_column or 0, self._mode_column or 0
        )

    def decimal_mark(self, rows: list[list[str]]) -> str | None:
        """The decimal mark that these rows use; None if they do not settle it.

        Cells that hold lists are skipped, since a comma in them may separate items.
        """
        columns = [self._time_column]
        columns += [column for column, element in self._addresses if element is None]
        return decimal_mark(row[column] for row in rows for column in columns if column < len(row))

    def is_caption(self, cells: list[str]) -> bool:
        """Whether no wanted cell looks like a number, as in a row of units."""
        for column in self._numeric_columns:
            text = cells[column].strip() if column < len(cells) else ""
            if text[:1] in _NUMERIC_STARTS and text != "-":
                return False
        return True

    def parse(self, line_number: int, cells: list[str], numbers: NumberReader) -> CsvRow:
        """Convert one row's cells to a ``CsvRow``, or raise ``_BadRowError``."""
        width = len(self._table.header)
        if len(cells) <= self._last_column or "".join(cells[width:]).strip():
            problem = f"{len(cells)} cells under a header of {width}"
            raise _BadRowError(f"{self._position(line_number)}: {problem}", may_be_footer=True)
        try:
            time = numbers.nanoseconds(cells[self._time_column], self._time_unit)
        except ValueError as error:
            position = self._position(line_number, self._time_column)
            raise _BadRowError(f"{position}: {error}", may_be_footer=True) from None
        values = self._values(line_number, cells, numbers)
        mode = "" if self._mode_column is None else cells[self._mode_column].strip()
        joint = "" if self._joint_column is None else cells[self._joint_column].strip()
        return CsvRow(time, values, mode, joint)

    def _values(
        self, line_number: int, cells: list[str], numbers: NumberReader
    ) -> list[float | None]:
        values: list[float | None] = []
        lists: dict[int, list[float]] = {}  # By column, so that each is parsed once.
        for column, element in self._addresses:
            text = cells[column].strip()
            try:
                if not text:
                    values.append(None)
                elif element is None:
                    values.append(numbers.number(text))
                else:
                    if column not in lists:
                        lists[column] = listed_numbers(text)
                    values.append(_element_of(lists[column], element))
            except ValueError as error:
                is_cut_list = element is not None and text[0] in "[(" and text[-1] not in "])"
                position = self._position(line_number, column)
                raise _BadRowError(f"{position}: {error}", may_be_footer=is_cut_list) from None
        return values

    def _position(self, line_number: int, column: int | None = None) -> str:
        position = f"{self._table.path}, line {line_number}"
        if column is not None:
            position += f", column {self._table.header[column].strip()!r}"
        return position


def _address_of(table: CsvTable, key: Key) -> _CellAddress:
    for name in key:
        if table.has(name):
            return _CellAddress(table.column(name), None)
    for element in filter(None, map(_ELEMENT.fullmatch, key)):
        if table.has(element["header"]):
            return _CellAddress(table.column(element["header"]), int(element["index"]))
    # The table has no such header, so this raises the error that lists its columns.
    return _CellAddress(table.column(possible_headers(key)[-1]), None)


def _element_of(numbers: list[float], index: int) -> float | None:
    """The element at ``index``. An empty list gives None, a missing reading like an empty cell."""
    if not numbers:
        return None
    if index >= len(numbers):
        raise ValueError(f"{len(numbers)} numbers, where {index + 1} are needed")
    return numbers[index]


def _memory_of(line: tuple[int, list[str]]) -> int:
    _, cells = line
    return sum(_CELL_OVERHEAD + len(cell) for cell in cells)


def with_repeats(rows: Iterator[CsvRow]) -> Iterator[tuple[CsvRow, int]]:
    """Each row, and how many rows just before it have its time and fill the same cells.

    Rows that fill other cells are no repeats: an export may give each topic a row of its own.
    """
    first: CsvRow | None = None  # The first row with the present time.
    counts: Counter[bytes] | None = None
    for row in rows:
        if first is None or row.time != first.time:
            first, counts = row, None
            yield row, 0
            continue
        counts = counts or Counter([_empty_cells(first)])
        pattern = _empty_cells(row)
        yield row, counts[pattern]
        counts[pattern] += 1


def _empty_cells(row: CsvRow) -> bytes:
    return bytes(value is None for value in row.values)


def with_smoothed_times(rows: Iterator[CsvRow], spacing: int) -> Iterator[CsvRow]:
    """Remove jitter with a centred moving average, which narrows at the ends and at gaps.

    ``spacing`` is the usual time between rows, in ns.
    """
    times: deque[int] = deque(maxlen=2 * SMOOTHING_RADIUS + 1)  # The most recent rows' times.
    pending: deque[CsvRow] = deque()

    def release_oldest() -> CsvRow:
        centre = len(times) - len(pending)
        radius = min(centre, len(pending) - 1)
        total = sum(islice(times, centre - radius, centre + radius + 1))
        return pending.popleft()._replace(time=total // (2 * radius + 1))

    for row in rows:
        if times and not 0 <= row.time - times[-1] <= MAX_JITTER_SPACINGS * spacing:
            while pending:
                yield release_oldest()
            times.clear()
        times.append(row.time)
        pending.append(row)
        if len(pending) > SMOOTHING_RADIUS:
            yield release_oldest()
    while pending:
        yield release_oldest()
