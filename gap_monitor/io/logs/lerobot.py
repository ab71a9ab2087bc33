"""LeRobot datasets, versions 2 and 3: joint positions and actions, episode after episode."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.config.values import per_joint
from gap_monitor.io.logs.base import Log
from gap_monitor.io.logs.storage import in_order
from gap_monitor.io.logs.table import fold
from gap_monitor.signals.frame import Sample
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.errors import InputError, MismatchError, one_line, unknown
from gap_monitor.utils.files import read_text
from gap_monitor.utils.jit import Floats

MAX_BYTES, MAX_RATE, MAX_FEATURES, MAX_WIDTH = 16 << 20, 50_000, 1000, 10_000
#: No hinge of an arm reads this in rad.
LARGEST_RADIANS = 7.0
#: The stamps of one episode lie this far from the next's, so that they count as a clock's jump.
EPISODE_SPACING = 10**5 * SECOND


def dataset_root(path: Path) -> Path | None:
    """The dataset that a folder is, or that a Parquet file belongs to."""
    places = path.absolute().parents[:4] if path.suffix.lower() == ".parquet" else [path]
    return next((place for place in places if (place / "meta/info.json").is_file()), None)


def read_info(root: Path) -> tuple[float, dict[str, list[str]]]:
    """The rate, and the names in each feature. A feature without names has empty ones."""
    file = root / "meta/info.json"
    try:
        info = json.loads(read_text("dataset description", file, MAX_BYTES))
        features = {}
        if len(info["features"]) > MAX_FEATURES:
            raise InputError(f"{file} is over the limit of {MAX_FEATURES} features")
        for key, feature in info["features"].items():
            names = feature.get("names") or [""] * min(int(feature["shape"][0]), MAX_WIDTH)
            names = next(iter(names.values())) if isinstance(names, dict) else names
            features[key] = [str(n) for n in (names[0] if isinstance(names[0], list) else names)]
        rate = float(info["fps"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        raise InputError(f"{file} does not describe a LeRobot dataset") from None
    if not 0.01 <= rate <= MAX_RATE:
        raise InputError(f"{file}: fps is {rate:g}, and must be from 0.01 to {MAX_RATE}")
    return rate, features


def bare_name(name: str) -> str:
    return re.sub(r"^main_|\.pos$", "", fold(name))


class LeRobotLog(Log):
    """One row is one moment, as in a CSV file."""

    def samples(self) -> Iterator[Sample]:
        root, settings = dataset_root(self.path), self._config.lerobot
        assert root is not None
        rate, features = read_info(root)
        keys = {"state": settings.state, "command": settings.command}
        for key in keys.values():
            if key not in features:
                raise MismatchError(f"{self.path}: {unknown('feature', key, features)}")
        plans = [self._plan(group, features[key]) for group, key in keys.items()]
        self._intake.aligner.unheard &= {0}
        sources = 0, len(self._config.state)
        arrived, previous, episode, count = 0, 0, None, 0
        for batch in self._batches(root, ["timestamp", "episode_index", *keys.values()]):
            values = [
                self._converted(batch[key], *plan[1:], len(features[key]))
                for key, plan in zip(keys.values(), plans, strict=True)
            ]
            for i, own in enumerate(batch["episode_index"]):
                count, episode = count + (own != episode), own
                stamp = count % 10_000 * EPISODE_SPACING + round(batch["timestamp"][i] * SECOND)
                step, previous = stamp - previous, stamp
                arrived += step if 0 < step < EPISODE_SPACING // 2 else round(SECOND / rate)
                for source, plan, rows in zip(sources, plans, values, strict=True):
                    yield Sample(source, plan[0], rows[i], stamp, stamp, arrived)

    def _plan(self, group: str, names: list[str]) -> tuple[tuple[int, ...], list[int], Floats]:
        """The columns, their places in the feature, and the scale and offset of each."""
        layout, settings = self._layout, self._config.lerobot
        main = layout.main_signals(group)
        said = [bare_name(name) for name in settings.joints or names]
        if not any(said) and len(said) == len(main):
            said = [bare_name(joint) for joint in main]
        places = []
        for joint in main:
            own = [bare_name(name) for name in (layout.aliases.get(joint, joint), joint)]
            if not set(own) & set(said[: len(names)]):
                raise MismatchError(
                    f"{self.path} has no {joint} among {', '.join(names) or 'its unnamed values'}. "
                    "Set aliases or lerobot.joints, or leave it out of joints"
                )
            places.append(said.index(own[0] if own[0] in said else own[1]))
        units = dict(zip(layout.state, layout.units, strict=True))
        turning = [units.get(f"{joint}/position") == "rad" for joint in layout.joints]
        usual = [math.pi / 180 if own and settings.unit == "deg" else 1.0 for own in turning]
        scale = per_joint("lerobot.scale", settings.scale, layout.joints, usual)
        offset = per_joint("lerobot.offset", settings.offset, layout.joints, [0.0] * len(usual))
        shaping = np.array([scale, offset])[:, [layout.joints.index(joint) for joint in main]]
        return tuple(layout.columns(group, main.values()).tolist()), places, shaping

    def _converted(
        self, cells: list[Any], places: list[int], shaping: Floats, width: int
    ) -> Floats:
        try:
            values = np.array(cells, float).reshape(len(cells), width)[:, places]
        except (ValueError, TypeError):
            raise InputError(f"{self.path}: its rows do not have the shape of info.json") from None
        settings, largest = self._config.lerobot, np.abs(np.nan_to_num(values)).max(initial=0)
        if settings.unit is None and settings.scale is None and largest > LARGEST_RADIANS:
            raise MismatchError(
                f"{self.path} has positions up to {largest:.0f}, so not in rad. Set lerobot.unit "
                "to deg, or lerobot.scale if they are shares of each joint's travel (-100 to 100)"
            )
        converted: Floats = values * shaping[0] + shaping[1]
        return converted

    def _batches(self, root: Path, columns: list[str]) -> Iterator[dict[str, list[Any]]]:
        try:
            import pyarrow
            from pyarrow import parquet
        except ImportError:
            raise InputError("a LeRobot dataset needs pyarrow: pip install pyarrow") from None
        folders = in_order([own for own in root.glob("data/*") if own.is_dir()])
        files = [file for own in folders for file in in_order(list(own.glob("*.parquet")))]
        files = [self.path] if self.path.is_file() else files
        if not files:
            raise InputError(f"{root / 'data'} holds no Parquet files")
        for done, file in enumerate(files):
            try:
                with parquet.ParquetFile(file) as table:
                    if absent := [name for name in columns if name not in table.schema_arrow.names]:
                        raise InputError(f"{file} has no column {absent[0]}")
                    for i, batch in enumerate(table.iter_batches(1000, columns=columns)):
                        self.progress = (done + 1000 * i / max(1, table.metadata.num_rows)) / len(
                            files
                        )
                        if batch.nbytes > 8 * MAX_WIDTH * len(batch):
                            raise InputError(
                                f"{file}: rows are over the limit of {MAX_WIDTH} values"
                            )
                        times = batch["timestamp"].to_numpy(zero_copy_only=False)
                        if not (np.abs(times.astype(float)) < EPISODE_SPACING / SECOND / 2).all():
                            raise InputError(f"{file}: timestamp must count seconds of an episode")
                        yield batch.to_pydict()
            except (pyarrow.ArrowException, OSError, ValueError) as error:
                hint = ". Is it a Git LFS pointer?" * (file.stat().st_size < 300)
                raise InputError(f"{file} cannot be read: {one_line(error)}{hint}") from None
