"""Where the fields of a serialized message lie, and writing one from fields by path.

Decoding a whole message costs more than a tick's physics. Most messages on a topic have the same
shape, so one is walked, and the rest are read at the offsets found.
"""

import re
import struct
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from gap_monitor.io.messages.definitions import Definitions, Member
from gap_monitor.utils.errors import InputError, quoted

CODES = {
    "bool": "?", "byte": "B", "octet": "B", "char": "B", "int8": "b", "uint8": "B",
    "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q",
    "float32": "f", "float64": "d",
}  # fmt: skip
HEADER = 4
MAX_DEPTH, MAX_FIELDS = 32, 50_000
_ELEMENT = re.compile(r"(.+)\[(\d{1,7})\](?::(\w+))?", re.ASCII)


class BadMessageError(Exception):
    """One message cannot be used. Others on its topic may be fine."""

    def __init__(self, message: str) -> None:
        super().__init__(quoted(message, 600))


class Place(NamedTuple):
    offset: int
    code: str  # For ``struct``.


class Shape:
    """One message, walked as far as the last of the ``wanted`` top-level fields."""

    def __init__(
        self, raw: bytes, name: str, definitions: Definitions, wanted: Collection[str]
    ) -> None:
        self.lengths: dict[str, int] = {}  # Of sequences.
        self.texts: dict[str, str] = {}
        self._raw, self._definitions = raw, definitions
        self._places: dict[str, tuple[Place, int]] = {}
        self._guards: set[Place] = {Place(0, "2s")}
        self._at, self._budget = HEADER, MAX_FIELDS
        try:
            if len(raw) < HEADER or raw[0] or raw[1] > 1:
                raise struct.error
            self._order = "<" if raw[1] else ">"
            left = set(wanted)
            for field, member in definitions.members(name).items():
                if left:
                    self._walk(field, member, 0)
                left.discard(field)
            if self._at > len(raw):
                raise struct.error
        except struct.error:
            raise BadMessageError(f"a message that is no {name}") from None
        except InputError as error:  # A type that only this message has turned out to hold.
            raise BadMessageError(f"a message that cannot be read: {error}") from None

    def _walk(self, path: str, member: Member, depth: int) -> None:
        self._budget -= 1
        if self._budget < 0 or depth > MAX_DEPTH:
            raise BadMessageError(
                f"a message over the limit of {MAX_FIELDS} fields or {MAX_DEPTH} levels"
            )
        count = member.length
        if count == 0:
            count = self.lengths[path] = self._length()
        if member.type in CODES:
            size = struct.calcsize(f"<{CODES[member.type]}")
            self._at += (HEADER - self._at) % size if count != 0 else 0
            self._places[path] = Place(self._at, CODES[member.type]), count or 0
            self._at += size * (1 if count is None else count)
        elif count is not None:
            for i in range(count):
                self._walk(f"{path}[{i}]", Member(member.type, None), depth + 1)
        elif member.is_message:
            for field, inner in self._definitions.members(member.type).items():
                self._walk(f"{path}.{field}", inner, depth + 1)
        elif member.type == "string":
            size = self._length()
            self._guards.add(Place(self._at, f"{size}s"))
            text = self._raw[self._at : self._at + size]
            self.texts[path] = text.rstrip(b"\0").decode(errors="replace")
            self._at += size
        else:
            raise BadMessageError(f"a field of type {member.type}, which cannot be read")

    def _length(self) -> int:
        self._at += (HEADER - self._at) % 4
        self._guards.add(Place(self._at, "4s"))
        length: int = struct.unpack_from(f"{self._order}I", self._raw, self._at)[0]
        self._at += 4
        if length > len(self._raw) - self._at:
            raise struct.error
        return length

    def place(self, path: str) -> Place | None:
        """Where a number lies; None if it is past the end of its sequence."""
        if path in self._places:
            return self._places[path][0]
        found = _ELEMENT.fullmatch(path)
        if not found or found[1] not in self._places:
            return None
        (offset, code), count = self._places[found[1]]
        size, own = struct.calcsize(f"<{code}"), CODES.get(found[3], code)
        start = int(found[2]) * size
        fits = start + struct.calcsize(f"<{own}") <= count * size
        return Place(offset + start, own) if fits else None

    def constant(self, path: str) -> Any:
        """A text or number, or None. Other messages then match only if theirs is the same."""
        if (place := self.place(path)) is None:
            return self.texts.get(path)
        self._guards.add(Place(place.offset, f"{struct.calcsize(f'<{place.code}')}s"))
        return struct.unpack_from(self._order + place.code, self._raw, place.offset)[0]

    def reader(self, places: list[Place]) -> "Reader":
        """A reader of these places, which must be in order and distinct."""
        guards = self._joined(sorted(self._guards))
        return Reader(self._at, guards, guards.unpack_from(self._raw), self._joined(places))

    def _joined(self, places: list[Place]) -> struct.Struct:
        parts, at = [self._order], 0
        for offset, code in places:
            if offset < at:
                raise BadMessageError("a message in which the config's fields overlap")
            parts.append(f"{offset - at}x{code}")
            at = offset + struct.calcsize(f"<{code}")
        return struct.Struct("".join(parts))


