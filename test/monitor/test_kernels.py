"""The table of channels against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from gap_monitor.monitor import kernels
from rigs.arrays import generators, with_holes


@given(generators)
def test_the_table_has_the_channels_that_were_compared(rng):
    sums, comparison, scores = rng.random((4, 6)), with_holes(rng, (5, 6)), rng.random((7, 3))
    sums[:, rng.random(6) < 0.4] = 0
    seen, table = kernels.tabulate(sums, comparison, scores, True)
    assert_array_equal(seen, np.flatnonzero(sums[0]))
    _, bias, squares, hold = sums[:, seen] / sums[0, seen]
    rest = scores[seen].max(axis=1), np.sqrt(squares), bias, np.sqrt(hold)
    assert_allclose(table, [*comparison[:3, seen], *rest])
    assert np.isnan(kernels.tabulate(sums, sums[:0], scores, False)[1][: kernels.RMS]).all()
