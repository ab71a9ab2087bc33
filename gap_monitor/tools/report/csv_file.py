"""CSV files of results: reading them as people save them, and writing them safely."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from gap_monitor.io.logs.numbers import NumberReader, decimal_mark
from gap_monitor.io.logs.table import CsvTable
from gap_monitor.tools.report.repeats import RepeatFilter, TrialRow
from gap_monitor.tools.report.results import Report, metric_of_pool
from gap_monitor.tools.report.trials import MAX_VALUE, UNNAMED_METRIC, Trial
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import FileKind, starting_with
from gap_monitor.utils.files import check_line_count
from gap_monitor.utils.output import OutputFile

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
_CASES_HEADER = (
    *("metric", "case_id", "policy_id", SIM_COLUMN, REAL_COLUMN),
    *_CASE_COLUMNS,
    *_METRIC_COLUMNS,
)
#: The file of ``report --csv``. One to which the user has added a column is the user's.
CASES_KIND: FileKind = starting_with(
    "CSV of a report's cases", *(",".join(_CASES_HEADER).encode() + end for end in (b"\r", b"\n"))
)
#: Matches a cell that a spreadsheet would run as a formula, with any apostrophes that escape it.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
#: What people call a last row that sums up the others.
_SUMMARY_NAMES = ("total", "totals", "grand total", "sum", "average", "mean")
_WORD_VALUES = {"true": 1.0, "false": 0.0, "": math.nan, "-": math.nan}
_PERCENT_SUFFIX = "% \xa0"


class _Row(NamedTuple):
    line: int
    cells: dict[str, str]  # By column name.
    other_cells: tuple[str, ...]  # Of the columns that no field of ``Trial`` takes.


def read_trials(
    path: Path, value_columns: Sequence[str], notes: list[str], repeats: RepeatFilter | None = None
) -> list[Trial]:
    """Read the trials from a CSV file, which must have ``case_id`` and ``value_columns``.

    Notes on the rows that are left out are appended to ``notes``. Files that share ``repeats``
    count a row that they have in common once.
    """
    rows = _read_rows(path, value_columns)
    numbers = (row.cells[name].rstrip(_PERCENT_SUFFIX) for row in rows for name in value_columns)
    reader = NumberReader(decimal_mark(numbers))
    parsed = []
    incomplete_lines = []
    for line, cells, other_cells in rows:
        try:
            trial = _parse_trial(cells, reader)
        except ValueError as error:
            if cells["case_id"].startswith("#"):  # With no numbers after it, this is a comment.
                continue
            raise InputError(f"{path}, line {line}: {error}") from None
        is_missing = trial.sim is None and trial.real is None
        # With no sim side, a policy's missing values are the only trace of its broken episodes.
        is_broken_episode = trial.policy_id and SIM_COLUMN not in value_columns
        if not trial.case_id or (is_missing and not is_broken_episode):
            incomplete_lines.append(str(line))
        else:
            parsed.append(TrialRow(trial, other_cells, any(map(cells.get, _NAMING_COLUMNS))))
    if incomplete_lines:
        listed = ", ".join(incomplete_lines[:MAX_LISTED_LINES])
        notes.append(
            f"{path}: {len(incomplete_lines)} rows are left out, as they have no case, or only "
            f"values that are missing or NaN: lines {listed}"
        )
    while len(parsed) > 1 and parsed[-1].trial.case_id.lower().rstrip(":") in _SUMMARY_NAMES:
        summary = parsed.pop().trial
        notes.append(f"{path}: the last row, {summary.case_id!r}, is a summary and no case")
    return (repeats or RepeatFilter()).distinct(path, parsed, notes)


def _read_rows(path: Path, value_columns: Sequence[str]) -> list[_Row]:
    check_line_count(path, MAX_TRIALS)
    required = ["case_id", *value_columns]
    rows = []
    with closing(CsvTable(path, required)) as table:
        names = [*required, *filter(table.has, (SIM_COLUMN, _COUNT_COLUMN, *_TEXT_COLUMNS))]
        indices = {name: table.column(name) for name in names}
        others = [i for i in range(len(table.header)) if i not in indices.values()]
        indices |= {name: table.column(name) for name in filter(table.has, _NAMING_COLUMNS)}
        for line, cells in table.rows(named=True):
            has_extra_cells = any(cell.strip() for cell in cells[len(table.header) :])
            if has_extra_cells and not cells[0].startswith("#"):
                raise InputError(
                    f"{path}, line {line} has more cells than the header. "
                    "Put quotes around cells with the separator in them, such as decimal commas"
                )
            padded = [cell.strip() for cell in cells] + [""] * (len(table.header) - len(cells))
            named = {name: padded[i] for name, i in indices.items()}
            rows.append(_Row(line, named, tuple(padded[i] for i in others)))
    return rows


def _parse_trial(cells: dict[str, str], reader: NumberReader) -> Trial:
    def text(column: str) -> str:
        return normalize("NFC", _unescape_formula(cells.get(column, "")))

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
        policy_hash=text("policy_hash"),
        config_hash=text("config_hash"),
        bare_config_hash=text("bare_config_hash"),
        unit=text("unit"),
        better=text("better").lower(),
        attempts=_parse_count(cells.get(_COUNT_COLUMN, ""), reader),
    )


def _parse_count(cell: str, reader: NumberReader) -> int:
    count = _parse_value(cell, reader)
    if count is not None and not (1 <= count <= MAX_TRIALS and count.is_integer()):
        raise ValueError(f"{cell[:40]!r} is no number of trials from 1 to {MAX_TRIALS}")
    return int(count or 1)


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


def write_cases(output: OutputFile, report: Report) -> None:
    """Write one row for each case of each metric, in a form that ``read_trials`` can read."""
    rows = []
    for name, metric in report.metrics.items():
        metric_name = metric_of_pool(name)  # One metric may be listed once for each definition.
        for case in metric.cases:
            row = [metric_name, case.case_id, case.policy_id, case.sim, case.real]
            row += [getattr(case, column) for column in _CASE_COLUMNS]
            row += [getattr(metric, column) for column in _METRIC_COLUMNS]
            rows.append(row)
    output.write_text(csv_text(_CASES_HEADER, rows))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escape_formula, header))
    writer.writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
