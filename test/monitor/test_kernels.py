"""The table of channels against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from gap_monitor.monitor import kernels
from rigs.arrays import generators, with_holes


@given(generators)
def test_the_table_has_each_channels_figures(rng):
    sums = rng.random((4, 6))
    comparison = with_holes(rng, (5, 6))
    scores = rng.random((7, 3))
    sums[:, rng.random(6) < 0.4] = 0
    compared = np.flatnonzero(sums[0])
    table = kernels.tabulate(compared, sums, comparison, scores, True)
    _, bias, squares, hold = sums[:, compared] / sums[0, compared]
    summary_rows = scores[compared].max(axis=1), np.sqrt(squares), bias, np.sqrt(hold)
    assert_allclose(table, [*comparison[:3, compared], *summary_rows])
    without_prediction = kernels.tabulate(np.arange(6), sums, sums[:0], scores, False)
    assert np.isnan(without_prediction[: kernels.RMS]).all()
    assert_array_equal(np.isnan(without_prediction[kernels.RMS]), sums[0] == 0)
