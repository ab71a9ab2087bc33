"""Darkness, glare, flicker, blur and a blocked lens, from the pictures of about a second.

A lower threshold finds milder faults, but mistakes more healthy views for faults.
"""

import math
from statistics import median
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.cameras.picture_stats import (
    FULL_SCALE,
    SATURATION_LEVEL,
    PictureStats,
)
from gap_monitor.checks.perception.common.baseline import Threshold
from gap_monitor.checks.perception.common.judge import Look

#: Darkness: the fall in the log of the mean brightness. 0.75 is a fall to about half.
DARK = Threshold(min_excess=0.75, max_margin=0.3)
#: The fall in the log of the white level. Darkness needs this too, or else the camera may only be
#: facing something dark.
DIM = Threshold(min_excess=DARK.min_excess / 2, max_margin=0.2)
#: The share of the tiles that are flat. A healthy camera near a wall has some.
BLANK = Threshold(min_excess=0.3, max_margin=0.1)
#: The share of the tiles that are flat and black, which is rarer in a healthy view.
COVERED = Threshold(min_excess=0.14, max_margin=0.05)
#: The share of the pixels that are saturated.
GLARE = Threshold(min_excess=0.06, max_margin=0.03)
#: The black level as a share of full scale, which stray light in the lens lifts.
VEILING_GLARE = Threshold(min_excess=0.3, max_margin=0.1)
#: Flicker: the measure of ``_flicker``, which is half the relative size of a band's leaps in
#: brightness. 0.025 means leaps of 5%.
FLICKER = Threshold(min_excess=0.025, max_margin=0.01)
#: The rise in ``PictureStats.blur``: edges with about a fifth less slope.
BLUR = Threshold(min_excess=0.2, max_margin=0.05)

#: A picture with less contrast than this, in grey levels, shows nothing at all.
MIN_CONTRAST = 1.2
#: The grey level from which a flat tile is glare, and not blank.
MAX_BLANK_LEVEL = SATURATION_LEVEL - 5
#: A blank tile under this share of the white level is black.
MAX_COVERED_SHARE = 0.25
#: Grey levels added before the logarithm of a brightness, so that black has one.
BRIGHTNESS_FLOOR = 2
#: Grey levels added before the logarithm of a band's brightness, so that noise in the dark does not
#: look like flicker.
BAND_FLOOR = 5


class _WindowStats(NamedTuple):
    """Statistics of a window of pictures. The first six are medians of ``PictureStats`` fields."""

    brightness: float
    black_level: float
    white_level: float
    contrast: float
    saturated_share: float
    blur: float
    blank_share: float  # The share of the tiles that are flat in every picture.
    covered_share: float  # The share of the tiles that are both blank and black.
    flicker: float


def judge_pictures(look: Look, pictures: list[PictureStats]) -> None:
    """Record every measure of a window of pictures, and report at most one fault.

    The faults are tested in a fixed order, because an earlier one can mimic a later one.
    """
    stats = _window_stats(pictures)
    is_dark = look.exceeds("dark", -math.log(stats.brightness + BRIGHTNESS_FLOOR), DARK)
    is_dim = look.exceeds("dim", -math.log(stats.white_level + BRIGHTNESS_FLOOR), DIM)
    is_blank = look.exceeds("blank", stats.blank_share, BLANK)
    is_covered = look.exceeds("covered", stats.covered_share, COVERED)
    has_glare = look.exceeds("saturated", stats.saturated_share, GLARE)
    is_veiled = look.exceeds("black", stats.black_level / FULL_SCALE, VEILING_GLARE)
    flickers = look.exceeds("flicker", stats.flicker, FLICKER)
    is_blurred = look.exceeds("blur", stats.blur, BLUR)

    topic, baseline = look.topic, look.baseline
    earlier_findings = len(look.findings)
    if stats.contrast < MIN_CONTRAST and (is_blank or baseline.is_learning):
        rule = "blank_picture" if baseline.is_learning else "blocked_lens"
        look.report(rule, f"{topic} shows nothing: it is blocked, or has no light", 1.0)
    elif is_dark and is_dim:
        ratio = (stats.brightness + BRIGHTNESS_FLOOR) * math.exp(baseline.mean("dark"))
        text = f"Darkness on {topic}: {ratio:.0%} of the healthy brightness"
        look.report("image_shift", text, ratio)
    elif is_covered:
        text = f"{topic} is blocked: {stats.covered_share:.0%} of it stays black"
        look.report("blocked_lens", text, stats.covered_share)
    elif has_glare:
        text = f"Glare on {topic}: {stats.saturated_share:.0%} of it is saturated"
        look.report("image_shift", text, stats.saturated_share)
    elif is_veiled and not is_blank:
        black = stats.black_level / FULL_SCALE
        look.report("image_shift", f"Glare on {topic}: black reads {black:.0%} of white", black)
    elif flickers:
        leap = 2 * stats.flicker
        look.report("image_shift", f"Flicker on {topic}: its brightness leaps by {leap:.0%}", leap)
    elif is_blurred:
        ratio = math.exp(baseline.mean("blur") - stats.blur)
        text = f"Blur on {topic}: edges have {ratio:.0%} of their healthy slope"
        look.report("image_shift", text, ratio)
    elif is_blank:
        share = stats.blank_share
        text = f"{topic} is blocked, or faces a blank surface: {share:.0%} shows nothing"
        look.report("blocked_lens", text, share)

    if stats.contrast >= MIN_CONTRAST:
        look.tested.add("blank_picture")
    if len(look.findings) == earlier_findings:  # Any of these faults can hide the others.
        look.compared.add("blocked_lens")
        if not math.isnan(stats.blur):
            look.compared.add("image_shift")


def _window_stats(pictures: list[PictureStats]) -> _WindowStats:
    white_level = median(picture.white_level for picture in pictures)
    blurs = [picture.blur for picture in pictures if not math.isnan(picture.blur)]
    tiles = np.median([picture.tile_brightness for picture in pictures], axis=0)
    is_always_flat = np.all([picture.tile_is_flat for picture in pictures], axis=0)
    is_blank = is_always_flat & (tiles < MAX_BLANK_LEVEL)
    return _WindowStats(
        brightness=median(picture.brightness for picture in pictures),
        black_level=median(picture.black_level for picture in pictures),
        white_level=white_level,
        contrast=median(picture.contrast for picture in pictures),
        saturated_share=median(picture.saturated_share for picture in pictures),
        blur=median(blurs) if len(blurs) > len(pictures) / 2 else math.nan,
        blank_share=float(is_blank.mean()),
        covered_share=float(np.mean(is_blank & (tiles < MAX_COVERED_SHARE * white_level))),
        flicker=_flicker(pictures),
    )


def _flicker(pictures: list[PictureStats]) -> float:
    """The strength of flicker: changes in log brightness that the next picture undoes.

    They are averaged over the window for each band, and the median over the bands is returned.

    A change that lasts, as from a turn or a lamp switched on, counts as none.
    """
    bands = np.array([picture.band_brightness for picture in pictures])
    changes = np.diff(np.log(bands + BAND_FLOOR), axis=0)
    earlier, later = changes[:-1], changes[1:]
    undone = np.where(earlier * later < 0, np.minimum(np.abs(earlier), np.abs(later)), 0.0)
    return float(np.median(undone.mean(axis=0)))
