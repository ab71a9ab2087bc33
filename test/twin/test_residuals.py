"""Each kernel against a slow, obvious reference."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.twin import residuals
from rigs.arrays import generators, with_holes


@given(generators)
def test_compare_matches_interpolation(rng):
    times = np.sort(rng.choice(np.arange(101, 201), 6, replace=False))
    rows = with_holes(rng, (6, 4))
    path = rng.normal(size=(9, 4))
    before = rng.normal(size=4)
    out = np.empty((5, 4))
    residuals.compare(times, rows, 100, 200, path, before, 30, out)
    for c in range(4):
        known = ~np.isnan(rows[:, c])
        if not known.any():
            assert np.isnan(out[:, c]).all()
            continue
        known_times, values = times[known], rows[known, c]
        predicted = np.interp(known_times, np.linspace(100, 200, 9), path[:, c])
        mean = (values - predicted)[known_times > known_times[-1] - 30].mean()
        expected = [
            values[-1],
            predicted[-1],
            values[-1] - predicted[-1],
            mean,
            values[-1] - before[c],
        ]
        assert_allclose(out[:, c], expected, atol=1e-12)


@given(generators)
def test_running_sums_match_numpy(rng):
    comparisons = with_holes(rng, (30, 5, 3))
    sums = np.zeros((4, 3))
    for comparison in comparisons:
        residuals.accumulate(comparison, sums)
    residual, hold = comparisons[:, residuals.RESIDUAL], comparisons[:, residuals.HOLD_RESIDUAL]
    both = ~np.isnan(residual + hold)
    terms = (both, residual, residual**2, hold**2)
    assert_allclose(sums, [np.where(both, term, 0).sum(axis=0) for term in terms])


@given(generators)
def test_a_constant_force_on_free_masses_is_recovered(rng):
    root = rng.normal(size=(3, 3))
    inertia = root @ root.T + np.eye(3)
    force = rng.normal(size=3)
    span = 0.05
    acceleration = np.linalg.solve(inertia, force)
    residual = np.concatenate([acceleration * span**2 / 2, acceleration * span, force])
    kinds, dofs = np.repeat(np.arange(3), 3), np.tile(np.arange(3), 3)
    forces = residuals.as_forces(residual, kinds, dofs, inertia, np.zeros((2, 3)), span)
    assert_allclose(forces, np.tile(force, 3), atol=1e-9)


@given(generators)
def test_roughness_is_the_mean_root_of_third_differences(rng):
    rows = with_holes(rng, (40, 3))
    out = np.zeros(3)
    residuals.update_roughness(rows, np.full((3, 3), np.nan), out)
    channels = [values[~np.isnan(values)] for values in rows.T]
    assert_allclose(out, [np.sqrt(abs(np.diff(values, 3))).mean() for values in channels])
