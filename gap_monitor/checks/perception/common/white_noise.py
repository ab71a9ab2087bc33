"""Readings that are pure noise. In any real view, neighbouring pixels or rays are alike."""

import numpy as np

from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.common.window import SlidingWindow
from gap_monitor.io.pictures import Pixels
from gap_monitor.utils.jit import Floats

#: s over which most looks must be noise, so that one garbled message raises no alert.
NOISE_WINDOW = 0.6
#: The fewest looks in that window.
MIN_WINDOW_LOOKS = 3

#: A sweep is noise if its neighbouring rays differ by more than this share of what any two do.
#: White noise gives 1, and real scans of cluttered rooms up to 0.6.
MIN_SWEEP_ROUGHNESS = 0.75
#: m by which neighbouring rays must also differ, since in a round room all rays are alike.
MIN_RAY_DIFFERENCE = 0.03
#: The fewest pairs of neighbouring returns that can tell.
MIN_RAY_PAIRS = 30

#: The same share for a picture. It is higher, because fine texture is close to noise.
MIN_PICTURE_ROUGHNESS = 0.9
#: Grey levels by which neighbouring pixels must also differ, or else the picture is only blank.
MIN_PIXEL_DIFFERENCE = 4
#: Pixels this far apart are neighbours. Compression and demosaicing make adjacent ones alike.
PIXEL_DISTANCE = 2


def is_noise_sweep(ranges: Floats) -> bool | None:
    """Whether (rows, columns) ranges, NaN for no return, are noise; None if too few can tell."""
    differences = np.abs(np.diff(ranges)).ravel()
    differences = differences[np.isfinite(differences)]
    if len(differences) < MIN_RAY_PAIRS:
        return None
    near, far = np.median(differences), np.median(_random_differences(ranges[np.isfinite(ranges)]))
    return bool(near > max(MIN_RAY_DIFFERENCE, MIN_SWEEP_ROUGHNESS * far))


def is_noise_picture(pixels: Pixels) -> bool:
    green = pixels[:: 2 * PIXEL_DISTANCE, ::PIXEL_DISTANCE, 1].astype(float)
    near, far = np.abs(np.diff(green)).mean(), _random_differences(green.ravel()).mean()
    return bool(near > max(MIN_PIXEL_DIFFERENCE, MIN_PICTURE_ROUGHNESS * far))


def _random_differences(values: Floats) -> Floats:
    differences: Floats = np.abs(np.diff(np.random.default_rng(0).permutation(values)))
    return differences


class WhiteNoiseDetector:
    """Reports a sensor most of whose recent messages are noise."""

    def __init__(self) -> None:
        self._recent = SlidingWindow[bool](NOISE_WINDOW, MIN_WINDOW_LOOKS)

    def judge(self, look: Look, is_noise: bool | None) -> bool:
        """Returns whether the readings are noise, and so say nothing else about the sensor."""
        if is_noise is None:
            return False
        recent = self._recent.add(look.time, is_noise)
        if 2 * sum(recent) > len(recent):
            look.report("pure_noise", f"{look.topic} sends only noise")
        if is_noise:
            look.is_new = False
        else:
            look.tested.add("pure_noise")
        return is_noise
