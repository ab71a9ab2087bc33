"""Joint positions and velocities that disagree."""

import numpy as np
import pytest

from rigs.leg import column, record


def test_a_frozen_encoder_is_reported_at_its_joint(rig):
    rows = record(4)
    rows[150:, column("q_knee")] = rows[150, column("q_knee")]
    (alert,) = rig.replay(rows)["alerts"]
    assert (alert["cause"], alert["where"]) == ("sensor_frozen", "knee")


def test_a_velocity_in_degrees_is_reported_with_its_scale(rig):
    rows = record(4)
    rows[:, column("v_knee")] *= 180 / np.pi
    alert = next(alert for alert in rig.replay(rows)["alerts"] if alert["cause"] == "sensor_scale")
    assert (alert["where"], alert["estimate"]) == ("knee", pytest.approx(57.3, rel=0.05))
