"""Which fields of its messages a source uses, checked against the message type."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from gap_monitor.config.entries import NANOSECONDS
from gap_monitor.config.modes import ModeConfig
from gap_monitor.config.schema import Config
from gap_monitor.config.sources import SourceConfig
from gap_monitor.io.messages.cdr import STRUCT_CODES
from gap_monitor.io.messages.definitions import HEADER_TYPE, TIME, Definitions, Member
from gap_monitor.io.messages.readings import Reading, check_signal, readings_of
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.errors import InputError

#: The most of the robot's signals that an error message lists.
_MAX_LISTED = 40


class ModeField(NamedTuple):
    """The field whose value tells whether the robot is in a mode."""

    name: str
    mode: ModeConfig
    path: str


class SourceFields:
    """The field paths of one topic's signals, joint names, modes and stamp.

    The message type is not looked up until it is needed, since a bag may yet bring its definition.
    """

    def __init__(
        self, config: Config, source: SourceConfig, layout: Layout, definitions: Definitions
    ) -> None:
        self.source = source
        self.layout = layout
        self.definitions = definitions
        self.entries = config.entries(source)
        #: The joint at each index of a message without names.
        self.joints = source.joints or tuple(layout.main_signals(source.GROUP))
        #: The path of a joint's name, with ``{index}`` in it; empty if messages have no names.
        self.name_pattern = source.names or source.preset.names or ""
        if self.name_pattern and "{index}" not in self.name_pattern:
            self.name_pattern += "[{index}]"
        self.modes = [
            ModeField(name, mode, mode.field or source.preset.mode_field)
            for name, mode in config.modes.items()
            if source.GROUP == "mode" and mode.topic == source.topic
        ]
        for name in self.entries.keys() & source.fields.keys():
            key = f"{source.topic}: fields"
            check_signal(name, self.entries[name], layout, source.GROUP, key, self.joints)
        #: The readings of a message that has the config's joints in the config's order.
        self.readings = self.readings_for(self.joints)
        if not self.readings and source.GROUP != "mode":
            raise InputError(f"{source.topic} ({source.type}) {self._why_unused()}")

    def _why_unused(self) -> str:
        """Why nothing is read from the source, as the rest of a sentence about it."""
        group, offered = self.source.GROUP, self.source.entries
        if taken := list(readings_of(offered, self.joints, self.layout, group)):
            names = ", ".join(reading.name for reading in taken)
            return (
                f"is not read, since other topics already give {names}. In the fields of the "
                f"other topic, set to null what is to come from {self.source.topic}"
            )
        signals = ", ".join(self.layout.signals(group)[:_MAX_LISTED])
        return (
            f"gives no {group} signal that this robot has. It gives {', '.join(offered)}; "
            f"the robot has {signals or 'none'}"
        )

    def readings_for(self, joints: Sequence[str]) -> list[Reading]:
        """The readings of a message that has these joints in this order."""
        return list(readings_of(self.entries, joints, self.layout, self.source.GROUP, self.joints))

    def name_path(self, index: int) -> str:
        return self.name_pattern.replace("{index}", str(index))

    def member_at(self, path: str) -> Member:
        return self.definitions.member_at(self.source.type, path)

    def check_paths(self) -> None:
        """Check the paths of the signals, joint names, modes and stamp against the message type.

        Raises ``InputError`` on a path that the type lacks, or ``UnknownTypeError``.
        """
        for key in {key for reading in self.readings for key in reading.keys}:
            self.first_valid(key)
        label_paths = [self.name_path(0), *(mode.path for mode in self.modes)]
        for path in filter(None, label_paths):
            self.first_valid([path], types=[*STRUCT_CODES, "string"])
        self._find_stamp()

    def first_valid(self, paths: Sequence[str], types: Collection[str] = STRUCT_CODES) -> str:
        """The first of ``paths`` that leads to a single value of one of ``types``."""
        errors = []
        for path in paths:
            try:
                self._check_single_value(path, types)
            except InputError as error:
                errors.append(error)
            else:
                return path
        raise type(errors[0])(f"{self.source.topic}: {errors[0]}")

    @cached_property
    def stamp_units(self) -> dict[str, int]:
        """The paths of the fields that add up to the stamp, with the ns in a unit of each."""
        return self._find_stamp()

    @cached_property
    def top_level_fields(self) -> set[str]:
        """The message's top-level fields that the source reads from. Checks the paths first."""
        self.check_paths()
        paths = [path for reading in self.readings for key in reading.keys for path in key]
        paths += [*self.stamp_units, *self.source.preset.absent_flags.values(), self.name_pattern]
        paths += [mode.path for mode in self.modes]
        first_steps = {re.split(r"[.\[]", path)[0] for path in paths}
        return first_steps & self.definitions.members(self.source.type).keys()

    def _check_single_value(self, path: str, types: Collection[str]) -> None:
        member = self.member_at(path)
        if "{index}" in path:
            raise InputError(f"{path}: {{index}} is only for signals with {{joint}}")
        if member.length is not None:
            raise InputError(f"{path} is an array, not a number")
        if member.type not in types:
            raise InputError(f"{path} is a {member.type}, not a number")

    def _find_stamp(self) -> dict[str, int]:
        members = self.definitions.members(self.source.type)
        stamp = self.source.stamp or self.source.preset.stamp
        if stamp is None:
            path = "header.stamp" if "header" in members else "stamp"
            member = members.get(path.partition(".")[0])
            return _time_units(path) if member and member.type in (HEADER_TYPE, TIME) else {}
        if stamp.path.lower() == "none":
            return {}
        if "{" not in stamp.path and self.member_at(stamp.path) == Member(TIME, None):
            return _time_units(stamp.path)
        return {self.first_valid([stamp.path]): NANOSECONDS[stamp.unit]}


def _time_units(path: str) -> dict[str, int]:
    return {f"{path}.sec": SECOND, f"{path}.nanosec": 1}
