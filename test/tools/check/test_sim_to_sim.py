"""``check --rollout``."""

import pytest

from rigs.leg import record
from rigs.preflight import problems

pytestmark = pytest.mark.usefixtures("undiagnosed")


def test_the_gap_to_the_training_simulator_is_not_blamed_on_the_robot(rig, tool):
    robot = rig.log(record(3, mass=2.0))
    like_the_twin = rig.log(record(3, noise=0), "same.csv")
    heavier = rig.log(record(3, noise=0, mass=1.8), "other.csv")

    _, result = tool("check", rig.config, robot, "--rollout", like_the_twin, "--json")
    assert "sim_to_sim" in problems(result, "ok")

    code, result = tool("check", rig.config, robot, "--rollout", heavier, "--json")
    assert code == 0
    assert "sim_to_sim" in problems(result, "warning")
    share = result["sim_to_sim"]["knee/velocity"]["share_of_robot_gap"]
    assert share == pytest.approx(0.85, abs=0.1)
