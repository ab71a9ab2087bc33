"""The stream checks' kernels against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.checks.streams import kernels
from gap_monitor.utils import rotations
from rigs.arrays import generators, matrix, unit


@given(generators)
def test_travel_is_the_same_in_any_batches(rng):
    times, rows = np.cumsum(rng.integers(1, 10**7, 20)), rng.normal(size=(20, 2))
    last, sums, cut = np.full((3, 1), np.nan), np.zeros((3, 1)), rng.integers(20)
    for part in (slice(cut), slice(cut, None)):
        columns = np.array([0]), np.array([1])
        kernels.integrate_joints(times[part], rows[part], *columns, np.array([False]), last, sums)
    area = ((rows[1:, 1] + rows[:-1, 1]) / 2 * np.diff(times) / 1e9).sum()
    steps = np.diff(rows[:, 0])
    assert_allclose(sums[:, 0], [steps.sum(), area, abs(steps).sum()], atol=1e-12)


@given(generators)
def test_a_body_that_turns_and_moves_steadily_travels_as_its_velocities_say(rng):
    spin, speed, start, times = (
        rng.normal(size=3),
        rng.normal(size=3),
        unit(rng),
        np.arange(50) / 100,
    )
    turns = [rotations.add_rotation(tuple(start), tuple(spin * time)) for time in times]
    rows = np.array(
        [
            [*speed * t, *rotations.to_angles(q), *speed @ matrix(q), *spin]
            for t, q in zip(times, turns, strict=True)
        ]
    )
    last, sums = np.full((4, 4), np.nan), np.full((kernels.BASE_SUMS, 3), np.nan)
    kernels.integrate_base((times * 1e9).round().astype(int), rows, False, last, sums)
    assert_allclose(sums[[kernels.ROTATION, kernels.GYRO_INTEGRAL]], [spin * 0.49] * 2, atol=1e-9)
    assert_allclose(
        sums[[kernels.TRANSLATION, kernels.INTEGRAL_IF_BODY_FRAME]], [speed * 0.49] * 2, atol=0.05
    )
