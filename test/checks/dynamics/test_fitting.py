"""Fitting a baseline and judging by it, against planted truth."""

from types import SimpleNamespace

import numpy as np
import pytest

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.estimator import Estimator
from gap_monitor.checks.dynamics.fitting import deal, fit_folds
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.checks.dynamics.thresholds import in_sigmas
from gap_monitor.twin.feature_kernels import (
    BIAS_FORCE,
    CONSTANT,
    FORCE,
    JOINT_SPEED,
    LOAD_TERMS,
    SHARED,
    SPEED,
    STEADY,
    TOTAL_SPEED,
)

SAMPLING = Sampling(SimpleNamespace(rate=20, horizon_ticks=1))
TRAITS = ChannelTraits(np.zeros(1, int), np.zeros((0, 2), int), np.zeros(1, bool))


def planted(rng, seconds, noise=None, bias=0.2, drag=0.5):
    """A joint that moves to and fro, with a bias, drag, and noise that grows with its speed."""
    count = round(seconds / SAMPLING.period)
    rows = np.zeros((count, 1, SHARED + LOAD_TERMS))
    speed = np.sin(np.cumsum(rng.uniform(0, 0.2, count)))[:, None]
    rows[..., STEADY] = rows[..., CONSTANT] = 1
    rows[..., SPEED] = speed
    rows[..., BIAS_FORCE] = rng.normal(size=(count, 1))
    rows[..., TOTAL_SPEED] = rows[..., JOINT_SPEED] = abs(speed)
    scatter = np.hypot(0.05, 0.1 * speed) * (noise or rng.normal)(size=(count, 1))
    rows[..., FORCE] = bias + drag * speed + scatter
    return rows


def fitted(*runs):
    pieces = [np.array_split(run, round(len(run) * SAMPLING.period / 10)) for run in runs]
    return fit_folds(deal(pieces), SAMPLING, TRAITS)


def scores(baseline, rows, alerts_per_hour=0.2):
    """The highest statistic of each sample, as a share of its threshold."""
    thresholds = baseline.thresholds(alerts_per_hour, TRAITS)
    estimator, highest = Estimator(SAMPLING, *rows.shape[1:]), []
    estimator.forget(baseline.residuals)
    for sample in rows:
        estimator.step(sample, baseline.residuals)
        highest.append((in_sigmas(estimator.state.statistics) / thresholds).max())
    return np.array(highest)


def test_a_planted_healthy_model_is_recovered():
    baseline = fitted(planted(np.random.default_rng(0), 400))
    assert baseline.residuals.coefficients[0, :3] == pytest.approx([0.2, 0.5, 0], abs=0.02)
    steady, *by_motion = baseline.residuals.noise[0, kernels.RAW_NOISE]
    by_speed = by_motion[TOTAL_SPEED - STEADY - 1] + by_motion[JOINT_SPEED - STEADY - 1]
    assert np.sqrt([steady, by_speed]) == pytest.approx([0.05, 0.1], abs=0.015)
    assert baseline.seconds == pytest.approx(400, rel=0.01)


@pytest.mark.slow
def test_the_false_alert_budget_holds_on_heavy_tailed_noise():
    rng, alerts_per_hour, hours = np.random.default_rng(1), 2, 4

    def noise(size):
        return rng.standard_t(4, size)

    baseline = fitted(planted(rng, 600, noise))
    highest = scores(baseline, planted(rng, hours * 3600, noise), alerts_per_hour)
    quiet_seconds = np.diff(np.flatnonzero(highest > 1), prepend=-np.inf) * SAMPLING.period
    assert (quiet_seconds > 2).sum() <= alerts_per_hour * hours
    assert highest.max() > 0.6  # The budget is not kept by thresholds that are out of reach.
    strict, lax = (baseline.thresholds(rate, TRAITS)[0] for rate in (0.01, alerts_per_hour))
    assert (strict > lax).all()


def test_what_healthy_runs_differ_by_is_no_fault_and_a_smaller_step_elsewhere_is():
    rng = np.random.default_rng(2)
    baseline = fitted(*(planted(rng, 20, bias=bias) for bias in rng.normal(0.2, 0.3, 8)))
    assert scores(baseline, planted(rng, 30, bias=0.7)).max() < 1
    assert scores(baseline, planted(rng, 30, drag=0.8)).max() > 1


def test_evidence_of_a_fault_that_drowns_in_the_noise_accumulates():
    rng = np.random.default_rng(3)
    baseline = fitted(planted(rng, 300))
    highest = scores(baseline, planted(rng, 30, drag=0.62))
    assert highest[: round(1 / SAMPLING.period)].max() < 1 < highest.max()
