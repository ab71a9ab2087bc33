"""Falls, dead readings and unanswered commands of robots with a moving base."""

from functools import cache

import numpy as np
import pytest

from gap_monitor.checks.dynamics.calibrated_twin import CalibratedTwin
from gap_monitor.demo.robots import robot_named
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_log
from gap_monitor.signals.requests import OpenAlert, RestoreAlerts
from gap_monitor.tools.replay.baseline import learn_baseline
from rigs.messages import bag_of
from rigs.stand_ins import simulated_log
from rigs.vehicles import base_odometry, drive_rig, twist
from rigs.verdicts import (
    edited,
    frozen,
    noise,
    shifted_quaternion,
    states_between,
    watch,
    zero,
)

pytestmark = pytest.mark.usefixtures("undiagnosed")


@cache
def healthy(name, *overrides):
    """The setup and 6 s of frames of a demo robot. The quadruped stands up for its first 0.8 s."""
    plant_type, config = robot_named(name)
    setup = Setup.load(config, ["policy=null", *overrides])
    return setup, list(simulated_log(setup, plant_type(plant_type.plan("none", 0)), 6).frames())


def errors_of(setup, frames):
    return [alert for alert in watch(setup, frames)[0] if alert.level == "error"]


def on_its_side(setup, frames, start, end=np.inf):
    return edited(setup, frames, "state", "orientation_x", lambda roll: roll + 1.5, start, end)


def test_a_robot_on_its_side_is_one_fall_until_it_is_up_again():
    setup, frames = healthy("quadruped")
    alerts, states = watch(setup, on_its_side(setup, frames, 2, 4))
    (fall,) = [alert for alert in alerts if alert.cause == "fall"]
    assert (fall.level, fall.label, fall.where) == ("error", "contact", "base")
    assert 2 < fall.start < 2.5
    assert 4 < fall.end < 5.5
    assert states_between(states, 2.5, 4) == {"gap"}


@pytest.mark.slow
def test_the_detectors_twin_rests_while_the_robot_is_down_and_judges_again_after(monkeypatch):
    setup, frames = healthy("quadruped")
    setup, stepped, step = learn_baseline(setup, [frames])[0], [], CalibratedTwin.step

    def noted_step(twin, frame, nominal):
        stepped.append(frame.time / 1e9)
        return step(twin, frame, nominal)

    monkeypatch.setattr(CalibratedTwin, "step", noted_step)
    alerts, _ = watch(setup, on_its_side(setup, frames, 2, 3.5))
    (fall,) = [alert for alert in alerts if alert.cause == "fall"]
    assert not [time for time in stepped if fall.start < time <= fall.end]
    assert max(stepped) > fall.end


def test_legs_that_give_way_are_a_fall_but_lying_down_on_command_is_none():
    setup, frames = healthy("quadruped")

    def folded(rows):
        share = np.minimum(np.arange(len(rows)) / 10, 0.99)[:, None]
        return rows + share * ([0, 1.45, -2.9] * 4 - rows)

    sunk = edited(setup, frames, "state", "/position", folded, 2)
    sunk = edited(setup, sunk, "state", "/velocity", lambda rows: rows * 0.01, 2)
    (fall,) = errors_of(setup, sunk)
    assert (fall.cause, fall.end, "sunk" in fall.message) == ("fall", None, True)
    assert fall.start < 3
    assert errors_of(setup, edited(setup, sunk, "command", "/position", folded, 2)) == []


def test_a_robot_may_lie_on_its_side_when_it_starts_to_get_up_but_not_fall_back():
    setup, frames = healthy("quadruped", "modes={standing_up: null}")

    def falls(start, end):
        alerts, states = watch(setup, on_its_side(setup, frames, start, end))
        assert "healthy" not in states_between(states)
        return [alert.cause for alert in alerts].count("fall")

    assert (falls(0, 3), falls(2, 9)) == (0, 1)


