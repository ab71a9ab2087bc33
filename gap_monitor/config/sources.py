"""Config sections that say where data comes from: topics and CSV columns."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, field_validator

from gap_monitor.config.values import Names, Number, Section, Topic, one_of

JOINT_STATE = "sensor_msgs/msg/JointState"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Source(Section):
    """One topic."""

    GROUP: ClassVar[str]
    TYPES: ClassVar[tuple[str, ...]] = (JOINT_STATE, FLOAT_ARRAY)

    topic: Topic = Field(description="Without a leading `/`, it lies in the node's namespace.")
    type: str = Field(default=JOINT_STATE, description="Message type; the last part is enough.")
    joints: Names | None = Field(
        default=None,
        description="The joints on this topic, in the order of a message without names.",
    )
    rate: Number | None = Field(
        default=None, gt=0, le=20_000, description="Hz. The rate it should have."
    )
    timeout: Number | None = Field(
        default=None,
        ge=0.02,
        le=3600,
        description="s. Silence that counts as stale. Default: 0.5, or 5 periods if longer.",
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"topic": given} if isinstance(given, str) else given

    @field_validator("type")
    @classmethod
    def _known_type(cls, given: str) -> str:
        short = {name.rsplit("/")[-1].lower(): name for name in cls.TYPES}
        return one_of("type", cls.TYPES)(short.get(given.rsplit("/")[-1].lower(), given))

    @property
    def stale_after(self) -> float | None:
        """Seconds of silence that blind the monitor; None where the last value simply holds."""
        if self.timeout is not None:
            return self.timeout
        if self.rate is not None:
            return max(0.5, 5 / self.rate)
        return 0.5 if self.GROUP == "state" else None


class StateSource(Source):
    """A topic with measured state."""

    GROUP = "state"
    TYPES = (JOINT_STATE,)


class CommandSource(Source):
    """A topic with the commands sent to the actuators. Each holds until the next."""

    GROUP = "command"

    type: str = Field(default=FLOAT_ARRAY, description="Message type; the last part is enough.")
    publishers: int = Field(
        default=1, ge=1, description="More publishers than this raise an alert."
    )


class GoalSource(Source):
    """A topic with the joint positions that the policy is asked to reach."""

    GROUP = "goal"


class Column(Section):
    """One CSV column. A bare name is short for `{column: NAME}`."""

    column: str = Field(description="Header text, in any letter case. May hold `{joint}`.")
    scale: Number = Field(default=1.0, description="Multiplies the value.")
    offset: Number = Field(default=0.0, description="Added after scaling.")

    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str) else given


class Csv(Section):
    """The column map for CSV logs. Columns that it does not name are never read."""

    time: str = Field(default="time", description="The column with each row's time.")
    time_unit: Annotated[str, BeforeValidator(one_of("unit", list(NANOSECONDS)))] = Field(
        default="s", description="`s`, `ms`, `us` or `ns`."
    )
    state: dict[str, Column] = Field(
        description="Column by signal, such as `elbow/position` or `'{joint}/velocity'`."
    )
    command: dict[str, Column] = Field(description="Column by signal, such as `elbow/effort`.")
    goal: dict[str, Column] = Field(default={}, description="Column by signal.")
