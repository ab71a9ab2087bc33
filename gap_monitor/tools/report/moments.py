"""The mean and variance of values that are not kept."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from gap_monitor.utils.jit import Floats


@dataclass(slots=True)
class Moments:
    """Running sums by Welford's method, merged as in Chan, Golub and LeVeque (1979)."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0  # The sum of squared distances from the mean.

    @classmethod
    def of(cls, values: Iterable[float]) -> "Moments":
        moments = cls()
        for value in values:
            moments.add(value)
        return moments

    @classmethod
    def of_array(cls, values: Floats) -> "Moments":
        squares = float(values.var()) * len(values) if len(values) else 0.0
        return cls(len(values), float(values.sum()), squares)

    @property
    def mean(self) -> float:
        """Zero if there are no values."""
        return self.total / (self.count or 1)

    @property
    def sigma(self) -> float:
        """The population standard deviation."""
        return math.sqrt(self.squares / (self.count or 1))

    def add(self, value: float) -> None:
        if count := self.count:
            self.squares += (value - self.total / count) ** 2 * count / (count + 1)
        self.count = count + 1
        self.total += value

    def merge(self, other: "Moments", shift: float = 0.0) -> None:
        """Add all values of ``other``, each with ``shift`` added to it."""
        if not other.count:
            return
        distance = other.mean + shift - self.mean
        count = self.count + other.count
        self.squares += other.squares + distance**2 * self.count * other.count / count
        self.total += other.total + shift * other.count
        self.count = count
