"""One metric's real results, as arrays with an entry for each episode."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gap_monitor.episodes.metric_table import BUILT_IN
from gap_monitor.tools.gate.sequences import UNBOUNDED, Interval
from gap_monitor.tools.report.batches import HAS_NUMBER, TIME, Numbering
from gap_monitor.tools.report.csv_file import MAX_TRIALS
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.tools.report.selection import with_hash
from gap_monitor.tools.report.trial_batch import TrialBatch
from gap_monitor.tools.report.trials import NUMBERED_EPISODE, UNNAMED_METRIC, Trial, common_unit
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: The columns of ``Outcomes.rows``. The first three are positions in its lists of names.
POLICY, UNIT, CASE, STAMP, REAL, SIM = range(6)
SUCCESS = "success"

_DIRECTIONS = {"more": "more", "higher": "more", "less": "less", "lower": "less"}
_SERIAL = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d+", re.IGNORECASE)


class Case(NamedTuple):
    """Episodes are compared only within one of these."""

    case_id: str  # Empty for episodes that are only numbered.
    metric_hash: str
    panel_hash: str


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    metric: str
    unit: str
    better: str  # ``more``, ``less``, or empty if nothing says.
    policies: list[str]
    units: list[str]
    cases: list[Case]
    #: (episodes, 6), oldest first. Those with no time are shuffled. A missing value is NaN.
    rows: Floats
    #: By policy, the further episodes behind those rows of a table that count only once.
    unlisted: Counter[str]
    notes: list[str]

    @property
    def more_is_better(self) -> bool:
        return self.better != "less"

    def of_policy(self, policy_id: str) -> Floats:
        """Its rows that have a real value."""
        number = self.policies.index(policy_id) if policy_id in self.policies else -1
        rows = self.rows[self.rows[:, POLICY] == number]
        return np.asarray(rows[~np.isnan(rows[:, REAL])])

    def episodes_of(self, policy_id: str) -> int:
        """How many have a real value."""
        return len(self.of_policy(policy_id)) + self.unlisted[policy_id]

    @property
    def by_age(self) -> list[str]:
        """The policies in the order of their first episodes, or else of the files."""
        numbers, stamps = self.rows[:, POLICY].astype(int), self.rows[:, STAMP]
        firsts = np.unique(numbers, return_index=True)[1]
        return [self.policies[number] for number in np.argsort(stamps[firsts], kind="stable")]

    @property
    def is_rate(self) -> bool:
        real = self.rows[:, REAL]
        if self.metric == UNNAMED_METRIC and (self.unit or not self.more_is_better):
            return False
        return is_rate_name(self.metric) and not ((real < 0) | (real > 1)).any()

    @property
    def bounds(self) -> Interval:
        """Of a success, a count or a score that ties, which may all be alike by chance.

        Any other metric counts as normal.
        """
        real = self.rows[~np.isnan(self.rows[:, REAL]), REAL]
        is_whole = bool((real == real.round()).all())
        if not is_whole and len(np.unique(real)) > len(real) / 2:
            return UNBOUNDED
        return Interval(
            float(real.min(initial=0)), float(real.max(initial=is_whole or self.is_rate))
        )

    def only(self, *policy_ids: str) -> "Outcomes":
        numbers = [n for n, policy_id in enumerate(self.policies) if policy_id in policy_ids]
        return replace(self, rows=self.rows[np.isin(self.rows[:, POLICY], numbers)])


def is_rate_name(metric: str) -> bool:
    return metric == UNNAMED_METRIC or SUCCESS in metric.casefold()


class _Reader:
    def __init__(self) -> None:
        self.policies, self.units, self.cases = (
            Numbering[str](),
            Numbering[str](),
            Numbering[Case](),
        )

    def of_table(self, trials: Sequence[Trial]) -> Floats:
        """A row with a rate of success and a number of trials stands for that many episodes."""
        rows = np.fromiter(map(self._row, trials), (float, SIM + 1), len(trials))
        counts, real = np.array([trial.attempts for trial in trials], int), rows[:, REAL]
        if not trials or not is_rate_name(trials[0].metric) or ((real < 0) | (real > 1)).any():
            return rows
        counts[np.isnan(real)] = 1
        if counts.sum() > MAX_TRIALS:
            raise InputError(f"the column trials adds up to over the limit of {MAX_TRIALS}")
        rows = np.repeat(rows, counts, axis=0)
        totals = np.repeat(counts, counts)
        ranks = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
        rows[totals > 1, REAL] = (ranks < (rows[:, REAL] * totals).round())[totals > 1]
        return rows

    def _row(self, trial: Trial) -> tuple[float | None, ...]:
        is_numbered = not trial.panel_hash and NUMBERED_EPISODE.search(trial.case_id)
        case = Case("" if is_numbered else trial.case_id, trial.metric_hash, trial.panel_hash)
        names = self.policies[trial.policy_id], self.units[trial.robot_id], self.cases[case]
        return *names, 0.0, trial.real, trial.sim

    def of_batch(self, batch: TrialBatch) -> Floats:
        rows = np.zeros((len(batch.rows), SIM + 1))
        rows[:, STAMP], rows[:, REAL], rows[:, SIM] = batch.column(TIME), batch.real, batch.sim
        for policy_id, is_of_it in batch.by_policy():
            rows[is_of_it, POLICY] = self.policies[policy_id]
        for robot_id, is_of_it in batch.by_unit():
            rows[is_of_it, UNIT] = self.units[robot_id]
        source = batch.origins.sources[batch.sources[0]]
        case_ids = np.array(batch.of_episodes.case_ids, object)[batch.rows]
        case_ids[(batch.column(HAS_NUMBER) > 0) & (not source.panel_hash)] = ""
        numbers = {
            case_id: self.cases[Case(case_id, source.metric_hash, source.panel_hash)]
            for case_id in dict.fromkeys(case_ids)
        }
        rows[:, CASE] = [numbers[case_id] for case_id in case_ids]
        return rows


def _direction(metric: str, words: set[str]) -> str:
    directions = {_DIRECTIONS.get(word) for word in words if word}
    if None in directions or len(directions) > 1:
        raise InputError(f"{metric!r}: better must be either more or less, not {sorted(words)}")
    if directions:
        return str(directions.pop())
    if built_in := BUILT_IN.get(metric.casefold()):
        return built_in.better
    return "more" if is_rate_name(metric) else ""


def _with_hashes(trials: list[Trial]) -> list[Trial]:
    """As in records, two policies of one name are told apart by their hashes."""
    names = Counter(name for name, _ in {(t.policy_id, t.policy_hash) for t in trials})
    return [
        t._replace(policy_id=with_hash(t.policy_id, t.policy_hash)) if names[t.policy_id] > 1 else t
        for t in trials
    ]


def _are_serial_numbers(cases: Sequence[Case]) -> bool:
    """Whether the ids differ only in a number or a UUID."""
    return len({_SERIAL.sub("#", case.case_id) for case in cases}) == 1 and bool(cases[0].case_id)


def _is_success(trials: Sequence[Trial]) -> bool:
    """Whether the rows that name no metric are successes, or rates of success."""
    unnamed = [trial for trial in trials if trial.metric == UNNAMED_METRIC]
    if any(trial.unit or _DIRECTIONS.get(trial.better) == "less" for trial in unnamed):
        return False
    values = [trial.real or 0.0 for trial in unnamed]
    return bool(values) and 0 <= min(values) <= max(values) <= 1


def metric_names(evidence: Evidence) -> list[str]:
    names = evidence.metric_names
    if _is_success(evidence.csv_trials):
        names = [SUCCESS if name == UNNAMED_METRIC else name for name in names]
    return list(dict.fromkeys(names))


def batches_of(evidence: Evidence, metric: str) -> Iterator[TrialBatch]:
    return (batch for batch in evidence.history.batches() if batch.metric.name == metric)


def outcomes_of(evidence: Evidence, metric: str) -> Outcomes:
    """Raises ``InputError`` if the metric comes in two units."""
    reader = _Reader()
    is_alias = metric == SUCCESS and _is_success(evidence.csv_trials)
    names = (metric, UNNAMED_METRIC) if is_alias else (metric,)
    trials = _with_hashes([trial for trial in evidence.csv_trials if trial.metric in names])
    parts, kinds = [reader.of_table(trials)], {(trial.unit, trial.better) for trial in trials}
    for batch in batches_of(evidence, metric):
        parts.append(reader.of_batch(batch))
        kinds.add((batch.metric.unit, batch.metric.better))
    unit, rows = "", np.concatenate(parts)
    for other, _ in sorted(kinds):
        unit = common_unit(metric, unit, other)
    # A table may be sorted by outcome, which would pair successes with successes.
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    rows = rows[np.argsort(rows[:, STAMP], kind="stable")]
    cases, notes, unlisted = list(reader.cases), [], Counter[str]()
    if len(parts[0]) == len(trials) and any(trial.attempts > 1 for trial in trials):
        notes.append("The column trials counts only for a success from 0 to 1, so each row is one")
        for trial in trials:
            unlisted[trial.policy_id] += (trial.attempts - 1) * (trial.real is not None)
    if len(cases) == len(rows) > 2 and _are_serial_numbers(cases):
        notes.append("No case was run twice, so the ids are taken for those of episodes")
        plain = Numbering[Case]()
        rows[:, CASE] = np.array([plain[c._replace(case_id="")] for c in cases])[
            rows[:, CASE].astype(int)
        ]
        cases = list(plain)
    return Outcomes(
        metric=metric,
        unit=unit,
        better=_direction(metric, {better for _, better in kinds}),
        policies=list(reader.policies),
        units=list(reader.units),
        cases=cases,
        rows=rows,
        unlisted=unlisted,
        notes=notes,
    )
