"""The config's top level, and the checks that span several of its sections."""

from functools import cached_property
from typing import Annotated

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.config.detection import AcceptedGapConfig, DetectorConfig, TwinConfig
from gap_monitor.config.entries import MessageFieldConfig, SignalConfig, without_axis
from gap_monitor.config.episodes import EpisodesConfig
from gap_monitor.config.logs import CsvConfig, LeRobotConfig
from gap_monitor.config.mechanics import ActuatorsConfig, BaseConfig, LoadConfig, ModelConfig
from gap_monitor.config.modes import ModeConfig
from gap_monitor.config.perception import PerceptionConfig
from gap_monitor.config.policy import PolicyConfig
from gap_monitor.config.prometheus import PrometheusConfig
from gap_monitor.config.retrain import RetrainConfig
from gap_monitor.config.sources import (
    CaseSourceConfig,
    CommandSourceConfig,
    GoalSourceConfig,
    ModeSourceConfig,
    ObservationSourceConfig,
    SourceConfig,
    StateSourceConfig,
)
from gap_monitor.config.values import (
    ConfigSection,
    File,
    Folder,
    Names,
    Number,
    Texts,
    as_list,
    choice,
)
from gap_monitor.config.vehicles import DriveConfig, RotorsConfig

#: The longest horizon, in ticks. The step twin simulates the whole horizon on every tick, so this
#: bounds the cost of a tick.
MAX_HORIZON_TICKS = 200
#: The most sources, of all groups together.
MAX_TOPICS = 64


