"""Measuring the range sensors and cameras while a fit reads a log."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.frame import Frame
from gap_monitor.utils.json_types import JsonObject

#: The flaws of a range sensor, with their units. Dropout is a share of the rays.
FLAW_UNITS = {"dropout": "", "bias": "m", "noise": "m", "intensity": ""}
#: The rules whose findings explain why a sensor could not be measured.
_PROBLEM_RULES = ("unseen", "misplaced", "ray_order")


class MeasureSpan(NamedTuple):
    """The spread of one statistic of a camera's pictures, in shares of full white."""

    low: float
    mean: float
    high: float


@dataclass(frozen=True)
class RayBand:
    """A range sensor's flaws over the rays in one band of distance (m) or one sector (degrees)."""

    start: float
    end: float
    rays: int
    range: float  # The mean range of the rays, in m.
    flaws: dict[str, float]  # Only the flaws that had enough rays to be measured.

    @classmethod
    def from_json(cls, row: JsonObject) -> "RayBand":
        return cls(row["from"], row["to"], row["rays"], row["range"], _flaws_in(row))

    def to_json(self) -> JsonObject:
        band = {"from": self.start, "to": self.end, "rays": self.rays, "range": self.range}
        return band | self.flaws


@dataclass(frozen=True, kw_only=True)
class SurveyResult:
    """What one log shows of one sensor. The fields of the other kind of sensor are empty."""

    looks: int  # The number of messages that were examined.
    problem: str | None  # Why the sensor could not be measured, if that is known.
    # Of a camera:
    measures: dict[str, MeasureSpan]
    # Of a range sensor:
    against: str  # What its rays were compared with.
    rays: int
    flaws: dict[str, float]
    by_range: list[RayBand]
    by_sector: list[RayBand]

    @classmethod
    def from_json(cls, summary: JsonObject, problem: str | None = None) -> "SurveyResult":
        """Parse a sensor's summary, in the form that ``replay --json`` prints."""
        return cls(
            looks=summary["looks"],
            problem=problem,
            measures={
                name: MeasureSpan(**value)
                for name, value in summary.items()
                if isinstance(value, dict) and value.keys() == set(MeasureSpan._fields)
            },
            against=summary.get("against", ""),
            rays=summary.get("rays", 0),
            flaws=_flaws_in(summary),
            by_range=[RayBand.from_json(row) for row in summary.get("by_range", ())],
            by_sector=[RayBand.from_json(row) for row in summary.get("by_sector", ())],
        )


SurveysByTopic = dict[str, SurveyResult]


class SensorSurvey:
    """Runs the perception checks over one log, for their statistics rather than their alerts."""

    def __init__(self, setup: Setup) -> None:
        self._watcher = setup.watcher(learning_time=math.inf)
        self._problems: dict[str, str] = {}

    def step(self, frame: Frame) -> Frame:
        """Survey ``frame``, and return it without its sensor messages (too large to keep)."""
        if self._watcher:
            self._watcher.step(frame, active=len(frame.state.times) > 0)
            for report in self._watcher.collect():
                for rule, topic, text, *_ in report.findings:
                    if rule in _PROBLEM_RULES:
                        self._problems[topic] = text
        return replace(frame, sensor_messages=()) if frame.sensor_messages else frame

    def results(self) -> SurveysByTopic:
        summaries = self._watcher.summaries() if self._watcher else {}
        return {
            topic: SurveyResult.from_json(summary, self._problems.get(topic))
            for topic, summary in summaries.items()
        }


def _flaws_in(row: JsonObject) -> dict[str, float]:
    return {name: row[name] for name in FLAW_UNITS if name in row}
