"""The stream checks' kernels against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.checks.streams import kernels
from gap_monitor.utils import rotations
from rigs.arrays import generators, matrix, unit


@given(generators)
def test_travel_is_the_same_in_any_batches(rng):
    times = np.cumsum(rng.integers(1, 10**7, 20))
    rows = rng.normal(size=(20, 2))
    last = np.full((3, 1), np.nan)
    sums = np.zeros((3, 1))
    split = rng.integers(20)
    for batch in (slice(split), slice(split, None)):
        columns = np.array([0]), np.array([1])
        kernels.integrate_joints(times[batch], rows[batch], *columns, np.array([False]), last, sums)
    velocity_integral = ((rows[1:, 1] + rows[:-1, 1]) / 2 * np.diff(times) / 1e9).sum()
    steps = np.diff(rows[:, 0])
    assert_allclose(sums[:, 0], [steps.sum(), velocity_integral, abs(steps).sum()], atol=1e-12)


@given(generators)
def test_a_body_that_turns_and_moves_steadily_travels_as_its_velocities_say(rng):
    angular_velocity = rng.normal(size=3)
    velocity = rng.normal(size=3)
    start = unit(rng)
    times = np.arange(50) / 100
    orientations = [
        rotations.add_rotation(tuple(start), tuple(angular_velocity * time)) for time in times
    ]
    rows = np.array(
        [
            [
                *velocity * time,
                *rotations.to_angles(orientation),
                *velocity @ matrix(orientation),
                *angular_velocity,
            ]
            for time, orientation in zip(times, orientations, strict=True)
        ]
    )
    last = np.full((4, 4), np.nan)
    sums = np.full((kernels.BASE_SUMS, 3), np.nan)
    kernels.integrate_base((times * 1e9).round().astype(int), rows, False, last, sums)
    assert_allclose(
        sums[[kernels.ROTATION, kernels.GYRO_INTEGRAL]], [angular_velocity * 0.49] * 2, atol=1e-9
    )
    assert_allclose(
        sums[[kernels.TRANSLATION, kernels.INTEGRAL_IF_BODY_FRAME]],
        [velocity * 0.49] * 2,
        atol=0.05,
    )
