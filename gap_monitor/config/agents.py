"""The config's ``agents`` section: people, vehicles and robots around this one."""

from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, model_validator

from gap_monitor.config.agent_models import PeopleModelConfig, VehicleModelConfig
from gap_monitor.config.perception import TRANSFORMS, Vector, type_among
from gap_monitor.config.values import (
    ConfigSection,
    Flag,
    Number,
    Texts,
    Topic,
    as_list,
    choice,
)

DETECTIONS = "vision_msgs/msg/Detection3DArray"
POSES = "geometry_msgs/msg/PoseArray"
POSE = "geometry_msgs/msg/PoseStamped"
ODOMETRY = "nav_msgs/msg/Odometry"

#: The kinds of agent that have a model. Their positions here stand for them in arrays.
KINDS = ("person", "vehicle")
MAX_AGENTS = 2000
MAX_AGENT_TOPICS = 32
MAX_PEERS = 32
#: What detectors and datasets call each kind. A detection with no class counts as a person.
_USUAL_CLASSES = {
    **dict.fromkeys(("", "person", "people", "pedestrian", "ped", "human"), "person"),
    **dict.fromkeys(("vehicle", "veh", "car", "van", "truck", "bus", "forklift"), "vehicle"),
}

_Kind = Annotated[str, choice("kind", KINDS)]


class OriginConfig(ConfigSection):
    """The pose of the frame in which a topic gives its positions."""

    on_base: Flag = Field(
        default=False,
        description="Whether that frame moves with the robot, as a sensor's does. If not, the "
        "pose is in the frame of the robot's own position.",
    )
    position: Vector = Field(default=(0, 0, 0), description="Its x, y and z, in m.")
    rpy: Vector = Field(default=(0, 0, 0), description="Its roll, pitch and yaw, in rad.")


