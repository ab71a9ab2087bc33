"""The detector's kernels against their formulas."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.checks.dynamics import kernels as detector
from gap_monitor.twin import residuals
from rigs.arrays import generators


@given(generators)
def test_smoothing_matches_convolution(rng):
    signal, gains = rng.normal(size=(40, 1, 3)), rng.uniform(0.05, 0.9, 3)
    poles = np.full((2, 1, 3), np.nan)
    for features in signal:
        detector.low_pass(features, gains, poles)
    lag = np.arange(40)[::-1, None]
    response = gains**2 * (lag + 1) * (1 - gains) ** lag
    assert_allclose(poles[1, 0], (response * signal[:, 0]).sum(axis=0), atol=1e-12)


@given(generators)
def test_watching_matches_its_formulas(rng):
    rows, smoothed = rng.random((2, 12, 3, residuals.FEATURES)).astype(np.float32)
    mean, spreads = rng.normal(size=(3, detector.FORCE_TERMS)), rng.random((3, 3, 4))
    root, reach = rng.normal(size=(3, *[detector.FORCE_TERMS] * 2)), rng.uniform(0.5, 1.5, 2)
    doubt, gain = 0.1 * root @ root.transpose(0, 2, 1), rng.uniform(0.05, 0.5)
    mixing = rng.normal(size=(3, 3))
    found = detector.statistics_batch(rows, smoothed, (mean, spreads, doubt, reach, mixing), gain)[
        -1
    ]

    terms = slice(residuals.CONSTANT, residuals.TOTAL_SPEED)

    def excess(own):
        return own[..., residuals.FORCE] - (own[..., terms] * mean).sum(axis=-1)

    def width(own, model):
        drivers = own[..., residuals.TOTAL_SPEED], smoothed[..., residuals.RECENT_SPEED]
        drivers = np.stack(
            [np.ones((12, 3)), *drivers, own[..., residuals.TOTAL_EFFORT_RATE]], axis=-1
        )
        return (drivers * spreads[:, model]).sum(axis=-1)

    def slow(values):
        return np.tensordot(gain * (1 - gain) ** np.arange(12)[::-1], values, 1)

    usual = width(smoothed, detector.SMOOTHED_SIGMA)
    leverage = np.einsum("tci,cij,tcj->tc", smoothed[..., terms], doubt, smoothed[..., terms])
    beyond = (
        (smoothed[..., [residuals.TOTAL_SPEED, residuals.TOTAL_EFFORT_RATE]] / reach)
        .max(axis=-1)
        .clip(1)
    )
    wider = beyond * np.sqrt(1 + leverage / usual**2)
    raw = width(rows, detector.RAW_SIGMA) * wider
    z = (excess(rows) / raw @ mixing.T).clip(-4, 4)
    rough = rows[..., residuals.ROUGHNESS] / width(rows, detector.USUAL_ROUGHNESS) / np.sqrt(wider)
    motion = (
        rows[..., [*range(residuals.SPEED, residuals.TOTAL_SPEED), residuals.ACTUATOR_EFFORT]]
        / raw[..., None]
    )
    along, squares = slow(z[..., None] * motion), slow(motion**2)
    timing = detector.TIMING_SIGMA * smoothed[..., residuals.EFFORT_RATE]
    fast, sizes = (excess(smoothed) / np.hypot(usual * wider, timing))[-1], slow(abs(z) - 0.8)
    jitter = slow(rough.clip(max=4) - 1)
    expected = np.column_stack([fast, slow(z), sizes, jitter, along / np.sqrt(squares)])
    together = along.sum(axis=0) / np.sqrt(3 * squares.sum(axis=0))
    assert_allclose(found[:3], expected, atol=1e-4)
    assert_allclose(found[3], [0, 0, sizes.mean(), jitter.mean(), *together], atol=1e-4)


@given(generators)
def test_less_size_or_jitter_is_no_departure(rng):
    statistics, centre = rng.normal(size=(2, 3, detector.STATISTICS))
    scale, out = rng.uniform(0.5, 2, centre.shape), np.empty(centre.shape)
    detector.score_statistics(statistics, centre, scale, out)
    expected, one_sided = abs(statistics - centre) / scale, [detector.MAGNITUDE, detector.JITTER]
    expected[:, one_sided] *= (statistics > centre)[:, one_sided]
    assert_allclose(out, expected)
