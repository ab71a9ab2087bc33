"""What a model says about the robot: its kind, its joints or rotors, and objects beside it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

from gap_monitor.config.mechanics import ModelConfig
from gap_monitor.tools.init.draft import Draft, Entries, Guess
from gap_monitor.twin.anatomy.kinds import Anatomy, examine
from gap_monitor.twin.anatomy.rotors import Rotor
from gap_monitor.twin.anatomy.skeleton import Skeleton, within_ranges
from gap_monitor.twin.anatomy.wheels import Chassis
from gap_monitor.twin.loading.contacts import body_label, overlaps
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.parts.actuators import actuators_by_joint, is_scalar, servo_of
from gap_monitor.twin.parts.bodies import free_joint
from gap_monitor.twin.parts.joints import MAX_JOINTS, mimics
from gap_monitor.utils.errors import InputError

DESCRIPTION_TOPIC = "robot_description"
#: The guessed thrust of all rotors together, in multiples of the weight.
THRUST_TO_WEIGHT = 2
GRAVITY = 9.81  # m/s²
#: Links that overlap when a hinge turns by this many rad in either direction jam it.
NUDGE = 0.05

_GRIPPER_NAME = re.compile("grip|finger|jaw", re.IGNORECASE)


@dataclass
class RobotBody:
    """What the other parts of ``init`` need to know of the model. Empty if there is none."""

    joints: list[str] = field(default_factory=list)  # Not those of wheels or rotors.
    actuation_mode: str | None = None  # The mode of the model's first actuator.
    is_floating: bool = False
    pose: list[float] = field(default_factory=list)  # rad or m: each joint in the first keyframe.
    rotors: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)  # Free bodies other than the robot.
    chassis: Chassis | None = None
    legs: int = 0
    feet: list[str] = field(default_factory=list)  # Each leg's last link that has a shape.
    sites: list[str] = field(default_factory=list)  # The named ones on links that move.
    #: Whether an MJCF file fixes a legged robot's base, as for one that hangs on a stand.
    is_on_a_stand: bool = False
    notes: list[str] = field(default_factory=list)  # What the user should know of the draft.

    @property
    def driven(self) -> list[str]:
        """The names of the parts that take commands: the rotors if any, or else the joints."""
        return self.rotors or self.joints

    def keep_joints(self, names: set[str]) -> None:
        self.pose = [q for joint, q in zip(self.joints, self.pose, strict=True) if joint in names]
        self.joints = [joint for joint in self.joints if joint in names]


def draft_body(path: Path | None, description: str, draft: Draft) -> RobotBody:
    """Fill in ``model`` and what follows from it, but for the drive, which the log bears on too.

    With no ``path``, the model is ``description``: the text on a bag's ``robot_description``.
    """
    section: dict[str, object] = {"path": path.resolve()} if path else {"topic": DESCRIPTION_TOPIC}
    loaded = load_model(ModelConfig.model_validate(section), description)
    model = loaded.compile()
    draft.model = section
    if model.nbody == 1:  # Only the world.
        raise InputError(f"model {loaded.name} has no bodies or links")
    anatomy = examine(model)
    if pairs := _overlapping_links(anatomy.skeleton):
        section["no_contact"] = Guess(pairs, "their shapes overlap at rest, and would jam a joint")
    if anatomy.rotors:
        body = _draft_multirotor(anatomy, section, draft)
    else:
        body = _draft_joints(anatomy, draft)
        _draft_base(anatomy, body, draft, is_urdf=loaded.is_urdf)
    body.notes += loaded.notes
    return body


def _draft_joints(anatomy: Anatomy, draft: Draft) -> RobotBody:
    skeleton, model = anatomy.skeleton, anatomy.skeleton.model
    of_wheels = anatomy.chassis.joints if anatomy.chassis else frozenset()
    actuators = actuators_by_joint(model)
    joints = [name for name in actuators if model.joint(name).id not in of_wheels]
    mode = servo_of(model, actuators[joints[0]][0]).mode if joints else None
    if not actuators:
        joints = [x for x in _independent_joints(model) if model.joint(x).id not in of_wheels]
    free_bodies = [i for i in range(model.nbody) if free_joint(model, i) is not None]
    qpos = model.key_qpos[0] if model.nkey else model.qpos0
    body = RobotBody(
        joints=joints,
        actuation_mode=mode,
        pose=[float(qpos[model.joint(joint).qposadr[0]]) for joint in joints],
        objects=[name for i in free_bodies if i != skeleton.root and (name := model.body(i).name)],
        chassis=anatomy.chassis,
        legs=len(anatomy.legs),
        feet=[name for leg in anatomy.legs if (name := _foot_of(skeleton, leg))],
        sites=[
            site.name
            for site in map(model.site, range(model.nsite))
            if site.name and model.body_weldid[site.bodyid[0]]
        ],
    )
    draft.joints = joints or None
    if grippers := [joint for joint in joints if _GRIPPER_NAME.search(joint)]:
        draft.grippers = Guess(grippers, "they close on things, which is no fault")
    passive = [x for x in _independent_joints(model) if model.joint(x).id not in of_wheels]
    if passive := [joint for joint in passive if joint not in joints]:
        body.notes.append(
            f"{', '.join(passive)}: no actuator, so left out. If the log has such a joint, add it "
            "to joints, and list only the driven ones in command.joints"
        )
    if (model.jnt_type == mujoco.mjtJoint.mjJNT_BALL).any():
        body.notes.append("the model's ball joints cannot be watched or driven, and swing freely")
    return body


def _foot_of(skeleton: Skeleton, leg: int) -> str:
    model = skeleton.model
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    on_leg = np.isin(model.body_weldid[model.geom_bodyid], skeleton.subtree(leg))
    bodies = model.geom_bodyid[collides & on_leg]
    return str(model.body(bodies.max()).name) if len(bodies) else ""


def _draft_base(anatomy: Anatomy, body: RobotBody, draft: Draft, *, is_urdf: bool) -> None:
    skeleton, model = anatomy.skeleton, anatomy.skeleton.model
    section: dict[str, object] = {}
    can_float = not skeleton.joints(skeleton.root)
    if anatomy.chassis:
        if skeleton.is_free:
            section["floating"] = False  # The drive moves it.
    elif skeleton.is_free:
        body.is_floating = bool(body.joints)
    elif anatomy.legs and can_float:
        body.is_floating, body.is_on_a_stand = True, not is_urdf
        section["floating"] = Guess(True, f"it has {body.legs} legs. Set false if it is on a stand")
    elif is_urdf and can_float and body.joints:
        section["floating"] = Guess(False, "the model has no legs, wheels or rotors")
    elif sum(not skeleton.is_hinge(joint) for joint in skeleton.joints(skeleton.root)) > 1:
        body.notes.append("the model moves its base by sliding joints, which are watched as such")
    if body.is_floating and (imu := _imu_frame(skeleton, is_urdf=is_urdf)):
        section["site"] = Guess(imu, "the base's signals are those of this frame")
    draft.base = section or None
    can_touch = model.npair or model.geom_contype[skeleton.geoms(*skeleton.parents)].any()
    if body.is_floating and not can_touch:
        body.notes.append("no limb has a collision shape, so the twin cannot stand")


def _independent_joints(model: mujoco.MjModel) -> list[str]:
    """The named hinges and slides that do not mimic another joint."""
    followers = mimics(model)
    return [
        model.joint(i).name
        for i in range(model.njnt)
        if is_scalar(model, i) and i not in followers and model.joint(i).name
    ]


def _imu_frame(skeleton: Skeleton, *, is_urdf: bool) -> str | None:
    """A site on the base, or a URDF's link there, that is named as an IMU."""
    model, base = skeleton.model, skeleton.bodies(skeleton.root)
    frames = [model.site(i).name for i in range(model.nsite) if model.site_bodyid[i] in base]
    if is_urdf:
        frames += [model.body(body).name for body in base]
    return next((frame for frame in frames if "imu" in frame.lower()), None)


