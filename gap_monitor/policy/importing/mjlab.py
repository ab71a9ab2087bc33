"""The metadata that mjlab and BeyondMimic put into their ONNX files."""

from collections.abc import Callable, Mapping
from typing import Any

from gap_monitor.config.load import Tree
from gap_monitor.policy.importing.terms import by_joint, gains, term

_MOTION_WIDTHS = {"motion_anchor_pos_b": 3, "motion_anchor_ori_b": 6}


def read(metadata: Mapping[str, str], model: Callable[[], tuple[list[str], list[str]]]) -> Tree:
    def items(*keys: str) -> list[Any]:
        text = next((metadata[key] for key in keys if key in metadata), "")
        return [
            item.strip().split(";") if ";" in item else item.strip()
            for item in text.split(",")
            if text
        ]

    joints, names = items("joint_names"), items("observation_names")
    if not joints:
        raise KeyError("joint_names")
    driven, stiffness = items("action_joint_names") or joints, items("joint_stiffness")
    geared = joints
    if stiffness and len(stiffness) < len(joints):  # Gains cover the actuated joints only.
        actuated = model()[1]
        geared = driven if len(driven) == len(stiffness) else [j for j in joints if j in actuated]
        driven = driven if driven is not joints else geared
    widths = dict(_MOTION_WIDTHS)
    if "motion" in items("command_names"):
        widths["command"] = 2 * len(joints)
    columns = [
        items(*keys) or [None] * len(names)
        for keys in (
            ["observation_terms_scale"],
            ["observation_terms_clip"],
            ["observation_terms_history_length", "observation_history_lengths"],
        )
    ]
    observation = [
        term(name, joints, widths.get(name), *own)
        for name, *own in zip(names, *columns, strict=True)
    ]
    if "anchor_body_name" in metadata:  # This input only picks the frame of the reference motion.
        observation.append({"term": "constant", "value": 0.0, "input": "time_step"})
    actuators: Tree = {"mode": "position"}
    if stiffness:
        damping = by_joint("joint_damping", items("joint_damping") or 0, geared)
        actuators |= gains(by_joint("joint_stiffness", stiffness, geared), damping)
    policy = {
        "joints": driven,
        "observation": observation,
        "default_pose": by_joint("default_joint_pos", items("default_joint_pos") or 0, joints),
        "action_scale": by_joint("action_scale", items("action_scale") or 1, driven),
    }
    return {"actuators": actuators, "policy": policy}
