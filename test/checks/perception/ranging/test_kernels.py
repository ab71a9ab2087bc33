"""The loops over rays, against slow and obvious ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gap_monitor.checks.perception.ranging import kernels

SEEDS = st.integers(0, 2**32 - 1)


def slab_crossings(start, ray, low, high):
    """How far along a ray it enters and leaves boxes with these corners."""
    at_low, at_high = (low - start) / ray, (high - start) / ray
    return np.minimum(at_low, at_high).max(axis=-1), np.maximum(at_low, at_high).min(axis=-1)


@given(SEEDS)
def test_boxes_mask_returns_inside_and_lost_rays_that_cross(seed):
    rng = np.random.default_rng(seed)
    rays = Rotation.from_quat(rng.normal(size=(60, 4))).apply([1, 0, 0])
    ranges = np.where(rng.random(60) < 0.3, np.inf, rng.uniform(0.1, 2, 60))
    axes = Rotation.from_quat(rng.normal(size=(3, 4))).as_matrix().copy()
    centres, half_sizes = rng.uniform(-1, 1, (3, 3)), rng.uniform(0.2, 0.8, (3, 3))
    masked, expected = np.zeros((2, 60), bool)
    kernels.mask_rays_in_boxes(rays, ranges, centres, axes, half_sizes, masked)

    for centre, rotation, half_size in zip(centres, axes, half_sizes, strict=True):
        ends_in_box = (rays * ranges.clip(max=99)[:, None] - centre) @ rotation
        inside = (np.abs(ends_in_box) <= half_size).all(axis=1)
        enter, leave = slab_crossings(-centre @ rotation, rays @ rotation, -half_size, half_size)
        expected |= inside | (np.isinf(ranges) & (enter > 0) & (enter <= leave))
    assert masked.tolist() == expected.tolist()


@given(SEEDS, st.integers(2, 8))
def test_bracketed_needs_one_surface_close_on_both_sides(seed, max_span):
    rng = np.random.default_rng(seed)
    ranges = rng.choice([np.inf, 0.0, 2.0, 2.15, 5.0], (2, 30), p=[0.4, 0.05, 0.3, 0.15, 0.1])
    inside = np.empty(ranges.shape, bool)
    kernels.mark_bracketed(ranges, 0.004, max_span, inside)

    for (row, i), is_bracketed in np.ndenumerate(inside):
        returns = np.flatnonzero(ranges[row] < np.inf)
        left, right = returns[returns < i].max(initial=-99), returns[returns > i].min(initial=99)
        near, far = sorted(ranges[row, [left, right]]) if right - left <= max_span else (0, 0)
        assert is_bracketed == (near > 0 and far - near < 0.1 + 2.5 * near * 0.004 * (right - left))