def _overlapping_links(skeleton: Skeleton) -> list[list[str]]:
    """The pairs of the robot's bodies that overlap at rest, or whichever way a hinge turns."""
    model, rest = skeleton.model, skeleton.data.qpos
    data = mujoco.MjData(model)

    def pairs_after(joint: int | None, turn: float) -> set[tuple[int, int]]:
        data.qpos[:] = rest
        if joint is not None:
            data.qpos[model.jnt_qposadr[joint]] += turn
            data.qpos[:] = within_ranges(model, data.qpos)
        return set(overlaps(model, data))

    pairs = pairs_after(None, 0.0)
    for joint in filter(skeleton.is_hinge, skeleton.joints(*skeleton.parents)[:MAX_JOINTS]):
        one_way, other_way = (pairs_after(joint, turn) - pairs for turn in (NUDGE, -NUDGE))
        if one_way and other_way:
            pairs |= one_way | other_way
    return [
        [body_label(model, first), body_label(model, second)]
        for first, second in sorted(pairs)
        if _are_of_one_robot(model, first, second)
    ]


def _are_of_one_robot(model: mujoco.MjModel, first: int, second: int) -> bool:
    if first:  # A model may fix each finger or arm to the world by itself.
        driven = {model.body_rootid[model.joint(j).bodyid[0]] for j in actuators_by_joint(model)}
        roots = set(model.body_rootid[[first, second]])
        are_fixed = all(free_joint(model, root) is None for root in roots)
        return len(roots) == 1 or (are_fixed and roots <= driven)
    # A model may draw the robot's base in the world itself, and hinge the first link on that.
    link = model.body_weldid[second]
    is_on_the_world = model.body_weldid[model.body_parentid[link]] == 0
    return bool(is_on_the_world and free_joint(model, link) is None)


