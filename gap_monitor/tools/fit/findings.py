"""What a fit found, as JSON and in words."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gap_monitor.tools.fit.parameters import NO_LAG, Parameter
from gap_monitor.tools.fit.problem import FINEST
from gap_monitor.tools.fit.stretches import errors_of
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: A channel whose error grows by this factor has got worse.
WORSE = 1.1
#: Steps from the model's value, beyond which a fitted one is suspect.
FAR = 5.0
MOST_NAMED = 8
Rows = list[list[str]]


def parameter_rows(
    parameters: Sequence[Parameter], estimates: Sequence[Estimate], units: Mapping[str, Any] | None
) -> list[dict[str, Any]]:
    rows = []
    for i, (p, own) in enumerate(zip(parameters, estimates, strict=True)):
        numbers = own.before, own.value, min(own.low, own.value), max(own.high, own.value)
        before, value, low, high = (
            0.0 if p.quantity == "lag" and v <= NO_LAG else v for v in numbers
        )
        row = {"name": p.name, "value": value, "low": low, "high": high, "unit": p.unit}
        rows.append(row | {"identifiable": own.identifiable, "before": before})
        if units:
            each = {name: unit["parameters"][i] for name, unit in units.items()}
            values = [one["value"] for one in each.values() if one["identifiable"]]
            rows[-1]["units"] = {name: one["value"] for name, one in each.items()}
            rows[-1]["spread"] = statistics.stdev(values) if values[1:] else None
    return rows


def judged(robot: Robot, before: Floats, physics: Floats, after: Floats) -> dict[str, Any]:
    """From comparisons by the given model, the fitted one, and that with its learned residual."""
    (given, _), (fitted, hold), (final, _) = map(errors_of, (before, physics, after))
    channels = {
        signal.name: {"unit": signal.unit, "before": b, "physics": p, "after": a, "hold_rms": h}
        for signal, (b, p, a, h) in zip(
            robot.signals, np.array([given, fitted, final, hold]).T.tolist(), strict=True
        )
        if b > 0 and p > 0
    }
    logs = [np.log(_growth(own)) for own in channels.values()]
    return {"channels": channels, "error_ratio": float(np.exp(np.mean(logs))) if logs else None}


def _growth(channel: Mapping[str, Any]) -> float:
    """Of its error, through the fit. Rounding errors neither grow nor shrink."""
    return float(max(channel["physics"], FINEST) / max(channel["before"], FINEST))


def notes(
    parameters: Sequence[Parameter], estimates: Sequence[Estimate], result: Mapping[str, Any]
) -> list[str]:
    found, ratio, channels = [], result["error_ratio"], result["channels"].items()
    if ratio is None:
        found.append("Nothing could be compared on the held-out data, so the fit is unchecked.")
    elif ratio > 1.01:
        found.append(
            f"The fit made things worse: errors on held-out data are {ratio:.2f} times those "
            "before. Keep the old model."
        )
    if worse := [name for name, own in channels if _growth(own) > WORSE]:
        found.append(f"Worse than before on {_some(worse)}.")
    if harmed := [name for name, own in channels if own["after"] > own["physics"]]:
        found.append(f"The learned residual does harm on {_some(harmed)}. Try --no-residual.")
    if weak := [name for name, own in channels if own["after"] >= own["hold_rms"]]:
        found.append(f'Still no better than "nothing changes" on {_some(weak)}.')
    pairs = list(zip(parameters, estimates, strict=True))
    if far := [p.name for p, own in pairs if abs(p.steps(own.value)) > FAR]:
        found.append(
            f"Far from the model: {_some(far)}. "
            "Check that none stands in for something that the model lacks."
        )
    return found


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else ""
    return ", ".join(names[:MOST_NAMED]) + more


def fitted_table(result: Mapping[str, Any]) -> Rows:
    """Those that are identifiable, or that the data moved only together with others."""
    several = bool(result["units"])
    rows = [
        [
            "parameter",
            "unit",
            "before",
            "fitted",
            "95% interval",
            *["spread"] * several,
            *result["units"],
            "",
        ]
    ]
    for own in result["parameters"]:
        if own["identifiable"] or own["value"] != own["before"]:
            cells = [own["name"], own["unit"], *(f"{own[key]:.3g}" for key in ("before", "value"))]
            cells.append(f"{own['low']:.3g} to {own['high']:.3g}")
            if several:
                cells += [
                    "-" if v is None else f"{v:.3g}"
                    for v in (own["spread"], *own["units"].values())
                ]
            rows.append([*cells, "" if own["identifiable"] else "not identifiable alone"])
    return rows


def unidentified(result: Mapping[str, Any]) -> list[str]:
    """Those that were left as they were."""
    rows = result["parameters"]
    return by_quantity(
        [p["name"] for p in rows if not p["identifiable"] and p["value"] == p["before"]]
    )


def by_quantity(names: Sequence[str]) -> list[str]:
    """A line for each quantity, with its parts."""
    parts: dict[str, list[str]] = {}
    for part, _, quantity in (name.rpartition("/") for name in names):
        parts.setdefault(quantity, []).append(part)
    return [f"{quantity}: {_some(own)}".removesuffix(": ") for quantity, own in parts.items()]


def error_table(result: Mapping[str, Any]) -> Rows:
    learned = any(own["after"] != own["physics"] for own in result["channels"].values())
    rows = [["channel", "unit", "before", "fitted", *["with residual"] * learned, "hold_rms"]]
    for name, own in result["channels"].items():
        residual = [f"{own['after']:.3g}" if own["after"] != own["physics"] else "-"] * learned
        rows.append(
            [
                name,
                own["unit"],
                f"{own['before']:.3g}",
                f"{own['physics']:.3g}",
                *residual,
                f"{own['hold_rms']:.3g}",
            ]
        )
    return rows


def error_title(result: Mapping[str, Any]) -> str:
    ahead = f"{1e3 * result['horizon']:.0f} ms ahead"
    return f"Rms error {ahead}, on {result['held_out']:.3g} s that were not fitted"
