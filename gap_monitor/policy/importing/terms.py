"""What the frameworks share: the names of their terms, and lists of numbers by joint."""

from collections.abc import Sequence
from typing import Any

from gap_monitor.config.load import Tree
from gap_monitor.config.values import LARGEST

_TWIST = ["base/linear_velocity_x", "base/linear_velocity_y", "base/angular_velocity_z"]
_KNOWN = {
    "base_linear_velocity": ("base_lin_vel", "root_lin_vel_b"),
    "base_angular_velocity": ("base_ang_vel", "root_ang_vel_b", "imu_ang_vel"),
    "projected_gravity": ("projected_gravity", "imu_projected_gravity"),
    "joint_position": ("joint_pos_rel", "joint_pos"),
    "joint_velocity": ("joint_vel_rel", "joint_vel"),
    "joint_effort": ("joint_effort",),
    "last_action": ("last_action", "actions"),
    "goal": ("velocity_commands", "generated_commands", "command"),
}


def number(text: Any) -> float:
    return float(str(text).lower().replace(".inf", "inf"))


def numbers(given: Any) -> list[float]:
    """One number or a list, however deeply a tensor was nested."""
    return (
        [x for own in given for x in numbers(own)] if isinstance(given, list) else [number(given)]
    )


def by_joint(what: str, given: Any, joints: Sequence[str]) -> dict[str, float]:
    values = numbers(given)
    if len(values) not in (1, len(joints)):
        raise ValueError(f"{what} has {len(values)} values for {len(joints)} joints")
    return {joint: values[i % len(values)] for i, joint in enumerate(joints)}


def ranges_by_joint(given: Any, joints: Sequence[str]) -> Tree:
    """From a pair of limits for each joint."""
    values = numbers(given)
    ends = {
        "low": by_joint("clip", values[::2], joints),
        "high": by_joint("clip", values[1::2], joints),
    }
    return {end: {j: x for j, x in own.items() if abs(x) <= LARGEST} for end, own in ends.items()}


def gains(kp: dict[str, float], kd: dict[str, float]) -> Tree:
    """Isaac Lab reports zero for the gains of explicit actuators, which then stay the config's."""
    found = {"kp": {j: x for j, x in kp.items() if x}, "kd": {j: x for j, x in kd.items() if x}}
    return {key: own for key, own in found.items() if own}


def term(
    name: str, joints: Sequence[str], width: int | None, scale: Any, clip: Any, history: Any
) -> Tree:
    """The config's term for a framework's. One that is not known is unmeasured."""
    kind = next((kind for kind, names in _KNOWN.items() if name in names), "unmeasured")
    if kind == "goal" and width not in (None, len(_TWIST)):
        kind = "unmeasured"
    found: Tree = {"term": kind, "name": name}
    if kind.startswith("joint"):
        found["joints"] = list(joints)
    elif kind == "goal":
        found["signals"] = _TWIST
    elif kind == "unmeasured" and width:
        found["width"] = width
    if scale is not None:
        factors = numbers(scale)
        found["scale"] = factors if len(set(factors)) > 1 else factors[0]
    if clip is not None:
        ends = zip(("low", "high"), numbers(clip), strict=True)
        found["clip"] = {end: value for end, value in ends if abs(value) <= LARGEST} or None
    found["history"] = max(1, int(number(history or 1)))
    return found
