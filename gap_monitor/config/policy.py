"""The config's ``policy`` section: the network, and the contract that it was trained under."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.values import (
    ConfigSection,
    File,
    Flag,
    Function,
    Names,
    Number,
    PerJoint,
    Topic,
    as_list,
    choice,
)

#: Each kind of observation term, with the keys that it takes beyond those of every term.
TERMS = {
    "joint_position": ("joints", "absolute"),
    "joint_velocity": ("joints",),
    "joint_effort": ("joints",),
    "base_linear_velocity": (),
    "base_angular_velocity": (),
    "projected_gravity": (),
    "goal": ("signals",),
    "goal_error": ("signals",),
    "last_action": (),
    "gait_phase": ("period", "phases", "order", "still_below"),
    "state": ("signals",),
    "constant": ("value", "width"),
    "nearest_agents": ("count", "range"),
    "encoder": (),
    "unmeasured": ("value", "width"),
}
#: The most policy steps in a term's history.
MAX_HISTORY = 500
#: The most values in a term or an observation.
MAX_WIDTH = 100_000

_TERM_SPECIFIC_KEYS = frozenset(key for keys in TERMS.values() for key in keys)
_REQUIRED_KEYS = {"gait_phase": "period", "state": "signals", "constant": "value"}
_EXTERNAL_POLICY_KEYS = frozenset({"external", "joints", "rate_limit"})

Numbers = Annotated[tuple[Number, ...], BeforeValidator(as_list)]


class ClipConfig(ConfigSection):
    """A range to clip to. `5` is short for `[-5, 5]`, and that for `{low: -5, high: 5}`."""

    low: PerJoint | None = Field(
        default=None, description="The lower limit: one number, or one for each value."
    )
    high: PerJoint | None = Field(
        default=None, description="The upper limit: one number, or one for each value."
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        if isinstance(raw, list) and len(raw) == 2:
            return {"low": raw[0], "high": raw[1]}
        if isinstance(raw, str | float | int):
            return {"low": f"-{raw}", "high": raw}
        return raw


class TermConfig(ConfigSection):
    """A term is one block of the observation. A bare name is short for `{term: NAME}`."""

    term: Annotated[str, choice("term", TERMS)] = Field(
        description="What the block holds. See the [list of terms](policies.md#terms)."
    )
    name: str | None = Field(
        default=None, description="What alerts and errors call it. Default: the value of `term`."
    )
    scale: PerJoint = Field(
        default=1.0, description="A factor on it: one number, or one for each value."
    )
    clip: ClipConfig | None = Field(
        default=None, description="Its limits, which apply before the scale."
    )
    history: int | None = Field(
        default=None,
        ge=1,
        le=MAX_HISTORY,
        description="How many policy steps of it the network gets. Default: `policy.history`.",
    )
    input: str | None = Field(
        default=None, description="The network's input that it is part of. Default: the first."
    )
    joints: Names | None = Field(
        default=None,
        description="For a `joint_` term: its joints, in order. Default: `policy.joints`.",
    )
    absolute: Flag = Field(
        default=False,
        description="For `joint_position`: true if `policy.default_pose` is not subtracted.",
    )
    signals: Names | None = Field(
        default=None,
        description="For `state`, `goal` and `goal_error`: the signals, in order. Default: the "
        "whole goal.",
    )
    width: int | None = Field(
        default=None,
        ge=1,
        le=MAX_WIDTH,
        description="For `constant` and `unmeasured`: the number of values. Default: what the "
        "network has room for.",
    )
    value: Numbers | None = Field(
        default=None,
        description="For `constant`: its values. For `unmeasured`: what the shadow twin gets.",
    )
    period: Number | None = Field(
        default=None, ge=0.01, description="For `gait_phase`: the length of one cycle, in s."
    )
    phases: Numbers = Field(
        default=(0.0,),
        min_length=1,
        description="For `gait_phase`: each leg's offset, in cycles. Default: one phase, at 0.",
    )
    order: Annotated[str, choice("order", ("sin_cos", "cos_sin"))] = Field(
        default="sin_cos",
        description="For `gait_phase`: `sin_cos` puts all sines before all cosines, and `cos_sin` "
        "after them.",
    )
    still_below: Number = Field(
        default=0.0,
        ge=0,
        description="For `gait_phase`: the term reads zero while the goal's norm is below this.",
    )

    count: int = Field(
        default=1, ge=1, le=100, description="For `nearest_agents`: how many the network gets."
    )
    range: Number = Field(
        default=10.0, gt=0, description="For `nearest_agents`: the distance up to which, in m."
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"term": raw} if isinstance(raw, str) else raw

    @model_validator(mode="after")
    def _check_keys(self) -> "TermConfig":
        foreign_keys = _TERM_SPECIFIC_KEYS - set(TERMS[self.term])
        if useless := foreign_keys & self.model_fields_set:
            raise ValueError(f"{min(useless)} has no effect on the term {self.term}")
        required = _REQUIRED_KEYS.get(self.term)
        if required and not getattr(self, required):
            raise ValueError(f"the term {self.term} needs {required}")
        return self


class EncoderConfig(ConfigSection):
    """A second network, whose output is the term `encoder` of the policy's observation."""

    path: File = Field(description="An ONNX file.")
    observation: tuple[TermConfig, ...] = Field(
        min_length=1, description="The terms of its input, in order."
    )


