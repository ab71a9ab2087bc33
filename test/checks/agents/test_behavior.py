"""Gaps in behaviour: among agents with planted parameters, and on a plant with another model."""

import json
from dataclasses import replace

import numpy as np
import pytest

from gap_monitor.checks.agents.baseline import merged
from gap_monitor.cli.main import main
from gap_monitor.demo.faults import Fault
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.signals.requests import Relearn
from rigs import crowds, yard
from rigs.leg import ROOT, comparable

MODEL = yard.model_with()


def behavior(result):
    return [(a["kind"], a["cause"]) for a in result["alerts"] if a["label"] == "behavior"]


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    return yard.record(tmp_path_factory.mktemp("yard") / "run", 240, yard.crossing(), MODEL)


@pytest.fixture(scope="module")
def setup(ordinary):
    return yard.with_baseline(yard.setup_in(ordinary.parent), ordinary)


def test_another_ordinary_run_is_quiet_and_is_predicted(setup, tmp_path):
    result = yard.replayed(
        setup, yard.record(tmp_path / "run", 120, yard.crossing(), MODEL, seed=1)
    )
    assert result["alerts"] == []
    assert result["agents"]["horizon"] == 2
    assert result["agents"]["error"] < result["agents"]["constant_velocity_error"]


def test_one_who_runs_is_no_gap(setup, tmp_path):
    def make(rng, cart, number):
        return yard.crossing(4.0 if number % 12 == 2 else 1.3)(rng, cart, number)

    assert yard.replayed(setup, yard.record(tmp_path / "run", 90, make, MODEL))["alerts"] == []


@pytest.mark.parametrize("factor", [0.55, 1.6])
def test_another_speed_is_a_change_with_its_size(setup, ordinary, tmp_path, factor):
    run = yard.record(tmp_path / "run", 40, yard.crossing(1.3 * factor), MODEL, seed=1)
    alert = yard.replayed(setup, run)["alerts"][0]
    assert (alert["label"], alert["kind"], alert["cause"]) == ("behavior", "change", "agent_speed")
    assert alert["estimate"] == pytest.approx(
        yard.mean_speed(run) / yard.mean_speed(ordinary), rel=0.15
    )


def test_people_who_always_differ_from_the_twins_are_a_standing_gap(tmp_path):
    run = yard.record(tmp_path / "run", 90, yard.crossing(2.2), MODEL)
    assert behavior(yard.replayed(yard.setup_in(tmp_path), run)) == [("standing", "agent_speed")]
    assert behavior(yard.replayed(yard.setup_in(tmp_path, "agents.people.speed=2.2"), run)) == []


def test_an_episode_pairs_the_real_agents_with_the_twins(tmp_path):
    run = yard.record(tmp_path / "run", 40, yard.crossing(2.0), MODEL)
    episode = yard.replayed(yard.setup_in(tmp_path), run)["episodes"][0]
    metrics = episode["metrics"]
    assert {"clearance", "time_to_collision", "giving_way"} <= metrics.keys()
    speeds = metrics["agent_speed"]["real"], metrics["agent_speed"]["sim"]
    assert speeds == pytest.approx((yard.mean_speed(run), 1.34), rel=0.12)


def test_a_tracker_that_falls_silent_is_a_blind_spot(setup, tmp_path):
    run = yard.record(tmp_path / "run", 20, yard.crossing(), MODEL)
    lines = (run / "agents.csv").read_text().splitlines()
    (run / "agents.csv").write_text("\n".join(lines[:100]))
    assert "nothing arrives on it" in json.dumps(yard.replayed(setup, run))


