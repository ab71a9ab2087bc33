"""Falls, dead readings and second faults, on real recordings and on a second physics engine."""

from functools import cache

import pytest

from gap_monitor import replay
from gap_monitor.cli.main import main
from gap_monitor.diagnosis import jobs
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.requests import Acknowledge
from gap_monitor.tools.replay.baseline import learn_baseline
from rigs.field import DATA, config_of
from rigs.verdicts import (
    edited,
    frames_of,
    frozen,
    noise,
    seconds_in,
    shifted_quaternion,
    states_between,
    watch,
    zero,
)

RUNS = {
    "go1": (DATA / "go1_walking/config.yaml", DATA / "go1_walking/walk.csv"),
    "crazyflie": (
        config_of("crazyflie_nanobench"),
        DATA / "crazyflie_nanobench/B2_circle_slow_rep1.csv",
    ),
}


@cache
def healthy_run(name):
    """The setup without a baseline and with the run's own, and the run's frames."""
    config, log = RUNS[name]
    setup = Setup.load(config)
    frames = frames_of(setup, log)
    return setup, learn_baseline(setup, [frames])[0], frames


def planted(name, *values):
    return pytest.param(name, *values, marks=pytest.mark.xdist_group(name))


@pytest.mark.parametrize(
    ("name", "group", "text", "edit"),
    [
        planted("go1", "state", "_joint", frozen),
        planted("go1", "state", "_joint", noise),
        planted("go1", "command", "_joint", zero),
        planted("crazyflie", "state", "base/", frozen),
        planted("crazyflie", "state", "base/", noise),
        planted("crazyflie", "command", "throttle", zero),
    ],
)
def test_dead_signals_raise_an_error_and_are_never_healthy(
    data, undiagnosed, name, group, text, edit
):
    *setups, frames = healthy_run(name)
    for setup in setups:
        alerts, states = watch(setup, edited(setup, frames, group, text, edit))
        assert any(alert.level == "error" for alert in alerts)
        assert "healthy" not in states_between(states)


@pytest.mark.xdist_group("crazyflie")
@pytest.mark.parametrize("shift", [1, -1])
def test_a_quaternion_in_the_wrong_order_is_named_and_doubted_from_the_first_turn(
    data, undiagnosed, shift
):
    _, setup, frames = healthy_run("crazyflie")
    alerts, states = watch(
        setup, edited(setup, frames, "state", "orientation", shifted_quaternion(shift))
    )
    assert ("sensor_frame", "error") in [(alert.cause, alert.level) for alert in alerts]
    take_off = min(time for time, state in states.items() if state != "paused")
    assert "healthy" not in states_between(states, take_off + 1)


@pytest.mark.xdist_group("go1")
def test_a_real_go1_with_a_baseline_is_healthy_for_27_of_its_30_seconds(data, undiagnosed):
    _, setup, frames = healthy_run("go1")
    alerts, states = watch(setup, frames)
    assert alerts == []
    assert list(states.values()).count("healthy") >= 27 / 30 * len(states)


@pytest.mark.parametrize(("log", "falls_at"), [("ice", 38.6), ("fallen_from_boot", 7.0)])
def test_a_fall_is_one_error_within_a_second(data, undiagnosed, log, falls_at):
    folder = data / "go1_second_engine"
    result = replay(folder / "config.yaml", folder / f"{log}.mcap")
    (fall,) = [alert for alert in result["alerts"] if alert["level"] == "error"]
    assert (fall["cause"], fall["end"]) == ("fall", None)
    assert falls_at - 0.5 < fall["start"] < falls_at + 1
    assert all(span["end"] < falls_at for span in result["states"] if span["state"] == "healthy")


def payload_then_knee(data, seconds, requests):
    """The two alerts of the log's first seconds. The knee fails at 48 s."""
    folder = data / "go1_second_engine"
    setup = Setup.load(folder / "config.yaml", ["policy=null"])
    frames = frames_of(setup, folder / "payload_then_knee.mcap")
    first, knee = watch(setup, frames[: seconds * 50], requests)[0]
    assert (first.acknowledged, first.end) == (bool(requests), None)
    assert (knee.where, knee.acknowledged, knee.end) == ("RL_calf_joint", False, None)
    return first, knee


def test_a_dead_knee_after_an_acknowledged_payload_is_a_second_alert(data, monkeypatch):
    monkeypatch.setattr(jobs, "find_standing_gaps", lambda *_: [])
    payload, knee = payload_then_knee(data, 51, {40: Acknowledge()})
    assert payload.cause == "payload"
    assert 48 < knee.start < 50


def test_so_it_is_with_no_acknowledgement_and_no_diagnosis(data, undiagnosed):
    _, knee = payload_then_knee(data, 60, {})
    assert (knee.cause, knee.start > 48) == ("unresponsive", True)


@pytest.mark.parametrize("log", ["collapse_1", "collapse_2", "collapse_3", "trot"])
def test_a_go2_that_sinks_has_fallen_and_one_that_trots_has_not(data, undiagnosed, log):
    result = replay(data / "go2_collapse/config.yaml", data / f"go2_collapse/{log}.csv")
    assert [alert["cause"] for alert in result["alerts"]] == ([] if log == "trot" else ["fall"])


def test_a_go2_with_no_imu_says_what_it_cannot_judge(data, undiagnosed):
    result = replay(data / "go2_collapse/no_imu.yaml", data / "go2_collapse/no_imu.csv")
    assert seconds_in(result, "healthy") == 0 < seconds_in(result, "limited")
    assert "a fall" in [spot["what"] for spot in result["blind_spots"]]
    assert "fall" in [entry["cause"] for entry in result["not_testable"]]


def test_a_panda_at_rest_passes_check(data):
    logs = sorted((data / "panda_touch/at_rest").glob("*.csv"))
    codes = [main(["check", str(data / "panda_touch/config.yaml"), str(log)]) for log in logs]
    assert codes == [0] * 8
