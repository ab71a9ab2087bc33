import numpy as np
import pytest

from gap_monitor import InputError
from rigs.leg import MODEL, POLICY, column, record, worst_ratio


def test_a_perfect_model_predicts_exactly_and_has_no_episode_gap(rig):
    result = rig.configure(policy=POLICY).replay(record(3, noise=0))
    assert result["alerts"] == []
    assert all(channel["rms"] < 1e-5 for channel in result["channels"].values())
    assert [(r["shadow"], r["ended_by"]) for r in result["episodes"]] == [
        ("policy", "time"),
        ("policy", "stop"),
    ]
    for metric in result["episodes"][0]["metrics"].values():
        assert abs(metric["gap"]) < 0.02 * metric["real"]


def test_gaps_are_real_minus_sim(rig):
    result = rig.configure(policy=POLICY).replay(record(3, push=(0, 9, 1.0)))
    assert result["channels"]["knee/velocity"]["bias"] > 0.3
    heavy = rig.replay(record(3, mass=3.0))["episodes"][0]["metrics"]["energy"]
    assert heavy["gap"] == heavy["real"] - heavy["sim"]
    assert heavy["gap"] > 0.2 * heavy["sim"]


def test_without_a_policy_the_shadow_follows_the_real_commands(rig):
    episode = rig.replay(record(3, noise=0))["episodes"][0]
    assert episode["shadow"] == "commands"
    assert episode["metrics"]["energy"]["gap"] == pytest.approx(0, abs=1e-5)


def test_a_declared_delay_removes_its_residual(rig):
    rows = record(2, noise=0, delay=3)
    assert worst_ratio(rig.replay(rows)) > 0.5
    assert worst_ratio(rig.replay(rows, overrides={"twin.command_delay": 0.03})) < 1e-4


@pytest.mark.parametrize(
    ("edit", "actuators"),
    [
        (('kp="20" kv="1"', 'kp="3"'), {"kp": {"hip": 20}, "kd": [1, 0.5]}),
        (('<position joint="hip" kp="20" kv="1"/>', '<motor joint="hip" gear="7"/>'), None),
        (('<position joint="hip" kp="20" kv="1"/>', ""), None),
        (
            ('<position joint="hip" kp="20" kv="1"/>', '<intvelocity joint="hip" actrange="0 1"/>'),
            None,
        ),
        (('kp="20" kv="1"', 'gainprm="10" biasprm="0 -5 -.25" biastype="affine" gear="2"'), {}),
    ],
)
def test_actuators_of_any_make_up_give_the_same_twin(rig, edit, actuators):
    model = MODEL.replace(*edit).replace(
        '<position joint="hip" gainprm', '<general joint="hip" gainprm'
    )
    (rig.folder / "leg.xml").write_text(model)
    full = {"mode": "position", "kp": [20, 10], "kd": [1, 0.5]}
    rig.configure(joints=["hip", "knee"], actuators=full if actuators is None else actuators)
    rig.settings["command"]["joints"] = ["hip", "knee"]
    assert worst_ratio(rig.configure().replay(record(1, noise=0))) < 1e-4


def test_a_joint_with_no_actuator_needs_a_mode(rig):
    (rig.folder / "leg.xml").write_text(MODEL[: MODEL.index("<actuator>")] + "</mujoco>")
    with pytest.raises(InputError, match=r"'hip' has no actuator.*actuators\.mode"):
        rig.setup()


def test_only_measured_signals_have_channels_and_metrics(rig):
    rows = record(3)
    rows[:, column("v_hip") : column("tau_knee") + 1] = np.nan
    result = rig.replay(rows)
    assert result["alerts"] == []
    assert list(result["channels"]) == ["hip/position", "knee/position"]
    assert worst_ratio(result, "position") < 0.2
    assert list(result["episodes"][0]["metrics"]) == [
        "tracking_error",
        "final_error",
        "action_jerk",
    ]


def test_a_twin_with_no_skill_says_so(rig):
    result = rig.replay(record(1), overrides={"actuators.kp": 2000})
    assert not result["channels"]["knee/velocity"]["has_skill"]
