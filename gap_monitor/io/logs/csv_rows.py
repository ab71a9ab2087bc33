"""The numbers of a CSV file, moment by moment: from plain cells, lists, or a row for each joint."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from gap_monitor.config.entries import NANOSECONDS
from gap_monitor.config.sources import Csv
from gap_monitor.io.logs.numbers import NumberReader, decimal_mark, listed_numbers
from gap_monitor.io.logs.table import Table, first_few, fold
from gap_monitor.utils.errors import InputError

#: Rows looked at to settle the decimal mark and the time step.
PREVIEW, _PREVIEW_BYTES = 1000, 64 << 20
EVEN_REACH = 12
_ELEMENT = re.compile(r"(.+)\[(\d{1,6})\]")
_NUMERIC_START = tuple("0123456789+-.\u2212='[(")


class Row(NamedTuple):
    time: int
    values: list[float | None]  # For each key; None if the cell is empty.
    mode: str
    joint: str = ""


def spellings(key: Sequence[str]) -> list[str]:
    """The headers under which a key may be: its own, then that of a cell that lists it."""
    return [*key, *(found[1] for found in map(_ELEMENT.fullmatch, key) if found)]


def read_rows(
    table: Table, settings: Csv, keys: Sequence[Sequence[str]], notes: list[str]
) -> Iterator[Row]:
    cells = [_locate(table, key) for key in keys]
    time_at = table.column(settings.time)
    joint_at = table.column(settings.joint) if settings.joint else None
    mode_at = table.column(settings.mode) if settings.mode and table.has(settings.mode) else None
    plain = [time_at, *(at for at, element in cells if element is None)]
    used = [*plain, *(at for at, _ in cells), joint_at or 0, mode_at or 0]
    rows = table.rows()
    preview = first_few(rows, PREVIEW, _PREVIEW_BYTES, lambda row: sum(60 + len(c) for c in row[1]))
    reader = NumberReader(decimal_mark(r[at] for _, r in preview for at in plain if at < len(r)))
    unit, width, started = NANOSECONDS[settings.time_unit], len(table.header), False
    # A bad row is fatal if data follows it. At the very end it is a footer or a cut-off line.
    pending: str | None = None
    for line, row in chain(preview, rows):
        texts = (row[at].strip() for at in used[:-2] if at < len(row))
        if not any(text[:1] in _NUMERIC_START and text != "-" for text in texts):
            continue  # Units, or a caption.
        at, lists, fatal = None, {}, False
        try:
            if len(row) <= max(used) or "".join(row[width:]).strip():
                raise ValueError(f"{len(row)} cells under a header of {width}")
            at = time_at
            time = reader.nanoseconds(row[at], unit)
            values: list[float | None] = []
            for at, element in cells:
                text = row[at].strip()
                fatal = element is None or text.endswith(("]", ")")) or text[:1] not in "[("
                if element is None or not text:
                    values.append(reader.number(text) if text else None)
                    continue
                if at not in lists:
                    lists[at] = listed_numbers(text)
                if 0 < len(lists[at]) <= element:
                    raise ValueError(f"{len(lists[at])} numbers, where {element + 1} are needed")
                values.append(lists[at][element] if lists[at] else None)
        except ValueError as error:
            place = "" if at is None else f", column {table.header[at].strip()!r}"
            problem = f"{table.path}, line {line}{place}: {error}"
            if fatal or not started:
                raise InputError(problem) from None
            pending = pending or problem
            continue
        if pending:
            raise InputError(pending)
        started = True
        yield Row(time, values, *("" if i is None else row[i].strip() for i in (mode_at, joint_at)))
    if pending and (note := f"left out the end of {pending}") not in notes:
        notes.append(note)


def evened(rows: Iterator[Row], spacing: int) -> Iterator[Row]:
    """Each row at the mean time of as many rows before as after it, never across a gap."""
    times: deque[int] = deque(maxlen=2 * EVEN_REACH + 1)
    waiting: deque[Row] = deque()

    def release() -> Row:
        at = len(times) - len(waiting)
        reach = min(at, len(waiting) - 1)
        total = sum(islice(times, at - reach, at + reach + 1))
        return waiting.popleft()._replace(time=total // (2 * reach + 1))

    for row in chain(rows, [None]):
        if row is None or (times and not 0 <= row.time - times[-1] <= 3 * spacing):
            while waiting:
                yield release()
            times.clear()
        if row is not None:
            times.append(row.time)
            waiting.append(row)
            if len(waiting) > EVEN_REACH:
                yield release()


def _locate(table: Table, key: Sequence[str]) -> tuple[int, int | None]:
    """The column, and the place in it if it holds a list."""
    for name in key:
        if table.has(name):
            return table.column(name), None
    for found in filter(None, map(_ELEMENT.fullmatch, key)):
        if table.has(found[1]):
            return table.column(found[1]), int(found[2])
    return table.column(spellings(key)[-1]), None


class JointRows:
    """Gathers rows of one joint each into moments.

    A moment's values are those of each slot in turn, then those of its last row.
    """

    def __init__(self, slots: Sequence[str], aliases: dict[str, str]) -> None:
        self._count = len(slots)
        self._slots = {str(i): i for i in range(len(slots))}
        if any(said.isdecimal() for said in aliases.values()):
            self._slots = {}
        self._slots |= {fold(name): i for i, name in enumerate(slots)}
        self._slots |= {fold(aliases[name]): i for i, name in enumerate(slots) if name in aliases}
        self.strangers: dict[str, None] = {}

    def slot(self, row: Row) -> int | None:
        name = re.sub(r"(?<=\d)[.,]0*$", "", fold(row.joint))
        if name not in self._slots and len(self.strangers) < 50:
            self.strangers[row.joint[:60]] = None
        return self._slots.get(name)

    def blocks(self, rows: Iterator[Row]) -> list[int]:
        """The slots, if the file has all of one joint's rows and then all of the next's."""
        starts: dict[int, int] = {}
        last, overlapping = None, False
        for row in rows:
            if (slot := self.slot(row)) is None:
                continue
            if last and slot != last[0]:
                if slot in starts:
                    return []
                overlapping |= row.time < last[1]
            starts.setdefault(slot, row.time)
            last = slot, row.time
        return list(starts) if overlapping else []

    def moments(self, rows: Iterator[Row]) -> Iterator[Row]:
        """A moment ends where a joint comes again. It is at the mean of its rows' times."""
        gathered: dict[int, Row] = {}
        for row in rows:
            if (slot := self.slot(row)) is None:
                continue
            if slot in gathered:
                yield self._moment(gathered)
                gathered = {}
            gathered[slot] = row
        if gathered:
            yield self._moment(gathered)

    def _moment(self, gathered: dict[int, Row]) -> Row:
        last = next(reversed(gathered.values()))
        width = len(last.values)
        values: list[float | None] = [None] * (width * self._count)
        for slot, row in gathered.items():
            values[slot * width : (slot + 1) * width] = row.values
        time = sum(row.time for row in gathered.values()) // len(gathered)
        return Row(time, values + last.values, last.mode)