def _draft_multirotor(
    anatomy: Anatomy, model_section: dict[str, object], draft: Draft
) -> RobotBody:
    skeleton, rotors = anatomy.skeleton, anatomy.rotors
    body = RobotBody(is_floating=True, rotors=[rotor.name for rotor in rotors])
    added = {r.name: r.position.round(4).tolist() for r in rotors if not r.is_in_model}
    if added:
        note = "m: the model has no frames at its rotors. Measure where they are, and count them"
        model_section["sites"] = Guess(added, note)
    draft.rotors = _rotors_section(skeleton, rotors)
    joints = skeleton.joints(*skeleton.parents)
    if others := [j for j in joints if not (skeleton.is_endless(j) and skeleton.is_upright(j))]:
        names = ", ".join(skeleton.model.joint(joint).name for joint in others)
        body.notes.append(f"{names} swing freely in the twin, until they have joints and a command")
    return body


def _rotors_section(skeleton: Skeleton, rotors: list[Rotor]) -> Entries:
    # Neighbours turn in opposite ways. The first to the left of the nose turns clockwise.
    positions = np.array([rotor.position for rotor in rotors])
    x, y, _ = (positions - positions.mean(axis=0)).T
    places = np.argsort(np.argsort(np.arctan2(y, x).round(6) % (2 * np.pi)))
    weight = GRAVITY * float(skeleton.model.body_subtreemass[skeleton.root])
    return {
        "at": Guess([rotor.name for rotor in rotors], "in the order of the commands"),
        "spin": Guess(
            [-1 if place % 2 else 1 for place in places],
            "as on a PX4 quadcopter: 1 turns clockwise",
        ),
        "max_thrust": Guess(
            float(f"{THRUST_TO_WEIGHT * weight / len(rotors):.3g}"),
            "N a rotor, if all together lift twice the weight",
        ),
    }
