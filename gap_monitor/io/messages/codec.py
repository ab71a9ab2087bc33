"""Serialized ROS messages to samples and back, without ROS."""

import math
import re
import struct
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.config.entries import NANOSECONDS
from gap_monitor.config.schema import Config
from gap_monitor.config.sources import CaseSource
from gap_monitor.config.values import UNUSED
from gap_monitor.io.messages.cdr import CODES, BadMessageError, Place, Reader, Shape, pack
from gap_monitor.io.messages.definitions import TIME, Definitions
from gap_monitor.io.messages.readings import Converter, Reading, check_signal, readings_of
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

CLOCK_TOPIC = "/clock"
MAX_NAMES, MAX_NAME = 2000, 200
_MAX_PLANS = 32


def first_stamp(raw: bytes) -> int:
    """The time that a serialized message starts with, as a header or a clock does; or zero."""
    if len(raw) < 12:
        return 0
    seconds, rest = struct.unpack_from("<iI" if raw[1] else ">iI", raw, 4)
    return int(seconds * SECOND + rest)


def with_first_stamp(raw: bytes, stamp: int) -> bytes:
    if len(raw) < 12:
        return raw
    packed = struct.pack("<iI" if raw[1] else ">iI", *divmod(stamp % (2**31 * SECOND), SECOND))
    return raw[:4] + packed + raw[12:]


class _Plan(NamedTuple):
    """How to read the messages of one shape."""

    reader: Reader
    stamp: list[tuple[int, int]]  # Which values add up to it, and the ns in a unit of each.
    columns: tuple[int, ...]
    values: Callable[[Floats], Floats]
    lapses: bool = False


