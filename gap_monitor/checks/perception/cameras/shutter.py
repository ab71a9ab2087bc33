"""A rolling shutter: how much later a camera takes its last row than its first.

The twin renders all rows at one moment. Where something moves, a row that was taken later shows it
further along. So the real picture's edges are regressed on the render's, on their rate of change,
and on that rate times the row's place. The last coefficient is the readout time.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.cameras.render_gap import edges_of
from gap_monitor.io.pictures import Pixels
from gap_monitor.utils.jit import Floats

#: s between the two renders that give the rate of change.
RENDER_INTERVAL = 0.02
#: The edges are blurred by this many pixels, so that they change linearly with a small motion.
SMOOTHING = 2.5
#: A pixel counts if its edges change by this share of the strongest edge between the two renders.
MIN_CHANGE = 0.02
#: The fewest such pixels in a picture, as a share of all.
MIN_MOVING_SHARE = 0.005
#: The estimate rests on at least and at most this many pictures with motion.
MIN_PICTURES, MAX_PICTURES = 20, 300

_EDGES, _READOUT = 0, 1  # Among the regressors.


class Readout(NamedTuple):
    time: float  # s from the top row to the bottom row. Negative for a camera that is upside down.
    error: float  # s: its standard error.


def shutter_evidence(real: Pixels, render: Pixels, earlier: Pixels) -> Floats | None:
    """(6, 7): the normal equations of one picture, as [matrix, right side]. None without motion.

    ``earlier`` is the render of ``RENDER_INTERVAL`` before.
    """
    seen, now, before = (_smoothed(edges_of(picture)) for picture in (real, render, earlier))
    is_moving = np.abs(now - before) > MIN_CHANGE * now.max()
    if is_moving.mean() < MIN_MOVING_SHARE:
        return None
    rate = (now - before) / RENDER_INTERVAL
    place = np.linspace(-0.5, 0.5, len(now))[:, None]
    # The rate alone takes up a wrong stamp, and the gradients a camera that is aimed a little off.
    images = now, place * rate, rate, *np.gradient(now), np.ones_like(now), seen
    columns = np.column_stack([image[is_moving] for image in images])
    return np.asarray(columns[:, :-1].T @ columns / is_moving.sum())


def _smoothed(image: Floats) -> Floats:
    def gaussian(size: int) -> Floats:
        weights = np.exp(-0.5 * (np.subtract.outer(*2 * [np.arange(size)]) / SMOOTHING) ** 2)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    return np.asarray(gaussian(image.shape[0]) @ image @ gaussian(image.shape[1]).T)


class ShutterEstimator:
    """Pools the evidence of one camera's latest pictures."""

    def __init__(self) -> None:
        self._evidence: deque[Floats] = deque(maxlen=MAX_PICTURES)
        self.readout: Readout | None = None

    def add(self, evidence: Floats) -> None:
        self._evidence.append(evidence)
        if (count := len(self._evidence)) < MIN_PICTURES:
            return
        # The jackknife: each picture is left out in turn.
        systems = np.sum(self._evidence, axis=0) - np.array(self._evidence)
        solutions = (np.linalg.pinv(systems[..., :-1]) @ systems[..., -1:])[..., 0]
        if (solutions[:, _EDGES] <= 0).any():  # The two pictures do not show the same motion.
            self.readout = None
            return
        times = solutions[:, _READOUT] / solutions[:, _EDGES]
        self.readout = Readout(float(times.mean()), float(times.std() * (count - 1) ** 0.5))
