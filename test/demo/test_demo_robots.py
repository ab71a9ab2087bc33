"""The stand-ins in virtual time, with a baseline from another run of the same unit."""

from functools import cache

import pytest

from gap_monitor.demo.robots import ROBOTS, robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log

SEED, FAULT_AT = 7, 2.5


def log_of(name, setup, cause, seconds, run=0):
    kind, _ = robot_named(name)
    stream = simulate(kind(kind.plan(cause, FAULT_AT), SEED, run), seconds)
    return StreamLog(stream, seconds, setup.config, setup.robot.layout)


@cache
def commissioned(name):
    setup = Setup.load(robot_named(name)[1])
    setup, alerts = learn_baseline(setup, [log_of(name, setup, "none", 20, run=1).frames()])
    assert alerts == []
    return setup


def each(cases):
    return [pytest.param(*case, marks=pytest.mark.xdist_group(case[0])) for case in cases]


@pytest.mark.parametrize("name", each((name,) for name in ROBOTS))
def test_a_healthy_unit_is_quiet(name):
    setup = commissioned(name)
    result = replay_log(setup, log_of(name, setup, "none", 7)).to_json()
    assert result["alerts"] == []
    assert result["episodes"][0]["shadow_error"] == ""


#: Each robot's default fault, and those that the two-joint test robot cannot have.
#: benchmarks/faults runs them all.
FAULTS = {
    "arm": ["payload", "backlash", "actuator_lag", "sensor_drift"],
    "quadruped": ["actuator_strength", "joint_order"],
    "drone": ["actuator_strength", "drag", "action_offset"],
    "forklift": ["command_delay", "actuator_strength", "localization"],
}


@pytest.mark.parametrize(
    ("name", "cause"), each((name, cause) for name, causes in FAULTS.items() for cause in causes)
)
def test_a_fault_raises_an_alert_within_two_seconds_and_is_named(name, cause):
    setup = commissioned(name)
    alerts = replay_log(setup, log_of(name, setup, cause, FAULT_AT + 3.6)).to_json()["alerts"]
    assert FAULT_AT <= alerts[0]["start"] < FAULT_AT + 2
    named = [[alert["cause"], *alert["rivals"]] for alert in alerts if alert["cause"] != "unknown"]
    assert {cause in own for own in named} == {True}
