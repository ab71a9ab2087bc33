"""Fitting a baseline, against planted truth."""

import numpy as np
import pytest

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.baseline import FAMILY_OF_STATISTIC
from gap_monitor.checks.dynamics.fitting import fit_baseline
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.twin.residuals import (
    BIAS_FORCE,
    CONSTANT,
    FEATURES,
    FORCE,
    RECENT_SPEED,
    SPEED,
    TOTAL_SPEED,
)

SAMPLING = Sampling(25)


def planted_rows(rng, seconds, noise):
    """A joint that moves to and fro, with a bias, drag, and noise that grows with its speed."""
    count = round(seconds / SAMPLING.period)
    rows = np.zeros((count, 1, FEATURES), np.float32)
    speed = np.sin(np.cumsum(rng.uniform(0, 0.2, count)))[:, None]
    rows[..., CONSTANT] = 1
    rows[..., SPEED] = speed
    rows[..., BIAS_FORCE] = rng.normal(size=(count, 1))
    rows[..., TOTAL_SPEED] = rows[..., RECENT_SPEED] = abs(speed)
    rows[..., FORCE] = 0.2 + 0.5 * speed + (0.05 + 0.1 * abs(speed)) * noise(size=(count, 1))
    return rows


def test_a_planted_healthy_model_is_recovered():
    rng = np.random.default_rng(0)
    baseline = fit_baseline(planted_rows(rng, 400, rng.normal), SAMPLING, np.zeros(1, int))
    assert baseline.force_coefficients[0, :3] == pytest.approx([0.2, 0.5, 0], abs=0.02)
    constant, *by_activity, _ = baseline.sigma_coefficients[0, kernels.RAW_SIGMA]
    assert (constant, sum(by_activity)) == pytest.approx((0.05, 0.1), abs=0.015)
    assert baseline.seconds == pytest.approx(400, abs=1)


def test_the_false_alert_budget_holds_on_heavy_tailed_noise():
    rng = np.random.default_rng(1)
    alerts_per_hour = 2
    hours = 10

    def noise(size):
        return rng.standard_t(4, size)

    baseline = fit_baseline(planted_rows(rng, 600, noise), SAMPLING, np.zeros(1, int))
    rows = planted_rows(rng, hours * 3600, noise)
    smoothed = kernels.low_pass_batch(rows, SAMPLING.low_pass_gains)
    statistics = kernels.statistics_batch(
        rows, smoothed, baseline.residual_model, SAMPLING.averaging_gain
    )
    limits = baseline.scale * baseline.thresholds(alerts_per_hour)[FAMILY_OF_STATISTIC]
    above = (abs(statistics - baseline.centre) > limits).any(axis=(1, 2))
    quiet_seconds = np.diff(np.flatnonzero(above)) * SAMPLING.period
    false_alerts = (quiet_seconds > 2).sum()
    assert 0 < false_alerts <= 2 * alerts_per_hour * hours
    assert (
        baseline.thresholds(0.01)[kernels.FAST] > baseline.thresholds(alerts_per_hour)[kernels.FAST]
    )
