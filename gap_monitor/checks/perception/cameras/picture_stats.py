"""Summary statistics of one picture. Grey levels run from 0 to 255."""

from typing import NamedTuple

import numpy as np

from gap_monitor.io.pictures import Pixels
from gap_monitor.utils.jit import Flags, Floats

FULL_SCALE = 255
#: The grey level from which a pixel is saturated. It leaves room for noise under full scale.
SATURATION_LEVEL = 245

# A picture is divided into tiles, and each tile into blocks, whose means are free of pixel noise.
TILE_ROWS = 6
TILE_COLUMNS = 8
BLOCKS_PER_TILE_SIDE = 6
#: The number of horizontal bands. Under a rolling shutter, flicker shows in bands.
BANDS = 12
#: The quantiles of the blocks that count as black and as white, so that one lamp sets neither.
BLACK_WHITE_QUANTILES = (0.03, 0.97)
#: A tile is flat if the standard deviation of its blocks is below this many grey levels.
FLAT_SIGMA = 1
#: The share of a tile's brightness that is added to ``FLAT_SIGMA``, as shading grows with light.
FLAT_SIGMA_SHARE = 0.015
#: Blur is measured by comparing brightness steps over one pixel with steps over this many pixels.
WIDE_STEP = 4
#: If the steps over ``WIDE_STEP`` are at most this many grey levels, the picture has no edge on
#: which to measure blur.
MIN_EDGE_STEP = 6
#: The median size of the second difference of Gaussian noise, in sigmas: 0.6745 sqrt(6).
MEDIAN_SECOND_DIFFERENCE = 1.652
#: Grey levels added to each texture measure, so that its logarithm is finite for a blank picture.
TEXTURE_FLOOR = 0.2

# Only every so many lines or pixels are read for these measures, to save time.
_EDGE_STRIDE = 3
_NOISE_STRIDE = 8
_COLOUR_STRIDE = 4


class AppearanceFeatures(NamedTuple):
    """The features by which a picture is compared with the training pictures.

    Levels are shares of full scale. Alerts quote the names of these fields.
    """

    brightness: float
    contrast: float
    black_level: float
    white_level: float
    colourfulness: float
    red_against_green: float
    blue_against_yellow: float
    light_from_above: float  # The top third's brightness minus the bottom third's.
    light_at_the_middle: float  # The middle's brightness minus the whole picture's.
    fine_texture: float  # The logarithm of the mean step between blocks.
    coarse_texture: float  # The logarithm of the mean step between tiles.
    share_of_upright_edges: float  # The left-to-right share of the steps between blocks.


class PictureStats(NamedTuple):
    brightness: float  # The mean grey level.
    black_level: float
    white_level: float
    contrast: float  # The sigma of the blocks, in grey levels.
    saturated_share: float  # Of the pixels.
    blur: float  # From 0 for sharp edges to log(WIDE_STEP); NaN with no edge to tell by.
    noise: float  # The sigma of a pixel, in grey levels.
    band_brightness: Floats  # (BANDS,), from top to bottom.
    tile_brightness: Floats  # (TILE_ROWS, TILE_COLUMNS)
    tile_is_flat: Flags  # (TILE_ROWS, TILE_COLUMNS): whether a tile shows nothing.
    features: AppearanceFeatures


