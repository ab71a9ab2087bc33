"""CSV logs, read through the config's column map."""

import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from fnmatch import fnmatch
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gap_monitor.config.sources import Csv, Source
from gap_monitor.io.logs.base import Log
from gap_monitor.io.logs.csv_rows import PREVIEW, JointRows, Row, evened, read_rows, spellings
from gap_monitor.io.logs.table import Table
from gap_monitor.io.messages.readings import Converter, Reading, check_signal, readings_of
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.layout import GROUPS, Layout
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import missing

_Key = tuple[str, ...]


def column_map(settings: Csv, layout: Layout) -> list[tuple[str, str | None, Reading]]:
    """Group, file and reading of all that the config takes from CSV files."""
    found: dict[tuple[str, tuple[int, ...]], tuple[str, str | None, Reading]] = {}
    for group in GROUPS:
        # What names one joint overrides the pattern for all.
        for name, column in sorted(settings.columns(group).items(), key=lambda e: "{" not in e[0]):
            check_signal(name, column, layout, group, f"csv.{group}")
            slots = layout.observation if group == "observation" else settings.joints
            slots = slots or tuple(layout.main_signals(group))
            for reading in readings_of({name: column}, slots, layout, group):
                found[group, reading.columns] = group, column.file, reading
    mapped = {(group, c) for group, columns in found for c in columns}
    needed = [("state", name) for name in layout.required]
    needed += [("command", name) for name in layout.command if name not in layout.defaults]
    for group, signal in needed:
        if (group, layout.index[group][signal]) not in mapped:
            raise InputError(f"csv.{group} has no column for {signal}")
    if len({file is None for _, file, _ in found.values()}) > 1:
        raise InputError("csv: give a file for every column, or for none")
    return list(found.values())


def file_patterns(settings: Csv | None) -> list[str]:
    """The files of a recording, if it is a folder."""
    groups = [settings.columns(group) for group in GROUPS] if settings else []
    return list({c.file: None for group in groups for c in group.values() if c.file})


def files_like(pattern: str, folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if fnmatch(file.name.lower(), pattern.lower()))


class _Share:
    """The readings that stand for one topic."""

    def __init__(
        self,
        index: int,
        source: Source,
        readings: list[Reading],
        cell_of: Callable[[Reading, _Key], int],
        layout: Layout,
    ) -> None:
        self.index, self._source = index, source
        self._readings, self._cell_of, self._layout = readings, cell_of, layout
        self._cells = sorted({cell_of(r, key) for r in readings for key in r.keys})
        self._converters: dict[tuple[int, ...], Converter] = {}
        self._last: list[float | None] | None = None
        self._last_time = 0

    def sample(self, row: Row, arrived: int, spacing: int) -> Sample | None:
        filled = tuple(cell for cell in self._cells if row.values[cell] is not None)
        own = [row.values[cell] for cell in filled]
        if filled not in self._converters:
            if len(self._converters) > 500:
                self._converters.clear()
            place = {cell: i for i, cell in enumerate(filled)}
            self._converters[filled] = Converter(
                self._readings,
                lambda reading, key: place.get(self._cell_of(reading, key)),
                self._layout,
                self._source.GROUP,
            )
        converter = self._converters[filled]
        if not converter.columns or not self._is_new(row.time, [*own, *filled], spacing):
            return None
        values = converter.values(np.array(own, float))
        times = row.time, row.time, arrived
        return Sample(self.index, converter.columns, values, *times, converter.lapses)

    def _is_new(self, time: int, values: list[float | None], spacing: int) -> bool:
        """Whether a row is a message, or only repeats a held value because rows come faster."""
        source, rate = self._source, self._source.rate
        timed = source.timeout or getattr(source, "expires", None)
        if source.GROUP == "state" or (rate is None and timed):
            return True
        period = nanoseconds(1 / rate) if rate else None
        if values != self._last or time < self._last_time or (period and 2 * spacing > period):
            self._last, self._last_time = values, time
            return True
        if period and 2 * (time - self._last_time) >= 3 * period:
            self._last_time = max(self._last_time + period, time - period)
            return True
        return False


