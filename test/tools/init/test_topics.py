"""What ``init`` takes from a log, for vendors' robots and wheeled ones."""

import numpy as np
import pytest
import yaml

from gap_monitor.tools.init.unitree import modes_from_gains, motor_order
from gap_monitor.utils.rotations import from_angles
from rigs.messages import bag_of, header, message
from rigs.setups import racer, table
from rigs.shapes import ARM, AXLE, BASE, quadruped, robot
from rigs.vehicles import DRONE, odometry, twist

pytestmark = pytest.mark.usefixtures("undiagnosed")

TIMES = np.arange(100) / 50


def init(rig, tool, model, log):
    """The draft, and its text."""
    name = "a.xml" if model.startswith("<mujoco") else "a.urdf"
    (rig.folder / name).write_text(model)
    log = bag_of(rig.folder, log) if isinstance(log, list) else log
    code, output = tool("init", *[name] * bool(model), "--log", log, "-o", "a.yaml")
    assert code == 0
    assert "does not load" not in output, output
    text = (rig.folder / "a.yaml").read_text()
    return yaml.safe_load(text), text


def test_unitrees_fast_state_is_taken_and_the_slow_one_noted(rig, tool):
    messages = [message("/lowstate", "unitree_go/LowState", t) for t in TIMES]
    messages += [message("/lf/lowstate", "unitree_go/LowState", t) for t in TIMES[::5]]
    messages += [
        message("/lowcmd", "unitree_go/LowCmd", t, motor_cmd=[{"q": np.sin(20 * t), "kp": 100}])
        for t in TIMES
    ]
    draft, text = init(rig, tool, quadruped(), messages)
    assert (draft["state"][0]["topic"], draft["goal"]["topic"]) == ("lowstate", "lowstate")
    assert "GUESS: or /lf/lowstate" in text
    assert "standing_up" not in draft["modes"]  # A kp of 100 is the policy's.


def test_what_px4_reports_is_taken_even_if_its_input_is_faster(rig, tool):
    topics = {"VehicleOdometry": "odometry", "ActuatorMotors": "actuator_motors"}
    messages = [
        message(f"/fmu/{way}/{name}", f"px4_msgs/{kind}", t)
        for kind, name in topics.items()
        for way, step in (("in", 1), ("out", 2))
        for t in TIMES[::step]
    ]
    draft, _ = init(rig, tool, DRONE, messages)
    assert draft["state"][0]["topic"] == "fmu/out/odometry"
    assert draft["command"]["topic"] == "fmu/out/actuator_motors"


@pytest.mark.parametrize(
    ("standing", "working", "when"), [(60, 20, "> 40"), (200, 100, "> 150"), (40, 100, "< 70")]
)
def test_standing_up_is_the_gain_under_which_the_target_moves_one_way(standing, working, when):
    rows = (
        [(0, 0)] * 9 + [(t, standing) for t in TIMES] + [(np.sin(20 * t), working) for t in TIMES]
    )
    modes = modes_from_gains("hip", np.array(rows)).value
    assert modes["standing_up"] == {"when": f"command.hip/kp {when}"}


def test_the_h1s_motors_are_not_in_the_order_of_its_model():
    leg = ["hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle"]
    order = motor_order(
        [f"{side}_{name}" for side in ("left", "right") for name in leg] + ["torso"]
    )
    assert order.value[:2] == ["right_hip_roll", "right_hip_pitch"]
    assert order.value[6:] == [
        "torso",
        "left_hip_yaw",
        "right_hip_yaw",
        "_",
        "left_ankle",
        "right_ankle",
    ]


def test_a_car_keeps_its_model_and_passes_the_check(rig, tool):
    log = racer(rig)
    draft, _ = init(rig, tool, (rig.folder / "car.urdf").read_text(), log)
    assert (draft["model"]["path"], draft["drive"]["wheelbase"]) == ("a.urdf", 0.5)
    code, result = tool("check", "a.yaml", log, "--json")
    assert code == 0
    assert result["channels"]["base/angular_velocity_z"]["rms"] < 0.01


