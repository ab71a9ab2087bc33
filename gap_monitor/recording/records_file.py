"""The history of episode records: ``records.jsonl`` has the newest, and ``records/`` the others.

``docs/formats.md`` describes the layout. A function that changes a file may raise OSError, and its
caller holds the output folder's lock.
"""

import codecs
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import zstandard

from gap_monitor.episodes.record import RECORD_FORMAT, Record
from gap_monitor.io.logs.compression import ZSTD_MAGIC, decompress_file
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import head_of, starting_with
from gap_monitor.utils.output import OutputFile

RECORDS_NAME = "records.jsonl"
PARTS_NAME = "records"
#: Bytes at which ``records.jsonl`` becomes a part. That is about 20,000 episodes.
PART_BYTES = 64 << 20
#: Takes the place of ``file`` in the address of a deleted replay. The two are equally long, so a
#: record is changed in place, and stays valid JSON even if the power fails meanwhile.
GONE_SCHEME = "gone"
_COMPRESSED = starting_with("compressed file of records", ZSTD_MAGIC)
_PART_NAME = re.compile(r"(\d{6,9})\.jsonl(\.zst)?")
_LINE_START = json.dumps({"format": RECORD_FORMAT})[:-1].encode()
_REPLAY_URI = re.compile(rb'"replay_uri": "(file://[^"]*/([^"/]+))"')
#: Bytes that are searched at a time, which is more than any record has.
_BLOCK_SIZE = 1 << 20
#: Bytes by which those blocks overlap, which is more than any address has.
_OVERLAP = 1 << 14


def history_of(path: Path) -> list[Path]:
    """The files of the history that ends with the file ``path``, oldest first."""
    parts = _parts(path) if path.name == RECORDS_NAME else {}
    return [*parts.values(), path]


@contextmanager
def open_records(path: Path) -> Iterator[IO[bytes]]:
    """Open a file of a history for reading. Raises ``InputError`` if it cannot be decompressed."""
    if path.suffix != ".zst":
        with path.open("rb") as file:
            yield file
        return
    with tempfile.NamedTemporaryFile() as plain, path.open("rb") as compressed:
        try:
            decompress_file(path, Path(plain.name))
            stated_size = zstandard.frame_content_size(compressed.read(_OVERLAP))
        except zstandard.ZstdError:
            raise InputError(f"{path} is damaged: it cannot be decompressed") from None
        if os.path.getsize(plain.name) < stated_size:
            raise InputError(f"{path} is damaged: it is cut short")
        yield plain


def current_uri(replay_uri: str) -> str:
    """The address of a replay, with the scheme ``gone`` if its file does not exist."""
    scheme, _, quoted = replay_uri.partition("://")
    if scheme == "file" and not os.path.exists(unquote(quoted, errors="surrogateescape")):
        return f"{GONE_SCHEME}://{quoted}"
    return replay_uri


def holds_records(path: Path) -> bool:
    """Whether a file is empty or starts with a record, which may be cut off or edited."""
    head = head_of(path).removeprefix(codecs.BOM_UTF8).strip(b"\0 \r\n")
    return _starts_as_written(head) or (head.startswith(b"{") and b'"case_id"' in head)


def _starts_as_written(text: bytes) -> bool:
    return _LINE_START.startswith(text[: len(_LINE_START)])


def append_records(path: Path, records: Iterable[Record]) -> None:
    """Add all of the records or none, and return once they are on the disk."""
    lines = "".join(json.dumps(record.to_json(), allow_nan=False) + "\n" for record in records)
    mend_last_line(path)
    if path.is_file() and not path.is_symlink() and path.stat().st_size >= PART_BYTES:
        _start_new_part(path)
    path.touch()
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(lines.encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        with suppress(OSError):
            os.truncate(path, size)  # The next attempt must not write a record twice.
        raise


def mend_last_line(path: Path) -> None:
    """Remove a record that a crash cut off, which was never published. Other text stays."""
    if not path.is_file():
        if _parts(path):  # The crash came just as the file became a part.
            path.touch()
        return
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 1))
        if file.read(1) in (b"", b"\n"):
            return
        file.seek(max(0, size - _BLOCK_SIZE))
        last_line = file.read().rpartition(b"\n")[2]
        if _is_cut_record(last_line.rstrip(b"\0")):  # A power cut can leave zeros.
            file.truncate(size - len(last_line))
        else:
            file.write(b"\n")


def _is_cut_record(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    return _starts_as_written(line)


def mark_gone(path: Path, replay_names: Collection[str]) -> None:
    """Note in their records that these replays were deleted. Compressed parts do not change."""
    names = {os.fsencode(name) for name in replay_names}
    unseen = set(names)
    for part in history_of(path)[:-3:-1]:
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
    for end in range(size, max(0, size - PART_BYTES - _BLOCK_SIZE), -_BLOCK_SIZE):
        start = file.seek(max(0, end - _BLOCK_SIZE))
        yield start, file.read(end - start + _OVERLAP)


def _parts(path: Path) -> dict[int, Path]:
    """The parts by number, in order. A kill may leave one both plain and compressed."""
    files = sorted((path.parent / PARTS_NAME).glob("*.jsonl*"))
    by_number = {int(name[1]): file for file in files if (name := _PART_NAME.fullmatch(file.name))}
    return dict(sorted(by_number.items()))


def _start_new_part(path: Path) -> None:
    """Make ``path`` the newest part. That stays plain, since its replays are still being pruned."""
    folder, parts = path.parent / PARTS_NAME, _parts(path)
    folder.mkdir(exist_ok=True)
    for number in parts:
        if (plain := folder / f"{number:06d}.jsonl").is_file():
            with suppress(InputError):  # On a full disk, the records matter more.
                _compress(plain)
    newest = path.rename(folder / f"{max(parts, default=0) + 1:06d}.jsonl")
    path.touch()
    with suppress(PermissionError):  # FAT has no permissions.
        shutil.copymode(newest, path)


def _compress(plain: Path) -> None:
    with (
        OutputFile(plain.with_suffix(".jsonl.zst"), _COMPRESSED).writing() as draft,
        plain.open("rb") as source,
        draft.open("wb") as target,
    ):
        compressor = zstandard.ZstdCompressor(write_checksum=True)
        compressor.copy_stream(source, target, plain.stat().st_size, _BLOCK_SIZE, _BLOCK_SIZE)
        with suppress(PermissionError):
            shutil.copymode(plain, draft)
    plain.unlink()
