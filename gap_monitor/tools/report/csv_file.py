"""Reading CSV files of results, as people save them."""

import math
import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from gap_monitor.io.logs.numbers import NumberReader, decimal_mark
from gap_monitor.io.logs.table import CsvTable
from gap_monitor.tools.report.repeats import RepeatFilter, TrialRow
from gap_monitor.tools.report.selection import EVERYTHING, Selection
from gap_monitor.tools.report.trials import MAX_VALUE, UNNAMED_METRIC, Trial
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import check_line_count

SIM_COLUMN = "sim_metric"
REAL_COLUMN = "real_metric"
#: The most lines that one file may have, since all its trials are held in memory.
MAX_TRIALS = 2_000_000
#: The most incomplete lines whose numbers a note lists.
MAX_LISTED_LINES = 10

#: Optional columns of text, named as the fields of ``Trial``.
_TEXT_COLUMNS = (
    "metric",
    "policy_id",
    "robot_id",
    "failure_label",
    "replay_uri",
    "metric_hash",
    "panel_hash",
    "policy_hash",
    "config_hash",
    "bare_config_hash",
    "unit",
    "better",
)
#: An optional column: the attempts that a row with a rate stands for.
_COUNT_COLUMN = "trials"
#: Optional columns that say which trial a row is.
_NAMING_COLUMNS = ("trial", "trial_id", "episode", "episode_id", "seed", "timestamp", "replay_uri")
#: The first of these that a file has gives the dates by which its rows are selected.
_DATE_COLUMNS = ("date", "timestamp", "datetime", "time")
#: Matches a cell that a spreadsheet would run as a formula, with any apostrophes that escape it.
FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
#: What people call a last row that sums up the others.
_SUMMARY_NAMES = ("total", "totals", "grand total", "sum", "average", "mean")
_WORD_VALUES = {
    **dict.fromkeys(("true", "yes", "pass", "passed", "success"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "failed", "failure"), 0.0),
    **dict.fromkeys(("", "-"), math.nan),
}
_PERCENT_SUFFIX = "% \xa0"


class _Rows:
    """A file's rows as text. Equal cells are one string, or a million rows would not fit."""

    def __init__(self, path: Path, value_columns: Sequence[str]) -> None:
        check_line_count(path, MAX_TRIALS)
        required = ["case_id", *value_columns]
        self._rows: deque[tuple[int, tuple[str, ...]]] = deque()
        with closing(CsvTable(path, required)) as table:
            names = [*required, *filter(table.has, (SIM_COLUMN, _COUNT_COLUMN, *_TEXT_COLUMNS))]
            self._indices = {name: table.column(name) for name in names}
            self._others = [i for i in range(len(table.header)) if i not in self._indices.values()]
            for name in filter(table.has, _NAMING_COLUMNS):
                self._indices[name] = table.column(name)
            self.date_column = next(filter(table.has, _DATE_COLUMNS), None)
            if self.date_column:
                self._indices[self.date_column] = table.column(self.date_column)
            #: The names of the columns that nothing reads.
            self.unread = [
                name.strip()
                for i, name in enumerate(table.header)
                if name.strip() and i not in self._indices.values()
            ]
            width = len(table.header)
            for line, cells in table.rows(named=True):
                if "".join(cells[width:]).strip() and not cells[0].startswith("#"):
                    raise InputError(
                        f"{path}, line {line} has more cells than the header. "
                        "Put quotes around cells with the separator in them, such as decimal commas"
                    )
                cells += [""] * (width - len(cells))
                self._rows.append((line, tuple(map(sys.intern, map(str.strip, cells)))))

    def distinct_cells(self, names: Sequence[str]) -> Iterator[str]:
        columns = [self._indices[name] for name in names]
        return iter(dict.fromkeys(cells[i] for _, cells in self._rows for i in columns))

    def take(self) -> Iterator[tuple[int, dict[str, str], tuple[str, ...]]]:
        """Each row's line, its cells by name, and those that no field of ``Trial`` takes."""
        while self._rows:
            line, cells = self._rows.popleft()
            named = {name: cells[i] for name, i in self._indices.items()}
            yield line, named, tuple([cells[i] for i in self._others])


