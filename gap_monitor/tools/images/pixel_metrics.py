"""PSNR and SSIM of two RGB pictures, by scikit-image.

scikit-image converts its inputs to floats and makes several arrays of their size, which takes
gigabytes for the largest pictures that can be read. So it is given one strip of rows at a time, and
the strips' means are combined.
"""

import math

import numpy as np
from PIL import Image
from skimage.metrics import mean_squared_error, structural_similarity

from gap_monitor.io.pictures import Pixels

FULL_SCALE = 255
#: Pixels along a side of SSIM's window.
SSIM_WINDOW = 7
#: Pixels in each strip of rows that scikit-image is given, which bounds its memory use.
STRIP_PIXELS = 1 << 18
#: The share by which two aspect ratios may differ through the rounding of sizes.
ASPECT_TOLERANCE = 0.01


def at_common_size(first: Pixels, second: Pixels) -> tuple[Pixels, Pixels] | None:
    """Both pictures at the size of the smaller one.

    Returns None if their aspect ratios differ, since they then show different views.
    """
    if first.shape == second.shape:
        return first, second
    first_height, first_width = first.shape[:2]
    second_height, second_width = second.shape[:2]
    ratio_of_aspects = first_height * second_width / (first_width * second_height)
    if abs(math.log(ratio_of_aspects)) > ASPECT_TOLERANCE:
        return None
    size = min(first_width, second_width), min(first_height, second_height)
    return resize(first, size), resize(second, size)


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Resize a picture to ``size``, a width and a height, with bicubic anti-aliased filtering."""
    return np.asarray(Image.fromarray(pixels).resize(size))


def psnr(first: Pixels, second: Pixels) -> float | None:
    """The peak signal-to-noise ratio in dB; None for identical pictures."""
    height, width = first.shape[:2]
    strip_rows = max(1, STRIP_PIXELS // width)
    error = 0.0
    for top in range(0, height, strip_rows):
        rows = min(strip_rows, height - top)
        strip = slice(top, top + rows)
        error += rows / height * float(mean_squared_error(first[strip], second[strip]))
    return 10 * math.log10(FULL_SCALE**2 / error) if error else None


def ssim(first: Pixels, second: Pixels) -> float | None:
    """The structural similarity (Wang et al., 2004); None if its window does not fit.

    It is the mean over the colours, and over all windows that lie inside the picture.
    """
    overlap = SSIM_WINDOW - 1
    window_rows, window_columns = first.shape[0] - overlap, first.shape[1] - overlap
    if min(window_rows, window_columns) < 1:
        return None
    strip_rows = max(SSIM_WINDOW, STRIP_PIXELS // window_columns)
    total = 0.0
    for top in range(0, window_rows, strip_rows):
        rows = min(strip_rows, window_rows - top)
        strip = slice(top, top + rows + overlap)
        similarity = structural_similarity(
            first[strip],
            second[strip],
            win_size=SSIM_WINDOW,
            data_range=FULL_SCALE,
            channel_axis=-1,
        )
        total += rows * float(similarity)
    return float(total / window_rows)
