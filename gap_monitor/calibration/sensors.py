"""Each range sensor's and camera's flaws, as a model for training."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from gap_monitor.setting_up import Setup
from gap_monitor.streams.frame import Frame

_UNITS = {"dropout": "", "bias": "m", "noise": "m"}


class Survey:
    """Looks at the sensors while a fit reads its logs."""

    def __init__(self, setup: Setup) -> None:
        self._watcher = setup.watcher(math.inf)

    def through(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if self._watcher:
                self._watcher.step(frame, active=bool(len(frame.state.times)))
                self._watcher.collect()
            frame.sensed = ()
            yield frame

    def models(self) -> dict[str, Any]:
        found = self._watcher.summaries() if self._watcher else {}
        return {topic: _model(own) for topic, own in found.items() if own["looks"]}


def _model(summary: dict[str, Any]) -> dict[str, Any]:
    """A range sensor's has a straight line through each quantity's table, where that has rows."""
    if "by_range" not in summary:
        return {key: own for key, own in summary.items() if key != "drift"}
    model = {key: summary[key] for key in ("looks", "against")}
    for name in _UNITS:
        rows = [row for row in summary["by_range"] if name in row]
        if rows:
            ranges, values, rays = np.array(
                [[row[k] for k in ("range", name, "rays")] for row in rows]
            ).T
            line = np.polyfit(ranges, values, int(len(rows) > 2), w=np.sqrt(rays))[::-1]
            at_zero, slope = np.append(line, 0.0)[:2].round(6).tolist()
            model[name] = {"mean": summary[name], "at_zero": at_zero, "per_metre": slope}
    return model | {key: summary[key] for key in ("by_range", "by_sector")}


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
