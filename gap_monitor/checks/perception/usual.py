"""What a sensor's measures are when it is healthy, and so how far each may go."""

import math
from collections import deque
from typing import Any

#: s that a measure waits before it counts as healthy, so that a fault's onset never does.
PROBATION = 3.0
#: s. With no baseline, healthy time goes on being learned from until there is this much.
ENOUGH = 120.0


class Usual:
    """``needed`` is the s to learn from before judging."""

    def __init__(self, needed: float, false_alerts_per_hour: float) -> None:
        self.seconds = 0.0
        self._needed, self._is_fixed = needed, False
        # With an exponential tail, one of so many seconds lies this many spreads out.
        self._spreads = math.log(3600 / false_alerts_per_hour) / 2
        self._sums: dict[str, list[float]] = {}  # Count, sum, sum of squares and largest.
        self._waiting: deque[tuple[float, float, dict[str, float]]] = deque()

    @property
    def is_learning(self) -> bool:
        return self.seconds < self._needed and not self._is_fixed

    def note(
        self, time: float, seconds: float, measures: dict[str, float], *, alarmed: bool
    ) -> None:
        if self.is_learning:
            self._add(seconds, measures)
        elif alarmed or self._is_fixed or self.seconds > ENOUGH:
            self._waiting.clear()
        else:
            self._waiting.append((time, seconds, measures))
            while time - self._waiting[0][0] > PROBATION:
                self._add(*self._waiting.popleft()[1:])

    def _add(self, seconds: float, measures: dict[str, float]) -> None:
        self.seconds += seconds
        for name, value in measures.items():
            if math.isfinite(value):
                count, total, squares, most = self._sums.get(name, (0, 0, 0, value))
                self._sums[name] = [count + 1, total + value, squares + value**2, max(most, value)]

    def mean(self, name: str) -> float:
        count, total, _, _ = self._sums.get(name, (1, 0, 0, 0))
        return total / count

    def limit(self, name: str, least: float, most: float = math.inf) -> float:
        """Above the healthy mean by ``least`` at least. Its spread asks for no more than ``most``
        beyond the largest healthy value.
        """
        if self.is_learning:
            return math.inf
        count, _, squares, largest = self._sums.get(name, (1, 0, 0, 0))
        mean = self.mean(name)
        spread = math.sqrt(max(0.0, squares / count - mean**2))
        tail = min(mean + self._spreads * spread, largest + most)
        return max(mean + least, tail, largest + least / 4)

    def saved(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "measures": self._sums}

    def restore(self, saved: dict[str, Any]) -> None:
        """Raises ValueError, TypeError or KeyError on anything that ``saved`` did not give."""
        self.seconds, self._is_fixed = float(saved["seconds"]), True
        for name, (count, *rest) in dict(saved["measures"]).items():
            self._sums[name] = own = [float(value) for value in (count, *rest)]
            if len(own) != 4 or count < 1 or not all(abs(value) < 1e30 for value in own):
                raise ValueError(name)
