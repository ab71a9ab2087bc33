import numpy as np
import pytest

from gap_monitor import InputError, replay
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from rigs.leg import POLICY, ROOT, causes, record

pytestmark = pytest.mark.usefixtures("undiagnosed")

GARBLES = {
    "action_scale": (lambda action: action * [1, 0.8], 0.8),
    "action_offset": (lambda action: action + np.array([0, 0.1]), 0.1),
    "joint_order": (lambda action: action[::-1], None),
    "observation": (lambda action: action + np.array([0, 0.2 * np.sin(9 * action[0])]), None),
}


@pytest.mark.parametrize("cause", GARBLES)
def test_a_broken_contract_is_named(rig, cause):
    garble, size = GARBLES[cause]
    result = rig.configure(policy=POLICY).replay(record(4, garble=garble))
    (alert,) = result["alerts"]
    assert (alert["kind"], alert["label"], alert["cause"]) == ("standing", "contract", cause)
    assert alert["start"] < 1
    assert alert["rivals"] == []
    if size:
        assert (alert["where"], alert["estimate"]) == ("knee", pytest.approx(size, rel=0.05))


def test_the_check_can_start_mid_run(rig):
    result = rig.configure(policy=POLICY).replay(record(4)[130:])
    assert result["alerts"] == []
    assert "action_scale" not in [item["cause"] for item in result["not_testable"]]


def test_without_its_goal_the_policy_is_not_testable(rig):
    del rig.settings["csv"]["goal"]
    result = rig.configure(policy=POLICY).replay(record(3))
    assert result["alerts"] == []
    assert {"cause": "action_scale", "needs": "goal hip/position"} in result["not_testable"]
    assert result["episodes"][0]["shadow"] == "commands"


@pytest.mark.parametrize(
    "body",
    ["1 / 0", "raise SystemExit", "return [0.0]", "return o[:2] * float('nan')", "return 'a'"],
)
def test_a_failing_policy_is_a_data_alert(rig, body):
    (rig.folder / "policy.py").write_text(f"def act(o):\n    {body}\n")
    result = rig.configure(policy=POLICY).replay(record(3))
    assert causes(result) == ["policy_error"]
    assert (result["alerts"][0]["kind"], result["alerts"][0]["end"]) == ("data", None)
    assert result["channels"]["hip/velocity"]["has_skill"]


def test_code_runs_only_when_allowed(rig):
    (rig.folder / "policy.py").write_text(f"open({str(rig.folder / 'ran')!r}, 'w').close()")
    rig.configure(policy=POLICY)
    with pytest.raises(InputError, match="--allow-code"):
        replay(rig.config, rig.log(record(1)))
    assert not (rig.folder / "ran").exists()
    with pytest.raises(InputError, match="unknown function 'act'"):
        rig.replay(record(1))


@pytest.mark.parametrize(
    ("override", "answer"),
    [
        (
            "policy.observation=[joint_position, goal]",
            r"takes \d+ inputs.* joint_position \d, goal \d",
        ),
        ("policy.path=arm/arm.xml", "no usable ONNX file"),
        ("policy.action_scale=0", "cannot be zero"),
    ],
)
def test_a_contract_that_does_not_fit_the_network(override, answer):
    with pytest.raises(InputError, match=answer):
        offline_monitor(Setup.load(ROOT / "config/arm.yaml", [override]))
