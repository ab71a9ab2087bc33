"""Fitting the usual mistakes of a deployment: a wrong scale, a wrong offset, a wrong order.

``actual`` is what the robot had and ``expected`` what the contract gives, each (steps, columns).
"""

import numpy as np

from gap_monitor.utils.jit import Floats, Ints


def fit_scales(actual: Floats, expected: Floats, min_squares: float) -> Floats:
    """Each column's least-squares scale factor from ``expected`` to ``actual``.

    ``min_squares`` is a floor on the denominator, for a column of ``expected`` that is all zero.
    """
    squares = np.maximum((expected**2).sum(axis=0), min_squares)
    scales: Floats = (actual * expected).sum(axis=0) / squares
    return scales


def fit_offsets(actual: Floats, expected: Floats) -> Floats:
    offsets: Floats = (actual - expected).mean(axis=0)
    return offsets


def fit_order(actual: Floats, expected: Floats) -> Ints | None:
    """For each actual column, the nearest expected one. None unless that is a permutation."""
    distances = np.abs(actual[:, :, None] - expected[:, None, :]).sum(axis=0)
    order: Ints = distances.argmin(axis=1)
    return order if len(set(order.tolist())) == len(order) else None


def squared_error(actual: Floats, predicted: Floats) -> float:
    return float(((actual - predicted) ** 2).sum())
