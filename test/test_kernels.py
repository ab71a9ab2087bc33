"""Each kernel against a slow, obvious reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gap_monitor.core import detector, metrics, residuals, travel
from gap_monitor.core.history import History, average_held

generators = st.integers(0, 2**32).map(np.random.default_rng)


def with_holes(rng, shape):
    return np.where(rng.random(shape) < 0.25, np.nan, rng.normal(size=shape))


@given(generators)
def test_average_held_matches_sampling_every_nanosecond(rng):
    times, rows = np.sort(rng.integers(0, 200, 12)), rng.normal(size=(12, 2))
    start, steps, length = int(times[0] + rng.integers(50)), *rng.integers(1, 12, 2).tolist()
    out = np.empty((steps, 2))
    longest = average_held(times, rows, start, start + steps * length, out)
    moments = np.arange(start, start + steps * length)
    in_use = np.searchsorted(times, moments, "right") - 1
    assert_allclose(out, rows[in_use].reshape(steps, length, 2).mean(axis=1), atol=1e-12)
    assert longest == (moments + 1 - times[in_use]).max()
    assert average_held(times, rows, int(times[0]) - 1, start + 1, out) == -1


@given(st.lists(st.integers(0, 12), max_size=20))
def test_history_keeps_the_newest_rows_in_order(batches):
    history, total = History(5, 1), 0
    for size in batches:
        times = np.arange(total, total + size)
        history.extend(times, times[:, None] * 2.0)
        total += size
        assert history.times[-5:].tolist() == list(range(max(0, total - 5), total))
        assert (history.rows[:, 0] == 2 * history.times).all()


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
    assert_allclose(out[:3, residuals.INERTIAL], inertia @ (motion[1] - motion[0]) / span)
    assert_allclose(out[:, residuals.ACTIVITY], np.linalg.norm(motion[:2].mean(axis=0)))


@given(generators)
def test_smoothing_matches_convolution(rng):
    signal, gains = rng.normal(size=(40, 1, 3)), rng.uniform(0.05, 0.9, 3)
    poles = np.full((2, 1, 3), np.nan)
    for features in signal:
        detector.smooth(features, gains, poles)
    lag = np.arange(40)[::-1, None]
    response = gains**2 * (lag + 1) * (1 - gains) ** lag
    assert_allclose(poles[1, 0], (response * signal[:, 0]).sum(axis=0), atol=1e-12)


@given(generators)
def test_watching_matches_its_formulas(rng):
    rows, smoothed = rng.random((2, 12, 3, residuals.FEATURES)).astype(np.float32)
    mean, spreads = rng.normal(size=(3, detector.MEAN_TERMS)), rng.random((3, 3, 4))
    root, reach = rng.normal(size=(3, *[detector.MEAN_TERMS] * 2)), rng.uniform(0.5, 1.5, 2)
    doubt, gain = 0.1 * root @ root.transpose(0, 2, 1), rng.uniform(0.05, 0.5)
    mixing = rng.normal(size=(3, 3))
    found = detector.watch_all(rows, smoothed, mean, spreads, doubt, reach, mixing, gain)[-1]

    terms = slice(residuals.ONE, residuals.ACTIVITY)

    def excess(own):
        return own[..., residuals.FORCE] - (own[..., terms] * mean).sum(axis=-1)

    def width(own, model):
        drivers = own[..., residuals.ACTIVITY], smoothed[..., residuals.LINGERING]
        drivers = np.stack([np.ones((12, 3)), *drivers, own[..., residuals.JOLT]], axis=-1)
        return (drivers * spreads[:, model]).sum(axis=-1)

    def slow(values):
        return np.tensordot(gain * (1 - gain) ** np.arange(12)[::-1], values, 1)

    usual = width(smoothed, detector.OF_SMOOTHED)
    leverage = np.einsum("tci,cij,tcj->tc", smoothed[..., terms], doubt, smoothed[..., terms])
    beyond = (smoothed[..., [residuals.ACTIVITY, residuals.JOLT]] / reach).max(axis=-1).clip(1)
    wider = beyond * np.sqrt(1 + leverage / usual**2)
    raw = width(rows, detector.OF_RAW) * wider
    z = (excess(rows) / raw @ mixing.T).clip(-4, 4)
    rough = rows[..., residuals.ROUGH] / width(rows, detector.OF_ROUGHNESS) / np.sqrt(wider)
    motion = (
        rows[..., [*range(residuals.SPEED, residuals.ACTIVITY), residuals.APPLIED]] / raw[..., None]
    )
    along, squares = slow(z[..., None] * motion), slow(motion**2)
    timing = detector.TIMING * smoothed[..., residuals.SURGE]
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
    detector.standardize(statistics, centre, scale, out)
    expected, one_sided = abs(statistics - centre) / scale, [detector.SIZE, detector.JITTER]
    expected[:, one_sided] *= (statistics > centre)[:, one_sided]
    assert_allclose(out, expected)


@given(generators)
def test_roughness_is_the_mean_root_of_third_differences(rng):
    rows, last, out = with_holes(rng, (40, 3)), np.full((3, 3), np.nan), np.zeros(3)
    residuals.roughness(rows, last, out)
    assert_allclose(out, [np.sqrt(abs(np.diff(own[~np.isnan(own)], 3))).mean() for own in rows.T])


@given(generators)
def test_episode_totals_match_numpy(rng):
    ticks, totals = rng.normal(size=(20, 4, 3)), np.zeros(metrics.TOTALS)
    for joints in ticks:
        metrics.evaluate(0.1, joints, totals)
    position, velocity, effort, reference = ticks.transpose(1, 0, 2)
    squares = ((position - reference) ** 2).mean(axis=1)
    assert totals[metrics.ERROR_SQUARES] == pytest.approx(0.1 * squares.sum())
    assert totals[metrics.LAST_ERROR] == pytest.approx(np.sqrt(squares[-1]))
    assert totals[metrics.ENERGY] == pytest.approx(0.1 * abs(effort * velocity).sum())
    assert totals[metrics.PEAK_EFFORT] == abs(effort).max()
    assert totals[metrics.PEAK_SPEED] == abs(velocity).max()


@given(generators)
def test_travel_is_the_same_in_any_batches(rng):
    times, rows = np.cumsum(rng.integers(1, 10**7, 20)), rng.normal(size=(20, 2))
    last, sums, cut = np.full((3, 1), np.nan), np.zeros((3, 1)), rng.integers(20)
    for part in (slice(cut), slice(cut, None)):
        columns = np.array([0]), np.array([1])
        travel.travel(times[part], rows[part], *columns, np.array([False]), last, sums)
    area = ((rows[1:, 1] + rows[:-1, 1]) / 2 * np.diff(times) / 1e9).sum()
    steps = np.diff(rows[:, 0])
    assert_allclose(sums[:, 0], [steps.sum(), area, abs(steps).sum()], atol=1e-12)
