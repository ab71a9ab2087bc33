"""What ``stress`` finds. Its JSON is documented in docs/formats.md."""

from dataclasses import asdict, dataclass

from gap_monitor.tools.stress.changes import StressChange
from gap_monitor.utils.json_types import JsonObject


@dataclass(frozen=True)
class StressTrial:
    """The outcome of one run of the policy in the twin."""

    metrics: dict[str, float]
    failure: str  # How it failed; empty if it did not.

    def to_json(self) -> JsonObject:
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class StressMargin:
    """How much of one cause the policy survives. Sizes are in ``unit``, as in alerts."""

    cause: str
    where: str | None  # The place where the smallest change fails. None if no size fails anywhere.
    unit: str
    size: float | None  # The smallest change that makes the policy fail.
    #: A size that is sure to fail: ``SURE_FACTOR`` beyond one at which slightly different robots
    #: fail too.
    sure: float | None
    failure: str
    searched_to: float
    #: The real robot's gap of this cause that goes furthest in the searched direction.
    measured: float | None
    measured_at: str | None
    used: float | None  # ``measured`` as a share of the way from no change to ``size``.

    def to_json(self) -> JsonObject:
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class WorstEncounter:
    """The worst that one agent can do to the policy by one kind of approach."""

    agents: str  # ``people`` or ``vehicles``.
    approach: str
    angle: float  # Degrees from the robot's heading to the agent's course, anticlockwise.
    #: It heads for the point this many m ahead of where the robot would be after this many s.
    ahead: float
    time: float
    speed: float  # m/s
    parameters: dict[str, float]  # Of how it reacts, within their fitted ranges.
    #: m: the least while the robot moved. None if it never did, or the agent had no room to start.
    clearance: float | None
    failure: str


@dataclass(frozen=True, kw_only=True)
class StressResult:
    """The result of ``stress``.

    It has the trial ``changed`` if the user gave ``changes``, and otherwise the ``margins`` that a
    search found.
    """

    start: float  # The time in the log at which the trials start, in s.
    seconds: float  # The duration of each trial.
    rule: str  # What counts as a failure.
    unchanged: StressTrial
    changes: tuple[StressChange, ...] = ()
    changed: StressTrial | None = None
    margins: tuple[StressMargin, ...] = ()
    encounters: tuple[WorstEncounter, ...] = ()

    def to_json(self) -> JsonObject:
        changed = None
        if self.changed:
            changes = [change.to_json() for change in self.changes]
            changed = self.changed.to_json() | {"changes": changes}
        return {
            "start": self.start,
            "seconds": self.seconds,
            "rule": self.rule,
            "unchanged": self.unchanged.to_json(),
            "changed": changed,
            "margins": [margin.to_json() for margin in self.margins],
            "encounters": [asdict(encounter) for encounter in self.encounters],
        }
