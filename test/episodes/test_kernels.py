"""The episode metrics' kernels against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.episodes import kernels as metrics
from rigs.arrays import generators


@given(generators)
def test_episode_totals_match_numpy(rng):
    ticks, totals = rng.normal(size=(20, 4, 3)), np.zeros(metrics.TOTALS)
    for joints in ticks:
        metrics.evaluate(0.1, joints, totals)
    position, velocity, effort, reference = ticks.transpose(1, 0, 2)
    squares = ((position - reference) ** 2).mean(axis=1)
    assert totals[metrics.ERROR_SQUARES] == pytest.approx(0.1 * squares.sum())
    assert totals[metrics.LAST_ERROR] == pytest.approx(np.sqrt(squares[-1]))
    assert totals[metrics.ENERGY] == pytest.approx(0.1 * abs(effort * velocity).sum())
    assert totals[metrics.PEAK_EFFORT] == abs(effort).max()
    assert totals[metrics.PEAK_SPEED] == abs(velocity).max()


@given(generators)
def test_tracked_vectors_match_numpy(rng):
    ticks, totals = rng.normal(size=(9, 2, 2, 3)), np.zeros((2, 2))
    ticks[:4, 1, 1] = np.nan
    for vectors in ticks:
        metrics.track(0.1, vectors, totals)
    squares = np.nansum((ticks[:, 0] - ticks[:, 1]) ** 2, axis=(0, 2))
    assert_allclose(totals, [0.1 * squares, [0.9, 0.5]])
