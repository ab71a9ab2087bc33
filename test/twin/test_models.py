"""Models as teams have them, and the ways in which joints are commanded."""

import mujoco
import numpy as np
import pytest

from gap_monitor import InputError
from rigs.bags import leg_messages
from rigs.leg import MODEL, assert_exact, record, worst_ratio
from rigs.messages import bag_of, message
from rigs.urdf import SERVOS, joint, link, urdf

TETRAHEDRON = "v 0 0 0\nv .01 0 0\nv 0 .01 0\nv 0 0 .01\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def simulated(model, torque, command=lambda t: np.sin([3 * t, 5 * t]), seconds=1.5):
    """Rows of the test robot's log, with ``torque(command, q, v, data)`` applied by hand."""
    model.opt.timestep, model.opt.integrator = 0.0005, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
    data, rows = mujoco.MjData(model), []
    for i in range(round(seconds * 2000)):
        sent = command(i // 40 / 50)
        mujoco.mj_forward(model, data)
        data.qfrc_applied[:2] = torque(sent, data.qpos[:2], data.qvel[:2], data)
        if i % 20 == 0:
            rows.append([i / 2000, *data.qpos[:2], *data.qvel[:2], *[np.nan] * 2, *sent, 0, 0])
        mujoco.mj_step(model, data)
    return np.array(rows)


def servo(sent, q, v, _data):
    return [20, 10] * (sent - q) - [1, 0.5] * v


def from_urdf(text):
    start, end = text.index("<robot"), text.index("<gazebo>")
    return mujoco.MjModel.from_xml_string(text[start:end] + "</robot>")


def with_urdf(rig, text, **model):
    (rig.folder / "leg.urdf").write_text(text)
    return rig.configure(
        model={"path": "leg.urdf", **model},
        actuators=SERVOS,
        twin={"horizon": 0.04, "timestep": 0.0005},
    )


def test_a_urdf_with_missing_meshes_warns_and_predicts(rig):
    result = with_urdf(rig, urdf("package://leg/meshes/upper.stl")).replay(
        simulated(from_urdf(urdf()), servo)
    )
    assert_exact(result, 0.02)
    assert "upper cannot collide" in result["notes"][0]
    assert rig.setup().robot.layout.continuous == ("hip/position",)


@pytest.mark.parametrize("way", ["config", "ament", "checkout"])
def test_package_paths_are_found(rig, way, monkeypatch):
    package = (
        rig.folder / {"config": "anywhere", "ament": "install/share/leg", "checkout": "leg"}[way]
    )
    (package / "meshes").mkdir(parents=True)
    (package / "meshes/upper.obj").write_text(TETRAHEDRON)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(rig.folder / "install"))
    packages = {"leg": "anywhere"} if way == "config" else {}
    robot = with_urdf(rig, urdf("package://leg/meshes/upper.obj"), packages=packages).setup().robot
    assert (robot.notes, robot.model.nmesh) == ([], 1)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (urdf("upper.stl", mass=0), "mass of 'upper' comes from the mesh upper.stl"),
        (urdf(more='<xacro:include filename="a"/>'), "this is xacro"),
        (urdf()[:-20], "no well-formed XML"),
        ('<!DOCTYPE r [<!ENTITY a "b">]><robot name="&a;"/>', "entities are not supported"),
    ],
    ids=["mass", "xacro", "cut", "entity"],
)
def test_a_urdf_that_cannot_be_used_names_the_cause(rig, text, answer):
    with pytest.raises(InputError, match=answer):
        with_urdf(rig, text).setup()


def test_a_mimic_joint_follows_without_being_reported(rig):
    toe = link("toe", 0.3) + joint(
        "ankle", "lower", "toe", more='<mimic joint="knee" multiplier="-1"/>'
    )
    with_urdf(rig, urdf(more=toe))
    assert rig.setup().robot.layout.joints == ("hip", "knee")
    rows = simulated(from_urdf(urdf(more=toe)), servo)
    assert_exact(rig.replay(rows), 0.05)
    assert worst_ratio(with_urdf(rig, urdf()).replay(rows)) > 0.2


