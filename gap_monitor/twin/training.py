"""The ranges that the policy was trained on, in the terms of alerts on a fitted model.

An alert states most sizes against the config's model, as a ratio or an excess. ``fit`` changes that
model and not the policy, so the ranges that a fitted config has kept need to be restated.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from gap_monitor.config import document
from gap_monitor.config.load import MAX_BYTES
from gap_monitor.config.schema import Config
from gap_monitor.twin.calibration import RANGES_FILE, Calibration
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_text

Range = tuple[float, float]
#: Significant digits of the ranges that a fit of version 1 wrote into its config.
_PROPOSED_DIGITS = 3


class _Reported(Enum):
    """How an alert states the size of a cause."""

    TOTAL = auto()
    RATIO = auto()  # The value divided by the model's value.
    EXCESS = auto()  # The value minus the model's value.


#: For each quantity, the cause whose alerts estimate it.
_CAUSES = {
    "command_delay": "command_delay",
    "contact_friction": "surface_friction",
    "kp": "gains",
    "strength": "actuator_strength",
    "max_thrust": "actuator_strength",
    "mass": "payload",
    "friction": "joint_friction",
}
_REPORTED = {
    "command_delay": _Reported.TOTAL,
    "surface_friction": _Reported.TOTAL,
    "gains": _Reported.RATIO,
    "actuator_strength": _Reported.RATIO,
    "payload": _Reported.EXCESS,
    "joint_friction": _Reported.EXCESS,
}


class AlertEstimate(NamedTuple):
    """A parameter's value in the terms of an alert."""

    cause: str
    where: str  # Empty for the whole robot.
    size: float

    @property
    def key(self) -> str:
        """Its key in the config's ``training``."""
        return f"{self.where}/{self.cause}" if self.where else self.cause


def as_alert_estimate(name: str, value: float, nominal: float) -> AlertEstimate | None:
    """Express ``value`` of parameter ``name`` as the cause, place and size that an alert reports.

    ``nominal`` is the model's value. Returns None if no alert estimates the parameter.
    """
    part, _, quantity = name.rpartition("/")
    if quantity not in _CAUSES:
        return None
    cause = _CAUSES[quantity]
    where = "" if part == "rotors" else part
    if _REPORTED[cause] is _Reported.RATIO:
        return AlertEstimate(cause, where, value / nominal) if nominal else None
    if _REPORTED[cause] is _Reported.EXCESS:
        return AlertEstimate(cause, where, value - nominal)
    return AlertEstimate(cause, where, value)


def with_trained_ranges(config: Config, robot: Robot) -> Config:
    """``config``, with the ``trained_ranges`` that hold for its fitted model, if it has one.

    If that leaves out ranges, ``robot.notes`` says so.
    """
    calibration = robot.calibration
    if not (calibration and config.training):
        return config
    if calibration.training is not None:
        return config.trained_on(_restated(config.training, calibration))
    proposed = _proposed_ranges(calibration)
    kept = {key: ends for key, ends in config.training.items() if proposed.get(key) != ends}
    if ignored := len(config.training) - len(kept):
        robot.notes.append(
            f"{ignored} of the ranges under training are as an earlier fit proposed them, and are "
            "ignored. Put in their place the ranges that the policy was trained on"
        )
    return config.trained_on(kept)


def _restated(training: Mapping[str, Range], calibration: Calibration) -> dict[str, Range]:
    """``training`` against the fitted model. An entry that has changed since the fit already is."""
    before_fit = calibration.training or {}
    ranges = dict(training)
    for name, estimate in calibration.estimates.items():
        shift = as_alert_estimate(name, estimate.value, estimate.before)
        if not shift or _REPORTED[shift.cause] is _Reported.TOTAL:
            continue
        key = shift.key if shift.key in training else shift.cause
        if key not in training or training[key] != before_fit.get(key):
            continue
        low, high = training[key]
        if _REPORTED[shift.cause] is _Reported.EXCESS:
            low, high = low - shift.size, high - shift.size
        elif shift.size > 0:
            low, high = low / shift.size, high / shift.size
        if shift.where:
            ranges[shift.key] = (low, high)
        if key == shift.cause and key in ranges:
            # A gap of the whole robot is within training only if it is so on every part.
            low, high = max(low, ranges[key][0]), min(high, ranges[key][1])
            ranges[key] = (low, high)
            if low > high:
                del ranges[key]
    return ranges


def _proposed_ranges(calibration: Calibration) -> dict[str, tuple[float, ...]]:
    """What a fit of version 1 wrote under ``training``: the wide ranges of its ``ranges.yaml``.

    Empty if that file is gone or damaged.
    """
    path = calibration.path.with_name(RANGES_FILE)
    proposed: dict[str, tuple[float, ...]] = {}
    try:
        content = document.parse(read_text("ranges", path, MAX_BYTES), str(path))
        for name, entry in content["parameters"].items():
            for end in entry["wide"]:
                if estimate := as_alert_estimate(name, float(end), float(entry["centre"])):
                    size = float(f"{estimate.size:.{_PROPOSED_DIGITS}g}")
                    proposed[estimate.key] = (*proposed.get(estimate.key, ()), size)
    except (InputError, LookupError, TypeError, ValueError, AttributeError):
        return {}
    return proposed
