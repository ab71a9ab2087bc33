"""The check of the topics' stamps. ``io.sync.stamp_watch`` follows them message by message."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.config.sources import SourceConfig
from gap_monitor.io.sync.stamp_watch import REPEAT_WINDOW
from gap_monitor.signals.frame import Frame, JobResult, StampFault, StampProblem
from gap_monitor.signals.requests import Request, RestoreAlerts
from gap_monitor.utils.state import ComponentState

#: The units in which a jump is told, with their lengths in s.
_UNITS = {"years": 365.25 * 86_400, "days": 86_400, "hours": 3600}

_COVERAGE = Coverage.of(Scope.STAMPS)


@dataclass
class StampCheckState(ComponentState):
    #: By topic: the messages that it still takes to see whether a restored alert's fault is gone.
    retests: dict[str, int] = field(default_factory=dict)
    #: A jump that came while no state did, and is still to be reported.
    unreported: StampFault | None = None


class StampCheck(Check):
    """Reports stamps that do not advance, and gives notice of a clock that has jumped."""

    name = "stamps"
    group = None
    needs_valid_input = False
    state: StampCheckState

    def __init__(self, sources: Sequence[SourceConfig]) -> None:
        self._topics = [source.topic for source in sources]
        self.state = StampCheckState()

    def skip(self, frame: Frame) -> None:
        faults = () if frame.has_state else frame.topics.stamp_faults
        jumps = (fault for fault in faults if fault.problem is StampProblem.JUMPED)
        self.state.unreported = next(jumps, self.state.unreported)

    def step(self, inputs: CheckInput) -> CheckResult:
        state, topics = self.state, inputs.frame.topics
        faults = filter(None, (*topics.stamp_faults, state.unreported))
        findings = [stamp_finding(fault, self._topics[fault.source]) for fault in faults]
        findings.sort(key=lambda finding: finding.expected)  # A fault comes before a notice.
        state.unreported = None
        if not state.retests:
            return CheckResult(findings, _COVERAGE)
        counts = dict(zip(self._topics, topics.counts.tolist(), strict=True))
        left = {topic: needed - counts[topic] for topic, needed in state.retests.items()}
        state.retests = {topic: needed for topic, needed in left.items() if needed > 0}
        untested = [("timestamps", topic) for topic in state.retests]
        return CheckResult(findings, Coverage.of(Scope.STAMPS, untested=untested))

    def receive(self, time: int, event: JobResult | Request) -> None:
        if isinstance(event, RestoreAlerts):
            self.state.retests = {
                alert.where: REPEAT_WINDOW
                for alert in event.alerts
                if alert.rule == "timestamps" and alert.where in self._topics
            }


def stamp_finding(fault: StampFault, topic: str) -> Finding:
    if fault.problem is StampProblem.JUMPED:
        direction = "forward" if fault.seconds > 0 else "back"
        text = f"The time on {topic} jumped {direction} by {_duration(abs(fault.seconds))}"
        return Finding("clock_jump", topic, text, fault.seconds, "s", expected=True)
    if fault.problem is StampProblem.UNTIMED:
        text = f"The times of the rows for {topic} do not advance, so nothing can be compared"
        return Finding("timestamps", topic, text)
    return Finding("timestamps", topic, f"The stamps on {topic} do not advance")


def _duration(seconds: float) -> str:
    for unit, length in _UNITS.items():
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"
