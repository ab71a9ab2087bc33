"""The preflight's trial of the policy in the twin alone."""

import numpy as np
import pytest

from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.check.rollout import roll_out
from rigs.leg import POLICY, ROOT, record
from rigs.preflight import problems

pytestmark = pytest.mark.usefixtures("undiagnosed")


def test_a_policy_that_fails_in_the_twin_too(rig, tool):
    (rig.folder / "policy.py").write_text("def act(observation):\n    return -observation[2:4] / 9")
    code, result = tool(
        "check", rig.configure(policy=POLICY).config, rig.log(record(1)), "--allow-code", "--json"
    )
    assert code == 1
    assert "normalization" in problems(result)["rollout"]["remedy"]
    assert result["rollout"]["failure"] == "it does not follow its goal"


def test_a_go1_whose_export_lost_its_scale_falls_in_the_twin(data, rig, tool):
    lines = (data / "policy_go1/walk_simulated.csv").read_text().splitlines()[:50]
    (log := rig.folder / "short.csv").write_text("\n".join(lines))
    terms = "--set=policy.observation.3={term: joint_position, scale: 10}"
    code, result = tool("check", ROOT / "test/field/policy_go1.yaml", log, terms, "--json")
    assert code == 1
    assert result["rollout"]["failure"]


def test_the_g1_walks_in_the_shadow_twin_from_its_deploy_file(data):
    setup = Setup.load(ROOT / "test/field/policy_g1_unitree.yaml")
    _, result = roll_out(setup, {"base/linear_velocity_x": 0.5}, np.zeros(3))
    assert (result.seconds, result.failure) == (20, "")
    assert result.reached["base/linear_velocity_x"] >= 0.4
