"""Records on their way to the disk, and from there to whoever publishes them."""

from collections import deque

from gap_monitor.episodes.record import Record
from gap_monitor.recording.disk_queue import DiskQueue
from gap_monitor.recording.store import Store

#: The most records that are kept in memory while the disk is failing.
MAX_UNSAVED = 10_000


class RecordQueue:
    def __init__(self, store: Store, disk: DiskQueue) -> None:
        self._store, self._disk = store, disk
        self._unsaved: deque[Record] = deque()  # Only ``_save`` removes any.
        self._unpublished: list[Record] = []
        self.lost = 0  # How many records found no room in memory, and so will never be saved.

    def add(self, record: Record) -> None:
        self._unpublished.append(record)
        if len(self._unsaved) < MAX_UNSAVED:
            self._unsaved.append(record)
        else:
            self.lost += 1
        self._disk.keep_trying("records", self._save)

    def take_publishable(self) -> list[Record]:
        """The new records that are on the disk. While it fails, all: subscribers still get them."""
        if not self._unpublished:
            return []
        held_back = 0 if self._disk.error else len(self._unsaved)
        count = max(0, len(self._unpublished) - held_back)
        taken, self._unpublished = self._unpublished[:count], self._unpublished[count:]
        return taken

    def _save(self) -> None:
        if records := list(self._unsaved):
            self._store.append(records)
            for _ in records:
                self._unsaved.popleft()
