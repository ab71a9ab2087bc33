"""Where one signal is in a message or a CSV row, and how it becomes SI units and ROS's axes."""

import math
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from gap_monitor.config.values import (
    ConfigSection,
    Number,
    Texts,
    choice,
    normalize_number,
    quoted_options,
)

#: The factor from each unit to SI.
UNITS = {
    "rad": 1.0,
    "mrad": 1e-3,
    "deg": math.pi / 180,
    "rev": math.tau,
    "rad/s": 1.0,
    "mrad/s": 1e-3,
    "deg/s": math.pi / 180,
    "rev/s": math.tau,
    "rpm": math.tau / 60,
    "m": 1.0,
    "cm": 1e-2,
    "mm": 1e-3,
    "m/s": 1.0,
    "cm/s": 1e-2,
    "mm/s": 1e-3,
    "km/h": 1 / 3.6,
    "V": 1.0,
    "mV": 1e-3,
    "percent": 1e-2,
}
#: The nanoseconds in each unit of time, largest first.
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class SignalConfig(ConfigSection):
    """What message fields and CSV columns have in common: the conversion of the value."""

    unit: Annotated[str, choice("unit", UNITS)] | None = Field(
        default=None,
        description=f"The unit of the value as recorded: {quoted_options(UNITS)}. Default: SI.",
    )
    scale: Number = Field(
        default=1.0, description="A factor on the value. A negative one inverts an axis."
    )
    offset: Number = Field(default=0.0, description="Added after scaling, in SI units.")
    order: Annotated[str, choice("order", ("wxyz", "xyzw", "rpy"))] | None = Field(
        default=None,
        description="How an orientation is laid out in an array or a list: as a quaternion, "
        "`wxyz` or `xyzw`, or as roll, pitch and yaw, `rpy`.",
    )
    frame: Annotated[str, choice("frame", ("body", "world", "frd", "ned"))] = Field(
        default="body",
        description="The axes of a velocity: `body` or `world` as in ROS, or `frd` (forward, "
        "right, down) or `ned` (north, east, down) as in PX4. `ned` also converts a position or an "
        "orientation.",
    )
    mount: tuple[Number, Number, Number] | None = Field(
        default=None, description="The roll, pitch and yaw of the sensor on its body, in rad."
    )
    unset: float | None = Field(
        default=None,
        allow_inf_nan=True,
        description="The number, or `nan`, that the sender uses for no reading or no target.",
    )

    _normalize_unset = field_validator("unset", mode="before")(normalize_number)

    @model_validator(mode="after")
    def _check_scale(self) -> "SignalConfig":
        if self.scale == 0:
            raise ValueError("scale cannot be zero")
        return self

    @property
    def locations(self) -> tuple[str, ...]:
        """The paths or columns, as the config has them."""
        raise NotImplementedError

    @property
    def factor(self) -> float:
        """The factor from the recorded value to SI units, including ``scale``."""
        return self.scale * UNITS[self.unit] if self.unit else self.scale


class MessageFieldConfig(SignalConfig):
    """Where one signal is in a message. Bare text or a list is short for `{path: ...}`."""

    path: Texts = Field(
        default=(),
        description="The field, such as `motors[{index}].q`, where `{index}` counts the joints. "
        "A vector takes a list of fields. `bytes[4]:float32` reads a number that is packed into "
        "bytes. Default: the preset's field for this signal.",
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"path": raw} if isinstance(raw, str | list) else raw

    @property
    def locations(self) -> tuple[str, ...]:
        return self.path


class ColumnConfig(SignalConfig):
    """Where one signal is in a CSV file. Bare text or a list is short for `{column: ...}`."""

    column: Texts = Field(
        min_length=1,
        description="The column's header, in any letter case. A vector takes a list of headers. "
        "`positions[{index}]` also reads from a cell that holds a list.",
    )
    file: str | None = Field(
        default=None,
        description="The file with this column, if a recording is a folder of files. "
        "The name may hold `*`.",
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"column": raw} if isinstance(raw, str | list) else raw

    @property
    def locations(self) -> tuple[str, ...]:
        return self.column


class StampConfig(ConfigSection):
    """Where a message has its time. Bare text is short for `{path: ...}`."""

    path: str = Field(
        description="A field that holds a ROS time or a number. `none` uses the time of sending."
    )
    unit: Annotated[str, choice("unit", NANOSECONDS)] = Field(
        default="s", description="The unit, if the field is a number: `s`, `ms`, `us` or `ns`."
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"path": raw} if isinstance(raw, str) else raw


def without_axis(signal: str) -> str:
    """``base/position`` for ``base/position_x``. A signal with no axis is returned as it is."""
    return signal[:-2] if signal.endswith(("_x", "_y", "_z")) else signal
