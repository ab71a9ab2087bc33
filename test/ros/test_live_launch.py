"""The launch files under ``ros2 launch``."""

import os
import shutil
import signal

import pytest

from gap_monitor.ros import environment
from rigs.leg import record, records_in

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)


from rigs.live import (
    finds_fault_or_is_overloaded,
    patient,
    verdicts,
)

pytestmark = pytest.mark.live
needs_launch = pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 launch is not installed")


def press_ctrl_c(graph, process):
    os.killpg(process.pid, signal.SIGINT)
    graph.finish(process)
    assert "process has died" not in graph.output


@needs_launch
def test_the_monitor_launch_file_alerts_records_and_stops_cleanly(rig, graph):
    patient(rig)
    launch = graph.start(
        *("ros2", "launch", "gap_monitor", "monitor.launch.py", f"config:={rig.config}"),
        *(f"namespace:={graph.namespace}", f"baseline:={rig.baseline()}", f"out:={rig.folder}/out"),
    )
    graph.tool("play", rig.config, rig.log(record(20, push=(1, 1.5, 1.0))))
    graph.until(lambda: graph.listener.tick.time > 3)
    press_ctrl_c(graph, launch)
    assert verdicts(graph.alerts)[0]["kind"] == "change"
    assert graph.records == records_in(rig.folder / "out")
    # A node that is short of time ends its episode there and then, and says so.
    assert graph.records[-1]["ended_by"] == "stop" or verdicts(graph.alerts) != graph.alerts


@needs_launch
def test_the_demo_launch_file_detects_its_fault_and_stops_cleanly(graph, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    launch = graph.start(
        *("ros2", "launch", "gap_monitor", "demo.launch.py", f"namespace:={graph.namespace}"),
        f"domain_id:={os.environ['ROS_DOMAIN_ID']}",
    )
    graph.until(lambda: graph.listener.tick.time > 37 and graph.state in ("gap", "overloaded"))
    press_ctrl_c(graph, launch)
    assert finds_fault_or_is_overloaded(graph.alerts, 35)
    assert "joining the state topics with message_filters" in graph.output
    assert not any("Node starting up" in status.message for status in graph.statuses)
    assert records_in(next(tmp_path.glob("gap_monitor/demo_arm*"))) == graph.records
