"""The baseline file: a healthy model, bound to the settings that shaped its residuals."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.core.detector import MEAN_TERMS, SPREAD_TERMS
from gap_monitor.diagnosis.healthy import Healthy
from gap_monitor.errors import InputError
from gap_monitor.files import read_text, write_whole

FORMAT = "gap_monitor.baseline"
VERSION = 1
MAX_BYTES = 16 << 20


def to_json(healthy: Healthy) -> dict[str, Any]:
    return {f.name: np.asarray(getattr(healthy, f.name)).tolist() for f in fields(healthy)}


def from_json(saved: dict[str, Any], channels: int) -> Healthy:
    """Raises ValueError, TypeError or KeyError on anything that ``to_json`` did not write."""
    shapes = {
        "mean": (channels, MEAN_TERMS),
        "spread": (channels, SPREAD_TERMS),
        "doubt": (channels, MEAN_TERMS, MEAN_TERMS),
    }
    values: dict[str, Any] = {}
    for name in (f.name for f in fields(Healthy)):
        array = np.array(saved[name], float)
        if array.shape != shapes.get(name, ()) or not np.isfinite(array).all():
            raise ValueError(name)
        values[name] = array if array.shape else float(array)
    if min(values["tail_count"], values["tail_power"], values["seconds"]) < 1:
        raise ValueError("tail_count")
    return Healthy(**values)


def save_baseline(path: Path, healthy: Healthy, settings: dict[str, Any]) -> None:
    content = {"format": FORMAT, "version": VERSION, "settings": settings, **to_json(healthy)}
    write_whole(path, json.dumps(content) + "\n")


def load_baseline(path: Path, settings: dict[str, Any]) -> Healthy:
    """Read a baseline, which must have been learned under the same ``settings``."""
    try:
        saved = json.loads(read_text("baseline", path, MAX_BYTES))
        if saved["format"] != FORMAT:
            raise ValueError
        if saved["version"] > VERSION:
            raise InputError(f"baseline {path} comes from a newer gap_monitor; upgrade to read it")
        for key, now in settings.items():
            then = saved["settings"].get(key)
            if then != now:
                raise InputError(
                    f"baseline {path} was learned with another {key} ({str(then)[:80]}, now "
                    f"{str(now)[:80]}). Learn a new one with gap-monitor baseline"
                )
        return from_json(saved, len(settings["channels"]))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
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
