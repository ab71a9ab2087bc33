"""``check`` on signals that leave the range that the robot can have."""

import numpy as np
import pytest

from rigs.leg import MODEL, column, record
from rigs.messages import bag_of
from rigs.vehicles import drive_rig, odometry, twist


@pytest.mark.parametrize(("overshoot", "is_named"), [(0.5, True), (0.0, False)])
def test_a_joint_that_moves_past_the_models_range_is_a_problem_of_the_model(
    rig, tool, overshoot, is_named
):
    rows = record(4)
    upper = np.degrees(rows[:, column("q_knee")].max() - overshoot)
    knee = '<joint name="knee"'
    (rig.folder / "leg.xml").write_text(MODEL.replace(knee, f'{knee} range="-300 {upper}"'))
    code, text = tool("check", rig.config, rig.log(rows))
    assert (code, "Widen the joint's range in the model" in text) == (int(is_named), is_named)


@pytest.mark.parametrize(("factor", "is_named"), [(np.degrees(1), True), (1.0, False)])
def test_a_gyro_in_degrees_is_a_problem_of_units(rig, tool, factor, is_named):
    turn_rate, messages, rng = 1.5, [], np.random.default_rng(0)
    for time in np.arange(0, 3, 0.05):
        wxyz = [np.cos(turn_rate * time / 2), 0, 0, np.sin(turn_rate * time / 2)]
        gyro = [0, 0, factor * rng.normal(turn_rate, 0.01)]
        messages.append(odometry(time, [0, 0, 0], wxyz, [rng.normal(0, 0.001)], gyro))
        messages.append(twist(time, 0, turn_rate))
    drive_rig(rig, type="differential", track=0.3)
    code, text = tool("check", rig.config, bag_of(rig.folder, messages))
    assert (code, "Give it a unit, such as deg/s" in text) == (int(is_named), is_named), text
