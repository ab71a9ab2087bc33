"""Ranges for domain randomization, from a fit's intervals and the scatter between units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from gap_monitor.tools.fit.pooling import FittedParameter
from gap_monitor.tools.fit.sensor_models import SensorModels
from gap_monitor.utils.json_types import JsonObject

FORMAT = "gap_monitor.ranges"
VERSION = 1
#: The smallest half width of a training range before a stage scales it, in steps (prior standard
#: deviations), so that no policy relies on one exact value.
MIN_HALF_RANGE = 0.1
#: The most that a fit's uncertainty contributes to a half range, in steps, so that the range of a
#: parameter that is not identifiable stays plausible.
MAX_UNCERTAINTY = 0.5
#: A half range covers this many standard deviations between units, so about 95% of a fleet.
UNIT_SIGMAS = 2


class CurriculumStage(NamedTuple):
    name: str
    start: float  # The share of training that is done when it begins.
    scale: float  # The factor on each parameter's half range.


CURRICULUM = (
    CurriculumStage("narrow", start=0.0, scale=0.5),
    CurriculumStage("medium", start=0.3, scale=1.0),
    CurriculumStage("wide", start=0.6, scale=2.0),
)


class _Reported(Enum):
    """How an alert states the size of a cause."""

    TOTAL = auto()
    RATIO = auto()  # The value divided by the model's value.
    EXCESS = auto()  # The value minus the model's value.


#: For each quantity, the cause whose alerts estimate it, and how those alerts state its size.
_CAUSES = {
    "command_delay": ("command_delay", _Reported.TOTAL),
    "contact_friction": ("surface_friction", _Reported.TOTAL),
    "kp": ("gains", _Reported.RATIO),
    "strength": ("actuator_strength", _Reported.RATIO),
    "max_thrust": ("actuator_strength", _Reported.RATIO),
    "mass": ("payload", _Reported.EXCESS),
    "friction": ("joint_friction", _Reported.EXCESS),
}


class AlertEstimate(NamedTuple):
    """A parameter's value in the terms of an alert."""

    cause: str
    where: str  # Empty for the whole robot.
    size: float


@dataclass(frozen=True, kw_only=True)
class TrainingRange:
    """One parameter's randomization range at each stage of the curriculum."""

    unit: str
    before: float
    centre: float
    identifiable: bool
    by_stage: dict[str, tuple[float, float]]  # The low and the high end.

    def to_json(self) -> JsonObject:
        return {
            "unit": self.unit,
            "before": self.before,
            "centre": self.centre,
            "identifiable": self.identifiable,
            **{stage: list(ends) for stage, ends in self.by_stage.items()},
        }


def round_significant(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def training_ranges(fitted: Sequence[FittedParameter]) -> dict[str, TrainingRange]:
    """The randomization ranges of each fitted parameter, by name."""
    return {item.parameter.name: _training_range(item) for item in fitted}


def _training_range(fitted: FittedParameter) -> TrainingRange:
    parameter, estimate = fitted.parameter, fitted.estimate
    centre = parameter.steps(estimate.value)
    above = parameter.steps(estimate.high) - centre
    below = centre - parameter.steps(estimate.low)
    uncertainty = min(max(above, below), MAX_UNCERTAINTY)
    half_range = max(math.hypot(uncertainty, UNIT_SIGMAS * fitted.unit_sigma), MIN_HALF_RANGE)
    return TrainingRange(
        unit=parameter.unit,
        before=round_significant(estimate.before),
        centre=round_significant(estimate.value),
        identifiable=estimate.identifiable,
        by_stage={
            stage.name: (
                round_significant(parameter.value(centre - stage.scale * half_range)),
                round_significant(parameter.value(centre + stage.scale * half_range)),
            )
            for stage in CURRICULUM
        },
    )


def ranges_document(ranges: Mapping[str, TrainingRange], sensors: SensorModels) -> JsonObject:
    """The content of ``ranges.yaml``."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "curriculum": [{"stage": stage.name, "from": stage.start} for stage in CURRICULUM],
        "parameters": {name: entry.to_json() for name, entry in ranges.items()},
        "sensors": sensors.to_json(),
    }


def as_alert_estimate(name: str, value: float, nominal: float) -> AlertEstimate | None:
    """Express ``value`` of parameter ``name`` as the cause, place and size that an alert reports.

    ``nominal`` is the model's value. Returns None if no alert estimates the parameter.
    """
    part, _, quantity = name.rpartition("/")
    if quantity not in _CAUSES:
        return None
    cause, reported = _CAUSES[quantity]
    where = "" if part == "rotors" else part
    if reported is _Reported.RATIO:
        return AlertEstimate(cause, where, value / nominal) if nominal else None
    if reported is _Reported.EXCESS:
        return AlertEstimate(cause, where, value - nominal)
    return AlertEstimate(cause, where, value)


def training_section(ranges: Mapping[str, TrainingRange]) -> dict[str, list[float]]:
    """The config's ``training`` section, made from the ranges of the widest stage."""
    section: dict[str, list[float]] = {}
    for name, entry in ranges.items():
        for end in entry.by_stage[CURRICULUM[-1].name]:
            if estimate := as_alert_estimate(name, end, entry.centre):
                key = f"{estimate.where}/{estimate.cause}".lstrip("/")
                section.setdefault(key, []).append(round_significant(estimate.size, 3))
    return section
