"""``check`` fails each wrong set-up and points at its line, and passes as many right ones."""

import re

import numpy as np
import pytest
import yaml

from rigs.leg import MODEL, column, record
from rigs.setups import drone, hung_walker, leg, racer, rover, walker

pytestmark = pytest.mark.slow

POSITION = "csv.state.{joint}/position"
VELOCITY = "csv.state.{joint}/velocity"
TARGET = "csv.command.{joint}/position"
ORIENTATION = "csv.state.base/orientation"
BASE_VELOCITY = "csv.state.base/linear_velocity"
GYRO = "csv.state.base/angular_velocity"
THROTTLE = "csv.command.{joint}/throttle"
DEGREES = 180 / np.pi
Q, V, U = ["q_hip", "q_knee"], ["v_hip", "v_knee"], ["u_hip", "u_knee"]


def logged(names, edit):
    """The leg, with these columns of its log edited."""

    def set_up(rig):
        leg(rig)
        rows, columns = record(5), [column(name) for name in names]
        rows[:, columns] = edit(rows[:, columns])
        return rig.log(rows)

    return set_up


def modelled(old, new):
    """The leg, with another model."""

    def set_up(rig):
        log = leg(rig)
        assert old in MODEL
        (rig.folder / "leg.xml").write_text(MODEL.replace(old, new))
        return log

    return set_up


def driven(**options):
    return lambda rig: leg(rig) and rig.log(record(5, **options))


def cell(name, **conversion):
    return {"column": name, **conversion}


def in_mode(mode, quantity, source, **gains):
    return {"actuators": {"mode": mode, **gains}, "csv.command": {f"{{joint}}/{quantity}": source}}


in_degrees = logged(Q + V + U, lambda x: x * DEGREES)
flipped = logged(Q + V, lambda x: -x)
off_zero = logged(Q, lambda x: x + 0.5)
swapped = logged(U, lambda x: x[:, ::-1])
in_ms = logged(["time"], lambda x: x * 1000)
paused = logged(["time"], lambda x: x + 3 * (x > 2.5))
stiff = modelled('kp="20" kv="1"', 'kp="60" kv="1"')
walled = modelled(
    "<worldbody>", '<worldbody><body name="wall"><geom size=".1" pos=".03 0 0"/></body>'
)
INDEXED = {"csv.command": {"hip/position": "u_knee", "knee/position": "u_hip"}}

