"""The file of ``--limits``: what a policy must keep to ship, and when a part counts as worn."""

from pydantic import Field

from gap_monitor.config.values import ConfigSection, Number

#: The names in ``limits`` that are no metrics.
GAP, ALERT_RATE = "gap", "alerts_per_hour"


class LimitsConfig(ConfigSection):
    """For `gate` and `report`. [From two policies to a decision](gate.md) has an example."""

    margin: Number | None = Field(
        default=None,
        ge=0,
        description="By how much the candidate may be worse, in the metric's unit. Default: 0.05 "
        "for a rate of success, and otherwise 5% of the incumbent's mean.",
    )
    limits: dict[str, Number] = Field(
        default={},
        description="By metric, the worst that the candidate's mean may be. `gap` limits the size "
        "of its mean gap, and `alerts_per_hour` its alerts.",
    )
    parts: dict[str, Number] = Field(
        default={},
        description="By running parameter, such as `'*/friction'`, the value at which the part is "
        "worn. The last pattern that matches counts.",
    )
