"""The policy check as a whole: when it can judge, and what it does with the user's code."""

import pytest

from gap_monitor import InputError, replay
from rigs.leg import POLICY, causes, record

pytestmark = pytest.mark.usefixtures("undiagnosed")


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
