"""What the tick makes of the sensors' reports: coverage, learning, and when an alert may end."""

from dataclasses import replace

import numpy as np
import pytest

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.perception.watch import SensorBaselines
from gap_monitor.recording.events import decode_result, encode_result
from gap_monitor.signals.requests import Relearn
from rigs.room import ONSET, Room, drop_rays
from rigs.sensor_runs import SensorRun, during

pytestmark = pytest.mark.usefixtures("undiagnosed")


def without_sensor(frame):
    messages = tuple(message for message in frame.sensor_messages if message.topic != "sensor")
    return replace(frame, sensor_messages=messages)


@pytest.mark.parametrize(
    ("kind", "scene"), [("scan", "room.xml"), ("scan", "null"), ("cloud", "null")]
)
def test_a_healthy_sensor_has_no_blind_spot_once_learned(tmp_path, kind, scene):
    run = SensorRun(tmp_path, Room(kind), 6, scene=scene).until(2)
    assert [spot.why for spot in run.blind_spots] == ["it has no baseline yet"]
    for time in np.arange(3.6, 6, 0.1):
        assert run.until(time).blind_spots == ()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (without_sensor, "sends nothing"),
        (lambda frame: replace(frame, sensor_topics=(), sensor_messages=()), "log lacks"),
        (
            lambda frame: replace(
                frame,
                sensor_messages=tuple(m._replace(raw=m.raw[:8]) for m in frame.sensor_messages),
            ),
            "a message that is no",
        ),
    ],
    ids=["silent", "absent", "undecodable"],
)
def test_a_sensor_that_is_not_judged_is_a_blind_spot(tmp_path, change, words):
    (spot,) = SensorRun(tmp_path, Room(), 1).until(1, change).blind_spots
    assert (spot.what, words in spot.why, spot.smallest_fault) == ("sensor", True, "")


def test_a_sensor_with_no_pose_is_a_blind_spot(tmp_path):
    run = SensorRun(tmp_path, Room(), 6).until(3.6)
    for frame in run.frames_until(6):
        no_state = frame.state._replace(times=frame.state.times[:0], rows=frame.state.rows[:0])
        run.watcher.step(replace(frame, state=no_state), active=True)
    (spot,) = run.watcher.collect()[-1].blind_spots
    assert "pose" in spot.why


def test_a_sensor_that_sees_nothing_is_blind_and_is_not_learned(tmp_path):
    room = Room(fault=lambda ranges, *_: np.full(len(ranges), np.inf), onset=0)
    run = SensorRun(tmp_path, room, 5, scene="null").until(5)
    assert "it sees nothing" in [spot.why for spot in run.blind_spots]
    assert run.check.baselines.entries == {}
    assert SensorRun(tmp_path, room, 2).until(2).open_causes == ["occlusion"]


def test_rays_that_a_scan_no_longer_has_are_a_blind_spot(tmp_path):
    room = Room(fault=lambda ranges, *_: ranges[:270])
    (spot,) = SensorRun(tmp_path, room, 6.2).until(6.2).blind_spots
    assert spot.what == "sensor from 90 to 179 degrees"


def test_an_alert_outlasts_silence_and_ends_when_the_sensor_is_sound(tmp_path):
    run = SensorRun(tmp_path, Room(fault=during(drop_rays, 14)), 15).until(5.5)
    assert run.open_causes == ["ray_dropout"]
    assert run.until(10, without_sensor).open_causes == ["ray_dropout", "sensor_stale"]
    assert run.until(15).open_causes == []


def test_an_alert_outlasts_a_dead_worker(tmp_path):
    run = SensorRun(tmp_path, Room(fault=drop_rays), 16, is_live=True).until(5.5)
    run.watcher = None
    assert "out of date" in run.until(7.5).blind_spots[0].why
    assert run.until(12).open_causes == ["ray_dropout", "overloaded"]
    run.restart_worker()
    assert run.until(16).open_causes == ["ray_dropout"]
    assert run.causes == ["ray_dropout", "overloaded"]


@pytest.mark.slow
def test_a_fault_is_not_learned_by_a_node_that_restarts_without_a_baseline(tmp_path):
    run = SensorRun(tmp_path, Room(fault=drop_rays), 18).until(5.5)
    run.restart_node(SensorBaselines())
    assert run.until(12).open_causes == ["ray_dropout"]
    assert run.check.baselines.entries == {}
    assert "`relearn`" in run.blind_spots[0].why
    assert run.request(Relearn()).until(18).open_causes == []


def test_a_restored_alert_on_a_silent_sensor_stays_open(tmp_path):
    run = SensorRun(tmp_path, Room(), 7).until(1).until(3, without_sensor)
    run.restart_node()
    assert run.until(5.5, without_sensor).open_causes == ["sensor_stale"]
    assert run.until(7).open_causes == []


def test_nothing_is_learned_while_the_robot_is_down_or_just_before(tmp_path):
    run = SensorRun(tmp_path, Room(), 9).until(2)
    run.is_down = True
    assert run.until(5).watcher.baselines()["sensor"]["seconds"] == 0
    run.is_down = False
    assert run.until(9).check.still_learning == []


def test_nothing_is_learned_while_the_odometry_is_frozen(tmp_path):
    room = Room()
    room.pose = lambda _: (np.zeros(3), 0.0)  # Although it reports a speed.
    assert SensorRun(tmp_path, room, 5).until(5).check.baselines.entries == {}


@pytest.mark.parametrize("is_resumed", [True, False])
def test_only_a_baseline_that_the_node_learned_improves_after_a_restart(tmp_path, is_resumed):
    run = SensorRun(tmp_path, Room(), 15).until(ONSET)
    first = run.check.baselines.entries
    run.restart_node(SensorBaselines.stored(first, is_resumed=is_resumed))
    gain = run.until(15).check.baselines.entries["sensor"]["seconds"] - first["sensor"]["seconds"]
    assert gain > 5 if is_resumed else gain == 0


def test_a_report_in_flight_at_a_relearn_is_dropped(tmp_path):
    run = SensorRun(tmp_path, Room(), 9).until(ONSET)
    old = run.check.baselines.entries["sensor"]
    late = replace(run.check.state.reports["sensor"], baseline=old)
    run.request(Relearn()).until(ONSET + 0.2)
    run.check.receive(run.monitor.state.time, late)
    assert (run.check.baselines.entries, run.check.still_learning) == ({}, ["sensor"])
    run.restart_worker()
    assert run.until(9).check.baselines.entries["sensor"] != old


def test_a_stored_report_keeps_its_coverage(tmp_path):
    report = SensorRun(tmp_path, Room(), 1).until(1).check.state.reports["sensor"]
    findings = (Finding("occlusion", "sensor", "It is covered"),)
    report = replace(report, findings=findings, untested=("range_bias",))
    assert report.blind_spots
    assert decode_result(encode_result(report)) == report
