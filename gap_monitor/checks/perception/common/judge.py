"""The base of the judges, each of which turns one sensor's decoded messages into findings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.perception.common.baseline import (
    LearningSettings,
    SensorBaseline,
    StoredSensorBaseline,
    Threshold,
)
from gap_monitor.utils.json_types import JsonObject

#: The most observation time that one look can represent, in s. The cap keeps a pause in the
#: messages from counting as time observed.
MAX_LOOK_DURATION = 0.35


@dataclass
class Look:
    """The judging of one message. Each detector adds its measures and findings to it."""

    topic: str
    time: float  # s
    duration: float  # s of observation that this look represents; 0 for the first look.
    baseline: SensorBaseline
    measures: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def record(self, name: str, value: float) -> None:
        """Note a measure, for the baseline to learn from."""
        self.measures[name] = value

    def exceeds(self, name: str, value: float, threshold: Threshold) -> bool:
        """Record a measure, and say whether it is above its healthy limit."""
        self.record(name, value)
        return value > self.baseline.limit(name, threshold)

    def report(
        self,
        rule: str,
        text: str,
        estimate: float | None = None,
        unit: str = "",
        *,
        expected: bool = False,
    ) -> None:
        """Add a ``Finding`` about this sensor."""
        self.findings.append(Finding(rule, self.topic, text, estimate, unit, expected=expected))


class SensorSummary(Protocol):
    def to_json(self) -> JsonObject:
        """The sensor's entry under ``perception`` in the JSON of ``replay``."""


class SensorJudge(ABC):
    """Keeps one sensor's baseline, and the findings of its newest look."""

    #: Rules whose findings do not mean that the sensor changed, so they do not pause learning.
    BENIGN_RULES: ClassVar[tuple[str, ...]]

    def __init__(self, topic: str, learning: LearningSettings) -> None:
        self.topic = topic
        self.baseline = SensorBaseline(learning)
        self.looks = 0
        self.findings: list[Finding] = []
        self._last_time = 0.0

    def _begin_look(self, time: float) -> Look:
        elapsed = max(time - self._last_time, 0.0) if self.looks else 0.0
        self._last_time = time
        self.looks += 1
        return Look(self.topic, time, min(elapsed, MAX_LOOK_DURATION), self.baseline)

    def _end_look(self, look: Look) -> None:
        self.findings = look.findings
        is_faulty = any(finding.rule not in self.BENIGN_RULES for finding in look.findings)
        self.baseline.learn(look.time, look.duration, look.measures, is_faulty=is_faulty)

    @abstractmethod
    def summary(self) -> SensorSummary:
        """Figures over all looks so far."""

    def baseline_json(self) -> JsonObject:
        """The sensor's entry in a baseline file."""
        return self.baseline.to_json()

    def restore_baseline(self, entry: JsonObject) -> None:
        """Load a baseline from the output of ``baseline_json``. Raises ValueError on bad input."""
        self.baseline.restore(StoredSensorBaseline.model_validate(entry))
