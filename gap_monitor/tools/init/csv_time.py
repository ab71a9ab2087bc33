"""A table's time: its column and unit or else a fixed rate, and the interval between rows."""

import re
from typing import NamedTuple

import numpy as np

from gap_monitor.config.entries import NANOSECONDS
from gap_monitor.io.logs.dates import parse_date
from gap_monitor.io.logs.time_columns import named_times, stated_unit
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.init.csv_headers import REQUEST_WORDS
from gap_monitor.tools.init.csv_preview import ColumnPreview, RecordingPreview
from gap_monitor.tools.init.draft import CsvDraft, Guess, alternatives
from gap_monitor.utils.jit import Floats, Ints

#: An interval between rows of more than this many usual ones is a pause in the log.
PAUSE_FACTOR = 3
#: The longest plausible interval between rows, in ns. A time column with no stated unit gets the
#: largest unit that keeps its interval below this.
MAX_ROW_INTERVAL = 5e8
#: Unix time in ns lies between these from 2001 to 2096, which tells its unit.
_UNIX_TIMES = (1e18, 4e18)
#: The rate of rows, in Hz, of a table that has no time and states no rate. It is ALOHA's.
DEFAULT_ROW_RATE = 50.0
#: A time rises, or stands still, in at least this share of its steps.
_MIN_RISING_SHARE = 0.9

_TIME_LIKE = re.compile(r"time|stamp|clock|(^|[\W_])(t|ts|secs?|seconds)($|[\W_])", re.IGNORECASE)
_EPISODE_NAME = re.compile(r"(episode|ep|trial|demo)([\W_]?(index|idx|id|number))?", re.IGNORECASE)


class _Times(NamedTuple):
    headers: tuple[str, ...]  # One, or those of the seconds and the nanoseconds.
    first: ColumnPreview
    rows: Ints
    values: Floats  # (rows,) in the first column's unit.


class RowClock(NamedTuple):
    by_file: dict[str, _Times]  # Empty for rows at a fixed rate.
    unit: float  # s for each unit of the times, or else for each row.

    def interval(self, column: ColumnPreview | None, *, is_long: bool = False) -> float:
        """The usual s between the rows that fill ``column``, or between all rows.

        In a table that ``is_long``, with a row for each joint, rows with one time count once.
        """
        if not self.by_file:
            return self.unit
        times = self.by_file.get(column.file if column else "", next(iter(self.by_file.values())))
        values = times.values[np.isin(times.rows, column.rows)] if column else times.values
        interval = _usual_step(np.unique(values) if is_long else values)
        return (interval or _usual_step(times.values)) * self.unit


def draft_time(recording: RecordingPreview, section: CsvDraft) -> RowClock:
    """Fill in what ``section`` says of the header, the time and the episodes."""
    if recording.is_numbered:
        section.header = Guess(False, "the columns go by number, from 0")
    for column in recording.columns:
        if _EPISODE_NAME.fullmatch(column.header) and not recording.is_split:
            section.episode = Guess(column.header, "nothing is compared across its changes")
    candidates = _candidates(recording)
    if not candidates:
        named = named_times([column.header for column in recording.columns])
        lack = f"{named[0][0]} holds no time that rises" if named else "the log has no time"
        source = "as the file states" if recording.rate else f"{lack}, so set its true rate"
        section.rate = Guess(recording.rate or DEFAULT_ROW_RATE, f"rows a second; {source}")
        return RowClock({}, 1 / section.rate.value)
    time = candidates[0]
    others = alternatives(list(dict.fromkeys(each.headers[0] for each in candidates)))
    reason = "it rises steadily" if recording.is_numbered else "by its name"
    headers = list(time.headers) if len(time.headers) > 1 else time.headers[0]
    section.time = Guess(headers, "; ".join([reason, *others]))
    unit = "s" if time.first.date else stated_unit(time.headers[0])
    if unit is None:
        unit = _plausible_unit(time.values)
        interval = _usual_step(time.values) * NANOSECONDS[unit] / SECOND
        section.time_unit = Guess(unit, f"rows are {interval:.3g} s apart then")
    elif not time.first.date:
        section.time_unit = unit
    else:
        try:
            parse_date(time.first.date, day_first=None)
        except ValueError:
            section.day_first = Guess(True, f"false if {time.first.date} starts with the month")
    by_file = {each.first.file: each for each in candidates if each.headers == time.headers}
    return RowClock(by_file, NANOSECONDS[unit] / SECOND)


