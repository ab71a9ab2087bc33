"""Reading the ranges and the goals in a fit's folder, and drawing twins from them."""

import json

import numpy as np
import pytest
import yaml

from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit.identity import load_fit
from gap_monitor.tools.fit.workload import load_workload
from gap_monitor.tools.retrain.curriculum import load_curriculum
from gap_monitor.tools.retrain.twins import FittedTwins
from gap_monitor.utils.errors import InputError
from rigs.fitting import run_fit
from rigs.leg import ROOT, column, record
from rigs.worn import WornDrone

FIXTURES = ROOT / "test/fixtures"


def edited_ranges(folder, **entry):
    content = yaml.safe_load((FIXTURES / "fit_2/ranges.yaml").read_text())
    stages = {"narrow": [9, 12], "medium": [8, 14], "wide": [6, 18]}
    content["parameters"] = {"hip/kp": {"centre": 10, **stages, **entry}}
    (folder / "ranges.yaml").write_text(yaml.safe_dump(content))
    return folder / "ranges.yaml"


def test_the_ranges_widen_by_stage_and_are_cut_to_their_share(tmp_path):
    curriculum = load_curriculum(edited_ranges(tmp_path, share_alone=0.5))
    ranges = [np.ravel(curriculum.at(progress)).tolist() for progress in (0, 0.29, 0.3, 1)]
    assert ranges == [[9.5, 11], [9.5, 11], [9, 12], [8, 14]]


def test_the_ranges_of_the_first_release_load_whole():
    path = FIXTURES / "v1/fit/ranges.yaml"
    stored = yaml.safe_load(path.read_text())["parameters"]
    curriculum = load_curriculum(path)
    assert curriculum.parameters == list(stored)
    np.testing.assert_allclose(curriculum.ranges[-1], [entry["wide"] for entry in stored.values()])


@pytest.mark.parametrize("wide", [[18, 6], [6], "many", None, [6, float("nan")]])
def test_a_range_that_is_none_is_named(tmp_path, wide):
    with pytest.raises(InputError, match="hip/kp needs two numbers under wide"):
        load_curriculum(edited_ranges(tmp_path, wide=wide))


def test_a_stored_workload_repeats_its_goals():
    path = FIXTURES / "retraining_1/workload.json"
    first, second, *_ = json.loads(path.read_text())["goals"]
    workload = load_workload(path, Setup.load(WornDrone.CONFIG).robot.layout)
    times = np.array([0, first["seconds"], workload.durations.sum()]) + 0.001
    assert workload.goals_at(times)[:, :3].tolist() == [
        first["goal"],
        second["goal"],
        first["goal"],
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (None, "has no workload.json.*run fit again"),
        ("{", "is not a workload"),
        ('{"format": "gap_monitor.workload", "version": 2}', "newer gap_monitor"),
    ],
)
def test_an_unusable_workload_is_refused(rig, text, problem):
    if text:
        (rig.folder / "workload.json").write_text(text)
    with pytest.raises(InputError, match=problem):
        load_workload(rig.folder / "workload.json", rig.setup().robot.layout)


@pytest.mark.slow
def test_a_fit_keeps_its_goals_and_gives_the_same_twins_from_either_config(rig):
    def more_inertia(model, data, time):
        model.body_inertia[2] = [0.012, 0.012, 0.0003]

    rows, out = record(8, mass=1.4, alter=more_inertia), rig.folder / "fit"
    run_fit(rig.config, rig.log(rows), "-o", out, "--only", "lower/mass", "lower/inertia")
    original, fitted = rig.setup(), Setup.load(out / "config.yaml")

    layout = original.robot.layout
    goals = load_workload(out / "workload.json", layout).goals
    sent = rows[::70, [column("goal_hip"), column("goal_knee")]]
    columns = layout.columns("goal", ["hip/position", "knee/position"])
    np.testing.assert_allclose(goals[:, columns], sent, atol=1e-4)

    nominal = original.robot.model.body("lower")
    for setup in (original, fitted):
        twins = FittedTwins(setup, load_fit(out, setup), out / "ranges.yaml")
        as_trained = twins.as_trained.model.body("lower")
        drawn = twins.draw(np.random.default_rng(0), 0.0, 0.002).robot.model.body("lower")
        np.testing.assert_allclose(as_trained.inertia, nominal.inertia, rtol=1e-3)
        np.testing.assert_allclose(as_trained.mass, nominal.mass, rtol=1e-3)
        assert drawn.inertia[0] == pytest.approx(0.012, rel=0.15)
        assert drawn.mass[0] == pytest.approx(0.7, rel=0.05)
