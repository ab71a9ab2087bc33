"""Reading text as editors save it, and writing files whole or not at all."""

import codecs
import hashlib
import io
import json
import os
from pathlib import Path
from typing import Any

from gap_monitor.utils.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(head: bytes) -> str:
    """The encoding of a text file that starts with these bytes."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    if head[1:8:2] == bytes(4) and all(head[0:8:2]):
        return "utf-16-le"
    if head[0:8:2] == bytes(4) and all(head[1:8:2]):
        return "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def missing(what: str, path: Path) -> InputError:
    """The error for a path that does not exist, listing what does exist near it."""
    folder = next(parent for parent in path.absolute().parents if os.path.isdir(parent))
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        names = []
    alike = [name for name in names if path.suffix and name.endswith(path.suffix)]
    listed = ", ".join((alike or names)[:20]) or "nothing"
    return InputError(f"{what} {path} does not exist. {folder} holds: {listed}")


def read_bytes(what: str, path: Path, limit: int) -> bytes:
    """The content of a file or a pipe of at most ``limit`` bytes."""
    try:
        with path.open("rb") as file:
            fits = os.fstat(file.fileno()).st_size <= limit
            content = read_at_most(file, limit) if fits else None
    except FileNotFoundError:
        raise missing(what, path) from None
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{str(path)!r} cannot be the name of a {what}") from None
    if content is None:
        raise InputError(f"{what} {path} is over the limit of {limit >> 20} MB")
    return content


def read_at_most(stream: Any, limit: int) -> bytes | None:
    """All of a stream; None if that is over ``limit`` bytes. Takes only the memory it fills."""
    content = io.BytesIO()
    while piece := stream.read(1 << 17):
        if content.tell() + len(piece) > limit:
            return None
        content.write(piece)
    return content.getvalue()


def read_text(what: str, path: Path, limit: int) -> str:
    """The text of a file of at most ``limit`` bytes, in whichever encoding it was saved."""
    content = read_bytes(what, path, limit)
    return content.decode(encoding_of(content), errors="replace")


def check_lines(path: Path, limit: int) -> None:
    """Refuse a file of too many lines, far faster than parsing it would."""
    lines = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            lines += max(piece.count(b"\n"), piece.count(b"\r"))
            if lines > limit:
                raise InputError(f"{path} is over the limit of {limit} lines")


def check_version(path: Path, found: object, newest: int) -> None:
    """Refuse a stored file of a later format. Raises ValueError if ``found`` is no version."""
    version = int(str(found))
    if not 0 < version < 10**6:
        raise ValueError(found)
    if version > newest:
        raise InputError(
            f"{path} comes from a newer gap_monitor: its format is version {version}, and this "
            f"release reads up to {newest}. Upgrade to read it"
        )


def read_stored(what: str, path: Path, form: str, newest: int, limit: int) -> dict[str, Any]:
    """A JSON file that gap_monitor wrote. Raises ValueError if it is not of this ``form``."""
    try:
        saved = json.loads(read_text(what, path, limit))
    except RecursionError:
        raise ValueError(form) from None
    if not isinstance(saved, dict) or saved.get("format") != form:
        raise ValueError(form)
    check_version(path, saved.get("version"), newest)
    return saved


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that a failure leaves the old one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())  # Or a power cut could leave it empty.
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def digest(value: Any) -> str:
    """A hash of JSON content, whatever its layout in a file."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