def measure_picture(pixels: Pixels) -> PictureStats:
    """The statistics of an RGB picture of shape (height, width, 3)."""
    red, green, blue = (pixels[..., channel].astype(np.float32) for channel in range(3))
    # The luma weights of ITU-R BT.601, rounded.
    grey = np.float32(0.3) * red + np.float32(0.59) * green + np.float32(0.11) * blue
    side = BLOCKS_PER_TILE_SIDE
    blocks = _block_means(grey, side * TILE_ROWS, side * TILE_COLUMNS)
    blocks_by_tile = blocks.reshape(TILE_ROWS, side, TILE_COLUMNS, side)
    tiles = blocks_by_tile.mean(axis=(1, 3))
    black, white = np.quantile(blocks, BLACK_WHITE_QUANTILES).tolist()
    rows, columns = grey[::_EDGE_STRIDE], grey.T[::_EDGE_STRIDE]
    second_differences = np.abs(np.diff(grey[::_NOISE_STRIDE], 2))
    return PictureStats(
        brightness=float(blocks.mean()),
        black_level=black,
        white_level=white,
        contrast=float(blocks.std()),
        saturated_share=float((rows >= SATURATION_LEVEL).mean()),
        blur=float(np.fmax(_blur_along(rows), _blur_along(columns))),
        noise=float(np.median(second_differences)) / MEDIAN_SECOND_DIFFERENCE,
        band_brightness=blocks.reshape(BANDS, -1).mean(axis=1),
        tile_brightness=tiles,
        tile_is_flat=blocks_by_tile.std(axis=(1, 3)) < FLAT_SIGMA + FLAT_SIGMA_SHARE * tiles,
        features=_appearance(pixels, blocks, tiles, black, white),
    )


def _appearance(
    pixels: Pixels, blocks: Floats, tiles: Floats, black: float, white: float
) -> AppearanceFeatures:
    sampled = pixels[::_COLOUR_STRIDE, ::_COLOUR_STRIDE]
    red, green, blue = (sampled[..., channel].astype(np.float32) for channel in range(3))
    red_green = (red - green) / FULL_SCALE
    blue_yellow = (blue - (red + green) / 2) / FULL_SCALE
    third, quarter = TILE_ROWS // 3, TILE_COLUMNS // 4
    top, bottom, middle = tiles[:third], tiles[-third:], tiles[third:-third, quarter:-quarter]
    texture_across = _texture(blocks, axis=1)
    fine_texture = _texture(blocks, axis=0) + texture_across
    return AppearanceFeatures(
        brightness=float(blocks.mean()) / FULL_SCALE,
        contrast=float(blocks.std()) / FULL_SCALE,
        black_level=black / FULL_SCALE,
        white_level=white / FULL_SCALE,
        colourfulness=float(np.hypot(red_green, blue_yellow).mean()),
        red_against_green=float(red_green.mean()),
        blue_against_yellow=float(blue_yellow.mean()),
        light_from_above=float(top.mean() - bottom.mean()) / FULL_SCALE,
        light_at_the_middle=float(middle.mean() - tiles.mean()) / FULL_SCALE,
        fine_texture=float(np.log(fine_texture)),
        coarse_texture=float(np.log(_texture(tiles, axis=0) + _texture(tiles, axis=1))),
        share_of_upright_edges=texture_across / fine_texture,
    )


def _texture(levels: Floats, axis: int) -> float:
    return float(np.abs(np.diff(levels, axis=axis)).mean()) + TEXTURE_FLOOR


def _block_means(grey: Floats, rows: int, columns: int) -> Floats:
    """Means over a grid of blocks, which may differ in size by a pixel."""
    height, width = grey.shape
    tops = np.arange(rows) * height // rows
    lefts = np.arange(columns) * width // columns
    sums = np.add.reduceat(np.add.reduceat(grey, tops, axis=0), lefts, axis=1)
    areas = np.outer(np.diff(tops, append=height).clip(1), np.diff(lefts, append=width).clip(1))
    means: Floats = sums / areas
    return means


def _blur_along(lines: Floats) -> float:
    """The logarithm of how much more the strong edges rise over a wide step than over one pixel."""
    narrow, wide = _edge_step(lines, 1), _edge_step(lines, WIDE_STEP)
    return float(np.log(wide / narrow)) if wide > MIN_EDGE_STEP else np.nan


def _edge_step(lines: Floats, distance: int) -> float:
    """The fourth-power mean of the steps over ``distance`` pixels. Strong edges dominate it."""
    steps = lines[:, distance:] - lines[:, :-distance]
    return float(float(np.square(np.square(steps)).mean()) ** 0.25)
