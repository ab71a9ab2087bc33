"""Every config key, declared once. ``docs/config.md`` is generated from these classes."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.entries import Entry, MessageField, stem
from gap_monitor.config.episodes import Episodes
from gap_monitor.config.mechanics import Actuators, Base, Drive, Load, Model, Rotors
from gap_monitor.config.modes import Mode
from gap_monitor.config.perception import Perception
from gap_monitor.config.policy import Policy
from gap_monitor.config.sources import (
    CaseSource,
    CommandSource,
    Csv,
    GoalSource,
    LeRobot,
    ModeSource,
    ObservationSource,
    Source,
    StateSource,
)
from gap_monitor.config.standing import Accepted
from gap_monitor.config.values import (
    File,
    Folder,
    Names,
    Number,
    Section,
    Texts,
    listed,
)

MAX_HORIZON_TICKS = 200
MAX_TOPICS = 64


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
    ignore: Texts = Field(
        default=(),
        description="Signals that it neither uses nor predicts, such as `'*/effort'` or "
        "`base/linear_velocity`. The policy still gets them.",
    )
    offsets: dict[str, Number] = Field(
        default={}, description="By signal, how much too high its sensor reads, in both twins."
    )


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


class Config(Section):
    """One robot."""

    name: str = Field(
        min_length=1, max_length=100, description="The unit's id. Default: the file's."
    )
    rate: Number = Field(ge=0.5, le=2000, description="Hz. Ticks per second; the policy's rate.")
    model: Model | None = None
    joints: Names | None = Field(
        default=None,
        description="Joints to watch, in the order of messages without names. Default: actuated.",
    )
    aliases: dict[str, str] = Field(
        default={}, description="By a joint's name in the model, its name in topics and logs."
    )
    messages: Annotated[tuple[Folder, ...], BeforeValidator(listed)] = Field(
        default=(), description="Folders with `.msg` files, for types that bags and ROS lack."
    )
    state: Annotated[tuple[StateSource, ...], BeforeValidator(listed)] = Field(min_length=1)
    command: Annotated[tuple[CommandSource, ...], BeforeValidator(listed)] = Field(min_length=1)
    goal: GoalSource | None = None
    observation: ObservationSource | None = None
    modes: dict[str, Mode] = Field(default={}, description="By name, in order of precedence.")
    base: Base = Base()
    actuators: Actuators = Actuators()
    rotors: Rotors | None = None
    drive: Drive | None = None
    load: Load | None = None
    grippers: Texts = Field(
        default=(),
        description="Joints that close on things. Their gap is reported, but is taken to be the "
        "grasp's and raises no `change` alert.",
    )
    twin: Twin = Twin()
    calibration: File | None = Field(
        default=None,
        description="From `fit`. Records cite it, and the step twin takes its learned residual.",
    )
    policy: Policy | None = None
    perception: Perception = Perception()
    detector: Detector = Detector()
    training: dict[str, tuple[Number, Number]] = Field(
        default={},
        description="By cause or `place/cause`, the range of its estimate that training covered, "
        "as `command_delay: [0, 0.02]`. A standing gap within it is `info`; one outside warns.",
    )
    accepted: Annotated[tuple[Accepted, ...], BeforeValidator(listed)] = ()
    episodes: Episodes = Episodes()
    frame: str | None = Field(
        default=None,
        description="The TF frame of markers and of the base's pose. Default: `odom` if the "
        "base's position is measured, else `base_link`.",
    )
    csv: Csv | None = None
    lerobot: LeRobot = LeRobot()

    @model_validator(mode="after")
    def _consistent(self) -> "Config":
        if not (self.model or self.drive):
            raise ValueError("model is required, unless the robot is only a drive")
        if self.drive and (self.rotors or self.base.floating):
            raise ValueError("with a drive, the base cannot also float or have rotors")
        if len(self.sources) > MAX_TOPICS:
            raise ValueError(f"there are over the limit of {MAX_TOPICS} topics")
        for i, source in enumerate(self.sources):
            for other in self.sources[:i]:
                if source.topic == other.topic and source.type != other.type:
                    raise ValueError(f"topic {source.topic!r} is given twice, with different types")
                if (source.topic, source.GROUP) == (other.topic, other.GROUP):
                    raise ValueError(f"topic {source.topic!r} is given twice")
        for signal in self.world_velocities:
            if any(
                e.frame in ("body", "frd") for s, e in self.declared("state") if stem(s) == signal
            ):
                raise ValueError(f"{signal} needs the same kind of frame in state and csv.state")
        for key in (key for key, (low, high) in self.training.items() if low > high):
            raise ValueError(f"training.{key} needs its lower end first")
        if self.horizon_ticks > MAX_HORIZON_TICKS:
            raise ValueError(f"twin.horizon is over the limit of {MAX_HORIZON_TICKS} ticks")
        if self.goal is None and self.policy and self.policy.terms_of("goal", "goal_error"):
            raise ValueError("policy.observation uses the goal, but there is no goal topic")
        if self.observation and (not self.policy or self.policy.external):
            raise ValueError("an observation topic needs a policy with its contract")
        return self

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """Every topic; frames refer to them by position in this tuple."""
        announcing = {(mode.topic, mode.type): None for mode in self.modes.values() if mode.topic}
        modes = [ModeSource(topic=topic, type=kind) for topic, kind in announcing]
        single = [source for source in (self.goal, self.observation) if source]
        cases = [CaseSource(topic=topic) for topic in [self.episodes.topic] if topic]
        return (*self.state, *self.command, *single, *modes, *cases)

    def entries(self, source: Source) -> dict[str, MessageField]:
        """What is read from a source. Its preset yields a body's signals to other topics."""
        taken: set[str] = set()
        if isinstance(source, StateSource):
            place = self.state.index(source)
            for i, other in enumerate(self.state):
                named = other.entries if i < place else other.fields.keys() & other.entries.keys()
                taken.update(stem(signal) for signal in named if "{joint}" not in signal)
        return {
            signal: entry
            for signal, entry in source.entries.items()
            if signal in source.fields or stem(signal) not in taken
        }

    def declared(self, group: str) -> list[tuple[str, Entry]]:
        """The signals of a group that topics or CSV columns give, as they are written there."""
        maps: list[Any] = [self.entries(s) for s in self.sources if group == s.GROUP]
        maps.append(self.csv.columns(group) if self.csv else {})
        return [pair for entries in maps for pair in entries.items()]

    def trained(self, cause: str, where: str) -> tuple[float, float] | None:
        """The range that training covered."""
        return self.training.get(f"{where}/{cause}") or self.training.get(cause)

    @property
    def world_velocities(self) -> tuple[str, ...]:
        """The velocities that are measured along the world's axes."""
        found = {stem(s) for s, entry in self.declared("state") if entry.frame in ("world", "ned")}
        return tuple(sorted(signal for signal in found if signal.endswith("_velocity")))

    @property
    def horizon_ticks(self) -> int:
        return max(1, int(self.twin.horizon * self.rate + 0.5))

    @property
    def horizon(self) -> float:
        """The horizon in effect, in seconds."""
        return self.horizon_ticks / self.rate
