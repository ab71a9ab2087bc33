"""Hashes that say what a result was computed from. Where files lie does not enter them."""

import hashlib
import json
from typing import Any

import mujoco

from gap_monitor.config.schema import Config
from gap_monitor.config.values import Section
from gap_monitor.episodes.evaluator import METRIC_HASH
from gap_monitor.policy.contract import Policy
from gap_monitor.twin.robot import Robot


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def provenance(config: Config, robot: Robot, policy: Policy | None) -> dict[str, str]:
    """The identifying fields of a record."""
    hashes = {
        "model_hash": robot.hash,
        "policy_hash": policy.hash if policy else "",
        "metric_hash": METRIC_HASH,
    }
    settings = config.model_dump(
        mode="json",
        exclude_defaults=True,
        exclude={
            "name": True,
            "csv": True,
            "model": True,
            "messages": True,
            "lerobot": True,
            "policy": {"path": True, "callable": True, "contract": True, "encoder": {"path"}},
        },
    )
    return {
        "robot_id": config.name,
        "policy_id": policy.network.name if policy else "",
        "simulator": f"MuJoCo {mujoco.__version__}",
        "config_hash": digest([settings, hashes]),
        **hashes,
    }


def residual_settings(config: Config, robot: Robot) -> dict[str, Any]:
    """The settings that change residuals, and so bind a baseline."""
    servos = robot.actuation.joints
    return {
        "model": robot.hash,
        "channels": list(robot.layout.state),
        "rate": config.rate,
        "twin.horizon": config.horizon,
        "twin.command_delay": config.twin.command_delay,
        "twin.timestep": config.twin.timestep,
        "twin.ignore": robot.ignored,
        "grippers": sorted(config.grippers),
        "frame of velocities": list(robot.layout.world),
        "actuators.mode": list(servos.modes),
        "actuators.kp": servos.kp.tolist(),
        "actuators.kd": servos.kd.tolist(),
        "actuators": _given(config.actuators, "mode", "kp", "kd"),
        **{key: _given(getattr(config, key)) for key in ("base", "rotors", "drive", "load")},
    }


def _given(section: Section | None, *but: str) -> dict[str, Any]:
    """Only what differs from the defaults, so that a key added later leaves baselines valid."""
    return (
        section.model_dump(mode="json", exclude_defaults=True, exclude=set(but)) if section else {}
    )
