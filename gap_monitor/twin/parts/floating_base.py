"""Editing a model's spec so that its base floats, or is fixed, as the config says."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.twin.loading.contacts import separate_jointed_links
from gap_monitor.twin.parts.bodies import body_of_frame, free_joint
from gap_monitor.utils.errors import InputError

#: A free joint's entries in qpos: a position and a quaternion.
_FREE_QPOS = 7


class _Keyframe(NamedTuple):
    name: str
    qpos: list[float]
    ctrl: list[float]
    act: list[float]


def prepare_base(
    spec: mujoco.MjSpec, model: mujoco.MjModel, config: Config, joints: Sequence[str]
) -> str | None:
    """Free or fix the base, and give it a floor. Returns the name of its body, if it floats.

    ``model`` is what ``spec`` compiled to before any edit, and ``joints`` are the watched ones.
    """
    if config.rotors:
        root = int(model.body_rootid[body_of_frame(model, config.rotors.at[0], "rotors.at")])
    elif joints:
        root = int(model.body_rootid[model.joint(joints[0]).bodyid[0]])
    elif config.base.floating is False and model.njnt:  # A vehicle with no watched joint.
        root = int(model.body_rootid[model.jnt_bodyid[0]])
    else:
        return None
    body = spec.bodies[root]
    is_free = free_joint(model, root) is not None
    should_float = config.base.floating
    if should_float is None:
        should_float = bool(config.rotors) or (is_free and not config.drive)
    if should_float and not is_free and (root == 0 or model.body_jntnum[root]):
        raise InputError(f"the base cannot float: the model ties {body.name!r} to the world")
    if config.rotors and not should_float:
        raise InputError("rotors need a floating base")

    if should_float != is_free:
        _set_floating(spec, model, root, should_float)
    if not should_float:
        return None
    if not config.rotors and not _has_ground(model, root):
        _add_floor(spec, model)
    body.name = body.name or "gap_monitor_base"
    return str(body.name)


def _set_floating(spec: mujoco.MjSpec, model: mujoco.MjModel, root: int, floats: bool) -> None:
    """Add or delete the root's free joint, and its pose in each keyframe."""
    # MuJoCo checks the keyframes as a joint is deleted, so they are put back afterwards.
    keyframes = [_Keyframe(k.name, list(k.qpos), list(k.ctrl), list(k.act)) for k in spec.keys]
    for key in list(spec.keys):
        spec.delete(key)
    body = spec.bodies[root]
    if floats:
        body.add_freejoint()
    else:
        spec.delete(body.joints[0])
        separate_jointed_links(spec, body, deep=False)

    later_joints = np.flatnonzero(model.jnt_bodyid >= root)
    first = int(model.jnt_qposadr[later_joints[0]]) if len(later_joints) else model.nq
    for name, qpos, ctrl, act in keyframes:
        if qpos and floats:
            qpos[first:first] = [*model.body_pos[root], *model.body_quat[root]]
        elif qpos:
            del qpos[first : first + _FREE_QPOS]
        spec.add_key(name=name, qpos=qpos, ctrl=ctrl, act=act)


def _has_ground(model: mujoco.MjModel, root: int) -> bool:
    """Whether a geom that is not the robot's is fixed to the world."""
    is_fixed = model.body_weldid[model.geom_bodyid] == 0
    is_scenery = model.body_rootid[model.geom_bodyid] != root
    return bool((is_fixed & is_scenery).any())


def _add_floor(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    floor = spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], conaffinity=0xFFFF
    )
    floor.friction[0] = 0.0  # A contact takes the larger friction of its two geoms: the robot's.
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    if collides.any():  # The floor is as soft as the robot, so a fitted stiffness holds for both.
        floor.solref = np.quantile(model.geom_solref[collides], 0.5, axis=0, method="lower")
