"""A monitor whose frames and records go to an output folder."""

import json
import math
import secrets
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

from gap_monitor.alerts.alert import Alert, Kind, Level
from gap_monitor.checks.dynamics.baseline_file import baseline_id, behavior_id
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.monitor import Monitor, Tick
from gap_monitor.recording.alert_log import date_of
from gap_monitor.recording.alert_queue import AlertQueue
from gap_monitor.recording.disk_queue import DiskQueue
from gap_monitor.recording.lead_in import LeadIn
from gap_monitor.recording.record_queue import RecordQueue
from gap_monitor.recording.records_file import RECORDS_NAME
from gap_monitor.recording.replay_file import (
    FRAMES_TOPIC,
    ReplayMessage,
    ReplayWriter,
    frame_message,
    sighting_messages,
)
from gap_monitor.recording.replay_series import ReplaySeries
from gap_monitor.recording.sightings import SIGHTINGS_TOPIC
from gap_monitor.recording.store import Store
from gap_monitor.recording.viewer_topics import (
    ViewerTopics,
    agent_messages,
    alert_message,
    score_message,
)
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import MILLISECOND, SECOND, nanoseconds
from gap_monitor.twin.residuals import OBSERVED, PREDICTED, RESIDUAL
from gap_monitor.utils.state import dump_state
from gap_monitor.version import __version__

#: ns between attempts to write to a disk that has failed.
RETRY_PERIOD = 5 * SECOND
#: Period in ns at which the replay is flushed. A crash loses at most this much of it.
FLUSH_PERIOD = SECOND // 2
#: While no episode is open, as when the robot stays off, a replay is closed once it is
#: ``MAX_IDLE_TIME`` ns old or fills ``MAX_IDLE_SHARE`` of the disk limit, so that it can be pruned.
MAX_IDLE_TIME = 600 * SECOND
MAX_IDLE_SHARE = 0.1
#: Once a replay fills this fraction of the disk limit, messages of the ``episodes.record`` topics
#: are no longer written to it.
MAX_LISTED_SHARE = 0.5
#: Minimum time in ns between the observed and predicted states that are written for viewers. It is
#: just under 40 ms, so that every other tick at 50 Hz is written despite jitter.
VIEW_PERIOD = 38 * MILLISECOND
#: The same for the other agents.
AGENTS_PERIOD = 190 * MILLISECOND
#: A replay has the rest of the config, so that ``view`` can draw the robot.
_NOT_OF_THE_BODY: Any = {
    **dict.fromkeys(("policy", "observation", "goal", "modes", "episodes"), True),
    **dict.fromkeys(("perception", "calibration", "csv", "lerobot"), True),
    "agents": {"table"},
}


def new_run_id() -> str:
    """A unique id for a run, which sorts by time and is safe as a file name."""
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"


