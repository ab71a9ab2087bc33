"""The compiled least squares, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gap_monitor.utils.linear_algebra import distance_from_span, truncated_least_squares
from rigs.arrays import generators


def of_rank(rng, rows, columns, rank):
    return rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))


@given(generators, st.integers(0, 7), st.integers(0, 3), st.sampled_from([1e-6, 0.05, 0.5]))
def test_truncated_least_squares_matches_lstsq(rng, rows, rank, cutoff):
    matrix, target = of_rank(rng, rows, 3, rank), rng.normal(size=rows)
    expected = np.linalg.lstsq(matrix, target, cutoff)[0]
    assert_allclose(truncated_least_squares(matrix.copy(), target, cutoff), expected, atol=1e-7)


@given(generators, st.integers(1, 12), st.integers(0, 8))
def test_the_distance_from_a_span_is_what_least_squares_leaves(rng, count, rank):
    spanning, vector = of_rank(rng, count, 8, rank), rng.normal(size=8)
    left = vector - np.linalg.lstsq(spanning.T, vector, 1e-9)[0] @ spanning
    distance = distance_from_span(np.vstack([spanning, vector]))
    assert distance == pytest.approx(np.linalg.norm(left), abs=1e-7)
