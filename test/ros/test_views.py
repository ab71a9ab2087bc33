"""The scene behind the markers, and the files for rviz and rqt."""

import ast
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.worker import WorkerCondition
from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import build_monitor, offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.ros.scene import GREEN, GREY, YELLOW, RobotScene
from rigs.leg import ROOT, record
from rigs.operating import leg_frames
from rigs.worker import FakeWorker


@pytest.mark.parametrize(
    ("name", "frame", "seconds"),
    [("drone", "odom", 1), ("forklift", "odom", 3), ("quadruped", "base_link", 3)],
)
def test_a_moving_robot_is_drawn_where_it_is(undiagnosed, name, frame, seconds):
    plant, config = robot_named(name)
    setup = Setup.load(config)
    monitor = offline_monitor(setup)
    scene = RobotScene(monitor)
    log = StreamLog(simulate(plant(), seconds), seconds, setup.config, setup.robot.layout)
    for logged in log.frames():
        monitor.step(logged)
    items = scene.items("text")
    base = [item for item in items if item.group == "gaps"][-1]
    position_columns = monitor.layout.vector("state", "base/position")
    measured = np.append(monitor.buffers.readings, 0)[position_columns]
    assert (scene.frame, base.colour) == (frame, GREY)
    assert base.pose.position == pytest.approx(np.nan_to_num(measured), abs=0.01)
    assert (np.abs(measured) > 0.1).any() == (frame == "odom")
    robot = np.array([item.pose.position for item in items if item.group == "robot"])
    twin = np.array([item.pose.position for item in items if item.group == "twin"])
    assert 0 < np.abs(robot - twin).max() < 0.5
    assert np.linalg.norm(robot - base.pose.position, axis=1).max() < 3


def test_nothing_is_green_while_the_monitor_is_limited(undiagnosed, rig):
    setup = rig.setup().with_baseline(rig.baseline())
    worker = FakeWorker(setup)
    monitor = build_monitor(setup, executor=worker, sensor_watch=None)
    *frames, last = open_logs([rig.log(record(3))], setup.config, monitor.layout)[0].frames()

    def colours(group):
        return {item.colour for item in RobotScene(monitor).items("") if item.group == group}

    for frame in frames:
        monitor.step(frame)
    assert colours("status") == {GREEN}
    assert GREY not in colours("gaps")
    worker.condition = WorkerCondition.BEHIND
    monitor.step(last)
    assert (colours("status"), colours("gaps")) == ({YELLOW}, {GREY})


def test_rviz_shows_the_markers_and_cannot_send_a_goal():
    manager = yaml.safe_load((ROOT / "views/gap_monitor.rviz").read_text())["Visualization Manager"]
    topics = [display["Topic"]["Value"] for display in manager["Displays"] if "Topic" in display]
    assert topics == ["gap_monitor/markers"]
    assert [tool["Class"] for tool in manager["Tools"]] == ["rviz_default_plugins/MoveCamera"]


def test_the_perspective_opens_the_console():
    perspective = json.loads((ROOT / "views/gap_monitor.perspective").read_text())
    running = perspective["groups"]["pluginmanager"]["keys"]["running-plugins"]["repr"]
    name = ElementTree.parse(ROOT / "plugin.xml").find("class").get("name")
    assert list(ast.literal_eval(running)) == [f"gap_monitor/{name}"]


@pytest.mark.parametrize(
    ("where", "joints"), [("knee", [1]), ("hip and knee", [0, 1]), ("a_topic", [])]
)
def test_the_part_at_fault_is_marked_with_its_alerts_text(undiagnosed, rig, where, joints):
    monitor = offline_monitor(rig.setup())
    for frame in leg_frames(rig, record(0.5)):
        monitor.step(frame)
    monitor.alerts.update(0, [Finding("change", where, "It is odd")], ())
    items = RobotScene(monitor).items("")
    anchors = [item.pose.position for item in items if item.group == "gaps"]
    halos = [item.pose.position for item in items if item.group == "fault"]
    expected = np.take(anchors, joints, axis=0) if joints else np.zeros((1, 3))
    assert np.array(halos) == pytest.approx(expected)
    (label,) = (item for item in items if item.group == "fault_text")
    assert where in label.text
    assert "It is odd. Look for" in label.text
