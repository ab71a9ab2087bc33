"""The twin learns its unit: calibration, the running parameters, rest and wear."""

import json

import numpy as np
import pytest

from benchmarks.faults.plans import RunPlan, Unit
from benchmarks.faults.runs import load_setup, simulate_frames
from gap_monitor.demo.faults import Fault
from gap_monitor.tools.replay.baseline import learn_baseline
from rigs.leg import ROOT, Rig, causes, column, record, records_in, with_knee_strength

HIP, KNEE = 0, 1


def worn(model, data, time):
    model.dof_frictionloss[KNEE], model.dof_damping[HIP] = 0.15, 0.4


def weak(model, data, time):
    with_knee_strength(model, 0.7)


def parameters_of(result):
    return {parameter["name"]: parameter for parameter in result["parameters"]}


@pytest.fixture(scope="module")
def rig_and_baseline(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("rig"))
    return rig, rig.baseline()


@pytest.mark.usefixtures("undiagnosed")
def test_a_baseline_finds_the_units_delay_and_mechanics(rig):
    baseline = rig.baseline(record(12, seed=9, delay=3, alter=worn))
    result = rig.replay(record(6, seed=1, delay=3, alter=worn), baseline=baseline)
    assert result["alerts"] == []
    found = {name: entry["baseline"] for name, entry in parameters_of(result).items()}
    planted = {"command_delay": 0.03, "knee/friction": 0.15, "hip/damping": 0.4}
    assert {name: found[name] for name in planted} == pytest.approx(planted, rel=0.2)


@pytest.mark.slow
@pytest.mark.usefixtures("undiagnosed")
def test_a_rotor_that_is_weak_from_the_start_is_calibrated():
    def strengths(*faults):
        frames = simulate_frames(RunPlan(Unit("drone", 0), 1, 15.0, faults))
        learned, _ = learn_baseline(load_setup("drone"), [frames])
        return learned.baseline.calibration.values

    healthy, weak = strengths(), strengths(Fault("actuator_strength", 0.0, "rear_left", 0.8))
    ratios = {key: weak[key] / healthy[key] for key in healthy if "strength" in key}
    assert ratios.pop("rear_left/strength") == pytest.approx(0.8, abs=0.03)
    assert list(ratios.values()) == pytest.approx([1.0] * 3, abs=0.03)


def test_a_gap_that_the_baseline_has_is_known_unless_training_rules_it_out(rig):
    baseline, log = rig.baseline(record(12, seed=9, delay=3)), record(2, seed=1, delay=3)

    def said(**options):
        alerts = rig.replay(log, baseline=baseline, **options)["alerts"]
        return [(a["kind"], a["cause"], a["level"], round(a["estimate"], 2)) for a in alerts]

    assert said() == [("standing", "command_delay", "info", 0.03)]
    trained = {"training": "{command_delay: [0, 0.01]}"}
    assert said(overrides=trained) == [("standing", "command_delay", "warn", 0.03)]


@pytest.mark.slow
def test_a_delay_beyond_the_baselines_is_a_warning_from_the_start(rig):
    baseline = rig.baseline(record(12, seed=9, delay=2))
    alerts = rig.replay(record(5, seed=1, delay=5), baseline=baseline)["alerts"]
    (warning,) = [alert for alert in alerts if alert["level"] == "warn"]
    assert (warning["kind"], warning["cause"]) == ("change", "command_delay")
    assert warning["estimate"] == pytest.approx(0.05, abs=0.005)


@pytest.mark.slow
def test_a_fault_is_named_on_a_unit_that_is_far_from_its_model(rig):
    def worn_and_then_weak(model, data, time):
        worn(model, data, time)
        with_knee_strength(model, 0.7 if time > 2 else 1)

    baseline = rig.baseline(record(12, seed=9, delay=3, alter=worn))
    alerts = rig.replay(record(7, delay=3, alter=worn_and_then_weak), baseline=baseline)["alerts"]
    (change,) = [alert for alert in alerts if alert["kind"] == "change"]
    assert (change["cause"], change["where"]) == ("actuator_strength", "knee")
    assert change["estimate"] == pytest.approx(0.7, abs=0.05)


