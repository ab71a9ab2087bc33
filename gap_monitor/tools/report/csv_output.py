"""Writing CSV files of results that a spreadsheet opens safely, and that ``csv_file`` reads."""

import csv
import io
from collections.abc import Iterable, Sequence

from gap_monitor.tools.report.csv_file import FORMULA, REAL_COLUMN, SIM_COLUMN
from gap_monitor.tools.report.results import Report, metric_of_pool
from gap_monitor.utils.file_kinds import FileKind, starting_with
from gap_monitor.utils.output import OutputFile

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
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
