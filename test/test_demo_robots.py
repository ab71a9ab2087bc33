"""The stand-ins in virtual time, with a baseline from another run of the same unit."""

from dataclasses import replace
from functools import cache

import pytest

from gap_monitor.demo.robots import ROBOTS, robot_named, simulate
from gap_monitor.logs.message_log import StreamLog
from gap_monitor.offline import learn_baseline, replay_log
from gap_monitor.setting_up import Setup

SEED, FAULT_AT = 7, 2.5


def log_of(name, setup, cause, seconds, run=0):
    kind, _ = robot_named(name)
    stream = simulate(kind(kind.plan(cause, FAULT_AT), SEED, run), seconds)
    return StreamLog(stream, seconds, setup.config, setup.robot.layout)


@cache
def commissioned(name):
    setup = Setup.load(robot_named(name)[1])
    healthy, alerts = learn_baseline(setup, [log_of(name, setup, "none", 20, run=1).frames()])
    assert alerts == []
    return replace(setup, healthy=healthy)


def each(cases):
    return [pytest.param(*case, marks=pytest.mark.xdist_group(case[0])) for case in cases]


@pytest.mark.parametrize(("name", "seconds"), each((name, 15) for name in ROBOTS))
def test_a_healthy_unit_is_quiet(name, seconds):
    setup = commissioned(name)
    result = replay_log(setup, log_of(name, setup, "none", seconds))
    assert result["alerts"] == []
    assert result["episodes"][0]["shadow_error"] == ""


@pytest.mark.parametrize(
    ("name", "cause"), each((name, cause) for name, kind in ROBOTS.items() for cause in kind.FAULTS)
)
def test_every_fault_raises_an_alert_within_two_seconds(name, cause):
    setup = commissioned(name)
    alerts = replay_log(setup, log_of(name, setup, cause, FAULT_AT + 2))["alerts"]
    assert alerts
    assert alerts[0]["start"] >= FAULT_AT


@pytest.mark.parametrize(
    ("name", "cause"),
    each([("quadruped", "action_scale"), ("quadruped", "joint_order"), ("drone", "action_offset")]),
)
def test_a_garbled_action_is_named(name, cause):
    setup = commissioned(name)
    alerts = replay_log(setup, log_of(name, setup, cause, FAULT_AT + 2))["alerts"]
    assert [alert["cause"] for alert in alerts if alert["kind"] == "standing"] == [cause]
