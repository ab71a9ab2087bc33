"""CSV files of results: reading them as people save them, and writing them safely."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from gap_monitor.io.logs.numbers import NumberReader, decimal_mark
from gap_monitor.io.logs.table import Table
from gap_monitor.tools.report.trials import MAX_TRIALS, UNNAMED, Trial
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import check_lines, write_whole

SIDES = ("sim_metric", "real_metric")
_TEXTS = ("metric", *Trial._fields[4:-1])
#: A spreadsheet would run such a cell, unless it starts with an apostrophe.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")
_WORDS = {"true": 1.0, "false": 0.0, "": math.nan, "-": math.nan}


def read_trials(path: Path, sides: Sequence[str], notes: list[str]) -> list[Trial]:
    """``sides`` are the columns of numbers that the file must have."""
    check_lines(path, MAX_TRIALS)
    with closing(Table(path, ["case_id", *sides])) as table:
        names = ["case_id", *sides, *filter(table.has, _TEXTS)]
        places = [table.column(name) for name in names]
        rows = []
        for line, cells in table.rows(named=True):
            if any(cell.strip() for cell in cells[len(table.header) :]) and cells[0][:1] != "#":
                raise InputError(
                    f"{path}, line {line} has more cells than the header. "
                    "Put quotes around cells with the separator in them, such as decimal commas"
                )
            own = (cells[at].strip() if at < len(cells) else "" for at in places)
            rows.append((line, dict(zip(names, own, strict=True))))
    reader = NumberReader(decimal_mark(row[s].rstrip("% \xa0") for _, row in rows for s in sides))
    trials, blank = [], []
    for line, row in rows:
        try:
            values = {side: _number(reader, row.pop(side)) for side in sides}
        except ValueError as error:
            if row["case_id"].startswith("#"):
                continue
            raise InputError(f"{path}, line {line}: {error}") from None
        texts: dict[str, Any] = {key: _unguarded(cell) for key, cell in row.items()}
        if all(value is None for value in values.values()) or not row["case_id"]:
            blank.append(str(line))
            continue
        texts["metric"] = texts.get("metric") or UNNAMED
        texts |= {key: texts[key].lower() for key in ("failure_label", "better") if key in texts}
        trials.append(Trial(sim=values.get(SIDES[0]), real=values.get(SIDES[1]), **texts))
    if blank:
        notes.append(f"{path}: no case or no value on lines {', '.join(blank[:10])}")
    while len(trials) > 1 and trials[-1].case_id.lower().rstrip(":") in _SUMMARIES:
        notes.append(f"{path}: the last row, {trials.pop().case_id!r}, is a summary and no case")
    return trials


def _number(reader: NumberReader, cell: str) -> float | None:
    if cell.lower() in _WORDS:
        value = _WORDS[cell.lower()]
    else:
        value = reader.number(cell.rstrip("% \xa0")) / (100 if cell.endswith("%") else 1)
    if abs(value) >= 1e100:
        raise ValueError(f"{cell[:40]!r} is too large for a metric")
    return None if math.isnan(value) else value


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        writer.writerow([f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row])
    write_whole(path, text.getvalue())
