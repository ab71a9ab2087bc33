"""URDF as ROS tools write it, made ready for MuJoCo's reader."""

import re
from xml.etree import ElementTree

from gap_monitor.utils.errors import InputError

COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.S)
_COMPILER = {
    "fusestatic": "false",  # Keeps the names of fixed links, such as the IMU's.
    "strippath": "false",
    "discardvisual": "false",
    "balanceinertia": "true",
    "boundmass": "1e-6",  # URDF allows moving links with no mass.
    "boundinertia": "1e-9",
    "inertiafromgeom": "auto",
}


def is_urdf(text: str) -> bool:
    first = re.search(r"<(?![!?])([\w:]+)", COMMENT.sub("", text[:100_000]))
    return first is not None and first[1] == "robot"


def prepare_urdf(text: str) -> str:
    if "<!ENTITY" in text:
        raise InputError("XML entities are not supported")
    if re.search(r"<xacro:|\$\{", COMMENT.sub("", text)):
        raise InputError(
            "this is xacro. Expand it first (xacro FILE > robot.urdf), or use model.topic"
        )
    try:
        # Gazebo's tags often have prefixes that nothing declares.
        robot = ElementTree.fromstring(re.sub(r"<(/?)(\w+):", r"<\1\2_", text.strip()))
    except ElementTree.ParseError as error:
        raise InputError(f"it is no well-formed XML: {error}") from None
    for child in list(robot):
        if child.tag not in ("link", "joint", "mujoco"):
            robot.remove(child)
    for link in robot.findall("link"):
        for visual in link.findall("visual"):
            link.remove(visual)
    for joint in robot.findall("joint"):
        for limit in joint.findall("limit"):
            unused = ["lower", "upper"] if joint.get("type") == "continuous" else []
            # ROS takes an effort of 0 as not given.
            unused += ["effort"] * (not limit.get("effort", "").strip("0. "))
            for key in unused:
                limit.attrib.pop(key, None)
    options = robot.find("mujoco")
    options = ElementTree.SubElement(robot, "mujoco") if options is None else options
    compiler = options.find("compiler")
    compiler = ElementTree.SubElement(options, "compiler") if compiler is None else compiler
    compiler.attrib = _COMPILER | compiler.attrib | {"fusestatic": "false"}
    try:
        return ElementTree.tostring(robot, "unicode")
    except RecursionError:
        raise InputError("its elements are nested too deeply") from None
