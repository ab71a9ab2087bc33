"""Undoing the compression in logs, with a bound on what it may grow to."""

import bz2
import io

import lz4.frame  # type: ignore[import-untyped]
import zstandard

from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_at_most

#: Of one message, and of one chunk of them.
MAX_RECORD = 256 << 20


def too_large(what: str) -> InputError:
    return InputError(f"{what} is over the limit of {MAX_RECORD >> 20} MB")


def unpacked(content: bytes, compression: str, what: str) -> bytes:
    """Damage raises whatever the compression's library does."""
    if compression in ("", "none"):
        return content
    openers = {"zstd": zstandard.open, "lz4": lz4.frame.open, "bz2": bz2.open}
    if compression not in openers:
        raise ValueError(f"unknown compression {compression!r}")
    with openers[compression](io.BytesIO(content), "rb") as stream:
        plain = read_at_most(stream, MAX_RECORD)
    if plain is None:
        raise too_large(what)
    return plain
