"""The joints' kernels, against NumPy."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.twin.parts.joint_kernels import servo_controls
from rigs.arrays import generators


@given(generators)
def test_servo_controls_match_their_formula(rng):
    commands = rng.normal(size=(3, 4 + 4 * 2))
    target_range = np.sort(rng.normal(size=(2, 4)), axis=0)
    gains = rng.random(4)
    scales = rng.random((3, 4))
    idle = rng.normal(size=6)
    pd_servos = np.sort(rng.choice(4, 2, replace=False))
    slots = rng.choice(6, 4, replace=False)

    targets = commands[:, :4].clip(*target_range)
    velocity, effort, kp, kd = np.split(commands[:, 4:], 4, axis=1)
    expected = np.tile(idle, (3, 1))
    expected[:, slots] = targets * gains
    terms = np.array([kp * targets[:, pd_servos], kd * velocity, effort])
    expected[:, slots[pd_servos]] = (terms * scales[:, None, pd_servos]).sum(axis=0)

    actual = servo_controls(commands, target_range, gains, pd_servos, scales, slots, idle)
    assert_allclose(actual, expected, atol=1e-12)
