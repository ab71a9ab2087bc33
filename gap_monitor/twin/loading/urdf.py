"""URDF as ROS tools write it, made ready for MuJoCo's reader."""

import re
from contextlib import suppress
from typing import NoReturn
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import numpy as np

from gap_monitor.twin.loading.markup import read_tags
from gap_monitor.utils.errors import InputError

#: MuJoCo's compiler options, where the URDF's <mujoco> element does not set them.
_DEFAULT_COMPILER_OPTIONS = {
    "strippath": "false",  # Keeps package:// paths, for ``assets`` to resolve.
    "discardvisual": "false",
    "balanceinertia": "true",
    "boundmass": "1e-6",  # kg. URDF allows moving links with no mass, and MuJoCo does not.
    "boundinertia": "1e-9",  # kg m², likewise.
    "inertiafromgeom": "auto",
}
#: Options that override the URDF's. This one keeps the names of fixed links, such as the IMU's.
_REQUIRED_COMPILER_OPTIONS = {"fusestatic": "false"}
#: Of each of these, ROS reads only the first in its parent, and MuJoCo refuses a second.
_SINGLE_ELEMENTS = (
    "origin",
    "axis",
    "limit",
    "dynamics",
    "inertial",
    "mass",
    "inertia",
    "geometry",
)
#: The attributes that make up the inertia matrix, row by row.
_INERTIA_KEYS = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")
#: MuJoCo refuses a principal moment under the first, in kg m². It is raised to the second.
_LEAST_MOMENT = 1e-14
_MENDED_MOMENT = 1e-9


def is_urdf(text: str) -> bool:
    root = next(read_tags(text), None)
    return root is not None and root.name == "robot"


def prepare_urdf(text: str, *, with_visuals: bool = False) -> tuple[str, list[str]]:
    """The URDF with only what bears on dynamics, and with the compiler options that it needs.

    Also returns a note on each flaw that was mended.
    """
    notes = []
    document, end, rest = text.rpartition("</robot>")
    if end and rest.strip() and not rest.strip("\0\x1a \t\r\n"):
        notes.append("the model's file ends in a NUL or an end-of-file mark, which is ignored")
        text = document + end
    robot = _parse(text)
    if any(_is_xacro(element) for element in robot.iter()):
        raise InputError(
            "this is xacro. Expand it first (xacro FILE > robot.urdf), or use model.topic"
        )
    robot[:] = [child for child in robot if child.tag in ("link", "joint", "mujoco")]
    for link in robot.findall("link"):
        link[:] = [child for child in link if with_visuals or child.tag != "visual"]
        for visual in link.findall("visual"):  # A name or a material can only make it fail to load.
            visual.attrib.clear()
            visual[:] = [child for child in visual if child.tag in ("origin", "geometry")]
    if repeats := [part.get("name", "") for part in robot if _drop_repeats(part)]:
        notes.append(f"{', '.join(repeats)} repeats an element. As in ROS, the first counts")
    if mended := [link.get("name", "") for link in robot.findall("link") if _mend_inertia(link)]:
        notes.append(
            f"no body can have the inertia that the model gives {', '.join(mended)}, "
            "so the twin takes the nearest that one can"
        )
    for joint in robot.findall("joint"):
        _drop_unused_limits(joint)
    if freed := [joint.get("name", "") for joint in robot.findall("joint") if _unlock(joint)]:
        notes.append(
            f"the effort limit of {', '.join(freed)} is no more than its friction, "
            "so the twin has no limit there"
        )
    compiler = _find_or_add(_find_or_add(robot, "mujoco"), "compiler")
    compiler.attrib = _DEFAULT_COMPILER_OPTIONS | compiler.attrib | _REQUIRED_COMPILER_OPTIONS
    try:
        return ElementTree.tostring(robot, "unicode"), notes
    except RecursionError:
        raise InputError("its elements are nested too deeply") from None


def with_element_named(error: str, prepared: str) -> str:
    """MuJoCo's error, with the link or joint in place of a line of the ``prepared`` text.

    That text has lost lines of the user's file, so the number would mislead.
    """
    line = re.search(r", line (\d+)", error)
    if not line:
        return error
    tags = read_tags("\n".join(prepared.split("\n")[: int(line[1])]))
    owners = [tag for tag in tags if tag.name in ("link", "joint") and not tag.is_closing]
    place = f" of {owners[-1].name} {owners[-1].attributes().get('name')!r}" if owners else ""
    return error.replace(line[0], place)


def _parse(text: str) -> Element:
    """Parse without namespaces, as Gazebo's tags often have prefixes that nothing declares."""
    builder = ElementTree.TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = _refuse_entity
    try:
        parser.Parse(text.strip(), True)
    except expat.ExpatError as error:
        raise InputError(f"it is no well-formed XML: {error}") from None
    return builder.close()


def _refuse_entity(*_declaration: object) -> NoReturn:
    """Refuse an XML entity, because it can name another file or expand to gigabytes."""
    raise InputError("XML entities are not supported")


def _is_xacro(element: Element) -> bool:
    texts = (element.text or "", element.tail or "", *element.attrib.values())
    return element.tag.startswith("xacro:") or any("${" in text for text in texts)


def _drop_repeats(part: Element) -> bool:
    """Keep the first of each element that a link or joint has once. Returns whether it had more."""
    has_repeats = False
    for parent in (part, *part.findall("inertial"), *part.findall("collision")):
        repeats = {child for tag in _SINGLE_ELEMENTS for child in parent.findall(tag)[1:]}
        parent[:] = [child for child in parent if child not in repeats]
        has_repeats |= bool(repeats)
    return has_repeats


def _mend_inertia(link: Element) -> bool:
    """Make a link's inertia positive definite, and return whether it was not. ROS lets it pass."""
    inertia = link.find("inertial/inertia")
    if inertia is None:
        return False
    try:
        matrix = np.array([float(inertia.get(key, "0")) for key in _INERTIA_KEYS]).reshape(3, 3)
    except ValueError:
        return False  # MuJoCo names the attribute.
    if not (matrix.any() and np.isfinite(matrix).all()):
        return False
    moments, axes = np.linalg.eigh(matrix)
    if moments[0] >= _LEAST_MOMENT:
        return False
    matrix = axes * np.maximum(moments, _MENDED_MOMENT) @ axes.T
    inertia.attrib = dict(zip(_INERTIA_KEYS, map(repr, matrix.ravel().tolist()), strict=True))
    return True


def _drop_unused_limits(joint: Element) -> None:
    """Remove the limits that ROS ignores, and that MuJoCo would enforce."""
    for limit in joint.findall("limit"):
        if joint.get("type") == "continuous":
            limit.attrib.pop("lower", None)
            limit.attrib.pop("upper", None)
        is_effort_zero = not limit.get("effort", "").strip("0. ")
        if is_effort_zero:
            limit.attrib.pop("effort", None)


def _unlock(joint: Element) -> bool:
    """Remove an effort limit under which the joint could never move. Returns whether it had one."""
    limit, dynamics = joint.find("limit[@effort]"), joint.find("dynamics[@friction]")
    if limit is None or dynamics is None or joint.get("type") == "fixed":
        return False
    with suppress(ValueError):  # MuJoCo names the attribute.
        if float(dynamics.attrib["friction"]) >= float(limit.attrib["effort"]) > 0:
            del limit.attrib["effort"]
            return True
    return False


def _find_or_add(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if child is None else child
