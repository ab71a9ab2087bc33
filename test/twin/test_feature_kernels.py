"""The features' kernels against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from gap_monitor.twin import feature_kernels as features
from rigs.arrays import generators, with_holes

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
    features.keep_judged(forces, np.array([[0, 1], [2, 3]]), readings, np.array([3]))
    assert_array_equal(forces, [1, 2, 5, np.nan])


#: The position and velocity channels of two joints, which are the last two of three dofs.
PAIRS, DOFS = np.array([[0, 1], [2, 3]]), np.array([1, 1, 2, 2])


def test_the_real_contact_forces_add_each_joints_best_residual():
    forces = np.array([10.0, 20.0, 30.0, np.nan])
    assert features.real_contact_forces(np.ones(3), forces, PAIRS, DOFS).tolist() == [1, 21, 31]


@given(generators)
def test_the_residual_by_dof_is_the_missing_impulse_over_the_span(rng):
    error, span = with_holes(rng, 4), 0.02
    inertia, springs = rng.normal(size=(3, 3)), rng.random((2, 3))
    positions, velocities = np.pad(np.nan_to_num(error[PAIRS.T]), [(0, 0), (1, 0)])
    impulse = inertia @ velocities + (springs[1] + springs[0] * span / 2) * positions
    actual = features.residual_by_dof(error, PAIRS, DOFS, inertia, springs, span)
    assert_allclose(actual, impulse / span, atol=1e-9)


def test_no_motor_or_payload_explains_a_positions_disagreement_with_its_velocity():
    by_dof, readings = np.ones((3, COLUMNS)), np.array([0.0, 0.0, 0.0, np.nan])
    ones, kinds = np.ones(4), np.array([0, 1, 0, 1])
    expected = np.ones((4, COLUMNS))
    expected[0, features.ACTUATOR_EFFORT] = expected[0, features.SHARED :] = 0
    assert_array_equal(
        features.by_channel(ones, ones, by_dof, kinds, DOFS, PAIRS, readings), expected
    )
