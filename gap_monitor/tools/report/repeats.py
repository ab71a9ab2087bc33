"""Finding the rows of CSV files that repeat a trial, such as rows that were pasted twice."""

from collections import Counter, defaultdict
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
    is_dated: bool


class RepeatFilter:
    """Drops each row that is equal in all cells to an earlier one, of any file.

    Separate trials often have the same success, count or rate, so ``_is_separate`` keeps some such
    rows. It never keeps those of a repeated file or block.
    """

    def __init__(self) -> None:
        self._most = Counter[TrialRow]()  # How often any one file has had each row.
        self._files: list[Sequence[TrialRow]] = []

    def distinct(self, path: Path, rows: Sequence[TrialRow], notes: list[str]) -> list[Trial]:
        """The trials of a file that are new. What is dropped is mentioned in ``notes``."""
        block = _shortest_block(rows)
        tallies, counts = _tally_metrics(rows), Counter[TrialRow]()
        trials, kept_repeats = [], 0
        known = max((_shared_start(block, earlier) for earlier in self._files), default=0)
        for position, row in enumerate(block):
            counts[row] = count = counts.get(row, 0) + 1
            elsewhere = self._most.get(row, 0)
            if position < known:
                continue
            if count == 1 and not elsewhere:
                trials.append(row.trial)
            elif _is_separate(row, row.trial.metric in tallies, is_surplus=count > elsewhere):
                kept_repeats += 1
                trials.append(row.trial)
        self._files.append(block)
        self._most = self._most | counts if self._most else counts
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


def _is_separate(row: TrialRow, is_tally: bool, *, is_surplus: bool) -> bool:
    """Whether a row that equals an earlier one is another trial.

    It ``is_surplus`` if its file has it more often than any earlier file, which it may overlap.
    """
    if row.is_named:
        return False
    if is_tally:
        return is_surplus or not row.is_dated
    # A rate of a few attempts often ties, and so does a policy's value with no sim value beside it.
    trial = row.trial
    return is_surplus and (trial.attempts > 1 or (trial.sim is None and bool(trial.policy_id)))


def _shortest_block(rows: Sequence[TrialRow]) -> Sequence[TrialRow]:
    """The block of which ``rows`` is several copies, or else ``rows`` itself."""
    for length in range(1, len(rows) // 2 + 1):
        if len(rows) % length == 0 and all(map(eq, rows, islice(rows, length, None))):
            return rows[:length] if length >= MIN_PASTED_ROWS else rows
    return rows


def _tally_metrics(rows: Sequence[TrialRow]) -> set[str]:
    """The metrics that look like a success or a count: whole numbers with a 0, or only ones."""
    values = defaultdict[str, set[float]](set)
    for trial, *_ in rows:
        values[trial.metric].update(value for value in (trial.sim, trial.real) if value is not None)
    return {
        metric
        for metric, seen in values.items()
        if seen == {1.0} or (0.0 in seen and all(value.is_integer() for value in seen))
    }
