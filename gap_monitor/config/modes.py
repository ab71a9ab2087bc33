"""The config's ``modes``: how each is recognized, and which checks run in it."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.conditions import Conditions
from gap_monitor.config.presets import STRING
from gap_monitor.config.sources import MessageType
from gap_monitor.config.values import ConfigSection, Texts, Topic, as_list, choice, quoted_options
from gap_monitor.utils.enums import StrEnum


class CheckGroup(StrEnum):
    """The names that a mode's ``checks`` may list. Every check belongs to one group."""

    STREAM = "stream"
    TWIN = "twin"
    POLICY = "policy"
    PERCEPTION = "perception"
    AGENTS = "agents"
    EPISODES = "episodes"


#: The checks of a mode that lists none, by its name. A mode of any other name runs all.
DEFAULT_CHECKS = {
    "off": (),
    "emergency_stop": (),
    "standing_up": (CheckGroup.STREAM,),
    "harness": (CheckGroup.STREAM, CheckGroup.POLICY),
}

_CheckGroups = Annotated[
    tuple[Annotated[CheckGroup, choice("check", tuple(CheckGroup))], ...], BeforeValidator(as_list)
]


class ModeConfig(ConfigSection):
    """A mode is a phase of operation, such as standing up, in which only some checks make sense.

    The robot is in the first mode whose topic and conditions all agree.
    """

    topic: Topic | None = Field(default=None, description="A topic that announces the mode.")
    type: MessageType = Field(default=STRING, description="That topic's message type.")
    field: str | None = Field(
        default=None, description="The message's field that holds the mode. Default: `data`."
    )
    value: Texts = Field(
        default=(),
        description="The texts, numbers or `true` that mean this mode. Default: the mode's name.",
    )
    when: Conditions = Field(
        default=(),
        description="Conditions that must all hold, such as `base/position_z > 0.3`, "
        "`abs(hip/velocity) < 1`, `command.knee/kp >= 60` or `silent(TOPIC)`.",
    )
    checks: _CheckGroups | None = Field(
        default=None,
        description=f"The checks that run in this mode, out of {quoted_options(tuple(CheckGroup))}."
        " Default: all. But a mode named `off` or `emergency_stop` runs none, `standing_up` only "
        "`stream`, and `harness` only `stream` and `policy`.",
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {} if raw is None else raw

    @model_validator(mode="after")
    def _check_consistency(self) -> "ModeConfig":
        if (self.value or self.field) and not self.topic:
            raise ValueError("value and field need a topic")
        checks = self.checks or ()
        if CheckGroup.EPISODES in checks and CheckGroup.TWIN not in checks:
            raise ValueError("episodes start from the twin's state, so need the twin check")
        return self

    def check_groups(self, name: str) -> tuple[CheckGroup, ...]:
        """The checks that run in this mode, which the config calls ``name``."""
        if self.checks is not None:
            return self.checks
        return DEFAULT_CHECKS.get(name.lower(), tuple(CheckGroup))

    def is_meant_by(self, name: str, announced: object) -> bool:
        """Whether a value on the topic means this mode, which the config calls ``name``."""
        return _comparable(announced) in [_comparable(value) for value in self.value or (name,)]


def _comparable(value: object) -> float | str:
    """Normalize a mode's value for comparison.

    This makes ``true`` equal to ``1.0``, and ``Standing up`` equal to ``standing_up``.
    """
    text = str(value).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return re.sub(r"[\s_-]+", "_", text)