def test_the_configs_rule_for_a_fall_replaces_the_tilt():
    setup, frames = healthy("quadruped", "episodes.fall=base/orientation_x < -1")
    upside = edited(setup, frames, "state", "orientation_x", lambda roll: roll - 1.5, 4)
    alerts, _ = watch(setup, on_its_side(setup, upside, 1, 3))
    assert [round(alert.start) for alert in alerts if alert.cause == "fall"] == [4]


@pytest.mark.slow
def test_without_an_orientation_the_monitor_says_that_it_cannot_see_a_fall():
    setup, frames = healthy("quadruped", "detector.learning_time=3")
    blind = edited(setup, frames, "state", "base/", lambda rows: rows * np.nan)
    (_, states), (_, blind_states) = watch(setup, frames), watch(setup, blind)
    healthy_from = min(time for time, state in states.items() if state == "healthy")
    assert states_between(blind_states, healthy_from) == {"limited"}
    assert "healthy" not in states_between(blind_states)


@pytest.mark.parametrize(
    ("name", "group", "text", "edit", "cause"),
    [
        ("quadruped", "state", "base/", frozen, "sensor_frozen"),
        ("quadruped", "command", "/position", frozen, "uncommanded"),
        ("drone", "state", "base/", frozen, "sensor_frozen"),
        ("drone", "state", "base/", noise, "sensor_noise"),
        ("drone", "command", "throttle", zero, "uncommanded"),
        ("drone", "state", "orientation", shifted_quaternion(-1), "sensor_frame"),
    ],
)
def test_dead_signals_are_an_error_to_the_end(name, group, text, edit, cause):
    setup, frames = healthy(name)
    errors = errors_of(setup, edited(setup, frames, group, text, edit))
    assert (cause, None) in [(alert.cause, alert.end) for alert in errors]
    assert errors_of(setup, frames) == []


def drive(rig, told, done):
    """The alerts of a base that is ``told`` a speed in m/s by time, and has ``done`` another."""
    commands = [twist(i / 10, told(i / 10), 0) for i in range(90)]
    odometry = base_odometry(lambda time: (done(time) + 1e-4 * np.sin(99 * time), 0), 9)
    result = drive_rig(rig, type="differential").replay(bag_of(rig.folder, commands + odometry))
    return [(alert["cause"], alert["end"]) for alert in result["alerts"]]


def test_a_base_that_stands_while_told_to_drive_stays_unresponsive_when_told_to_stop(rig):
    assert drive(rig, lambda t: 0.5 * (t < 4), lambda t: 0) == [("unresponsive", None)]


@pytest.mark.parametrize("yaw_rate", [0.0, 0.8])
def test_an_unresponsive_base_of_the_last_run_must_drive_and_turn_again(rig, yaw_rate):
    commands = [twist(i / 10, 0.5, yaw_rate) for i in range(90)]
    odometry = base_odometry(lambda time: np.add([0.5, yaw_rate], 1e-4 * np.sin(99 * time)), 9)
    setup = drive_rig(rig, type="differential").setup()
    log = open_log(bag_of(rig.folder, commands + odometry), setup.config, setup.robot.layout)
    stored = OpenAlert(1, "unresponsive", "unresponsive", "base", "", None, "", False, False)
    (alert,), _ = watch(setup, log.frames(), {0: RestoreAlerts((stored,))})
    assert (alert.end is not None) == bool(yaw_rate)


def test_a_base_that_drives_while_told_to_stand_is_uncommanded(rig):
    assert drive(rig, lambda t: 0, lambda t: 0.5) == [("uncommanded", None)]


def test_a_base_that_is_late_slow_to_speed_up_and_limited_still_answers(rig):
    def sluggish(time):
        return np.clip(min(0.1 * (time - 1.4), 0.3 - 0.1 * (time - 5.4)), 0, 0.3)

    assert drive(rig, lambda t: 1.0 * (1 < t < 5), sluggish) == []
