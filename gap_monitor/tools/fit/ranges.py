"""Ranges for domain randomization, from a fit's intervals and the scatter between units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True, kw_only=True)
class TrainingRange:
    """One parameter's randomization range at each stage of the curriculum."""

    unit: str
    before: float
    centre: float
    identifiable: bool
    by_stage: dict[str, tuple[float, float]]  # The low and the high end.
    #: The share of each range that agrees with the logs if all parameters are drawn independently.
    #: The rest needs other parameters to make up for it, as more thrust does for more mass.
    share_alone: float

    def to_json(self) -> JsonObject:
        return {
            "unit": self.unit,
            "before": self.before,
            "centre": self.centre,
            "identifiable": self.identifiable,
            **{stage: list(ends) for stage, ends in self.by_stage.items()},
            "share_alone": self.share_alone,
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

    def half_range_for(half_interval: float) -> float:
        uncertainty = min(half_interval, MAX_UNCERTAINTY)
        return max(math.hypot(uncertainty, UNIT_SIGMAS * fitted.unit_sigma), MIN_HALF_RANGE)

    half_range = half_range_for(max(above, below))
    half_range_alone = half_range_for(estimate.share_alone * max(above, below))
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
        share_alone=round_significant(half_range_alone / half_range, 2),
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
