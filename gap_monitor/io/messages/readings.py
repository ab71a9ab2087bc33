"""From the config's entries to arithmetic: which raw numbers give which signals, and how."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.config.entries import ColumnConfig, MessageFieldConfig, SignalConfig
from gap_monitor.config.touch import TAXELS
from gap_monitor.config.values import per_joint
from gap_monitor.signals.layout import Layout
from gap_monitor.utils import rotations
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

#: The alternative locations of one raw number, as field paths or CSV headers. The first location
#: that is present is used.
Key = tuple[str, ...]

#: PX4's axes: forward, right, down on the body, and north, east, down in the world. ROS has
#: forward, left, up (FLU) and east, north, up (ENU), as REP 103 lays down.
_AEROSPACE_FRAMES = ("frd", "ned")
_FRD_TO_FLU = np.diag([1.0, -1.0, -1.0])
_NED_TO_ENU = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
_FRD_TO_FLU_QUATERNION = (0.0, 1.0, 0.0, 0.0)
_NED_TO_ENU_QUATERNION = (0.0, math.sqrt(0.5), math.sqrt(0.5), 0.0)
_IDENTITY_QUATERNION = (1.0, 0.0, 0.0, 0.0)
#: A rotation matrix is rounded to this many decimals, so that a quarter turn has exact zeros.
_MATRIX_DECIMALS = 12


@dataclass(frozen=True)
class Reading:
    """How one signal, or one vector of signals, is computed from raw numbers.

    The result is ``matrix @ raw + offset``. A quaternion is then converted to roll, pitch and yaw.
    """

    name: str  # As the config has it, such as ``{joint}/position``.
    joint: str | None
    columns: tuple[int, ...]  # The signals' columns in their group; -1 for an axis the robot lacks.
    keys: tuple[Key, ...]  # One for each raw number. A quaternion's are in the order w, x, y, z.
    matrix: Floats  # (outputs, keys). Only a tactile array has more keys than outputs.
    offset: Floats  # (outputs,), in SI units.
    unset: float | None  # The raw number that stands for no reading.
    #: Whether the result is the direction of gravity, which is yet to be turned into angles.
    is_gravity: bool = False

    @property
    def is_quaternion(self) -> bool:
        return len(self.matrix) == 4

    def raw_of(self, row: Floats) -> list[float] | None:
        """The inverse conversion: the raw numbers that give this reading's signals in ``row``.

        Returns None if all of those signals are NaN.
        """
        values = np.array([row[column] if column >= 0 else math.nan for column in self.columns])
        if np.isnan(values).all():
            return None
        values = np.nan_to_num(values)
        if self.is_quaternion:
            values = np.array(rotations.from_angles(*values))
        invert = np.linalg.inv if len(self.matrix) == len(self.keys) else np.linalg.pinv
        return list(invert(self.matrix) @ (values - self.offset))


def readings_of(
    entries: Mapping[str, SignalConfig],
    joints: Sequence[str],
    layout: Layout,
    group: str,
    listed: Sequence[str] | None = None,
) -> Iterator[Reading]:
    """Expand the config's entries into readings, leaving out signals that the robot lacks.

    ``joints`` has the joint that each value of ``{index}`` stands for. ``listed`` is the order of
    the config's lists of scales and offsets, if that is another.
    """
    column_of = layout.index[group]
    main_signals = layout.main_signals(group)
    for name, entry in entries.items():
        if entry.grid or name.endswith(f"/{TAXELS}"):
            yield _tactile_reading(name, entry, layout, group)
            continue
        if "{joint}" not in name:
            columns = (
                [column_of[name]] if name in column_of else layout.vector(group, name).tolist()
            )
            if (group, name) == ("state", "base/orientation"):
                columns[:2] = layout.tilt.tolist()
            if max(columns) >= 0:
                yield _reading(name, entry, None, tuple(columns), entry.locations)
            continue
        for index, joint, own_entry in _entries_by_joint(name, entry, joints, listed or joints):
            if joint not in main_signals:
                continue
            signal = main_signals[joint] if name == "{joint}" else name.replace("{joint}", joint)
            if signal in column_of:
                alias = layout.aliases.get(joint, joint)
                paths = [
                    path.replace("{index}", str(index)).replace("{joint}", alias)
                    for path in own_entry.locations
                ]
                yield _reading(name, own_entry, joint, (column_of[signal],), paths)


def _tactile_reading(name: str, entry: SignalConfig, layout: Layout, group: str) -> Reading:
    """A tactile array as its normal force, and that force's first moments along x and y."""
    site, _, quantity = name.rpartition("/")
    if not (grid := entry.grid) or quantity != TAXELS or group != "state":
        raise InputError(f"{name}: a tactile array is the state SITE/{TAXELS}, with its grid")
    cells, paths = range(grid.rows * grid.columns), entry.locations
    if len(paths) == 1:
        pattern = paths[0] if "{index}" in paths[0] else f"{paths[0]}[{{index}}]"
        paths = tuple(pattern.replace("{index}", str(cell)) for cell in cells)
    if len(paths) != len(cells) or not isinstance(entry.scale, float) or entry.offset:
        raise InputError(f"{name} needs {len(cells)} cells, and takes one scale and no offset")
    rows, columns = np.divmod(cells, grid.columns)
    x, y = grid.pitch * (columns - columns.mean()), grid.pitch * (rows - rows.mean())
    signals = [f"{site}/{signal}" for signal in ("normal_force", "moment_x", "moment_y")]
    return Reading(
        name=name,
        joint=None,
        columns=tuple(layout.columns(group, signals).tolist()),
        keys=tuple((path,) for path in paths),
        matrix=entry.scale * np.array([np.ones(len(cells)), x, y]),
        offset=np.zeros(3),
        unset=entry.unset,
    )


