"""``records.jsonl``, the ``journal`` of episode records, and the addresses of their replays.

``docs/formats.md`` describes the layout. A function that changes a file may raise OSError, and its
caller holds the output folder's lock.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from gap_monitor.episodes.record import RECORD_FORMAT, Record
from gap_monitor.recording import journal

RECORDS_NAME = "records.jsonl"
#: Takes the place of ``file`` in the address of a deleted replay. The two are equally long, so a
#: record is changed in place, and stays valid JSON even if the power fails meanwhile.
GONE_SCHEME = "gone"
_REPLAY_URI = re.compile(rb'"replay_uri": "(file://[^"]*/([^"/]+))"')
#: Bytes by which the blocks of a search overlap, which is more than any address has.
_OVERLAP = 1 << 14


def current_uri(replay_uri: str) -> str:
    """The address of a replay, with the scheme ``gone`` if its file does not exist."""
    scheme, _, quoted = replay_uri.partition("://")
    if scheme == "file" and not os.path.exists(unquote(quoted, errors="surrogateescape")):
        return f"{GONE_SCHEME}://{quoted}"
    return replay_uri


def holds_records(path: Path) -> bool:
    return journal.is_journal(path, RECORD_FORMAT, "case_id")


def append_records(path: Path, records: Iterable[Record]) -> None:
    journal.append_lines(path, RECORD_FORMAT, (record.to_json() for record in records))


def mark_gone(path: Path, replay_names: Collection[str]) -> None:
    """Note in their records that these replays were deleted. Compressed parts do not change."""
    names = {os.fsencode(name) for name in replay_names}
    unseen = set(names)
    for part in journal.history_of(path)[:-3:-1]:
        if part.suffix == ".zst" or not part.is_file():
            continue
        with part.open("r+b", buffering=0) as file:
            for start, block in _blocks_from_the_end(file):
                matches = [match for match in _REPLAY_URI.finditer(block) if match[2] in names]
                if not (unseen or matches):  # The records of one replay are neighbours.
                    return
                for match in matches:
                    unseen.discard(match[2])
                    if current_uri(match[1].decode(errors="replace")).startswith(GONE_SCHEME):
                        file.seek(start + match.start(1))
                        file.write(GONE_SCHEME.encode())


def _blocks_from_the_end(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The file's last part in overlapping blocks, each with its position."""
    size = file.seek(0, os.SEEK_END)
    for end in range(
        size, max(0, size - journal.PART_BYTES - journal.BLOCK_SIZE), -journal.BLOCK_SIZE
    ):
        start = file.seek(max(0, end - journal.BLOCK_SIZE))
        yield start, file.read(end - start + _OVERLAP)
