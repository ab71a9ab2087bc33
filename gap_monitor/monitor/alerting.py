"""The alerting stage of a tick: from the checks' findings to alerts."""

from collections.abc import Collection
from dataclasses import dataclass

from gap_monitor.alerts.acceptance import Acceptance, AcceptanceState
from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.levels import Levels
from gap_monitor.alerts.manager import AlertManager, AlertManagerState
from gap_monitor.alerts.rules import ALL_RULES, diagnosed_rule
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import CheckResult
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.results import ChangeExplained, StandingGapsFound
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.attribution import Attribution, AttributionState
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import (
    AcceptedGap,
    AcceptGaps,
    Acknowledge,
    Relearn,
    Request,
    RestoreAlerts,
)
from gap_monitor.utils.state import ComponentState


@dataclass
class AlertingState(ComponentState):
    attribution: AttributionState
    acceptance: AcceptanceState
    manager: AlertManagerState
    is_health_ruled_out: bool = False  # By a finding or an alert of the last tick.


class Alerting:
    """Turns findings into alerts: through attribution, then acceptance, then the alert manager.

    Each method returns the alerts that it raised, updated or cleared. Times are in ns.
    """

    def __init__(self, config: Config) -> None:
        self._attribution = Attribution(config)
        self._acceptance = Acceptance(config)
        self.manager = AlertManager(Levels(config.levels))
        self.state = AlertingState(
            self._attribution.state, self._acceptance.state, self.manager.state
        )

    @property
    def accepted(self) -> tuple[AcceptedGap, ...]:
        """The standing gaps that the operator has acknowledged."""
        return self.state.acceptance.accepted

    def step(
        self, time: int, results: Collection[CheckResult], detector: DynamicsCheck
    ) -> list[Alert]:
        """Update the alerts from one tick's results."""
        findings: list[Finding] = []
        judged = {Scope.DIAGNOSIS}  # A diagnosis holds until another result replaces it.
        untested = self._undiagnosed()
        for result in results:
            findings += result.findings
            judged |= result.coverage.judged
            untested |= result.coverage.untested
        manager, mark_expected = self.manager, self._acceptance.mark_expected
        attributed = self._attribution.step(time, mark_expected(findings), manager, detector)
        changed = []
        if attributed.takes_over_change:
            changed += manager.reassign_change(attributed.takes_over_change)
        if attributed.another_change:
            changed += manager.raise_another_change(time, attributed.another_change)
        if attributed.releases_change:
            detector.start_afresh()
        changed += manager.update(time, mark_expected(attributed.findings), judged, untested)
        self.state.is_health_ruled_out = bool(manager.ruling_out_health) or any(
            ALL_RULES[finding.rule].rules_out_health for finding in findings
        )
        return changed

    def _undiagnosed(self) -> set[tuple[str, str]]:
        """The rule and place of each alert from an earlier run that no diagnosis has yet tested."""
        if self.state.attribution.has_searched:
            return set()
        alerts = self.manager.of_scopes([Scope.DIAGNOSIS])
        standing = [alert for alert in alerts if alert.kind is Kind.STANDING]
        return {(diagnosed_rule(alert.kind, alert.cause), alert.where) for alert in standing}

    def receive(self, time: int, event: JobResult | Request) -> list[Alert]:
        """Apply a diagnosis result or an operator's request to the alerts."""
        match event:
            case StandingGapsFound():
                # The window of any other search may hold the fault that has ruled health out.
                if event.is_before_fall or not self.state.is_health_ruled_out:
                    self._attribution.take_standing_gaps(event)
            case ChangeExplained():
                explained = self._attribution.take_explanation(time, event, self.manager)
                if explained and explained.is_another_fault:
                    return self.manager.raise_another_change(time, explained.finding)
                if explained:
                    return self.manager.set_diagnosis(time, event.alert_id, explained.finding)
            case AcceptGaps(gaps):
                self._acceptance.accept(gaps)
            case RestoreAlerts(alerts):
                return self.manager.restore(time, alerts)
            case Acknowledge(alert_id):
                acknowledged = self.manager.acknowledge(alert_id)
                self._acceptance.accept(
                    AcceptedGap(alert.cause, alert.where, alert.estimate)
                    for alert in acknowledged
                    if alert.kind is Kind.STANDING and alert not in self.manager.ruling_out_health
                )
                return acknowledged
            case Relearn():
                self._attribution.forget_change()
                of_agents = Scope.BEHAVIOR, Scope.AGENT_MODEL, Scope.SWARM
                return self.manager.withdraw(time, Scope.CHANGE, *of_agents)
        return []
