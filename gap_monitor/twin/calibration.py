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
VERSION = 2
#: The names of the calibration file and of the proposed ranges, in the folder that ``fit`` writes.
FILE = "calibration.json"
RANGES_FILE = "ranges.yaml"
MAX_BYTES = 16 << 20
#: The most entries of a mapping in the file.
MAX_ENTRIES = 10_000
#: A larger number can only come from a damaged file. Products of smaller ones do not overflow.
MAX_MAGNITUDE = 1e30
#: The quantities whose values before the fit tell the make of robot, in a file of version 1.
_DIMENSIONS = ("mass", "wheelbase")


class Estimate(NamedTuple):
    """The result of ``fit`` for one parameter, in that parameter's unit."""

    before: float  # The parameter's value in the model, before the fit.
    value: float
    low: float  # ``low`` and ``high`` are the ends of the confidence interval.
    high: float
    identifiable: bool  # Whether the logs narrowed that interval.
    #: For a limit that the logs never reached, the most that they show, if that is over ``before``.
    exceeded_by_logs: float | None = None
    #: The share of the interval in which it can move while all other parameters keep their values.
    share_alone: float = 1.0


class Calibration(NamedTuple):
    """A loaded calibration: the fitted parameters, and the learned residual if it can be used."""

    path: Path
    hash: str  # The digest of the file's content.
    estimates: dict[str, Estimate]  # By the parameter's name.
    learned: LearnedResidual | None
    #: The names of the unit that was fitted. Empty for the mean of a fleet, and in version 1.
    units: list[str]
    dimensions: dict[str, float]  # Of the model that the fit started from.
    #: The config's ``training`` at the time of the fit. None in version 1.
    training: dict[str, tuple[float, float]] | None
    note: str = ""  # A message for the user, if the file's learned residual cannot be used.

    def to_json(self) -> JsonObject:
        """The summary for an episode's record: the hash, and the values that the fit changed."""
        changed = {
            name: estimate.value
            for name, estimate in self.estimates.items()
            if estimate.value != estimate.before
        }
        return {"hash": self.hash, "values": changed}


FiniteNumber = Annotated[float, Field(gt=-MAX_MAGNITUDE, lt=MAX_MAGNITUDE, allow_inf_nan=False)]
# Lists fail at their first bad entry, as a report on millions of them would fill the memory.
_Row = Annotated[list[FiniteNumber], Field(fail_fast=True)]


def _bounded(mapping: object) -> object:
    if isinstance(mapping, dict) and len(mapping) > MAX_ENTRIES:
        raise ValueError("too many entries")
    return mapping


_BOUNDED = BeforeValidator(_bounded)  # Mappings cannot fail fast.


class _StoredParameter(BaseModel):
    name: str
    before: FiniteNumber
    value: FiniteNumber
    low: FiniteNumber
    high: FiniteNumber
    identifiable: bool

    def estimate(self) -> Estimate:
        return Estimate(self.before, self.value, self.low, self.high, self.identifiable)


class _StoredErrors(BaseModel):
    physics: Annotated[FiniteNumber, Field(ge=0)]  # The rms error of the fitted model alone.


class _StoredRobot(BaseModel):
    units: list[str] = Field(fail_fast=True)
    dimensions: Annotated[dict[str, FiniteNumber], _BOUNDED]


class _StoredResidual(BaseModel):
    horizon: float  # The prediction horizon, in s, that the residual was learned for.
    channels: list[str] = Field(fail_fast=True)
    weights: list[_Row] = Field(fail_fast=True)
    input_range: list[_Row] = Field(alias="reach", fail_fast=True)

    def fits(self, horizon: float, layout: Layout) -> bool:
        return self.horizon == horizon and set(self.channels) <= set(layout.state)

    def bind(self, layout: Layout, errors: dict[str, _StoredErrors] | None) -> LearnedResidual:
        """Build the ``LearnedResidual`` for the columns of ``layout``.

        Give ``errors`` for version 1, which has no bound on the recent mean residual. Raises
        ValueError if the arrays do not have the sizes that the channels need.
        """
        inputs = LearnedResidual.TERMS * len(self.channels)
        learned = LearnedResidual(
            columns=layout.columns("state", self.channels),
            weights=np.array(self.weights).reshape(inputs + 1, len(self.channels)),
            input_range=np.array(self.input_range).reshape(2, inputs),
        )
        if errors is None:
            return learned
        usual = [errors[name].physics if name in errors else 0.0 for name in self.channels]
        return learned.bounded_by(np.array(usual))


class _StoredCalibration(BaseModel):
    """The keys of the calibration file that are read here. Its other keys are for people."""

    parameters: list[_StoredParameter] = Field(fail_fast=True)
    residual: Annotated[_StoredResidual | None, BeforeValidator(lambda stored: stored or None)]
    channels: Annotated[dict[str, _StoredErrors], _BOUNDED] = {}
    robot: _StoredRobot | None = None
    training: Annotated[dict[str, tuple[FiniteNumber, FiniteNumber]] | None, _BOUNDED] = None

    def fitted_robot(self) -> _StoredRobot:
        dimensions = {
            parameter.name: parameter.before
            for parameter in self.parameters
            if parameter.name.rpartition("/")[2] in _DIMENSIONS
        }
        return self.robot or _StoredRobot(units=[], dimensions=dimensions)


def load_calibration(path: Path, config: Config, layout: Layout) -> Calibration:
    """Load a calibration from its file, or from ``fit``'s output folder.

    Raises ``InputError`` if it is damaged, or is of a robot with other joints or another base.
    """
    if path.is_dir():
        path = path / FILE
    learned = None
    note = ""
    try:
        content = read_versioned_json("calibration", path, FORMAT, VERSION, MAX_BYTES)
        stored = _StoredCalibration.model_validate(content)
        if stored.residual and stored.residual.fits(config.horizon, layout):
            learned = stored.residual.bind(layout, None if stored.robot else stored.channels)
        elif stored.residual:
            note = f"the residual in {path} is for another horizon or other signals, so is not used"
    except ValueError:
        raise InputError(f"{path} is not a calibration that gap-monitor fit wrote") from None
    estimates = {parameter.name: parameter.estimate() for parameter in stored.parameters}
    if difference := _difference(config, layout, stored):
        raise InputError(f"{path} is the fit of another robot: {difference}")
    robot = stored.fitted_robot()
    return Calibration(
        path=path,
        hash=digest(content),
        estimates=estimates,
        learned=learned,
        units=robot.units,
        dimensions=robot.dimensions,
        training=stored.training,
        note=note,
    )


def _difference(config: Config, layout: Layout, stored: _StoredCalibration) -> str:
    """What shows that the calibration is of another kind of robot; empty if nothing does.

    A config may watch fewer joints than were fitted, or more.
    """
    for vehicle in ("rotors", "drive"):
        is_fitted = any(entry.name.startswith(f"{vehicle}/") for entry in stored.parameters)
        if is_fitted and not getattr(config, vehicle):
            return f"it has values for {vehicle}, which the config lacks"
    fitted = {name.rpartition("/")[0] for name in stored.channels}
    joints = fitted - {"base"}
    if joints and layout.joints and joints.isdisjoint([*layout.joints, *layout.steering]):
        return f"it has {min(joints)}, and none of the joints {', '.join(layout.joints[:3])}"
    if fitted and fitted.isdisjoint(name.rpartition("/")[0] for name in layout.state):
        return f"it has {min(fitted)}, which the config lacks"
    return ""
