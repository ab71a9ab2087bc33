"""Each range sensor's and camera's flaws, as a model for training."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.config.perception import CLOUD, RangeSensor
from gap_monitor.config.schema import Config
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.frame import Frame

_UNITS = {"dropout": "", "bias": "m", "noise": "m"}
_TABLES = ("by_range", "by_sector")
Row = dict[str, Any]


class Survey:
    """Looks at the sensors while a fit reads one log."""

    def __init__(self, setup: Setup) -> None:
        self._watcher = setup.watcher(math.inf)
        self._problems: dict[str, str] = {}

    def through(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if self._watcher:
                self._watcher.step(frame, active=bool(len(frame.state.times)))
                for report in self._watcher.collect():
                    for rule, topic, text, *_ in report.findings:
                        if rule in ("unseen", "misplaced"):
                            self._problems[topic] = text
            yield replace(frame, sensor_messages=()) if frame.sensor_messages else frame

    def summaries(self) -> dict[str, Row]:
        found = self._watcher.summaries() if self._watcher else {}
        return {topic: own | {"problem": self._problems.get(topic)} for topic, own in found.items()}


class Models(NamedTuple):
    by_topic: dict[str, Row]
    notes: list[str]


def models_of(config: Config, logs: Sequence[Mapping[str, Row]]) -> Models:
    """From the summaries of each log."""
    found = Models({}, [])
    for sensor in config.perception.sensors:
        every = [log[sensor.topic] for log in logs]
        seen = [own for own in every if own["looks"]]
        if not isinstance(sensor, RangeSensor):
            model = _of_camera(seen)
        else:
            # A cloud leaves out the rays that it dropped, and does not say how many it has.
            model = _of_ranges(seen, [n for n in _UNITS if (n, sensor.type) != ("dropout", CLOUD)])
        if model:
            found.by_topic[sensor.topic] = {"looks": sum(own["looks"] for own in seen)} | model
            continue
        why = "the logs have too little of it"
        if seen and sensor.type == CLOUD and not config.perception.scene:
            why = "a point cloud needs perception.scene"
        why = next((own["problem"] for own in every if own["problem"]), why)
        found.notes.append(f"No model of {sensor.topic}: {why}.")
    return found


def _of_camera(seen: Sequence[Row]) -> Row:
    model = {}
    for name in dict.fromkeys(key for own in seen for key in own if isinstance(own[key], dict)):
        spans = [own[name] | {"looks": own["looks"]} for own in seen if name in own]
        model[name] = {
            "low": min(own["low"] for own in spans),
            "mean": _mean(spans, "mean", "looks"),
            "high": max(own["high"] for own in spans),
        }
    return model


def _of_ranges(seen: Sequence[Row], names: Sequence[str]) -> Row:
    tables = {key: _joined([row for own in seen for row in own[key]], names) for key in _TABLES}
    model: Row = {}
    for name in names:
        if rows := [row for row in tables["by_range"] if name in row]:
            model[name] = {"mean": _mean(seen, name)} | _line(rows, name)
    return model and {"against": seen[0]["against"]} | model | tables


def _line(rows: Sequence[Row], name: str) -> Row:
    """Level with under three rows. Only a bias may start below zero."""
    ranges, values, rays = np.array([[row["range"], row[name], row["rays"]] for row in rows]).T
    line = np.polyfit(ranges, values, int(len(rows) > 2), w=np.sqrt(rays))[::-1]
    at_zero, slope = np.append(line, 0.0)[:2].tolist()
    if at_zero < 0 and name != "bias":
        at_zero, slope = 0.0, float((rays * ranges) @ values / (rays @ ranges**2))
    return {"at_zero": round(at_zero, 6), "per_metre": round(slope, 6)}


def _joined(rows: Sequence[Row], names: Sequence[str]) -> list[Row]:
    """One row for each band of range, or each sector."""
    found = []
    for start in sorted({row["from"] for row in rows}):
        alike = [row for row in rows if row["from"] == start]
        if known := [name for name in names if any(name in row for row in alike)]:
            span = {"from": start, "to": alike[0]["to"], "rays": sum(r["rays"] for r in alike)}
            found.append(span | {name: _mean(alike, name) for name in ("range", *known)})
    return found


def _mean(rows: Sequence[Row], name: str, weight: str = "rays") -> float:
    values, weights = zip(*((row[name], row[weight]) for row in rows if name in row), strict=True)
    return round(float(np.average(values, weights=weights)), 5)


def sensor_table(models: Mapping[str, Any]) -> list[list[str]]:
    rows = [["sensor", "quantity", "mean", "course"]]
    for topic, model in models.items():
        for name, own in model.items():
            if isinstance(own, dict) and "at_zero" in own:
                course = f"{own['at_zero']:.2g} {own['per_metre']:+.2g} for each m of range"
                rows.append([topic, name, f"{own['mean']:.2g} {_UNITS[name]}".strip(), course])
            elif isinstance(own, dict):
                span = f"{own['low']:.2g} to {own['high']:.2g} of white"
                rows.append([topic, name, f"{own['mean']:.2g}", span])
    return rows
