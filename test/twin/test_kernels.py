"""The step twin's kernels, against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from gap_monitor.signals.kernels import all_within, hold_with_times, take_columns
from gap_monitor.twin import kernels, residuals
from gap_monitor.utils import rotations
from rigs.arrays import generators, with_holes


@given(generators)
def test_a_slow_channel_is_compared_as_if_its_reading_were_in_this_frame(rng):
    times = np.array([130, 150, 170, 190, 200])
    rows = with_holes(rng, (5, 6))
    rows[:3][np.arange(3)[:, None] != rng.integers(3, size=6)] = np.nan  # One early reading each.
    rows[:3, ~np.isnan(rows[3:]).all(axis=0)] = np.nan
    rows[:, 3:][np.isnan(rows[:, 3:]).any(axis=1)] = np.nan  # An orientation comes whole.
    path = 0.3 * rng.normal(size=(9, 6))
    start_readings = rng.normal(size=6)
    readings = np.full(6, np.nan)
    held = (readings, np.zeros(6, np.int64))
    hold_with_times(times, rows, *held)
    kinds = np.array([0, 1, residuals.CONTEXT, 0, 0, 0])
    angles = (np.array([3]), np.array([0]))
    actual, expected = np.empty((2, 5, 6))
    timing = (100, 200, 30)
    kernels.compare_tick(
        times[3:], rows[3:], timing, path, start_readings, held, kinds, angles, actual
    )

    stack = np.concatenate([rows, path, start_readings[None]])
    rotations.linearize_angles(stack, path[-1], *angles)
    residuals.compare(times, stack[:5], 100, 200, stack[5:-1], stack[-1], 30, expected)
    expected[:, 2] = np.nan
    assert_allclose(actual[residuals.RESIDUAL :], expected[residuals.RESIDUAL :], atol=1e-12)
    is_compared = ~np.isnan(expected[residuals.RESIDUAL])
    assert_allclose(actual[residuals.OBSERVED], np.where(is_compared, readings, np.nan))


@given(generators)
def test_taking_columns_and_bounding_values_match_numpy(rng):
    rows = with_holes(rng, (3, 4))
    columns = rng.integers(-1, 4, 5)
    assert_array_equal(take_columns(rows, columns), np.where(columns < 0, np.nan, rows[:, columns]))
    assert all_within(rows[0], 1.5) == (abs(rows[0]) < 1.5).all()


@given(generators)
def test_the_nearest_time_is_found_within_the_tolerance(rng):
    times = rng.integers(99, size=6)
    distances = abs(times - 50)
    expected = distances.argmin() if distances.min() <= 8 else -1
    assert kernels.nearest_index(times, 50, 8) == expected


def test_a_horizons_commands_start_with_the_one_before_and_must_all_be_known():
    times, out = np.array([0, 100, 125]), np.empty((3, 1))

    def commands(values, start=100, max_hold=100):
        rows = np.array(values, float)[:, None]
        is_known = kernels.commands_over(times, rows, start, 200, max_hold, out)
        return out[:, 0].tolist() if is_known else None

    assert commands([1, 2, 4]) == [1, 3, 4]
    assert commands([np.nan, 2, 4]) == [3, 3, 4]
    assert commands([1, np.nan, 4]) is None
    assert commands([1, 2, 4], max_hold=74) is None
    assert commands([1, 2, 4], start=-1) is None
