"""Config sections for logs that have no topics: tables and LeRobot datasets."""

from typing import Annotated

from pydantic import Field, model_validator

from gap_monitor.config.entries import NANOSECONDS, ColumnConfig
from gap_monitor.config.values import ConfigSection, Flag, Number, PerJoint, Slots, Texts, choice

#: The allowed range of the rate of a log's rows, in Hz.
MIN_ROW_RATE = 0.01
MAX_ROW_RATE = 50_000


class CsvConfig(ConfigSection):
    """Which columns of a table hold which signals. Other columns are never read.

    A table is a CSV, Parquet, NumPy `.npz` or HDF5 file.
    """

    header: Flag = Field(
        default=True,
        description="Whether a CSV file has a header. If not, columns go by number, from 0.",
    )
    time: Texts = Field(
        default=("time",),
        min_length=1,
        max_length=2,
        description="The column with each row's time, or the two with its seconds and "
        "nanoseconds. Default: `time`, or else the one column that is named like a time.",
    )
    time_unit: Annotated[str, choice("unit", NANOSECONDS)] | None = Field(
        default=None,
        description="The unit of that time: `s`, `ms`, `us` or `ns`. Default: the unit in the "
        "column's name, or else `s`.",
    )
    frame_rate: Number | None = Field(
        default=None,
        ge=MIN_ROW_RATE,
        le=MAX_ROW_RATE,
        description="If that time is the number of a video's frame: the frames in a second.",
    )
    day_first: Flag | None = Field(
        default=None,
        description="Whether a date such as 01/02/2024 starts with the day. Such a date needs it.",
    )
    rate: Number | None = Field(
        default=None,
        ge=MIN_ROW_RATE,
        le=MAX_ROW_RATE,
        description="The rows in a second, for a table that has no time. `time` is then not read.",
    )
    episode: str | None = Field(
        default=None,
        description="The column with each row's episode. Nothing is compared across episodes.",
    )
    even_rows: Flag = Field(
        default=False,
        description="Whether the rows were sampled at even intervals, and only their times jitter.",
    )
    joint: str | None = Field(
        default=None,
        description="For a log with one joint in each row: the column with the joint's name, or "
        "with its index in `joints`.",
    )
    joints: Slots | None = Field(
        default=None,
        description="The order of joints that `{index}` and `joint` count in. Default: the "
        "robot's.",
    )
    mode: str | None = Field(
        default=None, description="The column with the mode, in place of the modes' topics."
    )
    state: dict[str, ColumnConfig] = Field(description="The measured state's columns, by signal.")
    command: dict[str, ColumnConfig] = Field(
        default={}, description="The commands' columns, by signal."
    )
    goal: dict[str, ColumnConfig] = Field(default={}, description="The goal's columns, by signal.")
    observation: ColumnConfig | None = Field(
        default=None, description="The columns with the policy's input, such as `obs_{index}`."
    )

    @model_validator(mode="after")
    def _check_rate(self) -> "CsvConfig":
        if self.rate and self.joint:
            raise ValueError("with one joint in each row, the rows need a time, and not a rate")
        if self.frame_rate and (self.rate or self.time_unit):
            raise ValueError("frame_rate takes the place of rate and time_unit")
        return self

    def columns(self, group: str) -> dict[str, ColumnConfig]:
        """The columns of a group of signals, by signal."""
        if group == "observation":
            return {"{joint}": self.observation} if self.observation else {}
        return {"state": self.state, "command": self.command, "goal": self.goal, "mode": {}}[group]


class LeRobotConfig(ConfigSection):
    """How to read a LeRobot dataset. Its names are matched to the joints, or to their `aliases`."""

    state: str = Field(
        default="observation.state", description="The feature with the joint positions."
    )
    command: str = Field(default="action", description="The feature with the commands.")
    joints: Slots | None = Field(
        default=None,
        description="The order of joints in both features. Default: by the dataset's names.",
    )
    command_joints: Slots | None = Field(
        default=None,
        description="The order of joints in the commands, if it is not that of the state.",
    )
    held: dict[str, Number] = Field(
        default={},
        description="The constant command of each joint that has none in the dataset, in SI "
        "units. Default: the position in which the joint starts each episode.",
    )
    unit: Annotated[str, choice("unit", ("rad", "deg", "percent"))] | None = Field(
        default=None,
        description="The dataset's unit: `rad`, `deg`, or `percent` for -100 to 100 over each "
        "joint's range in the model. A gripper runs from 0 to 100 with `percent`, and on arms like "
        "the SO-101 also with `deg`. It is required if the values are too large for rad.",
    )
    scale: PerJoint | None = Field(
        default=None,
        description="The factor from the dataset's values to SI units. It replaces that of "
        "`unit`, but with `percent` the commands are still clipped to their range.",
    )
    offset: PerJoint = Field(default=0.0, description="Added after scaling, in SI units.")
