"""Rewriting a MuJoCo model of hinges and slides as a URDF file, for PyBullet to load."""

import warnings

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

#: The name of an all but massless link, whose mass a payload changes.
LOAD = "load"


def _words(numbers):
    return " ".join(f"{number:.9g}" for number in numbers)


def _origin(position, wxyz=(1, 0, 0, 0)):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # The angles are right all the same.
        angles = Rotation.from_quat(np.roll(wxyz, -1)).as_euler("xyz")
    return f'<origin xyz="{_words(position)}" rpy="{_words(angles)}"/>'


def _inertial(mass, position, inertia):
    entries = " ".join(
        f'i{"xyz"[row]}{"xyz"[column]}="{inertia[row, column]:.9g}"'
        for row, column in zip(*np.triu_indices(3), strict=True)
    )
    return f'<inertial>{_origin(position)}<mass value="{mass:.9g}"/><inertia {entries}/></inertial>'


def _link(model, body, mass_factor, rotor_inertias, is_visible):
    """PyBullet has no armature, so a hinge's rotor is a disc that turns with its link."""
    axes = Rotation.from_quat(np.roll(body.iquat, -1)).as_matrix()
    inertia = mass_factor * axes @ np.diag(body.inertia) @ axes.T
    if _is_hinged(model, body):
        hinge = model.joint(body.jntadr[0])
        inertia += rotor_inertias[hinge.name] * (np.eye(3) + np.outer(hinge.axis, hinge.axis)) / 2
    geoms = [model.geom(index) for index in np.flatnonzero(model.geom_bodyid == body.id)]
    shapes = [
        f"<collision>{_origin(geom.pos)}<geometry>{shape}</geometry></collision>"
        for geom in geoms
        if (shape := _colliding_shape(geom))
    ]
    if is_visible:
        shapes += filter(None, map(_visual, geoms))
    inertial = _inertial(mass_factor * body.mass[0], body.ipos, inertia)
    return f'<link name="{body.name}">{inertial}{"".join(shapes)}</link>'


def _colliding_shape(geom):
    if geom.type[0] == mujoco.mjtGeom.mjGEOM_SPHERE and geom.conaffinity[0]:
        return f'<sphere radius="{geom.size[0]}"/>'
    if geom.type[0] == mujoco.mjtGeom.mjGEOM_BOX and geom.contype[0]:
        return f'<box size="{_words(2 * geom.size)}"/>'
    return None


def _visual(geom):
    kinds, (radius, half_length, _) = mujoco.mjtGeom, geom.size
    shape = {
        kinds.mjGEOM_SPHERE: f'<sphere radius="{radius}"/>',
        kinds.mjGEOM_CAPSULE: f'<capsule radius="{radius}" length="{2 * half_length}"/>',
        kinds.mjGEOM_BOX: f'<box size="{_words(2 * geom.size)}"/>',
    }.get(kinds(geom.type[0]))
    paint = f'<material name="paint_{geom.id}"><color rgba="{_words(geom.rgba)}"/></material>'
    origin = _origin(geom.pos, geom.quat)
    return shape and f"<visual>{origin}<geometry>{shape}</geometry>{paint}</visual>"


def _is_hinged(model, body):
    return body.jntnum[0] and model.jnt_type[body.jntadr[0]] == mujoco.mjtJoint.mjJNT_HINGE


def _joint(model, body):
    parent = model.body(body.parentid[0]).name
    frame = f'<parent link="{parent}"/><child link="{body.name}"/>{_origin(body.pos, body.quat)}'
    if not body.jntnum[0]:
        return f'<joint name="{body.name}_mount" type="fixed">{frame}</joint>'
    joint = model.joint(body.jntadr[0])
    kind, (low, high) = "revolute" if _is_hinged(model, body) else "prismatic", joint.range
    return (
        f'<joint name="{joint.name}" type="{kind}">{frame}<axis xyz="{_words(joint.axis)}"/>'
        f'<limit lower="{low}" upper="{high}" effort="1000" velocity="1000"/></joint>'
    )


def as_urdf(model, mass_factors, rotor_inertias, carrier, load_position, is_visible=False):
    """The text of a URDF file for a model with one tree, whose hinges are at their bodies' origins.

    Args:
        model: A compiled MuJoCo model. Of its shapes, only spheres and boxes collide.
        mass_factors: (bodies,) on each body's mass and inertia.
        rotor_inertias: kg m², by the name of the hinge.
        carrier: The name of the body to which the link ``LOAD`` is fixed.
        load_position: Where that link is, in m in the carrier's frame.
        is_visible: Whether its spheres, boxes and capsules are drawn.
    """
    bodies = [model.body(index) for index in range(1, model.nbody)]
    links = [
        _link(model, body, mass_factors[body.id], rotor_inertias, is_visible) for body in bodies
    ]
    joints = [_joint(model, body) for body in bodies[1:]]
    load = (
        f'<link name="{LOAD}">{_inertial(1e-6, [0, 0, 0], 1e-9 * np.eye(3))}</link>'
        f'<joint name="{LOAD}_mount" type="fixed"><parent link="{carrier}"/>'
        f'<child link="{LOAD}"/>{_origin(load_position)}</joint>'
    )
    return f'<robot name="unit">{"".join(links + joints)}{load}</robot>'
