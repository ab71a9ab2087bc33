"""Requests and job results as the JSON texts that a replay's frames hold."""

import json
from dataclasses import asdict
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.base import BlindSpot
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.learner import BaselineFitted
from gap_monitor.checks.results import (
    ChangeExplained,
    CommandsExplained,
    Diagnosis,
    EpisodePlayed,
    SensorReport,
    StandingGapsFound,
    SwarmCompared,
)
from gap_monitor.checks.worker import WorkerCondition, WorkerStatus
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import (
    AcceptGaps,
    Acknowledge,
    EndEpisode,
    Pause,
    Relearn,
    Request,
    RestoreAlerts,
    Resume,
    SetDegraded,
    StartEpisode,
)
from gap_monitor.utils.json_types import JsonObject

#: A request is stored as ``[action, value]``: the value is its one field, or null if it has none.
_REQUEST_TYPES: dict[str, type[Request]] = {
    "start": StartEpisode,
    "end": EndEpisode,
    "pause": Pause,
    "resume": Resume,
    "relearn": Relearn,
    "acknowledge": Acknowledge,
    "accept": AcceptGaps,
    "restore": RestoreAlerts,
    "spare": SetDegraded,
}
_ACTIONS = {request_type: action for action, request_type in _REQUEST_TYPES.items()}


def encode_request(request: Request) -> str:
    return json.dumps([_ACTIONS[type(request)], next(iter(asdict(request).values()), None)])


def decode_request(text: str) -> Request:
    """The inverse of ``encode_request``. Raises ValueError, TypeError or KeyError on bad text."""
    action, value = json.loads(text)
    request_type = _REQUEST_TYPES[action]
    fields = dict.fromkeys(request_type.__dataclass_fields__, value)
    return TypeAdapter(request_type).validate_python(fields)


class _StoredBaseline(BaseModel):
    kind: Literal["learn"] = "learn"
    healthy: Baseline | None


class _StoredGaps(BaseModel):
    kind: Literal["audit"] = "audit"
    causes: tuple[Diagnosis, ...]
    is_before_fall: bool = False


class _StoredExplanation(BaseModel):
    kind: Literal["explain"] = "explain"
    alert: int
    causes: tuple[Diagnosis, ...]


class _StoredMistake(BaseModel):
    kind: Literal["contract"] = "contract"
    finding: Finding | None


class _StoredReport(BaseModel):
    kind: Literal["perception"] = "perception"
    topic: str
    findings: tuple[Finding, ...]
    summary: JsonObject
    ready: bool
    healthy: JsonObject | None = None
    untested: tuple[str, ...] = ()
    blind_spots: tuple[BlindSpot, ...] = ()
    generation: int | None = None


class _StoredEpisode(BaseModel):
    kind: Literal["episode"] = "episode"
    played: EpisodePlayed


class _StoredSwarm(BaseModel):
    kind: Literal["swarm"] = "swarm"
    compared: SwarmCompared


class _StoredWorker(BaseModel):
    kind: Literal["worker"] = "worker"
    condition: WorkerCondition


_Stored = (
    _StoredBaseline
    | _StoredGaps
    | _StoredExplanation
    | _StoredMistake
    | _StoredReport
    | _StoredEpisode
    | _StoredSwarm
    | _StoredWorker
)
_STORED: TypeAdapter[_Stored] = TypeAdapter(Annotated[_Stored, Field(discriminator="kind")])


def encode_result(result: JobResult) -> str:
    stored: _Stored
    match result:
        case BaselineFitted(baseline):
            stored = _StoredBaseline(healthy=baseline)
        case StandingGapsFound(gaps, is_before_fall):
            stored = _StoredGaps(causes=gaps, is_before_fall=is_before_fall)
        case ChangeExplained(alert_id, diagnoses):
            stored = _StoredExplanation(alert=alert_id, causes=diagnoses)
        case CommandsExplained(finding):
            stored = _StoredMistake(finding=finding)
        case SensorReport():
            stored = _StoredReport(
                topic=result.topic,
                findings=result.findings,
                summary=result.summary,
                ready=result.ready,
                healthy=result.baseline,
                untested=result.untested,
                blind_spots=result.blind_spots,
                generation=result.generation,
            )
        case EpisodePlayed():
            stored = _StoredEpisode(played=result)
        case SwarmCompared():
            stored = _StoredSwarm(compared=result)
        case WorkerStatus(condition):
            stored = _StoredWorker(condition=condition)
        case _:
            raise TypeError(f"{type(result).__name__} has no stored form")
    # pydantic's own JSON encoder would write an interval's infinite bound as null.
    return json.dumps(stored.model_dump(by_alias=True))


def decode_result(text: str) -> JobResult:
    """The inverse of ``encode_result``. Raises ValueError on bad text."""
    stored = _STORED.validate_python(json.loads(text))
    if isinstance(stored, _StoredBaseline):
        return BaselineFitted(stored.healthy)
    if isinstance(stored, _StoredGaps):
        return StandingGapsFound(stored.causes, stored.is_before_fall)
    if isinstance(stored, _StoredExplanation):
        return ChangeExplained(stored.alert, stored.causes)
    if isinstance(stored, _StoredMistake):
        return CommandsExplained(stored.finding)
    if isinstance(stored, _StoredEpisode):
        return stored.played
    if isinstance(stored, _StoredSwarm):
        return stored.compared
    if isinstance(stored, _StoredWorker):
        return WorkerStatus(stored.condition)
    return SensorReport(
        topic=stored.topic,
        findings=stored.findings,
        summary=stored.summary,
        ready=stored.ready,
        baseline=stored.healthy,
        untested=stored.untested,
        blind_spots=stored.blind_spots,
        generation=stored.generation,
    )
