import errno
import json
import shutil
from functools import reduce

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from gap_monitor import InputError
from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.recording.recorder import Recorder
from gap_monitor.recording.store import Store
from gap_monitor.tools.replay.run import replay_log
from rigs.leg import POLICY, ROOT, Rig, column, comparable, record, records_in


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run that learns live, then has a push across two episodes, a NaN and a silence."""
    rig = Rig(tmp_path_factory.mktemp("rig")).configure(policy=POLICY)
    rows = record(15, push=(7.5, 8.6, 0.5))
    rows[1100, column("q_hip")] = np.nan
    out = rig.folder / "out"
    result = rig.replay(np.delete(rows, slice(1250, 1350), axis=0), out=out)
    assert [alert["kind"] for alert in result["alerts"]] == ["change", "data", "data"]
    return rig, out, result


@pytest.mark.slow
def test_the_replays_give_exactly_the_result_of_the_run(run):
    rig, out, result = run
    assert comparable(rig.replay(out)) == comparable(result)
    assert records_in(out) == result["episodes"]


def test_each_replay_alone_gives_its_episode_and_alerts(run):
    rig, _, result = run
    for episode in result["episodes"]:
        alone = rig.replay(episode["replay_uri"])
        assert (
            comparable(alone)["episodes"]
            == comparable(result | {"episodes": [episode]})["episodes"]
        )
        starts = {alert["id"]: alert["start"] for alert in alone["alerts"]}
        assert {number: starts[number] for number in episode["alerts"]} == {
            alert["id"]: alert["start"]
            for alert in result["alerts"]
            if alert["id"] in episode["alerts"]
        }


@pytest.mark.slow
def test_other_settings_judge_a_replay_afresh(run):
    rig, out, original = run
    result = rig.replay(out, overrides={"twin.horizon": 0.1})
    assert result["horizon"] == 0.1
    assert "another config" in result["notes"][0]
    swapped = rig.replay(out, overrides={"joints": "[knee, hip]", "policy": "null"})
    assert swapped["channels"]["hip/velocity"] == pytest.approx(
        original["channels"]["hip/velocity"]
    )
    with pytest.raises(InputError, match="recorded with other command"):
        rig.replay(out, overrides={"actuators.mode": "torque", "csv": "null"})


def test_a_replay_is_a_bag_that_describes_itself(run):
    _, out, _ = run
    with AnyReader([min(out.glob("replays/*.mcap"))]) as reader:
        by_topic = {connection.topic: [] for connection in reader.connections}
        for connection, _, raw in reader.messages():
            by_topic[connection.topic].append(reader.deserialize(raw, connection.msgtype))
    assert [frame.time for frame in by_topic["/gap_monitor/frames"][:3]] == [
        0,
        20_000_000,
        40_000_000,
    ]
    observed, predicted = (
        by_topic[f"/gap_monitor/{side}/joint_states"][-1] for side in ("observed", "predicted")
    )
    assert observed.name == ["hip", "knee"]
    assert 0 < np.abs(observed.position - predicted.position).max() < 0.01


def setup_and_frames(rig, seconds):
    setup = rig.setup()
    (log,) = open_logs([rig.log(record(seconds))], setup.config, setup.robot.layout)
    return setup, log.frames()


def test_a_replay_that_was_never_closed_lacks_at_most_a_second(rig):
    setup, frames = setup_and_frames(rig.configure(episodes={"duration": 30}), 3.5)
    recorder = Recorder(offline_monitor(setup), rig.folder / "out")
    for frame in frames:
        recorder.step(frame)
        recorder.flush()
    shutil.copytree(rig.folder / "out", rig.folder / "cut")
    recorder.finish()
    assert 2.5 * 50 <= rig.replay(rig.folder / "cut")["ticks"] < 3.5 * 50


def test_a_full_disk_is_an_alert_and_no_record_is_lost(rig, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    setup, frames = setup_and_frames(rig, 12)
    recorder = Recorder(offline_monitor(setup), rig.folder / "out")
    alerts = []
    records = []
    for frame in frames:
        if frame.time == 10**9:
            monkeypatch.setattr(Store, "append", raise_disk_full)
        if frame.time == 5 * 10**9:
            monkeypatch.undo()
        tick = recorder.step(frame)
        alerts += tick.alerts
        records += tick.records
    records += recorder.finish()
    assert [(alert.cause, alert.end is None) for alert in alerts] == [
        ("disk", True),
        ("disk", False),
    ]
    assert records_in(rig.folder / "out") == [episode.to_json() for episode in records]
    assert len(records) == 6


def test_records_are_appended_after_a_cut_line(rig):
    out = rig.folder / "out"
    out.mkdir()
    (out / "records.jsonl").write_text('{"case_id": "old"}\n{"case_')
    rig.replay(record(1), out=out)
    lines = (out / "records.jsonl").read_text().splitlines()
    assert lines[:2] == ['{"case_id": "old"}', '{"case_']
    assert lines[2].startswith('{"format"')


def test_over_the_disk_limit_quiet_replays_go_first(run, tmp_path):
    _, out, result = run
    copy = shutil.copytree(out, tmp_path / "out")
    (copy / "replays/0_mine.mcap").write_bytes(b"the user's own")
    alerted = {
        episode["replay_uri"].rpartition("/")[2]
        for episode in result["episodes"]
        if episode["alerts"]
    }
    survivors = {*alerted, max(file.name for file in copy.glob("replays/*")), "0_mine.mcap"}
    Store(copy, sum((copy / "replays" / name).stat().st_size for name in survivors) / 1e6).prune()
    assert {file.name for file in copy.glob("replays/*")} == survivors
    assert records_in(copy) == result["episodes"]


@pytest.mark.slow
@pytest.mark.usefixtures("undiagnosed")
def test_every_path_of_the_foxglove_layout_is_in_a_replay(tmp_path):
    robot = robot_named("forklift")
    setup = Setup.load(robot.config, ["perception=null", "episodes.duration=99"])
    log = StreamLog(simulate(robot.plant_type(), 16), 16, setup.config, setup.robot.layout)
    replay_log(setup, log, tmp_path)
    with AnyReader([max(tmp_path.glob("replays/*.mcap"))]) as reader:
        last = {c.topic: (raw, c.msgtype) for c, _, raw in reader.messages()}
        last = {topic: reader.deserialize(*message) for topic, message in last.items()}
    panels = json.loads((ROOT / "views/foxglove_layout.json").read_text())["configById"]
    lines = [line["value"] for panel in panels.values() for line in panel.get("paths", [])]
    lines.remove("1")  # The score's threshold.
    for path in lines:
        topic, *fields = path.partition("[")[0].split(".")
        assert np.isfinite(reduce(getattr, fields, last[topic])).any(), path
    observed, predicted, residual = (
        last[f"/gap_monitor/{side}/odom"].twist.twist.linear.x
        for side in ("observed", "predicted", "residual")
    )
    assert residual == pytest.approx(observed - predicted)
