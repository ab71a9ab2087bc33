"""Dead readings and unanswered commands on the test leg: found at once, and never learned."""

import numpy as np
import pytest

from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.signals.requests import Acknowledge
from rigs.leg import MODEL, Rig, column, record
from rigs.verdicts import frames_of, states_between, watch

pytestmark = pytest.mark.usefixtures("undiagnosed")

STATE = [column(f"{kind}_{joint}") for kind in ("q", "v", "tau") for joint in ("hip", "knee")]
KNEE = [column("q_knee"), column("v_knee")]
COMMANDS = [column("u_hip"), column("u_knee")]


def white(rows):
    return np.random.default_rng(0).normal(0, 0.2, rows.shape)


def one_in_a_hundred(rows):
    return np.where(np.arange(len(rows))[:, None] % 100 == 50, -12.4, rows)


#: The columns that are spoilt, how, and the cause and place that must be named.
FAULTS = {
    "all frozen": (STATE, lambda rows: 0 * rows, "sensor_frozen", "joint_states"),
    "one frozen": (KNEE, lambda rows: 0 * rows, "sensor_frozen", "knee"),
    "no velocity": (KNEE[1:], lambda rows: 0 * rows, "sensor_frozen", "knee"),
    "noise": (STATE, white, "sensor_noise", "hip"),
    "only faint noise": (KNEE, lambda rows: white(rows) / 100, "unresponsive", "knee"),
    "glitches": (KNEE[:1], one_in_a_hundred, "sensor_glitch", "knee"),
    "reversed": (KNEE, lambda rows: -rows, "sensor_scale", "knee"),
    "wrong zero": (KNEE[:1], lambda rows: rows + 0.9, "sensor_bias", "knee"),
    "no commands": (COMMANDS, lambda rows: 0 * rows, "uncommanded", None),
}


def spoilt(name, seconds=7, start=0, end=None):
    rows, (columns, edit, *_) = record(seconds), FAULTS[name]
    span = slice(100 * start, end and 100 * end)
    rows[span, columns] = edit(rows[span][:, columns])
    return rows


def with_ranges(rig):
    (rig.folder / "leg.xml").write_text(
        MODEL.replace("<joint axis", '<joint range="-170 170" axis')
    )
    return rig


@pytest.fixture
def rig(rig):
    return with_ranges(rig)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return with_ranges(Rig(tmp_path_factory.mktemp("rig"))).baseline()


@pytest.mark.parametrize("name", FAULTS)
def test_it_is_one_error_with_its_cause_and_nothing_is_learned(rig, name):
    result = rig.configure(detector={"learning_time": 3}).replay(spoilt(name))
    (alert,) = result["alerts"]
    *_, cause, where = FAULTS[name]
    assert (alert["cause"], alert["level"], alert["end"]) == (cause, "error", None)
    assert where in (None, alert["where"])
    assert alert["start"] < 3
    assert "healthy" not in {span["state"] for span in result["states"]}
    assert result["not_testable"][0]["cause"] == "unknown"  # There is still no baseline.


def test_the_sign_and_the_offset_are_measured(rig):
    (mirrored,), (shifted,) = (rig.replay(spoilt(n))["alerts"] for n in ("reversed", "wrong zero"))
    assert mirrored["estimate"] == pytest.approx(-1, abs=0.2)
    assert (shifted["estimate"], shifted["unit"]) == (pytest.approx(0.9, abs=0.1), "rad")


@pytest.mark.parametrize("name", FAULTS)
def test_with_a_baseline_it_is_not_healthy_even_once_acknowledged(rig, baseline, name):
    setup = rig.setup().with_baseline(baseline)
    frames = frames_of(setup, rig.log(spoilt(name, start=1)))
    _, states = watch(setup, frames, {4: Acknowledge(), 5: Acknowledge()})
    assert states_between(states, 0.5, 1) == {"healthy"}
    assert "healthy" not in states_between(states, 2)


@pytest.mark.parametrize("name", FAULTS)
def test_baseline_refuses_the_log_and_check_fails(rig, tool, name):
    log, cause = rig.log(spoilt(name, seconds=4)), FAULTS[name][2]
    code, text = tool("baseline", rig.config, log, "-o", "baseline.json")
    assert (code, cause in text, (rig.folder / "baseline.json").exists()) == (2, True, False)
    assert tool("check", rig.config, log)[0] == 1


