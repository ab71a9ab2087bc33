"""The check that the baseline in use was learned on this unit."""

from dataclasses import dataclass

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import Relearn, Request
from gap_monitor.utils.state import ComponentState

_COVERAGE = Coverage.of(Scope.BASELINE)


@dataclass
class BaselineUnitState(ComponentState):
    other_unit: str  # The unit that the baseline is from, if that is not this one.


class BaselineUnitCheck(Check):
    """Reports a baseline from another unit, which takes that unit's wear for health."""

    name = "baseline_unit"
    group = None
    needs_valid_input = False

    def __init__(self, unit: str, other_unit: str) -> None:
        self._unit = unit
        self.state = BaselineUnitState(other_unit)

    def step(self, inputs: CheckInput) -> CheckResult:
        findings = []
        if other_unit := self.state.other_unit:
            text = f"the baseline was learned on {other_unit}, but this unit is {self._unit}"
            # The place is the other unit, so that accepting its baseline accepts no third one's.
            findings.append(Finding("foreign_baseline", other_unit, text))
        return CheckResult(findings, _COVERAGE)

    def receive(self, time: int, event: JobResult | Request) -> None:
        if isinstance(event, Relearn):
            self.state.other_unit = ""
