"""Reading files with a size limit and in any common encoding.

``what`` names the kind of file in an error message, such as ``"config"``.
"""

import codecs
import hashlib
import io
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from gap_monitor.utils.errors import InputError
from gap_monitor.utils.json_types import JsonObject

#: Bytes that are read at a time.
_BLOCK_SIZE = 1 << 17
#: Bytes that ``check_line_count`` reads at a time.
_COUNTING_BLOCK_SIZE = 1 << 20
#: The most nearby file names that the error for a missing path lists.
_MAX_LISTED = 20
#: A format version above this means a damaged file, and not a later release.
_MAX_VERSION = 999_999
#: Matches NUL bytes in front of ASCII text, which log rotation can leave. They would make the text
#: look like UTF-32.
_STRAY_ZEROS = re.compile(rb"^\0+(?=[\t-~]{2}|$)")


def encoding_of(head: bytes) -> str:
    """The codec of a text file that starts with these bytes. Decode with ``errors="replace"``.

    It is UTF-8, -16 or -32, with or without a byte-order mark, or else Windows-1252.
    """
    # The node reads its config through this, and no detector library suits that. chardet is right
    # but keeps 27 MB of language models. charset_normalizer misreads short files: some in UTF-8 as
    # Windows-1252, and some in Windows-1252 as UTF-16.
    encoding = json.detect_encoding(_STRAY_ZEROS.sub(b"", head))
    return "cp1252" if encoding == "utf-8" and not _is_utf8(head) else encoding


def _is_utf8(head: bytes) -> bool:
    """Whether the bytes are valid UTF-8, allowing the last character to be cut off."""
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False
    return True


def missing_path_error(what: str, path: Path) -> InputError:
    """The error for a path that does not exist, listing what does exist near it."""
    folder = next(parent for parent in path.absolute().parents if os.path.isdir(parent))
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        names = []
    same_suffix = [name for name in names if path.suffix and name.endswith(path.suffix)]
    listing = ", ".join((same_suffix or names)[:_MAX_LISTED]) or "nothing"
    return InputError(f"{what} {path} does not exist. {folder} holds: {listing}")


def natural_sorted(paths: Iterable[Path]) -> list[Path]:
    """Sort by name, so that part 10 follows part 9."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), path.name))


def read_bytes(what: str, path: Path, limit: int) -> bytes:
    """The content of a file or a pipe of at most ``limit`` bytes."""
    try:
        with path.open("rb") as file:
            fits = os.fstat(file.fileno()).st_size <= limit
            content = read_at_most(file, limit) if fits else None
    except FileNotFoundError:
        raise missing_path_error(what, path) from None
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{str(path)!r} cannot be the name of a {what}") from None
    if content is None:
        raise InputError(f"{what} {path} is over the limit of {limit >> 20} MB")
    return content


def read_at_most(stream: IO[bytes], limit: int) -> bytes | None:
    """Read a whole stream; None if it exceeds ``limit`` bytes. Memory grows only as it reads."""
    content = io.BytesIO()
    while block := stream.read(_BLOCK_SIZE):
        if content.tell() + len(block) > limit:
            return None
        content.write(block)
    return content.getvalue()


def read_text(what: str, path: Path, limit: int) -> str:
    """The text of a file of at most ``limit`` bytes, in whichever encoding it was saved."""
    content = read_bytes(what, path, limit)
    return content.decode(encoding_of(content), errors="replace")


def check_line_count(path: Path, limit: int) -> None:
    """Refuse a file of over ``limit`` lines, far faster than parsing it would."""
    lines = 0
    with path.open("rb") as file:
        while block := file.read(_COUNTING_BLOCK_SIZE):
            lines += max(block.count(b"\n"), block.count(b"\r"))
            if lines > limit:
                raise InputError(f"{path} is over the limit of {limit} lines")


def check_version(path: Path, stated: object, newest: int) -> None:
    """Refuse a stored file of a later format. Raises ValueError if ``stated`` is no version."""
    version = int(str(stated))
    if not 0 < version <= _MAX_VERSION:
        raise ValueError(stated)
    if version > newest:
        raise InputError(
            f"{path} comes from a newer gap_monitor: its format is version {version}, and this "
            f"release reads up to {newest}. Upgrade to read it"
        )


def read_versioned_json(
    what: str, path: Path, format_name: str, newest: int, limit: int
) -> JsonObject:
    """Read a JSON file that gap_monitor wrote, whose format version is at most ``newest``.

    Raises ValueError if the file is not JSON, or its ``format`` is not ``format_name``.
    """
    try:
        content = json.loads(read_text(what, path, limit))
    except RecursionError:
        raise ValueError(format_name) from None
    if not isinstance(content, dict) or content.get("format") != format_name:
        raise ValueError(format_name)
    check_version(path, content.get("version"), newest)
    return content


def digest(value: object) -> str:
    """SHA-256 of JSON content, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
