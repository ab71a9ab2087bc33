"""Noise is told from motion, and an impossible reading from a possible one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gap_monitor.checks.vitals import kernels

#: A hinge of 2 rad each way, with the columns of ``kernels.follow_readings``.
LIMITS = np.array([[-2.0, 2.0, 1.0, 100.0, 0.02, 0.0]])


def follow(values, rate=50.0):
    """The result of each sample, fed one at a time, and the final track."""
    tracks, changed = np.zeros((1, kernels.TRACK_SIZE)), np.zeros(1, bool)
    tracks[:, kernels.READ_AT] = -np.inf
    results = [
        kernels.follow_readings(
            np.array([round(1e9 * i / rate)]),
            np.array([[value]], float),
            np.array([0]),
            LIMITS,
            tracks,
            changed,
        )
        for i, value in enumerate(values)
    ]
    return results, tracks[0]


def is_ever_noise(values):
    return any(is_noise for _, _, is_noise in follow(values)[0])


@given(st.lists(st.floats(-0.025, 0.025), min_size=4, max_size=kernels.NOISE_SAMPLES, unique=True))
def test_the_mean_distances_are_those_of_a_naive_loop(values):
    _, track = follow(values)
    for lag in (1, 2, 3):
        distances = [(values[i] - values[i - lag]) ** 2 for i in range(3, len(values))]
        assert track[kernels.DISTANCES + lag - 1] == pytest.approx(np.mean(distances))


@given(st.floats(0.005, 0.5), st.floats(0, 2 * np.pi))
def test_no_sine_wave_is_noise_up_to_half_the_sample_rate(cycles_per_sample, phase):
    assert not is_ever_noise(0.4 * np.sin(2 * np.pi * cycles_per_sample * np.arange(200) + phase))


@given(st.integers(20, 90), st.floats(0.5, 12), st.integers(1, 100))
def test_a_leap_in_fast_motion_is_no_noise(at, size, samples):
    values = np.sin(0.1 * np.arange(100))
    values[at : at + samples] += size
    assert not is_ever_noise(values)


@pytest.mark.parametrize("sigma", [0.05, 0.2])
def test_white_noise_is_mostly_found_within_50_samples_and_then_stays_found(sigma):
    runs = np.random.default_rng(0).normal(0.3, sigma, (100, 200))
    is_noise = np.array([[flag for _, _, flag in follow(run)[0]] for run in runs])
    assert is_noise[:, 50].mean() > 0.9
    assert is_noise[:, 125:].all()


@pytest.mark.parametrize("sigma", [3e-6, 2e-3])
def test_the_noise_of_an_encoder_at_rest_is_no_fault(sigma):
    assert not is_ever_noise(np.random.default_rng(0).normal(0.3, sigma, 500))


@pytest.mark.parametrize(
    ("values", "rate", "impossible"),
    [([0, 2.1], 1, 2.1), ([0, 1.5], 100, 1.5), ([0, 1.5], 50, None), ([0, 0.9], 1000, None)],
)
def test_a_reading_is_ruled_out_by_range_or_by_speed(values, rate, impossible):
    channel, value, _ = follow(values, rate)[0][-1]
    assert (None if channel < 0 else value) == impossible


def test_a_target_stays_in_its_range_unless_the_joint_is_beyond_that_too():
    columns, ranges = np.arange(4), np.array([[-1.0, 1.0]] * 3 + [[-np.inf, np.inf]])
    command, readings = np.array([2.0, -2.0, np.nan, 7.0]), np.array([0.6, -1.4, 0.1, 1.1])
    assert_array_equal(kernels.clipped_targets(command, columns, ranges), [1, -1, np.nan, 7])
    both = kernels.targets_and_positions(
        command, readings, columns, columns, np.full(4, 0.1), ranges, columns == 3
    )
    assert_allclose(both, [[1, -1.5, np.nan, 7], [0.5, -1.5, 0, 1 + 2 * np.pi]], atol=1e-12)
