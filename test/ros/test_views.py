"""The scene behind the markers, and the files for rviz and rqt."""

import ast
import json
import re

import numpy as np
import pytest
import yaml

from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.ros.scene import GREY, RobotScene
from rigs.leg import ROOT


@pytest.mark.parametrize(
    ("name", "frame", "seconds"),
    [("drone", "odom", 1), ("forklift", "odom", 3), ("quadruped", "base_link", 3)],
)
def test_a_moving_robot_is_drawn_where_it_is(undiagnosed, name, frame, seconds):
    kind, config = robot_named(name)
    setup = Setup.load(config)
    monitor = offline_monitor(setup)
    scene = RobotScene(monitor)
    for logged in StreamLog(
        simulate(kind(), seconds), seconds, setup.config, setup.robot.layout
    ).frames():
        monitor.step(logged)
    items = scene.items("text")
    base = [item for item in items if item.group == "gaps"][-1]
    measured = np.append(monitor.buffers.readings, 0)[
        monitor.layout.vector("state", "base/position")
    ]
    assert (scene.frame, base.colour) == (frame, GREY)
    assert base.pose.position == pytest.approx(np.nan_to_num(measured), abs=0.01)
    assert (np.abs(measured) > 0.1).any() == (frame == "odom")
    robot, ghost = (
        np.array([i.pose.position for i in items if i.group == g]) for g in ("robot", "twin")
    )
    assert 0 < np.abs(robot - ghost).max() < 0.5
    assert np.linalg.norm(robot - base.pose.position, axis=1).max() < 3


def test_rviz_shows_the_markers_and_cannot_send_a_goal():
    manager = yaml.safe_load((ROOT / "views/gap_monitor.rviz").read_text())["Visualization Manager"]
    assert [display["Topic"]["Value"] for display in manager["Displays"] if "Topic" in display] == [
        "gap_monitor/markers"
    ]
    assert [tool["Class"] for tool in manager["Tools"]] == ["rviz_default_plugins/MoveCamera"]


def test_rqt_plots_numeric_fields_of_the_tick():
    manager = json.loads((ROOT / "views/gap_monitor.perspective").read_text())["groups"][
        "pluginmanager"
    ]
    running = ast.literal_eval(manager["keys"]["running-plugins"]["repr"])
    fields = (ROOT / "msg/GapTick.msg").read_text()
    for number in running["rqt_plot/Plot"]:
        keys = manager["groups"][f"plugin__rqt_plot__Plot__{number}"]["groups"]["plugin"]["keys"]
        for topic in ast.literal_eval(keys["topics"]["repr"]):
            name, index = re.fullmatch(r"/gap_monitor/tick/(\w+)(\[\d+\])?", topic).groups()
            assert re.search(rf"^float64{re.escape('[]' * bool(index))} {name}\b", fields, re.M)
