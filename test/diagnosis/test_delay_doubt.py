"""Delays that the stamps only suggest: two computers' clocks, and a controller's sampled state."""

from functools import cache

import mujoco
import numpy as np
import pytest

from rigs.leg import JOINTS, MODEL, POLICY, record
from rigs.messages import bag_of, header, message

JOINT_STATE = "sensor_msgs/JointState"


def on_two_computers(rig, *, state_ahead, command_ahead, delay):
    """The alerts on the leg, whose stamps are so many s ahead. ``delay`` is in rows of 10 ms."""
    messages = []
    for i, row in enumerate(record(3, delay=delay)):
        time, (position, velocity, _, target, goal) = row[0], row[1:].reshape(5, 2)
        state = {"header": header(time + state_ahead), "position": position, "velocity": velocity}
        messages.append(message("/joint_states", JOINT_STATE, time, name=JOINTS, **state))
        if i % 70 == 0:
            messages.append(message("/goal", JOINT_STATE, time, name=JOINTS, position=goal))
        if i % 2 == 0:
            stamp = {} if command_ahead is None else header(time + command_ahead)
            command = {"header": stamp, "name": JOINTS, "position": target}
            messages.append(message("/commands", JOINT_STATE, time, **command))
    rig.configure(command={"topic": "commands", "type": "JointState", "rate": 50}, policy=POLICY)
    return rig.replay(bag_of(rig.folder, messages))["alerts"]


@pytest.mark.parametrize(
    ("state_ahead", "command_ahead"),
    [(0.03, None), (0.08, 0.0), (-0.06, None), (0.0, -0.04), (0.0, 0.04)],
)
def test_clocks_under_a_tenth_of_a_second_apart_raise_nothing(rig, state_ahead, command_ahead):
    alerts = on_two_computers(rig, state_ahead=state_ahead, command_ahead=command_ahead, delay=0)
    assert alerts == []


@pytest.mark.parametrize(
    ("state_ahead", "command_ahead", "width"),
    [(0.05, None, 0.01), (0.05, 0.05, 0.01), (0.0, -0.02, 0.04), (-0.01, None, 0.02)],
)
def test_a_real_delay_is_named_with_what_the_clocks_leave_open(
    rig, state_ahead, command_ahead, width
):
    (alert,) = on_two_computers(rig, state_ahead=state_ahead, command_ahead=command_ahead, delay=3)
    assert alert["cause"] == "command_delay"
    assert alert["low"] <= 0.03 <= alert["high"] <= alert["low"] + width


def trajectory(time):
    return np.array([0.6 * np.sin(5 * time), 0.8 * np.sin(7 * time)])


@cache
def controller_states(delay, lead):
    """A controller that runs at 500 Hz, and reports at 50 Hz the target for ``lead`` s later."""
    model = mujoco.MjModel.from_xml_string(MODEL)
    data, messages = mujoco.MjData(model), []
    for i in range(1500):
        time = i / 500
        if i % 10 == 0:
            fields = {
                "header": header(time),
                "joint_names": JOINTS,
                "reference": {"positions": trajectory(time + lead)},
                "feedback": (data.qpos.copy(), data.qvel.copy()),
            }
            kind = "control_msgs/JointTrajectoryControllerState"
            messages.append(message("/controller_state", kind, time, **fields))
        data.ctrl[:] = trajectory(time - delay)
        mujoco.mj_step(model, data)
    return messages


def with_controller_state(rig, delay, lead=0.0):
    source = {"topic": "controller_state", "type": "JointTrajectoryControllerState"}
    rig.configure(state=source, command=source)
    return rig.replay(bag_of(rig.folder, controller_states(delay, lead)))["alerts"]


@pytest.mark.parametrize("lead", [0.0, 0.02])
def test_a_controllers_state_at_50_hz_raises_nothing(rig, lead):
    assert with_controller_state(rig, delay=0.0, lead=lead) == []


def test_a_real_delay_shows_through_a_controllers_state(rig):
    (alert,) = with_controller_state(rig, delay=0.04)
    assert alert["cause"] == "command_delay"
    assert 0.008 < alert["low"] <= 0.04 <= alert["high"]
