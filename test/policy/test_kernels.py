"""The policy's kernels against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.policy import kernels
from rigs.arrays import generators


@given(generators)
def test_mismatch_allows_for_one_factor_where_that_leaves_less(rng):
    action, command, noise = rng.normal(size=(3, 5))
    gains = rng.uniform(0.2, 1, 5)
    memory = np.concatenate([[0, 0], action, command])
    planted = rng.choice([0, 0.3]) * action + rng.choice([1e-5, 0.1]) * noise
    error, *sizes = kernels.mismatch(command + gains * planted, memory, gains, 0.02, 0)
    after_factor = planted - action * (action @ planted) / (action @ action)
    residuals = min(abs(planted), abs(after_factor), key=np.sum) / 0.02
    assert_allclose(error, planted, atol=1e-12)
    assert_allclose(sizes, [abs(planted).max(), residuals.max(), np.sqrt(residuals).sum()], 1e-5)