class PolicyConfig(ConfigSection):
    """The policy and its contract: how state becomes its input, and how its action a command.

    Give one of `path`, `callable` and `external`. [Policies](policies.md) has the formulas, and
    examples.
    """

    path: File | None = Field(default=None, description="The policy as an ONNX file.")
    callable: Function | None = Field(
        default=None,
        description="The policy as `module:function` or `file.py:function`. It gets an "
        "observation, returns an action and keeps no state. Needs `--allow-code`.",
    )
    external: Flag = Field(
        default=False,
        description="True for a policy whose input the twin cannot make. "
        "Only its commands are checked.",
    )
    contract: File | None = Field(
        default=None,
        description="A file to import the contract from: Isaac Lab's `env.yaml` or IO "
        "descriptors, or Unitree's `deploy.yaml`. Keys here override it. Default: the ONNX file's "
        "metadata, if there is no `observation`.",
    )
    joints: Names | None = Field(
        default=None,
        description="The joints or rotors that its actions drive, in order. Default: all that are "
        "commanded.",
    )
    observation: tuple[TermConfig, ...] = Field(
        default=(), description="The terms of its input, in order."
    )
    encoder: EncoderConfig | None = None
    images: dict[str, Topic] = Field(
        default={},
        description="For a [camera policy](sight.md): the topic of each input that takes a "
        "picture, by the input's name.",
    )
    action_steps: int | None = Field(
        default=None,
        ge=1,
        description="How many actions of a camera policy's chunk are carried out. Default: all.",
    )
    output: str | None = Field(
        default=None,
        description="The network's output that holds the actions. Default: found by its name.",
    )
    history: int = Field(
        default=1,
        ge=1,
        le=MAX_HISTORY,
        description="How many policy steps of each term the network gets.",
    )
    history_order: Annotated[str, choice("order", ("oldest_first", "newest_first"))] = Field(
        default="oldest_first",
        description="The order of those steps: `oldest_first` or `newest_first`.",
    )
    history_layout: Annotated[str, choice("layout", ("by_term", "by_time"))] = Field(
        default="by_term",
        description="`by_term` keeps each term's steps together, and `by_time` each step's terms.",
    )
    history_start: Annotated[str, choice("start", ("repeat", "zeros"))] = Field(
        default="repeat",
        description="What fills the history at the start: `repeat` the first step, or `zeros`.",
    )
    scale_first: Flag = Field(
        default=False, description="Whether terms are scaled first, and then clipped."
    )
    maybe_still_below: Number = Field(
        default=0.0,
        ge=0,
        description="For a controller that may or may not zero `gait_phase` while the norm of the "
        "term `goal` is below this. The policy check accepts both.",
    )
    default_pose: PerJoint = Field(
        default=0.0,
        description="The joint positions that are subtracted from positions and goals, in rad or "
        "m.",
    )
    action_scale: PerJoint = Field(
        default=1.0, description="How much a command changes for each unit of action."
    )
    action_offset: PerJoint | None = Field(
        default=None,
        description="Added to the scaled action. Default: `default_pose` if the commands are "
        "absolute positions, and 0 if not.",
    )
    action_clip: ClipConfig | None = Field(
        default=None, description="Limits on the network's output."
    )
    relative_to: Annotated[str, choice("reference", ("state", "command"))] | None = Field(
        default=None,
        description="For actions that are increments: what they are added to, the measured "
        "`state` or the last `command`.",
    )
    command_clip: ClipConfig | None = Field(
        default=None, description="Limits on the command, after scale and offset."
    )
    smoothing: Number = Field(
        default=0.0,
        ge=0,
        le=0.99,
        description="A low-pass filter on commands: the share of the last one that a step keeps.",
    )
    rate_limit: PerJoint | None = Field(
        default=None, description="The most that a command may change in a second."
    )
    decimation: int | None = Field(
        default=None,
        ge=1,
        le=1000,
        description="How many physics steps the shadow twin takes in a policy step. Default: from "
        "the model's timestep.",
    )
    tolerance: Number = Field(
        default=0.01,
        gt=0,
        description="How far a sent command may be from the policy's and still match, in units of "
        "action.",
    )

    @model_validator(mode="after")
    def _check_origin(self) -> "PolicyConfig":
        if [bool(self.path), bool(self.callable), self.external].count(True) != 1:
            raise ValueError("give one of path, callable and external: true")
        if self.external and (useless := self.model_fields_set - _EXTERNAL_POLICY_KEYS):
            raise ValueError(f"{min(useless)} has no effect on an external policy")
        if (self.images and not self.path) or (self.action_steps and not self.images):
            raise ValueError("images needs an ONNX file as path, and action_steps needs images")
        return self

    @model_validator(mode="after")
    def _check_terms(self) -> "PolicyConfig":
        expected = 1 if self.encoder else 0
        in_observation = [term.term for term in self.observation].count("encoder")
        if in_observation != expected or len(self.terms_of("encoder")) != expected:
            raise ValueError("an encoder and one term encoder in observation need each other")
        if len({term.period for term in self.terms_of("gait_phase")}) > 1:
            raise ValueError("all gait_phase terms need the same period")
        return self

    @property
    def runs_on_tick(self) -> bool:
        """Whether the monitor can compute each of its commands as they are sent."""
        return not (self.external or self.images)

    @property
    def terms(self) -> tuple[TermConfig, ...]:
        """The policy's terms, then the encoder's."""
        return self.observation + (self.encoder.observation if self.encoder else ())

    def terms_of(self, *kinds: str) -> list[TermConfig]:
        return [term for term in self.terms if term.term in kinds]
