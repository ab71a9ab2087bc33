"""The episode metrics' kernels against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gap_monitor.episodes import kernels
from rigs.arrays import generators


@given(generators)
def test_episode_totals_match_numpy(rng):
    ticks = rng.normal(size=(20, kernels.NUM_JOINT_ROWS, 3))
    totals = np.zeros(kernels.NUM_JOINT_TOTALS)
    for joints in ticks:
        kernels.add_joint_totals(0.1, joints, totals)
    position, velocity, effort, reference = ticks.transpose(1, 0, 2)
    squares = ((position - reference) ** 2).mean(axis=1)
    assert totals[kernels.ERROR_SQUARES] == pytest.approx(0.1 * squares.sum())
    assert totals[kernels.LAST_ERROR] == pytest.approx(np.sqrt(squares[-1]))
    assert totals[kernels.ENERGY] == pytest.approx(0.1 * abs(effort * velocity).sum())
    assert totals[kernels.PEAK_EFFORT] == abs(effort).max()
    assert totals[kernels.PEAK_SPEED] == abs(velocity).max()


@given(generators)
def test_tracked_vectors_match_numpy(rng):
    ticks = rng.normal(size=(9, 2, 2, 3))
    totals = np.zeros((2, 2))
    ticks[:4, 1, 1] = np.nan
    for vectors in ticks:
        kernels.add_vector_errors(0.1, vectors, totals)
    squares = np.nansum((ticks[:, 0] - ticks[:, 1]) ** 2, axis=(0, 2))
    assert_allclose(totals, [0.1 * squares, [0.9, 0.5]])


@given(st.integers(0, 2**32), st.sampled_from([1, 10]))
def test_jerk_takes_each_action_once_however_ticks_and_resends_fall(seed, resends):
    rng = np.random.default_rng(seed)
    actions = rng.normal(size=(60, 2))
    actions[20:30] = actions[19]
    starts = 0.02 * np.arange(60) + rng.uniform(0, 0.003, 60)
    times = (1e9 * (starts[:, None] + 0.0015 * np.arange(resends))).astype(np.int64).ravel()
    commands = actions.repeat(resends, axis=0)
    recent = np.zeros((kernels.NUM_JERK_ROWS, 2))
    totals = np.zeros(kernels.NUM_JERK_TOTALS)
    for now in [*(20_000_000 * np.arange(1, 60) + 1_500_000), times[-1]]:
        sent = times <= now
        kernels.add_jerk(now, times[sent], commands[sent], np.arange(2), 0.02, recent, totals)
    assert totals[kernels.ACTION_COUNT] == 60
    expected = np.square(np.diff(actions, 3, axis=0) / 0.02**3).mean(axis=1).sum()
    assert totals[kernels.JERK_SQUARES] == pytest.approx(expected)