def test_the_model_from_a_bags_topic_is_kept_in_the_replay(rig):
    rows = simulated(from_urdf(urdf()), servo)
    with_urdf(rig, "").configure(model={"topic": "robot_description"})
    described = message("/robot_description", "std_msgs/String", 0, data=urdf())
    bag = bag_of(rig.folder, [described, *leg_messages(rows)])
    assert_exact(rig.replay(bag, out=rig.folder / "out"), 0.02)
    assert_exact(rig.replay(rig.folder / "out"), 0.02)
    with pytest.raises(InputError, match="has no robot_description.*model.path"):
        rig.replay(rows)


def test_a_file_that_includes_another_and_has_lost_its_textures(rig):
    (rig.folder / "scene.xml").write_text(
        '<mujoco><include file="leg.xml"/><asset><texture name="t" type="2d" file="gone.png"/>'
        '<mesh name="m" file="gone.stl"/></asset><worldbody>'
        '<geom type="mesh" mesh="m" contype="0" conaffinity="0"/></worldbody></mujoco>'
    )
    assert_exact(rig.configure(model="scene.xml").replay(record(1, noise=0)))


def fading(sent, q, v, _data):
    wanted = servo(sent, q, v, None)
    limit = 2 * np.clip((4 - v * np.sign(wanted)) / 3, 0, 1)
    return np.clip(wanted, -limit, limit)


ACTUATION = {
    "velocity": ({"mode": "velocity", "kd": 2}, lambda u, q, v, _: 2 * (u - v)),
    "torque": ({"mode": "torque"}, lambda u, *_: u),
    "torque without gravity": (
        {"mode": "torque", "gravity_compensation": True},
        lambda u, q, v, data: u + gravity(data),
    ),
    "torque-speed limit": ({"effort_limit": 2, "max_speed": 4, "corner_speed": 1}, fading),
}


def gravity(data):
    still = mujoco.MjData(data.model)
    still.qpos[:] = data.qpos
    mujoco.mj_forward(data.model, still)
    return still.qfrc_bias


@pytest.mark.parametrize("name", ACTUATION)
def test_ways_to_command_a_joint(rig, name):
    actuators, torque = ACTUATION[name]
    rows = simulated(mujoco.MjModel.from_xml_string(MODEL), torque, seconds=0.8)
    assert worst_ratio(rig.replay(rows)) > 0.2
    rig.settings["csv"]["command"] = {"{joint}": "u_{joint}"}
    rig.configure(actuators=actuators, twin={"horizon": 0.04, "timestep": 0.0005})
    assert_exact(rig.replay(rows), 0.03)


def test_a_load_within_its_range_is_estimated_and_one_beyond_it_alerts(rig):
    rig.configure(load={"body": "lower", "max_mass": 0.6})
    baseline = rig.baseline()
    within = rig.replay(record(4, mass=2.0), baseline=baseline)
    assert_exact(within, 0.1)
    energy = within["episodes"][1]["metrics"]["energy"]
    assert abs(energy["gap"]) < 0.05 * energy["real"]
    assert rig.replay(record(4, mass=3.0), baseline=baseline)["alerts"][0]["kind"] == "change"


def test_what_stops_a_gripper_is_no_change(rig, undiagnosed):
    rows = record(2, push=(1, 2, 0.03))
    assert rig.replay(rows, baseline=rig.baseline())["alerts"][0]["where"] == "knee"
    result = rig.configure(grippers=["knee"]).replay(rows, baseline=rig.baseline())
    assert result["alerts"] == []
    assert "knee/velocity" in result["channels"]
    with pytest.raises(InputError, match=r"grippers.*knee"):
        rig.configure(grippers=["claw"]).setup()
