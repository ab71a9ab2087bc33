"""Locks between the processes that share an output folder. Each ends with its process."""

import fcntl
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from gap_monitor.utils.drafts import exclusive_in


def locked(folder: Path) -> AbstractContextManager[None]:
    """Create ``folder``, and wait until no other process is in this block. May raise OSError."""
    folder.mkdir(parents=True, exist_ok=True)
    return exclusive_in(folder)


def try_lock(file: IO[bytes]) -> bool:
    """Lock ``file`` until it is closed. Returns False if someone else holds the lock."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
