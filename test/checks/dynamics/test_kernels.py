"""The detector's kernels and its regression against their formulas."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.regression import regress
from gap_monitor.checks.dynamics.residual_model import normal_equations, posterior
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.checks.dynamics.thresholds import in_sigmas
from gap_monitor.twin.feature_kernels import (
    CONSTANT,
    FORCE,
    LOAD_TERMS,
    NOISE_TERMS,
    REGRESSORS,
    ROUGHNESS,
    SHARED,
    STEADY,
    TOTAL_SPEED,
)
from rigs.arrays import generators

CHANNELS, COUNT = 2, 3
ROWS = kernels.BANDS * CHANNELS


def random_model(rng, samples):
    """Features whose excess is no outlier, with coefficients and a noise model."""
    features = rng.random((samples, CHANNELS, CONSTANT + COUNT))
    features[..., STEADY] = 1
    noise = rng.uniform(1, 2, (CHANNELS, kernels.NOISE_ROWS, kernels.NOISE_TERM_COUNT))
    return features, rng.uniform(-0.5, 0.5, (ROWS, COUNT)), noise


def sigmas(features, noise, row):
    return np.sqrt((features[..., NOISE_TERMS] ** 2 * noise[:, row]).sum(axis=-1, keepdims=True))


def low_pass(features, coefficients, noise, gain):
    state = np.zeros((kernels.FILTER_PARTS, *features.shape[1:]))
    return kernels.low_pass_scaled(features, coefficients, noise, gain, state)


@given(generators)
def test_the_low_pass_matches_a_convolution_of_the_scaled_samples(rng):
    (features, coefficients, noise), gain = random_model(rng, 40), rng.uniform(0.05, 0.9)
    lag = np.arange(40)[::-1]
    response = gain**2 * (lag + 1) * (1 - gain) ** lag
    expected = np.tensordot(response, features / sigmas(features, noise, kernels.RAW_NOISE), 1)
    assert_allclose(low_pass(features, coefficients, noise, gain)[-1], expected, atol=1e-12)


def test_a_spike_counts_for_little_and_a_step_in_full():
    features, coefficients, noise = random_model(np.random.default_rng(0), 30)
    features[:] = features[0]
    step = 100 * sigmas(features[0], noise, kernels.RAW_NOISE)[:, 0]
    features[10:, :, FORCE] += step
    low = low_pass(features, coefficients, noise, gain=1.0)[..., FORCE]
    assert (low[10] < 15).all()
    assert_allclose(low[11:], 100, atol=1)


@given(generators)
def test_the_two_bands_match_their_formulas(rng):
    (features, coefficients, noise), top_speed = random_model(rng, 12), rng.uniform(0.2, 1)
    low = low_pass(features, coefficients, noise, 0.3)
    inflation = (low[..., [TOTAL_SPEED]] / low[..., [STEADY]] / top_speed).clip(1)
    slow = low / sigmas(low, noise, kernels.LOW_NOISE)
    fast = (features - low / low[..., [STEADY]]) / sigmas(features, noise, kernels.RAW_NOISE)
    bands = np.concatenate([slow / inflation, fast / inflation], axis=1)
    excess = bands[..., FORCE] - (bands[..., REGRESSORS] * coefficients).sum(axis=-1)
    rows = kernels.standardize(features, low, coefficients, noise, top_speed)
    assert_allclose(rows, np.dstack([bands[..., REGRESSORS], excess]), atol=1e-12)


@given(generators)
def test_the_windows_are_normal_equations_that_forget(rng):
    rows, weights = 3 * rng.normal(size=(20, ROWS, COUNT + 1)), rng.random(ROWS)
    shifts, memories = rng.normal(size=(ROWS, COUNT)), rng.random(2)
    sums = np.zeros((2, ROWS, COUNT, COUNT + 1))
    for sample in rows:
        kernels.add_to_windows(sample, weights, shifts, memories, sums)
    errors = rows[..., -1] - (rows[..., :-1] * shifts).sum(axis=-1)
    robust = weights / (abs(errors) / kernels.OUTLIER).clip(1)
    for window, memory in zip(sums, memories, strict=True):
        kept = memory ** np.arange(20)[::-1, None]
        assert_allclose(window, normal_equations(rows, kept * robust), atol=1e-9)


@given(generators)
def test_the_statistics_of_a_sample_match_their_formulas(rng):
    (features,), shifts, noise = random_model(rng, 1)
    rows, root = rng.normal(size=(ROWS, COUNT + 1)), rng.normal(size=(ROWS, COUNT, COUNT))
    covariance, whitening = root @ root.swapaxes(1, 2), rng.normal(size=(CHANNELS, CHANNELS))
    out = np.zeros((CHANNELS + 1, kernels.SAMPLE_STATISTICS))
    kernels.update_statistics(features, rows, noise, shifts, covariance, 0.75, out)
    kernels.update_pooled_power(rows[:CHANNELS], whitening, 0.75, out)

    def excess_magnitude(values):
        return abs(values).clip(max=kernels.OUTLIER) / np.sqrt(2 / np.pi) - 1

    regressors, excess = rows[:, :-1], rows[:, -1]
    sigma = np.sqrt(1 + np.einsum("ri,rij,rj->r", regressors, covariance, regressors))
    sudden = ((excess - (regressors * shifts).sum(axis=1)) / sigma)[:CHANNELS]
    power = excess_magnitude(excess / sigma)[CHANNELS:]
    jitter = features[:, ROUGHNESS] / sigmas(features, noise, kernels.USUAL_ROUGHNESS)[:, 0] - 1
    pooled = excess_magnitude(whitening @ sudden).mean() * np.sqrt(CHANNELS) * kernels.POOLED_SHARE
    assert_allclose(out[:-1], np.column_stack([sudden, power / 4, jitter / 4]), atol=1e-12)
    assert_allclose(out[-1], [0, pooled / 4, 0], atol=1e-12)


@given(generators)
def test_the_posterior_matches_the_marginal_likelihood_of_all_samples(rng):
    rows, root = rng.normal(size=(15, 1, COUNT + 1)), rng.normal(size=(COUNT, COUNT - 1))
    prior, regressors, excess = root @ root.T, rows[:, 0, :-1], rows[:, 0, -1]
    precision = np.linalg.inv(np.eye(15) + regressors @ prior @ regressors.T)
    result = posterior(normal_equations(rows, np.ones((15, 1)))[0], prior)
    assert_allclose(result.gradient, regressors.T @ precision @ excess, atol=1e-8)
    assert_allclose(result.information, regressors.T @ precision @ regressors, atol=1e-8)
    assert_allclose(result.shifts, prior @ result.gradient, atol=1e-8)


@given(generators)
def test_less_power_or_jitter_is_no_departure(rng):
    statistics = rng.normal(size=(3, 7))
    expected, variances = abs(statistics), [kernels.POWER, kernels.JITTER]
    expected[:, variances] *= (statistics[:, variances] > 0) / kernels.VARIANCE_SIGMA
    assert_allclose(in_sigmas(statistics), expected)


@given(generators)
def test_the_inflations_match_their_formula(rng):
    (features,), _, _ = random_model(rng, 1)
    rows, root = rng.normal(size=(4, COUNT + 1)), rng.normal(size=(4, COUNT, COUNT))
    covariance, spread, out = root @ root.swapaxes(1, 2), rng.random((4, COUNT)), np.empty(4)
    rows[0, 0], regressors = 1.0, rows[:, :-1]
    doubt = 1 + np.einsum("ri,rij,rj->r", regressors, covariance, regressors)
    usual = 1 + (regressors**2 * spread).sum(axis=1)
    expected = np.sqrt(doubt / usual) * max(1, features[0, TOTAL_SPEED] / 0.5)
    mean = kernels.inflations(features, rows, covariance, spread, 0.5, out)
    assert_allclose([*out, mean], [*expected, expected[rows[:, 0] > 0].mean()])


@given(generators)
def test_the_scores_and_their_highest_match_numpy(rng):
    statistics, thresholds = rng.normal(size=(3, 7)), rng.uniform(1, 2, (3, 7))
    scores, is_long = np.empty((3, 7)), np.arange(7) >= 5
    kernels.write_scores(statistics, thresholds, scores)
    assert_allclose(scores, in_sigmas(statistics) / thresholds)
    expected = scores[:, 0].max(), scores[:, 1:5].max(), scores[:, 5:].max(), scores.argmax()
    assert kernels.highest_scores(scores, is_long) == expected


def test_a_regression_takes_less_memory_than_its_features_twice():
    rng, channels = np.random.default_rng(0), 12
    pieces = [rng.random((500, channels, SHARED + LOAD_TERMS)) for _ in range(10)]
    for piece in pieces:
        piece[..., [STEADY, CONSTANT]], piece[0] = 1.0, np.nan
    traits = ChannelTraits(np.arange(channels), np.zeros((0, 2), int), np.zeros(channels, bool))
    sampling = Sampling(SimpleNamespace(horizon_ticks=1, rate=50))
    tracemalloc.start()
    regress(pieces, sampling, traits)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * sum(piece.nbytes for piece in pieces)
