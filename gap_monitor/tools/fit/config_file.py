"""Writing the fitted config: the user's, with the new model and the values MJCF cannot hold."""

import math
import os
import tempfile
from collections.abc import Callable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from gap_monitor.config.load import MAX_BYTES, load_config
from gap_monitor.config.mechanics import ActuatorsConfig
from gap_monitor.config.schema import Config
from gap_monitor.config.values import FUNCTION_KEYS
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.fit.model_file import MODEL_FILE, ModelFile, MovedKeys
from gap_monitor.tools.fit.yaml_text import dump_yaml, edit_yaml
from gap_monitor.twin import calibration
from gap_monitor.twin.parameters.adjusting import commanded_joints
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_text
from gap_monitor.utils.json_types import JsonObject

HEADER = f"# Written by gap-monitor fit. {calibration.FILE} has each value's interval.\n"
#: A path is written relative to the fit's folder if the two share at least this many leading
#: components (``/home/me`` has three). Files that share fewer are unlikely to be moved together.
MIN_SHARED_PARTS = 3
#: Sections whose mappings, by joint, signal or cause, mean the same in any order.
_UNORDERED_SECTIONS = {"actuators", "twin", "training"}


def fitted_settings(
    config: Config,
    robot: Robot,
    moved: Mapping[Parameter, float],
    *,
    model_file: ModelFile | None,
    folder: Path,
    keeps_accepted: bool = False,
) -> JsonObject:
    """The settings of the fitted config that will be written to ``folder``.

    They include the ``--set`` overrides and the values from the policy's contract. ``robot`` has
    the fitted values, and ``moved`` holds those that the fit changed. The accepted gaps were those
    of the old model, so they are dropped unless ``keeps_accepted``.
    """
    settings = _settings_of(config, lambda path: _as_seen_from(folder.resolve(), path))
    settings["calibration"] = calibration.FILE
    settings["training"] = {key: list(ends) for key, ends in config.trained_ranges.items()}
    if not keeps_accepted:
        settings.pop("accepted", None)

    twin = settings.setdefault("twin", {})
    model_has_delay = model_file and model_file.has_delay
    twin["command_delay"] = 0.0 if model_has_delay else robot.command_delay / SECOND
    offsets = zip(robot.layout.state, robot.offsets.tolist(), strict=True)
    twin["offsets"] = {signal: offset for signal, offset in offsets if offset}
    if not twin["offsets"]:
        del twin["offsets"]

    if model_file:
        settings["model"] = {"path": MODEL_FILE}
        keys = {(parameter.part, parameter.quantity) for parameter in moved}
        overrides = _actuator_overrides(config.actuators, robot, model_file, keys)
        settings.setdefault("actuators", {}).update(overrides)
    for parameter, value in moved.items():
        if parameter.part in ("rotors", "drive") and parameter.part in settings:
            settings[parameter.part][parameter.quantity] = value
            if math.isinf(value):  # No limit.
                del settings[parameter.part][parameter.quantity]
    if rotors := robot.actuation.rotors:
        settings["rotors"]["strength"] = robot.model.actuator_gainprm[rotors.ids, 0].tolist()
    return {key: value for key, value in settings.items() if value not in (None, {})}


