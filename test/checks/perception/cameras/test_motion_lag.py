"""The age of pictures, from how they follow the robot's motion."""

import numpy as np
import pytest

from gap_monitor.checks.perception.cameras.motion_lag import LAGS, MotionLag
from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.common.robot_poses import Posture


def gripper(time):
    """It closes once, within a tenth of a second."""
    return np.clip((time - 2.6) / 0.1, 0, 1)


def lag_of(brightness, position):
    estimator, rng = MotionLag(), np.random.default_rng(0)
    for time in np.arange(0, 6, 0.1):
        postures = Posture(position(time - LAGS)[:, None], np.zeros(1, bool))
        tiles = rng.normal(brightness(time), 0.1, 16)
        estimator.add(Look("camera", time, 0.1, None, {}), tiles, postures)
    return estimator.lag


def test_pictures_that_follow_the_motion_late_give_that_lag():
    assert lag_of(lambda t: 50 * np.sin(3 * (t - 0.2)), lambda t: np.sin(3 * t)) == pytest.approx(
        0.2
    )


def test_a_lamp_that_goes_out_just_after_a_motion_is_no_lag():
    assert lag_of(lambda time: 100 - 50 * (time > 2.95), gripper) is None
