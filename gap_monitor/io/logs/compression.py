"""Decompression with a bound on the result, which neither rosbags nor mcap has."""

import bz2
import io
from pathlib import Path

import lz4.frame  # type: ignore[import-untyped]
import zstandard

from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_at_most

#: The largest decompressed size of one message or one chunk of messages, in bytes.
MAX_RECORD_BYTES = 256 << 20
#: The largest ratio of a whole file's decompressed size to its compressed size. A file may always
#: grow to ``MAX_RECORD_BYTES``.
MAX_GROWTH = 1000
#: The start of Zstandard data. No serialized ROS 2 message starts with these bytes.
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
#: Bytes that are copied at a time.
_BLOCK_SIZE = 1 << 20
_OPENERS = {"zstd": zstandard.open, "lz4": lz4.frame.open, "bz2": bz2.open}


def too_large_error(what: str) -> InputError:
    return InputError(f"{what} is over the limit of {MAX_RECORD_BYTES >> 20} MB")


def decompress(content: bytes, compression: str, what: str) -> bytes:
    """Decompress one message or chunk. Damage raises the compression library's own error."""
    if compression in ("", "none"):
        return content
    if compression not in _OPENERS:
        raise ValueError(f"unknown compression {compression!r}")
    with _OPENERS[compression](io.BytesIO(content), "rb") as stream:
        decompressed = read_at_most(stream, MAX_RECORD_BYTES)
    if decompressed is None:
        raise too_large_error(what)
    return decompressed


def decompress_file(path: Path, target: Path) -> None:
    """Write the content of a ``.zstd`` file to ``target``."""
    limit = max(MAX_RECORD_BYTES, MAX_GROWTH * path.stat().st_size)
    with zstandard.open(path, "rb") as stream, target.open("wb") as output:
        while block := stream.read(_BLOCK_SIZE):
            output.write(block)
            if output.tell() > limit:
                raise InputError(f"{path} unpacks to over the limit of {MAX_GROWTH} times its size")
