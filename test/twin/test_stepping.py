"""The kernels around the twins and the policy, against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from gap_monitor.signals.kernels import all_within, hold_with_times, take_columns
from gap_monitor.twin import kernels as stepping
from gap_monitor.twin import residuals
from gap_monitor.utils import rotations
from rigs.arrays import generators, with_holes


@given(generators)
def test_a_slow_channel_is_compared_as_if_its_reading_were_in_this_frame(rng):
    times, rows = np.array([130, 150, 170, 190, 200]), with_holes(rng, (5, 6))
    rows[:3][np.arange(3)[:, None] != rng.integers(3, size=6)] = np.nan  # One early reading each.
    rows[:3, ~np.isnan(rows[3:]).all(axis=0)] = np.nan
    rows[:, 3:][np.isnan(rows[:, 3:]).any(axis=1)] = np.nan  # An orientation comes whole.
    path, before = 0.3 * rng.normal(size=(9, 6)), rng.normal(size=6)
    held, held_at = np.full(6, np.nan), np.zeros(6, np.int64)
    hold_with_times(times, rows, held, held_at)
    kinds, angles = np.array([0, 1, residuals.CONTEXT, 0, 0, 0]), (np.array([3]), np.array([0]))
    found, expected = np.empty((2, 5, 6))
    known = before, held, held_at, kinds
    stepping.compare_tick(times[3:], rows[3:], 100, 200, path, *known, *angles, 30, found)

    pile = np.concatenate([rows, path, before[None]])
    rotations.relate(pile, path[-1], *angles)
    residuals.compare(times, pile[:5], 100, 200, pile[5:-1], pile[-1], 30, expected)
    expected[:, 2] = np.nan
    assert_allclose(found[residuals.RESIDUAL :], expected[residuals.RESIDUAL :], atol=1e-12)
    assert_allclose(found[residuals.OBSERVED], held + 0 * expected[residuals.RESIDUAL])


@given(generators)
def test_servo_controls_match_their_formula(rng):
    commands, limits = rng.normal(size=(3, 4 + 4 * 2)), np.sort(rng.normal(size=(2, 4)), axis=0)
    gains, factors, idle = rng.random(4), rng.random((3, 4)), rng.normal(size=6)
    pd, slots = np.sort(rng.choice(4, 2, replace=False)), rng.choice(6, 4, replace=False)
    targets, expected = commands[:, :4].clip(*limits), np.tile(idle, (3, 1))
    speed, effort, kp, kd = np.split(commands[:, 4:], 4, axis=1)
    expected[:, slots] = targets * gains
    terms = np.array([kp * targets[:, pd], kd * speed, effort])
    expected[:, slots[pd]] = (terms * factors[:, None, pd]).sum(axis=0)
    found = stepping.servo_controls(commands, limits, gains, pd, factors, slots, idle)
    assert_allclose(found, expected, atol=1e-12)


@given(generators)
def test_the_small_ones(rng):
    rows, columns, times = with_holes(rng, (3, 4)), rng.integers(-1, 4, 5), rng.integers(99, size=6)
    assert_array_equal(take_columns(rows, columns), np.where(columns < 0, np.nan, rows[:, columns]))
    assert all_within(rows[0], 1.5) == (abs(rows[0]) < 1.5).all()
    apart = abs(times - 50)
    assert stepping.nearest(times, 50, 8) == (apart.argmin() if apart.min() <= 8 else -1)
