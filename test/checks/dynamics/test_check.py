"""The dynamics check on the test robot, with a baseline file and without."""

import json

import pytest

from gap_monitor import InputError
from rigs.leg import Rig, record


@pytest.fixture(scope="module")
def rig_and_baseline(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("rig"))
    return rig, rig.baseline()


@pytest.mark.slow
def test_a_push_raises_one_alert_with_its_joint_sign_and_size(rig_and_baseline):
    rig, baseline = rig_and_baseline
    (alert,) = rig.replay(record(5, push=(2, 2.5, -0.5)), baseline=baseline)["alerts"]
    assert (alert["kind"], alert["cause"], alert["where"]) == ("change", "external_force", "knee")
    assert 2 < alert["start"] < 2.2
    assert 2.5 < alert["end"] < 4
    assert (alert["estimate"], alert["unit"]) == (pytest.approx(-0.5, rel=0.2), "N m")


@pytest.mark.parametrize("seed", [1, 2])
def test_other_healthy_runs_raise_nothing(rig_and_baseline, seed):
    rig, baseline = rig_and_baseline
    assert rig.replay(record(20, seed=seed), baseline=baseline)["alerts"] == []


@pytest.mark.slow
def test_without_a_baseline_it_learns_and_never_gets_used_to_a_fault(rig):
    result = rig.replay(record(22, push=(8, 99, 0.3)))
    (alert,) = result["alerts"]
    assert 8 < alert["start"] < 8.5
    assert alert["end"] is None
    labels = [episode["failure_label"] for episode in result["episodes"]]
    assert (labels[2], labels[-1]) == ("none", "contact")


def test_a_baseline_is_bound_to_what_changes_residuals_and_nothing_else(rig_and_baseline):
    rig, baseline = rig_and_baseline
    with pytest.raises(InputError, match=r"another twin\.horizon \(0\.04, now 0\.1\)"):
        rig.replay(record(1), baseline=baseline, overrides={"twin.horizon": 0.1})
    unbound_settings = {
        "episodes.duration": 9,
        "detector.false_alerts_per_hour": 3,
        "state.topic": "other",
    }
    assert rig.replay(record(1), baseline=baseline, overrides=unbound_settings)["ticks"] == 50


@pytest.mark.parametrize(
    ("edit", "answer"),
    [
        ({"version": 99}, "newer"),
        ({"mean": [[1]]}, "not a baseline"),
        ({"peaks": [[1]]}, "not a baseline"),
        ({"format": 1}, "not a baseline"),
    ],
)
def test_a_damaged_baseline_is_refused(rig_and_baseline, edit, answer):
    rig, baseline = rig_and_baseline
    (rig.folder / "bad.json").write_text(json.dumps(json.loads(baseline.read_text()) | edit))
    with pytest.raises(InputError, match=answer):
        rig.replay(record(1), baseline=rig.folder / "bad.json")
