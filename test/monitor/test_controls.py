"""The operator's controls, without ROS."""

import json
from contextlib import closing
from dataclasses import asdict

import pytest
from rosbags.highlevel import AnyReader

from gap_monitor import InputError
from gap_monitor.alerts.alert import Level
from gap_monitor.alerts.content import new_alert
from gap_monitor.alerts.finding import Finding
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.controls import Controls
from gap_monitor.recording.accepted import load_accepted
from gap_monitor.recording.node_folder import NodeFolder
from gap_monitor.signals.requests import Acknowledge, SetDegraded
from rigs.leg import ROOT, record, records_in
from rigs.operating import operate


def test_a_pause_hides_a_push_and_says_so(rig, undiagnosed):
    actions = {
        0.8: lambda controls, _: controls.pause(),
        2.0: lambda controls, _: controls.resume(),
    }
    states, alerts = operate(rig, record(3, push=(1, 1.3, 0.5)), actions, rig.baseline())
    assert [states[time] for time in (0.7, 1.2, 2.9)] == ["healthy", "paused", "healthy"]
    assert alerts == []


@pytest.mark.slow
def test_an_acknowledged_change_is_still_a_gap_until_it_is_relearned(rig, undiagnosed):
    rig.configure(detector={"learning_time": 3})
    actions = {
        2.0: lambda controls, _: controls.acknowledge(1),
        3.0: lambda controls, _: controls.relearn(),
    }
    states, alerts = operate(rig, record(8, push=(1, 9, 0.5)), actions, rig.baseline())
    assert [states[time] for time in (2.5, 3.5, 7.9)] == ["gap", "learning", "healthy"]
    assert [(alert["acknowledged"], alert["end"]) for alert in alerts] == [(True, 3.0)]
    assert rig.replay(rig.folder / "out")["alerts"] == alerts
    relearned = rig.folder / "out/learned.json"
    assert rig.replay(record(2, push=(0, 9, 0.5)), baseline=relearned)["alerts"] == []


def test_an_accepted_gap_survives_a_restart_and_lapses_when_it_grows(rig):
    states, _ = operate(
        rig, record(3.5, delay=2), {3.0: lambda controls, _: controls.acknowledge()}
    )
    assert [states[2.9], states[3.4]] == ["gap", "learning"]
    levels = []
    for delay in (2, 4):
        _, alerts = operate(rig, record(3, delay=delay), {})
        levels += [alert["level"] for alert in alerts if alert["end"] is None]
    assert levels == ["info", "warn"]


@pytest.mark.slow
def test_a_restart_keeps_the_baseline_until_it_has_a_better_one(rig, undiagnosed):
    def learned_seconds():
        return rig.setup().with_baseline(rig.folder / "out/learned.json").baseline.seconds

    operate(rig.configure(detector={"learning_time": 3}), record(4), {})
    first = learned_seconds()
    states, (alert,) = operate(rig, record(3, push=(1, 1.3, 0.5)), {})
    assert "learning" not in states.values()
    assert alert["kind"] == "change"
    assert learned_seconds() == first
    operate(rig, record(7), {})
    assert learned_seconds() > 1.8 * first


def test_a_restart_learns_afresh_after_a_relearn_or_a_new_model(rig, undiagnosed):
    operate(rig.configure(detector={"learning_time": 3}), record(4), {})
    operate(rig, record(1), {0.5: lambda controls, _: controls.relearn()})
    states, _ = operate(rig, record(4), {})
    assert states[1.0] == "learning"
    with closing(NodeFolder(rig.setup("twin.horizon=0.1"), rig.folder / "out")) as folder:
        assert folder.setup.baseline is None
        assert "learning afresh" in folder.notes[0]
    assert rig.setup().with_baseline(rig.folder / "out/learned.json").baseline


def test_once_the_folder_can_be_made_all_that_waited_is_written(rig, undiagnosed):
    out = rig.configure(detector={"learning_time": 3}, episodes={"duration": 1}).folder / "out"
    out.write_text("in the way")
    states, (alert,) = operate(rig, record(6.5), {4.5: lambda *_: out.unlink()})
    assert (alert["cause"], alert["end"]) == ("disk", 5.0)
    assert "healthy" in [state for time, state in states.items() if time < 4.5]
    assert [round(episode["start"]) for episode in records_in(out)] == list(range(7))
    assert rig.setup().with_baseline(out / "learned.json").baseline


@pytest.mark.slow
def test_a_degraded_monitor_drops_episodes_and_still_sees_a_push(rig, undiagnosed):
    def set_degraded(degraded):
        return lambda controls, _: controls._submit(SetDegraded(degraded))

    actions = {0.5: set_degraded(True), 3.0: set_degraded(False)}
    baseline = rig.baseline()
    states, alerts = operate(rig, record(4, push=(1, 1.3, 0.5)), actions, baseline)
    assert [states[time] for time in (0.4, 0.8, 1.3, 3.9)] == [
        "healthy",
        "overloaded",
        "gap",
        "healthy",
    ]
    spans = [(episode["start"], episode["end"]) for episode in records_in(rig.folder / "out")]
    assert [(round(start, 1), round(end, 1)) for start, end in spans] == [(0, 0.5), (3, 4)]
    assert rig.replay(rig.folder / "out")["alerts"] == alerts


def test_stored_acceptances_open(tmp_path):
    for file in ROOT.glob("test/fixtures/v*/accepted.json"):
        assert [asdict(gap) for gap in load_accepted(file)] == json.loads(file.read_text())["gaps"]
    (tmp_path / "cut.json").write_text('{"version": 1, "ga')
    with pytest.raises(InputError, match="damaged"):
        load_accepted(tmp_path / "cut.json")


def times_in(path, topic):
    with AnyReader([path]) as reader:
        return [
            time / 1e9 for connection, time, _ in reader.messages() if connection.topic == topic
        ]


def test_a_replay_has_the_seconds_before_its_alert_and_save_has_the_last(rig, undiagnosed):
    rig.configure(episodes={"duration": 2, "lead_in": 1.5})
    saved = []
    actions = {3.5: lambda _, recorder: saved.append(recorder.save().result())}
    _, (alert,) = operate(rig, record(4, push=(2.1, 2.4, 0.5)), actions, rig.baseline())
    second_replay = sorted(rig.folder.glob("out/replays/*"))[1]
    assert times_in(second_replay, "/gap_monitor/log")[0] == alert["start"] < 2.3
    assert times_in(second_replay, "/gap_monitor/observed/joint_states")[0] == pytest.approx(
        alert["start"] - 1.5, abs=0.06
    )
    assert rig.replay(saved[0])["ticks"] == pytest.approx(75, abs=1)


def test_an_impossible_request_is_refused_with_its_reason(rig):
    controls = Controls(
        offline_monitor(rig.setup()), lambda _: pytest.fail("nothing is to be asked")
    )
    for act, answer in (
        (controls.acknowledge, "no alert is open"),
        (controls.end_episode, "no episode is open"),
        (lambda: controls.end_episode("sucess"), "Did you mean 'success'"),
        (lambda: controls.start_episode("x" * 999), "at most"),
    ):
        with pytest.raises(InputError, match=answer):
            act()


def test_an_alert_of_the_last_run_can_be_acknowledged_before_the_robot_speaks(rig):
    requests, alert = [], new_alert(Finding("fall", "base", "It fell"), Level.ERROR, 7, 0.0)
    Controls(offline_monitor(rig.setup()), requests.append, [alert]).acknowledge(7)
    assert requests == [Acknowledge(7)]
