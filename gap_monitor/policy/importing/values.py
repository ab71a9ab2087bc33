"""Numbers, limits and gains as frameworks export them. In a parsed file every value is text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gap_monitor.config.load import RawConfig
from gap_monitor.config.values import MAX_MAGNITUDE

#: A function that returns the model's joints, and the joints that have actuators. It loads the
#: model, so it is called only if a contract needs those names.
JointsLoader = Callable[[], tuple[list[str], list[str]]]


def number(text: object) -> float:
    """Parse a number, including YAML's ``.inf``."""
    return float(str(text).lower().replace(".inf", "inf"))


def numbers(value: object) -> list[float]:
    """Parse one number, or a list nested to any depth, into a flat list."""
    if not isinstance(value, list):
        return [number(value)]
    return [scalar for item in value for scalar in numbers(item)]


def rate_of(period: object) -> float:
    """The rate in Hz for a period in s, rounded so that a period like 0.02 gives a round rate."""
    return round(1 / number(period), 6)


def by_joint(key: str, value: object, joints: Sequence[str]) -> dict[str, float]:
    """Map each joint to its value, given one number for all joints or one for each.

    ``key`` is the exported file's key, which error messages name.
    """
    values = numbers(value)
    if len(values) not in (1, len(joints)):
        raise ValueError(f"{key} has {len(values)} values for {len(joints)} joints")
    return {joint: values[i % len(values)] for i, joint in enumerate(joints)}


def without_unlimited(limits: Mapping[str, float]) -> dict[str, float]:
    """Drop the limits that are too large for a config, since they stand for no limit."""
    return {name: limit for name, limit in limits.items() if abs(limit) <= MAX_MAGNITUDE}


def nonzero(values: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in values.items() if value}


def clip_by_joint(pairs: Any, joints: Sequence[str]) -> RawConfig:
    """The config's ``low`` and ``high``, from a pair of limits for each joint."""
    values = numbers(pairs)
    return {
        "low": without_unlimited(by_joint("clip", values[::2], joints)),
        "high": without_unlimited(by_joint("clip", values[1::2], joints)),
    }


def gain_entries(kp: Mapping[str, float], kd: Mapping[str, float]) -> RawConfig:
    """The config's ``kp`` and ``kd`` entries, leaving out gains that are zero.

    Isaac Lab reports zero gains for explicit actuators. Those joints keep the gains in the config.
    """
    gains = {"kp": nonzero(kp), "kd": nonzero(kd)}
    return {key: values for key, values in gains.items() if values}