class Codec:
    """Reads and writes the messages of one source. Its type is not looked up until needed."""

    def __init__(
        self, config: Config, index: int, layout: Layout, definitions: Definitions
    ) -> None:
        self.index, self.source = index, config.sources[index]
        self.names_seen: dict[str, None] = {}
        source, group = self.source, self.source.GROUP
        self._layout, self._definitions = layout, definitions
        self._entries = config.entries(source)
        self._slots = source.joints or tuple(layout.main_signals(group))
        self._names = source.names or source.preset.names
        if self._names and "{index}" not in self._names:
            self._names += "[{index}]"
        self._modes = [
            (name, mode, mode.field or source.preset.mode_field)
            for name, mode in config.modes.items()
            if group == "mode" and mode.topic == source.topic
        ]
        self._is_text = isinstance(source, CaseSource)
        self._plans: deque[_Plan] = deque(maxlen=_MAX_PLANS)
        for name in self._entries.keys() & source.fields.keys():
            check_signal(name, self._entries[name], layout, group, f"{source.topic}: fields")
        #: As they are in a message that has the config's joints in the config's order.
        self.readings = self._readings(self._slots)
        if not self.readings and group != "mode":
            raise InputError(
                f"{source.topic} ({source.type}) gives no {group} signal that this robot has and "
                f"no earlier topic gives. It gives {', '.join(source.entries)}; "
                f"the robot has {', '.join(layout.signals(group)[:40]) or 'none'}"
            )

    def _readings(self, slots: Sequence[str]) -> list[Reading]:
        return list(readings_of(self._entries, slots, self._layout, self.source.GROUP))

    def check_paths(self) -> None:
        """Raises ``InputError`` on a path that the type lacks, or ``UnknownTypeError``."""
        for key in {key for reading in self.readings for key in reading.keys}:
            self._valid(key, CODES)
        for path in filter(
            None, [self._names and self._name_path(0), *(m[2] for m in self._modes)]
        ):
            self._valid([path], [*CODES, "string"])
        self._stamp_paths  # noqa: B018

    def _valid(self, paths: Sequence[str], types: Iterable[str]) -> str:
        """The first of the paths that leads to one value of such a type."""
        problems = []
        for path in paths:
            try:
                member = self._definitions.member_at(self.source.type, path)
                if "{index}" in path:
                    raise InputError(f"{path}: {{index}} is only for signals with {{joint}}")
                if member.length is None and member.type in types:
                    return path
                what = "an array" if member.length is not None else f"a {member.type}"
                raise InputError(f"{path} is {what}, not a number")
            except InputError as error:
                problems.append(error)
        raise type(problems[0])(f"{self.source.topic}: {problems[0]}")

    @cached_property
    def _stamp_paths(self) -> dict[str, int]:
        """The fields that add up to the stamp, with the ns in a unit of each."""
        stamp, members = self.source.stamp or self.source.preset.stamp, self._members
        if stamp is None:
            path = "header.stamp" if "header" in members else "stamp"
            own = members.get(path.partition(".")[0])
            if not own or own.type not in ("std_msgs/msg/Header", TIME):
                return {}
        elif stamp.path.lower() == "none":
            return {}
        elif "{" in stamp.path or self._definitions.member_at(self.source.type, stamp.path) != (
            TIME,
            None,
        ):
            return {self._valid([stamp.path], CODES): NANOSECONDS[stamp.unit]}
        else:
            path = stamp.path
        return {f"{path}.sec": SECOND, f"{path}.nanosec": 1}

    @property
    def _members(self) -> dict[str, Any]:
        return self._definitions.members(self.source.type)

    def decode(self, raw: bytes, sent: int, arrived: int) -> Sample:
        """Raises ``BadMessageError``."""
        if self._is_text:
            text = Shape(raw, self.source.type, self._definitions, ["data"]).texts["data"]
            return Sample(self.index, (), np.zeros(0), 0, sent, arrived, text=text)
        for plan in self._plans:
            if (numbers := plan.reader.read(raw)) is not None:
                break
        else:
            plan = self._plan(raw)
            self._plans.appendleft(plan)
            numbers = plan.reader.values.unpack_from(raw)
        stamp = sum(numbers[i] * unit for i, unit in plan.stamp)
        stamp = round(stamp) if abs(stamp) < 2**62 else 0
        values = plan.values(np.array(numbers, float))
        return Sample(self.index, plan.columns, values, stamp, sent, arrived, plan.lapses)

    @cached_property
    def _roots(self) -> set[str]:
        self.check_paths()
        preset = self.source.preset
        paths = [path for reading in self.readings for key in reading.keys for path in key]
        paths += [*self._stamp_paths, *preset.absent_flags.values(), self._names or ""]
        paths += [path for _, _, path in self._modes]
        return {re.split(r"[.\[]", path)[0] for path in paths} & self._members.keys()

    def _plan(self, raw: bytes) -> _Plan:
        shape = Shape(raw, self.source.type, self._definitions, self._roots)
        readings = [] if self._modes else self._readings_in(shape)
        flags = self.source.preset.absent_flags
        flagged = [r for r in readings if r.name in flags and shape.constant(flags[r.name]) == -1]
        located = {key: _first_place(shape, key) for r in readings for key in r.keys}
        stamp = {shape.place(path): unit for path, unit in self._stamp_paths.items()}
        places = sorted({place for place in (*located.values(), *stamp) if place})
        slot: dict[Place | None, int] = {place: i for i, place in enumerate(places)}
        timing = [(slot[place], unit) for place, unit in stamp.items() if place]
        if self._modes:
            columns = tuple(self._layout.index["mode"][name] for name, _, _ in self._modes)
            meant = [mode.is_meant_by(name, shape.constant(at)) for name, mode, at in self._modes]
            return _Plan(shape.reader(places), timing, columns, lambda _: np.array(meant, float))
        converter = Converter(
            readings, lambda _, key: slot.get(located[key]), self._layout, self.source.GROUP
        )
        doubted = [([slot[located[key]] for key in r.keys], r.is_quaternion) for r in flagged]

        def values(numbers: Floats) -> Floats:
            for own, is_quaternion in doubted:
                if not numbers[own[is_quaternion:]].any():
                    numbers[own] = math.nan
            return converter.values(numbers)

        lapses = converter.lapses or bool(flagged)
        return _Plan(shape.reader(places), timing, converter.columns, values, lapses)

    def _readings_in(self, shape: Shape) -> list[Reading]:
        preset, names = self.source.preset, self._names_in(shape)
        skipped = min(shape.constant(preset.skip), 1 << 16) if preset.skip else 0
        slots = (*[UNUSED] * skipped, *(names or self._slots))
        for entry in self._entries.values():
            for array in re.findall(r"([^|]+?)\[\{index\}\]", "|".join(entry.places)):
                length = shape.lengths.get(array, len(slots))
                if length != len(slots) and (length or preset.skip):
                    what = f"joints ({', '.join(slots[skipped:])})"
                    what = "inputs of the policy" if self.source.GROUP == "observation" else what
                    raise BadMessageError(f"{length} values for {len(slots)} {what}")
        if preset.body_frame_flag and "base/linear_velocity" in self._layout.world:
            path, value = preset.body_frame_flag
            if "base/linear_velocity" in self._entries and shape.constant(path) == value:
                raise BadMessageError(
                    "velocity in the body's frame; set frame: frd on base/linear_velocity in fields"
                )
        joints = {self._layout.aliases.get(joint, joint): joint for joint in self._slots}
        return self._readings([joints.get(name, UNUSED) for name in names] if names else slots)

    def _names_in(self, shape: Shape) -> list[str]:
        names: list[str] = []
        while self._names and (name := shape.constant(self._name_path(len(names)))) is not None:
            names.append(str(name))
            if len(names) > MAX_NAMES or len(names[-1]) > MAX_NAME:
                raise BadMessageError(
                    f"names over the limit of {MAX_NAMES}, or of {MAX_NAME} characters each"
                )
        if len(self.names_seen) < 200:
            self.names_seen.update(dict.fromkeys(names))
        return names

    def _name_path(self, index: int) -> str:
        return str(self._names).replace("{index}", str(index))

    def encode(self, sample: Sample, stamp: int) -> bytes | None:
        """This source's share of a sample as a message; None if it has no share."""
        row = np.full(len(self._layout.signals(self.source.GROUP)), math.nan)
        row[list(sample.columns)] = sample.values
        values = self._mode_values(row) if self._modes else self._values(sample, row)
        if not values:
            return None
        for path, unit in self._stamp_paths.items():
            kind = self._definitions.member_at(self.source.type, path).type
            whole, stamp = (stamp / unit, 0) if kind.startswith("float") else divmod(stamp, unit)
            values[path] = whole % 2**31 if kind.endswith("int32") else whole
        try:
            return pack(self.source.type, self._definitions, values)
        except BadMessageError as error:
            raise InputError(f"cannot publish on {self.source.topic}: {error}") from None

    def _values(self, sample: Sample, row: Floats) -> dict[str, Any]:
        values: dict[str, Any] = {}
        readings, present = self.readings, set(sample.columns)
        if self._names:
            joints = {r.joint: None for r in readings if r.joint and present & set(r.columns)}
            readings = self._readings(list(joints))
            for i, joint in enumerate(joints):
                said = self._layout.aliases.get(joint, joint)
                is_text = (
                    self._definitions.member_at(self.source.type, self._names).type == "string"
                )
                values[self._name_path(i)] = said if is_text or not said.isdecimal() else int(said)
        if not any(present & set(reading.columns) for reading in readings):
            return {}
        if self.source.preset.skip:
            values[f"data[{len(self._slots) - 1}]"] = math.nan
        sent = {reading.name for reading in readings if present & set(reading.columns)}
        for reading in readings:
            # A field that every message has must not read as zero where the log has nothing.
            fixed = "[" not in reading.keys[0][0] or not reading.joint
            if reading.name in sent or fixed:
                raw = reading.raw_of(row) or [math.nan] * len(reading.keys)
                values.update(zip(map(self._written, reading.keys), raw, strict=True))
        return values

    def _written(self, key: tuple[str, ...]) -> str:
        return key[0] if len(key) == 1 else self._valid(key, CODES)

    def _mode_values(self, row: Floats) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, mode, path in self._modes:
            said: Any = (*mode.value, name)[0]
            is_text = self._definitions.member_at(self.source.type, path).type == "string"
            if not is_text:
                try:
                    said = float({"true": 1, "false": 0}.get(said.lower(), said))
                except ValueError:
                    raise InputError(f"modes.{name}: {path} is a number, not {said!r}") from None
            if row[self._layout.index["mode"][name]] == 1:
                return {path: said}
            values[path] = "" if is_text else float(said == 0)
        return values


def _first_place(shape: Shape, paths: Sequence[str]) -> Place | None:
    return next(filter(None, map(shape.place, paths)), None)
