"""Each range sensor's and camera's flaws over several logs, as a model for training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.config.perception import CLOUD, PerceptionConfig, RangeSensorConfig, SensorConfig
from gap_monitor.tools.fit.sensor_survey import (
    FLAW_UNITS,
    MeasureSpan,
    RayBand,
    SurveyResult,
    SurveysByTopic,
)
from gap_monitor.utils.json_types import JsonObject

#: The fewest distance bands to which a flaw's slope is fitted. A line through only two points would
#: have nothing to check it.
MIN_BANDS_FOR_SLOPE = 3


class FlawModel(NamedTuple):
    """A flaw's mean over all rays, and the straight line that it follows with range."""

    mean: float
    at_zero: float
    per_metre: float


@dataclass(frozen=True)
class RangeSensorModel:
    """A range sensor's dropout, bias and noise: overall, by distance and by sector."""

    looks: int
    against: str  # What its rays were compared with.
    flaws: dict[str, FlawModel]
    by_range: list[RayBand]
    by_sector: list[RayBand]

    def to_json(self) -> JsonObject:
        return {
            "looks": self.looks,
            "against": self.against,
            **{name: flaw._asdict() for name, flaw in self.flaws.items()},
            "by_range": [band.to_json() for band in self.by_range],
            "by_sector": [band.to_json() for band in self.by_sector],
        }


@dataclass(frozen=True)
class CameraPictureModel:
    """The low, mean and high values of each statistic of a camera's pictures."""

    looks: int
    measures: dict[str, MeasureSpan]

    def to_json(self) -> JsonObject:
        spans = {name: span._asdict() for name, span in self.measures.items()}
        return {"looks": self.looks, **spans}


SensorModel = RangeSensorModel | CameraPictureModel


@dataclass(frozen=True)
class SensorModels:
    by_topic: dict[str, SensorModel]
    notes: list[str]  # For each sensor that has no model, the reason.

    def to_json(self) -> JsonObject:
        return {topic: model.to_json() for topic, model in self.by_topic.items()}


def model_sensors(perception: PerceptionConfig, logs: Sequence[SurveysByTopic]) -> SensorModels:
    """Model each configured sensor, by merging its surveys from all the logs."""
    by_topic: dict[str, SensorModel] = {}
    notes = []
    for sensor in perception.sensors:
        surveys = [log[sensor.topic] for log in logs]
        seen = [survey for survey in surveys if survey.looks]
        model = (
            _model_rays(sensor, seen)
            if isinstance(sensor, RangeSensorConfig)
            else _model_camera(seen)
        )
        if model:
            by_topic[sensor.topic] = model
        else:
            notes.append(f"No model of {sensor.topic}: {_why_none(perception, sensor, surveys)}.")
    return SensorModels(by_topic, notes)


def _why_none(
    perception: PerceptionConfig, sensor: SensorConfig, surveys: Sequence[SurveyResult]
) -> str:
    for survey in surveys:
        if survey.problem:
            return survey.problem
    was_seen = any(survey.looks for survey in surveys)
    if was_seen and sensor.type == CLOUD and not perception.scene:
        return "a point cloud needs perception.scene"
    return "the logs have too little of it"


def _model_camera(surveys: Sequence[SurveyResult]) -> CameraPictureModel | None:
    measures = {}
    for name in dict.fromkeys(name for survey in surveys for name in survey.measures):
        having = [survey for survey in surveys if name in survey.measures]
        spans = [survey.measures[name] for survey in having]
        measures[name] = MeasureSpan(
            low=min(span.low for span in spans),
            mean=_weighted_mean([span.mean for span in spans], [survey.looks for survey in having]),
            high=max(span.high for span in spans),
        )
    if not measures:
        return None
    return CameraPictureModel(sum(survey.looks for survey in surveys), measures)


def _model_rays(
    sensor: RangeSensorConfig, surveys: Sequence[SurveyResult]
) -> RangeSensorModel | None:
    names = list(FLAW_UNITS)
    if sensor.type == CLOUD:
        # A cloud leaves out the rays that it dropped, and does not say how many it has.
        names.remove("dropout")
    by_range = _merge_bands([band for survey in surveys for band in survey.by_range], names)
    flaws = {}
    for name in names:
        if bands := [band for band in by_range if name in band.flaws]:
            flaws[name] = FlawModel(_mean_flaw(surveys, name), *_fit_line(bands, name))
    if not flaws:
        return None
    return RangeSensorModel(
        looks=sum(survey.looks for survey in surveys),
        against=surveys[0].against,
        flaws=flaws,
        by_range=by_range,
        by_sector=_merge_bands([band for survey in surveys for band in survey.by_sector], names),
    )


def _fit_line(bands: Sequence[RayBand], name: str) -> tuple[float, float]:
    """A flaw's value at zero range and its slope, by least squares weighted by rays."""
    ranges, values, rays = np.array([[band.range, band.flaws[name], band.rays] for band in bands]).T
    if len(bands) >= MIN_BANDS_FOR_SLOPE:
        slope, at_zero = np.polyfit(ranges, values, 1, w=np.sqrt(rays)).tolist()
    else:
        (at_zero,) = np.polyfit(ranges, values, 0, w=np.sqrt(rays)).tolist()
        slope = 0.0
    if at_zero < 0 and name != "bias":  # Only a bias can be negative: fit through the origin.
        at_zero = 0.0
        slope = float((rays * ranges) @ values / (rays @ ranges**2))
    return round(at_zero, 6), round(slope, 6)


def _merge_bands(bands: Sequence[RayBand], names: Sequence[str]) -> list[RayBand]:
    """Join the same band of several logs, with only the flaws in ``names``."""
    merged = []
    for start in sorted({band.start for band in bands}):
        alike = [band for band in bands if band.start == start]
        shown = [name for name in names if any(name in band.flaws for band in alike)]
        if shown:
            rays = [band.rays for band in alike]
            mean_range = _weighted_mean([band.range for band in alike], rays)
            flaws = {name: _mean_flaw(alike, name) for name in shown}
            merged.append(RayBand(start, alike[0].end, sum(rays), mean_range, flaws))
    return merged


def _mean_flaw(groups: Sequence[RayBand | SurveyResult], name: str) -> float:
    having = [group for group in groups if name in group.flaws]
    return _weighted_mean([group.flaws[name] for group in having], [group.rays for group in having])


def _weighted_mean(values: Sequence[float], weights: Sequence[int]) -> float:
    return round(float(np.average(values, weights=weights)), 5)