def test_each_replay_alone_gives_what_the_run_gave(ordinary, tmp_path):
    setup = yard.with_baseline(yard.setup_in(tmp_path, "episodes.duration=15"), ordinary)
    run = yard.record(tmp_path / "run", 44, yard.crossing(2.2), MODEL, seed=1)
    result = yard.replayed(setup, run, tmp_path / "out")
    assert behavior(result) == [("change", "agent_speed")]
    replays = sorted((tmp_path / "out/replays").iterdir())
    for replay, episode in zip(replays, result["episodes"], strict=True):
        again = yard.replayed(setup, replay)
        assert [each["metrics"] for each in again["episodes"]] == [episode["metrics"]]
    assert comparable(again)["alerts"] == comparable(result)["alerts"]


def test_a_stored_baseline_of_behaviour_still_opens(tmp_path):
    setup = yard.setup_in(tmp_path).with_baseline(ROOT / "test/fixtures/baseline_behavior.json")
    run = yard.record(tmp_path / "run", 30, yard.crossing(2.2), MODEL)
    assert behavior(yard.replayed(setup, run)) == [("change", "agent_speed")]


@pytest.mark.parametrize("words", ["excite -o motion.csv", "stress RUN"])
def test_a_tool_that_needs_commands_says_so(ordinary, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    yard.setup_in(tmp_path)
    tool, *rest = words.replace("RUN", str(ordinary)).split()
    assert main([tool, "yard.yaml", *rest]) == 2
    assert "needs the robot's commands" in capsys.readouterr().err


def walking_round(folder, speeds, seconds):
    """A run in which the same few people are in sight all the time, each at their own speed."""
    yard.record(folder, seconds, yard.crossing(), MODEL, every=1e3)
    rows = [
        f"{time:.1f},{n},person,{speed * time:.3f},{10 + 5 * n}"
        for time in np.arange(0, seconds, 0.1)
        for n, speed in enumerate(speeds)
    ]
    (folder / "agents.csv").write_text("\n".join(["time,id,class,x,y", *rows]))
    return folder


def test_a_few_who_are_always_tracked_give_a_baseline_and_one_of_them_is_no_gap(tmp_path):
    setup = yard.with_baseline(
        yard.setup_in(tmp_path), walking_round(tmp_path / "a", [1.3] * 3, 140)
    )
    one, three = (
        yard.replayed(setup, walking_round(tmp_path / name, speeds, 100))
        for name, speeds in [("b", [1.3, 1.3, 3]), ("c", [2.2] * 3)]
    )
    assert (behavior(one), behavior(three)) == ([], [("change", "agent_speed")])


def test_relearning_ends_an_alert_of_behaviour(setup, tmp_path):
    monitor = offline_monitor(setup)
    run = yard.record(tmp_path / "run", 30, yard.crossing(2.2), MODEL)
    *frames, last = yard.log_of(setup, run).frames()
    for frame in frames:
        monitor.step(frame)
    assert [alert.cause for alert in monitor.alerts.open] == ["agent_speed"]
    monitor.step(replace(last, requests=(Relearn(),)))
    assert monitor.alerts.open == []


@pytest.mark.slow
def test_on_another_model_a_flaky_tracker_is_quiet_and_people_who_stop_giving_way_are_not():
    setup = crowds.only_agents(
        "agents.people={speed: 1.2, repulsion: 0.5, vehicle_repulsion: 3, vehicle_range: 1.2}"
    )
    monitor, _ = crowds.watched(setup, crowds.DetectingForklift(seed=7, run=1), 240)
    setup = replace(setup, behavior=merged([monitor.behavior.learned()]))
    _, alerts = crowds.watched(setup, crowds.FlakyForklift(seed=7, run=2), 100)
    assert [alert for alert in alerts if alert.kind == "change"] == []
    plant = crowds.DetectingForklift([Fault("not_giving_way", 0, "people", 1)], seed=7, run=3)
    _, alerts = crowds.watched(setup, plant, 60, until_alert=True)
    assert (alerts[-1].kind, alerts[-1].label) == ("change", "behavior")
    assert alerts[-1].cause != "agent_speed"
    assert crowds.have_met(plant) <= 10
