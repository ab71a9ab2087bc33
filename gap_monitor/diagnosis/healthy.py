"""What healthy looks like on one unit, and how far from it counts as a change."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gap_monitor.core.detector import ALONG, STATISTICS
from gap_monitor.core.jit import Floats
from gap_monitor.core.residuals import FEATURES, LINGERING

#: s. Time constant of each of the two smoothing poles, and of the slow means.
SMOOTHING, SLOW_SMOOTHING = 0.08, 0.6
#: A robot rings and its cables swing for a while after it has moved.
LINGERING_FACTOR = 3
#: Hz. Faster ticks are averaged down to this.
FASTEST = 100
#: Statistics of one family share a threshold. All that lie along the motion are one.
FAMILIES = ALONG + 1
FAMILY = np.minimum(np.arange(STATISTICS), ALONG)
#: Each family's share of the false-alert budget.
SHARES = np.array([0.6, 0.1, 0.1, 0.1, 0.1])
#: Scores are in spreads; no budget or lucky baseline lowers a family's threshold below this.
LEAST_THRESHOLDS = np.array([5.0, 6.0, 6.0, 6.5, 6.5])
#: s. A baseline this short has seen few independent slow means, and little of what wanders.
SHORT = 25.0
#: The share by which that raises each family's threshold.
SHORT_MARGINS = np.array([0.0, 0.5, 1.0, 0.5, 0.5])


def shortness(seconds: float) -> float:
    """1 for a short baseline, and towards 0 for a long one."""
    return min(1.0, SHORT / seconds) ** 2


class Pace:
    """The detector's own rows, each the mean of ``stride`` ticks, and its filters' gains."""

    def __init__(self, rate: float) -> None:
        self.stride = math.ceil(rate / FASTEST)
        self.seconds = self.stride / rate
        smoothing = max(SMOOTHING, self.seconds)
        constants = np.full(FEATURES, smoothing)
        constants[LINGERING] *= LINGERING_FACTOR
        self.gains = 1 - np.exp(-self.seconds / constants)
        self.slow_gain = 1 - math.exp(-self.seconds / max(SLOW_SMOOTHING, 8 * self.seconds))
        self.settling = math.ceil(4 * smoothing / self.seconds)


@dataclass(frozen=True)
class Healthy:
    """The first five are ``core.detector.watch``'s, and the next two ``standardize``'s."""

    mean: Floats
    spreads: Floats
    doubt: Floats
    reach: Floats
    mixing: Floats
    centre: Floats
    scale: Floats
    #: For each family, of its peaks: a score that only the highest exceed; the power, up to 2,
    #: at which those have an exponential tail; its scale; and their count.
    tails: Floats
    correlation: Floats  # Between the channels' raw excesses.
    seconds: float  # Of healthy running behind all this.
    standing: list[dict[str, Any]] = field(default_factory=list)  # The unit's known gaps.

    @property
    def model(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        return self.mean, self.spreads, self.doubt, self.reach, self.mixing

    def thresholds(self, false_alerts_per_hour: float) -> Floats:
        """For each family, the score that peaks pass at its share of that rate.

        The tail's scale is itself an estimate from few peaks. Averaging over that doubt makes the
        tail heavier, which raises the threshold of a short baseline and leaves a long one's alone.
        """
        start, power, scale, count = self.tails.T
        rarity = np.maximum(1.0, 3600 * count / self.seconds / SHARES / false_alerts_per_hour)
        excess = scale * count * (rarity ** (1 / count) - 1)
        scores: Floats = np.maximum(LEAST_THRESHOLDS, (start**power + excess) ** (1 / power))
        scores *= 1 + SHORT_MARGINS * shortness(self.seconds)
        return scores
