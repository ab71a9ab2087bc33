"""The tick: what each check says that it covered, and that the monitor's state is complete."""

import json
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Coverage
from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import build_monitor, offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_log
from gap_monitor.signals.requests import Acknowledge, Pause, Relearn, Resume
from gap_monitor.utils.state import dump_state, restore_state
from rigs.leg import POLICY, column, record


def frames_of(rig, setup, rows):
    return list(open_log(rig.log(rows), setup.config, setup.robot.layout).frames())


def test_a_frame_cannot_be_changed(rig):
    with pytest.raises(FrozenInstanceError):
        frames_of(rig, rig.setup(), record(0.1))[0].shed = True


def test_each_check_says_what_it_judged_or_why_not(rig, undiagnosed):
    setup = rig.setup().with_baseline(rig.baseline())
    rows = record(3)
    rows[150, column("q_hip")] = np.nan
    frames = frames_of(rig, setup, rows)
    frames[120] = replace(frames[120], requests=(Pause(),))
    monitor = offline_monitor(setup)
    results = [monitor.step(frame).results for frame in frames]
    coverage = [tick["dynamics"].coverage for tick in results]
    names = {"input", "worker", *(check.name for check in monitor.checks)}
    assert all(tick.keys() == names for tick in results)
    assert [[spot.why for spot in coverage[tick].blind_spots] for tick in (0, 8, 50, 75, 120)] == [
        ["the twin has no new prediction"],
        ["the detector is starting up"],
        [],
        ["the input is stale, invalid or shed"],
        ["paused by the operator"],
    ]
    assert all((Scope.CHANGE in entry.judged) != bool(entry.blind_spots) for entry in coverage)
    assert results[50]["policy"].coverage == Coverage.of()  # The config has no policy.


def assert_resumes_anywhere(setup, frames, every):
    """A monitor that is restored from a snapshot goes on exactly as the one that never stopped."""
    monitor = offline_monitor(setup)
    snapshots = []
    ticks = []
    for frame in frames:
        takes_snapshot = len(ticks) % every == 0
        snapshots.append(json.dumps(dump_state(monitor.state)) if takes_snapshot else None)
        ticks.append(monitor.step(frame))
    assert any(tick.alerts for tick in ticks)
    assert any(tick.records for tick in ticks)
    for start in range(0, len(ticks) - every, every):
        resumed = build_monitor(setup, executor=None, sensor_watch=None)
        restore_state(resumed.state, json.loads(snapshots[start]))
        for tick in ticks[start : start + every]:
            resumed_tick = resumed.step(tick.frame)
            assert (resumed_tick.alerts, resumed_tick.records) == (tick.alerts, tick.records)
        assert json.dumps(dump_state(resumed.state)) == snapshots[start + every]


@pytest.mark.slow
def test_a_snapshot_at_any_tick_resumes_through_learning_faults_and_requests(rig):
    setup = rig.configure(policy=POLICY, detector={"learning_time": 3}).setup()
    rows = record(9, push=(4.5, 6.5, 0.5), delay=2)
    rows[700, column("q_hip")] = np.nan
    frames = frames_of(rig, setup, np.delete(rows, slice(750, 810), axis=0))
    for tick, request in {300: Acknowledge(), 330: Pause(), 340: Resume(), 400: Relearn()}.items():
        frames[tick] = replace(frames[tick], requests=(request,))
    assert_resumes_anywhere(setup, frames, every=7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("robot", "fault"),
    [("drone", "sensor_stale"), ("quadruped", "action_scale"), ("forklift", "sensor_stale")],
)
def test_a_snapshot_at_any_tick_resumes_on_a_moving_base(robot, fault, undiagnosed):
    plant, config = robot_named(robot)
    setup = Setup.load(config, ["episodes.duration=1"])
    stream = simulate(plant(plant.plan(fault, 3.5)), 5)
    frames = StreamLog(stream, 5, setup.config, setup.robot.layout).frames()
    assert_resumes_anywhere(setup, frames, every=23)
