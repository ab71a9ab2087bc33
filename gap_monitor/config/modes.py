"""The config's modes: how each is recognised, and which checks run in it."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.conditions import Conditions
from gap_monitor.config.presets import STRING
from gap_monitor.config.sources import MessageType
from gap_monitor.config.values import Section, Texts, Topic, choice, listed

CHECKS = ("stream", "twin", "policy", "perception", "episodes")
USUAL_CHECKS = {
    "off": (),
    "emergency_stop": (),
    "standing_up": ("stream",),
    "harness": ("stream", "policy"),
}


class Mode(Section):
    """One mode. The first whose topic and conditions all agree is the robot's."""

    topic: Topic | None = Field(default=None, description="A topic that announces the mode.")
    type: MessageType = Field(default=STRING, description="Its message type.")
    field: str | None = Field(default=None, description="The path in it. Default: `data`.")
    value: Texts = Field(
        default=(), description="Text, numbers or `true` that mean this mode. Default: its name."
    )
    when: Conditions = Field(
        default=(),
        description="Conditions, such as `base/position_z > 0.3`, `abs(hip/velocity) < 1`, "
        "`command.knee/kp >= 60` or `silent(TOPIC)`.",
    )
    checks: (
        Annotated[tuple[Annotated[str, choice("check", CHECKS)], ...], BeforeValidator(listed)]
        | None
    ) = Field(
        default=None,
        description="Of `stream`, `twin`, `policy`, `perception` and `episodes`. Default: all, but "
        "none for `off` and `emergency_stop`, `stream` for `standing_up`, and also `policy` for "
        "`harness`.",
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {} if given is None else given

    @model_validator(mode="after")
    def _consistent(self) -> "Mode":
        if (self.value or self.field) and not self.topic:
            raise ValueError("value and field need a topic")
        if self.checks and "episodes" in self.checks and "twin" not in self.checks:
            raise ValueError("episodes start from the twin's state, so need the twin check")
        return self

    def is_meant_by(self, name: str, said: object) -> bool:
        """Whether what the topic said means this mode, which the config calls ``name``."""
        return _plain(said) in [_plain(value) for value in self.value or (name,)]


def _plain(said: object) -> object:
    text = str(said).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return re.sub(r"[\s_-]+", "_", text)
