"""Config sections that say where data comes from: topics and CSV columns."""

import re
from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, model_validator

from gap_monitor.config.entries import NANOSECONDS, Column, MessageField, Stamp
from gap_monitor.config.presets import (
    FLOAT32_ARRAY,
    FLOAT_ARRAY,
    JOINT_STATE,
    PRESETS,
    STRING,
    Preset,
)
from gap_monitor.config.values import Flag, Number, PerJoint, Section, Slots, Topic, choice
from gap_monitor.utils.errors import unknown


def _full_type(given: str) -> str:
    parts = given.strip().replace("::", "/").replace(".", "/").split("/")
    package, name = parts[0] if len(parts) > 1 else "", parts[-1]
    if name.lower() == "jointtrajectory":
        raise ValueError(
            "a JointTrajectory is a plan. Give the controller's controller_state topic, "
            "of type JointTrajectoryControllerState, which has what was applied"
        )
    fits = [
        known
        for known in PRESETS
        if known.lower().endswith(f"/{name.lower()}") and package in ("", known.split("/")[0])
    ]
    if len(fits) > 1:
        raise ValueError(f"{given!r} could be {' or '.join(fits)}")
    if fits:
        return fits[0]
    if len(parts) > 3 or not re.fullmatch(r"\w+/\w+", f"{package}/{name}", re.ASCII):
        short = dict.fromkeys(known.rpartition("/")[2] for known in PRESETS)
        raise ValueError(f"{unknown('type', given, short)}, or any package/msg/Type")
    return f"{package}/msg/{name}"


MessageType = Annotated[str, AfterValidator(_full_type)]