def _entries_by_joint(
    name: str, entry: SignalConfig, joints: Sequence[str], listed: Sequence[str]
) -> Iterator[tuple[int, str, SignalConfig]]:
    """Each joint's index and name, and the entry with only its own column, scale and offset."""
    scales, offsets = _scales_and_offsets(name, entry, listed)
    position_of = {joint: position for position, joint in enumerate(listed)}
    columns = entry.locations if isinstance(entry, ColumnConfig) else ()
    if len(columns) > 1 and len(columns) != len(listed):
        raise InputError(
            f"{name} has {len(columns)} columns for {len(listed)} joints: {', '.join(listed)}"
        )
    for index, joint in enumerate(joints):
        if (position := position_of.get(joint)) is not None:
            for_joint: dict[str, object] = {"scale": scales[position], "offset": offsets[position]}
            if len(columns) > 1:
                for_joint["column"] = (columns[position],)
            yield index, joint, entry.model_copy(update=for_joint)


def _scales_and_offsets(
    name: str, entry: SignalConfig, parts: Sequence[str]
) -> tuple[list[float], list[float]]:
    """The entry's scale and offset for each of ``parts``, which are joints or axes."""
    return (
        per_joint(f"the scale of {name}", entry.scale, parts, [1.0] * len(parts)),
        per_joint(f"the offset of {name}", entry.offset, parts, [0.0] * len(parts)),
    )


def check_signal(
    name: str,
    entry: SignalConfig,
    layout: Layout,
    group: str,
    config_key: str,
    joints: Sequence[str],
) -> None:
    """Refuse an entry that gives none of the robot's signals, or cannot give them."""
    try:
        readings = list(readings_of({name: entry}, joints, layout, group))
    except InputError as error:
        raise InputError(f"{config_key}: {error}") from None
    if not readings:
        raise InputError(f"{config_key}: {unknown('signal', name, layout.signals(group))}")


