"""Config sections for finding gaps: the step twin, the change detector and accepted gaps."""

from pydantic import Field

from gap_monitor.config.values import ConfigSection, Number, Texts


class TwinConfig(ConfigSection):
    """How the step twin predicts the robot's state from an earlier one and the commands since."""

    horizon: Number = Field(
        default=0.05,
        gt=0,
        le=2,
        description="How far ahead it predicts, in s, rounded to whole ticks. If this is too "
        "short, sensor noise hides a gap. If it is too long, different causes mix.",
    )
    command_delay: Number = Field(
        default=0.0,
        ge=0,
        le=2,
        description="The time from a command's stamp to its effect, in s. Both twins use it.",
    )
    timestep: Number = Field(
        default=0.002,
        ge=1e-4,
        le=0.05,
        description="The integration step, in s. The model's is used if that is finer.",
    )
    ignore: Texts = Field(
        default=(),
        description="Signals that it neither uses nor predicts, such as `'*/effort'` or "
        "`base/linear_velocity`. The policy still gets them.",
    )
    offsets: dict[str, Number] = Field(
        default={},
        description="How much too high each sensor reads, by signal, in SI units. Both twins use "
        "them.",
    )


class DetectorConfig(ConfigSection):
    """The detector raises `change` alerts when the step twin's errors leave their baseline."""

    false_alerts_per_hour: Number = Field(
        default=0.2,
        ge=1e-4,
        le=100,
        description="The rate of false alerts that the threshold is set for. A lower rate raises "
        "the threshold, so that small faults are found later or not at all.",
    )
    learning_time: Number = Field(
        default=10.0,
        ge=3,
        le=120,
        description="How much motion it learns from before it judges, in s, if it starts without "
        "a baseline.",
    )


class AcceptedGapConfig(ConfigSection):
    """A standing gap that you know of. Its alert has level `info` until it grows by a quarter."""

    cause: str = Field(description="The alert's `cause`.")
    where: str | None = Field(default=None, description="The alert's `where`. Default: anywhere.")
    estimate: Number | None = Field(
        default=None, description="The alert's `estimate`, if it has one."
    )
