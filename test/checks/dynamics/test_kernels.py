"""The detector's kernels against their formulas."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.checks.dynamics import kernels
from gap_monitor.twin import residuals
from rigs.arrays import generators


@given(generators)
def test_smoothing_matches_convolution(rng):
    signal = rng.normal(size=(40, 1, 3))
    gains = rng.uniform(0.05, 0.9, 3)
    filter_state = np.full((2, 1, 3), np.nan)
    for features in signal:
        kernels.low_pass(features, gains, filter_state)
    lag = np.arange(40)[::-1, None]
    response = gains**2 * (lag + 1) * (1 - gains) ** lag
    assert_allclose(filter_state[1, 0], (response * signal[:, 0]).sum(axis=0), atol=1e-12)


@given(generators)
def test_the_statistics_match_their_formulas(rng):
    rows, smoothed = rng.random((2, 12, 3, residuals.FEATURES)).astype(np.float32)
    mean = rng.normal(size=(3, kernels.FORCE_TERMS))
    sigmas = rng.random((3, 3, 4))
    covariance_root = rng.normal(size=(3, *[kernels.FORCE_TERMS] * 2))
    limits = rng.uniform(0.5, 1.5, 2)
    covariance = 0.1 * covariance_root @ covariance_root.transpose(0, 2, 1)
    gain = rng.uniform(0.05, 0.5)
    whitening = rng.normal(size=(3, 3))
    statistics = kernels.statistics_batch(
        rows, smoothed, (mean, sigmas, covariance, limits, whitening), gain
    )[-1]

    terms = slice(residuals.CONSTANT, residuals.TOTAL_SPEED)

    def excess(features):
        return features[..., residuals.FORCE] - (features[..., terms] * mean).sum(axis=-1)

    def sigma(features, model):
        regressors = features[..., residuals.TOTAL_SPEED], smoothed[..., residuals.RECENT_SPEED]
        regressors = np.stack(
            [np.ones((12, 3)), *regressors, features[..., residuals.TOTAL_EFFORT_RATE]], axis=-1
        )
        return (regressors * sigmas[:, model]).sum(axis=-1)

    def slow_average(values):
        return np.tensordot(gain * (1 - gain) ** np.arange(12)[::-1], values, 1)

    smoothed_sigma = sigma(smoothed, kernels.SMOOTHED_SIGMA)
    leverage = np.einsum("tci,cij,tcj->tc", smoothed[..., terms], covariance, smoothed[..., terms])
    extrapolation = (
        (smoothed[..., [residuals.TOTAL_SPEED, residuals.TOTAL_EFFORT_RATE]] / limits)
        .max(axis=-1)
        .clip(1)
    )
    inflation = extrapolation * np.sqrt(1 + leverage / smoothed_sigma**2)
    raw_sigma = sigma(rows, kernels.RAW_SIGMA) * inflation
    z = (excess(rows) / raw_sigma @ whitening.T).clip(-4, 4)
    roughness = (
        rows[..., residuals.ROUGHNESS] / sigma(rows, kernels.USUAL_ROUGHNESS) / np.sqrt(inflation)
    )
    motion = (
        rows[..., [*range(residuals.SPEED, residuals.TOTAL_SPEED), residuals.ACTUATOR_EFFORT]]
        / raw_sigma[..., None]
    )
    projections = slow_average(z[..., None] * motion)
    squares = slow_average(motion**2)
    timing = kernels.TIMING_SIGMA * smoothed[..., residuals.EFFORT_RATE]
    fast = (excess(smoothed) / np.hypot(smoothed_sigma * inflation, timing))[-1]
    magnitude = slow_average(abs(z) - 0.8)
    jitter = slow_average(roughness.clip(max=4) - 1)
    expected = np.column_stack(
        [fast, slow_average(z), magnitude, jitter, projections / np.sqrt(squares)]
    )
    pooled = projections.sum(axis=0) / np.sqrt(3 * squares.sum(axis=0))
    assert_allclose(statistics[:3], expected, atol=1e-4)
    assert_allclose(statistics[3], [0, 0, magnitude.mean(), jitter.mean(), *pooled], atol=1e-4)


@given(generators)
def test_less_magnitude_or_jitter_is_no_departure(rng):
    statistics, centre = rng.normal(size=(2, 3, kernels.STATISTICS))
    scale = rng.uniform(0.5, 2, centre.shape)
    out = np.empty(centre.shape)
    kernels.score_statistics(statistics, centre, scale, out)
    expected = abs(statistics - centre) / scale
    one_sided = [kernels.MAGNITUDE, kernels.JITTER]
    expected[:, one_sided] *= (statistics > centre)[:, one_sided]
    assert_allclose(out, expected)
