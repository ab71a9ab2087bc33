"""When the monitor cannot see, it says so: no crash, no green status, no false alert after."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor import status
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from rigs.bags import leg_messages, write_bag
from rigs.leg import Rig, causes, column, record


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("rig")).baseline()


def states(rig, log, baseline=None, edit=lambda frame: None):
    """The states passed through, checking on every tick that only healthy is shown as OK."""
    setup = Setup.load(rig.config, (), baseline)
    monitor, intake, seen = offline_monitor(setup), Intake(setup.config, setup.robot.layout), []
    for frame in open_logs([log], setup.config, monitor.layout)[0].frames():
        frame = edit(frame) or frame
        monitor.step(frame)
        found = status.statuses(monitor, intake, frame)
        assert (found["summary"].level == status.StatusLevel.OK) == (
            health_of(monitor) == "healthy"
        )
        if health_of(monitor) in ("waiting", "stale"):
            assert all(part.level != status.StatusLevel.OK for part in found.values())
        seen.append(health_of(monitor))
    return [state for state, _ in groupby(seen)]


def test_from_waiting_through_learning_to_a_gap(rig):
    log = rig.log(record(9, push=(7, 7.3, 0.5)))
    assert states(rig, log) == ["waiting", "learning", "healthy", "gap", "healthy"]


@pytest.mark.parametrize("topic", ["/joint_states", "/commands", "/"])
def test_silence_is_stale_and_the_return_is_quiet(rig, baseline, topic):
    first = next(leg_messages(record(6)))[2]
    kept = [m for m in leg_messages(record(6)) if not (topic in m[0] and 2e9 < m[2] - first < 4e9)]
    bag = write_bag(rig.folder / "bag", kept)
    result = rig.replay(bag, baseline=baseline)
    assert causes(result) == ["sensor_stale"]
    for alert in result["alerts"]:
        assert (alert["kind"], alert["start"]) == ("data", pytest.approx(2.5, abs=0.1))
        assert alert["end"] == pytest.approx(4, abs=0.1)
    assert not any(episode["start"] < 3 < episode["end"] for episode in result["episodes"])
    passed = states(rig, bag, baseline)
    assert "stale" in passed
    assert passed[-1] == "healthy"


@pytest.mark.parametrize("name", ["q_hip", "v_knee", "tau_hip", "u_knee", "goal_hip"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_a_bad_value_is_a_data_alert(rig, baseline, name, value):
    rows = record(3)
    rows[100:120, column(name)] = value
    result = rig.replay(rows, baseline=baseline)
    (alert,) = result["alerts"]
    assert (alert["kind"], alert["start"]) == ("data", pytest.approx(1, abs=0.03))
    assert alert["end"] < 2
    assert np.isfinite([channel["rms"] for channel in result["channels"].values()]).all()


def test_a_diverging_twin_is_a_data_alert(rig, baseline, monkeypatch):
    monkeypatch.chdir(rig.folder)
    rows = record(8)
    rows[100:120, column("v_knee")] = 1e8
    result = rig.replay(rows, baseline=baseline)
    alert = next(alert for alert in result["alerts"] if alert["cause"] == "twin_diverged")
    assert (alert["kind"], alert["start"]) == ("data", pytest.approx(1, abs=0.1))
    assert alert["end"] is not None
    assert not (rig.folder / "MUJOCO_LOG.TXT").exists()
    rig.configure(actuators={"kp": 1e13})
    assert "learning" not in states(rig, rig.log(record(2)))


def test_a_lost_command_is_not_mistaken_for_a_change(rig, baseline):
    messages = list(leg_messages(record(5)))
    commands = [m for m in messages if m[0] == "/commands"]
    kept = [m for m in messages if m not in commands[35::35]]
    assert rig.replay(write_bag(rig.folder / "bag", kept), baseline=baseline)["alerts"] == []


def test_shed_ticks_are_counted_and_shown(rig, baseline):
    def shed(frame):
        return replace(frame, shed=1e9 < frame.time < 1.2e9)

    passed = states(rig, rig.log(record(3)), baseline, shed)
    assert passed == ["waiting", "healthy", "overloaded", "healthy"]


def test_a_second_commander(rig, baseline):
    def two(frame):
        frame.topics.publishers[1] = 2
        frame.topics.counts[1] *= 2

    def ghost(frame):
        frame.topics.publishers[1] = 2

    assert states(rig, rig.log(record(2)), baseline, ghost)[-1] == "healthy"
    assert states(rig, rig.log(record(2)), baseline, two)[-1] == "gap"
    assert states(rig, rig.log(record(27)), baseline, ghost)[-1] == "gap"
