"""Hidden folders that hold output until it is whole, and clearing those that a kill has left.

A *draft* is a folder ``.unfinished-<8 hex digits>``. Its writer holds a lock on a file in it. The
system releases that lock however the writer ends, so a draft that can be locked is a leftover.
"""

import fcntl
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

#: The locked file, which exists for as long as the draft is in use.
IN_USE = "in_use"
_NAME = re.compile(r"\.unfinished-[0-9a-f]{8}")


def is_draft(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


@contextmanager
def draft_in(folder: Path, finish: Callable[[Path], None], mode: int) -> Iterator[Path]:
    """Make a draft in ``folder`` with the permissions ``mode``. May raise OSError.

    On leaving, ``finish`` is called with the draft, which is deleted unless that call fails.
    """
    while True:  # Another process may clear the draft before it is locked.
        draft = folder.absolute() / f".unfinished-{secrets.token_hex(4)}"
        draft.mkdir(mode)
        with suppress(FileNotFoundError):
            lock = _open_lock(draft)
            with suppress(OSError):  # Where a file system has no locks, nothing is cleared either.
                fcntl.flock(lock, fcntl.LOCK_EX)
            if (draft / IN_USE).exists():
                break
            os.close(lock)
    try:
        yield draft
    finally:
        try:
            finish(draft)
            shutil.rmtree(draft, ignore_errors=True)
        finally:
            os.close(lock)


def clear_drafts(folder: Path, finish: Callable[[Path], None]) -> None:
    """Call ``finish`` with each draft in ``folder`` whose writer has died, and delete the draft."""
    for draft in filter(is_draft, list(folder.glob(".unfinished-*"))):
        if draft.is_symlink():
            continue
        with suppress(OSError), open(_open_lock(draft), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            finish(draft)
            shutil.rmtree(draft)


@contextmanager
def exclusive_in(folder: Path) -> Iterator[None]:
    """Wait until no other process is within such a block for ``folder``. May raise OSError."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _open_lock(draft: Path) -> int:
    return os.open(draft / IN_USE, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
