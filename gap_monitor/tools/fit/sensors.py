# TEMPORARY {
from collections.abc import Mapping
from typing import Any

_UNITS = {"dropout": "", "bias": "m", "noise": "m"}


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


# }
