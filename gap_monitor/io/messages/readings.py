"""From the config's entries to arithmetic: which raw numbers give which signals, and how."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.config.entries import Entry, MessageField
from gap_monitor.io.messages.kernels import PLAIN, QUATERNION, convert
from gap_monitor.signals.layout import Layout
from gap_monitor.utils import rotations
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

_FLIP = np.diag([1.0, -1.0, -1.0])
_NED = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
_NED_TURN, _FLIP_TURN = (0.0, math.sqrt(0.5), math.sqrt(0.5), 0.0), (0.0, 1.0, 0.0, 0.0)
_NO_TURN = (1.0, 0.0, 0.0, 0.0)
_GAIN = {"position": "kp", "velocity": "kd"}


@dataclass(frozen=True)
class Reading:
    """One signal, or one vector: ``matrix @ raw + offset``, then angles if that is a quaternion."""

    name: str  # As the config has it.
    joint: str | None
    columns: tuple[int, ...]  # -1 for an axis that the robot does not have.
    keys: tuple[tuple[str, ...], ...]  # For each raw number, where it may be.
    matrix: Floats
    offset: Floats
    unset: float | None

    @property
    def is_quaternion(self) -> bool:
        return len(self.matrix) == 4

    def raw_of(self, row: Floats) -> list[float] | None:
        """The raw numbers behind a row's signals; None if it has none of them."""
        values = np.array([row[c] if c >= 0 else math.nan for c in self.columns])
        if np.isnan(values).all():
            return None
        values = np.nan_to_num(values)
        if self.is_quaternion:
            values = np.array(rotations.from_angles(*values))
        return list(np.linalg.solve(self.matrix, values - self.offset))


def readings_of(
    entries: Mapping[str, Entry], slots: Sequence[str], layout: Layout, group: str
) -> Iterator[Reading]:
    """Spell the entries out for the joints at each index, leaving out what the robot lacks."""
    index, main = layout.index[group], layout.main_signals(group)
    for name, entry in entries.items():
        if "{joint}" not in name:
            columns = [index[name]] if name in index else layout.vector(group, name).tolist()
            if max(columns) >= 0:
                yield _reading(name, entry, None, tuple(columns), entry.places)
            continue
        for i, joint in enumerate(slots):
            signal = main.get(joint) if name == "{joint}" else name.replace("{joint}", joint)
            if joint in main and signal in index:
                said = layout.aliases.get(joint, joint)
                places = [
                    p.replace("{index}", str(i)).replace("{joint}", said) for p in entry.places
                ]
                yield _reading(name, entry, joint, (index[signal],), places)


def check_signal(name: str, entry: Entry, layout: Layout, group: str, key: str) -> None:
    """Refuse an entry that gives none of the robot's signals, or cannot give them."""
    try:
        if not list(readings_of({name: entry}, list(layout.main_signals(group)), layout, group)):
            raise InputError(unknown("signal", name, layout.signals(group)))
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def _reading(
    name: str, entry: Entry, joint: str | None, columns: tuple[int, ...], places: Sequence[str]
) -> Reading:
    orientation = len(columns) == 3 and name.endswith("/orientation")
    axes = "wxyz" if orientation and entry.order != "rpy" else "xyz"[: len(columns)]
    if entry.order and not orientation:
        raise InputError(f"{name} is no orientation, so takes no order")
    if len(columns) == 1 and (entry.mount or entry.frame in ("frd", "ned")):
        raise InputError(f"{name} is one number; mount, frd and ned need a whole vector")
    if len(places) > 1 and (len(places) != len(axes) or (orientation and not entry.order)):
        order = ", and their order: wxyz, xyzw or (for three) rpy" if orientation else ""
        raise InputError(f"{name} needs {len(axes)} names{order}")
    keys: list[tuple[str, ...]] = [(place,) for place in places]
    if isinstance(entry, MessageField):
        keys = [tuple(place.split("|")) for place in places]
    if len(places) < len(axes):
        keys = [
            _axis_keys(places[0], axis, i, entry.order, orientation) for i, axis in enumerate(axes)
        ]
    if len(axes) == 4 and entry.order == "xyzw" and "{axis}" not in places[0]:
        keys = [keys[3], *keys[:3]]
    matrix, offset = _transform(name, entry, len(axes), orientation)
    return Reading(name, joint, columns, tuple(keys), matrix, offset, entry.unset)


