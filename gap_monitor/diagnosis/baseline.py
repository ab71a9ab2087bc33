"""The baseline file: a healthy model, bound to the settings that shaped its residuals."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.core.detector import MEAN_TERMS, SPREAD_TERMS, STATISTICS
from gap_monitor.diagnosis.healthy import FAMILIES, Healthy
from gap_monitor.errors import InputError
from gap_monitor.files import read_stored, write_whole

FORMAT = "gap_monitor.baseline"
VERSION = 1
MAX_BYTES = 16 << 20
_LEAST_BUDGET = 1e-4  # False alerts an hour.


def to_json(healthy: Healthy) -> dict[str, Any]:
    values = {f.name: getattr(healthy, f.name) for f in fields(healthy)}
    return {
        name: own.tolist() if isinstance(own, np.ndarray) else own for name, own in values.items()
    }


def from_json(saved: dict[str, Any], channels: int) -> Healthy:
    """Raises ValueError, TypeError or KeyError on anything that ``to_json`` did not write."""
    shapes = {
        "mean": (channels, MEAN_TERMS),
        "spreads": (channels, 3, SPREAD_TERMS),
        "doubt": (channels, MEAN_TERMS, MEAN_TERMS),
        "reach": (2,),
        "mixing": (channels, channels),
        "centre": (channels + 1, STATISTICS),
        "scale": (channels + 1, STATISTICS),
        "tails": (FAMILIES, 4),
        "correlation": (channels, channels),
        "seconds": (),
    }
    values: dict[str, Any] = {}
    for name, shape in shapes.items():
        array = np.array(saved[name], float)
        positive = name in ("reach", "scale", "tails", "seconds")
        sound = (np.abs(array) < 1e30).all() and not (positive and (array < 1e-30).any())
        if array.shape != shape or not sound:
            raise ValueError(name)
        values[name] = array if shape else float(array)
    standing = [
        {"key": str(gap["key"]), "sizes": np.clip(gap["sizes"], -1e6, 1e6).astype(float).tolist()}
        for gap in saved["standing"]
    ]
    healthy = Healthy(**values, standing=standing)
    try:
        with np.errstate(all="raise", under="ignore"):
            healthy.thresholds(_LEAST_BUDGET)
    except FloatingPointError:
        raise ValueError("tails") from None
    return healthy


def save_baseline(
    path: Path, healthy: Healthy, sensors: Mapping[str, Any], settings: dict[str, Any]
) -> None:
    content = {"format": FORMAT, "version": VERSION, "settings": settings, **to_json(healthy)}
    write_whole(path, json.dumps(content | {"sensors": dict(sensors)}) + "\n")


def load_baseline(path: Path, settings: dict[str, Any]) -> tuple[Healthy, dict[str, Any]]:
    """The robot's part, which must have been learned under these ``settings``; and the sensors'."""
    try:
        saved = read_stored("baseline", path, FORMAT, VERSION, MAX_BYTES)
        for key, now in settings.items():
            then = saved["settings"].get(key)
            if then != now:
                raise InputError(
                    f"baseline {path} was learned with another {key} ({str(then)[:80]}, now "
                    f"{str(now)[:80]}). Learn a new one with gap-monitor baseline"
                )
        return from_json(saved, len(settings["channels"])), dict(saved.get("sensors", {}))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError):
        raise InputError(f"{path} is not a baseline that gap-monitor baseline wrote") from None


def check_replaceable(path: Path) -> None:
    """Refuse to write a baseline over anything but another one, such as a log."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file for the baseline")
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(200)
        if head and FORMAT.encode() not in head:
            raise InputError(f"{path} exists and is no baseline; choose another name")
