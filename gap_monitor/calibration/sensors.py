"""Each range sensor's and camera's flaws, as a model for training."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gap_monitor.setting_up import Setup
from gap_monitor.streams.frame import Frame

_UNITS = {"dropout": "", "bias": "m", "noise": "m"}
_TABLES = ("by_range", "by_sector")
Row = dict[str, Any]


class Survey:
    """Looks at the sensors while a fit reads one log."""

    def __init__(self, setup: Setup) -> None:
        self._watcher = setup.watcher(math.inf)

    def through(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if self._watcher:
                self._watcher.step(frame, active=bool(len(frame.state.times)))
                self._watcher.collect()
            frame.sensed = ()
            yield frame

    def summaries(self) -> dict[str, Any]:
        found = self._watcher.summaries() if self._watcher else {}
        return {topic: own for topic, own in found.items() if own["looks"]}


def models_of(logs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """By topic, from the summaries of each log."""
    found = {}
    for topic in dict.fromkeys(topic for log in logs for topic in log):
        seen = [log[topic] for log in logs if topic in log]
        model = _of_ranges(seen) if "by_range" in seen[0] else _of_camera(seen)
        found[topic] = {"looks": sum(own["looks"] for own in seen)} | model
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


def _of_ranges(seen: Sequence[Row]) -> Row:
    """With a straight line through each quantity's table, where that has rows."""
    tables = {key: _joined([row for own in seen for row in own[key]]) for key in _TABLES}
    model = {"against": seen[0]["against"]}
    for name in _UNITS:
        if rows := [row for row in tables["by_range"] if name in row]:
            ranges, values, rays = np.array([[r["range"], r[name], r["rays"]] for r in rows]).T
            line = np.polyfit(ranges, values, int(len(rows) > 2), w=np.sqrt(rays))[::-1]
            at_zero, slope = np.append(line, 0.0)[:2].round(6).tolist()
            model[name] = {"mean": _mean(seen, name), "at_zero": at_zero, "per_metre": slope}
    return model | tables


def _joined(rows: Sequence[Row]) -> list[Row]:
    """One row for each band of range, or each sector."""
    found = []
    for start in sorted({row["from"] for row in rows}):
        alike = [row for row in rows if row["from"] == start]
        names = [name for name in (*_UNITS, "range") if any(name in row for row in alike)]
        span = {"from": start, "to": alike[0]["to"], "rays": sum(row["rays"] for row in alike)}
        found.append(span | {name: _mean(alike, name) for name in names})
    return found


def _mean(rows: Sequence[Row], name: str, weight: str = "rays") -> float:
    values, weights = zip(*((row[name], row[weight]) for row in rows if name in row), strict=True)
    return round(float(np.average(values, weights=weights)), 5)


def sensor_table(models: Mapping[str, Any]) -> list[list[str]]:
    rows = [["sensor", "quantity", "mean", ""]]
    for topic, model in models.items():
        for name, own in model.items():
            if isinstance(own, dict) and "at_zero" in own:
                course = f"{own['at_zero']:.2g} {own['per_metre']:+.2g} for each m of range"
                rows.append([topic, name, f"{own['mean']:.2g} {_UNITS[name]}".strip(), course])
            elif isinstance(own, dict):
                span = f"{own['low']:.2g} to {own['high']:.2g} of white"
                rows.append([topic, name, f"{own['mean']:.2g}", span])
    return rows
