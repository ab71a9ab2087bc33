"""LowState and LowCmd, on messages with upstream's whole layout."""

import struct

import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.io.sync.intake import Intake
from rigs.leg import assert_exact, record
from rigs.messages import bag_of, message

pytestmark = pytest.mark.usefixtures("undiagnosed")

ROWS = record(2, noise=0)
MOTORS = ["_", "knee", "hip"]
#: Of the hip and the knee.
KP = (20, 10)
KD = (1, 0.5)


def unitree_rig(rig, package, **more):
    state = {"topic": "lowstate", "type": f"{package}/msg/LowState", "joints": MOTORS}
    command = {"topic": "lowcmd", "type": f"{package}/msg/LowCmd", "joints": MOTORS}
    return rig.configure(state=state, command=command, goal=None, csv=None, **more)


def position_command(joint, row):
    return {"q": row[7 + joint], "kp": KP[joint], "kd": KD[joint]}


def traffic(package, command=position_command):
    for i, row in enumerate(ROWS):
        motors = [None] + [
            {"q": row[1 + j], "dq": row[3 + j], "tau_est": row[5 + j]} for j in (1, 0)
        ]
        yield message(
            "/lowstate", f"{package}/LowState", row[0], motor_state=motors, tick=900 + 10 * i
        )
        sent = [None, command(1, row), command(0, row)]
        yield message("/lowcmd", f"{package}/LowCmd", row[0], motor_cmd=sent)


@pytest.mark.parametrize("schemas", [True, False])
@pytest.mark.parametrize("package", ["unitree_go", "unitree_hg"])
def test_the_twin_takes_the_gains_that_are_sent(rig, package, schemas):
    unitree_rig(rig, package, actuators={"kp": 99, "kd": 9})
    assert_exact(rig.replay(bag_of(rig.folder, traffic(package), schemas=schemas)), text="/")


def test_a_feed_forward_torque_adds_to_the_servo(rig):
    def target_as_torque(joint, row):
        return position_command(joint, row) | {"q": 0.0, "tau": KP[joint] * row[7 + joint]}

    bag = bag_of(rig.folder, traffic("unitree_go", target_as_torque))
    assert_exact(unitree_rig(rig, "unitree_go").replay(bag))


def decoded(rig, source, kind, **fields):
    """The signals of one message, by name."""
    setup = rig.setup()
    *_, raw = message("", kind, 0, **fields)
    sample = Intake(setup.config, setup.robot.layout).decode(source, raw, 0, 0)
    names = setup.robot.layout.signals(setup.config.sources[source].GROUP)
    return {names[c]: value for c, value in zip(sample.columns, sample.values, strict=True)}


def test_no_target_switches_its_gain_off(rig):
    sent = [
        None,
        {"q": 2.146e9, "kp": 5, "dq": 1, "kd": 2},
        {"q": 1, "kp": 5, "dq": 16000, "kd": 2},
    ]
    signals = decoded(unitree_rig(rig, "unitree_go"), 1, "unitree_go/LowCmd", motor_cmd=sent)
    assert [signals[f"knee/{key}"] for key in ("position", "kp", "velocity", "kd")] == [0, 0, 1, 2]
    assert [signals[f"hip/{key}"] for key in ("position", "kp", "velocity", "kd")] == [1, 5, 0, 0]


@pytest.mark.parametrize("package", ["unitree_go", "unitree_hg"])
def test_the_imu_and_the_gamepad(rig, package):
    unitree_rig(rig, package, base={"floating": True}, model="floating.xml")
    model = (
        (rig.folder / "leg.xml")
        .read_text()
        .replace("<worldbody>", '<worldbody><body><geom size="1"/>')
    )
    (rig.folder / "floating.xml").write_text(model.replace("</worldbody>", "</body></worldbody>"))
    rig.configure(goal={"topic": "lowstate", "type": f"{package}/msg/LowState"})
    imu = {"quaternion": [np.cos(0.5), 0, 0, np.sin(0.5)], "gyroscope": [1, 2, 3]}
    sticks = list(struct.pack("<4x5f", 0.25, -0.5, 9, 9, 0.75))  # lx, rx, ry, L2, ly
    fields = {"imu_state": imu, "wireless_remote": sticks}
    state = decoded(rig, 0, f"{package}/LowState", **fields)
    assert (state["base/orientation_z"], state["base/angular_velocity_y"]) == (pytest.approx(1), 2)
    assert list(decoded(rig, 2, f"{package}/LowState", **fields).values()) == [0.75, -0.25, 0.5]


def test_the_order_of_the_motors_is_never_guessed(rig):
    with pytest.raises(InputError, match="list joints in the order of its motors"):
        rig.setup("state.type=unitree_go/msg/LowState")
    with pytest.raises(InputError, match="unitree_go/msg/LowState or unitree_hg/msg/LowState"):
        rig.setup("state.type=LowState")