def _actuator_overrides(
    actuators: ActuatorsConfig, robot: Robot, model_file: ModelFile, moved: MovedKeys
) -> dict[str, dict[str, float]]:
    """The fitted values for the config's ``actuators`` section, by key and then by joint.

    A value goes there if the user's config already overrides it, or the model has no place for it.
    """
    model, servos = robot.model, robot.actuation.joints
    joints = commanded_joints(robot)
    # For each key, its value on each joint, and the joints for which the model holds it.
    keys = {
        "kp": (servos.kp, model_file.servos),
        "kd": (servos.kd, model_file.servos),
        "strength": (servos.strength, set()),
        "backlash": (servos.backlash, set()),
        "lag": (model.actuator_dynprm[servos.ids, 0], set(model_file.actuators)),
        "effort_limit": (model.actuator_forcerange[servos.ids, 1], set(model_file.actuators)),
        "armature": (model.dof_armature[servos.dofs], set(joints)),
    }
    if not any(servos.kp):
        del keys["kp"]
    overrides = {}
    for key, (values, in_model) in keys.items():
        moved_joints = {joint for joint in joints if (joint, key) in moved}
        configured = getattr(actuators, key)
        if configured is None:
            wanted = moved_joints - in_model
        else:
            wanted = moved_joints.union(configured if isinstance(configured, dict) else joints)
        if key in ("kp", "kd"):
            # The model's gains include the strength, which the twin would apply a second time.
            strengths = zip(joints, servos.strength, strict=True)
            wanted |= in_model & {joint for joint, strength in strengths if strength != 1}
        if wanted:
            by_joint = zip(joints, values.tolist(), strict=True)
            overrides[key] = {joint: value for joint, value in by_joint if joint in wanted}
    return overrides


def config_text(
    settings: JsonObject, original: Path, folder: Path, once_moved: JsonObject | None = None
) -> str:
    """``settings`` as YAML: an edit of the file ``original`` that keeps its comments and order.

    Some valid configs cannot be edited safely, such as one whose YAML alias would carry a fitted
    value to a second key. Those are written afresh. To detect them, the edited text is loaded from
    ``folder``, which must already hold the files that the text names. If those will be moved,
    ``once_moved`` has the settings with the paths as seen from there, and the text is theirs.
    """
    final = once_moved or settings
    try:
        text = read_text("config", original, MAX_BYTES).removeprefix(HEADER)
        old = _settings_in_file(original, settings["rate"])
        trial, edited = (edit_yaml(text, old, new) for new in (settings, final))
        if trial and edited and _mean_the_same(trial, dump_yaml(settings), folder):
            return HEADER + edited
    except InputError:
        pass
    return HEADER + dump_yaml(final)


def _settings_in_file(path: Path, rate: float) -> JsonObject | None:
    """The settings in the file alone. None if the file is complete only with ``--set``."""
    try:
        config = load_config(path, (), {"rate": rate})  # The rate may be the contract's.
    except InputError:
        return None
    # The file's paths are relative to its own folder. Blanking them makes the edit rewrite each
    # one.
    return _settings_of(config, lambda _: "")


def _mean_the_same(text: str, other_text: str, folder: Path) -> bool:
    """Whether two texts load as the same config. Raises ``InputError`` if either is invalid."""
    config, other = load_text(text, folder), load_text(other_text, folder)
    if config.model_dump(exclude_unset=True) != other.model_dump(exclude_unset=True):
        return False
    # Dictionaries compare equal in any order, but the order of the modes sets their precedence.
    ordered = config.model_dump_json(exclude=_UNORDERED_SECTIONS)
    return ordered == other.model_dump_json(exclude=_UNORDERED_SECTIONS)


def load_text(text: str, folder: Path) -> Config:
    """The config that ``text`` would be as a file in ``folder``."""
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".config") as file:
        file.write(text.encode("utf-8", errors="replace"))
        file.flush()
        return load_config(Path(file.name))


def _settings_of(config: Config, write_path: Callable[[Path], str]) -> JsonObject:
    """The keys that ``config`` sets, as plain YAML types. ``write_path`` spells each path."""

    def convert(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: convert(item, name) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [convert(item) for item in value]
        if isinstance(value, Enum):
            return value.value
        if isinstance(value, Path):
            return write_path(value)
        if key in FUNCTION_KEYS and isinstance(value, str):
            module, _, function = value.rpartition(":")
            if module.endswith(".py"):
                return f"{write_path(Path(module))}:{function}"
        return value

    return dict(convert(config.model_dump(exclude_unset=True)))


def _as_seen_from(folder: Path, path: Path) -> str:
    path = path.parent.resolve() / path.name  # A link keeps its own name.
    shared = Path(os.path.commonpath([path, folder]))
    return os.path.relpath(path, folder) if len(shared.parts) >= MIN_SHARED_PARTS else str(path)
