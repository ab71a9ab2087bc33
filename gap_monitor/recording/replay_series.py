"""The replay files of one run, written one after the other through a ``DiskQueue``."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from gap_monitor.recording.disk_queue import DiskQueue
from gap_monitor.recording.replay_file import ReplayMessage, ReplayWriter
from gap_monitor.recording.store import Store

#: Messages are handed to the queue once there are this many, if no flush has done so before.
MAX_BATCH = 500

#: Opens a file, given the id of the one that it follows without a gap, or else an empty text.
OpenWriter = Callable[[str], ReplayWriter]


class ReplaySeries:
    """Collects messages for the current file. No method touches the disk itself.

    If a write fails or the queue is full, the file ends there. So a replay never has a gap inside.
    """

    def __init__(self, store: Store, disk: DiskQueue) -> None:
        self._disk, self._files = disk, _Files(store, disk)
        self._path: Path | None = None
        self._batch: list[ReplayMessage] = []
        self._was_cut = False

    @property
    def path(self) -> Path | None:
        """The current file; None before the first, and after a failure."""
        return None if self._path == self._files.failed_path else self._path

    @property
    def size(self) -> int:
        """Bytes of the current file that are written so far."""
        path, size = self._files.progress
        return size if path == self._path else 0

    @property
    def error(self) -> str:
        """Why nothing is being recorded; empty if all is well."""
        return (
            "the disk does not keep up, so a replay was cut" if self._was_cut else self._files.error
        )

    def start(self, path: Path, open_writer: OpenWriter, size: int) -> None:
        """End the current file, and start the next. ``open_writer`` holds ``size`` bytes."""
        self._send()
        if self._disk.is_full:
            self._cut()
        else:
            self._path, self._was_cut = path, False
            self._disk.submit(partial(self._files.open, path, open_writer), size)

    def add(self, message: ReplayMessage) -> None:
        if self._path:
            self._batch.append(message)
            if len(self._batch) >= MAX_BATCH:
                self._send()

    def flush(self) -> None:
        """Have the messages so far written, so that they outlast the process."""
        self._send(flush=True)

    def stop(self) -> None:
        """End the current file."""
        self._send()
        self._disk.submit(self._files.close)
        self._path = None

    def _send(self, *, flush: bool = False) -> None:
        batch, self._batch = self._batch, []
        if not self.path:
            return
        if self._disk.is_full:
            self._cut()
        else:
            size = sum(len(message.raw) for message in batch)
            self._disk.submit(partial(self._files.write, batch, flush=flush), size)

    def _cut(self) -> None:
        if self._path:
            self._disk.submit(self._files.close)
        self._path, self._was_cut = None, True


class _Files:
    """The side of a series that runs in the queue. The other side only reads its attributes."""

    def __init__(self, store: Store, disk: DiskQueue) -> None:
        self._store, self._disk = store, disk
        self._writer: ReplayWriter | None = None
        self.progress: tuple[Path | None, int] = None, 0  # The newest file, and its bytes.
        self.failed_path: Path | None = None
        self.error = ""

    def open(self, path: Path, open_writer: OpenWriter) -> None:
        follows = self._writer.path.stem if self._writer else ""
        try:
            self._close_writer()
            self._writer = self._store.create_replay(path, partial(open_writer, follows))
            self._writer.flush()
            self.progress, self.error = (path, self._writer.size), ""
        except OSError as error:
            self._fail(path, error)
            with suppress(OSError):
                path.unlink()

    def write(self, messages: list[ReplayMessage], *, flush: bool) -> None:
        if writer := self._writer:
            try:
                self._store.check_room()
                for message in messages:
                    writer.write(message)
                if flush:
                    writer.flush()
                self.progress = writer.path, writer.size
            except OSError as error:
                self._fail(writer.path, error)

    def close(self) -> None:
        if writer := self._writer:
            try:
                self._close_writer()
            except OSError as error:
                self._fail(writer.path, error)

    def _close_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _fail(self, path: Path, error: OSError) -> None:
        self.error, self.failed_path = self._disk.explain(error), path
        with suppress(OSError):
            self._close_writer()
