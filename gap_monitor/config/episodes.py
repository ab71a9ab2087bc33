"""Config sections for episodes, and the panel file with their cases."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.conditions import Conditions
from gap_monitor.config.values import File, Flag, Function, Number, Section, Topic, choice, listed
from gap_monitor.utils.files import digest

SUCCESS, FAILURE = "success", "failure"
#: What ends an episode on its topic, and so cannot be a case's id.
END_WORDS = ("", "end", SUCCESS, FAILURE)
MAX_ID = 200


class OwnMetric(Section):
    """A metric of your own."""

    callable: Function = Field(
        description="`module:function` or `file.py:function`, from one side's signals to a number. "
        "Needs `--allow-code`."
    )
    better: Annotated[str, choice("direction", ("more", "less"))] = Field(
        description="`more` or `less`."
    )
    unit: str = Field(default="", description="For reports.")


class Recorded(Section):
    """Another topic that the node keeps in its replays, such as a camera's."""

    topic: Topic = Field(description="Of any type that is installed.")
    rate: Number = Field(
        default=10.0, gt=0, le=200, description="Hz. Faster ones are thinned, to 25 at most."
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"topic": given} if isinstance(given, str) else given


class Episodes(Section):
    """Episodes and their replays. [Episodes](episodes.md) has examples."""

    duration: Number = Field(default=30.0, ge=0.5, le=3600, description="s. The longest episode.")
    continuous: Flag | None = Field(
        default=None,
        description="Whether one follows the other. Default: unless `topic`, `start` or `panel`.",
    )
    topic: Topic | None = Field(
        default=None,
        description="A `String`: a case's id starts it; `end`, `success` or `failure` ends it.",
    )
    start: Conditions = Field(default=(), description="Conditions that start one on coming true.")
    end: Conditions = Field(default=(), description="Likewise, to end it.")
    panel: File | None = Field(default=None, description="The file with the cases.")
    panel_hash: str | None = Field(
        default=None, min_length=8, description="Refuse a panel whose hash does not start so."
    )
    success: Conditions = Field(default=(), description="Conditions under which the task is done.")
    hold: Number = Field(
        default=0.2, ge=0, le=60, description="s that they must hold, unless the episode ends."
    )
    collision: Conditions = Field(default=(), description="Conditions that count as one.")
    fall: Conditions = Field(default=(), description="Likewise. Default: a tilt of over 1 rad.")
    safety_stop: Conditions = Field(default=(), description="Likewise.")
    metrics: dict[str, OwnMetric] = Field(default={}, description="By name.")
    record: Annotated[tuple[Recorded, ...], BeforeValidator(listed)] = Field(
        default=(), max_length=16
    )
    lead_in: Number = Field(
        default=10.0, ge=1, le=120, description="s that are kept before an alert, and by `save`."
    )
    disk_limit: Number = Field(
        default=2000.0,
        ge=1,
        description="MB of replays to keep. The oldest without alerts go first.",
    )

    @property
    def is_continuous(self) -> bool:
        usual = not (self.topic or self.start or self.panel)
        return usual if self.continuous is None else self.continuous


class Case(Section):
    """One task, as the robot and the twin are both given it."""

    id: str = Field(min_length=1, max_length=MAX_ID, description="Any text.")
    start: dict[str, Number] = Field(
        default={}, description="By signal, where the twin starts. Default: the policy's pose."
    )
    goal: Annotated[tuple[dict[str, Number], ...], BeforeValidator(listed)] = Field(
        default=(), description="By signal. In a list, each has `at`: the s from which it holds."
    )
    duration: Number | None = Field(
        default=None, ge=0.5, le=3600, description="s. Default: `episodes.duration`."
    )
    success: Conditions = Field(default=(), description="Default: `episodes.success`.")


class Panel(Section):
    """The file that `episodes.panel` names."""

    cases: Annotated[tuple[Case, ...], BeforeValidator(listed)] = Field(min_length=1)
    spread: dict[str, Number] = Field(
        default={},
        description="By signal or pattern, how far a seed moves the start either way. "
        "Default: 0.02 rad or 1 mm on each joint.",
    )
    noise: dict[str, Number] = Field(
        default={}, description="Likewise, the standard deviation of what the policy reads."
    )

    @model_validator(mode="after")
    def _distinct(self) -> "Panel":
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
        """Of what the file says, not of its comments or layout."""
        return digest(self.model_dump(mode="json", exclude_defaults=True))
