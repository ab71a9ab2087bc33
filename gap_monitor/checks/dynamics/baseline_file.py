"""Saving and loading a baseline, together with what it was learned on."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from gap_monitor.checks.agents.baseline import BehaviorBaseline
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import json_of_format
from gap_monitor.utils.files import digest, read_versioned_json
from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.output import OutputFile
from gap_monitor.utils.unit_names import may_be_same_unit

FORMAT = "gap_monitor.baseline"
#: Version 1 has no ``unit`` and no ``assets``, and another model; see ``baseline_version_1``.
VERSION = 2
BASELINE = json_of_format("baseline", FORMAT)
MAX_BYTES = 16 << 20
#: How many earlier versions stay beside a baseline that a command replaces.
KEPT_VERSIONS = 3
#: The most characters of a setting's value that an error message quotes.
_QUOTED = 80
_REMEDY = "Learn a new one with gap-monitor baseline"


class Origin(BaseModel):
    """What a baseline was learned on. The file holds this beside the fields of ``Baseline``."""

    unit: str = Field("", max_length=1000)  # Empty if the file does not say.
    settings: JsonObject  # Those that the residuals depend on.
    assets: dict[str, str] = {}  # The hash of each of the model's meshes and the like, by name.


class _OtherParts(BaseModel):
    sensors: JsonObject = {}
    behavior: BehaviorBaseline = {}


class StoredBaseline(NamedTuple):
    baseline: Baseline | None  # None for a robot whose config has no commands.
    sensors: dict[str, JsonObject]  # Each range sensor's and camera's baseline, by topic.
    behavior: BehaviorBaseline
    unit: str


def baseline_json(baseline: Baseline) -> JsonObject:
    """The baseline as JSON. ``Baseline.model_validate`` is the inverse."""
    return baseline.model_dump(mode="json", exclude=None if baseline.forces else {"forces"})


def baseline_id(baseline: Baseline | None) -> str:
    """A hash that tells baselines apart; empty for none."""
    return (baseline.version_1_id or digest(baseline_json(baseline))) if baseline else ""


def _behavior_json(behavior: BehaviorBaseline) -> JsonObject:
    return {key: known.model_dump(mode="json") for key, known in behavior.items()}


def behavior_id(behavior: BehaviorBaseline) -> str:
    return digest(_behavior_json(behavior))


def baseline_text(
    baseline: Baseline | None,
    sensors: Mapping[str, JsonObject],
    behavior: BehaviorBaseline,
    origin: Origin,
) -> str:
    """The content of a baseline file."""
    content = {
        "format": FORMAT,
        "version": VERSION,
        **origin.model_dump(),
        **(baseline_json(baseline) if baseline else {}),
        "sensors": dict(sensors),
        **({"behavior": _behavior_json(behavior)} if behavior else {}),
    }
    return json.dumps(content) + "\n"


def load_baseline(path: Path, now: Origin) -> StoredBaseline:
    """Read a baseline, which may be another unit's.

    Raises ``InputError`` if the file is damaged, or was learned with other settings or meshes.
    """
    try:
        saved = read_versioned_json("baseline", path, FORMAT, VERSION, MAX_BYTES)
        then = Origin.model_validate(saved)
        if difference := _difference(then, now):
            raise InputError(f"baseline {path} was learned with another {difference}. {_REMEDY}")
        others = _OtherParts.model_validate(saved)
        is_of_agents_alone = others.behavior and "residuals" not in saved
        baseline = None if is_of_agents_alone else Baseline.model_validate(saved)
        if baseline and baseline.channels != len(now.settings["channels"]):
            raise ValueError("channels")
        return StoredBaseline(baseline, others.sensors, others.behavior, then.unit)
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not a baseline that gap-monitor baseline wrote") from None


def claim_baseline(path: Path, unit: str, inputs: Iterable[Path] = ()) -> OutputFile:
    """Claim ``path`` for a baseline of ``unit``. Another unit's baseline is never replaced."""
    output = OutputFile.claim(path, BASELINE, inputs, KEPT_VERSIONS)
    if path.is_file():
        with suppress(ValueError):  # A damaged file names no unit.
            other = read_versioned_json("baseline", path, FORMAT, VERSION, MAX_BYTES).get("unit")
            if other and not may_be_same_unit(str(other), unit):
                raise InputError(
                    f"{path} is the baseline of {other}, and this unit is {unit}; "
                    "choose another name"
                )
    return output


def _difference(then: Origin, now: Origin) -> str:
    """The first thing that has changed, in words; empty if nothing has."""
    for key, value in now.settings.items():
        if (earlier := then.settings.get(key)) != value:
            return f"{key} ({str(earlier)[:_QUOTED]}, now {str(value)[:_QUOTED]})"
    # A robot's computer may lack meshes that a desktop has. Loading the model warns of that.
    for name in sorted(then.assets.keys() & now.assets.keys()):
        if then.assets[name] != now.assets[name]:
            return f"model (its {name} has changed)"
    return ""