class Config(ConfigSection):
    """One robot."""

    name: str = Field(
        min_length=1,
        max_length=100,
        description="This robot's id in records and reports. Default: the config file's name.",
    )
    rate: Number = Field(
        ge=0.5,
        le=2000,
        description="The monitor's ticks per second, in Hz. With a policy, give the policy's rate.",
    )
    model: ModelConfig | None = Field(default=None, description="The simulator's model.")
    joints: Names | None = Field(
        default=None,
        description="The joints to watch. Messages without names are read in this order. "
        "Default: the model's actuated joints.",
    )
    aliases: dict[str, str] = Field(
        default={},
        description="What topics and logs call a joint, by its name in the model.",
    )
    messages: Annotated[tuple[Folder, ...], BeforeValidator(as_list)] = Field(
        default=(),
        description="Folders with `.msg` files, for types that neither the bag nor ROS defines.",
    )
    state: Annotated[tuple[StateSourceConfig, ...], BeforeValidator(as_list)] = Field(
        min_length=1, description="The topic with the measured state, or a list of topics."
    )
    command: Annotated[tuple[CommandSourceConfig, ...], BeforeValidator(as_list)] = Field(
        default=(),
        description="The topic with the commands, or a list of topics. It is required, unless only "
        "the `agents` around the robot are to be judged.",
    )
    goal: GoalSourceConfig | None = Field(
        default=None, description="The topic with the controller's goal."
    )
    observation: ObservationSourceConfig | None = Field(
        default=None, description="The topic with the policy's input."
    )
    modes: dict[str, ModeConfig] = Field(
        default={}, description="The robot's modes by name, in order of precedence."
    )
    base: BaseConfig = Field(default=BaseConfig(), description="The robot's root body.")
    actuators: ActuatorsConfig = Field(
        default=ActuatorsConfig(), description="The joints' gains and limits."
    )
    rotors: RotorsConfig | None = Field(default=None, description="For a multicopter.")
    drive: DriveConfig | None = Field(default=None, description="For a wheeled base.")
    load: LoadConfig | None = Field(default=None, description="For a robot that carries things.")
    grippers: Texts = Field(
        default=(),
        description="Joints that close on things. Their gap is reported, but is taken to come "
        "from the grasp and raises no `change` alert.",
    )
    twin: TwinConfig = Field(default=TwinConfig(), description="The step twin.")
    calibration: File | None = Field(
        default=None,
        description="The calibration file that `gap-monitor fit` wrote. Records cite it, and the "
        "step twin applies its learned correction.",
    )
    policy: PolicyConfig | None = Field(default=None, description="The policy, as it was trained.")
    perception: PerceptionConfig = Field(
        default=PerceptionConfig(), description="Range sensors and cameras."
    )
    agents: AgentsConfig | None = Field(
        default=None, description="People, vehicles and other robots."
    )
    detector: DetectorConfig = Field(default=DetectorConfig(), description="The change detector.")
    levels: dict[str, Annotated[str, choice("level", ("info", "warn", "error"))]] = Field(
        default={},
        description="By cause, the [level](safety.md#levels) of its alerts: `info`, `warn` or "
        "`error`. A gap that is accepted or was trained for stays at `info`.",
    )
    prometheus: PrometheusConfig | None = Field(
        default=None, description="Metrics for Prometheus. Default: none are served."
    )
    training: dict[str, tuple[Number, Number]] = Field(
        default={},
        description="The range that training covered, by `cause` or `where/cause`, such as "
        "`command_delay: [0, 0.02]`. A standing gap within it has level `info`, and one outside "
        "it warns.",
    )
    retrain: RetrainConfig = Field(
        default=RetrainConfig(), description="For retraining the policy."
    )
    accepted: Annotated[tuple[AcceptedGapConfig, ...], BeforeValidator(as_list)] = Field(
        default=(), description="Standing gaps that should not warn."
    )
    episodes: EpisodesConfig = Field(default=EpisodesConfig(), description="Episodes and replays.")
    frame: str | None = Field(
        default=None,
        description="The TF frame of markers and of the base's pose. Default: `odom` if the "
        "base's position is measured, and `base_link` if not.",
    )
    csv: CsvConfig | None = Field(
        default=None, description="For reading tables: CSV, Parquet, NumPy and HDF5 files."
    )
    lerobot: LeRobotConfig = Field(
        default=LeRobotConfig(), description="For reading LeRobot datasets."
    )

    _trained_ranges: dict[str, tuple[float, float]] | None = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _check_mechanics(self) -> "Config":
        if not (self.model or self.drive):
            raise ValueError("model is required, unless the robot is only a drive")
        if self.drive and (self.rotors or self.base.floating):
            raise ValueError("with a drive, the base cannot also float or have rotors")
        return self

    @model_validator(mode="after")
    def _check_commands(self) -> "Config":
        if not self.command and (self.policy or not self.agents):
            raise ValueError("command is required")
        if self.csv and self.command and not self.csv.command:
            raise ValueError("csv.command is required")
        if self.csv and self.csv.command and not self.command:
            raise ValueError("csv.command needs a command topic")
        return self

    @model_validator(mode="after")
    def _check_agents(self) -> "Config":
        if self.policy and self.policy.terms_of("nearest_agents") and not self.agents:
            raise ValueError("the term nearest_agents needs an agents section")
        if self.agents and self.agents.table:
            if not (self.csv and all(column.file for column in self.csv.state.values())):
                raise ValueError("agents.table needs csv.state, with a file for every column")
            if self.csv.rate or self.csv.episode:
                raise ValueError("agents.table needs a time in each row, and one run in a folder")
        return self

    @model_validator(mode="after")
    def _check_topics(self) -> "Config":
        if len(self.sources) > MAX_TOPICS:
            raise ValueError(f"there are over the limit of {MAX_TOPICS} topics")
        for i, source in enumerate(self.sources):
            for earlier in self.sources[:i]:
                if source.topic == earlier.topic and source.type != earlier.type:
                    raise ValueError(f"topic {source.topic!r} is given twice, with different types")
                if source.topic == earlier.topic and source.GROUP == earlier.GROUP:
                    raise ValueError(f"topic {source.topic!r} is given twice")
        return self

    @model_validator(mode="after")
    def _check_frames(self) -> "Config":
        in_body_frame = self._state_vectors_in("body", "frd")
        for signal in self.world_velocities:
            if signal in in_body_frame:
                raise ValueError(f"{signal} needs the same kind of frame in state and csv.state")
        return self

    @model_validator(mode="after")
    def _check_ranges(self) -> "Config":
        for key, (low, high) in self.training.items():
            if low > high:
                raise ValueError(f"training.{key} needs its lower end first")
        if self.horizon_ticks > MAX_HORIZON_TICKS:
            raise ValueError(f"twin.horizon is over the limit of {MAX_HORIZON_TICKS} ticks")
        return self

    @model_validator(mode="after")
    def _check_policy_inputs(self) -> "Config":
        if self.goal is None and self.policy and self.policy.terms_of("goal", "goal_error"):
            raise ValueError("policy.observation uses the goal, but there is no goal topic")
        if self.observation and (not self.policy or not self.policy.runs_on_tick):
            raise ValueError("an observation topic needs a policy with its contract")
        rendered = {camera.topic for camera in self.perception.camera if camera.model_camera}
        if self.policy and (missing := set(self.policy.images.values()) - rendered):
            raise ValueError(
                f"policy.images: {min(missing)} needs a perception.camera with a model_camera"
            )
        return self

    @cached_property
    def sources(self) -> tuple[SourceConfig, ...]:
        """Every topic that gives signals. Frames refer to them by their index in this tuple."""
        sources: list[SourceConfig] = [*self.state, *self.command]
        sources += [source for source in (self.goal, self.observation) if source]
        mode_topics = [(mode.topic, mode.type) for mode in self.modes.values() if mode.topic]
        for topic, message_type in dict.fromkeys(mode_topics):
            sources.append(ModeSourceConfig(topic=topic, type=message_type))
        if self.episodes.topic:
            sources.append(CaseSourceConfig(topic=self.episodes.topic))
        return tuple(sources)

    @cached_property
    def agent_topics(self) -> tuple[tuple[str, str], ...]:
        """The name and the message type of each of ``AgentsConfig.sources``."""
        sources = self.agents.sources if self.agents else ()
        return tuple((source.settings.topic, source.settings.type) for source in sources)

    @cached_property
    def logged_topics(self) -> tuple[tuple[str, str], ...]:
        """The same for all that is read of a bag: the sources, the agents, and then perception."""
        of_sources = ((source.topic, source.type) for source in self.sources)
        return (*of_sources, *self.agent_topics, *self.perception.topics.items())

    @property
    def false_alert_share(self) -> float:
        """The false alerts an hour for the robot's dynamics, and as many for people's behaviour."""
        is_shared = bool(self.command and self.agents and self.agents.topics)
        return self.detector.false_alerts_per_hour / (2 if is_shared else 1)

    def entries(self, source: SourceConfig) -> dict[str, MessageFieldConfig]:
        """What is read from a source, by signal.

        That is ``source.entries``, less the signals of its preset that another topic supplies.
        """
        taken = self._taken_from(source) if isinstance(source, StateSourceConfig) else set()
        return {
            signal: entry
            for signal, entry in source.entries.items()
            if signal in source.fields or without_axis(signal) not in taken
        }

    def _taken_from(self, source: StateSourceConfig) -> set[str]:
        """The body signals that other state topics supply in place of ``source``'s preset.

        A signal belongs to an earlier topic that has it, or to a topic that names it in ``fields``.
        """
        index = self.state.index(source)
        taken: set[str] = set()
        for other_index, other in enumerate(self.state):
            for signal in other.entries:
                if "{joint}" not in signal and (other_index < index or signal in other.fields):
                    taken.add(without_axis(signal))
        return taken

    def declared_signals(self, group: str) -> list[tuple[str, SignalConfig]]:
        """The signals of a group that topics or CSV columns give, with ``{joint}`` not expanded."""
        signals: list[tuple[str, SignalConfig]] = []
        for source in self.sources:
            if group == source.GROUP:
                signals.extend(self.entries(source).items())
        if self.csv:
            signals.extend(self.csv.columns(group).items())
        return signals

    def trained_on(self, ranges: dict[str, tuple[float, float]]) -> "Config":
        """A copy with these ``trained_ranges``. Its keys, and so its hash, stay as they are."""
        config = self.model_copy()
        config._trained_ranges = ranges
        return config

    @property
    def trained_ranges(self) -> dict[str, tuple[float, float]]:
        """``training`` as it holds for this config's model, which a fit may have changed."""
        return self.training if self._trained_ranges is None else self._trained_ranges

    def trained_range(self, cause: str, where: str) -> tuple[float, float] | None:
        """The range of a cause's estimate that training covered, if the config gives one."""
        ranges = self.trained_ranges
        return ranges.get(f"{where}/{cause}") or ranges.get(cause)

    def _state_vectors_in(self, *frames: str) -> set[str]:
        signals = self.declared_signals("state")
        return {without_axis(signal) for signal, entry in signals if entry.frame in frames}

    @property
    def world_velocities(self) -> tuple[str, ...]:
        """The velocities that are measured along the world's axes."""
        vectors = self._state_vectors_in("world", "ned")
        return tuple(sorted(vector for vector in vectors if vector.endswith("_velocity")))

    @property
    def horizon_ticks(self) -> int:
        return max(1, int(self.twin.horizon * self.rate + 0.5))

    @property
    def horizon(self) -> float:
        """``twin.horizon`` rounded to whole ticks, in seconds."""
        return self.horizon_ticks / self.rate
