"""The conversion kernel against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.io.messages.kernels import SCALAR, convert
from rigs.arrays import generators


@given(generators)
def test_conversion_matches_a_matrix_product(rng):
    raw = rng.normal(size=9)
    indices = rng.integers(0, 9, (5, 4))
    weights = rng.normal(size=(5, 5))
    reversing_targets = np.array([[SCALAR, 4 - i] for i in range(5)])
    out = np.empty(5)
    convert(raw, indices, weights, reversing_targets, out)
    assert_allclose(out[::-1], (raw[indices] * weights[:, :4]).sum(axis=1) + weights[:, 4])
