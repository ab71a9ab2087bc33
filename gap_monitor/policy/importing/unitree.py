"""Unitree's ``deploy.yaml``. Its gains are in the SDK's order, and all else in the policy's."""

from collections.abc import Sequence
from typing import Any

from gap_monitor.config.load import Tree
from gap_monitor.config.values import UNUSED
from gap_monitor.policy.importing.terms import (
    by_joint,
    gains,
    number,
    numbers,
    ranges_by_joint,
    term,
)

_AXES = ("lin_vel_x", "lin_vel_y", "ang_vel_z")


def read(tree: Any, motors: Sequence[str]) -> Tree:
    """``motors`` names the joints in the SDK's order."""
    ids = [round(at) for at in numbers(tree["joint_ids_map"])]
    if min(ids) < 0 or max(ids) >= len(motors) or any(motors[at] == UNUSED for at in ids):
        raise ValueError(
            f"joint_ids_map goes up to motor {max(ids)}, but the robot has {len(motors)}: "
            f"{', '.join(motors)}. List them in state.joints, in the SDK's order"
        )
    joints = [motors[at] for at in ids]
    if list(tree["actions"]) != ["JointPositionAction"]:
        raise ValueError(
            f"only a JointPositionAction can be imported, not {', '.join(tree['actions'])}"
        )
    action = tree["actions"]["JointPositionAction"]
    driven = _picked(action.get("joint_ids"), joints)
    policy: Tree = {
        "joints": driven,
        "default_pose": by_joint("default_joint_pos", tree["default_joint_pos"], joints),
        "action_scale": by_joint("scale", action.get("scale") or 1, driven),
        "action_offset": by_joint("offset", action.get("offset") or 0, driven),
        "command_clip": action.get("clip") and ranges_by_joint(action["clip"], driven),
        "observation": [],
    }
    groups = tree["observations"]
    grouped = not any(isinstance(own, dict) and "params" in own for own in groups.values())
    for network_input, group in groups.items() if grouped else [(None, groups)]:
        for name, own in group.items():
            if isinstance(own, dict):
                policy["observation"].append(
                    _term(name, own, joints, tree) | {"input": network_input}
                )
            elif str(own).lower() == "true" and name == "use_gym_history":
                policy["history_layout"] = "by_time"
            elif name == "scale_first":
                policy["scale_first"] = own
    kp, kd = (
        {motors[at]: numbers(tree[key])[at] for at in ids} for key in ("stiffness", "damping")
    )
    actuators = {"mode": "position", **gains(kp, kd)}
    return {"rate": round(1 / number(tree["step_dt"]), 6), "actuators": actuators, "policy": policy}


def _picked(ids: Any, joints: list[str]) -> list[str]:
    """A slice of all joints is saved under a Python tag, and reads as a list of nulls."""
    if not isinstance(ids, list) or not ids or None in ids:
        return joints
    return [joints[round(at)] for at in numbers(ids)]


def _term(name: str, own: Any, joints: list[str], tree: Any) -> Tree:
    params, scale = own.get("params") or {}, own.get("scale")
    joints = _picked((params.get("asset_cfg") or {}).get("joint_ids"), joints)
    width = len(scale) if isinstance(scale, list) else None
    found = term(name, joints, width, scale, own.get("clip"), own.get("history_length"))
    if name == "gait_phase":
        found.pop("width", None)
        found |= {"term": "gait_phase", "period": params["period"]}
    elif name == "joint_pos":
        found["absolute"] = True
    elif name == "velocity_commands" and not found.get("clip"):
        ranges = tree["commands"]["base_velocity"]["ranges"]
        low, high = zip(*(numbers(ranges[axis]) for axis in _AXES), strict=True)
        found["clip"] = {"low": list(low), "high": list(high)}
    return found
