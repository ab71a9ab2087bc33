"""The agents in a serialized message.

Their number and their ids change from message to message, so the fixed offsets of
``io.messages.cdr`` do not apply. This steps over what is not needed, such as the covariances.
"""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gap_monitor.config.agents import DETECTIONS, MAX_AGENTS, ODOMETRY, POSE, POSES
from gap_monitor.config.perception import TRANSFORMS
from gap_monitor.io.messages.cdr import HEADER_SIZE, BadMessageError, byte_order, padding
from gap_monitor.signals.time import SECOND
from gap_monitor.utils import rotations

#: The most entries of an array in a message, whether or not they are agents.
MAX_ENTRIES = 5 * MAX_AGENTS
_POSE_SIZE, _COVARIANCE_SIZE = 7, 36  # In float64.


class Entry(NamedTuple):
    stamp: int  # ns
    frame: str  # The TF frame of its position.
    values: tuple[float, ...]  # A row of a ``Sighting``.
    id: str = ""
    label: str = ""  # Its class.


class _Cursor:
    def __init__(self, raw: bytes) -> None:
        self._raw, self._order, self._offset = raw, byte_order(raw), HEADER_SIZE

    def _read(self, code: str, size: int, count: int) -> tuple[float, ...]:
        self._offset += padding(self._offset, size)
        values = struct.unpack_from(f"{self._order}{count}{code}", self._raw, self._offset)
        self._offset += size * count
        return values

    def floats(self, count: int, then_skip: int = 0) -> tuple[float, ...]:
        values = self._read("d", 8, count)
        self._offset += 8 * then_skip
        return values

    def count(self) -> int:
        count = int(self._read("I", 4, 1)[0])
        if count > MAX_ENTRIES:
            raise BadMessageError(f"an array over the limit of {MAX_ENTRIES} entries")
        return count

    def text(self) -> str:
        size = int(self._read("I", 4, 1)[0])
        (encoded,) = struct.unpack_from(f"{size}s", self._raw, self._offset)
        self._offset += size
        return str(encoded.rstrip(b"\0").decode(errors="replace"))

    def header(self) -> tuple[int, str]:
        seconds, nanoseconds = self._read("i", 4, 2)
        return int(seconds * SECOND + nanoseconds), self.text().lstrip("/")


def _poses(cursor: _Cursor) -> Iterator[Entry]:
    header = cursor.header()
    for _ in range(cursor.count()):
        yield Entry(*header, cursor.floats(3, then_skip=4))


def _detections(cursor: _Cursor) -> Iterator[Entry]:
    """A detection is at its box. Detectors that leave that empty fill in the hypothesis."""
    header = cursor.header()
    for _ in range(cursor.count()):
        _, frame = cursor.header()
        hypotheses = []
        for _ in range(cursor.count()):
            label = cursor.text()
            score, *position = cursor.floats(4, then_skip=4 + _COVARIANCE_SIZE)
            hypotheses.append((score, label, tuple(position)))
        _, label, of_hypothesis = max(hypotheses, default=(0.0, "", (0.0, 0.0, 0.0)))
        of_box = cursor.floats(3, then_skip=4 + 3)
        position_of = of_box if any(of_box) else of_hypothesis
        yield Entry(header[0], header[1] or frame, position_of, cursor.text(), label)


def _transforms(cursor: _Cursor) -> Iterator[Entry]:
    for _ in range(cursor.count()):
        header, child = cursor.header(), cursor.text().lstrip("/")
        yield Entry(*header, cursor.floats(3, then_skip=4), child)


def _pose(cursor: _Cursor) -> Iterator[Entry]:
    yield Entry(*cursor.header(), cursor.floats(3))


def _odometry(cursor: _Cursor) -> Iterator[Entry]:
    header, _ = cursor.header(), cursor.text()
    *position, x, y, z, w = cursor.floats(_POSE_SIZE, then_skip=_COVARIANCE_SIZE)
    yield Entry(*header, (*position, *rotations.to_angles((w, x, y, z)), *cursor.floats(6)))


_PARSERS: dict[str, Callable[[_Cursor], Iterator[Entry]]] = {
    POSES: _poses,
    DETECTIONS: _detections,
    TRANSFORMS: _transforms,
    POSE: _pose,
    ODOMETRY: _odometry,
}


def entries_in(raw: bytes, type_name: str) -> list[Entry]:
    """Raises ``BadMessageError``."""
    try:
        return list(_PARSERS[type_name](_Cursor(raw)))
    except struct.error:
        raise BadMessageError(f"a message that is no {type_name}") from None
