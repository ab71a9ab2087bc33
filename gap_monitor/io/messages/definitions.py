"""What fields a message type has, found without ROS."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import FieldDesc, Typesdict
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from gap_monitor.io.messages.definition_parser import MAX_BYTES, SEPARATOR, parse_definition
from gap_monitor.io.messages.vendor_types import VENDOR_DEFINITIONS
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.files import read_text

TIME = "builtin_interfaces/msg/Time"
HEADER_TYPE = "std_msgs/msg/Header"
_BYTE_TYPES = ("uint8", "byte", "octet")
#: What lies between the dots of a field path: ``q``, ``motors[0]`` or ``motors[{index}]``.
_STEP = re.compile(r"(?P<field>[A-Za-z_]\w*)(?:\[(?P<index>\d{1,6}|\{index\})\])?", re.ASCII)


class UnknownTypeError(InputError):
    """No definition of a message type was found. A bag that is opened later may supply it."""


class Member(NamedTuple):
    """The type of one field of a message."""

    type: str  # A primitive such as ``float64``, or a message type.
    length: int | None  # A fixed array's length; 0 for a sequence; None for a single value.

    @property
    def is_message(self) -> bool:
        return "/" in self.type

    @property
    def is_sequence(self) -> bool:
        """Whether the field is an array whose length each message states."""
        return self.length == 0

    @property
    def element(self) -> "Member":
        return Member(self.type, None)


@cache
def typestore() -> Typestore:
    """ROS's standard types."""
    return get_typestore(Stores.ROS2_HUMBLE)


class Definitions:
    """Looks up message types by their full names, such as ``sensor_msgs/msg/Imu``.

    A type is searched for in this order: ROS's standard types, a bag's ``schemas`` (text by type
    name), the user's ``folders``, the sourced ROS workspaces, and ``vendor_types``.
    """

    def __init__(
        self, folders: Sequence[Path] = (), schemas: Mapping[str, str] | None = None
    ) -> None:
        self._folders = folders
        self._schemas = schemas or {}
        self._parsed: Typesdict = {}
        self._members: dict[str, dict[str, Member]] = {}

    def members(self, type_name: str) -> dict[str, Member]:
        """The fields of a type, in the order in which they are serialized."""
        if type_name not in self._members:
            fields = self._field_descriptions(type_name)
            self._members[type_name] = {name: _member(field) for name, field in fields}
        return self._members[type_name]

    def schema(self, type_name: str) -> str:
        """A type's definition and those that it uses, as a bag stores them."""
        names = [type_name]
        for name in names:  # The list grows as types are met, breadth first.
            for member in self.members(name).values():
                if member.is_message and member.type not in names:
                    names.append(member.type)
        schema = self._single_definition(type_name)
        for name in names[1:]:
            schema += f"{SEPARATOR}\nMSG: {name.replace('/msg/', '/')}\n"
            schema += self._single_definition(name)
        return schema

    def member_at(self, type_name: str, path: str) -> Member:
        """The type of the field at ``path``. A bad path raises ``InputError`` with valid fields."""
        path, _, packed_type = path.partition(":")
        member = Member(type_name, None)
        walked = type_name
        for text in path.split("."):
            step = _STEP.fullmatch(text)
            if not step:
                raise InputError(f"{path[:200]!r} is no field path, such as motors[0].q")
            member = self._field_of(member, step["field"], walked)
            walked += f".{text}"
            if step["index"]:
                member = _element_of(member, step["index"], f"{walked}: {step['field']}")
        if not packed_type:
            return member
        if member.type not in _BYTE_TYPES or not path.endswith("]"):
            raise InputError(
                f"{walked} is no element of an array of bytes, so takes no :{packed_type}"
            )
        return Member(packed_type, None)

    def _field_of(self, parent: Member, field: str, parent_path: str) -> Member:
        if parent.length is not None:
            raise InputError(
                f"{parent_path} is an array: add an index such as [0], or an order for a quaternion"
            )
        members = self.members(parent.type) if parent.is_message else {}
        if field not in members:
            raise InputError(f"{parent_path}: {unknown('field', field, members)}")
        return members[field]

    def _field_descriptions(self, type_name: str) -> Sequence[tuple[str, FieldDesc]]:
        standard = typestore().fielddefs
        if type_name not in standard and type_name not in self._parsed:
            self._parsed.update(parse_definition(self._find_text(type_name), type_name))
        definition = standard.get(type_name) or self._parsed.get(type_name)
        if definition is None:
            raise InputError(f"the schema of {type_name} does not define it")
        _constants, fields = definition
        return fields

    def _single_definition(self, type_name: str) -> str:
        if type_name in typestore().fielddefs:
            with_dependencies, _ = typestore().generate_msgdef(type_name, ros_version=2)
            text = with_dependencies.partition(SEPARATOR)[0]
        else:
            text = self._find_text(type_name)
        return f"{text.strip()}\n"

    def _find_text(self, type_name: str) -> str:
        if self._schemas.get(type_name):
            return self._schemas[type_name]
        for file in self._candidate_files(type_name):
            if os.path.isfile(file):
                return read_text("message definition", file, MAX_BYTES).replace("\r", "")
        if type_name in VENDOR_DEFINITIONS:
            return VENDOR_DEFINITIONS[type_name].replace("; ", "\n")
        raise UnknownTypeError(
            f"the fields of {type_name} are unknown. Source the workspace that has it, "
            "or name a folder with its .msg file under `messages` in the config"
        )

    def _candidate_files(self, type_name: str) -> Iterator[Path]:
        file_name = f"{type_name.rpartition('/')[2]}.msg"
        for folder in self._folders:
            yield folder / f"{type_name}.msg"
            yield folder / "msg" / file_name
            yield folder / file_name
        for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
            yield Path(prefix, "share", f"{type_name}.msg")


def _element_of(array: Member, index: str, what: str) -> Member:
    if array.length is None:
        raise InputError(f"{what} is no array")
    if index.isdigit() and not array.is_sequence and int(index) >= array.length:
        raise InputError(f"{what} has only {array.length} elements")
    return array.element


def _member(field: FieldDesc) -> Member:
    """Convert rosbags' field description, a pair of kind and details, to a ``Member``."""
    if field[0] == Nodetype.NAME:
        return Member(field[1], None)
    if field[0] == Nodetype.BASE:
        return Member(field[1][0], None)
    element, length = field[1]
    return Member(_member(element).type, length if field[0] == Nodetype.ARRAY else 0)
