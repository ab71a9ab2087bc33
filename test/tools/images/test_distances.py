"""Distances between features, against closed forms and naive loops."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from gap_monitor.tools.images import distances

SEEDS = st.integers(0, 2**32 - 1)


def with_moments(rng, count, mean, covariance):
    white = rng.normal(size=(count, len(mean)))
    white = np.linalg.qr(white - white.mean(axis=0))[0] * np.sqrt(count - 1)
    return mean + white @ np.linalg.cholesky(covariance).T


@given(SEEDS, st.integers(1, 12))
def test_frechet_agrees_with_its_closed_form(seed, size):
    rng = np.random.default_rng(seed)
    m, n = rng.normal(size=(2, size))
    a, b = (root @ root.T for root in rng.normal(size=(2, size, 2 * size)))
    expected = (m - n) @ (m - n) + np.trace(a + b - 2 * linalg.sqrtm(a @ b).real)
    distance = distances.frechet_distance(with_moments(rng, 30, m, a), with_moments(rng, 50, n, b))
    assert distance == pytest.approx(expected, rel=1e-9)


@given(SEEDS, st.integers(2, 9))
def test_frechet_with_fewer_pictures_than_dimensions(seed, count):
    x = np.random.default_rng(seed).normal(size=(count, 384))
    assert distances.frechet_distance(x, x) == 0
    expected = ((2 * x.mean(axis=0) + 1) ** 2).sum() + 4 * x.var(axis=0, ddof=1).sum()
    assert distances.frechet_distance(x, 3 * x + 1) == pytest.approx(expected, rel=1e-10)


def naive_kernel(x, y):
    """Of sets that map views to vectors."""

    def mean(a, b):
        return np.mean([(a[i] @ b[j] / len(a[i]) + 1) ** 3 for i in a for j in b if i != j])

    return mean(x, x) + mean(y, y) - 2 * mean(x, y)


def without(vectors, left_out):
    return {view: vector for view, vector in vectors.items() if view != left_out}


@pytest.mark.parametrize(("n", "m", "pairs"), [(5, 7, 0), (6, 6, 6), (7, 5, 3), (3, 4, 1)])
def test_kernel_and_its_error_agree_with_naive_loops(monkeypatch, n, m, pairs):
    monkeypatch.setattr(distances, "BLOCK_ROWS", 2)
    x, y = np.split(np.random.default_rng(n).normal(size=(n + m, 4)), [n])
    a = dict(enumerate(x))
    b = {i if i < pairs else n + i: vector for i, vector in enumerate(y)}
    others = [naive_kernel(without(a, view), without(b, view)) for view in a | b]
    expected = naive_kernel(a, b), np.sqrt((len(others) - 1) * np.var(others))
    assert distances.kernel_distance(x, y, pairs) == pytest.approx(expected)


@pytest.mark.parametrize("pairs", [0, 20])
def test_kernel_is_unbiased_and_its_error_is_its_scatter(pairs):
    draws = np.random.default_rng(0).normal(size=(300, 3, 20, 8))
    both = [
        (x, shared) if not pairs else (shared + x / 2, shared + y / 2) for x, y, shared in draws
    ]
    same = [distances.kernel_distance(x, y, pairs)[0] for x, y in both]
    assert abs(np.mean(same)) < 3 * np.std(same) / np.sqrt(len(same))
    values, errors = np.transpose([distances.kernel_distance(x, y + 1, pairs) for x, y in both])
    assert errors.mean() == pytest.approx(values.std(), rel=0.2)


def test_perceptual_distance_sees_directions_only():
    layer, dark = np.random.default_rng(0).normal(size=(9, 5)), np.zeros((4, 2))
    assert distances.perceptual_distance([layer], [7 * layer]) == pytest.approx(0)
    assert distances.perceptual_distance([layer, dark], [-layer, dark]) == pytest.approx(
        (4 + 0) / 2
    )
