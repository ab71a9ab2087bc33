"""The policy check: the rhythm of the commands, and whether they are the policy's."""

from dataclasses import dataclass

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.policy.cadence import Cadence, CadenceState
from gap_monitor.checks.policy.comparison import ComparisonState, PolicyComparison
from gap_monitor.checks.policy.findings import contract_findings
from gap_monitor.config.modes import CheckGroup
from gap_monitor.policy.contract import PolicyError
from gap_monitor.utils.state import ComponentState

#: The causes that only running the policy can find.
CONTRACT_CAUSES = ("joint_order", "action_scale", "action_offset", "observation")

_NO_POLICY = CheckResult((), Coverage.of())
_CADENCE_ONLY = Coverage.of(Scope.STREAM, Scope.JUMPS)
_EVERYTHING = Coverage.of(Scope.STREAM, Scope.JUMPS, Scope.POLICY, Scope.GAINS)


@dataclass
class PolicyCheckState(ComponentState):
    cadence: CadenceState | None
    comparison: ComparisonState | None


class PolicyCheck(Check):
    """Checks the timing of the commands, and compares them with what the policy would send.

    ``cadence`` is None if the config has no policy. ``comparison`` is None then too, and also if
    the policy is external.
    """

    name = "policy"
    group = CheckGroup.POLICY
    state: PolicyCheckState

    def __init__(self, cadence: Cadence | None, comparison: PolicyComparison | None) -> None:
        self._cadence, self.comparison = cadence, comparison
        self.state = PolicyCheckState(
            cadence=cadence.state if cadence else None,
            comparison=comparison.state if comparison else None,
        )

    def reset(self) -> None:
        if self.comparison:
            self.comparison.reset()
        if self._cadence:
            self._cadence.reset()

    def step(self, inputs: CheckInput) -> CheckResult:
        if not self._cadence:
            return _NO_POLICY
        frame = inputs.frame
        findings = self._cadence.step(frame.command)
        if not self.comparison:
            return CheckResult(findings, _CADENCE_ONLY)
        try:
            self.comparison.step(frame, inputs.goals)
        except PolicyError as error:
            findings.append(Finding("policy_error", "monitor", f"The policy {error}"))
            return CheckResult(findings, _CADENCE_ONLY)
        return CheckResult(findings + contract_findings(frame.time, self.comparison), _EVERYTHING)

    def untestable(self) -> list[Untestable]:
        if self.comparison:
            needs = self.comparison.missing_input
        else:
            needs = "a policy that the twin can feed" if self._cadence else "a policy in the config"
        return [Untestable(cause, needs) for cause in CONTRACT_CAUSES] if needs else []
