"""What fields a message type has, found without ROS."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.interfaces import Nodetype
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from gap_monitor.io.messages.vendor_types import LAYOUTS
from gap_monitor.utils.errors import InputError, one_line, unknown
from gap_monitor.utils.files import read_text

MAX_BYTES, MAX_WORDS, MAX_NESTING = 1 << 20, 10_000, 5
TIME = "builtin_interfaces/msg/Time"
_STEP = re.compile(r"([A-Za-z_]\w*)(?:\[(\d{1,6}|\{index\})\])?", re.ASCII)
_IDL_IDLE = (
    r'"(?:\\.|[^"\\])*"?|#.*|//.*|/\*(?s:.*?)(?:\*/|\Z)',  # Texts, includes and comments.
    r"@\w+\s*(\([^()@]*\))?",  # Annotations.
    r"\bconst\s[^;]*;?",
    r"\bmodule\s+\w+\s*\{\s*\}\s*;",  # What held only constants.
)


class UnknownTypeError(InputError):
    """No definition of a message type was found. A bag may yet bring one."""


class Member(NamedTuple):
    type: str  # A primitive such as ``float64``, or a message type.
    length: int | None  # None for one value; 0 for a sequence.

    @property
    def is_message(self) -> bool:
        return "/" in self.type


@cache
def typestore() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)


def parse(text: str, name: str) -> dict[str, Any]:
    """The types in a ``.msg`` text or a bag's schema, as rosbags describes them."""
    try:
        if len(text) > MAX_BYTES:
            raise TypesysError("it is over the limit of 1 MB")
        if not text.startswith("=" * 80 + "\nIDL: "):
            lines = [line for line in text.split("\n") if line.strip()[:1] not in ("", "#")]
            _check_words("\n".join(line.partition("#")[0] for line in lines))
            return dict(get_types_from_msg("\n".join([*lines, ""]), name))
        files = [_bare_idl(file) for file in re.split(r"(?m)^={80}\nIDL: .*\n", text)[1:]]
        _check_words(" ; ".join(files))
        return {key: value for file in files for key, value in get_types_from_idl(file).items()}
    except Exception as error:  # Besides its own, rosbags raises those of int(), dicts and others.
        raise InputError(f"the definition of {name} cannot be read: {one_line(error)}") from None


def _check_words(text: str) -> None:
    if len(re.findall(r"\w+|\S", text)) > MAX_WORDS:
        raise TypesysError(f"it is over the limit of {MAX_WORDS} words")


def _bare_idl(text: str) -> str:
    """Only the types. The parser is slow on values, and its time multiplies with their nesting."""
    for idle in _IDL_IDLE:
        text = re.sub(idle, " ", text)
    depths = accumulate(1 if mark in "{<" else -1 for mark in re.findall(r"[{}<>]", text))
    if "(" in text or any(not 0 <= depth <= MAX_NESTING for depth in depths):
        raise TypesysError(f"it has parentheses, or is over the limit of {MAX_NESTING} levels")
    return text


class Definitions:
    """Looks in ROS's standard types, a bag's schemas, the user's folders, ROS, and the presets."""

    def __init__(self, folders: Sequence[Path] = (), schemas: Mapping[str, str] = {}) -> None:
        self._folders = folders
        self._schemas = schemas
        self._parsed: dict[str, Any] = {}
        self._members: dict[str, dict[str, Member]] = {}

    def members(self, name: str) -> dict[str, Member]:
        if name not in self._members:
            if name not in typestore().fielddefs and name not in self._parsed:
                self._parsed.update(parse(self._text(name), name))
            found = typestore().fielddefs.get(name) or self._parsed.get(name)
            if found is None:
                raise InputError(f"the schema of {name} does not define it")
            self._members[name] = {field: _member(node) for field, node in found[1]}
        return self._members[name]

    def schema(self, name: str) -> str:
        """A type's definition and those that it uses, as a bag stores them."""
        names, texts = [name], []
        for own in names:
            used = (member.type for member in self.members(own).values() if member.is_message)
            names += [other for other in dict.fromkeys(used) if other not in names]
            if own in typestore().fielddefs:
                text = typestore().generate_msgdef(own, ros_version=2)[0].partition("=" * 80)[0]
            else:
                text = self._text(own)
            heading = f"{'=' * 80}\nMSG: {own.replace('/msg/', '/')}\n" * (own != name)
            texts.append(f"{heading}{text.strip()}\n")
        return "".join(texts)

    def _text(self, name: str) -> str:
        if self._schemas.get(name):
            return self._schemas[name]
        for file in self._files(name):
            if os.path.isfile(file):
                return read_text("message definition", file, MAX_BYTES).replace("\r", "")
        if name in LAYOUTS:
            return LAYOUTS[name].replace("; ", "\n")
        raise UnknownTypeError(
            f"the fields of {name} are unknown. Source the workspace that has it, "
            "or name a folder with its .msg file under `messages` in the config"
        )

    def _files(self, name: str) -> Iterator[Path]:
        file = f"{name.rpartition('/')[2]}.msg"
        for folder in self._folders:
            yield from (folder / f"{name}.msg", folder / "msg" / file, folder / file)
        for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
            yield Path(prefix, "share", f"{name}.msg")

    def member_at(self, name: str, path: str) -> Member:
        """What a field path leads to. Raises ``InputError`` with the valid fields."""
        path, _, packed = path.partition(":")
        member, walked = Member(name, None), name
        for step in path.split("."):
            if not (found := _STEP.fullmatch(step)):
                raise InputError(f"{path[:200]!r} is no field path, such as motors[0].q")
            if member.length is not None:
                raise InputError(
                    f"{walked} is an array: add an index such as [0], or an order for a quaternion"
                )
            members = self.members(member.type) if member.is_message else {}
            if found[1] not in members:
                raise InputError(f"{walked}: {unknown('field', found[1], members)}")
            member, walked = members[found[1]], f"{walked}.{step}"
            if found[2]:
                if member.length is None:
                    raise InputError(f"{walked}: {found[1]} is no array")
                if found[2].isdigit() and 0 < member.length <= int(found[2]):
                    raise InputError(f"{walked}: {found[1]} has only {member.length} elements")
                member = Member(member.type, None)
        if packed and (member.type not in ("uint8", "byte", "octet") or not path.endswith("]")):
            raise InputError(f"{walked} is no element of an array of bytes, so takes no :{packed}")
        return Member(packed, None) if packed else member


def _member(node: Any) -> Member:
    kind, detail = node
    if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE):
        return Member(_member(detail[0]).type, detail[1] if kind == Nodetype.ARRAY else 0)
    return Member(detail if kind == Nodetype.NAME else detail[0], None)
