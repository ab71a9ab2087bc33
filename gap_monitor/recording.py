"""A monitor whose frames and records go to an output folder."""

import json
import secrets
from collections import deque
from contextlib import closing, suppress
from datetime import datetime, timezone
from pathlib import Path

from gap_monitor.core.residuals import OBSERVED, PREDICTED
from gap_monitor.diagnosis import baseline
from gap_monitor.diagnosis.healthy import Healthy
from gap_monitor.episodes.lead_in import LeadIn
from gap_monitor.episodes.store import Store
from gap_monitor.episodes.tracker import Record
from gap_monitor.files import digest
from gap_monitor.logs.replay_file import TOPIC, Entry, ReplayWriter, frame_entry
from gap_monitor.logs.viewable import Viewable, alert_entry
from gap_monitor.monitor import Monitor, Tick
from gap_monitor.streams.frame import SECOND, Frame, nanoseconds
from gap_monitor.version import __version__

RETRY_PERIOD, FLUSH_PERIOD = 5 * SECOND, SECOND // 2
#: A replay with no episode, as of a robot that stays off, is closed after this long.
LONGEST_IDLE = 600 * SECOND
MAX_UNSAVED = 10_000
#: Between the observed and predicted states that a replay has for viewers.
VIEW_PERIOD = SECOND * 38 // 1000


def baseline_id(healthy: Healthy | None) -> str:
    return digest(baseline.to_json(healthy)) if healthy else ""


def _new_name() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"


class Recorder:
    """Keeps one replay for each episode, running up to the start of the next.

    A failing disk never stops the monitor: it becomes an alert, records wait in memory, and
    writing is tried again every few seconds.
    """

    def __init__(self, monitor: Monitor, folder: Path) -> None:
        self.monitor = monitor
        self.store = Store(folder, monitor.config.episodes.disk_limit)
        self.error = ""
        self.run_id = _new_name()
        self._about = {
            "engine": __version__,
            "config_hash": monitor.provenance["config_hash"],
            "baseline": baseline_id(monitor.detector.healthy),
        }
        self._writer: ReplayWriter | None = None
        self._parts = 0
        self._opened_at = self._flushed_at = self._time = 0
        self._episode_over = False
        self._epoch = self._viewed_at = self._newest_alert = 0
        self._viewable = Viewable(monitor.layout)
        self._recent = LeadIn(nanoseconds(monitor.config.episodes.lead_in))
        self._led_in = False  # Whether the open file has what came before it.
        self._unsaved: deque[Record] = deque(maxlen=MAX_UNSAVED)

    def step(self, frame: Frame) -> Tick:
        """Run the monitor on a frame. Records in the result are already on the disk."""
        self._time, self._epoch = frame.time, frame.stamp - frame.time
        going_on = []
        if self._needs_new_replay(frame):
            self._open_replay()
            going_on = [alert for alert in self.monitor.alerts.open if alert["kind"] != "standing"]
        frame.disk_error = frame.disk_error or self.error
        tick = self.monitor.step(frame)
        if (newest := max((own["id"] for own in tick.alerts), default=0)) > self._newest_alert:
            self._newest_alert = newest
            self._lead_in()
        entries = [frame_entry(frame), *(alert_entry(frame, own) for own in going_on + tick.alerts)]
        due = frame.time - self._viewed_at >= VIEW_PERIOD and not self.monitor.modes.sparing
        if tick.prediction and due:
            self._viewed_at, rows = frame.time, tick.prediction.comparison
            entries += self._viewable.entries("observed", frame, rows[OBSERVED])
            entries += self._viewable.entries("predicted", frame, rows[PREDICTED])
        for entry in entries:
            self._recent.add(entry)
            self._write(entry)
        self._keep(tick.records)
        return tick

    def add(self, topic: str, type_name: str, raw: bytes) -> None:
        """Keep a message of a listed topic, unless this replay already has half of the disk."""
        if not self._parts:  # Until the robot speaks, there is no time to give it.
            return
        entry = Entry(topic, type_name, self._time, raw)
        self._recent.add(entry)
        if self._writer and self._writer.size < self.store.limit / 2:
            self._write(entry)

    def save(self) -> Path:
        """Write the last seconds to a file that is never pruned. Raises OSError."""
        if not any(self._recent):
            raise OSError("there is nothing to save: the robot has not spoken yet")
        path = self.store.folder / "saved" / f"{_new_name()}.mcap"
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(self._new_writer(path, "", {})) as writer:
            for entry in self._recent:
                writer.write(entry)
        return path

    def _lead_in(self) -> None:
        """Give a file the seconds before its alert. Its frames stay those of its snapshot."""
        for entry in () if self._led_in else self._recent:
            if entry.time < self._opened_at and entry.topic != TOPIC:
                self._write(entry)
        self._led_in = True

    def _write(self, entry: Entry) -> None:
        try:
            if self._writer:
                self._writer.write(entry)
        except OSError as error:
            self._fail(error)

    def flush(self) -> None:
        """Hand the replay to the operating system, twice a second. Call after publishing."""
        if self._writer and self._time - self._flushed_at >= FLUSH_PERIOD:
            self._flushed_at = self._time
            try:
                self._writer.flush()
            except OSError as error:
                self._fail(error)

    def finish(self) -> list[Record]:
        """Keep the open episode and close the files."""
        records = self.monitor.finish()
        self._keep(records)
        try:
            self._close_replay()
            self._save_records()
        except OSError as error:
            self._fail(error)
        return records

    def _needs_new_replay(self, frame: Frame) -> bool:
        age = frame.time - self._opened_at
        if self._writer is None:
            return not self.error or age >= RETRY_PERIOD
        if self.monitor.episodes.is_open:
            return False
        idle = age >= LONGEST_IDLE or self._writer.size > self.store.limit / 10
        return idle or (self._episode_over and len(frame.state.times) > 0)

    def _open_replay(self) -> None:
        follows = self._writer.path.stem if self._writer else ""
        self._opened_at, self._episode_over, self._led_in = self._time, False, False
        self._parts += 1
        path = self.store.replays / f"{self.run_id}-{self._parts:05d}.mcap"
        try:
            self._close_replay()
            self.store.replays.mkdir(parents=True, exist_ok=True)
            self.store.prune()
            self._save_records()
            snapshot = json.dumps(self.monitor.snapshot())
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

    def _keep(self, records: list[Record]) -> None:
        for record in records:
            record["run_id"] = self.run_id
            record["replay_uri"] = self._writer.path.as_uri() if self._writer else ""
            self._episode_over = True
            self._unsaved.append(record)
            try:
                self._save_records()
            except OSError as error:
                self._fail(error)

    def _save_records(self) -> None:
        if self._unsaved:
            self.store.append(list(self._unsaved))
            self._unsaved.clear()

    def _fail(self, error: OSError) -> None:
        self.error = f"{error.strerror or error} in {self.store.folder}"
        if self._writer:
            self._opened_at = self._time
        with suppress(OSError):
            self._close_replay()
