"""Ranges to randomize training over, from a fit's intervals and the spread between units."""

import math
from collections.abc import Sequence
from typing import Any

from gap_monitor.tools.fit.parameters import Parameter
from gap_monitor.twin.calibration import Estimate

FORMAT, VERSION = "gap_monitor.ranges", 1
#: By stage: the share of training at which it starts, and its range in units of the reach.
STAGES = {"narrow": (0.0, 0.5), "medium": (0.3, 1.0), "wide": (0.6, 2.0)}
#: In a parameter's steps: the least reach, and the most that doubt adds to it.
LEAST, UNKNOWN = 0.1, 0.5
#: By quantity, the cause whose alerts estimate it, and whether they do so as a ratio or an excess.
_CAUSES = {
    "command_delay": ("command_delay", "total"),
    "contact_friction": ("surface_friction", "total"),
    "kp": ("gains", "ratio"),
    "strength": ("actuator_strength", "ratio"),
    "max_thrust": ("actuator_strength", "ratio"),
    "mass": ("payload", "excess"),
    "friction": ("joint_friction", "excess"),
}


def rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def ranges_of(
    parameters: Sequence[Parameter], estimates: Sequence[Estimate], spreads: Sequence[float]
) -> dict[str, Any]:
    """``spreads`` are standard deviations between units, in steps."""
    found = {}
    for p, own, spread in zip(parameters, estimates, spreads, strict=True):
        centre = p.steps(own.value)
        doubt = max(p.steps(own.high) - centre, centre - p.steps(own.low))
        reach = max(math.hypot(min(doubt, UNKNOWN), 2 * spread), LEAST)
        found[p.name] = {
            "unit": p.unit,
            "before": rounded(own.before),
            "centre": rounded(own.value),
            "identifiable": own.identifiable,
            **{
                stage: [rounded(p.value(centre + side * share * reach)) for side in (-1, 1)]
                for stage, (_, share) in STAGES.items()
            },
        }
    curriculum = [{"stage": stage, "from": start} for stage, (start, _) in STAGES.items()]
    return {"format": FORMAT, "version": VERSION, "curriculum": curriculum, "parameters": found}


def as_alerts_say(name: str, value: float, model: float) -> tuple[str, str, float] | None:
    """Cause, place (empty for the whole robot) and size, of a value against the model's."""
    part, _, quantity = name.rpartition("/")
    cause, kind = _CAUSES.get(quantity, ("", ""))
    if not cause or (kind == "ratio" and not model):
        return None
    size = value / model if kind == "ratio" else value - model * (kind == "excess")
    return cause, "" if part == "rotors" else part, size


def training_of(ranges: dict[str, Any]) -> dict[str, list[float]]:
    """The wide ranges, as the config's ``training`` has them."""
    found: dict[str, list[float]] = {}
    for name, own in ranges["parameters"].items():
        for cause, where, size in filter(
            None, (as_alerts_say(name, end, own["centre"]) for end in own["wide"])
        ):
            found.setdefault(f"{where}/{cause}".lstrip("/"), []).append(rounded(size, 3))
    return found
