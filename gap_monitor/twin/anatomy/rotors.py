"""A model's rotors, which may be spinning links, fixed links, sites, or not there at all."""

import math
import re
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.twin.anatomy.skeleton import UPRIGHT_AXIS, Skeleton
from gap_monitor.utils.jit import Floats

MIN_ROTORS = 3
#: Frames that nothing names as rotors must come in one of these numbers.
USUAL_ROTOR_COUNTS = (4, 6, 8)
#: In a ring of rotors, the nearest to the middle is at least this share as far out as the furthest.
#: The centre of mass and the ring's plane are within the same share of each other.
RING_TOLERANCE = 0.5
#: The least radius of the ring, in m.
MIN_RADIUS = 0.01
#: A quadcopter's rotors lie at about this multiple of its radius of gyration about the z axis.
ARM_PER_GYRATION = 1.3
#: An airframe's largest moment of inertia is over this multiple of the next. A disc's is twice it.
FLATNESS = 1.4

#: Where a model has both motors and propellers, the earlier name counts.
_ROTOR_NAMES = [re.compile(word, re.IGNORECASE) for word in ("prop", "rotor", "thrust", "motor")]
_FLYING_NAME = re.compile("copter|(quad|multi).?rotor|drone|uav|aerial|flying", re.IGNORECASE)
_WHEEL_NAME = re.compile("wheel|caster", re.IGNORECASE)
#: The x and y of PX4's four rotors on a quadcopter in X form, in the order of its outputs.
_QUADCOPTER = np.array([[1, -1, 0], [-1, 1, 0], [1, 1, 0], [-1, -1, 0]]) / math.sqrt(2)


class Rotor(NamedTuple):
    name: str
    position: Floats  # (3,) m in the root's frame.
    is_in_model: bool  # Whether the model has a site or a body of that name there.


def find_propellers(skeleton: Skeleton) -> list[Rotor]:
    """Links in a ring that spin without end about upright axes, and carry nothing."""
    links = [
        link
        for link in skeleton.parents
        if not skeleton.children[link]
        and len(skeleton.ancestors(link)) <= 1  # It may tilt.
        and skeleton.is_endless(skeleton.joints(link)[-1])
        and skeleton.is_upright(skeleton.joints(link)[-1])
    ]
    rotors = _at_bodies(skeleton, links)
    return rotors if _form_a_ring(skeleton, rotors) else []


def find_rotor_frames(skeleton: Skeleton) -> list[Rotor]:
    """Sites or links in a ring on the base.

    Unless the robot is one rigid body, they must also bear thrust or be named as rotors.
    """
    model, data = skeleton.model, skeleton.data
    base = skeleton.bodies(skeleton.root)
    sites = {
        i: Rotor(model.site(i).name, skeleton.in_root_frame(data.site_xpos[i]), True)
        for i in range(model.nsite)
        if model.site_bodyid[i] in base and model.site(i).name
    }
    links = _at_bodies(skeleton, base[1:])
    candidates = [[sites[site] for site in dict.fromkeys(_thrust_sites(model)) if site in sites]]
    for frames in (list(sites.values()), links):
        candidates += [[r for r in frames if name.search(r.name)] for name in _ROTOR_NAMES]
    if not skeleton.parents:
        for frames in (list(sites.values()), links):
            outer = _outermost(frames)
            if len(outer) in USUAL_ROTOR_COUNTS and _lie_high(skeleton, outer):
                candidates.append(outer)
    return next((rotors for rotors in candidates if _form_a_ring(skeleton, rotors)), [])


def assume_rotors(skeleton: Skeleton) -> list[Rotor]:
    """A quadcopter's rotors, for a model that shows none but seems to fly.

    It does if it has thrust or a flying robot's name, or is one rigid body as flat as an airframe.
    """
    model = skeleton.model
    base = max(skeleton.bodies(skeleton.root), key=lambda body: model.body_mass[body])
    least, middle, most = np.sort(model.body_inertia[base])
    is_flat = most > FLATNESS * middle and least > middle / FLATNESS**2
    is_jointed = not skeleton.is_free and model.body_jntnum[skeleton.root] > 0
    is_airframe = is_flat and not (
        skeleton.parents or is_jointed or skeleton.is_named(_WHEEL_NAME, skeleton.root)
    )
    has_thrust = skeleton.is_free and bool(_thrust_sites(model))
    name = model.names.partition(b"\0")[0].decode(errors="replace")  # The model's own comes first.
    is_named = _FLYING_NAME.search(name) or skeleton.is_named(_FLYING_NAME, *skeleton.children)
    if not (has_thrust or is_airframe or is_named) or not model.body_mass[base]:
        return []
    arm = ARM_PER_GYRATION * math.sqrt(most / model.body_mass[base])
    centre = skeleton.in_root_frame(skeleton.data.xipos[base])
    return [Rotor(f"rotor_{i}", centre + arm * way, False) for i, way in enumerate(_QUADCOPTER)]


def _thrust_sites(model: mujoco.MjModel) -> list[int]:
    is_thruster = model.actuator_trntype == mujoco.mjtTrn.mjTRN_SITE
    return [int(site) for site in model.actuator_trnid[is_thruster, 0]]


def _at_bodies(skeleton: Skeleton, bodies: list[int]) -> list[Rotor]:
    """A rotor at each named body. Some models place it by the body's centre of mass alone."""
    model, data, rotors = skeleton.model, skeleton.data, []
    for body in bodies:
        name = model.body(body).name
        origin, centre = skeleton.in_root_frame(np.array([data.xpos[body], data.xipos[body]]))
        is_placed = math.hypot(*origin[:2]) > MIN_RADIUS
        if name and is_placed and data.xmat[body, 8] > UPRIGHT_AXIS:
            rotors.append(Rotor(name, origin, True))
        elif name:
            rotors.append(Rotor(f"{name}_hub", origin if is_placed else centre, False))
    return rotors


def _outermost(frames: list[Rotor]) -> list[Rotor]:
    radii = [math.hypot(*frame.position[:2]) for frame in frames]
    return [f for f, r in zip(frames, radii, strict=True) if r > RING_TOLERANCE * max(radii)]


def _lie_high(skeleton: Skeleton, frames: list[Rotor]) -> bool:
    """Whether the frames are not below the centre of mass, as fixed wheels and feet are."""
    height = skeleton.in_root_frame(skeleton.centre_of_mass)[2]
    return all(frame.position[2] > height - MIN_RADIUS for frame in frames)


def _form_a_ring(skeleton: Skeleton, rotors: list[Rotor]) -> bool:
    """Whether they lie in a level ring around the centre of mass, so that they could lift it."""
    if len(rotors) < MIN_ROTORS:
        return False
    positions = np.array([rotor.position for rotor in rotors])
    x, y, z = (positions - skeleton.in_root_frame(skeleton.centre_of_mass)).T
    radii, angles = np.hypot(x, y), np.sort(np.arctan2(y, x))
    widest_gap = np.diff(angles, append=angles[0] + math.tau).max()
    is_round = radii.min() > max(MIN_RADIUS, RING_TOLERANCE * radii.max())
    return bool(is_round and widest_gap < math.pi and np.ptp(z) < radii.max())
