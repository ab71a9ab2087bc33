"""The drive's kernels, against geometry."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose

from gap_monitor.twin.parts import drive_kernels
from rigs.arrays import generators


@given(generators)
def test_a_steady_command_drives_an_arc(rng):
    speed, turn_rate = rng.uniform(0.2, 2, 2)
    parameters = np.zeros(drive_kernels.PARAMETER_COUNT)
    parameters[drive_kernels.TURN_EFFICIENCY] = 1
    parameters[drive_kernels.MAX_SPEED :] = np.inf
    states = np.zeros((1001, drive_kernels.STATE_SIZE))
    drive_kernels.simulate_drive(states, np.tile([speed, turn_rate], (1000, 1)), 0.001, parameters)
    radius = speed / turn_rate
    yaw = turn_rate  # After 1 s.
    expected = [radius * np.sin(yaw), radius * (1 - np.cos(yaw)), yaw]
    assert_allclose(states[-1, :3], expected, atol=1e-5)