#: A robot, the entries of its config to replace, and the keys of which ``check`` must name one.
WRONG = {
    "degrees": (in_degrees, {}, POSITION),
    "velocity in degrees": (logged(V, lambda x: x * DEGREES), {}, VELOCITY),
    "commands in degrees": (logged(U, lambda x: x * DEGREES), {}, TARGET),
    "radians taken for degrees": (leg, {TARGET: cell("u_{joint}", unit="deg")}, TARGET),
    "sign": (flipped, {}, POSITION),
    "sign of velocity": (leg, {VELOCITY: cell("v_{joint}", scale=-1)}, VELOCITY),
    "zero": (off_zero, {}, POSITION),
    "joint order": (swapped, {}, f"{TARGET} joints csv.joints"),
    "position for velocity": (
        leg,
        {POSITION: "v_{joint}", VELOCITY: "q_{joint}"},
        f"{POSITION} {VELOCITY}",
    ),
    "state for command": (
        leg,
        {POSITION: "u_{joint}", TARGET: "q_{joint}", VELOCITY: None},
        f"{POSITION} {TARGET}",
    ),
    "state as its own command": (leg, {TARGET: "q_{joint}"}, TARGET),
    "missing column": (leg, {TARGET: "cmd_{joint}"}, TARGET),
    "rate": (leg, {"rate": 200}, "rate"),
    "rate of commands": (leg, {"command.rate": 400}, "command.rate"),
    "positions as torques": (leg, in_mode("torque", "effort", "u_{joint}"), "actuators.mode"),
    "positions as speeds": (
        leg,
        in_mode("velocity", "velocity", "u_{joint}", kd=1),
        "actuators.mode",
    ),
    "torques as positions": (leg, {TARGET: "tau_{joint}"}, f"actuators.mode {TARGET}"),
    "kp": (leg, {"actuators.kp": [60, 30]}, "actuators.kp"),
    "kp in the model": (stiff, {}, "actuators.kp"),
    "gains ten times off": (
        modelled(
            'kp="20" kv="1"/><position joint="knee" kp="10" kv=".5"',
            'kp="200" kv="10"/><position joint="knee" kp="100" kv="5"',
        ),
        {},
        "actuators.kp",
    ),
    "wrong topic": (rover, {"state.topic": "odometry"}, "state.topic"),
    "kd": (leg, {"actuators.kd": [4, 2]}, "actuators.kd actuators.kp"),
    "gravity compensation": (
        leg,
        {"actuators.gravity_compensation": True},
        "actuators.gravity_compensation",
    ),
    "heavier model": (modelled('mass=".5"', 'mass="2"'), {}, "model.path"),
    "model with other ranges": (modelled('name="knee"', 'name="knee" range="60 90"'), {}, POSITION),
    "contact at rest": (walled, {}, "model.no_contact"),
    "positions of zero": (logged(Q + V, lambda x: 0 * x), {}, POSITION),
    "velocities of zero": (logged(V, lambda x: 0 * x), {}, VELOCITY),
    "commands of zero": (logged(U, lambda x: 0 * x), {}, TARGET),
    "walker with no word on its base": (walker, {"base": None}, "base.floating"),
    "fixed walker": (walker, {"base.floating": False}, "base.floating"),
    "floating on a stand": (hung_walker, {"base.floating": True}, "base.floating"),
    "quaternion order": (drone, {f"{ORIENTATION}.order": "xyzw"}, ORIENTATION),
    "upside down": (drone, {f"{ORIENTATION}.column": ["qx", "qw", "qz", "qy"]}, ORIENTATION),
    "world velocity": (drone, {BASE_VELOCITY: "w{axis}"}, BASE_VELOCITY),
    "gyro's frame": (drone, {GYRO: cell("g{axis}", frame="frd")}, f"{GYRO} {ORIENTATION}"),
    "rotor order": (drone, {"rotors.at": list("cdab"), "rotors.spin": [1, 1, -1, -1]}, "rotors.at"),
    "rotor spin": (drone, {"rotors.spin": [1, 1, -1, -1]}, "rotors.spin"),
    "thrust": (drone, {"rotors.max_thrust": 20}, "rotors.max_thrust"),
    "wheelbase": (racer, {"drive.wheelbase": 1.0}, "drive.wheelbase"),
    "wheelbase against the model": (
        racer,
        {"model": "car.urdf", "drive.wheelbase": 0.6},
        "drive.wheelbase",
    ),
    "steered axle": (racer, {"drive.steered": "rear"}, "drive.steered"),
    "car for a differential": (
        rover,
        {"drive.type": "ackermann", "drive.wheelbase": 0.5},
        "drive.type",
    ),
    "differential for a car": (
        lambda rig: racer(rig) and rover(rig),
        {"model": "car.urdf"},
        "drive.type",
    ),
}
#: Set-ups that do not even load, with the end of their message.
REFUSED = {
    "time in ms": (in_ms, {}, r"Add csv.time_unit to \S+, under line \d+"),
    "time not in ms": (leg, {"csv.time_unit": "ms"}, r"Change csv.time_unit at \S+:\d+"),
    "IMU on a fixed base": (
        hung_walker,
        {"state": ["joint_states", {"topic": "imu", "type": "Imu"}]},
        r"Change base.floating at \S+:5",
    ),
    "another robot's joints": (leg, {"joints": ["hip", "elbow"]}, r"Change joints at \S+:\d+"),
    "no number": (leg, {"twin.horizon": "soon"}, r"Change twin.horizon at \S+:\d+"),
    "differential with a steering angle": (
        racer,
        {"drive": {"type": "differential"}},
        r"Change drive.type at \S+:3",
    ),
}
RIGHT = {
    "leg": (leg, {}),
    "degrees": (
        in_degrees,
        {
            POSITION: cell("q_{joint}", unit="deg"),
            VELOCITY: cell("v_{joint}", unit="deg/s"),
            TARGET: cell("u_{joint}", unit="deg"),
        },
    ),
    "sign": (
        flipped,
        {POSITION: cell("q_{joint}", scale=-1), VELOCITY: cell("v_{joint}", scale=-1)},
    ),
    "zero": (off_zero, {POSITION: cell("q_{joint}", offset=-0.5)}),
    "joint order": (swapped, INDEXED),
    "time in ms": (in_ms, {"csv.time_unit": "ms"}),
    "a pause in the log": (paused, {}),
    "positions only": (leg, {VELOCITY: None, "csv.state.{joint}/effort": None}),
    "slower ticks": (leg, {"rate": 25}),
    "torques": (leg, in_mode("torque", "effort", "tau_{joint}") | {"command.rate": 100}),
    "gains in the config": (stiff, {"actuators.kp": [20, 10]}),
    "gains a little off": (leg, {"actuators.kp": [21.5, 9.5]}),
    "a little heavier": (driven(mass=1.2), {}),
    "friction": (modelled('damping="0.1"', 'damping="0.15" frictionloss=".05"'), {}),
    "late commands": (driven(delay=3), {}),
    "noisy": (driven(noise=10), {}),
    "pushed": (driven(push=(2, 3, 0.5)), {}),
    "one move": (driven(still=True), {}),
    "contact left out": (walled, {"model.no_contact": [["wall", "upper"]]}),
    "walker": (walker, {}),
    "on a stand": (hung_walker, {}),
    "drone": (drone, {}),
    "quaternion order": (drone, {ORIENTATION: cell(["qx", "qy", "qz", "qw"], order="xyzw")}),
    "world velocity": (
        drone,
        {
            BASE_VELOCITY: cell("w{axis}", frame="world"),
            "state.fields": {"base/linear_velocity": {"frame": "world"}},
        },
    ),
    "thrust a little off": (drone, {"rotors.max_thrust": 8.5}),
    "differential": (rover, {}),
    "skid steer": (rover, {"drive.type": "skid_steer", "drive.turn_efficiency": 0.95}),
    "car": (racer, {}),
    "car with its model": (racer, {"model": "car.urdf"}),
    "wheelbase a little off": (racer, {"drive.wheelbase": 0.53}),
}


