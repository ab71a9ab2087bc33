"""A gate's values. ``docs/formats.md`` describes their JSON, whose keys are the fields' names."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.json_types import JsonObject


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INSUFFICIENT = "insufficient"

    @classmethod
    def of_all(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        given = set(verdicts)
        return next((each for each in (cls.FAIL, cls.INSUFFICIENT) if each in given), cls.PASS)


@dataclass(frozen=True, kw_only=True)
class PolicyTotals:
    episodes: int  # With a value of the metric.
    missing: int  # Without one.
    mean: float | None
    units: int
    cases: int


@dataclass(frozen=True, kw_only=True)
class LimitResult:
    """The candidate against one of the user's limits. An end that is unbounded is None."""

    name: str
    limit: float
    value: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    episodes: int | None = None  # Of a limit on a metric: those that have a value.


@dataclass(frozen=True, kw_only=True)
class GroupResult:
    """The difference in one case, or on one unit. The intervals of all hold together."""

    name: str
    pairs: int
    difference: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class NextTrials:
    policy_id: str
    robot_id: str  # Empty for any unit.
    case_id: str  # Empty for any case.
    trials: int


@dataclass(frozen=True, kw_only=True)
class GateResult:
    verdict: Verdict
    reasons: list[str]
    candidate: str
    against: str
    metric: str
    unit: str
    better: str  # ``more`` or ``less``.
    margin: float
    difference: float | None  # Candidate minus incumbent, in ``unit``. None with no pair.
    low: float | None
    high: float | None
    pairs: int
    policies: dict[str, PolicyTotals]
    by_case: list[GroupResult]  # The worst first. Empty if there is only one.
    by_unit: list[GroupResult]
    limits: list[LimitResult]
    next_trials: list[NextTrials]
    notes: list[str]

    def to_json(self) -> JsonObject:
        return asdict(self)
