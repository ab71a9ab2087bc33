"""The stand-ins in virtual time, with a baseline from another run of the same robot."""

from functools import cache

import pytest

from gap_monitor.demo.robots import ROBOTS, robot_named, simulate
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log

pytestmark = pytest.mark.slow
SEED = 7
FAULT_START = 2.5  # s


def log_of(name, setup, cause, seconds, run=0):
    plant_type = robot_named(name).plant_type
    plant = plant_type(plant_type.plan(cause, FAULT_START), SEED, run)
    return StreamLog(simulate(plant, seconds), seconds, setup.config, setup.robot.layout)


@cache
def setup_with_baseline(name):
    setup = Setup.load(robot_named(name).config)
    setup, alerts = learn_baseline(setup, [log_of(name, setup, "none", 20, run=1).frames()])
    assert alerts == []
    return setup


def case(name, *values, marks=()):
    """A robot's cases run in one process, so that its baseline is learned once."""
    return pytest.param(name, *values, marks=[pytest.mark.xdist_group(name), *marks])


@pytest.mark.parametrize("name", [case(name) for name in ROBOTS])
def test_a_healthy_unit_is_quiet(name):
    setup = setup_with_baseline(name)
    result = replay_log(setup, log_of(name, setup, "none", 7)).to_json()
    assert result["alerts"] == []
    assert result["episodes"][0]["shadow_error"] == ""


@cache
def alerts_after(name, cause):
    setup = setup_with_baseline(name)
    return replay_log(setup, log_of(name, setup, cause, FAULT_START + 4)).to_json()["alerts"]


#: Each robot's default fault, and those that the two-joint test robot cannot have.
#: benchmarks/faults runs them all.
FAULTS = [
    ("arm", "payload"),
    ("arm", "backlash"),
    ("arm", "actuator_lag"),
    ("arm", "sensor_drift"),
    ("quadruped", "actuator_strength"),
    ("quadruped", "joint_order"),
    ("drone", "actuator_strength"),
    ("drone", "drag"),
    ("drone", "action_offset"),
    ("forklift", "command_delay"),
    ("forklift", "actuator_strength"),
    ("forklift", "localization"),
]
MISNAMED = {
    ("forklift", "actuator_strength"): [
        pytest.mark.xfail(strict=True, reason="the run ends before the cause has earned its name")
    ],
}


@pytest.mark.parametrize(("name", "cause"), [case(*fault) for fault in FAULTS])
def test_a_fault_raises_an_alert_within_two_seconds(name, cause):
    assert FAULT_START <= alerts_after(name, cause)[0]["start"] < FAULT_START + 2


@pytest.mark.parametrize(
    ("name", "cause"), [case(*fault, marks=MISNAMED.get(fault, ())) for fault in FAULTS]
)
def test_a_fault_is_named_as_the_cause(name, cause):
    assert {alert["cause"] for alert in alerts_after(name, cause)} - {"unknown"} == {cause}


@pytest.mark.xdist_group("picker")
def test_the_camera_policy_picks_the_part_up_on_the_robot_and_in_the_twin():
    setup = setup_with_baseline("picker")
    (episode,) = replay_log(setup, log_of("picker", setup, "none", 4)).to_json()["episodes"]
    assert (episode["metrics"]["success"]["real"], episode["metrics"]["success"]["sim"]) == (1, 1)
    assert not episode["notes"]


@pytest.mark.xdist_group("picker")
@pytest.mark.parametrize("fault", ["moved_camera", "dim_light"])
def test_a_change_of_what_the_picker_sees_is_its_first_alert(fault):
    first, *others = alerts_after("picker", fault)
    assert first["cause"] == "image_shift"
    assert "sensor_delay" not in [alert["cause"] for alert in others]


@pytest.mark.xdist_group("picker")
def test_a_moved_camera_matters_although_the_policy_looks_only_while_it_aims():
    assert alerts_after("picker", "moved_camera")[0]["level"] == "warn"
