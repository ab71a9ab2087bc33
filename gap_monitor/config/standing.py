"""Config sections that say which standing gaps are no news."""

from pydantic import Field

from gap_monitor.config.values import Number, Section


class Accepted(Section):
    """A standing gap that the operator knows of. It is `info` until it grows by a quarter."""

    cause: str = Field(description="As in the alert.")
    where: str | None = Field(default=None, description="As in the alert. Default: anywhere.")
    estimate: Number | None = Field(default=None, description="As in the alert, if that has one.")
