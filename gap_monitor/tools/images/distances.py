"""Distances between the features that a network gives. A set has shape (pictures, dimensions)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FeatureArray = NDArray[np.floating[Any]]

#: Rows of the kernel matrix that are in memory at a time.
BLOCK_ROWS = 512
#: A distance is a difference of large terms. Below this share of those terms it is rounding error,
#: and is reported as 0.
ROUNDING = 1e-12
#: Pictures that each set needs for the jackknife: the estimate needs 2 after one is left out.
MIN_JACKKNIFE_SIZE = 3


class KernelDistance(NamedTuple):
    value: float
    standard_error: float | None  # None if a set is too small.


def perceptual_distance(first: Sequence[FeatureArray], second: Sequence[FeatureArray]) -> float:
    """The mean squared distance between two pictures' unit-length feature vectors, from 0 to 4.

    Each layer has shape (positions, channels). This is the form of LPIPS (Zhang et al., 2018),
    without its learned weights.
    """
    by_layer = [
        ((_unit_rows(x) - _unit_rows(y)) ** 2).sum(axis=1).mean()
        for x, y in zip(first, second, strict=True)
    ]
    return float(np.mean(by_layer))


def _unit_rows(layer: FeatureArray) -> FeatureArray:
    return np.asarray(layer / (np.linalg.norm(layer, axis=1, keepdims=True) + 1e-10))


def frechet_distance(x: FeatureArray, y: FeatureArray) -> float:
    """The squared Fréchet distance between Gaussians with the sets' means and covariances.

    This is the form of FID (Heusel et al., 2017). With covariances A'A and B'B, the trace of the
    square root of their product is the sum of the singular values of AB'. This avoids a matrix
    square root, which fails on a singular matrix.
    """
    a, b = _covariance_factor(x), _covariance_factor(y)
    shift = x.mean(axis=0, dtype=np.float64) - y.mean(axis=0, dtype=np.float64)
    total_variance = np.vdot(a, a) + np.vdot(b, b)
    distance = shift @ shift + total_variance - 2 * np.linalg.svd(a @ b.T, compute_uv=False).sum()
    return float(distance) if distance > ROUNDING * total_variance else 0.0


def _covariance_factor(x: FeatureArray) -> FeatureArray:
    """A matrix A with no more rows than columns, such that A'A is the set's covariance."""
    pictures, dimensions = x.shape
    centred = (x - x.mean(axis=0, dtype=np.float64)) / np.sqrt(pictures - 1)
    return np.asarray(np.linalg.qr(centred, mode="r") if pictures > dimensions else centred)


def kernel_distance(x: FeatureArray, y: FeatureArray, pairs: int = 0) -> KernelDistance:
    """The unbiased MMD² with the cubic kernel, and its standard error by the jackknife.

    This is the form of KID (Bińkowski et al., 2018). The first ``pairs`` rows of both sets show the
    same views. The two pictures of a pair are not independent, so the kernel term between them is
    left out, as is the term of a picture with itself. If the pairs' terms were kept, two sets of
    the same views would have a negative distance.
    """
    x, y = x.astype(np.float64), y.astype(np.float64)
    n, m = len(x), len(y)
    # For each picture, the sum of its kernel with the others of its set, and with the other set.
    xx, _ = _kernel_sums(x, x, skipped=n)
    yy, _ = _kernel_sums(y, y, skipped=m)
    xy, yx = _kernel_sums(x, y, skipped=pairs)

    def mmd(sum_xx: Any, sum_yy: Any, sum_xy: Any, n: int, m: int, pairs: int) -> Any:
        """MMD² from the three kernel matrices' sums, which are arrays for the jackknife."""
        return sum_xx / (n * (n - 1)) + sum_yy / (m * (m - 1)) - 2 * sum_xy / (n * m - pairs)

    all_xx, all_yy, all_xy = xx.sum(), yy.sum(), xy.sum()
    estimate = float(mmd(all_xx, all_yy, all_xy, n, m, pairs))
    rounding = ROUNDING * abs(xx.mean()) / (n - 1)
    if not abs(estimate) > rounding:
        estimate = 0.0
    if min(n, m) < MIN_JACKKNIFE_SIZE:
        return KernelDistance(estimate, None)

    # The jackknife leaves out each view in turn: a pair, or a picture without a partner.
    xx_left, yy_left = all_xx - 2 * xx, all_yy - 2 * yy
    xy_left = all_xy - (xy[:pairs] + yx[:pairs])
    without_pair = mmd(xx_left[:pairs], yy_left[:pairs], xy_left, n - 1, m - 1, pairs - 1)
    without_x = mmd(xx_left[pairs:], all_yy, all_xy - xy[pairs:], n - 1, m, pairs)
    without_y = mmd(all_xx, yy_left[pairs:], all_xy - yx[pairs:], n, m - 1, pairs)
    estimates = np.concatenate([without_pair, without_x, without_y])
    error = float(np.sqrt((len(estimates) - 1) * estimates.var()))
    return KernelDistance(estimate, error if error > rounding * len(estimates) else 0.0)


def _kernel_sums(
    x: FeatureArray, y: FeatureArray, skipped: int
) -> tuple[FeatureArray, FeatureArray]:
    """The row sums and column sums of the kernel matrix (x·y / d + 1)³, for d dimensions.

    The first ``skipped`` entries of the diagonal are left out.
    """
    row_sums, column_sums = np.zeros(len(x)), np.zeros(len(y))
    for top in range(0, len(x), BLOCK_ROWS):
        block = x[top : top + BLOCK_ROWS] @ y.T / x.shape[1] + 1
        block *= block * block
        diagonal = np.arange(top, min(top + BLOCK_ROWS, skipped))
        block[diagonal - top, diagonal] = 0
        row_sums[top : top + BLOCK_ROWS] = block.sum(axis=1)
        column_sums += block.sum(axis=0)
    return row_sums, column_sums
