"""The config's ``episodes`` section, and the panel file with their cases."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.conditions import Conditions
from gap_monitor.config.values import (
    ConfigSection,
    File,
    Flag,
    Function,
    Number,
    Topic,
    as_list,
    choice,
)
from gap_monitor.utils.files import digest

SUCCESS = "success"
FAILURE = "failure"
#: The texts that end an episode on its topic, and so cannot be a case's id.
END_WORDS = ("", "end", SUCCESS, FAILURE)
#: The most characters in a case's id.
MAX_ID = 200


class UserMetricConfig(ConfigSection):
    """A metric of your own, computed for the robot and for the shadow twin alike."""

    callable: Function = Field(
        description="`module:function` or `file.py:function`. It gets an episode's signals, each "
        "an array over time, and returns a number. Needs `--allow-code`."
    )
    better: Annotated[str, choice("direction", ("more", "less"))] = Field(
        description="Which is the better result: `more` or `less`."
    )
    unit: str = Field(default="", description="The unit that reports show.")


class RecordedTopicConfig(ConfigSection):
    """Another topic that the node keeps in its replays, such as a camera's."""

    topic: Topic = Field(description="The topic's name. Its message type must be installed.")
    rate: Number = Field(
        default=10.0,
        gt=0,
        le=200,
        description="The rate to keep, in Hz. A faster topic is thinned to it, and to 25 at most.",
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"topic": raw} if isinstance(raw, str) else raw


class EpisodesConfig(ConfigSection):
    """An episode is a span of time over which the robot and the shadow twin are scored.

    A replay is a recording of what the monitor saw. [Episodes](episodes.md) has examples.
    """

    duration: Number = Field(
        default=30.0, ge=0.5, le=3600, description="The longest that an episode lasts, in s."
    )
    continuous: Flag | None = Field(
        default=None,
        description="Whether each episode starts as the last one ends. Default: true, unless "
        "`topic`, `start` or `panel` is set.",
    )
    topic: Topic | None = Field(
        default=None,
        description="A `String` topic. A case's id on it starts an episode, and `end`, `success` "
        "or `failure` ends it.",
    )
    start: Conditions = Field(
        default=(), description="Conditions that start an episode when they come true."
    )
    end: Conditions = Field(
        default=(), description="Conditions that end an episode when they come true."
    )
    panel: File | None = Field(
        default=None, description="The [panel file](#panel), which lists the cases."
    )
    panel_hash: str | None = Field(
        default=None,
        min_length=8,
        description="The start of the panel's hash. A panel with another hash is refused.",
    )
    success: Conditions = Field(default=(), description="Conditions under which the task is done.")
    hold: Number = Field(
        default=0.2,
        ge=0,
        le=60,
        description="How long `success` must hold, in s, unless the episode ends first.",
    )
    collision: Conditions = Field(default=(), description="Conditions that count as a collision.")
    fall: Conditions = Field(
        default=(),
        description="Conditions that count as a fall, in episodes and for the alert `fall`. "
        "Default: a tilt of over 1 rad.",
    )
    safety_stop: Conditions = Field(
        default=(), description="Conditions that count as a safety stop."
    )
    metrics: dict[str, UserMetricConfig] = Field(
        default={}, description="Further metrics, by name."
    )
    record: Annotated[tuple[RecordedTopicConfig, ...], BeforeValidator(as_list)] = Field(
        default=(), max_length=16, description="Further topics to keep in replays."
    )
    lead_in: Number = Field(
        default=10.0,
        ge=1,
        le=120,
        description="The time that a replay keeps from before an alert or a call of the `save` "
        "service, in s.",
    )
    disk_limit: Number = Field(
        default=2000.0,
        ge=1,
        description="The space for this robot's replays, in MB. The oldest without alerts are "
        "deleted first. The `save` service may fill half as much again.",
    )

    @property
    def is_continuous(self) -> bool:
        if self.continuous is not None:
            return self.continuous
        return not (self.topic or self.start or self.panel)


class CaseConfig(ConfigSection):
    """One task, which the robot and the twin are both given."""

    id: str = Field(min_length=1, max_length=MAX_ID, description="The case's name: any text.")
    start: dict[str, Number] = Field(
        default={},
        description="Where the twin starts: a value by signal. Default: the policy's default pose.",
    )
    goal: Annotated[tuple[dict[str, Number], ...], BeforeValidator(as_list)] = Field(
        default=(),
        description="The goal: a value by signal. In a list of goals, each has `at`, the time in s "
        "from which it holds.",
    )
    duration: Number | None = Field(
        default=None,
        ge=0.5,
        le=3600,
        description="The case's time limit, in s. Default: `episodes.duration`.",
    )
    success: Conditions = Field(
        default=(),
        description="Conditions under which this case is done. Default: `episodes.success`.",
    )


class PanelConfig(ConfigSection):
    """A panel is a fixed list of cases. It is a separate file, which `episodes.panel` names."""

    cases: Annotated[tuple[CaseConfig, ...], BeforeValidator(as_list)] = Field(
        min_length=1, description="The cases, in order."
    )
    spread: dict[str, Number] = Field(
        default={},
        description="How far a random seed may move the start either way, by signal or pattern. "
        "Default: 0.02 rad or 1 mm on each joint.",
    )
    noise: dict[str, Number] = Field(
        default={},
        description="The standard deviation of the noise on what the policy reads, by signal or "
        "pattern.",
    )

    @model_validator(mode="after")
    def _check_ids(self) -> "PanelConfig":
        seen = set()
        for case in self.cases:
            if case.id.strip().lower() in END_WORDS:
                raise ValueError(f"{case.id!r} ends an episode, so cannot be a case's id")
            if case.id in seen:
                raise ValueError(f"case {case.id!r} is listed twice")
            seen.add(case.id)
        return self

    @cached_property
    def hash(self) -> str:
        """A digest of the panel file's values, which its comments and layout do not affect."""
        return digest(self.model_dump(mode="json", exclude_defaults=True))
