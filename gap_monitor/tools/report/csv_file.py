"""CSV files of results: reading them as people save them, and writing them safely."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from gap_monitor.io.logs.numbers import NumberReader, decimal_mark
from gap_monitor.io.logs.table import CsvTable
from gap_monitor.tools.report.results import Report, metric_of_pool
from gap_monitor.tools.report.trials import MAX_VALUE, UNNAMED_METRIC, Trial
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import check_line_count, write_atomically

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
    "unit",
    "better",
)
#: The columns that ``write_cases`` takes from a ``CaseResult``, and from a ``MetricResult``.
_CASE_COLUMNS = (
    "gap",
    "low",
    "high",
    "trials",
    "priority",
    "failure_label",
    "replay_uri",
    "next_action",
)
_METRIC_COLUMNS = ("unit", "better", "metric_hash", "panel_hash")
#: Matches a cell that a spreadsheet would run as a formula, with any apostrophes that escape it.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
#: What people call a last row that sums up the others.
_SUMMARY_NAMES = ("total", "totals", "grand total", "sum", "average", "mean")
_WORD_VALUES = {"true": 1.0, "false": 0.0, "": math.nan, "-": math.nan}
_PERCENT_SUFFIX = "% \xa0"


class _Row(NamedTuple):
    line: int
    cells: dict[str, str]  # By column name.


def read_trials(path: Path, value_columns: Sequence[str], notes: list[str]) -> list[Trial]:
    """Read the trials from a CSV file, which must have ``case_id`` and ``value_columns``.

    Notes on the rows that are left out are appended to ``notes``.
    """
    rows = _read_rows(path, value_columns)
    numbers = (row.cells[name].rstrip(_PERCENT_SUFFIX) for row in rows for name in value_columns)
    reader = NumberReader(decimal_mark(numbers))
    trials = []
    incomplete_lines = []
    for line, cells in rows:
        try:
            trial = _parse_trial(cells, reader)
        except ValueError as error:
            if cells["case_id"].startswith("#"):  # With no numbers after it, this is a comment.
                continue
            raise InputError(f"{path}, line {line}: {error}") from None
        if not trial.case_id or (trial.sim is None and trial.real is None):
            incomplete_lines.append(str(line))
        else:
            trials.append(trial)
    if incomplete_lines:
        listed = ", ".join(incomplete_lines[:MAX_LISTED_LINES])
        notes.append(f"{path}: no case or no value on lines {listed}")
    while len(trials) > 1 and trials[-1].case_id.lower().rstrip(":") in _SUMMARY_NAMES:
        summary = trials.pop()
        notes.append(f"{path}: the last row, {summary.case_id!r}, is a summary and no case")
    return trials


def _read_rows(path: Path, value_columns: Sequence[str]) -> list[_Row]:
    check_line_count(path, MAX_TRIALS)
    required = ["case_id", *value_columns]
    rows = []
    with closing(CsvTable(path, required)) as table:
        names = [*required, *filter(table.has, _TEXT_COLUMNS)]
        indices = {name: table.column(name) for name in names}
        for line, cells in table.rows(named=True):
            has_extra_cells = any(cell.strip() for cell in cells[len(table.header) :])
            if has_extra_cells and not cells[0].startswith("#"):
                raise InputError(
                    f"{path}, line {line} has more cells than the header. "
                    "Put quotes around cells with the separator in them, such as decimal commas"
                )
            named = {
                name: cells[i].strip() if i < len(cells) else "" for name, i in indices.items()
            }
            rows.append(_Row(line, named))
    return rows


def _parse_trial(cells: dict[str, str], reader: NumberReader) -> Trial:
    def text(column: str) -> str:
        return _unescape_formula(cells.get(column, ""))

    return Trial(
        case_id=text("case_id"),
        metric=text("metric") or UNNAMED_METRIC,
        sim=_parse_value(cells.get(SIM_COLUMN, ""), reader),
        real=_parse_value(cells.get(REAL_COLUMN, ""), reader),
        policy_id=text("policy_id"),
        robot_id=text("robot_id"),
        failure_label=text("failure_label").lower(),
        replay_uri=text("replay_uri"),
        metric_hash=text("metric_hash"),
        panel_hash=text("panel_hash"),
        unit=text("unit"),
        better=text("better").lower(),
    )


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


def write_cases(path: Path, report: Report) -> None:
    """Write one row for each case of each metric, in a form that ``read_trials`` can read."""
    header = ["metric", "case_id", "policy_id", SIM_COLUMN, REAL_COLUMN]
    header += [*_CASE_COLUMNS, *_METRIC_COLUMNS]
    rows = []
    for name, metric in report.metrics.items():
        metric_name = metric_of_pool(name)  # One metric may be listed once for each definition.
        for case in metric.cases:
            row = [metric_name, case.case_id, case.policy_id, case.sim, case.real]
            row += [getattr(case, column) for column in _CASE_COLUMNS]
            row += [getattr(metric, column) for column in _METRIC_COLUMNS]
            rows.append(row)
    write_rows(path, header, rows)


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_escape_formula, row) for row in rows)
    write_atomically(path, text.getvalue())


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
