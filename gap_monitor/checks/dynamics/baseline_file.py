"""Saving and loading a baseline, together with the settings that its residuals depend on."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import digest, read_versioned_json, write_atomically
from gap_monitor.utils.json_types import JsonObject

FORMAT = "gap_monitor.baseline"
VERSION = 1
MAX_BYTES = 16 << 20
#: The most characters of a setting's value that an error message quotes.
_QUOTED = 80


class _Envelope(BaseModel):
    """What the file holds beside the fields of ``Baseline``."""

    settings: JsonObject
    sensors: JsonObject = {}


def baseline_json(baseline: Baseline) -> JsonObject:
    """The baseline as JSON, with the file's keys. ``Baseline.model_validate`` is the inverse."""
    return baseline.model_dump(mode="json", by_alias=True)


def baseline_id(baseline: Baseline | None) -> str:
    """A hash that tells baselines apart; empty for none."""
    return digest(baseline_json(baseline)) if baseline else ""


def save_baseline(
    path: Path, baseline: Baseline, sensors: Mapping[str, JsonObject], settings: JsonObject
) -> None:
    """Write a baseline file. ``sensors`` has each range sensor's and camera's, by topic."""
    content = {
        "format": FORMAT,
        "version": VERSION,
        "settings": settings,
        **baseline_json(baseline),
        "sensors": dict(sensors),
    }
    write_atomically(path, json.dumps(content) + "\n")


def load_baseline(path: Path, settings: JsonObject) -> tuple[Baseline, dict[str, JsonObject]]:
    """Read the robot's baseline, and its sensors' baselines by topic.

    Raises ``InputError`` if the file is damaged, or was learned under other ``settings``.
    """
    try:
        saved = read_versioned_json("baseline", path, FORMAT, VERSION, MAX_BYTES)
        envelope = _Envelope.model_validate(saved)
        for key, now in settings.items():
            if (then := envelope.settings.get(key)) != now:
                raise InputError(
                    f"baseline {path} was learned with another {key} ({str(then)[:_QUOTED]}, now "
                    f"{str(now)[:_QUOTED]}). Learn a new one with gap-monitor baseline"
                )
        baseline = Baseline.model_validate(saved)
        if baseline.channels != len(settings["channels"]):
            raise ValueError("channels")
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not a baseline that gap-monitor baseline wrote") from None
    return baseline, envelope.sensors


def check_replaceable(path: Path) -> None:
    """Raise ``InputError`` if saving to ``path`` would overwrite anything but a baseline."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file for the baseline")
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(200)
        if head and FORMAT.encode() not in head:
            raise InputError(f"{path} exists and is no baseline; choose another name")
