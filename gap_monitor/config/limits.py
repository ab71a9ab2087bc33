"""The file of ``--limits``: what a policy must keep to ship, and when a part counts as worn."""

from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from gap_monitor.config.values import ConfigSection, Number

#: The names in ``limits`` that are no metrics.
GAP, ALERT_RATE = "gap", "alerts_per_hour"


class Share(float):
    """A number that was written as a percentage: 0.05 for ``5%``."""


def _with_percent(raw: Any, as_number: ValidatorFunctionWrapHandler) -> float:
    if isinstance(raw, str) and raw.rstrip().endswith("%"):
        return Share(as_number(raw.strip().removesuffix("%").rstrip()) / 100)
    return float(as_number(raw))


_Margin = Annotated[Number, Field(ge=0), WrapValidator(_with_percent)]


class LimitsConfig(ConfigSection):
    """For `gate` and `report`. [From two policies to a decision](gate.md) has an example."""

    margin: _Margin | None = Field(
        default=None,
        description="By how much the candidate may be worse, in the metric's unit or like `5%`, "
        "which is the default. That is 0.05 for a rate of success, and otherwise of the "
        "incumbent's mean.",
    )
    case_margin: _Margin | None = Field(
        default=None,
        description="It fails if it is clearly worse by more than this in any one case.",
    )
    limits: dict[str, Annotated[Number, WrapValidator(_with_percent)]] = Field(
        default={},
        description="By metric, the worst that the candidate's mean may be. `gap` limits the size "
        "of its mean gap, and `alerts_per_hour` its alerts.",
    )
    parts: dict[str, Number] = Field(
        default={},
        description="By running parameter, such as `'*/friction'`, the value at which the part is "
        "worn. The last pattern that matches counts.",
    )