@pytest.mark.parametrize("name", ["all frozen", "noise", "wrong zero", "no commands"])
def test_the_alert_ends_once_the_robot_is_seen_to_work_and_leaves_no_other(rig, baseline, name):
    result = rig.replay(spoilt(name, seconds=14, start=1, end=5), baseline=baseline)
    assert FAULTS[name][2] in [alert["cause"] for alert in result["alerts"]]
    assert all(alert["start"] < 5.1 < (alert["end"] or 0) for alert in result["alerts"])
    assert result["states"][-1]["state"] == "healthy"


def test_a_baseline_that_was_fitted_just_before_the_fault_was_found_is_fitted_again(rig):
    setup = rig.configure(detector={"learning_time": 7}).setup()
    monitor = offline_monitor(setup)
    seconds = []
    for frame in frames_of(setup, rig.log(spoilt("no commands", seconds=10, start=7))):
        monitor.step(frame)
        if baseline := monitor.check(DynamicsCheck).baseline:
            seconds.append(baseline.seconds)
    assert seconds[-1] < 6.5 < seconds[0]


@pytest.mark.parametrize("step", [0.0, 0.0015])
def test_a_joint_at_rest_is_no_fault_whether_it_reads_noise_or_one_value(rig, step):
    rows = record(6, still=True)
    if step:  # A coarse encoder, and a command that dithers within the joint's friction.
        rows[:, STATE[:4]] = (rows[:, STATE[:4]] / step).round() * step
        rows[300:, STATE[:4]] = [*rows[300, STATE[:2]], 0, 0]
        rows[300:, COMMANDS] += 0.03 * np.sin(rows[300::2, :1].repeat(2, axis=0) * 3)
    assert rig.replay(rows)["alerts"] == []


def test_a_servo_that_follows_its_target_past_the_models_range_answers(rig):
    rows = record(6)
    upper = np.degrees(rows[:, KNEE[0]].max() - 0.6)
    knee = '<joint name="knee"'
    assert knee in MODEL
    (rig.folder / "leg.xml").write_text(MODEL.replace(knee, f'{knee} range="-170 {upper}"'))
    assert "unresponsive" not in [alert["cause"] for alert in rig.replay(rows)["alerts"]]


def test_a_servo_that_is_half_a_second_late_still_answers(rig):
    alerts = rig.replay(record(12, delay=50))["alerts"]
    assert [alert["cause"] for alert in alerts if alert["level"] == "error"] == []


@pytest.mark.parametrize(("name", "grippers"), [("knee", ["knee"]), ("left_finger", [])])
def test_a_gripper_may_be_held_off_its_target(rig, name, grippers):
    model = rig.folder / "leg.xml"
    model.write_text(model.read_text().replace("knee", name))
    log = rig.log(spoilt("one frozen", seconds=4))
    log.write_text(log.read_text().replace("knee", name))
    assert rig.configure(grippers=grippers).replay(log)["alerts"] == []


def followed_late(seconds, scale=1.0):
    """The leg's log, with each command logged that much too early, and divided by ``scale``."""
    rows, ahead = record(14), round(100 * seconds)
    targets = rows[ahead:, [column("q_hip"), column("q_knee")]]
    rows = rows[:-ahead]
    rows[:, COMMANDS] = targets[::2].repeat(2, axis=0) / scale  # The controller runs at 50 Hz.
    return rows


@pytest.mark.parametrize("seconds", [1.2, 2.5])
def test_joints_that_follow_seconds_late_are_named_so(rig, seconds):
    lasting = [a for a in rig.replay(followed_late(seconds))["alerts"] if a["end"] is None]
    assert [alert["cause"] for alert in lasting] == ["command_delay"]
    assert lasting[0]["estimate"] == pytest.approx(seconds, abs=0.1)


def test_a_wrong_unit_is_measured_through_such_a_delay(rig):
    (alert,) = rig.replay(followed_late(1.4, scale=57.3))["alerts"]
    assert (alert["cause"], alert["estimate"]) == ("sensor_scale", pytest.approx(57.3, rel=0.05))
    assert "1.4 s late" in alert["message"]


def test_a_periodic_motion_is_not_taken_for_a_period_late(rig):
    rows = record(12)
    phases = 2 * np.pi * np.arange(len(rows))[:, None] / 150 + [0, 1]
    rows[:, COMMANDS] = 0.3 * np.sin(phases)
    rows[:, STATE[:2]] = 0.3 * np.sin(phases - 0.2)
    rows[:, STATE[2:4]] = 0.3 * np.cos(phases - 0.2) * 2 * np.pi / 1.5
    assert "command_delay" not in [alert["cause"] for alert in rig.replay(rows)["alerts"]]
