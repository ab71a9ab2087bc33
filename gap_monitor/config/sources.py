"""Config sections for sources: the topics with the robot's state, commands, goal and mode."""

import re
from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, model_validator

from gap_monitor.config.entries import MessageFieldConfig, StampConfig
from gap_monitor.config.presets import (
    FLOAT32_ARRAY,
    FLOAT_ARRAY,
    JOINT_STATE,
    PRESETS,
    STRING,
    Preset,
)
from gap_monitor.config.touch import is_touch_signal
from gap_monitor.config.values import ConfigSection, Flag, Number, Slots, Topic
from gap_monitor.utils.errors import unknown

#: A slow topic is stale after this many of its periods without a message. A lower value would take
#: a few lost messages for an outage, and a higher value would notice an outage later.
STALE_PERIODS = 5


def _full_type_name(text: str) -> str:
    """``package/msg/Type``, from that, its C++ or Python spelling, or a preset's bare name."""
    parts = text.strip().replace("::", "/").replace(".", "/").split("/")
    package = parts[0] if len(parts) > 1 else ""
    name = parts[-1]
    if name.lower() == "jointtrajectory":
        raise ValueError(
            "a JointTrajectory is a plan. Give the controller's controller_state topic, "
            "of type JointTrajectoryControllerState, which has what was applied"
        )
    matches = [
        preset
        for preset in PRESETS
        if preset.lower().endswith(f"/{name.lower()}") and package in ("", preset.split("/")[0])
    ]
    if len(matches) > 1:
        raise ValueError(f"{text!r} could be {' or '.join(matches)}")
    if matches:
        return matches[0]
    if len(parts) > 3 or not re.fullmatch(r"\w+/\w+", f"{package}/{name}", re.ASCII):
        bare_names = dict.fromkeys(preset.rpartition("/")[2] for preset in PRESETS)
        raise ValueError(f"{unknown('type', text, bare_names)}, or any package/msg/Type")
    return f"{package}/msg/{name}"


MessageType = Annotated[str, AfterValidator(_full_type_name)]


class SourceConfig(ConfigSection):
    """One topic that the monitor reads signals from."""

    #: The group of signals that it gives: state, command, goal, observation or mode.
    GROUP: ClassVar[str]

    topic: Topic = Field(
        description="The topic's name. Without a leading `/`, it lies in the node's namespace."
    )
    type: MessageType = Field(
        default=JOINT_STATE,
        description="The message type. For one with a preset, the last part is enough.",
    )
    joints: Slots | None = Field(
        default=None,
        description="The joints or rotors on this topic. If its messages have no names, this is "
        "their order, and `_` skips an element.",
    )
    fields: dict[str, MessageFieldConfig | None] = Field(
        default={},
        description="The message's fields, by signal. An entry adds to the preset or adjusts it, "
        "and `null` drops a signal.",
    )
    names: str | None = Field(
        default=None,
        description="The field with the joints' names or ids, such as `motors[{index}].id`.",
    )
    stamp: StampConfig | None = Field(
        default=None,
        description="The field with the message's time. Default: the header's, or the preset's.",
    )
    rate: Number | None = Field(
        default=None, ge=0.001, le=20_000, description="The rate that the topic should have, in Hz."
    )
    timeout: Number | None = Field(
        default=None,
        ge=0.02,
        le=3600,
        description="How long the topic may be silent before it counts as stale, in s. Default: "
        "0.5, or 5 periods if that is longer. An object's pose has no default, nor has a command "
        "or a goal with no `rate`.",
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"topic": raw} if isinstance(raw, str) else raw

    @model_validator(mode="after")
    def _check_fields(self) -> "SourceConfig":
        if self.GROUP == "mode":  # The modes name their fields themselves.
            return self
        for signal, field in self.fields.items():
            if not (field and field.path) and signal not in self._preset_entries():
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

    def _preset_entries(self) -> dict[str, MessageFieldConfig]:
        return dict(getattr(self.preset, self.GROUP, {}))

    @cached_property
    def entries(self) -> dict[str, MessageFieldConfig]:
        """The preset's fields with the user's laid over them, by signal."""
        entries = self._preset_entries()
        for signal, field in self.fields.items():
            if field is None:
                entries.pop(signal, None)
            elif field.path:
                entries[signal] = field
            else:
                changes = {key: getattr(field, key) for key in field.model_fields_set}
                entries[signal] = entries[signal].model_copy(update=changes)
        return entries

    @property
    def has_joints(self) -> bool:
        return any("{joint}" in signal for signal in self.entries)

    @property
    def stale_after(self) -> float | None:
        """The seconds of silence after which the topic is stale; None if its last value holds."""
        if self.timeout is None and self.rate is not None:
            return max(self.preset.timeout, STALE_PERIODS / self.rate)
        return self.timeout