class AgentTopicConfig(ConfigSection):
    """A topic with the positions of agents. Bare text is short for `{topic: ...}`."""

    topic: Topic = Field(description="The topic's name.")
    type: Annotated[str, type_among(DETECTIONS, POSES, TRANSFORMS, ODOMETRY, POSE)] = Field(
        default=DETECTIONS,
        description="The message type: `Detection3DArray`, `PoseArray`, `TFMessage`, or for a "
        "single agent `Odometry` or `PoseStamped`.",
    )
    kind: _Kind | None = Field(
        default=None,
        description="`person` or `vehicle`, for all on it. Default: by `agents.classes`.",
    )
    frames: str | None = Field(
        default=None, description="For a `TFMessage`: the agents' frames, such as `'person_*'`."
    )
    origin: OriginConfig | None = Field(
        default=None,
        description="Needed unless its messages name the config's `frame`, or the base's.",
    )
    timeout: Number | None = Field(
        default=None,
        ge=0.2,
        le=3600,
        description="How long it may be silent before the agents count as unseen, in s. Default: "
        "2, and no limit for TF.",
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        return {"topic": raw} if isinstance(raw, str) else raw

    @model_validator(mode="after")
    def _check_frames(self) -> "AgentTopicConfig":
        if (self.type == TRANSFORMS) != bool(self.frames):
            raise ValueError("frames is needed for a TFMessage, and only for that")
        return self


class AgentTableConfig(ConfigSection):
    """A table with a row for each agent and time, in any order. It shares `csv`'s time settings."""

    file: str = Field(description="Its name in a recording's folder. The name may hold `*`.")
    position: Texts = Field(
        min_length=2, max_length=2, description="The columns with x and y, in the robot's frame."
    )
    scale: Number = Field(default=1.0, gt=0, description="The factor from those to m.")
    id: str | None = Field(default=None, description="The column with each agent's id.")
    kind: str | None = Field(
        default=None, description="The column with its class. Default: all are people."
    )


class PeerConfig(ConfigSection):
    """Another robot of the same make, which runs the same policy beside this one."""

    name: str = Field(min_length=1, max_length=100, description="What alerts call it.")
    topic: Topic = Field(description="Its `Odometry`, in the frame of this robot's position.")
    origin: OriginConfig | None = Field(default=None, description="If it is in another frame.")
    goal: Topic | None = Field(default=None, description="Its goal, as a `PoseStamped`.")
    offset: Vector | None = Field(
        default=None, description="Or its place in a formation: its goal less this robot's, in m."
    )

    @model_validator(mode="after")
    def _check_goal(self) -> "PeerConfig":
        if self.goal and self.offset:
            raise ValueError("give either goal or offset")
        if self.origin and self.origin.on_base:
            raise ValueError("a peer's odometry cannot move with this robot")
        return self


class FootprintConfig(ConfigSection):
    """The rectangle that the robot covers, from which clearances count."""

    length: Number = Field(gt=0, le=100, description="Along the base's x, in m.")
    width: Number = Field(gt=0, le=100, description="Along its y, in m.")
    ahead: Number = Field(
        default=0.0, ge=-50, le=50, description="How far its middle is ahead of the base, in m."
    )


class AgentSource(NamedTuple):
    """A topic of the ``agents`` section, of whichever use."""

    settings: AgentTopicConfig
    peer: int | None = None  # Its position in ``AgentsConfig.peers``; None for people and vehicles.
    is_goal: bool = False


class AgentsConfig(ConfigSection):
    """People, vehicles and other robots. [Agents](agents.md) has examples."""

    topics: Annotated[tuple[AgentTopicConfig, ...], BeforeValidator(as_list)] = Field(
        default=(), max_length=MAX_AGENT_TOPICS, description="The topics with people and vehicles."
    )
    table: AgentTableConfig | None = Field(
        default=None, description="In a log of tables, what stands for the first of those topics."
    )
    classes: dict[str, _Kind] = Field(
        default={},
        description="The kind of each class or label, beside the usual names such as `pedestrian` "
        "and `car`. Detections of any other class are left out.",
    )
    noise: Number = Field(
        default=0.05, ge=0.001, le=1, description="The standard deviation of a position, in m."
    )
    max_count: int = Field(
        default=200, ge=1, le=MAX_AGENTS, description="The most agents that are followed at once."
    )
    footprint: FootprintConfig | None = Field(
        default=None, description="The robot's outline. Default: from `drive`, or the model's size."
    )
    horizon: Number = Field(
        default=2.0, ge=0.5, le=10, description="How far ahead agents are predicted, in s."
    )
    people: PeopleModelConfig = Field(default=PeopleModelConfig(), description="Their model.")
    vehicles: VehicleModelConfig = Field(default=VehicleModelConfig(), description="Their model.")
    peers: Annotated[tuple[PeerConfig, ...], BeforeValidator(as_list)] = Field(
        default=(), max_length=MAX_PEERS, description="The other robots of a swarm."
    )
    near_miss: Number = Field(
        default=0.5, gt=0, description="The distance between two peers that is a near miss, in m."
    )

    @model_validator(mode="after")
    def _check_sources(self) -> "AgentsConfig":
        if not (self.topics or self.peers):
            raise ValueError("give topics or peers")
        if self.table and not self.topics:
            raise ValueError("a table stands for a topic, so give topics too")
        names = [peer.name for peer in self.peers]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the peer {twice[0]!r} is listed twice")
        return self

    @cached_property
    def sources(self) -> tuple[AgentSource, ...]:
        """Every topic of this section. A ``Sighting`` refers to one by its position here."""
        sources = [AgentSource(topic) for topic in self.topics]
        for index, peer in enumerate(self.peers):
            for topic, kind in (peer.topic, ODOMETRY), (peer.goal, POSE):
                if topic:
                    settings = AgentTopicConfig(topic=topic, type=kind, origin=peer.origin)
                    sources.append(AgentSource(settings, index, is_goal=kind == POSE))
        return tuple(sources)

    @cached_property
    def kind_of_class(self) -> dict[str, int]:
        """By class in lower case, the position in ``KINDS``."""
        named = _USUAL_CLASSES | {name.casefold(): kind for name, kind in self.classes.items()}
        return {name: KINDS.index(kind) for name, kind in named.items()}
