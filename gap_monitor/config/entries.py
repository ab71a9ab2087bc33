"""How one signal is found in a message or a CSV row, and brought to SI units and ROS's axes."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator, model_validator

from gap_monitor.config.values import Number, Section, choice, listed, number

_DEGREE, _TURN = math.pi / 180, 2 * math.pi
UNITS = {
    "rad": 1.0, "mrad": 1e-3, "deg": _DEGREE, "rev": _TURN,
    "rad/s": 1.0, "mrad/s": 1e-3, "deg/s": _DEGREE, "rev/s": _TURN, "rpm": _TURN / 60,
    "m": 1.0, "cm": 1e-2, "mm": 1e-3,
    "m/s": 1.0, "cm/s": 1e-2, "mm/s": 1e-3, "km/h": 1 / 3.6,
    "V": 1.0, "mV": 1e-3, "percent": 1e-2,
}  # fmt: skip
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
Places = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Entry(Section):
    """What message fields and CSV columns have in common."""

    unit: Annotated[str, choice("unit", UNITS)] | None = Field(
        default=None, description=", ".join(f"`{unit}`" for unit in UNITS) + ". Default: SI."
    )
    scale: Number = Field(
        default=1.0, description="Multiplies the value. Negative inverts an axis."
    )
    offset: Number = Field(default=0.0, description="In SI units. Added after scaling.")
    order: Annotated[str, choice("order", ("wxyz", "xyzw", "rpy"))] | None = Field(
        default=None, description="Of an orientation in an array or list: `wxyz`, `xyzw` or `rpy`."
    )
    frame: Annotated[str, choice("frame", ("body", "world", "frd", "ned"))] = Field(
        default="body",
        description="Axes of a velocity: `body` or `world` as in ROS, `frd` or `ned` as in PX4. "
        "`ned` also converts a position or an orientation.",
    )
    mount: tuple[Number, Number, Number] | None = Field(
        default=None, description="rad. Roll, pitch and yaw of the sensor on the body."
    )
    unset: float | None = Field(
        default=None,
        allow_inf_nan=True,
        description="The number, or `nan`, that stands for no reading or no target.",
    )

    _typed_number = field_validator("unset", mode="before")(number)

    @model_validator(mode="after")
    def _usable(self) -> "Entry":
        if self.scale == 0:
            raise ValueError("scale cannot be zero")
        return self

    @property
    def places(self) -> tuple[str, ...]:
        """The paths or columns, as written."""
        raise NotImplementedError

    @property
    def factor(self) -> float:
        return self.scale * UNITS[self.unit or "m"]


class MessageField(Entry):
    """One signal in a message. Bare text or a list is short for `{path: ...}`."""

    path: Places = Field(
        default=(),
        description="Such as `motors[{index}].q`; a list for a vector. `bytes[4]:float32` reads "
        "a number packed into bytes. Default: the type's own.",
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | list) else given

    @property
    def places(self) -> tuple[str, ...]:
        return self.path


class Column(Entry):
    """One signal in a CSV file. Bare text or a list is short for `{column: ...}`."""

    column: Places = Field(
        min_length=1,
        description="Header text, in any letter case; a list for a vector. "
        "`positions[{index}]` also reads from a cell that holds a list.",
    )
    file: str | None = Field(
        default=None, description="Its file, where a recording is a folder. May hold `*`."
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str | list) else given

    @property
    def places(self) -> tuple[str, ...]:
        return self.column


class Stamp(Section):
    """Where a message has its time. Bare text is short for `{path: ...}`."""

    path: str = Field(description="A time or a number; `none` to use the time of sending.")
    unit: Annotated[str, choice("unit", NANOSECONDS)] = Field(
        default="s", description="Of a number: `s`, `ms`, `us` or `ns`."
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


def stem(signal: str) -> str:
    """The vector that a signal is one axis of, or else the signal itself."""
    return signal[:-2] if signal.endswith(("_x", "_y", "_z")) else signal
