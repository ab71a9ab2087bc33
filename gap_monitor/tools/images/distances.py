"""Distances between features. A set has one row a picture, and its pairs come first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
BLOCK = 512


def perceptual(a: Sequence[Array], b: Sequence[Array]) -> float:
    """From 0 to 4. Each layer has one row a place, and one column a channel."""
    layers = [((_unit(x) - _unit(y)) ** 2).sum(axis=1).mean() for x, y in zip(a, b, strict=True)]
    return float(np.mean(layers))


def _unit(layer: Array) -> Array:
    return np.asarray(layer / (np.linalg.norm(layer, axis=1, keepdims=True) + 1e-10))


def frechet(x: Array, y: Array) -> float:
    """The squared Fréchet distance between Gaussians with the sets' means and covariances.

    With covariances A'A and B'B, the trace of the root of their product is the sum of the
    singular values of AB'. That takes no root of a matrix, which fails on a singular one.
    """
    a, b = _factor(x), _factor(y)
    shift = x.mean(axis=0, dtype=np.float64) - y.mean(axis=0, dtype=np.float64)
    spread = np.vdot(a, a) + np.vdot(b, b)
    distance = shift @ shift + spread - 2 * np.linalg.svd(a @ b.T, compute_uv=False).sum()
    return float(distance) if distance > 1e-12 * spread else 0.0


def _factor(x: Array) -> Array:
    centred = (x - x.mean(axis=0, dtype=np.float64)) / np.sqrt(len(x) - 1)
    return np.asarray(np.linalg.qr(centred, mode="r") if len(x) > x.shape[1] else centred)


def kernel(x: Array, y: Array, pairs: int = 0) -> tuple[float, float | None]:
    """The unbiased MMD² with the cubic kernel, and its standard error by the jackknife.

    The two pictures of a pair are not independent, so their own term is left out, as is that of
    a picture with itself. With it, sets of the same scenes would come out below zero.
    """
    x, y = x.astype(np.float64), y.astype(np.float64)
    n, m = len(x), len(y)
    xx, yy = _sums(x, x, n)[0], _sums(y, y, m)[0]
    xy, yx = _sums(x, y, pairs)

    def without(i: Any, j: Any, in_x: Any, in_y: Any, across: Any) -> Any:
        """The estimate with i and j pictures fewer, which have these sums."""
        return (
            (xx.sum() - 2 * in_x) / ((n - i) * (n - i - 1))
            + (yy.sum() - 2 * in_y) / ((m - j) * (m - j - 1))
            - 2 * (xy.sum() - across) / ((n - i) * (m - j) - (pairs - i * j))
        )

    estimate = without(0, 0, 0, 0, 0)
    rounding = 1e-12 * abs(xx.mean()) / (n - 1)
    estimate = float(estimate) if abs(estimate) > rounding else 0.0
    if min(n, m) < 3:
        return estimate, None
    others = np.r_[
        without(1, 1, xx[:pairs], yy[:pairs], xy[:pairs] + yx[:pairs]),
        without(1, 0, xx[pairs:], 0, xy[pairs:]),
        without(0, 1, 0, yy[pairs:], yx[pairs:]),
    ]
    error = float(np.sqrt((len(others) - 1) * others.var()))
    return estimate, error if error > rounding * len(others) else 0.0


def _sums(x: Array, y: Array, skipped: int) -> tuple[Array, Array]:
    """The kernel's sums by row and by column, without the start of its diagonal."""
    rows, columns = np.zeros(len(x)), np.zeros(len(y))
    for top in range(0, len(x), BLOCK):
        block = x[top : top + BLOCK] @ y.T / x.shape[1] + 1
        block *= block * block
        own = np.arange(top, min(top + BLOCK, skipped))
        block[own - top, own] = 0
        rows[top : top + BLOCK] = block.sum(axis=1)
        columns += block.sum(axis=0)
    return rows, columns
