"""One way in which the robot might differ from its twin."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gap_monitor.diagnosis.window import Trial
from gap_monitor.utils.jit import Floats


@dataclass(frozen=True)
class Hypothesis:
    """``apply`` changes a trial by some sizes, which are all zero for no change."""

    cause: str
    where: str
    apply: Callable[[Trial, Floats], None]
    probe: tuple[float, ...]  # A telling step of each size.
    unit: str = ""
    #: From the sizes to the alert's estimate. Default: the one size, or the length of several.
    estimate: Callable[[Floats], float] | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    #: Sizes to try outright, where the effect is far from linear.
    grid: tuple[float, ...] = ()
    #: The least size that is worth a standing alert. None if that is never raised.
    least: float | None = None
    variant: str = ""

    @property
    def key(self) -> str:
        return f"{self.cause} {self.where} {self.variant}".strip()

    @property
    def claims(self) -> int:
        """Its sizes, and one more for all servos at once, a chosen moment or a misread effort."""
        return max(1, len(self.probe)) + (self.variant in ("all", "knock", "unseen"))

    def estimated(self, sizes: Floats) -> float:
        if self.estimate:
            return float(self.estimate(sizes))
        return float(sizes[0] if len(sizes) == 1 else np.linalg.norm(sizes))


def ratio(
    cause: str,
    where: str,
    apply: Callable[[Trial, float], None],
    variant: str = "",
    least: float | None = None,
    step: float = 0.2,
) -> Hypothesis:
    """Its size is the logarithm of the factor that ``apply`` gets."""
    return Hypothesis(
        cause,
        where,
        lambda trial, sizes: apply(trial, math.exp(sizes[0])),
        (-step,),
        estimate=lambda sizes: math.exp(sizes[0]),
        bounds=(-25 * step, 10 * step),
        least=least,
        variant=variant,
    )
