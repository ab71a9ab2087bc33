"""The node's recorder, which never waits for the disk and keeps what the next start needs."""

from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from gap_monitor.alerts.levels import Levels
from gap_monitor.alerts.manager import AlertManager
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.monitor import Monitor, Tick
from gap_monitor.recording.alert_log import date_of
from gap_monitor.recording.disk_queue import DiskQueue, ThreadedDiskQueue
from gap_monitor.recording.marks import Mark, append_mark, new_mark
from gap_monitor.recording.node_folder import NodeFolder
from gap_monitor.recording.persistence import Persistence
from gap_monitor.recording.recorder import Recorder, new_run_id
from gap_monitor.recording.replay_file import ReplayMessage
from gap_monitor.signals.frame import Frame
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import starting_with
from gap_monitor.utils.output import OutputFile, clear_leftovers

#: ``saved/`` may take this fraction of the disk limit, beside the replays.
MAX_SAVED_SHARE = 0.5
_REPLAY = starting_with("replay", b"\x89MCAP")


class LiveRecorder(Recorder):
    """A recorder whose writes run on a thread, unless another ``disk`` is given.

    Only the constructor and ``finish`` wait for the disk.
    """

    def __init__(self, monitor: Monitor, folder: NodeFolder, disk: DiskQueue | None = None) -> None:
        super().__init__(monitor, folder.path, disk=disk or ThreadedDiskQueue(folder.path))
        self.persistence = Persistence(folder, monitor, self._disk)
        #: The alerts that the last run left open, to publish before the robot has spoken.
        self.restored_alerts = AlertManager(Levels(monitor.config.levels)).restore(
            0, folder.open_alerts
        )
        self._first_requests = folder.first_requests
        self._saved = folder.state_path / "saved"
        self._saving: Future[Path] | None = None
        clear_leftovers(self._saved)
        with suppress(OSError):
            self.store.prune()  # The first call opens every replay, which would look like a stall.

    def step(self, frame: Frame) -> Tick:
        if self._first_requests:
            frame = replace(frame, requests=(*self._first_requests, *frame.requests))
            self._first_requests = ()
        tick = super().step(frame)
        self.persistence.update(tick)
        return tick

    def _time_of(self, frame: Frame) -> datetime:
        """This computer's time, as the robot's clock may be simulated or count from its boot."""
        return datetime.now(timezone.utc)

    def flush(self) -> None:
        super().flush()
        if self._saving and self._disk.is_stalled:
            with suppress(InvalidStateError):  # It is saved already.
                self._saving.set_exception(InputError(f"not saved yet: {self._disk.error}"))

    def finish(self) -> list[Record]:
        self.persistence.finish()
        return super().finish()

    def save(self) -> Future[Path]:
        """Have the last seconds written to a file that is never deleted.

        The result is its path, once it is on the disk, or else an ``InputError`` that says why not.
        """
        saving: Future[Path] = Future()
        messages, disk = list(self._lead_in), self._disk
        if not messages:
            saving.set_exception(InputError("not saved: the robot has not spoken yet"))
        elif disk.is_stalled or disk.is_full or (self._saving and not self._saving.done()):
            saving.set_exception(InputError("not saved: the disk is busy with earlier writes"))
        else:
            self._saving, size = saving, sum(len(message.raw) for message in messages)
            disk.submit(partial(self._answer_save, saving, messages, self._epoch, size), size)
        return saving

    def mark(self, kind: str, note: str) -> Future[str]:
        """Have a mark stored. The result comes once it is on the disk, or is an ``InputError``."""
        marking: Future[str] = Future()
        # Records are stamped by the robot's clock, which may be far from this computer's.
        is_heard = self.monitor.gate.ticks > 0
        time = date_of(self._epoch + self._time) if is_heard else datetime.now(timezone.utc)
        try:
            mark = new_mark(time=time, robot_id=self.monitor.config.name, kind=kind, note=note)
            if self._disk.is_stalled or self._disk.is_full:
                raise InputError("not marked: the disk is busy with earlier writes")
            self._disk.submit(partial(self._answer_mark, marking, mark), len(note))
        except InputError as error:
            marking.set_exception(error)
        return marking

    def _answer_mark(self, marking: Future[str], mark: Mark) -> None:
        try:
            append_mark(self.store.folder, mark)
            marking.set_result(f"marked a {mark.kind}; trends start again from here")
        except (OSError, InputError) as error:
            marking.set_exception(InputError(f"not marked: {self._disk.explain(error)}"))

    def _answer_save(
        self, saving: Future[Path], messages: list[ReplayMessage], epoch: int, size: int
    ) -> None:
        with suppress(InvalidStateError):  # ``flush`` has given up on it.
            try:
                saving.set_result(self._write_saved(messages, epoch, size))
            except (OSError, InputError) as error:
                saving.set_exception(InputError(f"not saved: {self._disk.explain(error)}"))

    def _write_saved(self, messages: list[ReplayMessage], epoch: int, size: int) -> Path:
        self._saved.mkdir(parents=True, exist_ok=True)
        self.store.check_room(size)
        limit = MAX_SAVED_SHARE * self.store.max_bytes
        if sum(file.lstat().st_size for file in self._saved.glob("*T*Z-??????.mcap")) >= limit:
            raise InputError(
                f"{self._saved} has reached its limit of {limit / 1e6:g} MB. "
                "Move its files elsewhere, or raise episodes.disk_limit"
            )
        path = self._saved / f"{new_run_id()}.mcap"
        with (
            OutputFile(path, _REPLAY).writing() as draft,
            closing(self._new_writer(draft, path.stem, {}, epoch)) as writer,
        ):
            for message in messages:
                writer.write(message)
        return path