class Source(Section):
    """One topic."""

    GROUP: ClassVar[str]

    topic: Topic = Field(description="Without a leading `/`, it lies in the node's namespace.")
    type: MessageType = Field(
        default=JOINT_STATE, description="Message type. For a preset, the last part is enough."
    )
    joints: Slots | None = Field(
        default=None,
        description="The joints or rotors on this topic, in the order of a message without "
        "names. `_` passes over one.",
    )
    fields: dict[str, MessageField | None] = Field(
        default={}, description="By signal. Adds to the preset or adjusts it; `null` drops one."
    )
    names: str | None = Field(
        default=None, description="Path of the joints' names or ids, such as `motors[{index}].id`."
    )
    stamp: Stamp | None = Field(default=None, description="Default: the header's, or the preset's.")
    rate: Number | None = Field(
        default=None, ge=0.001, le=20_000, description="Hz. The rate it should have."
    )
    timeout: Number | None = Field(
        default=None,
        ge=0.02,
        le=3600,
        description="s. Silence that counts as stale. Default: 0.5, or 5 periods if longer; "
        "none for objects, and for commands and goals with no `rate`.",
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"topic": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _complete(self) -> "Source":
        if self.GROUP == "mode":
            return self
        for signal in self.fields:
            if (
                signal not in self._preset_entries()
                and not (self.fields[signal] or MessageField()).path
            ):
                problem = unknown("signal", signal, self._preset_entries())
                raise ValueError(f"fields: to add a signal, give its path. Else: {problem}")
        if not self.entries:
            raise ValueError(f"{self.type} has no preset as {self.GROUP}; give its fields")
        if self.preset.needs_joints and self.joints is None and self.has_joints:
            raise ValueError(f"{self.type} has no names; list joints in the order of its motors")
        return self

    @property
    def preset(self) -> Preset:
        return PRESETS.get(self.type) or Preset()

    def _preset_entries(self) -> dict[str, MessageField]:
        given = getattr(self.preset, self.GROUP, {})
        return {signal: MessageField.model_validate(entry) for signal, entry in given.items()}

    @cached_property
    def entries(self) -> dict[str, MessageField]:
        """The preset's fields with the user's laid over them."""
        entries = self._preset_entries()
        for signal, own in self.fields.items():
            if own is None:
                entries.pop(signal, None)
            elif own.path:
                entries[signal] = own
            else:
                changes = {key: getattr(own, key) for key in own.model_fields_set}
                entries[signal] = entries[signal].model_copy(update=changes)
        return entries

    @property
    def has_joints(self) -> bool:
        return any("{joint}" in signal for signal in self.entries)

    @property
    def stale_after(self) -> float | None:
        """Seconds of silence that blind the monitor; None where the last value simply holds."""
        if self.timeout is None and self.rate is not None:
            return max(self.preset.timeout, 5 / self.rate)
        return self.timeout


class StateSource(Source):
    """A topic with measured state. Of two that give the same signal of a body, the first counts."""

    GROUP = "state"

    body: str = Field(
        default="base", description="Whose pose this is: `base`, or a free body of the model."
    )
    partial: Flag = Field(
        default=False,
        description="Whether joints may go unreported. The twin then carries them itself, "
        "and holds those that get no command in the model's first pose.",
    )

    def _preset_entries(self) -> dict[str, MessageField]:
        entries = super()._preset_entries().items()
        return {signal.replace("base/", f"{self.body}/", 1): entry for signal, entry in entries}

    @property
    def stale_after(self) -> float | None:
        if self.body != "base":
            return self.timeout  # Objects go out of sight in normal work.
        return super().stale_after or self.preset.timeout


class HeldSource(Source):
    """A topic whose last message stays in force."""

    expires: Number | None = Field(
        default=None,
        ge=0.01,
        le=3600,
        description="s of silence after which the robot takes speeds and efforts as zero. "
        "Such silence is normal. Default: the last message holds.",
    )

    @property
    def stale_after(self) -> float | None:
        return self.timeout if self.expires else super().stale_after


class CommandSource(HeldSource):
    """A topic with the commands sent to the actuators."""

    GROUP = "command"

    type: MessageType = Field(default=FLOAT_ARRAY, description="As in `state`.")
    publishers: int | None = Field(
        default=None,
        ge=1,
        description="More publishers than this raise an alert. Default: 1; any for a drive.",
    )

    @property
    def most_publishers(self) -> int | None:
        return self.publishers or (None if self.preset.shared else 1)


class GoalSource(HeldSource):
    """A topic with what the controller is asked for: joint positions, a place or a velocity.

    In `fields`, a name without a `/`, such as `height`, is a goal of your own.
    """

    GROUP = "goal"

    lag: Number | None = Field(
        default=None,
        ge=0,
        le=5,
        description="s over which the controller smooths it. Default: 0; 0.033 for a gamepad.",
    )

    def _preset_entries(self) -> dict[str, MessageField]:
        """An array is taken for joint positions only until its fields are named."""
        named = self.preset.skip and any(entry and entry.path for entry in self.fields.values())
        return {} if named else super()._preset_entries()


class ObservationSource(Source):
    """A topic on which the controller publishes what its policy gets, as one array."""

    GROUP = "observation"

    type: MessageType = Field(default=FLOAT32_ARRAY, description="As in `state`.")


class ModeSource(HeldSource):
    """A topic that one or more modes look at."""

    GROUP = "mode"


class CaseSource(ModeSource):
    """The topic that starts and ends episodes."""

    type: MessageType = STRING


class Csv(Section):
    """The column map for CSV logs. Columns that it does not name are never read."""

    time: str = Field(default="time", description="The column with each row's time.")
    time_unit: Annotated[str, choice("unit", NANOSECONDS)] = Field(
        default="s", description="`s`, `ms`, `us` or `ns`."
    )
    even_rows: Flag = Field(
        default=False, description="Whether rows are evenly spaced, and only their times jitter."
    )
    joint: str | None = Field(
        default=None,
        description="With a joint per row: the column with its name, or its place in `joints`.",
    )
    joints: Slots | None = Field(
        default=None, description="The order behind `{index}` and `joint`. Default: the robot's."
    )
    mode: str | None = Field(default=None, description="The column that stands for mode topics.")
    state: dict[str, Column] = Field(description="By signal.")
    command: dict[str, Column] = Field(description="By signal.")
    goal: dict[str, Column] = Field(default={}, description="By signal.")
    observation: Column | None = Field(default=None, description="Such as `obs_{index}`.")

    def columns(self, group: str) -> dict[str, Column]:
        if group == "observation":
            return {"{joint}": self.observation} if self.observation else {}
        return getattr(self, group) if group != "mode" else {}


class LeRobot(Section):
    """How to read a LeRobot dataset. Its names are matched to the joints, or to their `aliases`."""

    state: str = Field(default="observation.state", description="The feature with the positions.")
    command: str = Field(default="action", description="The feature with the commands.")
    joints: Slots | None = Field(
        default=None, description="The order in both features, in place of their names."
    )
    unit: Annotated[str, choice("unit", ("rad", "deg"))] | None = Field(
        default=None, description="`rad` or `deg`. Needed if the values are too large for rad."
    )
    scale: PerJoint | None = Field(
        default=None, description="In place of `unit`: SI units for each one of the dataset's."
    )
    offset: PerJoint = Field(default=0.0, description="In SI units. Added after scaling.")
