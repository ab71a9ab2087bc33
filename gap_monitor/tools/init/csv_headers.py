"""Which signals a table's columns hold, judged by the words in their headers."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.init.csv_preview import ColumnPreview, RecordingPreview, words_in
from gap_monitor.utils.jit import Floats

#: Header words for a planned value. A command column with none of these words is likelier to hold
#: what was really sent.
REFERENCE_WORDS = {"des", "desired", "ref"}
COMMAND_WORDS = REFERENCE_WORDS | {
    "action",
    "actions",
    "cmd",
    "command",
    "commands",
    "con",
    "control",
    "ctrl",
    "pwm",
    "reference",
    "setpoint",
    "target",
    "targets",
    "throttle",
    "u",
}
#: A column with one of these words in its header holds a command or a goal, not measured state.
REQUEST_WORDS = COMMAND_WORDS | {"goal"}
#: Words for a tool's pose or wrench, which has as many columns as a six-axis arm has joints.
TOOL_WORDS = {"eef", "ee", "tcp", "tool", "cartesian", "wrench"}
#: Words for what resembles the joints' state and is not, as robomimic's ``next_obs/joint_pos_cos``.
DERIVED_WORDS = {"next", "prev", "last", "cos", "sin", "object", "base", "root"}
MEASURED_WORDS = {"meas", "measured", "actual"}
#: The header words for each quantity. Here and in ``_BASE_VECTOR_WORDS`` the first quantity that
#: matches counts, so that ``q_vel`` is a velocity.
JOINT_QUANTITY_WORDS = {
    "velocity": {"dq", "qd", "v", "vel", "qvel", "velocity", "velocities", "speed"},
    "effort": {"tau", "torque", "torques", "effort", "efforts", "force"},
    "position": {"q", "pos", "qpos", "position", "positions", "angle", "angles"},
}
_BASE_VECTOR_WORDS = {
    "angular_velocity": {"gyro", "gyroscope", "omega", "angvel", "angular", "ang", "w"},
    "linear_velocity": {"linvel", "vel", "velocity", "linear", "lin", "v"},
    "position": {"pos", "position", "p"},
}
#: The start of the headers of gravity's direction in the base's axes. A quaternion is preferred.
_GRAVITY_PREFIX = r"grav|proj\w*_g_?$"
#: A pose with one of these words is the robot's relative to something else, or something else's.
_RELATIVE_WORDS = {"lane", "path", "err", "error", "rel", "relative", "object", "obstacle", "tag"}
#: For each signal, a regular expression for the end of its column's header.
_PLANAR_VELOCITY_ENDINGS = {
    "base/linear_velocity_x": r"vx|v|speed|lin\w*_x|linear",
    "base/linear_velocity_y": r"vy|lin\w*_y",
    "base/angular_velocity_z": r"wz|w|omega|v?yaw_?rate|vyaw|ang\w*_z|angular",
}
_STEERING_ENDINGS = {"base/steering_angle": r"steer(ing)?(_angle)?"}
_PLANAR_POSE_ENDINGS = {
    "base/position_x": "x",
    "base/position_y": "y",
    "base/orientation_z": "yaw|theta",
}
_JOINT_NAME_WORDS = {"joint", "motor", "servo", "name"}
_INDEX_WORDS = {"idx", "id", "index"}


class ColumnFamily(NamedTuple):
    """Columns that hold one quantity of every joint or rotor."""

    #: The columns' header, with ``{joint}`` or ``{index}`` as a placeholder. Columns that are
    #: numbered from 1 have a list of headers instead, because ``{index}`` counts from 0.
    pattern: str | list[str]
    words: set[str]
    members: list[ColumnPreview]

    @property
    def quantity(self) -> str | None:
        matches = (name for name, words in JOINT_QUANTITY_WORDS.items() if words & self.words)
        return next(matches, None)

    @property
    def values(self) -> Floats:
        return np.concatenate([column.values.ravel() for column in self.members])


class BaseColumn(NamedTuple):
    """A signal of the robot's base, and the column that holds it."""

    group: str  # state, command or goal
    signal: str
    pattern: str  # A header, with ``{axis}`` in it for a vector.
    column: ColumnPreview
    order: str | None = None  # Of an orientation in an array.


def find_families(recording: RecordingPreview, names: list[str]) -> list[ColumnFamily]:
    """The families with a column, or a list element, for each joint or rotor in ``names``."""
    if not names:
        return []
    by_header = {(column.file, column.header.lower()): column for column in recording.columns}
    families = []
    for column in recording.columns:
        file_words = words_in(Path(column.file).stem) if recording.is_split else set()
        if column.holds_lists and column.values.shape[-1] >= len(names):
            pattern = f"{column.header}[{{index}}]"
            families.append(ColumnFamily(pattern, column.words | file_words, [column]))
        else:
            for family in _families_led_by(column, names, by_header):
                families.append(family._replace(words=family.words | file_words))
    return families


