"""The features' kernels against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.twin import feature_kernels as features
from rigs.arrays import generators

COLUMNS = features.SHARED + features.LOAD_TERMS


@given(generators)
def test_the_motion_is_described_by_its_mean_and_its_change(rng):
    inertia, motion, span = rng.normal(size=(3, 3)), rng.normal(size=(4, 3)), 0.05
    start, end, bias, effort_rate = motion
    out = np.zeros((3, COLUMNS))
    features.describe_motion(inertia, motion, span, out)
    speed = (start + end) / 2
    assert_allclose(out[:, features.SPEED], speed)
    assert_allclose(out[:, features.INERTIAL_FORCE], inertia @ (end - start) / span)
    assert_allclose(out[:, features.TOTAL_SPEED], np.linalg.norm(speed))
    assert_allclose(out[:, features.TOTAL_EFFORT_RATE], np.linalg.norm(effort_rate))
    assert_allclose(
        out[:, features.LOADED_FRICTION], np.tanh(speed / features.SLIP_SPEED) * abs(bias)
    )


@given(generators)
def test_a_payloads_force_is_its_weight_and_inertia_through_the_jacobian(rng):
    linear, angular = rng.normal(size=(2, 3, 5))
    axes, gravity, mass = rng.normal(size=(3, 3)), np.array([0, 0, -9.81]), 2.0
    out = np.zeros((5, COLUMNS))
    out[:, features.ACCELERATION] = accelerations = rng.normal(size=5)
    features.describe_load(linear, angular, axes, gravity, mass, out)
    force = mass * (gravity - linear @ accelerations)
    torques = np.cross(features.LOAD_LEVER * axes.T, force)
    assert_allclose(out[:, features.SHARED], linear.T @ force)
    assert_allclose(out[:, features.SHARED + 1 :], angular.T @ torques.T)


def test_a_position_keeps_its_force_only_where_no_velocity_is_read():
    forces, readings = np.array([3.0, 2.0, 5.0, 4.0]), np.array([0.0, 0.0, 0.0, np.nan])
    features.subtract_velocities(forces, np.array([[0, 1], [2, 3]]), readings)
    assert forces.tolist() == [1, 2, 5, 4]
