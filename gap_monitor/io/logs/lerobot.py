"""LeRobot datasets, versions 2 and 3: joint positions and actions, episode after episode."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.config.values import per_joint
from gap_monitor.io.logs.base import Log
from gap_monitor.io.logs.table import normalize_name
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.errors import InputError, MismatchError, one_line, unknown
from gap_monitor.utils.files import natural_sorted, read_text
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.json_types import JsonObject

INFO_FILE = "meta/info.json"
#: The largest size of ``INFO_FILE``, in bytes.
MAX_INFO_BYTES = 16 << 20
#: The most features that ``INFO_FILE`` may describe.
MAX_FEATURES = 1000
#: The most values in one row of the dataset.
MAX_WIDTH = 10_000
#: The allowed range of the dataset's ``fps``, in Hz.
MIN_RATE = 0.01
MAX_RATE = 50_000
#: The largest plausible joint angle in rad, a little over a full turn. No hinge of an arm reads
#: more, so larger values are in other units.
MAX_ANGLE = 7.0
#: The offset between the stamps of successive episodes, in ns. It is so large that each new episode
#: counts as a jump of the clock.
EPISODE_SPACING = 10**5 * SECOND
#: The stamps start over after this many episodes, so that they fit an int64.
_EPISODE_CYCLE = 10_000
#: How many folders above a Parquet file are searched for the root of its dataset.
_MAX_PARENTS = 4
#: Rows that are read at a time.
_BATCH_ROWS = 1000
#: An unreadable file of fewer bytes than this may be a pointer that Git LFS has not replaced.
_MAX_POINTER_SIZE = 300

#: The cells of some rows, by column name.
_Batch = dict[str, list[Any]]


class DatasetInfo(NamedTuple):
    rate: float  # Hz
    features: dict[str, list[str]]  # The name of each value; empty where a feature has none.


class _JointFeature(NamedTuple):
    """How one feature, the state or the action, gives a source's samples."""

    key: str
    width: int  # Values in a row.
    source: int
    columns: tuple[int, ...]  # One for each joint.
    indices: list[int]  # The index of each joint's value in the feature.
    scale: Floats  # (joints,), to SI units.
    offset: Floats  # (joints,)


def dataset_root(path: Path) -> Path | None:
    """The root folder of the dataset that ``path`` is or, as a Parquet file, belongs to."""
    is_parquet = path.suffix.lower() == ".parquet"
    folders = path.absolute().parents[:_MAX_PARENTS] if is_parquet else [path]
    return next((folder for folder in folders if (folder / INFO_FILE).is_file()), None)