class StateSourceConfig(SourceConfig):
    """A topic with measured state. Bare text is short for `{topic: ...}`.

    If two topics give the same signal of a body, the first counts.
    """

    GROUP = "state"

    body: str = Field(
        default="base",
        description="The body whose pose the topic gives: `base`, or an object that is a free "
        "body of the model.",
    )
    site: str | None = Field(
        default=None,
        description="For a force-torque sensor: its site in the model, on the tool's first body.",
    )
    partial: Flag = Field(
        default=False,
        description="Whether some joints may go unreported. The twin then simulates them without "
        "measurements, and holds those that get no command in the model's first pose.",
    )

    @model_validator(mode="after")
    def _check_site(self) -> "StateSourceConfig":
        is_wrench = "site/force" in self.preset.state
        if is_wrench != bool(self.site):
            raise ValueError(
                "a force-torque sensor needs its site in the model"
                if is_wrench
                else "site is only for a Wrench or a WrenchStamped"
            )
        return self

    def _preset_entries(self) -> dict[str, MessageFieldConfig]:
        """The preset's fields, for this body or site. A bare array of touch has no joints."""
        if self.preset.offset_path and not self.joints and any(map(is_touch_signal, self.fields)):
            return {}
        parts = {"base": self.body, "site": self.site}
        entries = ((s.partition("/"), entry) for s, entry in super()._preset_entries().items())
        return {
            f"{parts.get(part, part)}{slash}{rest}": entry for (part, slash, rest), entry in entries
        }

    @property
    def stale_after(self) -> float | None:
        if self.body != "base":
            return self.timeout  # Objects go out of sight in normal work.
        return super().stale_after or self.preset.timeout


class HeldSourceConfig(SourceConfig):
    """A topic whose last message stays in force."""

    expires: Number | None = Field(
        default=None,
        ge=0.01,
        le=3600,
        description="The silence, in s, after which the robot takes commanded speeds and efforts "
        "as zero. Such silence is then normal. Default: the last message holds.",
    )

    @property
    def stale_after(self) -> float | None:
        return self.timeout if self.expires else super().stale_after


class CommandSourceConfig(HeldSourceConfig):
    """A topic with the commands that are sent to the actuators."""

    GROUP = "command"

    type: MessageType = Field(default=FLOAT_ARRAY, description="The message type, as in `state`.")
    publishers: int | None = Field(
        default=None,
        ge=1,
        description="How many publishers the topic may have before that raises an alert. "
        "Default: 1, or any number for a drive.",
    )

    @property
    def max_publishers(self) -> int | None:
        """The most publishers that the topic may have; None for any number."""
        return self.publishers or (None if self.preset.shared else 1)


class GoalSourceConfig(HeldSourceConfig):
    """A topic with what the controller is asked for: joint positions, a position or a velocity.

    In `fields`, a name without a `/`, such as `height`, is a goal of your own.
    """

    GROUP = "goal"

    lag: Number | None = Field(
        default=None,
        ge=0,
        le=5,
        description="The time constant with which the controller smooths the goal, in s. "
        "Default: 0, or 0.033 for a gamepad.",
    )

    def _preset_entries(self) -> dict[str, MessageFieldConfig]:
        """The preset's fields. A bare array has none if the user gives any field a path.

        Otherwise a bare array is taken for joint positions.
        """
        is_bare_array = self.preset.offset_path is not None
        if is_bare_array and any(field and field.path for field in self.fields.values()):
            return {}
        return super()._preset_entries()


class ObservationSourceConfig(SourceConfig):
    """A topic on which the controller publishes its policy's input, as one array."""

    GROUP = "observation"

    type: MessageType = Field(default=FLOAT32_ARRAY, description="The message type, as in `state`.")


class ModeSourceConfig(HeldSourceConfig):
    """A topic that announces one or more modes. It is derived from the config's ``modes``."""

    GROUP = "mode"


class CaseSourceConfig(ModeSourceConfig):
    """The topic that starts and ends episodes. It is derived from ``episodes.topic``."""

    type: MessageType = STRING
