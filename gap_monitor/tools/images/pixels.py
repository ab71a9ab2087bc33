"""PSNR and SSIM of two 8-bit pictures."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import uniform_filter

from gap_monitor.io.pictures import Pixels

PEAK, WINDOW = 255, 7
#: Pixels worked on at once, so that a large picture takes little more memory than its own.
STRIP = 1 << 18
ASPECT_TOLERANCE = 0.01


def at_one_size(a: Pixels, b: Pixels) -> tuple[Pixels, Pixels] | None:
    """The larger is shrunk to the smaller. Other proportions cannot show the same view."""
    if a.shape == b.shape:
        return a, b
    if abs(math.log(a.shape[0] * b.shape[1] / (a.shape[1] * b.shape[0]))) > ASPECT_TOLERANCE:
        return None
    size = min(a.shape[1], b.shape[1]), min(a.shape[0], b.shape[0])
    return resized(a, size), resized(b, size)


def resized(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """To a width and a height, bicubic and without aliasing."""
    return np.asarray(Image.fromarray(pixels).resize(size))


def psnr(a: Pixels, b: Pixels) -> float | None:
    """In dB. Identical pictures have none."""
    rows, total = max(1, STRIP // a.shape[1]), 0
    for top in range(0, len(a), rows):
        error = a[top : top + rows].astype(np.int64) - b[top : top + rows]
        total += int(np.vdot(error, error))
    return 10 * math.log10(PEAK**2 * a.size / total) if total else None


def ssim(a: Pixels, b: Pixels) -> float | None:
    """The mean over colours and over the windows that lie inside, if there is one."""
    height, width = a.shape[0] - WINDOW + 1, a.shape[1] - WINDOW + 1
    if min(height, width) < 1:
        return None
    rows, total = max(WINDOW, STRIP // width), 0.0
    for top in range(0, height, rows):
        strip = slice(top, top + rows + WINDOW - 1)
        for colour in range(3):
            x, y = (own[strip, :, colour].astype(np.float64) for own in (a, b))
            total += float(_similarity(x, y).sum())
    return float(total / (3 * height * width))


def _similarity(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
    edge, unbiased = WINDOW // 2, WINDOW**2 / (WINDOW**2 - 1)
    mean_x, mean_y, squares, product = [
        uniform_filter(own, WINDOW)[edge:-edge, edge:-edge] for own in (x, y, x * x + y * y, x * y)
    ]
    shared, level = mean_x * mean_y, mean_x**2 + mean_y**2
    c1, c2 = (0.01 * PEAK) ** 2, (0.03 * PEAK) ** 2
    brightness = (2 * shared + c1) / (level + c1)
    structure = (2 * unbiased * (product - shared) + c2) / (unbiased * (squares - level) + c2)
    return np.asarray(brightness * structure)
