"""The step twin, on logs of the simulated leg."""

from rigs.leg import POLICY, record, worst_ratio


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


def test_a_declared_delay_removes_its_residual(rig):
    rows = record(2, noise=0, delay=3)
    assert worst_ratio(rig.replay(rows)) > 0.5
    assert worst_ratio(rig.replay(rows, overrides={"twin.command_delay": 0.03})) < 1e-4


def test_a_twin_with_no_skill_says_so(rig):
    result = rig.replay(record(1), overrides={"actuators.kp": 2000})
    assert not result["channels"]["knee/velocity"]["has_skill"]
