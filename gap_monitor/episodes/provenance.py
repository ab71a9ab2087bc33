"""Hashes that say what a result was computed from. Where files lie does not enter them."""

from typing import Any

import mujoco

from gap_monitor.config.schema import Config
from gap_monitor.config.values import Section
from gap_monitor.episodes.record import Provenance
from gap_monitor.episodes.task import Task
from gap_monitor.policy.contract import Policy
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.files import digest


def provenance(config: Config, robot: Robot, policy: Policy | None, task: Task) -> Provenance:
    """The identifying fields of a record."""
    snapshot = calibration(config, robot)
    hashes = {
        "model_hash": robot.hash,
        "calibration_hash": digest(snapshot),
        "policy_hash": policy.hash if policy else "",
        "metric_hash": task.metric_hash,
    }
    settings = config.model_dump(
        mode="json",
        exclude_defaults=True,
        exclude={
            **dict.fromkeys(("name", "csv", "model", "messages", "lerobot", "frame"), True),
            "calibration": True,
            "perception": {"scene": True, "camera": {"__all__": {"training"}}},
            "episodes": {"panel", "panel_hash", "metrics", "record", "lead_in", "disk_limit"},
            "policy": {"path": True, "callable": True, "contract": True, "encoder": {"path"}},
        },
    )
    settings = {key: value for key, value in settings.items() if value != {}}
    return Provenance(
        robot_id=config.name,
        policy_id=policy.network.name if policy else "",
        simulator=f"MuJoCo {mujoco.__version__}",
        calibration=snapshot,
        config_hash=digest([settings, hashes, task.panel_hash]),
        **hashes,
    )


def calibration(config: Config, robot: Robot) -> dict[str, Any]:
    """The values that the twins take from the config, over or beside the model's."""
    servos = robot.actuation.joints
    return {
        "twin.command_delay": config.twin.command_delay,
        "actuators.mode": list(servos.modes),
        "actuators.kp": servos.kp.tolist(),
        "actuators.kd": servos.kd.tolist(),
        "actuators": _given(config.actuators, "mode", "kp", "kd"),
        **{key: _given(getattr(config, key)) for key in ("base", "rotors", "drive", "load")},
        **({"twin.offsets": config.twin.offsets} if config.twin.offsets else {}),
        **({"fit": robot.calibration.cited()} if robot.calibration else {}),
    }


def residual_settings(config: Config, robot: Robot) -> dict[str, Any]:
    """The settings that change residuals, and so bind a baseline."""
    settings = calibration(config, robot)
    settings.pop("fit", None)  # Its values are in the model and the other settings.
    return settings | {
        "twin.offsets": config.twin.offsets or None,
        "model": robot.hash,
        "channels": list(robot.layout.state),
        "rate": config.rate,
        "twin.horizon": config.horizon,
        "twin.timestep": config.twin.timestep,
        "twin.ignore": robot.ignored,
        "grippers": sorted(config.grippers),
        "frame of velocities": list(robot.layout.world),
    }


def _given(section: Section | None, *but: str) -> dict[str, Any]:
    """Only what differs from the defaults, so that a key added later leaves baselines valid."""
    return (
        section.model_dump(mode="json", exclude_defaults=True, exclude=set(but)) if section else {}
    )
