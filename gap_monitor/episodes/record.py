"""The record of one episode. ``docs/formats.md`` and ``msg/EpisodeRecord.msg`` have its fields."""

from dataclasses import asdict, dataclass, field

from gap_monitor.twin.parameters.running import RunningParameter
from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.json_types import JsonObject

RECORD_FORMAT = "gap_monitor.record"
RECORD_VERSION = 1


class EndedBy(StrEnum):
    """What ended an episode."""

    TIME = "time"
    RULE = "rule"
    REQUEST = "request"
    MODE = "mode"
    INTERRUPTION = "interruption"  # The data was interrupted, or the node was overloaded.
    STOP = "stop"  # The monitor was stopped.

    @property
    def ran_its_course(self) -> bool:
        """Whether the episode ended normally, so that an unfinished task counts as failed."""
        return self in (EndedBy.TIME, EndedBy.RULE, EndedBy.REQUEST)


@dataclass(frozen=True, kw_only=True)
class PairedMetric:
    sim: float | None  # None if the shadow twin could not give it.
    real: float
    gap: float | None  # Real minus sim.
    unit: str
    better: str  # ``more`` or ``less``.


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What a result was computed from."""

    robot_id: str
    policy_id: str
    simulator: str
    calibration: JsonObject  # The values that the twins take from the config.
    config_hash: str
    model_hash: str
    calibration_hash: str
    policy_hash: str
    metric_hash: str


@dataclass(frozen=True, kw_only=True)
class Record:
    case_id: str
    start: float  # s from the first state sample, as are ``end`` and ``alert_starts``.
    end: float
    stamp: int  # ns: the start on the robot's clock.
    ended_by: EndedBy
    shadow: str  # What drove the shadow twin: ``policy`` or ``commands``.
    shadow_error: str
    metrics: dict[str, PairedMetric]
    failure_label: str
    alerts: list[int]  # The ids of the alerts that were open during the episode.
    alert_starts: list[float]
    alert_causes: list[str]
    notes: list[str]
    start_state: dict[str, float]
    parameters: list[RunningParameter] = field(default_factory=list)  # At the episode's end.
    replay_uri: str = ""
    panel_hash: str
    provenance: Provenance
    run_id: str = ""  # The run id of the recorder that stored this record.
    log_id: str = ""  # The hash of the log that was replayed; empty for a live run.

    def to_json(self) -> JsonObject:
        """The record as JSON, with the fields of ``provenance`` moved to the top level."""
        content = {"format": RECORD_FORMAT, "version": RECORD_VERSION, **asdict(self)}
        content["ended_by"] = self.ended_by.value
        content |= content.pop("provenance")
        for optional in ("run_id", "log_id"):
            if value := content.pop(optional):
                content[optional] = value
        return content