class CsvLog(Log):
    """One row is one moment: state as read then, and the command sent from then on."""

    def samples(self) -> Iterator[Sample]:
        settings = self._config.csv
        if settings is None:
            raise InputError(f"to read {self.path}, the config needs a csv section: the column map")
        files: dict[str | None, dict[int, list[Reading]]] = {}
        for group, file, reading in column_map(settings, self._layout):
            files.setdefault(file, {}).setdefault(self._owner(group, reading), []).append(reading)
        self._intake.aligner.unheard &= {source for own in files.values() for source in own}
        with ExitStack() as stack:
            streams = [self._read(self._file(f), settings, own, stack) for f, own in files.items()]
            yield from heapq.merge(*streams, key=lambda sample: (sample.arrived, sample.source))

    def _owner(self, group: str, reading: Reading) -> int:
        """The topic that would carry a reading, or else its group's first."""
        codecs = [codec for codec in self._intake.codecs if group == codec.source.GROUP]
        columns = set(reading.columns) - {-1}
        return min(
            codecs,
            key=lambda c: (
                not any(columns & set(own.columns) for own in c.readings),
                reading.joint is not None and not c.source.joints,
            ),
        ).index

    def _file(self, pattern: str | None) -> Path:
        if pattern is None:
            return self.path
        found = files_like(pattern, self.path)
        if len(found) > 1:
            raise InputError(
                f"{self.path}: {pattern} could be {' or '.join(f.name for f in found)}"
            )
        if not found:
            raise missing("file", self.path / pattern)
        return found[0]

    def _read(
        self, path: Path, settings: Csv, owned: dict[int, list[Reading]], stack: ExitStack
    ) -> Iterator[Sample]:
        keys = list({key: None for own in owned.values() for r in own for key in r.keys})
        slots = (settings.joints or self._layout.joints) if settings.joint else ()
        headers = [settings.time, *(name for key in keys for name in spellings(key))]
        tables = []

        def rows() -> Iterator[Row]:
            tables.append(stack.enter_context(closing(Table(path, headers))))
            return read_rows(tables[-1], settings, keys, self.notes)

        def cell_of(reading: Reading, key: _Key) -> int:
            block = slots.index(reading.joint) if reading.joint in slots else len(slots)
            return block * len(keys) + keys.index(key)

        shares = [
            _Share(index, self._config.sources[index], readings, cell_of, self._layout)
            for index, readings in sorted(owned.items())
        ]
        moments = self._gathered(path, rows, slots) if slots else rows()
        preview = list(islice(moments, PREVIEW))
        spacing = self._spacing(path, [row.time for row in preview], leads=0 in owned)
        if settings.mode and 0 in owned:
            tables[0].column(settings.mode)
        arrived = previous = preview[0].time
        said = ""
        moments = chain(preview, moments)
        for count, row in enumerate(evened(moments, spacing) if settings.even_rows else moments):
            arrived += row.time - previous if row.time >= previous else spacing
            previous = row.time
            if count % 256 == 0:
                self.progress = tables[-1].progress
            yield from filter(None, (share.sample(row, arrived, spacing) for share in shares))
            if row.mode not in ("", said):
                said = row.mode
                yield from self._mode_samples(row, arrived)

    def _gathered(
        self, path: Path, rows: Callable[[], Iterator[Row]], slots: tuple[str, ...]
    ) -> Iterator[Row]:
        joints = JointRows(slots, self._layout.aliases)

        def of_slot(slot: int) -> Iterator[Row]:
            return (row for row in rows() if joints.slot(row) == slot)

        blocks = [of_slot(slot) for slot in joints.blocks(rows())]
        moments = joints.moments(heapq.merge(*blocks, key=lambda r: r.time) if blocks else rows())
        first = next(moments, None)
        if first is None and joints.strangers:
            raise InputError(
                f"{path} has the joints {', '.join(joints.strangers)}, and none of "
                f"{', '.join(slots)}. Check csv.joints or aliases"
            )
        yield from chain([first] if first else [], moments)
        if joints.strangers:
            self.notes.append(f"{path}: left out the rows of {', '.join(joints.strangers)}")

    def _mode_samples(self, row: Row, arrived: int) -> Iterator[Sample]:
        modes = self._config.modes
        for index, source in enumerate(self._config.sources):
            if source.GROUP == "mode":
                names = [name for name, mode in modes.items() if mode.topic == source.topic]
                columns = tuple(self._layout.columns("mode", names).tolist())
                meant = [
                    modes[name].is_meant_by(name, row.mode) or name.lower() == row.mode.lower()
                    for name in names
                ]
                yield Sample(index, columns, np.array(meant, float), row.time, row.time, arrived)

    def _spacing(self, path: Path, times: list[int], *, leads: bool) -> int:
        """The usual step between rows, which must suit the config if they hold the first topic."""
        steps = np.diff(times)
        if not steps.any():
            if times and not leads:
                return nanoseconds(1 / self._config.rate)
            raise InputError(f"{path} needs at least two rows of numbers, at different times")
        step = int(np.median(steps[steps != 0]))
        if step < 0:
            raise InputError(f"{path} runs backwards in time; sort it oldest first")
        slowest = (self._config.state[0].stale_after if leads else None) or math.inf
        if not SECOND // 50_000 <= step <= slowest * SECOND:
            raise InputError(
                f"rows of {path} are {step / SECOND:.3g} s apart. "
                "Check csv.time_unit, or give state.rate for a slow log"
            )
        return step
