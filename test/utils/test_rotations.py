"""Rotations against MuJoCo and NumPy."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.utils import rotations
from rigs.arrays import generators, matrix, unit


@given(generators)
def test_rotations_match_mujoco(rng):
    a, b, v = unit(rng), unit(rng), rng.normal(size=3)
    assert_allclose(
        matrix(rotations.product(tuple(a), tuple(b))), matrix(a) @ matrix(b), atol=1e-12
    )
    assert_allclose(rotations.rotated(tuple(a), tuple(v)), matrix(a) @ v, atol=1e-12)
    rotation, from_euler = np.empty(3), np.empty(4)
    mujoco.mju_subQuat(rotation, b, a)
    assert_allclose(rotations.rotation_between(tuple(a), tuple(b)), rotation, atol=1e-9)
    assert_allclose(matrix(rotations.add_rotation(tuple(a), tuple(rotation))), matrix(b), atol=1e-9)
    mujoco.mju_euler2Quat(from_euler, np.array(rotations.to_angles(tuple(a))), "XYZ")
    assert_allclose(matrix(from_euler), matrix(a), atol=1e-9)


@pytest.mark.parametrize("pitch", [np.pi / 2, -np.pi / 2])
def test_angles_keep_the_rotation_when_pointing_straight_up(pitch):
    q = rotations.from_angles(0.3, pitch, -1.0)
    assert_allclose(matrix(rotations.from_angles(*rotations.to_angles(q))), matrix(q), atol=1e-7)


@given(generators)
def test_unwrap_matches_numpy(rng):
    rows = rng.uniform(-np.pi, np.pi, (20, 1))
    expected = np.unwrap(rows[:, 0])
    rotations.unwrap(rows, rows[0].copy(), np.array([0]))
    assert_allclose(rows[:, 0], expected, atol=1e-9)


@given(generators)
def test_differences_are_rotation_vectors_and_take_the_short_way(rng):
    references = rng.uniform(-1, 1, (3, 5))
    rows = references + rng.normal(0, 0.2, (3, 5)) + [0, 0, 0, 2 * np.pi, 7]
    differences = rotations.differences(rows, references, np.array([0]), np.array([3]))
    for row, reference, difference in zip(rows, references, differences, strict=True):
        rotation = np.empty(3)
        mujoco.mju_subQuat(
            rotation, *(np.array(rotations.from_angles(*q[:3])) for q in (row, reference))
        )
        assert_allclose(difference, [*rotation, *(row - reference)[3:] - [2 * np.pi, 0]], atol=1e-9)
