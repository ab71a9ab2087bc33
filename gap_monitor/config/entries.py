"""Where one signal is in a message or a table, and how it becomes SI units and ROS's axes."""

import math
import re
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from gap_monitor.config.touch import TaxelGridConfig
from gap_monitor.config.values import (
    ConfigSection,
    Number,
    PerJoint,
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
    "m/s^2": 1.0,
    "g": 9.80665,
    "V": 1.0,
    "mV": 1e-3,
    "percent": 1e-2,
}
#: The nanoseconds in each unit of time, largest first.
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
#: The most columns of a table, and so of a slice.
MAX_COLUMNS = 20_000

#: Matches ``obs[3:6]``, and ``3:6`` for a file without a header.
_SLICE = re.compile(r"(?:(?P<array>.+)\[)?(?P<start>\d{1,6}):(?P<stop>\d{1,6})(?(array)\])")


class SignalConfig(ConfigSection):
    """What message fields and columns have in common: the conversion of the value."""

    unit: Annotated[str, choice("unit", UNITS)] | None = Field(
        default=None,
        description=f"The unit of the value as recorded: {quoted_options(UNITS)}. Default: SI.",
    )
    scale: PerJoint = Field(
        default=1.0,
        description="A factor on the value. A negative one inverts an axis. It may be given for "
        "each joint, or for each axis of a vector.",
    )
    offset: PerJoint = Field(
        default=0.0, description="Added after scaling, in SI units. It may be given like `scale`."
    )
    order: Annotated[str, choice("order", ("wxyz", "xyzw", "rpy", "gravity"))] | None = Field(
        default=None,
        description="How an orientation is laid out in an array or a list: as a quaternion, "
        "`wxyz` or `xyzw`, or as roll, pitch and yaw, `rpy`. A table may also have `gravity`: the "
        "downward direction along the body's axes. The yaw is then integrated from the gyro.",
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
    grid: TaxelGridConfig | None = Field(
        default=None, description="For `SITE/taxels`: the cells of the tactile array."
    )
    unset: float | None = Field(
        default=None,
        allow_inf_nan=True,
        description="The number, or `nan`, that the sender uses for no reading or no target.",
    )

    _normalize_unset = field_validator("unset", mode="before")(normalize_number)

    @model_validator(mode="after")
    def _check_scale(self) -> "SignalConfig":
        scales = list(self.scale.values()) if isinstance(self.scale, dict) else self.scale
        if 0 in (scales if isinstance(scales, list | tuple) else [scales]):
            raise ValueError("scale cannot be zero")
        return self

    @property
    def locations(self) -> tuple[str, ...]:
        """The paths or columns, as the config has them."""
        raise NotImplementedError

    @property
    def unit_factor(self) -> float:
        """The factor from ``unit`` to SI units."""
        return UNITS[self.unit] if self.unit else 1.0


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

    @model_validator(mode="after")
    def _check_order(self) -> "MessageFieldConfig":
        if self.order == "gravity":
            raise ValueError("order: gravity is only for the columns of a table")
        return self

    @property
    def locations(self) -> tuple[str, ...]:
        return self.path


class ColumnConfig(SignalConfig):
    """Where one signal is in a table. Bare text or a list is short for `{column: ...}`."""

    column: Texts = Field(
        min_length=1,
        description="The column's header, in any letter case, or the name of an array. A vector "
        "takes a list of columns, and so may the joints. `positions[{index}]` also reads from an "
        "array, or from a cell that holds a list. The slice `obs[3:6]` is short for elements 3, 4 "
        "and 5, and `3:6` for those columns of a file without a header.",
    )
    file: str | None = Field(
        default=None,
        description="The file with this column, if a recording is a folder of files. "
        "The name may hold `*`.",
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"column": raw} if isinstance(raw, str | list) else raw

    @model_validator(mode="after")
    def _check_slices(self) -> "ColumnConfig":
        slices = filter(None, map(_SLICE.fullmatch, self.column))
        sizes = [int(match["stop"]) - int(match["start"]) for match in slices]
        if min(sizes, default=1) < 1:
            raise ValueError("a slice must end after its start, as in obs[3:6]")
        if sum(sizes) > MAX_COLUMNS:
            raise ValueError(f"the slices are over the limit of {MAX_COLUMNS} columns")
        return self

    @property
    def locations(self) -> tuple[str, ...]:
        """The columns, with each slice spelled out."""
        return tuple(name for column in self.column for name in _spelled_out(column))


def _spelled_out(column: str) -> list[str]:
    match = _SLICE.fullmatch(column)
    if match is None:
        return [column]
    indices = range(int(match["start"]), int(match["stop"]))
    return [f"{match['array']}[{i}]" if match["array"] else str(i) for i in indices]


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
