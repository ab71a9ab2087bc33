"""What the diagnosis and the watch on sensors report from the background."""

from dataclasses import dataclass

from gap_monitor.alerts.finding import Finding
from gap_monitor.signals.frame import JobResult
from gap_monitor.utils.json_types import JsonObject


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """A cause that fits a window of the robot's data. Replays store these fields by name."""

    cause: str  # A key of ``alerts.causes.CAUSES``.
    where: str
    estimate: float | None  # In ``unit``, as are the ends of its interval, ``low`` and ``high``.
    low: float | None
    high: float | None
    unit: str  # Empty for a ratio.
    explained: float | None  # The share of the excess error, 0 to 1, that it accounts for.
    rivals: tuple[str, ...] = ()  # Other causes that fit equally well.
    key: str = ""  # Of the hypothesis that was fitted; empty if the cause was found without one.
    sizes: tuple[float, ...] = ()  # That hypothesis's parameters.
    looks: int = 1  # The windows that the estimate is a mean of.


@dataclass(frozen=True)
class StandingGapsFound(JobResult):
    """How the robot differs from the model as trained. It replaces the gaps known so far."""

    gaps: tuple[Diagnosis, ...]


@dataclass(frozen=True)
class ChangeExplained(JobResult):
    alert_id: int
    diagnoses: tuple[Diagnosis, ...]  # One; two if one is not enough; none if nothing fits.


@dataclass(frozen=True, kw_only=True)
class SensorReport(JobResult):
    """The newest judgement of one range sensor or camera."""

    topic: str
    findings: tuple[Finding, ...]
    summary: JsonObject  # Its entry under ``perception`` in the JSON of ``replay``.
    ready: bool  # Whether its baseline is learned, so that a change would show.
    baseline: JsonObject | None = None  # Once, when it is learned: its entry in a baseline file.
