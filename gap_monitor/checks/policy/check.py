"""The policy check: the rhythm of the commands, and whether they are the policy's."""

from dataclasses import dataclass

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.manager import UPDATE_PERIOD
from gap_monitor.alerts.rules.rule import RELEASE_SITUATIONAL
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.checks.policy.cadence import Cadence, CadenceState
from gap_monitor.checks.policy.comparison import ComparisonState, PolicyComparison
from gap_monitor.checks.policy.explaining.job import (
    MIN_SCORED_STEPS,
    ExplainCommandsJob,
    unscored_steps,
)
from gap_monitor.checks.policy.findings import (
    contract_findings,
    matched_pairs,
    mostly_mismatch,
    mostly_pinned,
)
from gap_monitor.checks.policy.retest import Retest, RetestState
from gap_monitor.checks.results import CommandsExplained
from gap_monitor.config.modes import CheckGroup
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import Request, RestoreAlerts
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.state import ComponentState

#: The causes that only running the policy can find.
CONTRACT_CAUSES = ("joint_order", "action_scale", "action_offset", "observation")

#: ns after which a search for the mistake is repeated. The wait grows by ``BACKOFF`` up to
#: the longest, and by the last factor once a mistake is named.
FIRST_WAIT = SECOND // 2
LONGEST_WAIT = 120 * SECOND
BACKOFF = 3
BACKOFF_ONCE_NAMED = 20
#: A slight mistake stays within the tolerance at times. Once named, it is reported for this many
#: ns after a mismatch, and forgotten when its alert has ended.
REPORTED_FOR = 2 * UPDATE_PERIOD
FORGOTTEN_AFTER = REPORTED_FOR + nanoseconds(RELEASE_SITUATIONAL)

_NO_POLICY = CheckResult((), Coverage.of())
_CHECK_CONFIG = "Run gap-monitor check, which says what the config lacks."
_POLICY_ERROR = ("policy_error", "monitor")


@dataclass
class PolicyCheckState(ComponentState):
    cadence: CadenceState | None
    comparison: ComparisonState | None
    retest: RetestState | None
    explanation: Finding | None = None  # The mistake that reproduces the mismatching commands.
    mismatched_at: int = 0  # ns: when most steps last mismatched.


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
        self._retest = Retest(comparison.policy, SECOND / comparison.period) if comparison else None
        self.state = PolicyCheckState(
            cadence=cadence.state if cadence else None,
            comparison=comparison.state if comparison else None,
            retest=self._retest.state if self._retest else None,
        )
        self._is_unexplained = False  # Whether most steps mismatch, and in no simple way.
        self._job_due, self._wait = 0, FIRST_WAIT

    def reset(self) -> None:
        if self.comparison:
            self.comparison.reset()
        if self._cadence:
            self._cadence.reset()

    def receive(self, time: int, event: JobResult | Request) -> None:
        if self._retest and isinstance(event, RestoreAlerts):
            self._retest.remember(event.alerts)
        elif isinstance(event, CommandsExplained) and event.finding:
            self.state.explanation, self.state.mismatched_at = event.finding, time

    def due_job(self, time: int) -> ExplainCommandsJob | None:
        """The search for the deployment's mistake, if one is due. User code is not loaded twice."""
        if not (self.comparison and self._is_unexplained and time >= self._job_due):
            return None
        steps, policy = self.comparison.inexact_steps, self.comparison.policy
        if len(steps) < unscored_steps(policy) + MIN_SCORED_STEPS or not policy.settings.path:
            return None
        self._job_due = time + self._wait
        self._wait = min(
            (BACKOFF_ONCE_NAMED if self.state.explanation else BACKOFF) * self._wait, LONGEST_WAIT
        )
        return ExplainCommandsJob(tuple(steps), policy.hash)

    def step(self, inputs: CheckInput) -> CheckResult:
        if not self._cadence:
            return _NO_POLICY
        findings = self._cadence.step(inputs.frame.command)
        rhythm = self._cadence.coverage(inputs.frame.time)
        if not (self.comparison and self._retest):
            return CheckResult(findings, rhythm)
        is_recent = inputs.frame.time - self.state.mismatched_at <= REPORTED_FOR
        explanation = self.state.explanation if is_recent else None
        more, contract = _compare(self.comparison, self._retest, inputs, explanation)
        self._note_mismatch(inputs.frame.time, self.comparison)
        coverage = Coverage(
            rhythm.judged | contract.judged,
            contract.blind_spots,
            rhythm.untested | contract.untested,
        )
        return CheckResult([*findings, *more], coverage)

    def _note_mismatch(self, time: int, comparison: PolicyComparison) -> None:
        is_mismatch = mostly_mismatch(time, comparison)
        self._is_unexplained = is_mismatch and not (
            comparison.published or mostly_pinned(time, comparison)
        )
        state = self.state
        if is_mismatch:
            state.mismatched_at = time
        elif state.explanation and time - state.mismatched_at > FORGOTTEN_AFTER:
            state.explanation, self._job_due, self._wait = None, 0, FIRST_WAIT

    def untestable(self) -> list[Untestable]:
        if self.comparison:
            needs = None if self.state.explanation else self.comparison.missing_input
        else:
            needs = "a policy that the twin can feed" if self._cadence else "a policy in the config"
        return [Untestable(cause, needs) for cause in CONTRACT_CAUSES] if needs else []


def _compare(
    comparison: PolicyComparison, retest: Retest, inputs: CheckInput, explanation: Finding | None
) -> CheckResult:
    time = inputs.frame.time
    try:
        comparison.step(inputs.frame, inputs.goals)
    except PolicyError as error:
        blind_spot = BlindSpot("the policy", "the monitor's copy of it fails", remedy=_CHECK_CONFIG)
        finding = Finding(*_POLICY_ERROR, f"The policy {error}")
        return CheckResult([finding], Coverage.of(blind_spots=[blind_spot]))

    findings = contract_findings(time, comparison, explanation)
    retest.remember(findings)
    untested = retest.untested(matched_pairs(time, comparison)) if retest.state.faults else []
    untested += [("gains", joint) for joint in comparison.joints_without_gains]
    if not comparison.has_run_lately(time):
        untested.append(_POLICY_ERROR)

    scopes = [Scope.POLICY_RUNS, Scope.GAINS]
    needs = comparison.missing_input
    if not needs or (explanation and comparison.is_unclear):
        return CheckResult(findings, Coverage.of(*scopes, Scope.POLICY, untested=untested))
    smallest = "an error above the change between two samples" if comparison.is_unclear else ""
    blind_spot = BlindSpot("the policy", f"checking it needs {needs}", smallest, _CHECK_CONFIG)
    return CheckResult(findings, Coverage.of(*scopes, blind_spots=[blind_spot], untested=untested))