def _reading(
    name: str,
    entry: SignalConfig,
    joint: str | None,
    columns: tuple[int, ...],
    paths: Sequence[str],
) -> Reading:
    is_orientation = len(columns) == 3 and name.endswith("/orientation")
    is_quaternion = is_orientation and entry.order not in ("rpy", "gravity")
    axes = "wxyz" if is_quaternion else "xyz"[: len(columns)]
    if entry.order and not is_orientation:
        raise InputError(f"{name} is no orientation, so takes no order")
    if len(columns) == 1 and (entry.mount or entry.frame in _AEROSPACE_FRAMES):
        raise InputError(f"{name} is one number; mount, frd and ned need a whole vector")
    if len(paths) > 1 and (len(paths) != len(axes) or (is_orientation and not entry.order)):
        order = (
            ", and their order: wxyz, xyzw or (for three) rpy or gravity" if is_orientation else ""
        )
        raise InputError(f"{name} needs {len(axes)} names{order}")
    if is_quaternion:
        matrix, offset = _quaternion_transform(name, entry)
    else:
        matrix, offset = _vector_transform(name, entry, axes)
    return Reading(
        name=name,
        joint=joint,
        columns=columns,
        keys=_keys(entry, paths, axes),
        matrix=matrix,
        offset=offset,
        unset=entry.unset,
        is_gravity=entry.order == "gravity",
    )


def _keys(entry: SignalConfig, paths: Sequence[str], axes: str) -> tuple[Key, ...]:
    """A key for each of the ``axes``, from a path for each or from one for the whole vector."""
    keys: list[Key]
    if len(paths) < len(axes):
        keys = _component_keys(paths[0], axes, entry.order)
    elif isinstance(entry, MessageFieldConfig):
        keys = [tuple(path.split("|")) for path in paths]
    else:
        keys = [(header,) for header in paths]
    if entry.order == "xyzw" and "{axis}" not in paths[0]:
        return (keys[3], *keys[:3])
    return tuple(keys)


def _component_keys(path: str, axes: str, order: str | None) -> list[Key]:
    """The components of a vector: ``{axis}`` filled in, or else ``path.x`` or ``path[0]``."""
    if "{axis}" in path:
        return [(path.replace("{axis}", axis),) for axis in axes]
    if axes == "wxyz" and not order:  # The order of a quaternion in an array cannot be guessed.
        return [(f"{path}.{axis}",) for axis in axes]
    stored_axes = "xyzw" if order == "xyzw" else axes
    return [(f"{path}.{axis}", f"{path}[{i}]") for i, axis in enumerate(stored_axes)]


def _quaternion_transform(name: str, entry: SignalConfig) -> tuple[Floats, Floats]:
    """The matrix of ``q -> left * q * right``: the base's orientation in ROS's axes."""
    if isinstance(entry.scale, tuple | dict):
        raise InputError(f"{name} is a quaternion, so takes only one scale")
    is_aerospace = entry.frame in _AEROSPACE_FRAMES
    mount = rotations.from_angles(*entry.mount) if entry.mount else _IDENTITY_QUATERNION
    left = _NED_TO_ENU_QUATERNION if is_aerospace else _IDENTITY_QUATERNION
    body_axes = _FRD_TO_FLU_QUATERNION if is_aerospace else _IDENTITY_QUATERNION
    right = rotations.product(body_axes, rotations.inverse(mount))
    images = [rotations.product(left, rotations.product(tuple(q), right)) for q in np.eye(4)]
    return np.array(images).T * np.sign(entry.scale), np.zeros(4)


def _vector_transform(name: str, entry: SignalConfig, axes: str) -> tuple[Floats, Floats]:
    """The matrix and offset for one number, a vector, or roll, pitch and yaw."""
    scale, offset = map(np.array, _scales_and_offsets(name, entry, list(axes)))
    matrix = np.eye(len(axes))
    is_orientation = entry.order == "rpy"
    in_world = entry.frame in ("world", "ned") or name.endswith("/position")
    if entry.order == "gravity" and in_world:
        raise InputError(f"{name}: gravity is along the body's axes, so its frame is body or frd")
    if entry.mount and (is_orientation or in_world):
        raise InputError(f"{name}: mount applies to quaternions and to velocities along the body")
    if entry.frame in _AEROSPACE_FRAMES:
        matrix = _NED_TO_ENU if in_world and not is_orientation else _FRD_TO_FLU
        if is_orientation:
            offset[2] += math.pi / 2  # Yaw counts from the east, and not from the north.
    if entry.mount:
        mount = rotations.from_angles(*entry.mount)
        matrix = np.array([rotations.rotated(mount, tuple(axis)) for axis in matrix.T]).T
    return np.round(matrix, _MATRIX_DECIMALS) * (scale * entry.unit_factor), offset
