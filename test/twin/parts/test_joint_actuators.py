"""The ways in which joints are commanded."""

import mujoco
import numpy as np
import pytest

from rigs.leg import MODEL, assert_exact, worst_ratio
from rigs.reference_leg import servo_torque, simulated_log


def speed_limited_torque(command, q, v, _data):
    torque = servo_torque(command, q, v, None)
    limit = 2 * np.clip((4 - v * np.sign(torque)) / 3, 0, 1)
    return np.clip(torque, -limit, limit)


def gravity(data):
    at_rest = mujoco.MjData(data.model)
    at_rest.qpos[:] = data.qpos
    mujoco.mj_forward(data.model, at_rest)
    return at_rest.qfrc_bias


ACTUATION = {
    "velocity": ({"mode": "velocity", "kd": 2}, lambda u, q, v, _: 2 * (u - v)),
    "torque": ({"mode": "torque"}, lambda u, *_: u),
    "torque without gravity": (
        {"mode": "torque", "gravity_compensation": True},
        lambda u, q, v, data: u + gravity(data),
    ),
    "torque-speed limit": (
        {"effort_limit": 2, "max_speed": 4, "corner_speed": 1},
        speed_limited_torque,
    ),
}


@pytest.mark.parametrize("name", ACTUATION)
def test_ways_to_command_a_joint(rig, name):
    actuators, torque = ACTUATION[name]
    rows = simulated_log(mujoco.MjModel.from_xml_string(MODEL), torque, seconds=0.8)
    assert worst_ratio(rig.replay(rows)) > 0.2
    rig.settings["csv"]["command"] = {"{joint}": "u_{joint}"}
    rig.configure(actuators=actuators, twin={"horizon": 0.04, "timestep": 0.0005})
    assert_exact(rig.replay(rows), 0.03)
