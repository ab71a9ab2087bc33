"""Reading the calibration file that ``fit`` writes, as far as the twins and the records need it."""

from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from gap_monitor.config.schema import Config
from gap_monitor.signals.layout import Layout
from gap_monitor.twin.learned import LearnedResidual
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import digest, read_versioned_json
from gap_monitor.utils.json_types import JsonObject

FORMAT = "gap_monitor.calibration"
VERSION = 1
#: The name of the calibration file, in the folder that ``fit`` writes.
FILE = "calibration.json"
MAX_BYTES = 16 << 20
#: A larger number can only come from a damaged file. Products of smaller ones do not overflow.
MAX_MAGNITUDE = 1e30


class Estimate(NamedTuple):
    """The result of ``fit`` for one parameter, in that parameter's unit."""

    before: float  # The parameter's value in the model, before the fit.
    value: float
    low: float  # ``low`` and ``high`` are the ends of the confidence interval.
    high: float
    identifiable: bool  # Whether the logs narrowed that interval.


class Calibration(NamedTuple):
    """A loaded calibration: the fitted parameters, and the learned residual if it can be used."""

    hash: str  # The digest of the file's content.
    estimates: dict[str, Estimate]  # By the parameter's name.
    learned: LearnedResidual | None
    note: str = ""  # A message for the user, if the file's learned residual cannot be used.

    def to_json(self) -> JsonObject:
        """The summary for an episode's record: the hash, and the values that the fit changed."""
        changed = {
            name: estimate.value
            for name, estimate in self.estimates.items()
            if estimate.value != estimate.before
        }
        return {"hash": self.hash, "values": changed}


_Number = Annotated[float, Field(gt=-MAX_MAGNITUDE, lt=MAX_MAGNITUDE, allow_inf_nan=False)]
# Lists fail at their first bad entry, as a report on millions of them would fill the memory.
_Row = Annotated[list[_Number], Field(fail_fast=True)]


class _StoredParameter(BaseModel):
    name: str
    before: _Number
    value: _Number
    low: _Number
    high: _Number
    identifiable: bool

    def estimate(self) -> Estimate:
        return Estimate(self.before, self.value, self.low, self.high, self.identifiable)


class _StoredResidual(BaseModel):
    horizon: float  # The prediction horizon, in s, that the residual was learned for.
    channels: list[str] = Field(fail_fast=True)
    weights: list[_Row] = Field(fail_fast=True)
    input_range: list[_Row] = Field(alias="reach", fail_fast=True)

    def fits(self, horizon: float, layout: Layout) -> bool:
        return self.horizon == horizon and set(self.channels) <= set(layout.state)

    def bind(self, layout: Layout) -> LearnedResidual:
        """Build the ``LearnedResidual`` for the columns of ``layout``.

        Raises ValueError if the arrays do not have the sizes that the channels need.
        """
        inputs = LearnedResidual.TERMS * len(self.channels)
        return LearnedResidual(
            columns=layout.columns("state", self.channels),
            weights=np.array(self.weights).reshape(inputs + 1, len(self.channels)),
            input_range=np.array(self.input_range).reshape(2, inputs),
        )


class _StoredCalibration(BaseModel):
    """The keys of the calibration file that are read here. Its other keys are for people."""

    parameters: list[_StoredParameter] = Field(fail_fast=True)
    residual: Annotated[_StoredResidual | None, BeforeValidator(lambda stored: stored or None)]


def load_calibration(path: Path, config: Config, layout: Layout) -> Calibration:
    """Load a calibration from its file, or from ``fit``'s output folder. Raises ``InputError``."""
    if path.is_dir():
        path = path / FILE
    learned = None
    note = ""
    try:
        content = read_versioned_json("calibration", path, FORMAT, VERSION, MAX_BYTES)
        stored = _StoredCalibration.model_validate(content)
        if stored.residual and stored.residual.fits(config.horizon, layout):
            learned = stored.residual.bind(layout)
        elif stored.residual:
            note = f"the residual in {path} is for another horizon or other signals, so is not used"
    except ValueError:
        raise InputError(f"{path} is not a calibration that gap-monitor fit wrote") from None
    estimates = {parameter.name: parameter.estimate() for parameter in stored.parameters}
    return Calibration(digest(content), estimates, learned, note)
