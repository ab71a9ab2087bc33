"""Finding the rows of CSV files that repeat a trial, such as rows that were pasted twice."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from operator import eq
from pathlib import Path
from typing import NamedTuple

from gap_monitor.tools.report.trials import Trial

#: A file that is a block of at least this many rows, several times over, was pasted together. Real
#: outcomes may well repeat in a shorter pattern.
MIN_PASTED_ROWS = 8


class TrialRow(NamedTuple):
    trial: Trial
    other_cells: tuple[str, ...]  # Those of the columns that ``trial`` does not hold.
    is_named: bool  # Whether a cell, such as a trial's number, says which trial this is.


class RepeatFilter:
    """Drops each row that is equal in all cells to an earlier one, of any file.

    Separate trials often have the same success or count, so such a row is dropped only if it names
    its trial, or is part of a repeated file or block.
    """

    def __init__(self) -> None:
        self._rows: set[TrialRow] = set()
        self._files: list[Sequence[TrialRow]] = []

    def distinct(self, path: Path, rows: Sequence[TrialRow], notes: list[str]) -> list[Trial]:
        """The trials of a file that are new. What is dropped is mentioned in ``notes``."""
        block = _shortest_block(rows)
        tallies = _tally_metrics(rows)
        trials, kept_repeats = [], 0
        known = max((_shared_start(block, earlier) for earlier in self._files), default=0)
        for row in islice(block, known, None):
            if row not in self._rows:
                self._rows.add(row)
                trials.append(row.trial)
            elif not row.is_named and (row.trial.metric in tallies or _often_ties(row.trial)):
                kept_repeats += 1
                trials.append(row.trial)
        self._files.append(block)
        if dropped := len(rows) - len(trials):
            notes.append(
                f"{path}: {dropped} repeated rows count once. If they are separate trials, "
                "number them in a column named trial"
            )
        if kept_repeats:
            notes.append(
                f"{path}: {kept_repeats} rows equal an earlier one, and count as separate trials. "
                "To have copies left out, number the trials in a column named trial"
            )
        return trials


def _shared_start(one: Sequence[TrialRow], other: Sequence[TrialRow]) -> int:
    """The length of the shorter, if the longer is that with rows added, like a later export."""
    length = min(len(one), len(other))
    is_telling = length >= MIN_PASTED_ROWS or len(one) == len(other)
    return length if is_telling and all(map(eq, one, other)) else 0


def _often_ties(trial: Trial) -> bool:
    """A rate of a few attempts does, and so does one side's value with no other beside it."""
    return trial.attempts > 1 or (trial.sim is None and bool(trial.policy_id))


def _shortest_block(rows: Sequence[TrialRow]) -> Sequence[TrialRow]:
    """The block of which ``rows`` is several copies, or else ``rows`` itself."""
    for length in range(1, len(rows) // 2 + 1):
        if len(rows) % length == 0 and all(map(eq, rows, islice(rows, length, None))):
            return rows[:length] if length >= MIN_PASTED_ROWS else rows
    return rows


def _tally_metrics(rows: Sequence[TrialRow]) -> set[str]:
    """The metrics that look like a success or a count: whole numbers with a 0, or only ones."""
    values = defaultdict[str, set[float]](set)
    for trial, _, _ in rows:
        values[trial.metric].update(value for value in (trial.sim, trial.real) if value is not None)
    return {
        metric
        for metric, seen in values.items()
        if seen == {1.0} or (0.0 in seen and all(value.is_integer() for value in seen))
    }
