"""The slope over stretches, against a plain regression."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.tools.report.trend import SECONDS_PER_DAY, Points, fit_slope


@given(st.integers(0, 1000), st.integers(1, 4))
def test_the_slope_is_that_of_a_regression_with_a_level_for_each_stretch(seed, count):
    rng = np.random.default_rng(seed)
    days, stretches = np.sort(rng.uniform(0, 99, 40)), rng.integers(count, size=40)
    values, weights = rng.normal(0.1 * days + 5 * stretches), rng.uniform(1, 9, 40)
    design = np.column_stack([days, np.eye(count)[stretches]]) * np.sqrt(weights)[:, None]
    expected = np.linalg.lstsq(design, values * np.sqrt(weights), rcond=None)[0][0]
    slope = fit_slope(Points(days * SECONDS_PER_DAY, values, weights, stretches))
    assert slope.per_day == pytest.approx(expected)


@pytest.mark.parametrize("correlation", [0.0, 0.7])
def test_the_interval_holds_under_slow_disturbances(correlation):
    rng, times = np.random.default_rng(0), np.arange(90.0) * SECONDS_PER_DAY
    noise = rng.normal(size=(400, 90))
    for day in range(1, 90):
        noise[:, day] += correlation * noise[:, day - 1]
    slopes = [fit_slope(Points(times, each, np.ones(90), np.arange(90) // 30)) for each in noise]
    assert np.mean([abs(slope.per_day) < slope.margin(0.95) for slope in slopes]) >= 0.93
