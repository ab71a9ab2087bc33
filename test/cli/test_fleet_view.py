"""What ``watch`` shows of a monitor that is limited, that has lost its robot, or that is gone."""

import json
import time

import pytest
from pydantic import TypeAdapter

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from gap_monitor.alerts.alert import Alert
from gap_monitor.cli.fleet_view import FleetView
from gap_monitor.msg import GapTick
from gap_monitor.ros.watched import TaskStatus, WatchedMonitor
from rigs.leg import ROOT

FIGURES = ("residual", "rms", "hold_rms", "scores")


@pytest.fixture
def watch(capsys, monkeypatch):
    """Shows one monitor, ``seconds`` later. It has sent ``summary`` just then, if one is given."""
    clock = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    tick = GapTick(ticks=7, score=0.375, channels=["knee/velocity"], units=["rad/s"])
    for name in FIGURES:
        setattr(tick, name, [0.625])
    view, monitor = FleetView(print_changes=False), WatchedMonitor()

    def show(summary="", seconds=0.0):
        clock[0] += seconds
        if summary:
            values = {"state": summary.partition(":")[0], "run_id": "run"}
            monitor.on_status("summary", TaskStatus(1, summary, values))
        view.show({"/arm": monitor}, {"/arm": tick}, is_last=True)
        return capsys.readouterr().out

    show.monitor, show.tick = monitor, tick
    return show


def test_limited_is_a_warning_with_its_reason_and_current_figures(watch, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    shown = watch("limited: the policy is not judged, so no gap would show")
    assert "\x1b[1;33mlimited" in shown
    assert all(text in shown for text in ("the policy is not judged", "0.375", "0.625"))


@pytest.mark.parametrize(
    ("summary", "seconds"), [("stale: no state", 0), ("gap: a push", 4), ("paused: off", 4)]
)
def test_a_silent_robots_last_figures_are_not_shown(watch, summary, seconds):
    assert "0.625" in watch("healthy: all is well")
    shown = watch(summary, seconds)
    assert "0.375" not in shown
    assert "0.625" not in shown
    watch.tick.ticks += 1
    assert "0.625" in watch("healthy: all is well")


def test_a_silent_monitor_is_not_healthy_and_keeps_its_alerts(watch):
    watch("healthy: all is well")
    shown = watch(seconds=4)
    assert "silent" in shown
    assert not any(text in shown for text in ("healthy", "0.375", "0.625", "No open alerts\n"))
    expected = json.loads((ROOT / "test/fixtures/mid_run/expected_1.json").read_text())
    watch.monitor.history["run", 2] = TypeAdapter(Alert).validate_python(expected["alerts"][1])
    assert "when last heard: alert 2" in watch()


def test_json_has_a_line_with_each_monitors_state_and_only_current_figures(watch, capsys):
    def shown():
        view = FleetView(print_changes=False, as_json=True)
        view.show({"/arm": watch.monitor}, {"/arm": watch.tick}, is_last=True)
        (entry,) = json.loads(capsys.readouterr().out)["monitors"]
        return entry["namespace"], entry["state"], entry["score"], entry["alerts"]

    watch("healthy: all is well")
    assert shown() == ("/arm", "healthy", 0.375, [])
    watch(seconds=9)
    assert shown() == ("/arm", "silent", None, [])
