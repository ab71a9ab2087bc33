import json

import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.checks.dynamics import kernels as detector
from gap_monitor.checks.dynamics.baseline import FAMILY_OF_STATISTIC
from gap_monitor.checks.dynamics.fitting import fit_baseline
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.twin.residuals import (
    BIAS_FORCE,
    CONSTANT,
    FEATURES,
    FORCE,
    RECENT_SPEED,
    SPEED,
    TOTAL_SPEED,
)
from rigs.leg import Rig, record

SAMPLING = Sampling(25)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("rig"))
    return rig, rig.baseline()


def planted_rows(rng, seconds, noise):
    """A joint that moves to and fro, with a bias, drag, and noise that grows with its speed."""
    count = round(seconds / SAMPLING.period)
    rows = np.zeros((count, 1, FEATURES), np.float32)
    speed = np.sin(np.cumsum(rng.uniform(0, 0.2, count)))[:, None]
    rows[..., CONSTANT], rows[..., SPEED], rows[..., BIAS_FORCE] = (
        1,
        speed,
        rng.normal(size=(count, 1)),
    )
    rows[..., TOTAL_SPEED] = rows[..., RECENT_SPEED] = abs(speed)
    rows[..., FORCE] = 0.2 + 0.5 * speed + (0.05 + 0.1 * abs(speed)) * noise(size=(count, 1))
    return rows


def test_a_planted_healthy_model_is_recovered():
    rng = np.random.default_rng(0)
    learned = fit_baseline(planted_rows(rng, 400, rng.normal), SAMPLING, np.zeros(1, int))
    assert learned.force_coefficients[0, :3] == pytest.approx([0.2, 0.5, 0], abs=0.02)
    constant, *by_activity, _ = learned.sigma_coefficients[0, detector.RAW_SIGMA]
    assert (constant, sum(by_activity)) == pytest.approx((0.05, 0.1), abs=0.015)
    assert learned.seconds == pytest.approx(400, abs=1)


def test_the_budget_holds_on_heavy_tailed_noise():
    rng, budget, hours = np.random.default_rng(1), 2, 10

    def noise(size):
        return rng.standard_t(4, size)

    learned = fit_baseline(planted_rows(rng, 600, noise), SAMPLING, np.zeros(1, int))
    rows = planted_rows(rng, hours * 3600, noise)
    model = learned.residual_model, SAMPLING.averaging_gain
    statistics = detector.statistics_batch(
        rows, detector.low_pass_batch(rows, SAMPLING.low_pass_gains), *model
    )
    limits = learned.scale * learned.thresholds(budget)[FAMILY_OF_STATISTIC]
    above = (abs(statistics - learned.centre) > limits).any(axis=(1, 2))
    assert 0 < (np.diff(np.flatnonzero(above)) * SAMPLING.period > 2).sum() <= 2 * budget * hours
    assert learned.thresholds(0.01)[detector.FAST] > learned.thresholds(budget)[detector.FAST]


def test_a_push_raises_one_alert_with_its_joint_sign_and_size(learned):
    rig, baseline = learned
    (alert,) = rig.replay(record(5, push=(2, 2.5, -0.5)), baseline=baseline)["alerts"]
    assert (alert["kind"], alert["cause"], alert["where"]) == ("change", "external_force", "knee")
    assert 2 < alert["start"] < 2.2
    assert 2.5 < alert["end"] < 4
    assert (alert["estimate"], alert["unit"]) == (pytest.approx(-0.5, rel=0.2), "N m")


@pytest.mark.parametrize("seed", [1, 2])
def test_other_healthy_runs_raise_nothing(learned, seed):
    rig, baseline = learned
    assert rig.replay(record(20, seed=seed), baseline=baseline)["alerts"] == []


def test_without_a_baseline_it_learns_and_never_gets_used_to_a_fault(rig):
    result = rig.replay(record(22, push=(8, 99, 0.3)))
    (alert,) = result["alerts"]
    assert 8 < alert["start"] < 8.5
    assert alert["end"] is None
    labels = [record["failure_label"] for record in result["episodes"]]
    assert (labels[2], labels[-1]) == ("none", "contact")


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
