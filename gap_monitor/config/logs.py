"""Config sections for logs that have no topics: CSV files and LeRobot datasets."""

from typing import Annotated

from pydantic import Field

from gap_monitor.config.entries import NANOSECONDS, ColumnConfig
from gap_monitor.config.values import ConfigSection, Flag, PerJoint, Slots, choice


class CsvConfig(ConfigSection):
    """Which columns of a CSV log hold which signals. Other columns are never read."""

    time: str = Field(default="time", description="The column with each row's time.")
    time_unit: Annotated[str, choice("unit", NANOSECONDS)] = Field(
        default="s", description="The unit of that time: `s`, `ms`, `us` or `ns`."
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
    command: dict[str, ColumnConfig] = Field(description="The commands' columns, by signal.")
    goal: dict[str, ColumnConfig] = Field(default={}, description="The goal's columns, by signal.")
    observation: ColumnConfig | None = Field(
        default=None, description="The columns with the policy's input, such as `obs_{index}`."
    )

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
    unit: Annotated[str, choice("unit", ("rad", "deg"))] | None = Field(
        default=None,
        description="The dataset's unit: `rad` or `deg`. It is required if the values are too "
        "large for rad.",
    )
    scale: PerJoint | None = Field(
        default=None,
        description="The factor from the dataset's values to SI units. It replaces `unit`.",
    )
    offset: PerJoint = Field(default=0.0, description="Added after scaling, in SI units.")
