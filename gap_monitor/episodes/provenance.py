"""Hashes that say what a result was computed from. Where files lie does not enter them.

Stored records and baselines are compared by what these functions return, so their keys and values
are part of those files' formats.
"""

from typing import Any

import mujoco

from gap_monitor.config.schema import Config
from gap_monitor.config.values import ConfigSection
from gap_monitor.episodes.record import Provenance
from gap_monitor.episodes.task import Task
from gap_monitor.policy.contract import Policy
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.files import digest
from gap_monitor.utils.json_types import JsonObject

#: The config's keys that stay out of ``config_hash``, as pydantic's ``exclude`` takes them. They
#: name files, whose content has a hash of its own, or only say how data is read or stored.
_UNHASHED_KEYS: Any = {
    "name": True,
    "csv": True,
    "model": True,
    "messages": True,
    "lerobot": True,
    "frame": True,
    "calibration": True,
    "retrain": True,
    "prometheus": True,
    "agents": {"table"},
    "perception": {"scene": True, "camera": {"__all__": {"training"}}},
    "episodes": {"panel", "panel_hash", "metrics", "record", "lead_in", "disk_limit"},
    "policy": {
        "path": True,
        "callable": True,
        "contract": True,
        "encoder": {"path"},
        "maybe_still_below": True,
    },
}


def provenance(config: Config, robot: Robot, policy: Policy | None, task: Task) -> Provenance:
    """The names and hashes that identify a record's robot, model, policy, config and metrics."""
    return _provenance(config, robot, policy, task, robot.hash)


def version_1_config_hash(config: Config, robot: Robot, policy: Policy | None, task: Task) -> str:
    """The ``config_hash`` that a replay of version 1 has. It leaves out the model's meshes."""
    return _provenance(config, robot, policy, task, robot.identity.xml_hash).config_hash


def _provenance(
    config: Config, robot: Robot, policy: Policy | None, task: Task, model_hash: str
) -> Provenance:
    calibration = _calibration(config, robot)
    hashes = {
        "model_hash": model_hash,
        "calibration_hash": digest(calibration),
        "policy_hash": policy.hash if policy else "",
        "metric_hash": task.metric_hash,
    }
    settings = config.model_dump(mode="json", exclude_defaults=True, exclude=_UNHASHED_KEYS)
    settings = {key: value for key, value in settings.items() if value != {}}
    return Provenance(
        robot_id=config.name,
        policy_id=policy.network.name if policy else "",
        simulator=f"MuJoCo {mujoco.__version__}",
        calibration=calibration,
        config_hash=digest([settings, hashes, task.panel_hash]),
        **hashes,
    )


def residual_settings(config: Config, robot: Robot) -> JsonObject:
    """The settings that change residuals. A baseline file stores them, and is bound to them."""
    settings = _calibration(config, robot)
    settings.pop("fit", None)  # Its values are in the model and the other settings.
    return settings | {
        "twin.offsets": config.twin.offsets or None,
        "model": robot.identity.xml_hash,  # A baseline lists the meshes' hashes one by one.
        "channels": list(robot.layout.state),
        "rate": config.rate,
        "twin.horizon": config.horizon,
        "twin.timestep": config.twin.timestep,
        "twin.ignore": robot.ignored,
        "grippers": sorted(config.grippers),
        "frame of velocities": list(robot.layout.world),
    }


def _calibration(config: Config, robot: Robot) -> JsonObject:
    """The values that the twins take from the config, over or beside the model's."""
    servos = robot.actuation.joints
    values: JsonObject = {
        "twin.command_delay": config.twin.command_delay,
        "actuators.mode": list(servos.modes),
        "actuators.kp": servos.kp.tolist(),
        "actuators.kd": servos.kd.tolist(),
        "actuators": _non_defaults(config.actuators, exclude={"mode", "kp", "kd"}),
        "base": _non_defaults(config.base),
        "rotors": _non_defaults(config.rotors),
        "drive": _non_defaults(config.drive),
        "load": _non_defaults(config.load),
    }
    if config.twin.offsets:
        values["twin.offsets"] = config.twin.offsets
    if edits := _non_defaults(config.model, exclude={"path", "topic", "packages"}):
        values["model edits"] = edits
    if agents := config.agents:
        values["agents' model"] = [_non_defaults(agents.people), _non_defaults(agents.vehicles)]
    if robot.calibration:
        values["fit"] = robot.calibration.to_json()
    return values


def _non_defaults(section: ConfigSection | None, exclude: set[str] | None = None) -> JsonObject:
    """A section's non-default values. Omitting defaults keeps baselines valid if a key is added."""
    if section is None:
        return {}
    return section.model_dump(mode="json", exclude_defaults=True, exclude=exclude)
