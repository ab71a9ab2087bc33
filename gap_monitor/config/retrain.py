"""The config's ``retrain`` section."""

from pydantic import Field

from gap_monitor.config.values import ConfigSection, Function


class RetrainConfig(ConfigSection):
    """What `gap-monitor retrain` trains for. The monitor does not use it."""

    reward: Function | None = Field(
        default=None,
        description="A function that takes an episode's signals by name, and returns the reward of "
        "each tick. It needs `--allow-code`. Default: follow the goals, and move as the old policy "
        "did on the model as trained.",
    )
