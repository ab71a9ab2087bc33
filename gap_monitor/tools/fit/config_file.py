"""The user's config, with the fitted values that a model cannot hold."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from gap_monitor.config.schema import Config
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.fit.model_file import ModelFile
from gap_monitor.tools.fit.parameters import Parameter, commanded
from gap_monitor.twin.calibration import FILE as CALIBRATION
from gap_monitor.twin.robot import Robot

MODEL = "model.xml"
_HEAD = f"# Written by gap-monitor fit. {CALIBRATION} has each value's interval.\n"


def config_text(
    config: Config,
    robot: Robot,
    moved: Mapping[Parameter, float],
    model: ModelFile | None,
    folder: Path,
    training: Mapping[str, Sequence[float]] | None,
) -> str:
    """``robot`` has the fitted values, of which ``moved`` are new.

    With no ``training``, the config keeps its own, and its accepted gaps.
    """
    tree = _plain(config.model_dump(exclude_unset=True), folder.resolve())
    tree["calibration"] = CALIBRATION
    if training is not None:
        tree |= {"training": dict(training), "accepted": None}
    twin = tree.setdefault("twin", {})
    twin["command_delay"] = 0.0 if model and model.has_delay else robot.command_delay / SECOND
    twin["offsets"] = {
        n: v for n, v in zip(robot.layout.state, robot.offsets.tolist(), strict=True) if v
    }
    if model:
        tree["model"] = {"path": MODEL}
        tree["actuators"] = tree.get("actuators", {}) | _of_actuators(
            config, robot, model, {(p.part, p.quantity) for p in moved}
        )
    for parameter, value in moved.items():
        if parameter.part in ("rotors", "drive") and parameter.part in tree:
            tree[parameter.part][parameter.quantity] = value
    if rotors := robot.actuation.rotors:
        tree["rotors"]["strength"] = robot.model.actuator_gainprm[rotors.ids, 0].tolist()
    return _HEAD + yaml_text(_without_blanks(tree))


def _of_actuators(
    config: Config, robot: Robot, file: ModelFile, moved: set[tuple[str, str]]
) -> dict[str, Any]:
    """The keys by which the config overrides the model, or for which that has no place."""
    model, servos, joints = robot.model, robot.actuation.joints, commanded(robot)
    values = {
        "kp": servos.kp,
        "kd": servos.kd,
        "strength": servos.strength,
        "lag": model.actuator_dynprm[servos.ids, 0],
        "effort_limit": model.actuator_forcerange[servos.ids, 1],
        "armature": model.dof_armature[servos.dofs],
    }
    found = {}
    for key, own in values.items():
        holders = {"strength": (), "armature": joints, "kp": file.servos, "kd": file.servos}.get(
            key, file.actuators
        )
        wanted = {j for j in joints if (j, key) in moved and j not in holders}
        if key in (
            "kp",
            "kd",
        ):  # The model's gains include the strength, which the twin applies again.
            wanted |= {
                j for j, s in zip(joints, servos.strength, strict=True) if s != 1 and j in holders
            }
        given = getattr(config.actuators, key)
        if given is not None:
            wanted.update(given if isinstance(given, dict) else joints)
            wanted.update(j for j in joints if (j, key) in moved)
        if wanted and (key != "kp" or any(servos.kp)):
            found[key] = {
                j: value for j, value in zip(joints, own.tolist(), strict=True) if j in wanted
            }
    return found


def _plain(value: Any, folder: Path) -> Any:
    """As YAML can hold it, with paths as seen from ``folder``."""
    if isinstance(value, dict):
        return {
            key: _function(own, folder) if key == "callable" and own else _plain(own, folder)
            for key, own in value.items()
        }
    if isinstance(value, list | tuple):
        return [_plain(own, folder) for own in value]
    if isinstance(value, Path):
        path = value.parent.resolve() / value.name
        near = len(Path(os.path.commonpath([path, folder])).parts) > 2
        return os.path.relpath(path, folder) if near else str(path)
    return value


def _function(given: str, folder: Path) -> str:
    module, _, name = given.rpartition(":")
    return f"{_plain(Path(module), folder)}:{name}" if module.endswith(".py") else given


def _without_blanks(tree: dict[str, Any]) -> dict[str, Any]:
    tree["twin"] = {key: own for key, own in tree["twin"].items() if own != {}}
    return {key: own for key, own in tree.items() if own not in (None, {})}


def yaml_text(tree: Mapping[str, Any]) -> str:
    return yaml.safe_dump(
        tree, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )
