"""Ray casting over a grid, against a slow and obvious way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.checks.perception.scenes import kernels

SEEDS = st.integers(0, 2**32 - 1)


def slab_crossings(start, ray, low, high):
    """How far along a ray it enters and leaves boxes with these corners."""
    at_low, at_high = (low - start) / ray, (high - start) / ray
    return np.minimum(at_low, at_high).max(axis=-1), np.maximum(at_low, at_high).min(axis=-1)


@given(SEEDS)
def test_trace_finds_the_nearest_cell_that_is_not_free(seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(3, (12, 15), p=[0.88, 0.09, 0.03]).astype(np.uint8)
    start, angles = rng.uniform(1, 11, 2), rng.uniform(0, 2 * np.pi, 20)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    lengths, hits = np.empty(20), np.empty((20, 2), np.int64)
    kernels.trace_rays(cells, *start, rays, 6.0, lengths, hits)

    framed = np.pad(cells, 1, constant_values=kernels.UNKNOWN)
    corners = np.argwhere(framed)[:, ::-1] - 1
    for ray, length, hit in zip(rays, lengths, hits, strict=True):
        enter, leave = slab_crossings(start, ray, corners, corners + 1)
        enter[(enter > leave) | (enter <= 0)] = np.inf
        column, row = corners[enter.argmin()]
        if enter.min() > 6:
            assert length == np.inf
        elif framed[row + 1, column + 1] == kernels.UNKNOWN:
            assert np.isnan(length)
        else:
            assert (length, *hit) == pytest.approx((enter.min(), column, row))
