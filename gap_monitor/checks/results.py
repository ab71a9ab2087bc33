"""The results that the diagnosis jobs and the sensor watcher send back to the tick."""

from dataclasses import dataclass

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.base import BlindSpot
from gap_monitor.signals.frame import JobResult
from gap_monitor.utils.json_types import JsonObject


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """A cause that fits a window of the robot's data. Replays store these fields by name."""

    cause: str  # A key of ``alerts.causes.CAUSES``, or ``unknown``.
    where: str
    estimate: float | None  # In ``unit``, as are the ends of its interval, ``low`` and ``high``.
    low: float | None
    high: float | None
    unit: str  # Empty for a ratio.
    explained: float | None  # The share of the excess error, 0 to 1, that it accounts for.
    rivals: tuple[str, ...] = ()  # Other causes that fit equally well.
    #: The causes that the window does not rule out. An alert that names one of them keeps its name.
    possible: tuple[str, ...] = ()
    key: str = ""  # The fitted ``Hypothesis.key``; empty if no hypothesis was fitted.
    sizes: tuple[float, ...] = ()  # That hypothesis's parameters.
    gain: float = 0.0  # How strongly the window speaks for it; see ``naming.Evidence.gain``.
    is_known: bool = False  # Whether it is a standing gap that the unit had in its baseline.
    looks: int = 1  # How many windows of data the estimate is averaged over.

    @classmethod
    def unknown(cls, where: str, rivals: tuple[str, ...], possible: tuple[str, ...]) -> "Diagnosis":
        """The result when no cause has earned its name. ``rivals`` are those that came near."""
        return cls(
            cause="unknown",
            where=where,
            estimate=None,
            low=None,
            high=None,
            unit="",
            explained=None,
            rivals=rivals,
            possible=possible,
        )


@dataclass(frozen=True)
class StandingGapsFound(JobResult):
    """How the robot differs from the model as trained. It replaces the gaps known so far."""

    gaps: tuple[Diagnosis, ...]
    is_before_fall: bool = False  # Whether they were found in the data that led up to a fall.


@dataclass(frozen=True)
class ChangeExplained(JobResult):
    """The diagnosis of the change alert ``alert_id``."""

    alert_id: int
    diagnoses: tuple[Diagnosis, ...]  # One cause, two if one is not enough, or none if none fits.


@dataclass(frozen=True, kw_only=True)
class SensorReport(JobResult):
    """The newest judgement of one range sensor or camera."""

    topic: str
    findings: tuple[Finding, ...]
    summary: JsonObject  # Its entry under ``perception`` in the JSON of ``replay``.
    ready: bool  # Whether its baseline is learned, so that a change would show.
    baseline: JsonObject | None = None  # Its baseline-file entry, if that has changed.
    #: The rules whose faults were found earlier, and are neither found now nor shown to be gone.
    untested: tuple[str, ...] = ()
    blind_spots: tuple[BlindSpot, ...] = ()
    generation: int | None = None  # That of the ``WatchOrders``. Replays of format 1 have none.


@dataclass(frozen=True)
class CommandsExplained(JobResult):
    """The mistake with which the policy gives the commands that were sent; None if none does."""

    finding: Finding | None


@dataclass(frozen=True)
class EpisodePlayed(JobResult):
    """The shadow twin's run, under a camera policy, of the episode that began at ``start`` ns."""

    start: int
    #: Times in s from its start, each with the metrics until then. Empty if there is a ``problem``.
    moments: tuple[tuple[float, dict[str, float]], ...] = ()
    problem: str = ""

    def metrics_at(self, seconds: float) -> dict[str, float]:
        return dict(min(self.moments, key=lambda moment: abs(moment[0] - seconds))[1])


@dataclass(frozen=True)
class SwarmFigures:
    """Of the real swarm or of its twin, over one window."""

    spacing: float  # m: the least between any two units.
    nearest: tuple[str, str]  # Those two.
    formation_error: float | None  # m: the rms from their goals, less what all share.
    near_misses: int


@dataclass(frozen=True, kw_only=True)
class SwarmCompared(JobResult):
    start: int  # Of the window, in ns.
    real: SwarmFigures | None  # None if no peer was heard all through it.
    sim: SwarmFigures | None  # None if the twin cannot run.
    #: By unit, how far it is ahead of, left of and above its twin in m, less all units' median.
    deviations: dict[str, tuple[float, float, float]]
    delays: dict[str, float]  # s by peer.
    problem: str = ""  # Why the twin has failed.