def drive(pitch=0.0):
    rocking = [from_angles(0.0, pitch * np.sin(t), 0.0) for t in TIMES]
    messages = [twist(t, 0.5, 0) for t in TIMES]
    return messages + [
        odometry(t, [t / 2], q, [0.5], []) for t, q in zip(TIMES, rocking, strict=True)
    ]


def imu(pitch, yaw=0.0):
    return [
        message(
            "/imu",
            "sensor_msgs/Imu",
            t,
            header=header(t),
            orientation=np.roll(from_angles(0.0, pitch * np.sin(t), yaw), -1),
        )
        for t in TIMES
    ]


@pytest.mark.parametrize(
    ("messages", "topics", "has_tilt"),
    [
        (lambda: drive() + imu(0.0), ["odom"], False),
        (lambda: drive(0.05), ["odom"], True),
        (lambda: drive() + imu(0.05), ["imu", "odom"], True),
        (lambda: drive() + imu(0.05, yaw=1.0), ["imu", "odom"], True),
    ],
    ids=["planar", "odometry", "imu", "imu with its own north"],
)
def test_tilt_is_drafted_where_a_bag_measures_it(rig, tool, messages, topics, has_tilt):
    draft, _ = init(rig, tool, "", messages())
    assert draft["drive"].get("measures_tilt", False) == has_tilt
    assert [source["topic"] for source in draft["state"]] == topics
    channels = tool("replay", "a.yaml", "bag0", "--json")[1]["channels"]
    assert channels
    assert all(channel["rms"] < 0.01 for channel in channels.values())


@pytest.mark.parametrize("pitch", [0, 0.05])
def test_tilt_is_drafted_where_a_table_measures_it(rig, tool, pitch):
    rows = [[t, 0.5, 0, 0.5, 0, 0, pitch * np.sin(t)] for t in TIMES]
    log = table(rig, ["time", "cmd_v", "cmd_w", "v", "w", "roll", "pitch"], rows)
    draft, _ = init(rig, tool, "", log)
    assert (
        ("measures_tilt" in draft["drive"])
        == ("base/pitch" in draft["csv"]["state"])
        == bool(pitch)
    )


@pytest.mark.parametrize("has_arm_commands", [True, False])
def test_a_mobile_manipulators_bag_gives_what_it_commands(rig, tool, has_arm_commands):
    names = ["l", "r", "a0", "a1", "a2"]
    messages = drive() + [
        message("/joint_states", "sensor_msgs/JointState", t, name=names, position=[0] * 5)
        for t in TIMES
    ]
    if has_arm_commands:
        messages += [
            message("/arm/commands", "std_msgs/Float64MultiArray", t, data=[0] * 3) for t in TIMES
        ]
    draft, _ = init(rig, tool, robot(BASE, AXLE, ARM), messages)
    assert draft.get("joints") == (names[2:] if has_arm_commands else None)
    channels = tool("replay", "a.yaml", "bag0", "--json")[1]["channels"]
    assert "base/linear_velocity_x" in channels
    assert ("a1/position" in channels) == has_arm_commands


def test_a_mobile_manipulators_table_gives_the_arm_and_the_base(rig, tool):
    joints = [f"{kind}_a{i}" for kind in ("q", "target") for i in range(3)]
    log = table(
        rig,
        ["time", "cmd_v", "cmd_w", "v", "w", *joints],
        [[t, 0.5, 0, 0.5, 0, *[0] * 6] for t in TIMES],
    )
    init(rig, tool, robot(BASE, AXLE, ARM), log)
    channels = tool("replay", "a.yaml", log, "--json")[1]["channels"]
    assert {"base/linear_velocity_x", "a1/position"} <= set(channels)


def test_a_base_with_no_odometry_is_judged_by_its_imu(rig, tool):
    imu = {"orientation": [0, 0, 0, 1], "angular_velocity": [0, 0, 0.5]}
    messages = [message("/imu", "sensor_msgs/Imu", t, header=header(t), **imu) for t in TIMES]
    draft, _ = init(rig, tool, "", messages + [twist(t, 0.2, 0.5) for t in TIMES])
    assert [source["topic"] for source in draft["state"]] == ["imu"]