def _candidates(recording: RecordingPreview) -> list[_Times]:
    """What may be the time, best first: what is plainly named so, then what is named like it."""
    plain, similar = [], []
    for file in dict.fromkeys(column.file for column in recording.columns):
        columns = {
            column.header: column
            for column in recording.columns
            if column.file == file and len(column.rows) > 1 and not column.holds_lists
        }
        named = named_times(list(columns))
        plain += [_times_of([columns[header] for header in headers]) for headers in named]
        for header, column in columns.items():
            is_like_time = recording.is_numbered or column.date or _TIME_LIKE.search(header)
            if is_like_time and not any(header in headers for headers in named):
                similar.append(_times_of([column]))
    if recording.is_numbered:  # As ros2 topic echo writes a header's stamp.
        first = [column for column in recording.columns[:2] if len(column.rows) > 1]
        if len(first) == 2 and _are_nanoseconds(first[1].values):
            similar = [_times_of(first)]
    usable = [times for times in plain if _usual_step(times.values)]
    usable.sort(key=lambda times: _is_counter(times.values))
    similar.sort(key=lambda times: bool(times.first.words & REQUEST_WORDS))  # A plan's own time.
    return usable + [t for t in similar if _rises(t.values) and not _is_counter(t.values)]


def _times_of(columns: list[ColumnPreview]) -> _Times:
    first, last = columns[0], columns[-1]
    rows, in_first, in_last = np.intersect1d(first.rows, last.rows, return_indices=True)
    fractions = last.values[in_last, 0] / SECOND if len(columns) > 1 else 0.0
    headers = tuple(column.header for column in columns)
    return _Times(headers, first, rows, first.values[in_first, 0] + fractions)


def _are_nanoseconds(values: Floats) -> bool:
    is_in_range = values.min() >= 0 and NANOSECONDS["ms"] < values.max() < SECOND
    return bool(is_in_range and not (values % 1).any())


def _rises(values: Floats) -> bool:
    return bool(_usual_step(values) and np.mean(values[1:] >= values[:-1]) >= _MIN_RISING_SHARE)


def _is_counter(values: Floats) -> bool:
    """Whether the values count the rows, as those of a ``timestep`` do."""
    return not (values % 1).any() and _usual_step(values) == 1


def _usual_step(times: Floats) -> float:
    """The mean step from row to row, without pauses and steps back; 0 if the time never rises.

    Where a coarse clock gives several rows one time, its step is divided among them.
    """
    steps = np.diff(times[np.abs(times) < _UNIX_TIMES[1]])
    changes = np.flatnonzero(steps)
    counts = np.diff(changes, prepend=-1)
    steps = steps[changes]
    if not (steps > 0).any():
        return 0.0
    is_usual = (steps > 0) & (steps < PAUSE_FACTOR * np.percentile(steps[steps > 0], 75))
    is_usual &= counts < PAUSE_FACTOR * np.median(counts[is_usual])
    return float(steps[is_usual].sum() / counts[is_usual].sum())


def _plausible_unit(times: Floats) -> str:
    """The unit that makes the times Unix times, or else the interval between rows plausible."""
    middle, step = float(np.median(times)), _usual_step(times)
    units = [unit for unit, ns in NANOSECONDS.items() if step * ns < MAX_ROW_INTERVAL]
    since_1970 = [
        unit for unit in units if _UNIX_TIMES[0] < middle * NANOSECONDS[unit] < _UNIX_TIMES[1]
    ]
    return (since_1970 or units or ["ns"])[0]