class Recorder:
    """Steps a monitor, and writes its frames to replays, and its records and alerts to files.

    There is one replay for each episode, running up to the start of the next. A failing disk never
    stops the monitor: the failure becomes an alert, records wait in memory, and writing is tried
    again every few seconds. Times are in ns, on the same clock as ``Frame.time``.

    Writes go through ``disk``, which by default runs them at once. ``spare`` is as for ``Store``.
    """

    def __init__(
        self,
        monitor: Monitor,
        folder: Path,
        *,
        run_id: str = "",
        records_name: str = RECORDS_NAME,
        spare: Iterable[Path] = (),
        disk: DiskQueue | None = None,
    ) -> None:
        self.monitor = monitor
        self.run_id = run_id or new_run_id()
        robot_id, settings = monitor.config.name, monitor.config.episodes
        self.store = Store(
            folder, settings.disk_limit, records_name, robot_id=robot_id, spare=spare
        )
        self.store.check()
        self.store.recover()
        self._disk = disk or DiskQueue(folder)
        self._replays = ReplaySeries(self.store, self._disk)
        self._records = RecordQueue(self.store, self._disk)
        self._alerts = AlertQueue(self.store, self._disk, self.run_id, robot_id)
        self._about = {
            "engine": __version__,
            "unit": robot_id,
            "config_hash": monitor.episodes.provenance.config_hash,
            "baseline": baseline_id(monitor.check(DynamicsCheck).baseline),
            "robot": monitor.config.model_dump_json(exclude_unset=True, exclude=_NOT_OF_THE_BODY),
        }
        if monitor.behavior:
            self._about["behavior"] = behavior_id(monitor.behavior.state.baseline)
        self._viewer_topics = ViewerTopics(monitor.layout)
        self._lead_in = LeadIn(nanoseconds(settings.lead_in))
        self._time = self._epoch = self._flushed_at = self._viewed_at = self._agents_viewed_at = 0
        self._retry_due = 0
        self._newest_alert_id = 0
        self._files_opened = 0
        # The state of the current replay file.
        self._opened_at = 0
        self._episode_has_ended = self._has_lead_in = False

    @property
    def error(self) -> str:
        """Why writing fails, while it does."""
        error = self._disk.error or self._replays.error
        if error and self._records.lost:
            return f"{error}; {self._records.lost} records were published but are not saved"
        if error and self._alerts.lost:
            return f"{error}; {self._alerts.lost} lines of {self.store.alerts.name} are not saved"
        return error

    def step(self, frame: Frame) -> Tick:
        """Run the monitor on a frame.

        The result has the records that have reached the disk since the last step. While the disk
        fails, it has them without that wait.
        """
        self._time, self._epoch = frame.time, frame.stamp - frame.time
        is_retry_due = self._retry_if_due()
        # A monitor that was resumed from a replay's snapshot may start with open alerts.
        inherited = [] if self._files_opened else self.monitor.alerts.open
        carried_over: list[Alert] = []
        if self._needs_new_replay(frame, is_retry_due=is_retry_due):
            self._open_replay()
            # A replay with an alert is kept longer, which a gap that lasts for months is not worth.
            alerts = self.monitor.alerts.open
            carried_over = [
                a for a in alerts if a.kind is not Kind.STANDING or a.level is Level.ERROR
            ]
        if not frame.disk_error and (error := self.error):
            frame = replace(frame, disk_error=error)
        tick = self.monitor.step(frame)
        newest_id = max((alert.id for alert in tick.alerts), default=0)
        if newest_id > self._newest_alert_id:
            self._newest_alert_id = newest_id
            self._write_lead_in()
        for message in self._messages_of(tick, carried_over):
            self._lead_in.add(message)
            self._replays.add(message)
        for alert in (*inherited, *tick.alerts):
            self._alerts.add(alert, self._time_of(frame), frame.stamp, self._replay_uri)
        self._store_records(tick.records)
        records = self._records.take_publishable()
        return tick._replace(records=records) if records or tick.records else tick

    def _time_of(self, frame: Frame) -> datetime:
        """The time under which a frame's alerts are listed."""
        return date_of(frame.stamp)

    @property
    def _replay_uri(self) -> str:
        return path.as_uri() if (path := self._replays.path) else ""

    def _messages_of(self, tick: Tick, carried_over: list[Alert]) -> list[ReplayMessage]:
        frame = tick.frame
        messages = [*sighting_messages(frame), frame_message(frame)]
        messages += [alert_message(frame, alert) for alert in carried_over + tick.alerts]
        if frame.time - self._viewed_at < VIEW_PERIOD or self.monitor.gate.is_degraded:
            return messages
        rows = {}
        if tick.prediction:
            comparison = tick.prediction.comparison
            rows = {"observed": comparison[OBSERVED], "predicted": comparison[PREDICTED]}
            rows["residual"] = comparison[RESIDUAL]
            if not math.isnan(score := self.monitor.check(DynamicsCheck).score):
                messages.append(score_message(frame, score))
        elif frame.has_state and not self.monitor.config.command:
            rows = {"observed": self.monitor.buffers.readings}
        for side, row in rows.items():
            self._viewed_at = frame.time
            messages += self._viewer_topics.messages(side, frame, row)
        if (
            rows
            and self.monitor.config.agents
            and frame.time - self._agents_viewed_at >= AGENTS_PERIOD
        ):
            self._agents_viewed_at = frame.time
            messages += agent_messages(self.monitor, frame)
        return messages

    def add(self, topic: str, type_name: str, raw: bytes) -> None:
        """Record a serialized message from one of the config's ``episodes.record`` topics."""
        if not self._files_opened:  # Before the first frame, there is no time to stamp it with.
            return
        message = ReplayMessage(topic, type_name, self._time, raw)
        self._lead_in.add(message)
        if self._replays.size < MAX_LISTED_SHARE * self.store.max_bytes:
            self._replays.add(message)

    def flush(self) -> None:
        """Flush the replay file if ``FLUSH_PERIOD`` has passed. Call this after publishing."""
        self._disk.watch()
        if self._time - self._flushed_at >= FLUSH_PERIOD:
            self._flushed_at = self._time
            self._replays.flush()

    def finish(self) -> list[Record]:
        """End the open episode, close the files, and return the last records."""
        self._store_records(self.monitor.finish())
        self._disk.retry()
        self._replays.stop()
        self._disk.close()
        return self._records.take_publishable()

    def _retry_if_due(self) -> bool:
        """Repeat the failed writes every ``RETRY_PERIOD``. Returns whether this was such a time."""
        if not self.error:
            self._retry_due = self._time + RETRY_PERIOD
        if self._time < self._retry_due:
            return False
        self._retry_due = self._time + RETRY_PERIOD
        self._disk.retry()
        return True

    def _write_lead_in(self) -> None:
        """At a replay's first alert, write the buffered messages from before the file was opened.

        Frames are left out, because a frame must not precede the file's snapshot.
        """
        if not self._has_lead_in:
            self._has_lead_in = True
            for message in self._lead_in:
                if message.time < self._opened_at and message.topic not in (
                    FRAMES_TOPIC,
                    SIGHTINGS_TOPIC,
                ):
                    self._replays.add(message)

    def _needs_new_replay(self, frame: Frame, *, is_retry_due: bool) -> bool:
        if self._replays.path is None:
            return is_retry_due or not self._replays.error
        if self.monitor.episodes.is_open:
            return False
        is_old = frame.time - self._opened_at >= MAX_IDLE_TIME
        if is_old or self._replays.size > MAX_IDLE_SHARE * self.store.max_bytes:
            return True
        return self._episode_has_ended and frame.has_state

    def _open_replay(self) -> None:
        self._opened_at = self._time
        self._episode_has_ended = self._has_lead_in = False
        if not self._files_opened:  # An empty file tells a quiet run from one that lists nothing.
            self._disk.keep_trying("new alerts file", partial(self.store.append_alerts, ()))
        self._files_opened += 1
        path = self.store.replays / f"{self.run_id}-{self._files_opened:05d}.mcap"
        snapshot = json.dumps(dump_state(self.monitor.state))
        open_writer = partial(
            self._new_writer, path, path.stem, {"snapshot": snapshot}, self._epoch
        )
        self._replays.start(path, open_writer, len(snapshot))

    def _new_writer(
        self, path: Path, replay_id: str, attachments: dict[str, str], epoch: int, follows: str = ""
    ) -> ReplayWriter:
        """Open a replay file. This runs in the disk queue, so it reads nothing that changes."""
        monitor, about = self.monitor, self._about | {"id": replay_id, "follows": follows}
        if monitor.robot.description:
            attachments = attachments | {"model": monitor.robot.description}
        return ReplayWriter(path, monitor.config, monitor.layout, about, attachments, epoch)

    def _store_records(self, records: list[Record]) -> None:
        """Have the records saved, with this run's id and the current replay's URI added."""
        for record in records:
            self._records.add(replace(record, run_id=self.run_id, replay_uri=self._replay_uri))
            self._episode_has_ended = True
