"""Isaac Lab's IO descriptors."""

import math
from typing import Any

from gap_monitor.config.load import Tree
from gap_monitor.policy.importing.terms import (
    by_joint,
    gains,
    number,
    numbers,
    ranges_by_joint,
    term,
)

_MODES = {
    "JointPositionAction": "position",
    "RelativeJointPositionAction": "position",
    "JointVelocityAction": "velocity",
    "JointEffortAction": "torque",
}


def read(tree: Any) -> Tree:
    policy: Tree = {"joints": [], "action_scale": {}, "action_offset": {}, "default_pose": {}}
    clips: Tree = {"low": {}, "high": {}}
    modes: Tree = {}
    kinds = set()
    for action in tree["actions"]:
        kinds.add(kind := action["full_path"].rpartition(".")[2])
        if kind not in _MODES:
            raise ValueError(f"only {', '.join(_MODES)} can be imported, not {kind}")
        joints = action["joint_names"]
        policy["joints"] += joints
        policy["action_scale"] |= by_joint("scale", action["scale"], joints)
        policy["action_offset"] |= by_joint("offset", action.get("offset") or 0, joints)
        modes |= dict.fromkeys(joints, _MODES[kind])
        for end, own in (
            ranges_by_joint(action["clip"], joints) if action.get("clip") else {}
        ).items():
            clips[end] |= own
    if "RelativeJointPositionAction" in kinds:
        if len(kinds) > 1 or any(clips.values()):
            raise ValueError("relative actions cannot be imported with a clip or beside others")
        policy["relative_to"] = "state"
    if any(clips.values()):
        policy["command_clip"] = clips

    policy["observation"] = []
    for own in tree["observations"]["policy"]:
        shaping, joints = own.get("overloads") or {}, own.get("joint_names") or policy["joints"]
        name, width = own["name"], round(math.prod(numbers(own["shape"])))
        if (own.get("extras") or {}).get("modifiers"):
            name = f"{name} with modifiers"
        found = term(name, joints, width, *map(shaping.get, ("scale", "clip", "history_length")))
        policy["observation"].append(found | ({"absolute": True} if name == "joint_pos" else {}))
        if name == "joint_pos_rel":
            policy["default_pose"] |= by_joint(
                "joint_pos_offsets", own["joint_pos_offsets"], joints
            )

    actuators: Tree = {"mode": modes}
    if robot := (tree.get("articulations") or {}).get("robot"):
        kp, kd, armature = (
            {
                j: x
                for j, x in by_joint(key, robot.get(key) or 0, robot["joint_names"]).items()
                if j in modes
            }
            for key in (
                "default_joint_stiffness",
                "default_joint_damping",
                "default_joint_armature",
            )
        )
        actuators |= gains(kp, kd) | {"armature": {j: x for j, x in armature.items() if x} or None}
    policy["decimation"] = tree["scene"].get("decimation")
    return {
        "rate": round(1 / number(tree["scene"]["dt"]), 6),
        "actuators": actuators,
        "policy": policy,
    }
