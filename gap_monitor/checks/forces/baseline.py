"""How the sensors of force behave on one healthy unit. It is part of the unit's baseline."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

#: A statistic is a fault at this many times the highest value that it had in the healthy data.
PEAK_FACTOR = 2.0

_Number = Annotated[float, Field(gt=-1e12, lt=1e12)]
_Size = Annotated[float, Field(ge=0, lt=1e12)]
_Vector = tuple[_Number, _Number, _Number]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


def threshold(peak: float, least: float) -> float:
    return max(PEAK_FACTOR * peak, least)


class AccelerometerBaseline(_Stored):
    offset: _Vector  # m/s²: the mean reading, less what the motion gives.
    peak_offset: _Size  # m/s²: the furthest that a few seconds lay from that.
    peak_vibration: _Size  # m/s²


class ToolModel(_Stored):
    """The wrench of a tool that touches nothing: offset - (mass a, cross(first moment, a)).

    ``a`` is the tool's specific force. A sensor that takes out the tool by itself has no mass.
    """

    offset: tuple[_Number, _Number, _Number, _Number, _Number, _Number]  # N and N m
    mass: _Number  # kg
    first_moment: _Vector  # kg m


class WrenchBaseline(_Stored):
    tool: ToolModel
    #: N and N m: the most by which a free tool's wrench departed from the model, for a second...
    peak_lasting: tuple[_Size, _Size] = (0.0, 0.0)
    peak_brief: tuple[_Size, _Size] = (0.0, 0.0)  # ... and for a moment.
    #: kg: the heaviest object that it held, and the usual one. None if it held none.
    heaviest: _Number | None = None
    usual_mass: _Number = 0.0


class ContactPeaks(_Stored):
    """The highest value of each of ``contacts.ContactStatistics``."""

    unfelt: _Size = 0.0
    unreleased: _Size = 0.0
    size_error: _Size = 0.0
    lag_error: _Size = 0.0
    pressure_shift: _Size = 0.0
    object_shift: _Size = 0.0
    has_lost_grasp: _Size = 0.0


class ContactBaseline(_Stored):
    """Forces are in the sensor's own unit, which need not be N."""

    zero: _Number  # Its reading with no contact.
    level: _Size  # A high reading above that. It is 0 if the sensor felt nothing.
    twin_level: _Size  # The same for the twin, in N.
    gain: _Size = 0.0  # The reading over the twin's, where both had contact; 0 if they never did.
    lag: _Number = 0.0  # s by which contacts began and ended later than the twin's.
    #: The sensors with which it always had contact too, as the other finger of a gripper.
    partners: tuple[str, ...] = ()
    peaks: ContactPeaks = ContactPeaks()


class WeightBaseline(_Stored):
    total: Annotated[float, Field(gt=0, lt=1e12)]  # The mean sum of the feet's readings.
    peak_share: _Size  # The most by which a few seconds exceeded that, as a share of it.


class ForceBaseline(_Stored):
    """A sensor that had too few readings has no entry."""

    accelerometer: AccelerometerBaseline | None = None
    wrenches: dict[str, WrenchBaseline] = {}
    contacts: dict[str, ContactBaseline] = {}
    weight: WeightBaseline | None = None
    #: m/s: the fastest that feet which bore weight slid. None if no two ever did together.
    peak_sliding: _Size | None = None
