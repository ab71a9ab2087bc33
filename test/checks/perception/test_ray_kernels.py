"""The loops over rays, against slow and obvious ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gap_monitor.checks.perception import kernels

SEEDS = st.integers(0, 2**32 - 1)


def entered(start, ray, low, high):
    """How far along a ray it enters and leaves boxes with these corners."""
    one, other = (low - start) / ray, (high - start) / ray
    return np.minimum(one, other).max(axis=-1), np.maximum(one, other).min(axis=-1)


@given(SEEDS)
def test_trace_finds_the_nearest_cell_that_is_not_free(seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(3, (12, 15), p=[0.88, 0.09, 0.03]).astype(np.uint8)
    start, angles = rng.uniform(1, 11, 2), rng.uniform(0, 2 * np.pi, 20)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    lengths, hits = np.empty(20), np.empty((20, 2), np.int64)
    kernels.trace(cells, *start, rays, 6.0, lengths, hits)

    framed = np.pad(cells, 1, constant_values=kernels.UNKNOWN)
    corners = np.argwhere(framed)[:, ::-1] - 1
    for ray, length, hit in zip(rays, lengths, hits, strict=True):
        enter, leave = entered(start, ray, corners, corners + 1)
        enter[(enter > leave) | (enter <= 0)] = np.inf
        column, row = corners[enter.argmin()]
        if enter.min() > 6:
            assert length == np.inf
        elif framed[row + 1, column + 1] == kernels.UNKNOWN:
            assert np.isnan(length)
        else:
            assert (length, *hit) == pytest.approx((enter.min(), column, row))


@given(SEEDS)
def test_within_boxes_marks_returns_inside_and_lost_rays_that_cross(seed):
    rng = np.random.default_rng(seed)
    rays = Rotation.from_quat(rng.normal(size=(60, 4))).apply([1, 0, 0])
    ranges = np.where(rng.random(60) < 0.3, np.inf, rng.uniform(0.1, 2, 60))
    axes = Rotation.from_quat(rng.normal(size=(3, 4))).as_matrix().copy()
    middles, halves = rng.uniform(-1, 1, (3, 3)), rng.uniform(0.2, 0.8, (3, 3))
    own, expected = np.zeros((2, 60), bool)
    kernels.within_boxes(rays, ranges, middles, axes, halves, own)

    for middle, turn, half in zip(middles, axes, halves, strict=True):
        inside = (np.abs((rays * ranges.clip(max=99)[:, None] - middle) @ turn) <= half).all(axis=1)
        enter, leave = entered(-middle @ turn, rays @ turn, -half, half)
        expected |= inside | (np.isinf(ranges) & (enter > 0) & (enter <= leave))
    assert own.tolist() == expected.tolist()


@given(SEEDS, st.integers(2, 8))
def test_bracketed_needs_one_surface_close_on_both_sides(seed, reach):
    rng = np.random.default_rng(seed)
    ranges = rng.choice([np.inf, 0.0, 2.0, 2.15, 5.0], (2, 30), p=[0.4, 0.05, 0.3, 0.15, 0.1])
    inside = np.empty(ranges.shape, bool)
    kernels.bracketed(ranges, 0.004, reach, inside)

    for (row, i), found in np.ndenumerate(inside):
        returns = np.flatnonzero(ranges[row] < np.inf)
        left, right = returns[returns < i].max(initial=-99), returns[returns > i].min(initial=99)
        near, far = sorted(ranges[row, [left, right]]) if right - left <= reach else (0, 0)
        assert found == (near > 0 and far - near < 0.1 + 2.5 * near * 0.004 * (right - left))