@pytest.mark.usefixtures("undiagnosed")
def test_the_parameters_intervals_hold_what_was_planted(rig_and_baseline):
    rig, baseline = rig_and_baseline
    healthy = {"command_delay": 0, "lower/payload": 0}
    for joint in ("hip", "knee"):
        values = {"friction": 0, "damping": 0.1, "armature": 0.01, "strength": 1}
        healthy |= {f"{joint}/{quantity}": value for quantity, value in values.items()}
    faults = [
        ({}, {}),
        ({"delay": 1}, {"command_delay": 0.01}),
        ({"mass": 1.3}, {"lower/payload": 0.15}),
        ({"alter": weak}, {"knee/strength": 0.7}),
        ({"alter": worn}, {"knee/friction": 0.15, "hip/damping": 0.4}),
    ]
    holds = []
    for seed, (fault, changed) in enumerate(faults):
        found = parameters_of(rig.replay(record(8, seed=seed, **fault), baseline=baseline))
        assert found.keys() == healthy.keys()
        holds += [found[n]["low"] <= v <= found[n]["high"] for n, v in (healthy | changed).items()]
        for name in changed:  # The intervals are narrow enough to show the fault.
            assert not found[name]["low"] <= healthy[name] <= found[name]["high"]
    assert np.mean(holds) >= 0.9


@pytest.mark.usefixtures("undiagnosed")
def test_each_record_has_the_parameters_of_its_end(rig_and_baseline, tmp_path):
    rig, baseline = rig_and_baseline
    result = rig.replay(record(5, alter=weak), baseline=baseline, out=tmp_path)
    records = records_in(tmp_path)
    assert records[-1]["parameters"] == result["parameters"]
    assert all(parameters_of(record)["knee/strength"]["value"] < 0.85 for record in records)
    assert rig.replay(record(1))["parameters"] == []  # There is no baseline yet.


@pytest.mark.slow
def test_slow_wear_is_reported_before_it_is_half_done(rig_and_baseline):
    rig, baseline = rig_and_baseline

    def wear(model, data, time):
        with_knee_strength(model, 1 - 0.3 * time / 240)

    alerts = rig.replay(record(120, alter=wear), baseline=baseline)["alerts"]
    assert [(alert["cause"], alert["where"]) for alert in alerts] == [("actuator_strength", "knee")]


def test_a_baseline_of_rest_shows_a_touch_and_ends_when_the_robot_moves(rig):
    baseline = rig.baseline(record(9, still=True)[300:])
    touched = record(8, still=True, push=(5, 5.5, 0.6))[300:]
    (alert,) = rig.replay(touched, baseline=baseline)["alerts"]
    assert (alert["cause"], alert["start"]) == ("external_force", pytest.approx(2.2, abs=0.2))
    moving = rig.replay(record(4), baseline=baseline)
    assert (causes(moving), moving["states"][-1]["state"]) == ([], "limited")


def test_one_count_of_an_encoder_that_never_changed_is_no_touch(rig):
    count, signals = 2 * np.pi / 4096, [column(f"{k}_{j}") for k in "qv" for j in ("hip", "knee")]
    rows = record(12, still=True, noise=0.0)[600:]
    rows[:, signals] = *np.round(rows[-1, signals[:2]] / count) * count, 0.0, 0.0
    baseline = rig.baseline(rows)

    def alerts_after(counts):
        moved = rows.copy()
        moved[300:, column("q_knee")] += counts * count
        moved[300, column("v_knee")] = counts * count / 0.01
        return rig.replay(moved, baseline=baseline)["alerts"]

    assert alerts_after(counts=1) == []
    assert [alert["where"] for alert in alerts_after(counts=30)] == ["knee"]


def test_a_baseline_of_version_1_still_leads_to_a_named_fault(rig):
    def weakens(model, data, time):
        with_knee_strength(model, 0.6 if time > 2 else 1)

    folder = ROOT / "test/fixtures/v1"
    assert json.loads((folder / "baseline.json").read_text())["version"] == 1
    rig.config = folder / "leg.yaml"
    (alert,) = rig.replay(record(5, alter=weakens), baseline=folder / "baseline.json")["alerts"]
    assert (alert["kind"], alert["cause"], alert["where"]) == (
        "change",
        "actuator_strength",
        "knee",
    )
    assert 2 < alert["start"] < 3
