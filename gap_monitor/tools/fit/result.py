"""What a fit found."""

import statistics
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from scipy.stats import gmean

from gap_monitor.tools.fit.pooling import FittedParameter
from gap_monitor.tools.fit.sensor_models import SensorModels
from gap_monitor.twin.identification.problem import MIN_SIGMA
from gap_monitor.twin.parameters.adjusting import NO_LAG
from gap_monitor.utils.json_types import JsonObject

#: The keys of each unit's own result that appear in the JSON of a fit of several units.
_UNIT_KEYS = ("folder", "parameters", "sensors", "channels", "error_ratio", "notes")


@dataclass(frozen=True, kw_only=True)
class ParameterResult:
    """A parameter as it is reported. ``low`` to ``high`` is its 95% interval."""

    name: str
    unit: str
    before: float
    value: float
    low: float
    high: float
    identifiable: bool
    by_unit: Mapping[str, "ParameterResult"]  # Empty unless several units were fitted.

    @classmethod
    def of(
        cls, fitted: FittedParameter, by_unit: Mapping[str, "ParameterResult"]
    ) -> "ParameterResult":
        parameter, estimate = fitted.parameter, fitted.estimate

        def reported(value: float) -> float:
            is_no_lag = parameter.quantity == "lag" and value <= NO_LAG
            return 0.0 if is_no_lag or not value else value  # A model's gain can be -0.

        return cls(
            name=parameter.name,
            unit=parameter.unit,
            before=reported(estimate.before),
            value=reported(estimate.value),
            low=reported(min(estimate.low, estimate.value)),
            high=reported(max(estimate.high, estimate.value)),
            identifiable=estimate.identifiable,
            by_unit=by_unit,
        )

    @property
    def is_fitted(self) -> bool:
        """Whether the parameter is identifiable, or the fit moved it together with others."""
        return self.identifiable or self.value != self.before

    @property
    def unit_sigma(self) -> float | None:
        """The standard deviation between the units that identify it, if two or more do."""
        values = [result.value for result in self.by_unit.values() if result.identifiable]
        return statistics.stdev(values) if len(values) > 1 else None

    def to_json(self) -> JsonObject:
        row: JsonObject = {
            "name": self.name,
            "value": self.value,
            "low": self.low,
            "high": self.high,
            "unit": self.unit,
            "identifiable": self.identifiable,
            "before": self.before,
        }
        if self.by_unit:
            row["units"] = {name: result.value for name, result in self.by_unit.items()}
            row["spread"] = self.unit_sigma
        return row


@dataclass(frozen=True, kw_only=True)
class HeldOutErrors:
    """A channel's rms errors one horizon ahead, on data that was not fitted."""

    unit: str
    before: float  # Of the model as it was.
    physics: float  # Of the fitted model.
    after: float  # Of the fitted model with its learned residual.
    hold_rms: float  # Of predicting that nothing changes.

    @property
    def ratio(self) -> float:
        """``physics`` over ``before``. Errors below ``MIN_SIGMA`` count as equal."""
        return max(self.physics, MIN_SIGMA) / max(self.before, MIN_SIGMA)


@dataclass(frozen=True, kw_only=True)
class FitResult:
    folder: Path
    horizon: float  # s
    sensors: SensorModels
    parameters: list[ParameterResult] = field(default_factory=list)
    channels: dict[str, HeldOutErrors] = field(default_factory=dict)
    held_out: float = 0.0  # The duration of the data on which the channels were judged, in s.
    notes: list[str] = field(default_factory=list)
    #: Each unit's own result. Empty if only one unit was fitted.
    units: Mapping[str, "FitResult"] = field(default_factory=dict)

    @property
    def error_ratio(self) -> float | None:
        """The geometric mean of the channels' ratios. None if none could be compared."""
        ratios = [errors.ratio for errors in self.channels.values()]
        return float(gmean(ratios)) if ratios else None

    def calibration_json(self) -> JsonObject:
        """The part of the result that ``calibration.json`` holds."""
        return {
            "parameters": [parameter.to_json() for parameter in self.parameters],
            "sensors": self.sensors.to_json(),
            "channels": {name: asdict(errors) for name, errors in self.channels.items()},
            "error_ratio": self.error_ratio,
            "held_out": self.held_out,
            "notes": self.notes,
        }

    def to_json(self) -> JsonObject:
        """What ``fit --json`` prints."""
        return self.calibration_json() | {
            "horizon": self.horizon,
            "units": {name: unit._unit_json() for name, unit in self.units.items()},
            "folder": str(self.folder),
        }

    def _unit_json(self) -> JsonObject:
        whole = self.to_json()
        return {key: whole[key] for key in _UNIT_KEYS}
