"""One file of a log in tables: its moments, and checks of the columns that the config names."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np

from gap_monitor.config.entries import UNITS
from gap_monitor.config.schema import Config
from gap_monitor.io.logs.columns import Table, split_unit
from gap_monitor.io.logs.csv_columns import needed_signals
from gap_monitor.io.logs.csv_joint_rows import JointRowGatherer
from gap_monitor.io.logs.csv_rows import address_of, possible_headers, read_rows
from gap_monitor.io.logs.row_times import TableRow
from gap_monitor.io.logs.table_formats import open_table
from gap_monitor.io.messages.readings import Key, Reading
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, MismatchError

#: The first state topic's position in ``Config.sources``.
_FIRST_SOURCE = 0
#: The most empty columns that a message lists.
_MAX_LISTED = 20

ReadingsBySource = dict[int, list[Reading]]


def unit_in(header: str) -> str | None:
    """The key of ``UNITS`` that a header such as ``q [deg]`` states, unless that is an SI unit."""
    unit = split_unit(header)[1].replace("\xb0", "deg").replace("degrees", "deg").casefold()
    return next((key for key in UNITS if key.casefold() == unit and UNITS[key] != 1), None)


class TableFile:
    """One file of a recording, and the readings that are taken from it."""

    def __init__(
        self,
        path: Path,
        config: Config,
        readings: ReadingsBySource,
        layout: Layout,
        notes: list[str],
    ) -> None:
        assert config.csv is not None
        self.path = path
        self.settings = settings = config.csv
        self.readings = readings
        self.is_main = _FIRST_SOURCE in readings
        self._sources = config.sources
        self._layout = layout
        self._notes = notes
        all_readings = chain.from_iterable(readings.values())
        self._keys = list(dict.fromkeys(key for reading in all_readings for key in reading.keys))
        #: The joints, if the file has a separate row for each joint; otherwise empty.
        self._row_joints = (settings.joints or layout.joints) if settings.joint else ()
        self._tables: list[Table] = []  # One for each pass over the file.

    def close(self) -> None:
        for table in self._tables:
            table.close()

    @property
    def progress(self) -> float:
        return self._tables[-1].progress

    def value_index(self, reading: Reading, key: Key) -> int:
        """The index of a raw number in a moment's ``values``; see ``JointRowGatherer.moments``."""
        joints = self._row_joints
        block = joints.index(reading.joint) if reading.joint in joints else len(joints)
        return block * len(self._keys) + self._keys.index(key)

    def moments(self) -> Iterator[TableRow]:
        return self._gathered_rows() if self._row_joints else self._open_rows()

    def leading_times(self, moments: list[TableRow]) -> list[int]:
        """The times of the moments with the file's first topic. Others may have rows in between."""
        readings = self.readings[min(self.readings)]
        cells = [self.value_index(reading, key) for reading in readings for key in reading.keys]
        times = [row.time for row in moments if any(row.values[i] is not None for i in cells)]
        return times if len(times) > 1 else [row.time for row in moments]

    def check_columns(self) -> None:
        """Refuse or note columns that are missing, empty or in doubt. Call it after ``moments``."""
        table = self._tables[0]
        if self.settings.mode and self.is_main:
            table.require(self.settings.mode)
        for reading in chain.from_iterable(self.readings.values()):
            for key in reading.keys:
                self._check_header(table, reading, key)
        if empty := self._empty_keys():
            self._report_empty(empty)

    def _check_header(self, table: Table, reading: Reading, key: Key) -> None:
        header = table.header[address_of(table, key).column].strip()
        is_converted = not np.isclose(np.linalg.svd(reading.matrix, compute_uv=False).prod(), 1)
        has_unit_in_name = any(map(table.has, possible_headers(key)))
        if (unit := unit_in(header)) and not (is_converted or has_unit_in_name):
            raise MismatchError(
                f"{self.path}: {header!r} is in {unit}, so give {reading.name} unit: {unit}"
            )
        if caution := table.cautions.get(header):
            note = f"{self.path}: check the use of {header!r}: {caution}"
            if note not in self._notes:
                self._notes.append(note)

    def _empty_keys(self) -> list[Key]:
        """The keys that no row has a value for. Unless there is one, only a few rows are read."""
        empty = list(range(len(self._keys)))
        with closing(self._open_table()) as table:
            for row in read_rows(table, self.settings, self._keys, [], is_steady=self.is_main):
                empty = [index for index in empty if row.values[index] is None]
                if not empty:
                    break
        return [self._keys[index] for index in empty]

    def _report_empty(self, empty: list[Key]) -> None:
        needed = set(needed_signals(self._layout))
        for source, readings in self.readings.items():
            group = self._sources[source].GROUP
            signals = self._layout.signals(group)
            for reading in readings:
                keys = [key for key in reading.keys if key in empty]
                names = [signals[column] for column in reading.columns if column >= 0]
                if keys and any((group, name) in needed for name in names):
                    raise MismatchError(
                        f"{self.path}: the column {keys[0][0]!r} is empty, "
                        f"so there is no {group} for {names[0]}"
                    )
        listing = ", ".join(repr(key[0]) for key in empty[:_MAX_LISTED])
        self._notes.append(f"{self.path}: every cell is empty in {listing}")

    def _open_table(self) -> Table:
        headers = [header for key in self._keys for header in possible_headers(key)]
        times = () if self.settings.rate else self.settings.time
        return open_table(self.path, [*times, *headers], has_header=self.settings.header)

    def _open_rows(self) -> Iterator[TableRow]:
        table = self._open_table()
        self._tables.append(table)
        return read_rows(table, self.settings, self._keys, self._notes, is_steady=self.is_main)

    def _gathered_rows(self) -> Iterator[TableRow]:
        gatherer = JointRowGatherer(self._row_joints, self._layout.aliases)
        has_moments = False
        for moment in gatherer.moments(self._open_rows):
            has_moments = True
            yield moment
        if not gatherer.unknown_joints:
            return
        unknown_joints = ", ".join(gatherer.unknown_joints)
        if not has_moments:
            raise InputError(
                f"{self.path} has the joints {unknown_joints}, and none of "
                f"{', '.join(self._row_joints)}. Check csv.joints or aliases"
            )
        self._notes.append(f"{self.path}: left out the rows of {unknown_joints}")
