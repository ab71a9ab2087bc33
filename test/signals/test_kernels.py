"""The kernels over rows of signals, against slow references."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.signals.kernels import average_held
from rigs.arrays import generators


@given(generators)
def test_average_held_matches_sampling_every_nanosecond(rng):
    times = np.sort(rng.integers(0, 200, 12))
    rows = rng.normal(size=(12, 2))
    start = int(times[0] + rng.integers(50))
    steps, length = rng.integers(1, 12, 2).tolist()
    out = np.empty((steps, 2))
    max_age = average_held(times, rows, start, start + steps * length, out)
    moments = np.arange(start, start + steps * length)
    in_use = np.searchsorted(times, moments, "right") - 1
    assert_allclose(out, rows[in_use].reshape(steps, length, 2).mean(axis=1), atol=1e-12)
    assert max_age == (moments + 1 - times[in_use]).max()
    assert average_held(times, rows, int(times[0]) - 1, start + 1, out) == -1
