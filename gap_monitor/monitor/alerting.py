"""The alerting stage of a tick: from the checks' findings to alerts."""

from collections.abc import Collection
from dataclasses import dataclass

from gap_monitor.alerts.acceptance import Acceptance, AcceptanceState
from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.manager import AlertManager, AlertManagerState
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import CheckResult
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


class Alerting:
    """Turns findings into alerts: through attribution, then acceptance, then the alert manager.

    Each method returns the alerts that it raised, updated or cleared. Times are in ns.
    """

    def __init__(self, config: Config) -> None:
        self._attribution = Attribution(config)
        self._acceptance = Acceptance(config)
        self.manager = AlertManager()
        self.state = AlertingState(
            self._attribution.state, self._acceptance.state, self.manager.state
        )

    @property
    def accepted(self) -> tuple[AcceptedGap, ...]:
        """The standing gaps that the operator has acknowledged."""
        return self.state.acceptance.accepted

    def step(self, time: int, results: Collection[CheckResult], change_score: float) -> list[Alert]:
        """Update alerts from one tick's results. ``change_score`` is ``DynamicsCheck.score``."""
        findings: list[Finding] = []
        judged = {Scope.DIAGNOSIS}  # A diagnosis holds until another result replaces it.
        untested: set[tuple[str, str]] = set()
        for result in results:
            findings += result.findings
            judged |= result.coverage.judged
            untested |= result.coverage.untested
        findings, takes_over = self._attribution.step(time, findings, self.manager, change_score)
        changed = self.manager.reassign_change(takes_over) if takes_over else []
        findings = self._acceptance.mark_expected(findings)
        return changed + self.manager.update(time, findings, judged, untested)

    def receive(self, time: int, event: JobResult | Request) -> list[Alert]:
        """Apply a diagnosis result or an operator's request to the alerts."""
        match event:
            case StandingGapsFound():
                self._attribution.take_standing_gaps(event, self.manager.change)
            case ChangeExplained():
                if finding := self._attribution.take_explanation(event, self.manager.change):
                    return self.manager.set_diagnosis(event.alert_id, finding)
            case AcceptGaps(gaps):
                self._acceptance.accept(gaps)
            case RestoreAlerts(alerts):
                return self.manager.restore(time, alerts)
            case Acknowledge(alert_id):
                acknowledged = self.manager.acknowledge(alert_id)
                self._acceptance.accept(
                    AcceptedGap(alert.cause, alert.where, alert.estimate)
                    for alert in acknowledged
                    if alert.kind is Kind.STANDING
                )
                return acknowledged
            case Relearn():
                self._attribution.forget_change()
                return self.manager.withdraw(time, Scope.CHANGE)
        return []
