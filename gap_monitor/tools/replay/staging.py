"""Where parallel replays write, so that a job which dies leaves nothing in the output folder.

The *stage* is a hidden folder that lasts as long as the command. Each *attempt* at a log writes in
a subfolder of it, and ``commit`` moves a finished attempt into the output.
"""

import math
import secrets
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gap_monitor.episodes.record import Record
from gap_monitor.recording.store import Store
from gap_monitor.utils.errors import InputError

#: The name of a staged records file. It is not ``records.jsonl``, so that ``report`` ignores a
#: stage that a killed command left behind.
RECORDS_NAME = "records.draft"
#: The name of a marker file that exists in the stage for as long as the command runs.
_IN_USE = "in_use"


@contextmanager
def stage_in(out: Path) -> Iterator[Path]:
    """Create the stage inside ``out``, yield its path, and delete it on exit."""
    stage = out.absolute() / f".unfinished-{secrets.token_hex(4)}"
    try:
        stage.mkdir(parents=True)
        (stage / _IN_USE).touch()
    except OSError as error:
        raise InputError(f"cannot write the output: {error.strerror} in {out}") from None
    try:
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def attempt_in(stage: Path) -> Iterator[Path]:
    """Yield a new folder for one attempt at a log, so that a failed attempt affects no other."""
    folder = stage / secrets.token_hex(8)
    try:
        folder.mkdir()
    except OSError as error:
        raise InputError(
            f"{socket.gethostname()} cannot write in {stage.parent}: {error.strerror}. "
            "Every worker needs the output folder at that path"
        ) from None
    try:
        yield folder
    finally:
        # A job on a cluster can outlive a command that gave up, and its recorder then creates the
        # deleted stage again, without the marker file. Remove that leftover.
        if not (stage / _IN_USE).exists():
            shutil.rmtree(stage, ignore_errors=True)


def commit(attempt: Path, records: Sequence[Record], store: Store) -> list[Record]:
    """Move an attempt's replay files into ``store``, and append its records to the store.

    Returns the records, with ``replay_uri`` pointing to the moved files.
    """
    staged = Store(attempt, math.inf).replays
    old_uri, new_uri = staged.as_uri(), store.replays.as_uri()
    moved = [
        replace(record, replay_uri=record.replay_uri.replace(old_uri, new_uri, 1))
        for record in records
    ]
    try:
        store.replays.mkdir(exist_ok=True)
        for file in sorted(staged.glob("*")):
            shutil.move(file, store.replays / file.name)
        if moved:
            store.append(moved)
        store.prune()
    except OSError as error:
        raise InputError(f"cannot write the output: {error.strerror} in {store.folder}") from None
    return moved