def read_trials(
    path: Path,
    value_columns: Sequence[str],
    notes: list[str],
    repeats: RepeatFilter | None = None,
    selection: Selection = EVERYTHING,
) -> list[Trial]:
    """Read the trials from a CSV file, which must have ``case_id`` and ``value_columns``.

    Notes on the rows that are left out are appended to ``notes``. Files that share ``repeats``
    count a row that they have in common once. Of ``selection``, only the dates count.
    """
    rows = _Rows(path, value_columns)
    if selection.has_dates and not rows.date_column:
        raise InputError(f"{path} has no column date, by which --since and --until select")
    if rows.unread and SIM_COLUMN not in value_columns:
        notes.append(
            f"{path}: these columns are not read: {', '.join(rows.unread[:MAX_LISTED_LINES])}"
        )
    numbers = (cell.rstrip(_PERCENT_SUFFIX) for cell in rows.distinct_cells(value_columns))
    reader = NumberReader(decimal_mark(numbers))
    parsed = []
    incomplete_lines = []
    for line, cells, other_cells in rows.take():
        try:
            trial = _parse_trial(cells, reader)
            is_missing = trial.sim is None and trial.real is None
            # With no sim side, a policy's missing values are the only trace of its broken episodes.
            is_broken_episode = trial.policy_id and SIM_COLUMN not in value_columns
            if not trial.case_id or (is_missing and not is_broken_episode):
                incomplete_lines.append(str(line))
            elif not selection.has_dates or _is_within(
                cells[rows.date_column or ""], trial, selection
            ):
                is_named = any(map(cells.get, _NAMING_COLUMNS))
                parsed.append(TrialRow(trial, other_cells, is_named, bool(rows.date_column)))
        except ValueError as error:
            if not cells["case_id"].startswith("#"):  # With no numbers after it, this is a comment.
                raise InputError(f"{path}, line {line}: {error}") from None
    if incomplete_lines:
        listed = ", ".join(incomplete_lines[:MAX_LISTED_LINES])
        notes.append(
            f"{path}: {len(incomplete_lines)} rows are left out, as they have no case, or only "
            f"values that are missing or NaN: lines {listed}"
        )
    while len(parsed) > 1 and _is_summary(parsed[-1].trial):
        summary = parsed.pop().trial
        notes.append(f"{path}: the last row, {summary.case_id!r}, is a summary and no case")
    return (repeats or RepeatFilter()).distinct(path, parsed, notes)


def _is_summary(trial: Trial) -> bool:
    return trial.case_id.lower().rstrip(":") in _SUMMARY_NAMES


def _is_within(date: str, trial: Trial, selection: Selection) -> bool:
    if not date and _is_summary(trial):
        return False
    return selection.since <= _parse_date(date) < selection.until


@lru_cache(maxsize=1024)
def _parse_date(cell: str) -> float:
    """In s since 1970. As in ``--since``, a date with no zone is this computer's."""
    from dateutil.parser import parse

    if not re.search(r"\d{4}", cell):
        raise ValueError(f"{cell[:40]!r} is no date with a whole year, like 2026-03-31")
    if re.fullmatch(r"\d{9,10}(\.\d*)?", cell):
        return float(cell)
    orders = [False] if re.match(r"\d{4}", cell) else [True] if "." in cell[:3] else [True, False]
    with suppress(ValueError, OverflowError):
        # What a cell lacks comes from the default, so two defaults show that.
        defaults = datetime(2000, 1, 1), datetime(2001, 3, 2)
        times = {parse(cell, dayfirst=o, default=d).timestamp() for o in orders for d in defaults}
        if len(times) == 1:
            return times.pop()
    raise ValueError(f"{cell[:40]!r} is no date that reads one way only, like 2026-03-31")


def _parse_trial(cells: dict[str, str], reader: NumberReader) -> Trial:
    texts = {name: _parse_text(cells[name]) for name in _TEXT_COLUMNS if name in cells}
    for name in texts.keys() & {"failure_label", "better"}:
        texts[name] = sys.intern(texts[name].lower())
    return Trial(
        case_id=_parse_text(cells["case_id"]),
        metric=texts.pop("metric", "") or UNNAMED_METRIC,
        sim=_parse_value(cells.get(SIM_COLUMN, ""), reader),
        real=_parse_value(cells.get(REAL_COLUMN, ""), reader),
        attempts=_parse_count(cells.get(_COUNT_COLUMN, ""), reader),
        **texts,  # type: ignore[arg-type]
    )


def _parse_text(cell: str) -> str:
    is_escaped_formula = cell.startswith("'") and FORMULA.match(cell)
    return normalize("NFC", cell[1:] if is_escaped_formula else cell)


def _parse_count(cell: str, reader: NumberReader) -> int:
    count = _parse_value(cell, reader)
    if count is not None and not (1 <= count <= MAX_TRIALS and count.is_integer()):
        raise ValueError(f"{cell[:40]!r} is no number of trials from 1 to {MAX_TRIALS}")
    return int(count or 1)


@lru_cache(maxsize=1024)
def _parse_value(cell: str, reader: NumberReader) -> float | None:
    """A cell's number, or None if it stands for no value. Raises ``ValueError`` on other text."""
    value = _WORD_VALUES.get(cell.lower())
    if value is None:
        value = reader.number(cell.rstrip(_PERCENT_SUFFIX))
        if cell.endswith("%"):
            value /= 100
    if abs(value) >= MAX_VALUE:
        raise ValueError(f"{cell[:40]!r} is too large for a metric")
    return None if math.isnan(value) else value
