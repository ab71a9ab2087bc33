"""What the checks of both kinds of sensor have in common."""

from collections import deque
from typing import Any, Generic, TypeVar

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.perception.usual import Usual
from gap_monitor.config.schema import Config

_Item = TypeVar("_Item")
#: s that one look can stand for at most.
LONGEST_LOOK = 0.35


class Recent(Generic[_Item]):
    """The items of the last ``seconds``, and ``least`` of them in any case."""

    def __init__(self, seconds: float, least: int) -> None:
        self._seconds, self._least = seconds, least
        self._timed: deque[tuple[float, _Item]] = deque(maxlen=200)

    def add(self, time: float, item: _Item) -> list[_Item]:
        """Returns them all, oldest first; none until there are enough."""
        timed = self._timed
        timed.append((time, item))
        while len(timed) > self._least and time - timed[0][0] > self._seconds:
            timed.popleft()
        return [own for _, own in timed] if len(timed) >= self._least else []


class Check:
    """Times are in s."""

    def __init__(self, config: Config, topic: str, learning_time: float) -> None:
        self.topic, self.looks = topic, 0
        self.usual = Usual(learning_time, config.detector.false_alerts_per_hour)
        self.findings: list[Finding] = []
        self._time = self._seconds = 0.0
        self._measures: dict[str, float] = {}

    def _begin(self, time: float) -> None:
        self._seconds = min(max(time - self._time, 0.0), LONGEST_LOOK) * bool(self.looks)
        self._time, self._measures, self.findings = time, {}, []
        self.looks += 1

    def _exceeds(self, name: str, value: float, least: float, most: float = 1e9) -> bool:
        """Whether a measure is beyond what is usual, which it also teaches."""
        self._measures[name] = value
        return value > self.usual.limit(name, least, most)

    def _find(self, rule: str, text: str, *numbers: Any, **more: Any) -> None:
        self.findings.append(Finding(rule, self.topic, text, *numbers, **more))

    def _end(self, *harmless: str) -> None:
        alarmed = any(own.rule not in harmless for own in self.findings)
        self.usual.note(self._time, self._seconds, self._measures, alarmed=alarmed)

    def summary(self) -> dict[str, Any]:
        return {"looks": self.looks}

    def saved(self) -> dict[str, Any]:
        return self.usual.saved()

    def restore(self, saved: dict[str, Any]) -> None:
        self.usual.restore(saved)
