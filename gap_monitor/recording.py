"""A monitor whose frames and records go to an output folder."""

import json
import secrets
from collections import deque
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from gap_monitor.diagnosis import baseline
from gap_monitor.diagnosis.healthy import Healthy
from gap_monitor.episodes.provenance import digest
from gap_monitor.episodes.store import Store
from gap_monitor.episodes.tracker import Record
from gap_monitor.logs.replay_file import ReplayWriter
from gap_monitor.monitor import Monitor, Tick
from gap_monitor.streams.frame import SECOND, Frame
from gap_monitor.version import __version__

RETRY_PERIOD = 5 * SECOND
#: A replay with no episode, as of a robot that stays off, is closed after this long.
LONGEST_IDLE = 600 * SECOND
MAX_UNSAVED = 10_000


def baseline_id(healthy: Healthy | None) -> str:
    return digest(baseline.to_json(healthy)) if healthy else ""


class Recorder:
    """Keeps one replay for each episode, running up to the start of the next.

    A failing disk never stops the monitor: it becomes an alert, records wait in memory, and
    writing is tried again every few seconds.
    """

    def __init__(self, monitor: Monitor, folder: Path) -> None:
        self.monitor = monitor
        self.store = Store(folder, monitor.config.episodes.disk_limit)
        self.error = ""
        self._run = f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"
        self._about = {
            "engine": __version__,
            "config_hash": monitor.provenance["config_hash"],
            "baseline": baseline_id(monitor.detector.healthy),
        }
        self._writer: ReplayWriter | None = None
        self._parts = 0
        self._opened_at = self._flushed_at = self._time = 0
        self._episode_over = False
        self._unsaved: deque[Record] = deque(maxlen=MAX_UNSAVED)

    def step(self, frame: Frame) -> Tick:
        """Run the monitor on a frame. Records in the result are already on the disk."""
        self._time = frame.time
        if self._needs_new_replay(frame):
            self._open_replay()
        frame.disk_error = frame.disk_error or self.error
        tick = self.monitor.step(frame)
        try:
            if self._writer:
                self._writer.write(frame)
        except OSError as error:
            self._fail(error)
        self._keep(tick.records)
        return tick

    def flush(self) -> None:
        """Hand the replay to the operating system, about once a second. Call after publishing."""
        if self._writer and self._time - self._flushed_at >= SECOND * 9 // 10:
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
        return (self._episode_over and len(frame.state.times) > 0) or age >= LONGEST_IDLE

    def _open_replay(self) -> None:
        monitor = self.monitor
        follows = self._writer.path.stem if self._writer else ""
        self._opened_at, self._episode_over = self._time, False
        self._parts += 1
        path = self.store.replays / f"{self._run}-{self._parts:05d}.mcap"
        about = self._about | {"id": path.stem, "follows": follows}
        try:
            self._close_replay()
            self.store.replays.mkdir(parents=True, exist_ok=True)
            self.store.prune()
            self._save_records()
            attachments = {"snapshot": json.dumps(monitor.snapshot())}
            if monitor.robot.description:
                attachments["model"] = monitor.robot.description
            self._writer = ReplayWriter(path, monitor.config, monitor.layout, about, attachments)
            self._writer.flush()
            self.error = ""
        except OSError as error:
            self._fail(error)
            with suppress(OSError):
                path.unlink()

    def _close_replay(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _keep(self, records: list[Record]) -> None:
        for record in records:
            record["run_id"] = self._run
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
        self._opened_at = self._time
        with suppress(OSError):
            self._close_replay()
