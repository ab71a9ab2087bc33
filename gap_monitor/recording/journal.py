"""A history that only grows: ``NAME.jsonl`` has the newest lines, and ``NAME/`` the others.

Records and alerts are stored so. Each line is a JSON object that starts with its ``format``. A
function that changes a file may raise OSError, and its caller holds the output folder's lock.
"""

import codecs
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import zstandard

from gap_monitor.io.logs.compression import ZSTD_MAGIC, decompress_file
from gap_monitor.io.logs.table import MAX_LINE
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import head_of, starting_with
from gap_monitor.utils.files import encoding_of
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.output import OutputFile

#: Bytes at which the newest file becomes a part. That is about 20,000 episodes.
PART_BYTES = 64 << 20
#: Bytes that are read at a time, which is more than any line has.
BLOCK_SIZE = 1 << 20
#: The most bytes in the header of a Zstandard frame.
_FRAME_HEADER_SIZE = 18
#: Bytes from a file's start in which its encoding is recognized.
_ENCODING_SAMPLE = 1 << 16
#: What editors and crashes leave around a line: white space, a byte order mark, NUL and Ctrl-Z.
_PADDING = " \t\r\n\ufeff\x00\x1a"
_COMPRESSED = starting_with("compressed part of a history", ZSTD_MAGIC)
_PART_NAME = re.compile(r"(\d{6,9})\.jsonl(\.zst)?")
#: The files that have parts. Any other is a copy or a draft, and stands alone.
_NEWEST_NAME = re.compile(r"(records|alerts|alerts\.monitor)\.jsonl")


def parts_folder(path: Path) -> Path:
    return path.with_suffix("")


def history_of(path: Path) -> list[Path]:
    """The files of the history that ends with the file ``path``, oldest first."""
    parts = _parts(path) if _NEWEST_NAME.fullmatch(path.name) else {}
    return [*parts.values(), path]


@contextmanager
def open_part(path: Path) -> Iterator[IO[bytes]]:
    """Open a file of a history for reading. Raises ``InputError`` if it cannot be decompressed."""
    if path.suffix != ".zst":
        with path.open("rb") as file:
            yield file
        return
    with tempfile.NamedTemporaryFile() as plain, path.open("rb") as compressed:
        try:
            decompress_file(path, Path(plain.name))
            stated_size = zstandard.frame_content_size(compressed.read(_FRAME_HEADER_SIZE))
        except zstandard.ZstdError:
            raise InputError(f"{path} is damaged: it cannot be decompressed") from None
        if os.path.getsize(plain.name) < stated_size:
            raise InputError(f"{path} is damaged: it is cut short")
        yield plain


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """A file's lines that are not blank, each with its line number."""
    with open_part(path) as file:
        encoding = encoding_of(file.read(_ENCODING_SAMPLE))
        file.seek(0)
        text = io.TextIOWrapper(file, encoding, errors="replace")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise InputError(f"{path} has a line over the limit of {MAX_LINE} characters")
            if content := line.strip(_PADDING):
                yield number, content


def stored_lines(path: Path, containing: str = "") -> Iterator[JsonObject]:
    """Each readable line in the history that ends with the file ``path``, oldest first.

    Only lines with the text ``containing`` are parsed.
    """
    for part in filter(Path.is_file, history_of(path)):
        for _, line in numbered_lines(part):
            with suppress(ValueError, RecursionError):
                if containing in line and isinstance(content := json.loads(line), dict):
                    yield content


def is_journal(path: Path, format_name: str, key: str) -> bool:
    """Whether a file is empty or starts with such a line. An edited one must have ``key``."""
    head = head_of(path).removeprefix(codecs.BOM_UTF8).strip(b"\0 \r\n")
    is_edited = head.startswith(b"{") and f'"{key}"'.encode() in head
    return is_edited or _starts_as_written(head, format_name)


def _starts_as_written(text: bytes, format_name: str) -> bool:
    start = json.dumps({"format": format_name})[:-1].encode()
    return start.startswith(text[: len(start)])


def append_lines(path: Path, format_name: str, contents: Iterable[JsonObject]) -> None:
    """Add all of the lines or none, and return once they are on the disk."""
    lines = "".join(json.dumps(content, allow_nan=False) + "\n" for content in contents)
    mend_last_line(path, format_name)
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
            os.truncate(path, size)  # The next attempt must not write a line twice.
        raise


def mend_last_line(path: Path, format_name: str) -> None:
    """Remove a line that a crash cut off. Other text stays."""
    if not path.is_file():
        if _parts(path):  # The crash came just as the file became a part.
            path.touch()
        return
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 1))
        if file.read(1) in (b"", b"\n"):
            return
        file.seek(max(0, size - BLOCK_SIZE))
        last_line = file.read().rpartition(b"\n")[2]
        if _is_cut(last_line.rstrip(b"\0"), format_name):  # A power cut can leave zeros.
            file.truncate(size - len(last_line))
        else:
            file.write(b"\n")


def _is_cut(line: bytes, format_name: str) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    return _starts_as_written(line, format_name)


def _parts(path: Path) -> dict[int, Path]:
    """The parts by number, in order. A kill may leave one both plain and compressed."""
    files = sorted(parts_folder(path).glob("*.jsonl*"))
    by_number = {int(name[1]): file for file in files if (name := _PART_NAME.fullmatch(file.name))}
    return dict(sorted(by_number.items()))


def _start_new_part(path: Path) -> None:
    """Make ``path`` the newest part. That stays plain, since its replays are still being pruned."""
    folder, parts = parts_folder(path), _parts(path)
    folder.mkdir(exist_ok=True)
    for number in parts:
        if (plain := folder / f"{number:06d}.jsonl").is_file():
            with suppress(InputError):  # On a full disk, the new lines matter more.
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
        compressor.copy_stream(source, target, plain.stat().st_size, BLOCK_SIZE, BLOCK_SIZE)
        with suppress(PermissionError):
            shutil.copymode(plain, draft)
    plain.unlink()