class Reader(NamedTuple):
    size: int
    guards: struct.Struct
    expected: tuple[bytes, ...]
    values: struct.Struct

    def read(self, raw: bytes) -> tuple[Any, ...] | None:
        """The values, if the message has the same lengths and texts, and so the same shape."""
        if len(raw) < self.size or self.guards.unpack_from(raw) != self.expected:
            return None
        return self.values.unpack_from(raw)


def _as_bytes(path: str, value: Any) -> list[tuple[str, Any]]:
    element, _, packed = path.partition(":")
    if not packed:
        return [(path, value)]
    array, _, index = element[:-1].rpartition("[")
    raw = struct.pack(f"<{CODES[packed]}", value if packed.startswith("float") else round(value))
    return [(f"{array}[{int(index) + i}]", byte) for i, byte in enumerate(raw)]


def pack(name: str, definitions: Definitions, values: Mapping[str, Any]) -> bytes:
    """A message with these values by path. The rest is zero or empty; holes in arrays are NaN."""
    try:
        spread = dict(pair for path, value in values.items() for pair in _as_bytes(path, value))
        return _packed(name, definitions, spread)
    except (struct.error, ValueError, OverflowError, RecursionError):
        raise BadMessageError(f"a value that does not fit a {name}") from None


def _packed(name: str, definitions: Definitions, values: Mapping[str, Any]) -> bytes:
    lengths: dict[str, int] = {}
    for path in values:
        for at in (i for i, letter in enumerate(path) if letter == "["):
            index = int(path[at + 1 : path.index("]", at)])
            lengths[path[:at]] = max(lengths.get(path[:at], 0), index + 1)
    out, budget = bytearray(b"\0\1\0\0"), MAX_FIELDS + 2 * len(values)

    def put(code: str, value: Any) -> None:
        out.extend(bytes((HEADER - len(out)) % struct.calcsize(f"<{code}")))
        out.extend(struct.pack(f"<{code}", value if code in "fd" else round(value)))

    def write(path: str, member: Member, hole: float = 0.0) -> None:
        nonlocal budget
        if (budget := budget - 1) < 0:
            raise BadMessageError(f"{name} is over the limit of {MAX_FIELDS} fields")
        if member.length is not None:
            if not member.length:
                put("I", lengths.get(path, 0))
            hole = float("nan") if not member.length and member.type.startswith("float") else 0.0
            for i in range(member.length or lengths.get(path, 0)):
                write(f"{path}[{i}]", Member(member.type, None), hole)
        elif member.is_message:
            for field, inner in definitions.members(member.type).items():
                write(f"{path}.{field}".lstrip("."), inner)
        elif member.type in CODES:
            put(CODES[member.type], values.get(path, hole))
        else:
            text = str(values.get(path, "")).encode() + b"\0"
            put("I", len(text))
            out.extend(text)

    write("", Member(name, None))
    return bytes(out)
