"""The fitted model of the agents, as a fit reports it and as ranges for training."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.tools.fit.ranges import CURRICULUM, TrainingRange, round_significant
from gap_monitor.tools.fit.result import ParameterResult
from gap_monitor.twin.agents.scene import PARAMETERS
from gap_monitor.twin.calibration import Estimate

#: A range reaches at least this factor to each side of its centre, as people vary.
MIN_RANGE_FACTOR = 1.2
#: And at most this one, so that the range of a parameter that is not identifiable stays plausible.
MAX_RANGE_FACTOR = 2.0
#: The names of the parameters in a fit's results, such as ``people/speed``.
NAMES = tuple(f"{section}/{key}" for section, key in PARAMETERS)
_UNITS = {
    "speed": "m/s",
    "speed_spread": "",
    **dict.fromkeys(("relaxation_time", "look_ahead", "time_gap"), "s"),
    **dict.fromkeys(("repulsion", "vehicle_repulsion", "acceleration", "deceleration"), "m/s²"),
    **dict.fromkeys(("repulsion_range", "vehicle_range", "min_gap"), "m"),
}


class AgentFit(NamedTuple):
    estimates: Mapping[str, Estimate] = {}  # By name.
    notes: Sequence[str] = ()

    @property
    def parameters(self) -> list[ParameterResult]:
        return [
            ParameterResult(
                name=name,
                unit=_UNITS[name.partition("/")[2]],
                before=estimate.before,
                value=estimate.value,
                low=estimate.low,
                high=estimate.high,
                identifiable=estimate.identifiable,
                by_unit={},
            )
            for name, estimate in self.estimates.items()
        ]


def config_bounds(settings: AgentsConfig, name: str) -> tuple[float, float]:
    """The least and the most that the config takes for a parameter."""
    section, key = name.split("/")
    rules = type(getattr(settings, section)).model_fields[key].metadata
    low, high = (next(getattr(r, end) for r in rules if hasattr(r, end)) for end in ("ge", "le"))
    return low, high


def agent_ranges(
    settings: AgentsConfig, estimates: Mapping[str, Estimate]
) -> dict[str, TrainingRange]:
    """The range for training of each of the agents' parameters among ``estimates``, by name."""
    ranges = {}
    for name in filter(estimates.__contains__, NAMES):
        before, value, low, high, identifiable, *_ = estimates[name]
        spread = math.sqrt(high / low) if low > 0 else math.inf
        factor = min(max(spread, MIN_RANGE_FACTOR), MAX_RANGE_FACTOR)
        by_stage = {}
        for stage in CURRICULUM:
            ends = value * factor ** (stage.scale * np.array([-1, 1]))
            low, high = map(round_significant, np.clip(ends, *config_bounds(settings, name)))
            by_stage[stage.name] = low, high
        ranges[name] = TrainingRange(
            unit=_UNITS.get(name.partition("/")[2], "m"),
            before=round_significant(before),
            centre=round_significant(value),
            identifiable=identifiable,
            by_stage=by_stage,
            share_alone=1.0,
        )
    return ranges
