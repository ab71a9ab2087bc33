"""The config's policy section: the network, and the contract that it was trained under."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.values import (
    File,
    Flag,
    Function,
    Names,
    Number,
    PerJoint,
    Section,
    choice,
    listed,
)

#: By term, the keys that only it takes.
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
    "encoder": (),
    "unmeasured": ("value", "width"),
}
MAX_HISTORY, MAX_WIDTH = 500, 100_000
Numbers = Annotated[tuple[Number, ...], BeforeValidator(listed)]


class Limits(Section):
    """A range. `5` is short for `[-5, 5]`, and that for `{low: -5, high: 5}`."""

    low: PerJoint | None = Field(default=None, description="One number, or one for each entry.")
    high: PerJoint | None = Field(default=None, description="Likewise.")

    @classmethod
    def _expand(cls, given: Any) -> Any:
        if isinstance(given, list) and len(given) == 2:
            return {"low": given[0], "high": given[1]}
        if isinstance(given, str | float | int):
            return {"low": f"-{given}", "high": given}
        return given


class Term(Section):
    """One block of the observation. A bare name is short for `{term: NAME}`."""

    term: Annotated[str, choice("term", TERMS)] = Field(
        description="See the [list of terms](policies.md#terms)."
    )
    name: str | None = Field(default=None, description="What messages call it. Default: the term.")
    scale: PerJoint = Field(default=1.0, description="One number, or one for each entry.")
    clip: Limits | None = Field(default=None, description="Applied before the scale.")
    history: int | None = Field(
        default=None, ge=1, le=MAX_HISTORY, description="Steps. Default: `policy.history`."
    )
    input: str | None = Field(
        default=None, description="Which of the network's inputs it is in. Default: the first."
    )
    joints: Names | None = Field(default=None, description="Default: `policy.joints`.")
    absolute: Flag = Field(default=False, description="Whether `default_pose` is left in.")
    signals: Names | None = Field(
        default=None, description="Of the state or the goal, in order. Default: the whole goal."
    )
    width: int | None = Field(
        default=None, ge=1, le=MAX_WIDTH, description="Default: what the network has room for."
    )
    value: Numbers | None = Field(
        default=None, description="Of a constant; or what the shadow twin gets, if unmeasured."
    )
    period: Number | None = Field(default=None, ge=0.01, description="s. Of the gait.")
    phases: Numbers = Field(
        default=(0.0,), min_length=1, description="Each leg's offset, in cycles. Default: one of 0."
    )
    order: Annotated[str, choice("order", ("sin_cos", "cos_sin"))] = Field(
        default="sin_cos", description="`sin_cos`: all sines, then all cosines. Or `cos_sin`."
    )
    still_below: Number = Field(
        default=0.0, ge=0, description="While the goal's norm is less, the phase reads zero."
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"term": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _consistent(self) -> "Term":
        special = {key for keys in TERMS.values() for key in keys} - set(TERMS[self.term])
        for key in sorted(special & self.model_fields_set):
            raise ValueError(f"{key} has no effect on the term {self.term}")
        needed = {"gait_phase": "period", "state": "signals", "constant": "value"}.get(self.term)
        if needed and not getattr(self, needed):
            raise ValueError(f"the term {self.term} needs {needed}")
        return self


class Encoder(Section):
    """A second network, whose output is the term `encoder` of the policy's observation."""

    path: File = Field(description="An ONNX file.")
    observation: tuple[Term, ...] = Field(min_length=1, description="Its own blocks, in order.")


class Policy(Section):
    """The policy and its contract. [Policies](policies.md) has the formulas, and examples."""

    path: File | None = Field(default=None, description="An ONNX file.")
    callable: Function | None = Field(
        default=None,
        description="`module:function` or `file.py:function`, from observation to action, "
        "keeping no state. Needs `--allow-code`.",
    )
    external: Flag = Field(
        default=False, description="The twin cannot feed it, so only its commands are checked."
    )
    contract: File | None = Field(
        default=None,
        description="Isaac Lab's IO descriptors or Unitree's `deploy.yaml`. Keys here override it. "
        "Default: the ONNX file's metadata, if there is no `observation`.",
    )
    joints: Names | None = Field(
        default=None,
        description="What its actions drive, in order. Default: all that is commanded.",
    )
    observation: tuple[Term, ...] = Field(default=(), description="The blocks, in order.")
    encoder: Encoder | None = None
    output: str | None = Field(default=None, description="Of the network. Default: the actions.")
    history: int = Field(default=1, ge=1, le=MAX_HISTORY, description="Steps of each term.")
    history_order: Annotated[str, choice("order", ("oldest_first", "newest_first"))] = Field(
        default="oldest_first", description="`oldest_first` or `newest_first`."
    )
    history_layout: Annotated[str, choice("layout", ("by_term", "by_time"))] = Field(
        default="by_term", description="`by_term`: each term's steps together. Or `by_time`."
    )
    history_start: Annotated[str, choice("start", ("repeat", "zeros"))] = Field(
        default="repeat", description="Before the first step: `repeat` it, or `zeros`."
    )
    scale_first: Flag = Field(default=False, description="Whether terms are clipped after scaling.")
    default_pose: PerJoint = Field(
        default=0.0, description="rad or m. Subtracted from positions and goals."
    )
    action_scale: PerJoint = Field(default=1.0, description="Command per unit of action.")
    action_offset: PerJoint | None = Field(
        default=None, description="Default: `default_pose` for absolute positions, else 0."
    )
    action_clip: Limits | None = Field(default=None, description="Of the network's output.")
    relative_to: Annotated[str, choice("reference", ("state", "command"))] | None = Field(
        default=None, description="Adds the measured `state`, or the last `command`."
    )
    command_clip: Limits | None = Field(default=None, description="After scale and offset.")
    smoothing: Number = Field(
        default=0.0, ge=0, le=0.99, description="The share of the last command that a step keeps."
    )
    rate_limit: PerJoint | None = Field(
        default=None, description="The most that a command changes in a second."
    )
    decimation: int | None = Field(
        default=None,
        ge=1,
        le=1000,
        description="The shadow twin's physics steps in a policy step. Default: as in the model.",
    )
    tolerance: Number = Field(
        default=0.01, gt=0, description="In action units. A larger difference is a mismatch."
    )

    @model_validator(mode="after")
    def _consistent(self) -> "Policy":
        if [bool(self.path), bool(self.callable), self.external].count(True) != 1:
            raise ValueError("give one of path, callable and external: true")
        if self.external:
            for key in sorted(self.model_fields_set - {"external", "joints", "rate_limit"}):
                raise ValueError(f"{key} has no effect on an external policy")
        uses = [term.term for term in self.observation].count("encoder")
        if uses != bool(self.encoder) or len(self.terms_of("encoder")) > uses:
            raise ValueError("an encoder and one term encoder in observation need each other")
        if len({term.period for term in self.terms_of("gait_phase")}) > 1:
            raise ValueError("all gait_phase terms need the same period")
        return self

    @property
    def terms(self) -> tuple[Term, ...]:
        """The policy's own, then the encoder's."""
        return self.observation + (self.encoder.observation if self.encoder else ())

    def terms_of(self, *kinds: str) -> list[Term]:
        return [term for term in self.terms if term.term in kinds]