def read_info(root: Path) -> DatasetInfo:
    file = root / INFO_FILE
    try:
        info = json.loads(read_text("dataset description", file, MAX_INFO_BYTES))
        if len(info["features"]) > MAX_FEATURES:
            raise InputError(f"{file} is over the limit of {MAX_FEATURES} features")
        features = {key: _value_names(feature) for key, feature in info["features"].items()}
        rate = float(info["fps"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        raise InputError(f"{file} does not describe a LeRobot dataset") from None
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"{file}: fps is {rate:g}, and must be from {MIN_RATE} to {MAX_RATE}")
    return DatasetInfo(rate, features)


def _value_names(feature: JsonObject) -> list[str]:
    """The names of a feature's values; empty strings if it has no names.

    Datasets store the names as a list, as a list in a list, or under a key such as ``motors``.
    """
    names = feature.get("names") or [""] * min(int(feature["shape"][0]), MAX_WIDTH)
    if isinstance(names, dict):
        names = next(iter(names.values()))
    if isinstance(names[0], list):
        names = names[0]
    return [str(name) for name in names]


def bare_name(name: str) -> str:
    """A joint's name without what LeRobot adds: ``main_elbow`` and ``elbow.pos`` give ``elbow``."""
    return re.sub(r"^main_|\.pos$", "", normalize_name(name))


class LeRobotLog(Log):
    """A log in a LeRobot dataset. Each row holds one moment's state and action."""

    def samples(self) -> Iterator[Sample]:
        root = dataset_root(self.path)
        assert root is not None
        info = read_info(root)
        features = self._joint_features(info)
        self._intake.aligner.expect_only({0})
        self._intake.aligner.stamps.has_send_times = False
        clock = _EpisodeClock(period=round(SECOND / info.rate))
        columns = ["timestamp", "episode_index", *(feature.key for feature in features)]
        for batch in self._batches(root, columns):
            values = [self._in_si_units(batch[feature.key], feature) for feature in features]
            for i, episode in enumerate(batch["episode_index"]):
                if episode != clock.episode:
                    self._intake.aligner.stamps.expect_jump()
                stamp, arrived = clock.advance(episode, batch["timestamp"][i])
                for feature, rows in zip(features, values, strict=True):
                    yield Sample(feature.source, feature.columns, rows[i], stamp, stamp, arrived)

    def _joint_features(self, info: DatasetInfo) -> list[_JointFeature]:
        """The state and action features, which stand for the first state and command topics."""
        settings = self._config.lerobot
        for key in (settings.state, settings.command):
            if key not in info.features:
                raise MismatchError(f"{self.path}: {unknown('feature', key, info.features)}")
        return [
            self._joint_feature(info, settings.state, "state", source=0),
            self._joint_feature(info, settings.command, "command", source=len(self._config.state)),
        ]

    def _joint_feature(self, info: DatasetInfo, key: str, group: str, source: int) -> _JointFeature:
        layout, settings = self._layout, self._config.lerobot
        signal_of = layout.main_signals(group)
        indices = self._joint_indices(list(signal_of), info.features[key])
        scale = per_joint("lerobot.scale", settings.scale, layout.joints, self._default_scales())
        no_offsets = [0.0] * len(layout.joints)
        offset = per_joint("lerobot.offset", settings.offset, layout.joints, no_offsets)
        order = [layout.joints.index(joint) for joint in signal_of]
        return _JointFeature(
            key=key,
            width=len(info.features[key]),
            source=source,
            columns=tuple(layout.columns(group, signal_of.values()).tolist()),
            indices=indices,
            scale=np.array(scale)[order],
            offset=np.array(offset)[order],
        )

    def _joint_indices(self, joints: list[str], value_names: list[str]) -> list[int]:
        """The index of each joint among a feature's values, matched by alias or name.

        Unnamed values are taken to be in the robot's order, if there is one for each joint.
        """
        names = [bare_name(name) for name in self._config.lerobot.joints or value_names]
        if not any(names) and len(names) == len(joints):
            names = [bare_name(joint) for joint in joints]
        names = names[: len(value_names)]
        indices = []
        for joint in joints:
            spellings = map(bare_name, (self._layout.aliases.get(joint, joint), joint))
            name = next((spelling for spelling in spellings if spelling in names), None)
            if name is None:
                listing = ", ".join(value_names) or "its unnamed values"
                raise MismatchError(
                    f"{self.path} has no {joint} among {listing}. "
                    "Set aliases or lerobot.joints, or leave it out of joints"
                )
            indices.append(names.index(name))
        return indices

    def _default_scales(self) -> list[float]:
        """Each joint's factor to SI units. ``lerobot.unit`` applies only to hinge joints."""
        layout = self._layout
        hinge_scale = math.pi / 180 if self._config.lerobot.unit == "deg" else 1.0
        unit_of = dict(zip(layout.state, layout.units, strict=True))
        return [
            hinge_scale if unit_of.get(f"{joint}/position") == "rad" else 1.0
            for joint in layout.joints
        ]

    def _in_si_units(self, cells: list[Any], feature: _JointFeature) -> Floats:
        """The joints' values in a feature's cells, in SI units, of shape (rows, joints)."""
        try:
            values = np.array(cells, float).reshape(len(cells), feature.width)[:, feature.indices]
        except (ValueError, TypeError):
            raise InputError(f"{self.path}: its rows do not have the shape of info.json") from None
        settings = self._config.lerobot
        largest = np.abs(np.nan_to_num(values)).max(initial=0)
        if settings.unit is None and settings.scale is None and largest > MAX_ANGLE:
            raise MismatchError(
                f"{self.path} has positions up to {largest:.0f}, so not in rad. Set lerobot.unit "
                "to deg, or lerobot.scale if they are shares of each joint's travel (-100 to 100)"
            )
        converted: Floats = values * feature.scale + feature.offset
        return converted

    def _batches(self, root: Path, columns: list[str]) -> Iterator[_Batch]:
        try:
            import pyarrow
        except ImportError:
            raise InputError("a LeRobot dataset needs pyarrow: pip install pyarrow") from None
        files = [self.path] if self.path.is_file() else _data_files(root)
        for done, file in enumerate(files):
            try:
                for batch, progress in _read_parquet(file, columns):
                    self.progress = (done + progress) / len(files)
                    yield batch
            except (pyarrow.ArrowException, OSError, ValueError) as error:
                is_tiny = file.stat().st_size < _MAX_POINTER_SIZE
                hint = ". Is it a Git LFS pointer?" if is_tiny else ""
                raise InputError(f"{file} cannot be read: {one_line(error)}{hint}") from None


class _EpisodeClock:
    """Puts episodes, which each count from zero, one after the other."""

    def __init__(self, period: int) -> None:
        self._period = period  # ns
        self.episode: object = None
        self._episode_count = 0
        self._stamp = 0
        self._arrived = 0

    def advance(self, episode: object, seconds: float) -> tuple[int, int]:
        """The next row's stamp, which jumps between episodes, and its steady time, in ns."""
        if episode != self.episode:
            self.episode = episode
            self._episode_count += 1
        stamp = self._episode_count % _EPISODE_CYCLE * EPISODE_SPACING + round(seconds * SECOND)
        step = stamp - self._stamp
        self._stamp = stamp
        self._arrived += step if 0 < step < EPISODE_SPACING // 2 else self._period
        return stamp, self._arrived


def _data_files(root: Path) -> list[Path]:
    folders = natural_sorted(path for path in root.glob("data/*") if path.is_dir())
    files = [file for folder in folders for file in natural_sorted(folder.glob("*.parquet"))]
    if not files:
        raise InputError(f"{root / 'data'} holds no Parquet files")
    return files


def _read_parquet(file: Path, columns: list[str]) -> Iterator[tuple[_Batch, float]]:
    """Each batch with the share of the file that lies before it."""
    from pyarrow import parquet

    with parquet.ParquetFile(file) as table:
        for name in columns:
            if name not in table.schema_arrow.names:
                raise InputError(f"{file} has no column {name}")
        for done, batch in enumerate(table.iter_batches(_BATCH_ROWS, columns=columns)):
            if batch.nbytes > np.dtype(float).itemsize * MAX_WIDTH * len(batch):
                raise InputError(f"{file}: rows are over the limit of {MAX_WIDTH} values")
            seconds = batch["timestamp"].to_numpy(zero_copy_only=False).astype(float)
            if not (np.abs(seconds) < EPISODE_SPACING / SECOND / 2).all():
                raise InputError(f"{file}: timestamp must count seconds of an episode")
            yield batch.to_pydict(), _BATCH_ROWS * done / max(1, table.metadata.num_rows)
