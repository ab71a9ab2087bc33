"""When the monitor cannot see, it says so: no crash, no green status, no false alert after."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from gap_monitor.checks.dynamics import fitting
from gap_monitor.checks.dynamics.calibrated_robot import UnitCalibration
from gap_monitor.cli.main import main
from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor import status
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_logs
from gap_monitor.signals.requests import Pause, Resume
from rigs.bags import leg_messages, write_bag
from rigs.leg import Rig, causes, column, record
from rigs.verdicts import frames_of, seconds_in, watch


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("rig")).baseline()


def health_states(rig, log, baseline=None, edit=lambda frame: None):
    """The states passed through, checking on every tick that only healthy is shown as OK."""
    setup = Setup.load(rig.config, (), baseline)
    monitor = offline_monitor(setup)
    intake = Intake(setup.config, setup.robot.layout)
    history = []
    for frame in open_logs([log], setup.config, monitor.layout)[0].frames():
        frame = edit(frame) or frame
        monitor.step(frame)
        statuses = status.statuses(monitor, intake, frame)
        assert (statuses["summary"].level == status.StatusLevel.OK) == (
            health_of(monitor) == "healthy"
        )
        if health_of(monitor) in ("waiting", "stale"):
            assert all(part.level != status.StatusLevel.OK for part in statuses.values())
        history.append(health_of(monitor))
    return [state for state, _ in groupby(history)]


def test_health_goes_from_waiting_through_learning_to_a_gap_and_back(rig):
    log = rig.log(record(9, push=(7, 7.3, 0.5)))
    assert health_states(rig, log) == ["waiting", "learning", "healthy", "gap", "healthy"]


@pytest.mark.slow
@pytest.mark.parametrize("topic", ["/joint_states", "/commands", "/"])
def test_silence_is_stale_and_the_return_is_quiet(rig, baseline, topic):
    messages = list(leg_messages(record(6)))
    start = messages[0].time
    received = [
        sent for sent in messages if not (topic in sent.topic and 2e9 < sent.time - start < 4e9)
    ]
    bag = write_bag(rig.folder / "bag", received)
    result = rig.replay(bag, baseline=baseline)
    assert causes(result) == ["sensor_stale"]
    for alert in result["alerts"]:
        assert (alert["kind"], alert["start"]) == ("data", pytest.approx(2.5, abs=0.1))
        assert alert["end"] == pytest.approx(4, abs=0.1)
    assert not any(episode["start"] < 3 < episode["end"] for episode in result["episodes"])
    history = health_states(rig, bag, baseline)
    assert "stale" in history
    assert history[-1] == "healthy"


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
    assert "learning" not in health_states(rig, rig.log(record(2)))


def test_a_lost_command_is_not_mistaken_for_a_change(rig, baseline):
    messages = list(leg_messages(record(5)))
    commands = [sent for sent in messages if sent.topic == "/commands"]
    lost = commands[35::35]
    received = [sent for sent in messages if sent not in lost]
    assert rig.replay(write_bag(rig.folder / "bag", received), baseline=baseline)["alerts"] == []


def test_shed_ticks_are_counted_and_shown(rig, baseline):
    def shed(frame):
        return replace(frame, shed=1e9 < frame.time < 1.2e9)

    history = health_states(rig, rig.log(record(3)), baseline, shed)
    assert history == ["waiting", "limited", "healthy", "overloaded", "healthy"]


@pytest.mark.slow
def test_a_second_command_publisher_is_a_gap_once_it_sends_or_stays(rig, baseline):
    def second_active_publisher(frame):
        frame.topics.publishers[1] = 2
        frame.topics.counts[1] *= 2

    def second_silent_publisher(frame):
        frame.topics.publishers[1] = 2

    assert (
        health_states(rig, rig.log(record(2)), baseline, second_silent_publisher)[-1] == "healthy"
    )
    assert health_states(rig, rig.log(record(2)), baseline, second_active_publisher)[-1] == "gap"
    assert health_states(rig, rig.log(record(27)), baseline, second_silent_publisher)[-1] == "gap"


def blind_spots(result):
    return {spot["what"]: spot for spot in result["blind_spots"] if spot["seconds"] > 1}


def test_the_states_cover_the_log_and_it_is_limited_while_the_detector_starts(rig, baseline):
    states = rig.replay(record(3), baseline=baseline)["states"]
    assert [span["state"] for span in states] == ["waiting", "limited", "healthy"]
    assert [span["start"] for span in states] == [0, *(span["end"] for span in states[:-1])]
    assert states[-1]["end"] == pytest.approx(3, abs=0.03)
    assert states[-1]["start"] < 0.5


@pytest.mark.parametrize("lacking", ["baseline", "log"])
def test_a_channel_that_the_baseline_or_the_robot_lacks_is_named(rig, baseline, lacking):
    def bag(name, rows, *, efforts):
        messages = leg_messages(rows, efforts=efforts)
        return write_bag(rig.folder / name, list(messages))

    if lacking == "baseline":
        baseline, healthy = rig.folder / "b.json", bag("a", record(8, seed=9), efforts=False)
        assert main(["baseline", str(rig.config), str(healthy), "-o", str(baseline)]) == 0
    result = rig.replay(bag("b", record(3), efforts=lacking == "baseline"), baseline=baseline)
    assert seconds_in(result, "healthy") == 0
    assert blind_spots(result)["hip/effort, knee/effort"]["smallest_fault"] == ""


@pytest.mark.slow
def test_in_motion_unlike_the_baselines_it_says_what_would_still_show(rig, undiagnosed):
    def gentle(action):
        return action / 10

    baseline = rig.baseline(record(30, seed=9, garble=gentle))
    result = rig.replay(record(6), baseline=baseline)
    assert seconds_in(result, "healthy") < 0.5
    size, _, joint = blind_spots(result)["the dynamics"]["smallest_fault"].partition(" N m at ")
    assert joint in ("hip", "knee")

    def push(model, data, time):
        data.qfrc_applied[("hip", "knee").index(joint)] = 3 * float(size) * (time > 3)

    assert causes(rig.replay(record(6, alter=push), baseline=baseline))[-1:] == ["unknown"]


@pytest.mark.slow
def test_a_twin_with_no_skill_at_all_is_limited_but_a_poor_one_is_not(
    rig, undiagnosed, monkeypatch
):
    def state_with(**actuators):
        return rig.configure(actuators=actuators).replay(record(8))["states"][-1]["state"]

    assert state_with(kp=5000, kd=1, effort_limit=200) == "healthy"  # Its gains are calibrated.
    monkeypatch.setattr(fitting, "calibrate", lambda *_: UnitCalibration())
    assert state_with(kp=5000, kd=1, effort_limit=200) == "limited"
    assert state_with(kp=[20, 14], kd=[1, 0.5]) == "healthy"


def test_a_mode_whose_checks_do_not_exist_is_not_healthy(rig, baseline):
    result = rig.configure(modes={"on": {"checks": ["policy"]}}).replay(
        record(2), baseline=baseline
    )
    assert [span["state"] for span in result["states"]] == ["limited"]


def test_a_pause_does_not_end_the_alert_on_a_topic_that_stays_silent(rig):
    messages = list(leg_messages(record(4)))
    heard = [m for m in messages if m.topic != "/commands" or m.time < messages[0].time + 1e9]
    frames = frames_of(rig.setup(), write_bag(rig.folder / "bag", heard))
    (alert,), _ = watch(rig.setup(), frames, {2: Pause(), 3: Resume()})
    assert (alert.cause, alert.end) == ("sensor_stale", None)
