"""Alerts on their way to ``alerts.jsonl``."""

from collections import deque
from datetime import datetime

from gap_monitor.alerts.alert import Alert
from gap_monitor.recording.alert_log import AlertEvent, happening
from gap_monitor.recording.disk_queue import DiskQueue
from gap_monitor.recording.record_queue import MAX_UNSAVED
from gap_monitor.recording.store import Store


class AlertQueue:
    """Keeps up to ``MAX_UNSAVED`` lines while the disk fails. No alert waits for its line."""

    def __init__(self, store: Store, disk: DiskQueue, run_id: str, robot_id: str) -> None:
        self._store, self._disk = store, disk
        self._run_id, self._robot_id = run_id, robot_id
        self._unsaved: deque[AlertEvent] = deque()  # Only ``_save`` removes any.
        self._open: dict[int, Alert] = {}  # By id.
        self.lost = 0  # How many lines found no room in memory, and so will never be saved.

    def add(self, alert: Alert, time: datetime, stamp: int, replay_uri: str) -> None:
        before = self._open.pop(alert.id, None)
        if alert.end is None:
            self._open[alert.id] = alert
        event = AlertEvent(
            alert=alert,
            event=happening(alert, before),
            time=time,
            stamp=stamp,
            run_id=self._run_id,
            robot_id=self._robot_id,
            replay_uri=replay_uri,
        )
        if len(self._unsaved) < MAX_UNSAVED:
            self._unsaved.append(event)
        else:
            self.lost += 1
        self._disk.keep_trying("alerts", self._save)

    def _save(self) -> None:
        if events := list(self._unsaved):
            self._store.append_alerts(events)
            for _ in events:
                self._unsaved.popleft()
