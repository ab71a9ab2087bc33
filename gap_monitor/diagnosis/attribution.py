"""From the diagnosis's results to findings, and from many findings to one alert for each fault.

This stage reads the open alerts, and changes none: it returns what the alert manager is to do.
"""

from dataclasses import dataclass
from typing import NamedTuple

from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.alerts.causes import CAUSES
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.manager import OpenAlerts
from gap_monitor.alerts.rules import ALL_RULES, diagnosed_rule
from gap_monitor.checks.results import ChangeExplained, Diagnosis, StandingGapsFound
from gap_monitor.config.schema import Config
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.state import ComponentState

#: Another check's fault explains a change if the two start within this many s of each other. The
#: slowest of those checks needs that long to see a fault.
COINCIDENCE_TIME = 4.0
#: A diagnosis that explained less than this share is withdrawn if a later window has no cause.
DOUBTFUL_SHARE = 0.8


class Attributed(NamedTuple):
    """The findings of one tick after attribution, for the alert manager."""

    findings: list[Finding]
    #: A finding that explains the open change alert, and is to take that alert over.
    takes_over_change: Finding | None


@dataclass
class AttributionState(ComponentState):
    standing_gaps: tuple[Diagnosis, ...] = ()
    #: The standing gaps as they were last found while no change alert was open.
    standing_gaps_when_healthy: tuple[Diagnosis, ...] = ()
    #: The id of a change alert that has two causes, and the second of them.
    second_cause: tuple[int, Diagnosis] | None = None
    is_change_explained: bool = False  # Whether the present change belongs to another alert.


class Attribution:
    """Adds the diagnosed causes to the checks' findings, and merges findings of one fault."""

    def __init__(self, config: Config) -> None:
        self._trained_range = config.trained_range
        self.state = AttributionState()

    def take_standing_gaps(self, result: StandingGapsFound, change: Alert | None) -> None:
        self.state.standing_gaps = result.gaps
        if not change:
            self.state.standing_gaps_when_healthy = result.gaps

    def take_explanation(self, result: ChangeExplained, change: Alert | None) -> Finding | None:
        """Take in a diagnosis of a change; return the finding that updates its alert, or None."""
        if result.diagnoses:
            best, *others = result.diagnoses
            self.state.second_cause = (result.alert_id, others[0]) if others else None
            return self._finding(Kind.CHANGE, best)
        if change and (change.explained or 1) < DOUBTFUL_SHARE:
            self.state.second_cause = None
            text = f"{change.where} departs from its healthy self, and no cause fits for long"
            return Finding("change", change.where, text)
        return None

    def forget_change(self) -> None:
        self.state.second_cause, self.state.is_change_explained = None, False

    def step(
        self, time: int, findings: list[Finding], alerts: OpenAlerts, change_score: float
    ) -> Attributed:
        """Add the diagnosed causes to ``findings``, less a change that another finding explains.

        ``time`` is in ns, and ``change_score`` is ``DynamicsCheck.score``.
        """
        state, change, takes_over = self.state, alerts.change, None
        explanation = next((f for f in findings if ALL_RULES[f.rule].explains_change), None)
        if not any(finding.rule == "change" for finding in findings):
            if change_score <= 1:  # A NaN score (not judged) leaves the flag unchanged.
                state.is_change_explained = False
        elif explanation:
            if not state.is_change_explained:
                other = alerts.of_finding(explanation)
                state.is_change_explained = _coincide(time / SECOND, change, other)
                if change and state.is_change_explained:
                    takes_over, change = explanation, None
            if state.is_change_explained:
                findings = [finding for finding in findings if finding.rule != "change"]
        return Attributed(findings + self._diagnosed_findings(change), takes_over)

    def _diagnosed_findings(self, change: Alert | None) -> list[Finding]:
        """Findings for each standing gap that ``change`` does not name, and its second cause."""
        named = {change.cause, *change.rivals} if change else set()
        findings = [
            self._finding(Kind.STANDING, gap)
            for gap in self.state.standing_gaps
            if named.isdisjoint((gap.cause, *gap.rivals))
        ]
        second = self.state.second_cause
        if change and second and second[0] == change.id:
            findings.append(self._finding(Kind.CHANGE, second[1]))
        return findings

    def _finding(self, kind: Kind, diagnosis: Diagnosis) -> Finding:
        size, text = diagnosis.estimate, _describe(diagnosis)
        trained = self._trained_range(diagnosis.cause, diagnosis.where)
        if trained and size is not None and not trained[0] <= size <= trained[1]:
            span = f"{trained[0]:g} to {trained[1]:g} {diagnosis.unit}".rstrip()
            text += f". That is outside training's {span}"
        return Finding(
            rule=diagnosed_rule(kind, diagnosis.cause),
            where=diagnosis.where,
            text=text,
            estimate=size,
            unit=diagnosis.unit,
            explained=diagnosis.explained,
            rivals=diagnosis.rivals,
            low=diagnosis.low,
            high=diagnosis.high,
        )


def _coincide(now: float, change: Alert | None, other: Alert | None) -> bool:
    """Whether a change and another check's finding are taken for one fault.

    ``change`` and ``other`` are the alerts that the two already have open. ``now`` is in s.
    """
    if change and other:
        return False  # Each has been reported as a fault of its own.
    if change:  # The finding takes over the alert, unless that is old and has a cause.
        return now - change.start < COINCIDENCE_TIME or change.cause == "unknown"
    if other:  # The change is that fault's effect if it follows soon, or if the data are bad.
        return now - other.start < COINCIDENCE_TIME or other.kind is Kind.DATA
    return True


def _describe(diagnosis: Diagnosis) -> str:
    text = CAUSES[diagnosis.cause].text.format(
        where=diagnosis.where,
        size=diagnosis.estimate,
        milli=1e3 * (diagnosis.estimate or 0),
        unit=diagnosis.unit or "times the model's",
    )
    if diagnosis.rivals:
        candidates = diagnosis.cause, *diagnosis.rivals
        motions = dict.fromkeys(CAUSES[cause].told_apart_by for cause in candidates)
        text += f". It may as well be {' or '.join(diagnosis.rivals)}"
        text += f"; {', or '.join(motions)}, would tell"
    return text
