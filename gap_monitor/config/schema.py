"""Every config key, declared once. ``docs/config.md`` is generated from these classes."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from gap_monitor.config.sources import CommandSource, Csv, GoalSource, Source, StateSource
from gap_monitor.config.values import (
    File,
    Names,
    Number,
    PerJoint,
    Section,
    existing,
    listed,
    one_of,
)

MODES = ("position", "velocity", "torque")
TERMS = ("joint_position", "joint_velocity", "goal", "goal_error", "last_action")
MAX_HORIZON_TICKS = 200


class Model(Section):
    """The simulator's model, as the policy was trained on it."""

    path: File = Field(description="An MJCF file.")

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


class Actuators(Section):
    """How commands become effort. What is left out comes from the model's actuators."""

    mode: Annotated[str, BeforeValidator(one_of("mode", MODES))] | None = Field(
        default=None, description="What a command is: `position`, `velocity` or `torque`."
    )
    kp: PerJoint | None = Field(default=None, description="N m/rad or N/m. Position gain.")
    kd: PerJoint | None = Field(default=None, description="N m s/rad or N s/m. Velocity gain.")
    effort_limit: PerJoint | None = Field(default=None, description="N m or N. Largest effort.")


class Twin(Section):
    """The step twin."""

    horizon: Number = Field(
        default=0.05,
        gt=0,
        le=2,
        description="s. How far ahead it predicts, rounded to whole ticks. "
        "Too short drowns in sensor noise; too long mixes causes.",
    )
    command_delay: Number = Field(
        default=0.0,
        ge=0,
        le=2,
        description="s. From a command's stamp to its effect, in both twins.",
    )
    timestep: Number = Field(
        default=0.002,
        ge=1e-4,
        le=0.05,
        description="s. Integration step, unless the model's is finer.",
    )


class Term(Section):
    """One block of the observation. A bare name is short for `{term: NAME}`."""

    term: Annotated[str, BeforeValidator(one_of("term", TERMS))] = Field(
        description=", ".join(f"`{term}`" for term in TERMS) + "."
    )
    scale: Number = Field(default=1.0, description="Multiplies the block.")

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"term": given} if isinstance(given, str) else given


class Policy(Section):
    """The policy and its training contract: command = action_offset + action_scale * action."""

    path: File | None = Field(default=None, description="An ONNX file with one input.")
    callable: str | None = Field(
        default=None,
        description="`module:function` or `file.py:function`, from observation to action, "
        "keeping no state. Needs `--allow-code`.",
    )
    observation: tuple[Term, ...] = Field(min_length=1, description="The blocks, in order.")
    default_pose: PerJoint = Field(
        default=0.0, description="rad or m. Subtracted from positions, goals."
    )
    action_scale: PerJoint = Field(default=1.0, description="Command per unit of action.")
    action_offset: PerJoint | None = Field(
        default=None, description="Default: `default_pose` for position commands, else 0."
    )
    tolerance: Number = Field(
        default=0.01, gt=0, description="In action units. A larger difference is a mismatch."
    )

    @field_validator("callable")
    @classmethod
    def _locate(cls, given: str, info: ValidationInfo) -> str:
        module, _, function = given.rpartition(":")
        if not module or not function.isidentifier():
            raise ValueError(f"{given!r} should be module:function or file.py:function")
        return f"{existing(Path(module), info)}:{function}" if module.endswith(".py") else given

    @model_validator(mode="after")
    def _one_form(self) -> "Policy":
        if (self.path is None) == (self.callable is None):
            raise ValueError("give either path or callable")
        return self


class Detector(Section):
    """The detector behind `change` alerts."""

    false_alerts_per_hour: Number = Field(
        default=0.2, ge=1e-4, le=100, description="The budget that sets the threshold."
    )
    learning_time: Number = Field(
        default=10.0,
        ge=3,
        le=120,
        description="s of motion to learn from before judging, if no baseline.",
    )


class Episodes(Section):
    """Episodes and their replays."""

    duration: Number = Field(default=30.0, ge=0.5, le=3600, description="s. Length of an episode.")
    disk_limit: Number = Field(
        default=2000.0,
        ge=1,
        description="MB of replays to keep. The oldest without alerts go first.",
    )


class Config(Section):
    """One robot."""

    name: str = Field(
        min_length=1, max_length=100, description="The unit's id. Default: the file's."
    )
    rate: Number = Field(ge=0.5, le=2000, description="Hz. Ticks per second; the policy's rate.")
    model: Model
    joints: Names | None = Field(
        default=None,
        description="Joints to watch, in the policy's order. Default: the actuated ones.",
    )
    state: Annotated[tuple[StateSource, ...], BeforeValidator(listed)] = Field(min_length=1)
    command: Annotated[tuple[CommandSource, ...], BeforeValidator(listed)] = Field(min_length=1)
    goal: GoalSource | None = None
    actuators: Actuators = Actuators()
    twin: Twin = Twin()
    policy: Policy | None = None
    detector: Detector = Detector()
    episodes: Episodes = Episodes()
    csv: Csv | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "Config":
        topics = [source.topic for source in self.sources]
        for topic in topics:
            if topics.count(topic) > 1:
                raise ValueError(f"topic {topic!r} is given twice")
        if self.horizon_ticks > MAX_HORIZON_TICKS:
            raise ValueError(f"twin.horizon is over the limit of {MAX_HORIZON_TICKS} ticks")
        terms = self.policy.observation if self.policy else ()
        if self.goal is None and any(term.term.startswith("goal") for term in terms):
            raise ValueError("policy.observation uses the goal, but there is no goal topic")
        return self

    @property
    def sources(self) -> tuple[Source, ...]:
        """Every topic; frames refer to them by position in this tuple."""
        return (*self.state, *self.command, *([self.goal] if self.goal else []))

    @property
    def horizon_ticks(self) -> int:
        return max(1, int(self.twin.horizon * self.rate + 0.5))

    @property
    def horizon(self) -> float:
        """The horizon in effect, in seconds."""
        return self.horizon_ticks / self.rate
