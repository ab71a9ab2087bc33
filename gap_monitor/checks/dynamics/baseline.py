"""The baseline: what the residuals of one healthy robot look like, and the thresholds from that."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from gap_monitor.checks.dynamics.kernels import FORCE_TERMS, PROJECTION, SIGMA_TERMS, STATISTICS
from gap_monitor.utils.jit import Floats

#: The statistics of one family share a threshold: fast, mean, magnitude, jitter and projections.
FAMILIES = PROJECTION + 1
FAMILY_OF_STATISTIC = np.minimum(np.arange(STATISTICS), PROJECTION)
#: Each family's share of the false-alert budget. The fast one finds most faults, and soonest.
BUDGET_SHARES = np.array([0.6, 0.1, 0.1, 0.1, 0.1])
#: The lowest threshold of each family, in units of ``Baseline.scale``, whatever the budget or the
#: baseline. Gaussian noise on tens of channels stays below these for hours.
MIN_THRESHOLDS = np.array([5.0, 6.0, 6.0, 6.5, 6.5])
#: A baseline of at most this many seconds counts as short: it has seen few independent values of
#: the moving averages, and little slow drift.
SHORT_BASELINE = 25.0
#: The share by which each family's threshold is raised for such a baseline.
SHORT_BASELINE_MARGINS = np.array([0.0, 0.5, 1.0, 0.5, 0.5])

#: Limits on the numbers in a baseline file, within which the detector's arithmetic stays finite.
_LARGEST = 1e30
_SMALLEST = 1e-30
_LARGEST_PARAMETER = 1e6
#: The lowest budget that a config may set, in false alerts an hour.
_LOWEST_BUDGET = 1e-4


def shortness(seconds: float) -> float:
    """The weight of the short-baseline margins: 1 up to ``SHORT_BASELINE`` s, then towards 0."""
    return min(1.0, SHORT_BASELINE / seconds) ** 2


def _finite_array(value: Any) -> Floats:
    try:
        array = np.array(value, float, order="C")
    except (TypeError, OverflowError) as error:
        raise ValueError(error) from None
    if not (np.abs(array) < _LARGEST).all():
        raise ValueError("not finite")
    return array


def _positive(array: Floats) -> Floats:
    if (array < _SMALLEST).any():
        raise ValueError("not positive")
    return array


def _clipped(parameter: float) -> float:
    return float(np.clip(parameter, -_LARGEST_PARAMETER, _LARGEST_PARAMETER))


_Array = Annotated[Floats, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist)]
_PositiveArray = Annotated[_Array, AfterValidator(_positive)]

#: ``Baseline``'s force and sigma coefficients, covariance, motion limits and whitening.
ResidualModel = tuple[Floats, Floats, Floats, Floats, Floats]


@dataclass(frozen=True)
class FittedGap:
    """A standing gap as the twin can apply it again: a hypothesis, and its parameters."""

    key: str  # ``Hypothesis.key``
    sizes: tuple[Annotated[float, AfterValidator(_clipped)], ...]


class Baseline(BaseModel):
    """A statistical model of one healthy robot's residuals, from which thresholds are set.

    Shapes are for C channels. Each alias is the field's key in a baseline file. The ``kernels``
    module defines *excess* and *sigma*.
    """

    model_config = ConfigDict(frozen=True, populate_by_name=True)

    #: (C, FORCE_TERMS): the regression of the healthy residual force on the motion.
    force_coefficients: _Array = Field(validation_alias="mean", serialization_alias="mean")
    #: (C, 3, SIGMA_TERMS): the regressions of the low-passed sigma, the raw sigma and the usual
    #: roughness on the motion.
    sigma_coefficients: _Array = Field(validation_alias="spreads", serialization_alias="spreads")
    #: (C, FORCE_TERMS, FORCE_TERMS): the covariance of ``force_coefficients``.
    covariance: _Array = Field(validation_alias="doubt", serialization_alias="doubt")
    #: (2,): the highest TOTAL_SPEED and TOTAL_EFFORT_RATE that the baseline covers.
    motion_limits: _PositiveArray = Field(validation_alias="reach", serialization_alias="reach")
    #: (C, C): subtracts from each channel's excess the part that the other joints' excesses
    #: predict.
    whitening: _Array = Field(validation_alias="mixing", serialization_alias="mixing")
    #: (C + 1, STATISTICS): the location and the scale of each statistic on held-out data.
    centre: _Array
    scale: _PositiveArray
    #: (FAMILIES, 4): the Weibull tail of each family's peaks, as start, power, scale and count.
    tails: _PositiveArray
    #: (C, C): the correlation between the channels' raw excesses.
    correlation: _Array
    #: The duration of the healthy data that the baseline was fitted to.
    seconds: float = Field(ge=_SMALLEST, lt=_LARGEST)
    #: How this robot differs from the model even when healthy.
    standing_gaps: tuple[FittedGap, ...] = Field(
        default=(), validation_alias="standing", serialization_alias="standing"
    )

    @model_validator(mode="after")
    def _is_usable(self) -> "Baseline":
        channels = len(np.atleast_1d(self.force_coefficients))
        shapes = {
            "force_coefficients": (channels, FORCE_TERMS),
            "sigma_coefficients": (channels, 3, SIGMA_TERMS),
            "covariance": (channels, FORCE_TERMS, FORCE_TERMS),
            "motion_limits": (2,),
            "whitening": (channels, channels),
            "centre": (channels + 1, STATISTICS),
            "scale": (channels + 1, STATISTICS),
            "tails": (FAMILIES, 4),
            "correlation": (channels, channels),
        }
        for name, shape in shapes.items():
            if getattr(self, name).shape != shape:
                raise ValueError(f"{name} must have the shape {shape}")
        try:
            with np.errstate(all="raise", under="ignore"):
                self.thresholds(_LOWEST_BUDGET)
        except FloatingPointError:
            raise ValueError("tails give no finite threshold") from None
        return self

    @property
    def channels(self) -> int:
        return len(self.force_coefficients)

    @property
    def residual_model(self) -> ResidualModel:
        return (
            self.force_coefficients,
            self.sigma_coefficients,
            self.covariance,
            self.motion_limits,
            self.whitening,
        )

    def thresholds(self, false_alerts_per_hour: float) -> Floats:
        """Each family's threshold for a false-alert budget: (FAMILIES,), in units of ``scale``.

        A threshold is the level that healthy peaks exceed at the family's share of the budget.

        This is a return level of peaks over a threshold (Coles, An Introduction to Statistical
        Modeling of Extreme Values, 2001). The tail's scale is itself an estimate from few peaks.
        Averaging over its posterior makes the tail heavier, which raises the thresholds of a short
        baseline and leaves those of a long one alone.
        """
        start, power, scale, count = self.tails.T
        peaks_per_hour = 3600 * count / self.seconds
        peaks_per_alert = np.maximum(1.0, peaks_per_hour / BUDGET_SHARES / false_alerts_per_hour)
        excess = scale * count * (peaks_per_alert ** (1 / count) - 1)
        levels: Floats = np.maximum(MIN_THRESHOLDS, (start**power + excess) ** (1 / power))
        levels *= 1 + SHORT_BASELINE_MARGINS * shortness(self.seconds)
        return levels
