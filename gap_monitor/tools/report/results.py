"""A report's values. ``docs/formats.md`` describes their JSON, whose keys are the fields' names.

A gap is real minus sim, in the metric's unit. ``low`` and ``high`` are the ends of its 95%
interval unless a class says otherwise, and None where there is only one value to go by.
"""

from dataclasses import asdict, dataclass, replace
from enum import Enum, auto

import msgspec

from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.json_types import JsonObject


class GapDirection(StrEnum):
    NONE = "none"  # Every gap is negligible.
    ONE_SIDED = "one_sided"
    MIXED = "mixed"


class WarningKind(StrEnum):
    BOTH_FAIL = "both_fail"
    MEAN_HIDES_CASE = "mean_hides_case"
    METRIC_MISMATCH = "metric_mismatch"
    NO_SIM_VALUE = "no_sim_value"
    SETUP_MISMATCH = "setup_mismatch"
    SEVERAL_TWINS = "several_twins"


class Omission(Enum):
    """Why a real trial has no sim value to be compared with."""

    NO_SIM_VALUE = auto()
    OTHER_DEFINITION = auto()  # The joined results have another metric definition or panel.
    OTHER_SETUP = auto()  # The joined results have another policy or config, or several.


@dataclass(frozen=True)
class ReportWarning:
    kind: WarningKind
    metric: str  # Empty if it is about the whole report.
    cases: list[str]
    message: str

    def to_json(self) -> JsonObject:
        return asdict(self) | {"kind": self.kind.value}


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """The means over one policy's trials of one case."""

    case_id: str
    policy_id: str
    sim: float
    real: float
    gap: float
    low: float | None
    high: float | None
    trials: int
    priority: bool  # Whether the gap's size is beyond the metric's ``priority_gap``.
    failure_label: str
    replay_uri: str  # The replay of the trial with the largest gap; ``gone://`` if deleted.
    next_action: str  # Advice for the user; empty unless the case has priority.


@dataclass(frozen=True, kw_only=True)
class LabelResult:
    """A summary of the gaps of the cases that share one failure label."""

    cases: int
    mean_gap: float
    worst_gap: float
    worst_case: str


@dataclass(frozen=True)
class PlannedTrials:
    case_id: str
    policy_id: str
    trials: int


@dataclass(frozen=True, kw_only=True)
class PolicyRanking:
    """How well the simulator orders the policies on one case."""

    mmrv: float  # The mean maximum rank violation, in the metric's unit.
    pearson: float | None  # None if one side scores all policies alike.
    policies: int


@dataclass(frozen=True, kw_only=True)
class GapDrift:
    """The slope of a unit's gap over time, with its 99% interval."""

    per_day: float
    low: float
    high: float
    days: float  # From the first trial to the last.
    drifts: bool  # Whether it is clear, among this many units, and is not negligible.
    stray_stamps: int  # Trials that are left out, as their stamps lie far from all others.
    is_shared: bool = False  # Most of its siblings move the same way, as with the season.


@dataclass(frozen=True, kw_only=True)
class UnitGap:
    """The gap of one robot of a fleet."""

    trials: int
    mean_gap: float
    differs: bool | None  # Whether it is an outlier among the units; None if they are too few.
    drift: GapDrift | None


@dataclass(frozen=True)
class PolicyGap:
    cases: int
    mean_gap: float


@dataclass(frozen=True, kw_only=True)
class WearingPart:
    """A unit's parameter that drifts towards its limit. Values are in ``unit``."""

    robot_id: str
    name: str
    unit: str
    value: float  # On the day ``last_seen``.
    last_seen: str
    per_day: float
    limit: float
    days_left: float  # From that day. Negative if it has crossed.
    crosses: str  # The day, in ISO 8601.
    earliest: str  # The ends of that day's 95% interval.
    latest: str


@dataclass(frozen=True, kw_only=True)
class MetricResult:
    """The gaps of one metric, over the cases of one pool."""

    unit: str
    better: str
    metric_hash: str
    panel_hash: str
    mean_gap: float
    std_gap: float  # The population standard deviation of the cases' gaps.
    priority_gap: float  # The size beyond which a case's gap has priority.
    low: float | None
    high: float | None
    direction: GapDirection
    case_count: int
    cases: list[CaseResult]  # The largest gap first. Of a very long history, only the largest.
    labels: dict[str, LabelResult]
    next_trials: list[PlannedTrials]
    ranking: dict[str, PolicyRanking]  # By the id of each case that has several policies.
    units: dict[str, UnitGap]  # By robot id.
    policies: dict[str, PolicyGap]  # By policy id. Empty if there is only one.

    @property
    def has_several_policies(self) -> bool:
        return bool(self.policies)

    def to_json(self) -> JsonObject:
        content: JsonObject = msgspec.to_builtins(self)  # Many times as fast as ``asdict``.
        for optional in ("ranking", "units", "policies"):
            if not content[optional]:
                del content[optional]
        return content


@dataclass(frozen=True, kw_only=True)
class Report:
    alpha: float  # Standard deviations beyond which a gap has priority.
    metrics: dict[str, MetricResult]  # By the name of each pool; see ``pools.pool_trials``.
    warnings: list[ReportWarning]
    notes: list[str]
    wear: list[WearingPart]

    def restricted_to(self, metric: str) -> "Report":
        """A copy of the report without the results and the warnings of other metrics."""
        metrics = {
            name: result for name, result in self.metrics.items() if metric_of_pool(name) == metric
        }
        subjects = {"", metric, *metrics}
        warnings = [warning for warning in self.warnings if warning.metric in subjects]
        return replace(self, metrics=metrics, warnings=warnings)

    def to_json(self) -> JsonObject:
        return {
            "alpha": self.alpha,
            "metrics": {name: metric.to_json() for name, metric in self.metrics.items()},
            "warnings": [warning.to_json() for warning in self.warnings],
            "notes": self.notes,
            "wear": list(map(asdict, self.wear)),
        }


def metric_of_pool(pool_name: str) -> str:
    """The metric's name, without the hashes that a smaller pool has after it."""
    return pool_name.partition(" [")[0]
