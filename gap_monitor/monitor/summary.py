"""The result of a whole run, which ``replay`` and ``demo`` print."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.base import Untestable
from gap_monitor.checks.policy.comparison import CommandErrors
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.channels import ChannelErrors
from gap_monitor.monitor.timeline import Timeline
from gap_monitor.twin.parameters.running import RunningParameter
from gap_monitor.utils.json_types import JsonObject

if TYPE_CHECKING:
    from gap_monitor.twin.agents.forecasts import ForecastErrors


@dataclass(frozen=True, kw_only=True)
class LogDetails:
    """The parts of a run's summary that exist only when the run replayed a log."""

    path: str
    notes: list[str]
    perception: dict[str, JsonObject]  # Each range sensor's and camera's summary, by topic.
    policy: CommandErrors | None
    agents: "ForecastErrors | None" = None


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    ticks: int
    horizon: float  # s
    channels: dict[str, ChannelErrors]
    alerts: list[Alert]
    not_testable: list[Untestable]
    episodes: list[Record]
    parameters: list[RunningParameter] = field(default_factory=list)  # At the end of the run.
    timeline: Timeline = field(default_factory=Timeline)
    log: LogDetails | None = None

    def to_json(self) -> JsonObject:
        """The summary in the JSON format that ``docs/formats.md`` describes."""
        content = {
            "ticks": self.ticks,
            "horizon": self.horizon,
            "channels": {name: errors.to_json() for name, errors in self.channels.items()},
            "alerts": [alert.to_json() for alert in self.alerts],
            **self.timeline.to_json(),
            "parameters": [asdict(parameter) for parameter in self.parameters],
            "not_testable": [asdict(cause) for cause in self.not_testable],
            "episodes": [record.to_json() for record in self.episodes],
        }
        if self.log:
            content["perception"] = self.log.perception
            content["policy"] = self.log.policy.to_json() if self.log.policy else None
            if self.log.agents:
                content["agents"] = asdict(self.log.agents)
            content["log"], content["notes"] = self.log.path, self.log.notes
        return content


def final_alerts(events: Iterable[Alert]) -> list[Alert]:
    """The last published version of each alert, in the order in which the alerts were raised."""
    by_id = {alert.id: alert for alert in events}
    return [by_id[alert_id] for alert_id in sorted(by_id)]
