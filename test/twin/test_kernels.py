"""Each kernel against a slow, obvious reference."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.twin import residuals
from rigs.arrays import generators, with_holes


@given(generators)
def test_compare_matches_interpolation(rng):
    times = np.sort(rng.choice(np.arange(101, 201), 6, replace=False))
    rows, path, before = with_holes(rng, (6, 4)), rng.normal(size=(9, 4)), rng.normal(size=4)
    out = np.empty((5, 4))
    residuals.compare(times, rows, 100, 200, path, before, 30, out)
    for c in range(4):
        known = ~np.isnan(rows[:, c])
        if not known.any():
            assert np.isnan(out[:, c]).all()
            continue
        at, seen = times[known], rows[known, c]
        predicted = np.interp(at, np.linspace(100, 200, 9), path[:, c])
        mean = (seen - predicted)[at > at[-1] - 30].mean()
        expected = [seen[-1], predicted[-1], seen[-1] - predicted[-1], mean, seen[-1] - before[c]]
        assert_allclose(out[:, c], expected, atol=1e-12)


@given(generators)
def test_running_sums_match_numpy(rng):
    comparisons, sums = with_holes(rng, (30, 5, 3)), np.zeros((4, 3))
    for comparison in comparisons:
        residuals.accumulate(comparison, sums)
    own, hold = comparisons[:, residuals.RESIDUAL], comparisons[:, residuals.HOLD_RESIDUAL]
    both = ~np.isnan(own + hold)
    assert_allclose(sums, [np.where(both, x, 0).sum(axis=0) for x in (both, own, own**2, hold**2)])


@given(generators)
def test_a_constant_force_on_free_masses_is_recovered(rng):
    root = rng.normal(size=(3, 3))
    inertia, force, span = root @ root.T + np.eye(3), rng.normal(size=3), 0.05
    acceleration = np.linalg.solve(inertia, force)
    residual = np.concatenate([acceleration * span**2 / 2, acceleration * span, force])
    kinds, dofs = np.repeat(np.arange(3), 3), np.tile(np.arange(3), 3)
    motion, out = rng.normal(size=(4, 3)), np.empty((9, residuals.FEATURES))
    residuals.as_forces(residual, kinds, dofs, inertia, np.zeros((2, 3)), motion, span, out)
    assert_allclose(out[:, residuals.FORCE], np.tile(force, 3), atol=1e-9)
    assert_allclose(out[:3, residuals.INERTIAL_FORCE], inertia @ (motion[1] - motion[0]) / span)
    assert_allclose(out[:, residuals.TOTAL_SPEED], np.linalg.norm(motion[:2].mean(axis=0)))


@given(generators)
def test_roughness_is_the_mean_root_of_third_differences(rng):
    rows, last, out = with_holes(rng, (40, 3)), np.full((3, 3), np.nan), np.zeros(3)
    residuals.roughness(rows, last, out)
    assert_allclose(out, [np.sqrt(abs(np.diff(own[~np.isnan(own)], 3))).mean() for own in rows.T])
