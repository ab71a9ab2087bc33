"""A picture in a few numbers, and how far that is from the pictures of training."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.decoding import WIDTH, thinned
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.pictures import Pixels, picture_files, read_picture
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Flags, Floats

TILES, BANDS, SATURATED = (6, 8), 12, 245
#: Each feature, and the spread that it is granted even if training had none.
FEATURES = {
    "brightness": 0.03, "contrast": 0.02, "black level": 0.03, "white level": 0.04,
    "colourfulness": 0.015, "red against green": 0.01, "blue against yellow": 0.01,
    "light from above": 0.03, "light at the middle": 0.03,
    "fine texture": 0.15, "coarse texture": 0.12, "share of upright edges": 0.04,
}  # fmt: skip
LEAST_PICTURES, MOST_PICTURES = 10, 400


class Glance(NamedTuple):
    brightness: float  # From 0 to 255, as are the next three.
    black: float
    white: float
    contrast: float
    saturated: float  # A share of the pixels.
    blur: float  # NaN where there is no edge to tell by.
    noise: float
    bands: Floats  # Brightness from top to bottom.
    flat: Flags  # For each tile: whether it shows nothing, and its brightness.
    tiles: Floats
    features: Floats


def _means(values: Floats, rows: int, columns: int) -> Floats:
    """Over a grid of blocks, which may differ in size by a pixel."""
    starts = [
        np.arange(count) * size // count
        for count, size in zip((rows, columns), values.shape, strict=False)
    ]
    sums = np.add.reduceat(np.add.reduceat(values, starts[0], 0), starts[1], 1)
    sizes = [
        np.diff(own, append=size).clip(1) for own, size in zip(starts, values.shape, strict=False)
    ]
    found: Floats = sums / np.outer(*sizes)
    return found


def _blur(rows: Floats) -> float:
    """How much less steep the strong edges are over one pixel than over four."""
    one, four = (
        float(np.square(np.square(rows[:, k:] - rows[:, :-k])).mean()) ** 0.25 for k in (1, 4)
    )
    return float(np.log(four / one)) if four > 6 else np.nan


def glance_at(pixels: Pixels) -> Glance:
    red, green, blue = (pixels[..., i].astype(np.float32) for i in range(3))
    grey = np.float32(0.3) * red + np.float32(0.59) * green + np.float32(0.11) * blue
    coarse = _means(grey, 6 * TILES[0], 6 * TILES[1])
    blocks = coarse.reshape(TILES[0], 6, TILES[1], 6)
    tiles, (black, white) = blocks.mean(axis=(1, 3)), np.quantile(coarse, [0.03, 0.97])
    warm, cold = (
        (one - other)[::4, ::4] / 255 for one, other in ((red, green), (blue, (red + green) / 2))
    )
    fine, wide = (
        [float(np.abs(np.diff(own, axis=k)).mean()) + 0.2 for k in (0, 1)]
        for own in (coarse, tiles)
    )
    levels = np.array([coarse.mean(), coarse.std(), black, white]) / 255
    light = (
        np.array([tiles[:2].mean() - tiles[-2:].mean(), tiles[2:4, 2:6].mean() - tiles.mean()])
        / 255
    )
    features = [
        *(*levels, np.hypot(warm, cold).mean(), warm.mean(), cold.mean(), *light),
        *(np.log(sum(fine)), np.log(sum(wide)), fine[1] / sum(fine)),
    ]
    rows = grey[::3]
    return Glance(
        float(coarse.mean()),
        float(black),
        float(white),
        float(coarse.std()),
        float((rows >= SATURATED).mean()),
        float(np.fmax(_blur(rows), _blur(grey.T[::3]))),
        float(np.median(np.abs(np.diff(grey[::8], 2)))) / 1.652,
        coarse.reshape(BANDS, -1).mean(axis=1),
        blocks.std(axis=(1, 3)) < 1 + 0.015 * tiles,
        tiles,
        np.array(features, float),
    )


class Training:
    """A Gaussian over the features of a folder's pictures."""

    def __init__(self, folder: Path) -> None:
        files = picture_files(folder)
        if len(files) < LEAST_PICTURES:
            raise InputError(f"training needs {LEAST_PICTURES} pictures; {folder} has {len(files)}")
        try:
            chosen = files[:: -(-len(files) // MOST_PICTURES)]
            rows = np.array(
                [glance_at(thinned(read_picture(own, WIDTH))).features for own in chosen]
            )
        except BadMessageError as error:
            raise InputError(f"{folder} holds {error}") from None
        self._middle = rows.mean(axis=0)
        self._spread = np.cov(rows.T) + np.diag(np.square(list(FEATURES.values())))
        self._weights = np.linalg.inv(self._spread)
        self._furthest = max(3.0, float(np.quantile([self._distance(own) for own in rows], 0.98)))

    def _distance(self, features: Floats) -> float:
        return float(np.sqrt((features - self._middle) @ self._weights @ (features - self._middle)))

    def drift(self, features: Floats) -> tuple[float, str]:
        """The distance, as a multiple of that of training's own outliers; and what differs most."""
        apart = (features - self._middle) / np.sqrt(np.diag(self._spread))
        most = int(np.abs(apart).argmax())
        words = f"{'more' if apart[most] > 0 else 'less'} {list(FEATURES)[most]}"
        return self._distance(features) / self._furthest, words