def _axis_keys(place: str, axis: str, i: int, order: str | None, angles: bool) -> tuple[str, ...]:
    if "{axis}" in place:
        return (place.replace("{axis}", axis),)
    if order == "xyzw":
        axis = "xyzw"[i]
    # An array's order cannot be guessed for a quaternion.
    return (f"{place}.{axis}", *([f"{place}[{i}]"] if order or not angles else []))


def _transform(name: str, entry: Entry, size: int, orientation: bool) -> tuple[Floats, Floats]:
    aerospace = entry.frame in ("frd", "ned")
    mount = rotations.from_angles(*entry.mount) if entry.mount else _NO_TURN
    if size == 4:
        before = _NED_TURN if aerospace else _NO_TURN
        after = rotations.product(_FLIP_TURN if aerospace else _NO_TURN, rotations.inverse(mount))
        turned = [rotations.product(before, rotations.product(tuple(q), after)) for q in np.eye(4)]
        return np.array(turned).T * np.sign(entry.scale), np.zeros(4)
    matrix, offset = np.eye(size), np.full(size, entry.offset)
    in_world = entry.frame in ("world", "ned") or name.endswith("/position")
    if entry.mount and (orientation or in_world):
        raise InputError(f"{name}: mount applies to quaternions and to velocities along the body")
    if aerospace:
        matrix = _NED if in_world and not orientation else _FLIP
        offset[2] += math.pi / 2 * orientation
    if entry.mount:
        matrix = np.array([rotations.rotated(mount, tuple(axis)) for axis in matrix.T]).T
    return np.round(matrix, 12) * entry.factor, offset


class Converter:
    """Turns one arrangement of raw numbers into the values of a sample.

    ``find`` gives the index of a reading's raw number, or None to leave the reading out.
    """

    def __init__(
        self,
        readings: Sequence[Reading],
        find: Callable[[Reading, tuple[str, ...]], int | None],
        layout: Layout,
        group: str,
    ) -> None:
        located = [(reading, [find(reading, key) for key in reading.keys]) for reading in readings]
        found = [(r, np.array(own, np.int64)) for r, own in located if None not in own]
        self.columns = tuple(sorted({c for r, _ in found for c in r.columns if c >= 0}))
        place = {column: i for i, column in enumerate(self.columns)}
        picks, weights, targets = [], [], []
        unset: list[tuple[int, float, int, int]] = []
        for reading, own in found:
            padding = [0] * (4 - len(own))
            for row, offset, column in zip(
                reading.matrix, reading.offset, (*reading.columns, -1), strict=False
            ):
                if column < 0 and not reading.is_quaternion:
                    continue
                picks.append([*own, *padding])
                weights.append([*row, *padding, offset])
                targets.append(
                    [QUATERNION if reading.is_quaternion else PLAIN, place.get(column, -1)]
                )
                if reading.unset is not None and column >= 0:
                    part, _, quantity = layout.signals(group)[column].rpartition("/")
                    gain = layout.index[group].get(f"{part}/{_GAIN.get(quantity)}", column)
                    first = own[np.abs(row).argmax()]
                    unset.append(
                        (first, reading.unset, place[column], place.get(gain, place[column]))
                    )
        self._terms = (
            np.array(picks, np.int64).reshape(-1, 4),
            np.array(weights, float).reshape(-1, 5),
            np.array(targets, np.int64).reshape(-1, 2),
        )
        #: Whether a NaN in the result is the source's way to say that it has no reading now.
        self.lapses = bool(unset) and group == "state"
        self._watched = np.array([item[0] for item in unset], np.int64)
        self._unset = np.array([item[1] for item in unset], float)
        self._blanked = np.array([item[2:] for item in unset], np.int64).reshape(-1, 2)
        self._nan_is_unset = np.isnan(self._unset)

    def values(self, raw: Floats) -> Floats:
        """State that is unset becomes NaN. A command becomes zero, and so does its gain."""
        values = np.empty(len(self.columns))
        convert(raw, *self._terms, values)
        if len(self._watched):
            seen = raw[self._watched]
            unset = np.abs(seen - self._unset) <= 1e-6 * np.abs(self._unset)
            unset |= np.isnan(seen) & self._nan_is_unset
            values[self._blanked[unset]] = math.nan if self.lapses else 0.0
        return values
