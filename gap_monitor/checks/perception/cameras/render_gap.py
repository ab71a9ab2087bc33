"""How a real picture differs from the twin's render of the same moment.

Two renderers, let alone a real scene, never agree pixel by pixel. So each figure is one that
survives other textures and shading: where the edges lie, how bright and sharp it is, and each
body's hue.
"""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from gap_monitor.io.pictures import Pixels
from gap_monitor.twin.rendering import BACKGROUND
from gap_monitor.utils.jit import Floats, Ints

#: The largest shift that is searched, as a share of the picture's width.
MAX_SHIFT = 0.25
#: Below this correlation of their edges, the two pictures do not show the same scene.
MIN_LIKENESS = 0.25
#: The blurs that are tried on the render, as standard deviations in pixels.
BLURS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0)
#: A body's colour counts if it has this many pixels away from its outline.
MIN_PIXELS = 6
#: Grey levels that are added before a ratio is taken, so that noise in the dark has no colour.
DARK_LEVEL = 8.0


class RenderGap(NamedTuple):
    #: Pixels to the right and down by which the real picture's content lies from the render's. NaN
    #: if the two are not alike enough to tell.
    shift: tuple[float, float]
    light: float  # The real picture's brightness over the render's.
    blur: float  # Pixels: the Gaussian blur that makes the render as soft as the real picture.
    #: By body id: the shares of red and of green in its real colour, less those in the render.
    hues: dict[int, tuple[float, float]]


def measure_gap(real: Pixels, render: Pixels, bodies: Ints) -> RenderGap:
    """All three have the same size. ``bodies`` has the body that each pixel of ``render`` shows."""
    shift = _shift(edges_of(real), edges_of(render))
    right, down = np.nan_to_num(shift).round().astype(int)
    aligned = np.roll(real, (-down, -right), axis=(0, 1))
    return RenderGap(
        shift=shift,
        light=float((real.mean() + DARK_LEVEL) / (render.mean() + DARK_LEVEL)),
        blur=_blur(real, render),
        hues=_hues(aligned, render, bodies),
    )


def edges_of(picture: Pixels) -> Floats:
    """(height, width): the strength of edges in any colour, compressed so that none dominates."""
    down, right = np.gradient(picture.astype(float), axis=(0, 1))
    return np.asarray(np.sqrt(np.sqrt(np.square(down) + np.square(right)).max(axis=2)))


def _shift(real: Floats, render: Floats) -> tuple[float, float]:
    """The peak of the two's cross-correlation, refined by a parabola."""
    height, width = real.shape
    taper = np.sqrt(np.outer(np.hanning(height), np.hanning(width)))
    first, second = (taper * (edges - edges.mean()) for edges in (real, render))
    if not (size := np.linalg.norm(first) * np.linalg.norm(second)):
        return math.nan, math.nan
    spectrum = np.fft.rfft2(first) * np.fft.rfft2(second).conj()
    likeness = np.fft.fftshift(np.fft.irfft2(spectrum, real.shape)) / size
    reach = min(round(MAX_SHIFT * width), height // 2 - 1)
    near = likeness[height // 2 - reach :, width // 2 - reach :][: 2 * reach + 1, : 2 * reach + 1]
    row, column = np.add(np.unravel_index(near[1:-1, 1:-1].argmax(), (2 * reach - 1,) * 2), 1)
    if near[row, column] < MIN_LIKENESS:
        return math.nan, math.nan
    return (
        column - reach + _vertex(*near[row, column - 1 : column + 2]),
        row - reach + _vertex(*near[row - 1 : row + 2, column]),
    )


def _vertex(before: float, peak: float, after: float) -> float:
    curvature = before - 2 * peak + after
    return float(np.clip((before - after) / (2 * curvature), -1, 1)) if curvature < 0 else 0.0


def _blur(real: Pixels, render: Pixels) -> float:
    picture = Image.fromarray(render)
    blurred = (np.asarray(picture.filter(ImageFilter.GaussianBlur(sigma))) for sigma in BLURS)
    softness = np.maximum.accumulate([_softness(each) for each in blurred])
    return float(np.interp(_softness(real), softness, BLURS))


def _softness(picture: Pixels) -> float:
    """How much steeper the strongest edges are over three pixels than over one: from 1 to 3."""
    grey = picture.mean(axis=2)

    def steepest(span: int) -> float:
        steps = (grey[span:] - grey[:-span]).ravel(), (grey[:, span:] - grey[:, :-span]).ravel()
        # The mean of the strongest edges is little changed by noise or by a fine texture.
        sizes = np.sort(np.abs(np.concatenate(steps)))
        return float(sizes[-max(1, span * len(sizes) // 200) :].mean())

    return steepest(3) / max(steepest(1), 1e-9)


def _hues(real: Pixels, render: Pixels, bodies: Ints) -> dict[int, tuple[float, float]]:
    is_inside = np.logical_and.reduce(
        [bodies == np.roll(bodies, step, axis) for step in (-1, 1) for axis in (0, 1)]
    )
    hues = {}
    for body, count in zip(*np.unique(bodies[is_inside], return_counts=True), strict=True):
        if body != BACKGROUND and count >= MIN_PIXELS:
            on_body = is_inside & (bodies == body)
            colours = [
                np.median(picture[on_body], axis=0) + DARK_LEVEL for picture in (real, render)
            ]
            red, green, _ = colours[0] / colours[0].sum() - colours[1] / colours[1].sum()
            hues[int(body)] = float(red), float(green)
    return hues
