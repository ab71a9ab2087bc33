"""``learned.json``, and ``old_baselines/`` with those that it held before."""

import glob
import re
from pathlib import Path

from gap_monitor.monitor.setup import Setup

BASELINE_NAME = "learned.json"
OLD_BASELINES_NAME = "old_baselines"
#: How many old baselines stay: the first ones, the newest ones, and those of the others that were
#: in use for longest. So a burst of ``relearn`` calls pushes out only what the burst has made.
KEPT_FIRST = 5
KEPT_NEWEST = 10
KEPT_LONGEST_USED = 5
_OLD_NAME = re.compile(r"learned-(\d{6,9})\.json")


class StoredBaselines:
    """The baseline at ``current``, and the old ones, which are known by numbers from 1."""

    def __init__(self, current: Path) -> None:
        self.current = current
        self._old_folder = current.parent / OLD_BASELINES_NAME
        self._last_set_aside = 0

    def old_path(self, number: int) -> Path:
        return self._old_folder / f"learned-{number:06d}.json"

    def old_numbers(self) -> list[int]:
        names = glob.glob("learned-*", root_dir=self._old_folder)
        return sorted(int(match[1]) for match in map(_OLD_NAME.fullmatch, names) if match)

    def write(self, set_aside_as: int, learned: Setup | None) -> None:
        """Set the current file aside, and then save ``learned`` if it is given.

        Only the first call with a number ``set_aside_as`` sets anything aside, and none with 0.
        Raises OSError or ``InputError``.
        """
        if set_aside_as > self._last_set_aside:
            if self.current.is_file():
                self._old_folder.mkdir(exist_ok=True)
                self.current.rename(self.old_path(set_aside_as))
            self._last_set_aside = set_aside_as
            self._prune()
        if learned:
            learned.save_baseline(self.current)

    def _prune(self) -> None:
        others = map(self.old_path, self.old_numbers()[KEPT_FIRST:-KEPT_NEWEST])
        for path in sorted(filter(Path.is_file, others), key=_seconds_used)[:-KEPT_LONGEST_USED]:
            path.unlink()


def _seconds_used(path: Path) -> float:
    """The time from when a baseline was written to when it was set aside."""
    status = path.stat()
    return status.st_ctime - status.st_mtime  # Renaming a file changes only its ``st_ctime``.
