"""Contracts as training frameworks export them, turned into entries of the config."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gap_monitor.config import document
from gap_monitor.config.load import MAX_BYTES, Tree
from gap_monitor.config.schema import Config
from gap_monitor.policy.importing import isaac_lab, mjlab, unitree
from gap_monitor.policy.network import load_onnx
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.files import read_text

#: Gives the model's joints, and those of them that have actuators.
ModelJoints = Callable[[], tuple[list[str], list[str]]]


def import_contract(config: Config, joints: ModelJoints) -> Tree:
    """What the policy's own files say. Empty where the config has the contract itself."""
    policy = config.policy
    file = policy and (policy.contract or (None if policy.observation else policy.path))
    if not file:
        return {}
    listed = next((s.joints for s in (*config.state, *config.command) if s.joints), None)
    by_number = listed if len(config.state) == 1 or not config.joints else None
    found = read_contract(file, joints, by_number or config.joints)
    if any(name.endswith("/kp") for name, _ in config.declared("command")):
        found.get("actuators", {}).pop("mode", None)
    return found


def read_contract(file: Path, joints: ModelJoints, motors: tuple[str, ...] | None = None) -> Tree:
    """``motors`` are the joints in the order of the vendor's SDK, if that is not the model's."""
    try:
        if file.suffix.lower() not in (".yaml", ".yml", ".json"):
            metadata = load_onnx(file).metadata
            return mjlab.read(metadata, joints) if "observation_names" in metadata else {}
        tree: Any = document.parse(read_text("contract", file, MAX_BYTES), str(file))
        if isinstance(tree, dict) and "joint_ids_map" in tree:
            return unitree.read(tree, motors or joints()[0])
        if isinstance(tree, dict) and isinstance(tree.get("actions"), list):
            return isaac_lab.read(tree)
    except KeyError as error:
        raise InputError(f"contract {file} has no {error}") from None
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        raise InputError(f"contract {file} cannot be read: {one_line(error)}") from None
    raise InputError(f"{file} is neither Isaac Lab's IO descriptors nor Unitree's deploy.yaml")
