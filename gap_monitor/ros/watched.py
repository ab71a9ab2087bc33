"""What one running monitor has published, as ``watch`` and the console keep it."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from gap_monitor.alerts.alert import Alert
from gap_monitor.msg import EpisodeRecord, GapAlert
from gap_monitor.ros import convert

#: s without diagnostics, which come every second, after which a monitor counts as silent.
SILENCE_TIMEOUT = 3.0
#: These bound the memory of a viewer that is left open. Open alerts are always kept.
ALERTS_KEPT = 500
RECORDS_KEPT = 50
#: The states that a viewer adds to the monitor's own.
CONNECTING, SILENT = "connecting", "silent"


class TaskStatus(NamedTuple):
    """One of a monitor's entries on ``/diagnostics``."""

    level: int  # As in ``diagnostic_msgs/DiagnosticStatus``.
    message: str
    values: dict[str, str]


@dataclass
class WatchedMonitor:
    robot_id: str = ""  # The unit's name.
    statuses: dict[str, TaskStatus] = field(default_factory=dict)  # By task, such as ``twin``.
    heard_at: float = field(default_factory=time.monotonic)
    #: The last version of each alert, by its run's id and its own, in the order of arrival.
    history: dict[tuple[str, int], Alert] = field(default_factory=dict)
    records: deque[EpisodeRecord] = field(default_factory=lambda: deque(maxlen=RECORDS_KEPT))
    #: By run id: the monitor's ``time`` when it was first heard. What is older was missed.
    joined_at: dict[str, float] = field(default_factory=dict)
    #: By run id: the Unix time, on this computer's clock, at which the monitor's ``time`` was 0.
    started_at: dict[str, float] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, str]:
        """Those of the summary. Empty until the monitor has been heard."""
        return self.statuses["summary"].values if "summary" in self.statuses else {}

    @property
    def summary(self) -> str:
        """The summary's message, without the state that it starts with."""
        return self.statuses["summary"].message.partition(": ")[2] if self.values else ""

    @property
    def run_id(self) -> str:
        return self.values.get("run_id", "")

    @property
    def time(self) -> float:
        """The monitor's time when it was last heard, in s since its first state sample."""
        return float(self.values.get("time", 0))

    @property
    def seconds_unheard(self) -> float:
        return time.monotonic() - self.heard_at

    @property
    def is_silent(self) -> bool:
        return self.seconds_unheard > SILENCE_TIMEOUT

    @property
    def state(self) -> str:
        return SILENT if self.is_silent else self.values.get("state", CONNECTING)

    @property
    def alerts(self) -> list[Alert]:
        """The open alerts, most urgent first. A restarted monitor reopens those that still hold."""
        of_run = (alert for (run_id, _), alert in self.history.items() if run_id == self.run_id)
        still_open = [alert for alert in of_run if alert.end is None]
        return sorted(still_open, key=lambda alert: alert.urgency, reverse=True)

    def on_alert(self, message: GapAlert) -> None:
        run_id = convert.by_key(message.details).get("run_id", self.run_id)
        self.history[run_id, message.id] = convert.alert_of(message)
        if len(self.history) > ALERTS_KEPT:
            over = (
                k for k, alert in self.history.items() if k[0] != run_id or alert.end is not None
            )
            if oldest := next(over, None):
                del self.history[oldest]

    def on_status(self, task: str, status: TaskStatus) -> None:
        self.statuses[task] = status
        if task == "summary":
            self.heard_at = time.monotonic()
            self.joined_at.setdefault(self.run_id, self.time)
            start = time.time() - self.time
            # Each message is a little late, so only a larger difference is that of the clocks.
            if abs(start - self.started_at.get(self.run_id, 0.0)) > SILENCE_TIMEOUT / 2:
                self.started_at[self.run_id] = start