def prepare(rig, set_up, entries):
    log = set_up(rig)
    for key, value in entries.items():
        *sections, name = key.split(".")
        section = rig.settings
        for each in sections:
            section = section.setdefault(each, {})
        section[name] = value
        if value is None:
            del section[name]
    return rig.configure().config, log


def check(rig, tool, set_up, entries):
    code, result = tool("check", *prepare(rig, set_up, entries), "--json")
    assert code != 2, result
    return code, [item for item in result["checks"] if item["level"] == "problem"]


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_setup_fails_and_its_line_is_named(rig, tool, name):
    set_up, entries, keys = WRONG[name]
    code, problems = check(rig, tool, set_up, entries)
    assert code == 1
    assert all(item["key"] for item in problems)
    assert {item["key"] for item in problems} & set(keys.split()), problems
    lines = rig.config.read_text().splitlines()
    for item in problems:
        if item["line"]:
            (key,) = yaml.safe_load(lines[item["line"] - 1].strip().removeprefix("- "))
            assert item["key"].endswith(key)


@pytest.mark.parametrize("name", REFUSED)
def test_a_setup_that_does_not_load_has_its_line_named(rig, tool, name):
    set_up, entries, ending = REFUSED[name]
    code, output = tool("check", *prepare(rig, set_up, entries))
    assert code == 2
    assert re.search(f"{ending}$", output.strip()), output


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_setup_passes(rig, tool, name):
    assert check(rig, tool, *RIGHT[name]) == (0, [])
