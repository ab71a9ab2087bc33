"""The baseline: one healthy unit's calibration, its residuals, and the thresholds from those."""

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from gap_monitor.checks.dynamics.baseline_version_1 import from_version_1, is_version_1
from gap_monitor.checks.dynamics.calibrated_robot import UnitCalibration
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.estimator import statistic_count
from gap_monitor.checks.dynamics.ground import LevelGround
from gap_monitor.checks.dynamics.residual_model import ResidualModel
from gap_monitor.checks.dynamics.stored_arrays import (
    LARGEST,
    SMALLEST,
    NonNegativeArray,
)
from gap_monitor.checks.dynamics.thresholds import thresholds_for
from gap_monitor.checks.forces.baseline import ForceBaseline
from gap_monitor.checks.results import Diagnosis
from gap_monitor.utils.jit import Floats

#: The least data that a baseline needs, in s. With less motion than this, it is one of rest.
MIN_SECONDS = 3.0


class Baseline(BaseModel):
    """A statistical model of one healthy robot with C channels."""

    model_config = ConfigDict(frozen=True)

    calibration: UnitCalibration = UnitCalibration()  # The residuals are of a twin that has it.
    #: The standing gaps of the logs that a user gave as healthy. None if it was learned live.
    standing_gaps: tuple[Diagnosis, ...] | None = None
    residuals: ResidualModel
    #: (C + 1, statistics): how many sigmas each statistic reached on held-out data.
    peaks: NonNegativeArray
    #: The duration of the healthy data, and of the motion in them.
    seconds: float = Field(ge=SMALLEST, lt=LARGEST)
    seconds_moving: float = Field(ge=0, lt=LARGEST)
    #: The highest TOTAL_EFFORT_RATE in those data.
    top_effort_rate: float = Field(ge=0, lt=LARGEST)
    level_ground: LevelGround = LevelGround()
    forces: ForceBaseline | None = None  # None for a robot with no sensor of force.
    #: If it was migrated from version 1, the hash by which that version's replays refer to it.
    version_1_id: str = Field(default="", max_length=64)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        return from_version_1(stored) if is_version_1(stored) else stored

    @model_validator(mode="after")
    def _is_usable(self) -> "Baseline":
        self.residuals.check_shapes()
        regressors = self.residuals.coefficients.shape[1]
        if self.peaks.shape != (self.channels + 1, statistic_count(regressors)):
            raise ValueError("peaks do not fit the residuals")
        return self

    @property
    def channels(self) -> int:
        return len(self.residuals.noise)

    @property
    def is_provisional(self) -> bool:
        """Version 1 lacks most of a baseline, so that is learned anew."""
        return bool(self.version_1_id)

    @property
    def is_of_rest(self) -> bool:
        return self.seconds_moving < min(MIN_SECONDS, self.seconds / 2)

    def thresholds(self, false_alerts_per_hour: float, traits: ChannelTraits) -> Floats:
        """Each statistic's threshold for a false-alert budget: (C + 1, statistics), in sigmas."""
        is_modelled = self.residuals.is_modelled
        return thresholds_for(false_alerts_per_hour, self.peaks, self.seconds, traits, is_modelled)

    def with_regressors(self, count: int) -> "Baseline":
        """The same with ``count`` regressors. Version 1 does not tell how many rotors there are."""
        model = self.residuals
        if count == (stored := model.coefficients.shape[1]):
            return self
        kept = np.minimum(np.arange(count), stored - 1)
        resized = {
            "coefficients": model.coefficients[:, kept],
            "covariance": model.covariance[:, kept][:, :, kept],
            "spread": model.spread[:, kept],
            "fault_variances": model.fault_variances[:, kept],
        }
        first = statistic_count(0)
        starts = range(first, self.peaks.shape[1], stored)
        columns = np.concatenate([np.arange(first), *(start + kept for start in starts)])
        update = {"residuals": model.model_copy(update=resized), "peaks": self.peaks[:, columns]}
        return self.model_copy(update=update)
