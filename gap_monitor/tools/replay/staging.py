"""Where replays write, so that a job which dies leaves nothing in the output folder.

The *stage* is a hidden folder that lasts as long as the command. Each *attempt* at a log writes in
a subfolder of it, and ``commit`` moves a finished attempt into the output.
"""

import math
import secrets
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from gap_monitor.episodes.record import Record
from gap_monitor.recording.alert_log import AlertEvent, read_events
from gap_monitor.recording.store import Store
from gap_monitor.tools.replay.repeats import KnownEpisodes, as_stored
from gap_monitor.utils.drafts import IN_USE
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.output import workspace_in

#: The name of a staged records file. It is not ``records.jsonl``, so that ``report`` ignores a
#: stage that a killed command left behind.
RECORDS_NAME = "records.draft"


@contextmanager
def stage_in(out: Path) -> Iterator[Path]:
    """Create the stage inside ``out``, yield its path, and delete it on exit."""
    with ExitStack() as stack:
        with _explained(out):
            stage = stack.enter_context(workspace_in(out))
        yield stage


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
        if not (stage / IN_USE).exists():
            shutil.rmtree(stage, ignore_errors=True)


def commit(
    attempt: Path, records: Sequence[Record], store: Store, known: KnownEpisodes
) -> tuple[list[Record], list[AlertEvent]]:
    """Move an attempt's replay files into ``store``, and append its records and alerts.

    Records that are ``known`` are left out, and so are the replays if all are. Returns every
    record as it is stored, and the alerts' events.
    """
    staged_store = Store(attempt, math.inf, RECORDS_NAME)
    staged = staged_store.replays
    # The scheme is left as it is, since it says whether the replay is gone.
    old_place, new_place = (path.as_uri().removeprefix("file") for path in (staged, store.replays))
    new = [
        replace(record, replay_uri=record.replay_uri.replace(old_place, new_place, 1))
        for record in records
        if record not in known
    ]
    events = [
        replace(event, replay_uri=event.replay_uri.replace(old_place, new_place, 1))
        for event in read_events(staged_store.alerts)
    ]
    with _explained(store.folder):
        if stored := as_stored(events, store.alerts):
            events = stored
        else:
            store.append_alerts(events)
        if new or not records:
            store.replays.mkdir(exist_ok=True)
            for file in sorted(staged.glob("*")):
                shutil.move(file, store.replays / file.name)
            if new:
                store.append(new)
            store.prune()
    shutil.rmtree(attempt, ignore_errors=True)
    known.add(new)
    return [known.as_stored(record) for record in records], events


@contextmanager
def _explained(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write the output: {error.strerror} in {out}") from None
