"""The base of the judges, each of which turns one sensor's decoded messages into findings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.base import BlindSpot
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
#: s of looks that must test for a fault and not find it, for it to be gone. It is more than
#: ``MAX_LOOK_DURATION``, so that no single look ends an alert.
RETEST_TIME = 0.4
#: s for which a detector must be blind before that is a blind spot, and not a passing view.
MIN_BLIND_TIME = 1.5
#: s for which a measure may exceed the limit of the first baseline, if what was learned later
#: allows it. So later learning makes room for passing views, but never for a lasting change.
MAX_EXCURSION = 5.0
#: The most s between two values of a measure that count towards ``MAX_EXCURSION``.
MAX_MEASURE_GAP = 1.0


class Excursion(NamedTuple):
    """A measure's stay above the limit of the first baseline."""

    duration: float  # s
    last_time: float  # s


@dataclass
class Look:
    """The judging of one message. Each detector adds its measures and findings to it."""

    topic: str
    time: float  # s
    duration: float  # s of observation that this look represents; 0 for the first look.
    baseline: SensorBaseline
    excursions: dict[str, Excursion]  # By measure. The looks of one sensor share them.
    measures: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    #: The rules whose faults this look would show, with or without a baseline.
    tested: set[str] = field(default_factory=set)
    #: The rules whose faults this look would show, given a baseline.
    compared: set[str] = field(default_factory=set)
    blind_spots: list[BlindSpot] = field(default_factory=list)
    #: False for a repeat, noise or a blank, which tell nothing about the healthy sensor.
    is_new: bool = True
    is_in_doubt: bool = False  # A measure is on an excursion, which may yet turn out to last.

    def record(self, name: str, value: float) -> None:
        """Note a measure, for the baseline to learn from."""
        self.measures[name] = value

    def exceeds(self, name: str, value: float, threshold: Threshold) -> bool:
        """Record a measure, and say whether it is above its healthy limit."""
        self.record(name, value)
        earlier = self.excursions.pop(name, Excursion(0.0, self.time))
        excursion = earlier.duration + min(abs(self.time - earlier.last_time), MAX_MEASURE_GAP)
        is_beyond_first = value > self.baseline.first_limit(name, threshold)
        if is_beyond_first:
            self.excursions[name] = Excursion(excursion, self.time)
        if value > self.baseline.limit(name, threshold):
            return True
        self.is_in_doubt |= is_beyond_first and excursion <= MAX_EXCURSION
        return is_beyond_first and excursion > MAX_EXCURSION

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

    def note_blind(self, what: str, why: str, smallest_fault: str = "") -> None:
        """Note what this look cannot judge. If that lasts, it becomes a ``BlindSpot``."""
        self.blind_spots.append(BlindSpot(what, why, smallest_fault))


class SensorSummary(Protocol):
    def to_json(self) -> JsonObject:
        """The sensor's entry under ``perception`` in the JSON of ``replay``."""


class SensorJudge(ABC):
    """Keeps one sensor's baseline, the findings of its newest look, and its unresolved faults.

    A fault is *unresolved* from when it is found until looks have tested for it again and not found
    it. Meanwhile its alert stays open, and the baseline learns nothing.
    """

    #: Rules whose findings do not mean that the sensor changed, so they do not pause learning.
    BENIGN_RULES: ClassVar[tuple[str, ...]]

    def __init__(self, topic: str, learning: LearningSettings) -> None:
        self.topic = topic
        self.baseline = SensorBaseline(learning)
        self.looks = 0
        self.findings: list[Finding] = []
        self.blind_spots: list[BlindSpot] = []
        self.may_learn = True  # As in ``WatchOrders``.
        #: By rule, the s of looks that have tested for an unresolved fault since it was last found.
        self.unresolved: dict[str, float] = {}
        self._known_rules: set[str] = set()  # Those that were ever unresolved.
        self._excursions: dict[str, Excursion] = {}
        self._blind_time: dict[str, float] = {}  # s, by ``BlindSpot.what``.
        self._last_time = 0.0

    @property
    def is_sound(self) -> bool:
        """Whether nothing is known against learning from the sensor now."""
        return self.may_learn and all(rule in self.BENIGN_RULES for rule in self.unresolved)

    def recall(self, finding: Finding) -> None:
        """Take over an unresolved fault from before this judge began, unless it knows of it."""
        if finding.rule not in self._known_rules:
            self._known_rules.add(finding.rule)
            self.unresolved[finding.rule] = 0.0
            self._recall(finding)

    @abstractmethod
    def _recall(self, finding: Finding) -> None:
        """Tell the detector of the finding's rule what it has to test again."""

    def _begin_look(self, time: float) -> Look:
        elapsed = max(time - self._last_time, 0.0) if self.looks else 0.0
        self._last_time = time
        self.looks += 1
        duration = min(elapsed, MAX_LOOK_DURATION)
        return Look(self.topic, time, duration, self.baseline, self._excursions)

    def _end_look(self, look: Look) -> None:
        self.findings = look.findings
        self._update_unresolved(look)
        self._blind_time = {
            spot.what: self._blind_time.get(spot.what, 0.0) + look.duration
            for spot in look.blind_spots
        }
        self.blind_spots = [
            spot for spot in look.blind_spots if self._blind_time[spot.what] > MIN_BLIND_TIME
        ]
        if not self.is_sound:
            self.baseline.discard_recent()
        elif look.is_new:
            self.baseline.learn(look.time, look.duration, look.measures)
        elif look.measures.get("repeats"):
            self.baseline.learn(look.time, 0.0, {"repeats": 1.0})

    def _update_unresolved(self, look: Look) -> None:
        can_compare = not (self.baseline.is_learning or look.is_in_doubt)
        tested = look.tested | look.compared if can_compare else look.tested
        for rule in tested & self.unresolved.keys():
            self.unresolved[rule] += look.duration
        self.unresolved |= {finding.rule: 0.0 for finding in look.findings}
        self._known_rules.update(self.unresolved)
        self.unresolved = {
            rule: retested for rule, retested in self.unresolved.items() if retested < RETEST_TIME
        }

    @abstractmethod
    def summary(self) -> SensorSummary:
        """Figures over all looks so far."""

    def baseline_json(self) -> JsonObject:
        """The sensor's entry in a baseline file."""
        return self.baseline.to_json()

    def restore_baseline(self, entry: JsonObject, *, is_final: bool) -> None:
        """Load a baseline from the output of ``baseline_json``. Raises ValueError on bad input."""
        self.baseline.restore(StoredSensorBaseline.model_validate(entry), is_final=is_final)
