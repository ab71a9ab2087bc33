"""A monitor whose frames and records go to an output folder."""

import json
import secrets
from collections import deque
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.checks.dynamics.baseline_file import baseline_id
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.monitor import Monitor, Tick
from gap_monitor.recording.lead_in import LeadIn
from gap_monitor.recording.replay_file import (
    FRAMES_TOPIC,
    ReplayMessage,
    ReplayWriter,
    frame_message,
)
from gap_monitor.recording.store import RECORDS_NAME, Store
from gap_monitor.recording.viewer_topics import ViewerTopics, alert_message
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import MILLISECOND, SECOND, nanoseconds
from gap_monitor.twin.residuals import OBSERVED, PREDICTED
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
#: The most records that are kept in memory while the disk is failing.
MAX_UNSAVED = 10_000
#: Minimum time in ns between the observed and predicted states that are written for viewers. It is
#: just under 40 ms, so that every other tick at 50 Hz is written despite jitter.
VIEW_PERIOD = 38 * MILLISECOND


def new_run_id() -> str:
    """A unique id for a run, which sorts by time and is safe as a file name."""
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"


class Recorder:
    """Steps a monitor, and writes its frames to replays and its episode records to a file.

    There is one replay for each episode, running up to the start of the next. A failing disk never
    stops the monitor: the failure becomes an alert, records wait in memory, and writing is tried
    again every few seconds. Times are in ns, on the same clock as ``Frame.time``.
    """

    def __init__(
        self, monitor: Monitor, folder: Path, *, run_id: str = "", records_name: str = RECORDS_NAME
    ) -> None:
        self.monitor = monitor
        self.store = Store(folder, monitor.config.episodes.disk_limit, records_name)
        self.run_id = run_id or new_run_id()
        self.error = ""  # Why writing fails, while it does.
        self._about = {
            "engine": __version__,
            "config_hash": monitor.episodes.provenance.config_hash,
            "baseline": baseline_id(monitor.check(DynamicsCheck).baseline),
        }
        self._viewer_topics = ViewerTopics(monitor.layout)
        self._lead_in = LeadIn(nanoseconds(monitor.config.episodes.lead_in))
        self._unsaved: deque[Record] = deque(maxlen=MAX_UNSAVED)
        self._time = self._epoch = self._flushed_at = self._viewed_at = 0
        self._newest_alert_id = 0
        self._files_opened = 0
        # The state of the replay file that is open.
        self._writer: ReplayWriter | None = None
        self._opened_at = 0
        self._episode_has_ended = self._has_lead_in = False

    def step(self, frame: Frame) -> Tick:
        """Run the monitor on a frame. The records in the result are already on the disk."""
        self._time, self._epoch = frame.time, frame.stamp - frame.time
        carried_over: list[Alert] = []
        if self._needs_new_replay(frame):
            self._open_replay()
            carried_over = [a for a in self.monitor.alerts.open if a.kind is not Kind.STANDING]
        if self.error and not frame.disk_error:
            frame = replace(frame, disk_error=self.error)
        tick = self.monitor.step(frame)
        newest_id = max((alert.id for alert in tick.alerts), default=0)
        if newest_id > self._newest_alert_id:
            self._newest_alert_id = newest_id
            self._write_lead_in()
        for message in self._messages_of(tick, carried_over):
            self._lead_in.add(message)
            self._write(message)
        return tick._replace(records=self._store_records(tick.records)) if tick.records else tick

    def _messages_of(self, tick: Tick, carried_over: list[Alert]) -> list[ReplayMessage]:
        frame = tick.frame
        messages = [frame_message(frame)]
        messages += [alert_message(frame, alert) for alert in carried_over + tick.alerts]
        is_view_due = frame.time - self._viewed_at >= VIEW_PERIOD
        if tick.prediction and is_view_due and not self.monitor.gate.is_degraded:
            self._viewed_at, comparison = frame.time, tick.prediction.comparison
            messages += self._viewer_topics.messages("observed", frame, comparison[OBSERVED])
            messages += self._viewer_topics.messages("predicted", frame, comparison[PREDICTED])
        return messages

    def add(self, topic: str, type_name: str, raw: bytes) -> None:
        """Record a serialized message from one of the config's ``episodes.record`` topics."""
        if not self._files_opened:  # Before the first frame, there is no time to stamp it with.
            return
        message = ReplayMessage(topic, type_name, self._time, raw)
        self._lead_in.add(message)
        if self._writer and self._writer.size < MAX_LISTED_SHARE * self.store.max_bytes:
            self._write(message)

    def save(self) -> Path:
        """Write the last seconds to a file that is never pruned. Raises OSError."""
        if not any(self._lead_in):
            raise OSError("there is nothing to save: the robot has not spoken yet")
        path = self.store.folder / "saved" / f"{new_run_id()}.mcap"
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(self._new_writer(path, follows="", attachments={})) as writer:
            for message in self._lead_in:
                writer.write(message)
        return path

    def flush(self) -> None:
        """Flush the replay file if ``FLUSH_PERIOD`` has passed. Call this after publishing."""
        if self._writer and self._time - self._flushed_at >= FLUSH_PERIOD:
            self._flushed_at = self._time
            try:
                self._writer.flush()
            except OSError as error:
                self._fail(error)

    def finish(self) -> list[Record]:
        """End the open episode and close the files."""
        records = self._store_records(self.monitor.finish())
        try:
            self._close_replay()
            self._save_records()
        except OSError as error:
            self._fail(error)
        return records

    def _write_lead_in(self) -> None:
        """At a replay's first alert, write the buffered messages from before the file was opened.

        Frames are left out, because a frame must not precede the file's snapshot.
        """
        if not self._has_lead_in:
            self._has_lead_in = True
            for message in self._lead_in:
                if message.time < self._opened_at and message.topic != FRAMES_TOPIC:
                    self._write(message)

    def _write(self, message: ReplayMessage) -> None:
        try:
            if self._writer:
                self._writer.write(message)
        except OSError as error:
            self._fail(error)

    def _needs_new_replay(self, frame: Frame) -> bool:
        age = frame.time - self._opened_at
        if self._writer is None:
            return not self.error or age >= RETRY_PERIOD
        if self.monitor.episodes.is_open:
            return False
        if age >= MAX_IDLE_TIME or self._writer.size > MAX_IDLE_SHARE * self.store.max_bytes:
            return True
        return self._episode_has_ended and frame.has_state

    def _open_replay(self) -> None:
        follows = self._writer.path.stem if self._writer else ""
        self._opened_at = self._time
        self._episode_has_ended = self._has_lead_in = False
        self._files_opened += 1
        path = self.store.replays / f"{self.run_id}-{self._files_opened:05d}.mcap"
        try:
            self._close_replay()
            self.store.replays.mkdir(parents=True, exist_ok=True)
            self.store.prune()
            self._save_records()
            snapshot = json.dumps(dump_state(self.monitor.state))
            self._writer = self._new_writer(path, follows, {"snapshot": snapshot})
            self._writer.flush()
            self.error = ""
        except OSError as error:
            self._fail(error)
            with suppress(OSError):
                path.unlink()

    def _new_writer(self, path: Path, follows: str, attachments: dict[str, str]) -> ReplayWriter:
        monitor, about = self.monitor, self._about | {"id": path.stem, "follows": follows}
        if monitor.robot.description:
            attachments = attachments | {"model": monitor.robot.description}
        return ReplayWriter(path, monitor.config, monitor.layout, about, attachments, self._epoch)

    def _close_replay(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _store_records(self, records: list[Record]) -> list[Record]:
        """Save the records, and return them with this run's id and the open replay's URI added."""
        stored = []
        for record in records:
            replay_uri = self._writer.path.as_uri() if self._writer else ""
            stored.append(replace(record, run_id=self.run_id, replay_uri=replay_uri))
            self._episode_has_ended = True
            self._unsaved.append(stored[-1])
            try:
                self._save_records()
            except OSError as error:
                self._fail(error)
        return stored

    def _save_records(self) -> None:
        if self._unsaved:
            self.store.append(self._unsaved)
            self._unsaved.clear()

    def _fail(self, error: OSError) -> None:
        self.error = f"{error.strerror or error} in {self.store.folder}"
        if self._writer:
            self._opened_at = self._time  # The wait for the next attempt starts now.
        with suppress(OSError):
            self._close_replay()
