"""The conversion kernel against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.io.messages import kernels as conversion
from rigs.arrays import generators


@given(generators)
def test_conversion_matches_a_matrix_product(rng):
    raw, picks, weights = rng.normal(size=9), rng.integers(0, 9, (5, 4)), rng.normal(size=(5, 5))
    targets, out = np.array([[conversion.PLAIN, 4 - i] for i in range(5)]), np.empty(5)
    conversion.convert(raw, picks, weights, targets, out)
    assert_allclose(out[::-1], (raw[picks] * weights[:, :4]).sum(axis=1) + weights[:, 4])