def _families_led_by(
    first: ColumnPreview, names: list[str], by_header: dict[tuple[str, str], ColumnPreview]
) -> Iterator[ColumnFamily]:
    """The families in which ``first`` is the column of the first joint.

    Its header must contain that joint's name, or have 0 or 1 as its last number.
    """

    def column_named(header: str) -> ColumnPreview | None:
        return by_header.get((first.file, header.lower()))

    by_name = re.sub(re.escape(names[0]), "{joint}", first.header, count=1, flags=re.IGNORECASE)
    by_number = re.sub(r"(?<!\d)[01](?!.*\d)", "{index}", first.header)
    start = 1 if re.findall(r"\d+", first.header)[-1:] == ["1"] else 0
    for pattern in (by_name, by_number):
        if pattern == first.header:
            continue
        counts_from_one = start == 1 and "{index}" in pattern
        if counts_from_one and column_named(pattern.replace("{index}", "0")):
            continue  # This is the second column of a family that counts from 0.
        headers = [
            pattern.replace("{joint}", name).replace("{index}", str(index))
            for index, name in enumerate(names, start)
        ]
        found = filter(None, map(column_named, headers))
        members = [column for column in found if column.values.size or column.is_empty]
        if len(members) == len(names) and not all(column.is_empty for column in members):
            words = words_in(re.sub(r"\{\w+\}", " ", pattern))
            yield ColumnFamily(headers if counts_from_one else pattern, words, members)


def find_joint_column(columns: list[ColumnPreview]) -> ColumnPreview | None:
    """The column that says which joint a row is of, in a log with one joint in each row."""
    for column in columns:
        if column.words & _JOINT_NAME_WORDS and column.words <= _JOINT_NAME_WORDS | _INDEX_WORDS:
            return column
    return None


def find_base_vectors(columns: list[ColumnPreview]) -> list[BaseColumn]:
    """The base's measured vectors: sets of columns whose headers end in x, y and z.

    A set that also has a header ending in w is the orientation quaternion.
    """
    headers = {column.header for column in columns}
    vectors: dict[str, BaseColumn] = {}
    for column in columns:
        prefix = column.header[:-1]
        is_vector = column.header.endswith("x") and {f"{prefix}y", f"{prefix}z"} <= headers
        if not is_vector or words_in(prefix) & REQUEST_WORDS:
            continue
        order = "gravity" if re.search(_GRAVITY_PREFIX, prefix.lower()) else None
        quantity = "orientation" if order or f"{prefix}w" in headers else _vector_quantity(prefix)
        if quantity and (quantity not in vectors or vectors[quantity].order):
            pattern = f"{prefix}{{axis}}"
            vectors[quantity] = BaseColumn("state", f"base/{quantity}", pattern, column, order)
    for column in columns:
        if vector := _base_array(column):
            vectors.setdefault(vector.signal.removeprefix("base/"), vector)
    return list(vectors.values())


def _base_array(column: ColumnPreview) -> BaseColumn | None:
    """The base's vector in a column of arrays, such as ``base_ang_vel`` or ``imu_quat``."""
    words, width = column.words, column.values.shape[-1]
    is_of_base = words & {"base", "root", "imu", "gyro", "gravity"} and not words & REQUEST_WORDS
    if not (column.holds_lists and is_of_base):
        return None
    order = None
    if width == 4 and words & {"quat", "quaternion", "orientation"}:
        sizes = np.abs(column.values).mean(axis=0)  # While the base is upright, x is small.
        order = "wxyz" if sizes[0] > sizes[2] else "xyzw"
    elif width != 3:
        return None
    elif "gravity" in words:
        order = "gravity"
    quantity = "orientation" if order else _vector_quantity(column.header)
    return (
        BaseColumn("state", f"base/{quantity}", column.header, column, order) if quantity else None
    )


def _vector_quantity(prefix: str) -> str | None:
    if not prefix:
        return "position"
    matches = (name for name, words in _BASE_VECTOR_WORDS.items() if words & words_in(prefix))
    return next(matches, None)


def find_planar_columns(columns: list[ColumnPreview], *, is_wheeled: bool) -> list[BaseColumn]:
    """Columns of planar motion: a wheeled base's state and commands, or another robot's goal."""
    matches = []
    for column in columns:
        if column.words & REQUEST_WORDS:
            group = "command" if is_wheeled else "goal"
            endings = _PLANAR_VELOCITY_ENDINGS | (_STEERING_ENDINGS if is_wheeled else {})
            signal = _signal_by_ending(column.header, endings)
        elif is_wheeled and not column.words & _RELATIVE_WORDS:
            group = "state"
            endings = _PLANAR_VELOCITY_ENDINGS | _PLANAR_POSE_ENDINGS
            signal = _signal_by_ending(column.header, endings)
        else:
            continue
        drives_sideways = group == "command" and signal == "base/linear_velocity_y"
        if signal and not drives_sideways:
            matches.append(BaseColumn(group, signal, column.header, column))
    return matches


def _signal_by_ending(header: str, endings: dict[str, str]) -> str | None:
    name = re.sub(r"\W+", "_", header.lower())
    matches = (signal for signal, ending in endings.items() if re.search(f"(^|_)({ending})$", name))
    return next(matches, None)
