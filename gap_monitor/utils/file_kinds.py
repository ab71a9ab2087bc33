"""Telling by its content whether a file is of the kind that a command writes."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

#: A file's kind shows in this many bytes at its start.
HEAD_BYTES = 4096
#: The largest file, in bytes, that is parsed as JSON to find its format.
_MAX_JSON_BYTES = 16 << 20


class FileKind(NamedTuple):
    noun: str  # For messages, such as "baseline".
    #: Whether the file, which exists and is not empty, is of this kind. It must be true of what
    #: every release has written.
    recognizes: Callable[[Path], bool]


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def starting_with(noun: str, *starts: bytes) -> FileKind:
    """The kind of file that starts with one of these."""
    return FileKind(noun, lambda path: head_of(path).startswith(starts))


def json_of_format(noun: str, format_name: str) -> FileKind:
    """The kind of file that is a JSON object with this ``format``, even if it is cut short."""
    start = re.compile(rb'\{\s*"format":\s*"%b"' % re.escape(format_name.encode()))

    def recognizes(path: Path) -> bool:
        if start.match(head_of(path)):
            return True
        if path.stat().st_size > _MAX_JSON_BYTES:
            return False
        try:  # An editor may have sorted the keys, or changed the encoding.
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError):
            return False
        return isinstance(content, dict) and content.get("format") == format_name

    return FileKind(noun, recognizes)
