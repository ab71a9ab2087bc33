"""CSV logs, read through the config's column map."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.config.sources import NANOSECONDS, Column, Csv, Source
from gap_monitor.core.jit import Floats
from gap_monitor.errors import InputError, unknown
from gap_monitor.logs.base import Log
from gap_monitor.logs.numbers import NumberReader, decimal_mark
from gap_monitor.logs.table import Table
from gap_monitor.streams.frame import SECOND, Layout, Sample, nanoseconds

#: Rows looked at to settle the decimal mark and the time step.
PREVIEW = 1000
Row = tuple[int, list[float | None]]  # Time, and the value of each mapped cell; None if empty.


def column_map(settings: Csv, layout: Layout) -> dict[tuple[str, int], Column]:
    """The CSV column for each group and signal that has one, with `{joint}` filled in."""
    found = {}
    for group in ("state", "command", "goal"):
        index = layout.index[group]
        for pattern, column in getattr(settings, group).items():
            joints = layout.joints if "{joint}" in pattern else [""]
            named = {pattern.replace("{joint}", joint): joint for joint in joints}
            if not named.keys() & index.keys():
                raise InputError(f"csv.{group}: {unknown('signal', pattern, index)}")
            for signal in named.keys() & index.keys():
                name = column.column.replace("{joint}", named[signal])
                found[group, index[signal]] = column.model_copy(update={"column": name})
    needed = [("state", name) for name in layout.required] + [
        ("command", n) for n in layout.command
    ]
    for group, signal in needed:
        if (group, layout.index[group][signal]) not in found:
            raise InputError(f"csv.{group} has no column for {signal}")
    return dict(sorted(found.items()))


@dataclass
class _Share:
    """The cells that stand for one topic."""

    index: int
    source: Source
    columns: tuple[int, ...]
    cells: list[int]
    last: list[float | None] | None = None
    last_time: int = 0

    def is_new(self, time: int, values: list[float | None], spacing: int) -> bool:
        """Whether a row is a message, or only repeats a held value because rows come faster."""
        rate = self.source.rate
        if self.source.GROUP == "state" or (rate is None and self.source.timeout):
            return True
        period = nanoseconds(1 / rate) if rate else None
        if values != self.last or time < self.last_time or (period and 2 * spacing > period):
            self.last, self.last_time = values, time
            return True
        if period and 2 * (time - self.last_time) >= 3 * period:
            self.last_time = max(self.last_time + period, time - period)
            return True
        return False


def _shares(config: Config, layout: Layout, keys: list[tuple[str, int]]) -> list[_Share]:
    """Give each signal to the topic that lists its joint, or else to its group's first topic."""
    owned: dict[int, list[int]] = {}
    for cell, (group, column) in enumerate(keys):
        joint = layout.signals(group)[column].rpartition("/")[0]
        sources = [(i, s) for i, s in enumerate(config.sources) if group == s.GROUP]
        owner = min(sources, key=lambda s: (joint not in (s[1].joints or ()), bool(s[1].joints)))
        owned.setdefault(owner[0], []).append(cell)
    return [
        _Share(i, config.sources[i], tuple(keys[cell][1] for cell in cells), cells)
        for i, cells in sorted(owned.items())
    ]


class CsvLog(Log):
    """One row is one moment: state as read then, and the command sent from then on."""

    def samples(self) -> Iterator[Sample]:
        settings = self._config.csv
        if settings is None:
            raise InputError(f"to read {self.path}, the config needs a csv section: the column map")
        mapped = column_map(settings, self._layout)
        shares = _shares(self._config, self._layout, list(mapped))
        names = [settings.time, *(column.column for column in mapped.values())]
        with closing(Table(self.path, names)) as table:
            rows = self._rows(table, names, list(mapped.values()), NANOSECONDS[settings.time_unit])
            preview = list(islice(rows, PREVIEW))
            spacing = self._spacing([time for time, _ in preview])
            arrived = previous = preview[0][0]
            for count, (time, values) in enumerate(chain(preview, rows)):
                arrived += time - previous if time >= previous else spacing
                previous = time
                if count % 256 == 0:
                    self.progress = table.progress
                for share in shares:
                    own = [values[cell] for cell in share.cells]
                    columns, numbers = _filled(share.columns, own)
                    if columns and share.is_new(time, own, spacing):
                        yield Sample(share.index, columns, numbers, time, time, arrived)

    def _spacing(self, times: list[int]) -> int:
        """The usual step between rows, which must suit the config."""
        steps = np.diff(times)
        if not steps.any():
            raise InputError(f"{self.path} needs at least two rows of numbers, at different times")
        step = int(np.median(steps[steps != 0]))
        if step < 0:
            raise InputError(f"{self.path} runs backwards in time; sort it oldest first")
        if not SECOND // 50_000 <= step <= nanoseconds(self._config.state[0].stale_after or 0):
            raise InputError(
                f"rows of {self.path} are {step / SECOND:.3g} s apart. "
                "Check csv.time_unit, or give state.rate for a slow log"
            )
        return step

    def _rows(
        self, table: Table, names: list[str], columns: list[Column], unit: int
    ) -> Iterator[Row]:
        places = [table.column(name) for name in names]
        rows = table.rows()
        preview = list(islice(rows, PREVIEW))
        reader = NumberReader(
            decimal_mark(cells[p] for _, cells in preview for p in places if p < len(cells))
        )
        width, started = len(table.header), False
        # A bad row is fatal if data follows it. At the very end it is a footer or a cut-off line.
        pending: str | None = None
        for line, cells in chain(preview, rows):
            picked = [cells[p] if p < len(cells) else "" for p in places]
            if not any(cell.strip()[:1] in tuple("0123456789+-.\u2212='") for cell in picked):
                continue  # Units, or a caption.
            at = 0
            try:
                if len(cells) <= max(places) or "".join(cells[width:]).strip():
                    at = -1
                    raise ValueError(f"{len(cells)} cells under a header of {width}")
                time = reader.nanoseconds(picked[0], unit)
                values: list[float | None] = []
                for at, column in enumerate(columns, 1):
                    number = reader.number(picked[at]) if picked[at].strip() else None
                    values.append(
                        number if number is None else number * column.scale + column.offset
                    )
            except ValueError as error:
                place = f", column {names[at]!r}" if at >= 0 else ""
                problem = f"{self.path}, line {line}{place}: {error}"
                if at > 0 or not started:
                    raise InputError(problem) from None
                pending = pending or problem
                continue
            if pending:
                raise InputError(pending)
            started = True
            yield time, values
        if pending:
            self.notes.append(f"left out the end of {pending}")


def _filled(columns: tuple[int, ...], values: list[float | None]) -> tuple[tuple[int, ...], Floats]:
    if None not in values:
        return columns, np.array(values, float)
    kept = [i for i, value in enumerate(values) if value is not None]
    return tuple(columns[i] for i in kept), np.array([values[i] for i in kept], float)
