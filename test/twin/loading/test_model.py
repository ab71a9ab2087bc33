"""Loading models as teams have them."""

import mujoco
import pytest

from gap_monitor import InputError
from rigs.bags import leg_messages
from rigs.leg import MODEL, assert_exact, record, worst_ratio
from rigs.messages import bag_of, message
from rigs.reference_leg import servo_torque, simulated_log
from rigs.urdf import SERVOS, joint, link, urdf

TETRAHEDRON = "v 0 0 0\nv .01 0 0\nv 0 .01 0\nv 0 0 .01\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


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
        simulated_log(from_urdf(urdf()), servo_torque)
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
        (urdf(extra_xml='<xacro:include filename="a"/>'), "this is xacro"),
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
        "ankle", "lower", "toe", extra_xml='<mimic joint="knee" multiplier="-1"/>'
    )
    with_urdf(rig, urdf(extra_xml=toe))
    assert rig.setup().robot.layout.joints == ("hip", "knee")
    rows = simulated_log(from_urdf(urdf(extra_xml=toe)), servo_torque)
    assert_exact(rig.replay(rows), 0.05)
    assert worst_ratio(with_urdf(rig, urdf()).replay(rows)) > 0.2


def test_the_model_from_a_bags_topic_is_kept_in_the_replay(rig):
    rows = simulated_log(from_urdf(urdf()), servo_torque)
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


#: Edits of the leg that MuJoCo reads, though they are no well-formed XML.
MALFORMED = {
    "dashes in a comment": "<!-- a -- b ---><default>",
    "ampersand": '<custom><text name="a" data="b&c"/></custom><default>',
    "no space": '<option density="0"viscosity="0"/><default>',
    "space before the name": '< option density="0"/><default>',
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_model_that_mujoco_reads_loads_and_is_held_to_the_limits(rig, name):
    text = MODEL.replace("<default>", MALFORMED[name])
    (rig.folder / "leg.xml").write_text(text)
    assert rig.setup().robot.layout.joints == ("hip", "knee")
    (rig.folder / "leg.xml").write_text(text.replace("<default>", '<size memory="9G"/><default>'))
    with pytest.raises(InputError, match="memory is over the limit"):
        rig.setup()
