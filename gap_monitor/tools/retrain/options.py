"""What the user chooses of a retraining."""

from dataclasses import dataclass

from gap_monitor.utils.enums import StrEnum


class Method(StrEnum):
    RESIDUAL = "residual"
    FINE_TUNE = "fine-tune"
    TEACHER = "teacher"
    PROGRESSIVE = "progressive"


@dataclass(frozen=True, kw_only=True)
class RetrainOptions:
    method: Method | None = None  # By default, the best that suits the network.
    steps: int = 2_000_000  # Of the policy, in all training episodes together.
    seed: int = 0
