import json

import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.core import detector
from gap_monitor.core.residuals import ACTIVITY, FEATURES, FORCE, ONE, SPEED
from gap_monitor.diagnosis.healthy import BLOCK, learn
from rig import Rig, record


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("rig"))
    return rig, rig.baseline()


def planted_rows(rng, count, noise):
    rows = rng.normal(size=(count, 1, FEATURES))
    rows[..., ONE] = 1
    rows[..., ACTIVITY:] = abs(rows[..., ACTIVITY:])
    spread = 0.05 + 0.1 * rows[..., ACTIVITY]
    rows[..., FORCE] = 0.2 + 0.5 * rows[..., SPEED] + spread * noise(size=(count, 1))
    return rows


def test_a_planted_healthy_model_is_recovered():
    rng = np.random.default_rng(0)
    healthy = learn(planted_rows(rng, 8000, rng.normal), 0.05)
    assert healthy.mean[0, :3] == pytest.approx([0.2, 0.5, 0], abs=0.02)
    assert healthy.spread[0, :2] == pytest.approx([0.05, 0.1], abs=0.015)


def test_the_budget_holds_on_heavy_tailed_noise():
    rng, budget, hours, count = np.random.default_rng(1), 10, 2, 0
    healthy, out = learn(planted_rows(rng, 6000, rng.laplace), 0.05), np.empty((2, 1))
    threshold = healthy.threshold(budget)
    for row in planted_rows(rng, round(hours * 3600 / 0.05), rng.laplace):
        detector.score(row, healthy.mean, healthy.spread, healthy.doubt, out)
        count += out[1, 0] > threshold
    assert budget * hours / 5 <= count <= 2 * budget * hours
    assert healthy.threshold(0.1) > threshold
    assert healthy.seconds / BLOCK == 600


def test_a_push_raises_one_alert_with_its_joint_sign_and_size(learned):
    rig, baseline = learned
    (alert,) = rig.replay(record(4, push=(2, 2.5, -0.5)), baseline=baseline)["alerts"]
    assert (alert["kind"], alert["cause"], alert["where"]) == ("change", "unknown", "knee")
    assert 2 < alert["start"] < 2.2
    assert 2.5 < alert["end"] < 4
    assert (alert["estimate"], alert["unit"]) == (pytest.approx(-0.5, rel=0.4), "N m")


@pytest.mark.parametrize("seed", [1, 2])
def test_other_healthy_runs_raise_nothing(learned, seed):
    rig, baseline = learned
    assert rig.replay(record(20, seed=seed), baseline=baseline)["alerts"] == []


def test_without_a_baseline_it_learns_and_never_gets_used_to_a_fault(rig):
    result = rig.replay(record(30, push=(8, 99, 0.3)))
    (alert,) = result["alerts"]
    assert 8 < alert["start"] < 8.5
    assert alert["end"] is None
    assert [record["failure_label"] for record in result["episodes"]][2:5] == [
        "none",
        "other",
        "other",
    ]


def test_a_baseline_is_bound_to_what_changes_residuals_and_nothing_else(learned):
    rig, baseline = learned
    with pytest.raises(InputError, match=r"another twin\.horizon \(0\.04, now 0\.1\)"):
        rig.replay(record(1), baseline=baseline, overrides={"twin.horizon": 0.1})
    free = {"episodes.duration": 9, "detector.false_alerts_per_hour": 3, "state.topic": "other"}
    assert rig.replay(record(1), baseline=baseline, overrides=free)["ticks"] == 50


@pytest.mark.parametrize(
    ("edit", "answer"),
    [
        ({"version": 99}, "newer"),
        ({"mean": [[1]]}, "not a baseline"),
        ({"format": 1}, "not a baseline"),
    ],
)
def test_a_damaged_baseline_is_refused(learned, edit, answer):
    rig, baseline = learned
    (rig.folder / "bad.json").write_text(json.dumps(json.loads(baseline.read_text()) | edit))
    with pytest.raises(InputError, match=answer):
        rig.replay(record(1), baseline=rig.folder / "bad.json")
