"""The policy's kernels against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.policy import kernels as observing
from rigs.arrays import generators


@given(generators)
def test_mismatch_allows_for_one_factor_where_that_leaves_less(rng):
    action, command, noise = rng.normal(size=(3, 5))
    gains, memory = rng.uniform(0.2, 1, 5), np.concatenate([[0, 0], action, command])
    error = rng.choice([0, 0.3]) * action + rng.choice([1e-5, 0.1]) * noise
    found, largest, most, score = observing.mismatch(
        command + gains * error, memory, gains, 0.02, 0
    )
    rest = error - action * (action @ error) / (action @ action)
    left = min(abs(error), abs(rest), key=np.sum) / 0.02
    assert_allclose(found, error, atol=1e-12)
    assert_allclose(
        [largest, most, score], [abs(error).max(), left.max(), np.sqrt(left).sum()], 1e-5
    )
