"""The table of channels against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from gap_monitor.monitor import kernels
from rigs.arrays import generators, with_holes


@given(generators)
def test_the_table_has_the_channels_that_were_compared(rng):
    sums = rng.random((4, 6))
    comparison = with_holes(rng, (5, 6))
    scores = rng.random((7, 3))
    sums[:, rng.random(6) < 0.4] = 0
    compared, table = kernels.tabulate(sums, comparison, scores, True)
    assert_array_equal(compared, np.flatnonzero(sums[0]))
    _, bias, squares, hold = sums[:, compared] / sums[0, compared]
    summary_rows = scores[compared].max(axis=1), np.sqrt(squares), bias, np.sqrt(hold)
    assert_allclose(table, [*comparison[:3, compared], *summary_rows])
    assert np.isnan(kernels.tabulate(sums, sums[:0], scores, False)[1][: kernels.RMS]).all()
