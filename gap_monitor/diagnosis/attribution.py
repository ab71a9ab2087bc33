"""From the diagnosis's results to findings, and from many findings to one alert for each fault.

This stage reads the open alerts, and changes none: it returns what the alert manager is to do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.alerts.causes import CAUSES
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.manager import OpenAlerts
from gap_monitor.alerts.rules import ALL_RULES, diagnosed_rule
from gap_monitor.alerts.scope import Scope
from gap_monitor.alerts.wording import cause_title
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.dynamics.surge import Surge
from gap_monitor.checks.results import ChangeExplained, Diagnosis, StandingGapsFound
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.naming import EARLY_GAIN, SURE_SHARE
from gap_monitor.diagnosis.second_faults import NEW_FAULT_GROWTH, SecondFaults, SecondFaultsState
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.state import ComponentState

#: Another check's fault explains a change if the two start within this many s of each other. The
#: slowest of those checks needs that long to see a fault.
COINCIDENCE_TIME = 4.0
#: A fault that rules out health is found within this many s, so an older change is another fault.
GROSS_FAULT_TIME = 12.0


class Attributed(NamedTuple):
    """The findings of one tick after attribution, and what else the alert manager is to do."""

    findings: list[Finding]
    #: A finding that explains the open change alert, and is to take that alert over.
    takes_over_change: Finding | None = None
    #: A second fault, which is to get an alert beside the open change alert.
    another_change: Finding | None = None
    #: The fault that explained the change no longer does, so the detector is to judge it afresh.
    releases_change: bool = False


class Explained(NamedTuple):
    finding: Finding
    is_another_fault: bool = False  # Than that of the open change alert.


@dataclass
class AttributionState(ComponentState):
    second_faults: SecondFaultsState
    standing_gaps: tuple[Diagnosis, ...] = ()
    has_searched: bool = False  # For standing gaps. Until then, none is known to be gone.
    named: tuple[int, Diagnosis] | None = None  # The last change alert to get a cause, and that.
    #: The id of a change alert that has two causes, and the second of them.
    second_cause: tuple[int, Diagnosis] | None = None
    is_change_explained: bool = False  # Whether the present change belongs to another alert.
    #: When a finding last explained the present change, in s.
    change_explained_at: float = 0.0
    #: By rule: when its finding was last the symptom of another fault, in s.
    explained_at: dict[str, float] = field(default_factory=dict)


class Attribution:
    """Adds the diagnosed causes to the checks' findings, and merges findings of one fault.

    Times are in ns.
    """

    def __init__(self, config: Config) -> None:
        self._trained_range = config.trained_range
        self._second_faults = SecondFaults(config)
        self.state = AttributionState(self._second_faults.state)

    def take_standing_gaps(self, result: StandingGapsFound) -> None:
        self.state.standing_gaps, self.state.has_searched = result.gaps, True

    def take_explanation(
        self, time: int, result: ChangeExplained, alerts: OpenAlerts
    ) -> Explained | None:
        """Take in a diagnosis of a change. Returns what it means for the alerts, if anything."""
        change = alerts.change
        earlier = {(a.cause, a.where) for a in alerts.earlier_changes}
        diagnoses = [d for d in result.diagnoses if (d.cause, d.where) not in earlier]
        if change and change.id != result.alert_id:
            change = None
        if change and self._second_faults.is_early(time):
            return None
        if change:  # Of two causes, the one that the alert already names stays with it.
            diagnoses.sort(key=lambda d: (d.cause, d.where) != (change.cause, change.where))
        undecided = next((d for d in diagnoses if d.cause == "unknown"), None)
        best = self._finding(Kind.CHANGE, diagnoses[0]) if diagnoses and not undecided else None
        if change and _still_fits(change, diagnoses, has_surged=self._second_faults.is_large):
            self._second_faults.dismiss(None)  # The cause that earlier motion has shown still fits.
            return None
        if change and (another := self._second_faults.new_fault(change, best)):
            return Explained(another, is_another_fault=True)
        if best and change and self._is_outweighed(change, diagnoses[0]):
            return None
        if best:
            self.state.named = result.alert_id, diagnoses[0]
            # An earlier fault is not in the twin, so what the first cause leaves may be its doing.
            has_second = bool(diagnoses[1:]) and not earlier
            self.state.second_cause = (result.alert_id, diagnoses[1]) if has_second else None
            return Explained(best)
        if change and undecided and undecided.rivals and change.cause == "unknown":
            return Explained(_undecided_finding(change, undecided.rivals))
        if change and self._may_be_withdrawn(change):
            self.state.second_cause = None
            text = f"{change.where} departs from its healthy self, and no cause fits for long"
            return Explained(Finding("change", change.where, text))
        return None

    def _diagnosis_of(self, change: Alert) -> Diagnosis | None:
        """The diagnosis that last gave ``change`` a cause."""
        alert_id, diagnosis = self.state.named or (None, None)
        return diagnosis if alert_id == change.id else None

    def _may_be_withdrawn(self, change: Alert) -> bool:
        """A later window cannot refute a plain push, which was over by then."""
        named = self._diagnosis_of(change)
        is_plain_push = named and named.cause == "external_force" and named.gain >= EARLY_GAIN
        if change.acknowledged or is_plain_push:
            return False
        return (change.explained or 1) < SURE_SHARE

    def _is_outweighed(self, change: Alert, diagnosis: Diagnosis) -> bool:
        """Whether the alert has another cause, for which an earlier window spoke more strongly."""
        earlier = self._diagnosis_of(change)
        if not earlier or change.cause in (diagnosis.cause, "unknown"):
            return False
        is_less_sure = (diagnosis.explained or 1) < SURE_SHARE <= (earlier.explained or 0)
        return is_less_sure or earlier.gain > diagnosis.gain > 0

    def forget_change(self) -> None:
        self.state.second_cause, self.state.is_change_explained = None, False

    def step(
        self, time: int, findings: list[Finding], alerts: OpenAlerts, detector: DynamicsCheck
    ) -> Attributed:
        """Add the diagnosed causes to ``findings``, and drop those that another one explains."""
        findings = self._without_symptoms(time / SECOND, findings, alerts)
        result = Attributed(findings)
        if not detector.is_alarmed:
            self.state.is_change_explained = False
        elif self.state.is_change_explained:
            result = self._keep_explained(time / SECOND, findings, alerts, detector.surge)
        elif any(finding.rule == "change" for finding in findings):
            result = self._attribute_change(time, findings, alerts, detector.surge)
        change = None if result.takes_over_change else alerts.change
        if not change:
            self._second_faults.dismiss(detector.surge)
        diagnosed = self._diagnosed_findings(change, findings)
        return result._replace(findings=result.findings + diagnosed) if diagnosed else result

    def _without_symptoms(
        self, now: float, findings: list[Finding], alerts: OpenAlerts
    ) -> list[Finding]:
        """Drop each finding that has no alert yet, and that another fault explains.

        A symptom may outlast its cause by ``COINCIDENCE_TIME``. ``now`` is in s.
        """
        if not findings:
            return findings
        explained_at, holding, kept = self.state.explained_at, set(alerts.rules) - {"change"}, []
        # A change explains a finding only by its cause, so it is given the time to be diagnosed.
        change = alerts.change
        has_change = change and (change.cause != "unknown" or now - change.start < COINCIDENCE_TIME)
        for finding in findings:
            causes = ALL_RULES[finding.rule].explained_by
            if not holding.isdisjoint(causes):
                explained_at[finding.rule] = now
            since = now - explained_at.get(finding.rule, -math.inf)
            is_symptom = bool(causes) and since < COINCIDENCE_TIME
            is_symptom |= bool(has_change) and "change" in causes
            is_symptom |= _may_be_onset_of(now, finding, change)
            if alerts.of_finding(finding) or not is_symptom:
                kept.append(finding)
                holding |= {finding.rule} - {"change"}
        return kept

    def _keep_explained(
        self, now: float, findings: list[Finding], alerts: OpenAlerts, surge: Surge | None
    ) -> Attributed:
        """Leave the change with the fault that explains it, while that lasts and is enough.

        It is let go halfway through that fault's release time. A change that is still there then
        has its own alert before the other one ends.
        """
        found = [ALL_RULES[finding.rule] for finding in findings if not finding.expected]
        if any(rule.explains_change for rule in found):
            self.state.change_explained_at = now
        absent_for = now - self.state.change_explained_at
        has_outgrown = surge is not None and surge.growth >= NEW_FAULT_GROWTH
        self.state.is_change_explained = any(
            rule.explains_change
            and absent_for <= rule.release / 2
            and (rule.rules_out_health or not has_outgrown)
            for rule in (*found, *(ALL_RULES[name] for name in alerts.rules))
        )
        is_released = not self.state.is_change_explained
        return Attributed(_without_change(findings), releases_change=is_released)

    def _attribute_change(
        self, time: int, findings: list[Finding], alerts: OpenAlerts, surge: Surge | None
    ) -> Attributed:
        change = alerts.change
        for finding in findings:
            if _explains(time / SECOND, finding, change, alerts.of_finding(finding)):
                self.state.is_change_explained = True
                self.state.change_explained_at = time / SECOND
                return Attributed(_without_change(findings), finding if change else None)
        if not change:
            return Attributed(findings)
        second_faults = self._second_faults
        if any(ALL_RULES[rule].rules_out_health for rule in alerts.rules):
            second_faults.dismiss(surge)  # That fault is what the detector now sees.
        findings = [second_faults.step(f, surge) if f.rule == "change" else f for f in findings]
        if second_faults.is_overdue(time) and (another := second_faults.new_fault(change, None)):
            findings = [*_without_change(findings), another]
            return Attributed(findings, another_change=another)
        return Attributed(findings)

    def _diagnosed_findings(self, change: Alert | None, found: list[Finding]) -> list[Finding]:
        """Findings for each standing gap that nothing else names, and a change's second cause."""
        named = {change.cause, *change.rivals} if change else set()
        checked = {(ALL_RULES[finding.rule].cause, finding.where) for finding in found}
        findings = [
            self._finding(Kind.STANDING, gap)
            for gap in self.state.standing_gaps
            if named.isdisjoint((gap.cause, *gap.rivals)) and (gap.cause, gap.where) not in checked
        ]
        second = self.state.second_cause
        if change and second and second[0] == change.id:
            findings.append(self._finding(Kind.CHANGE, second[1]))
        return findings

    def _finding(self, kind: Kind, diagnosis: Diagnosis) -> Finding:
        size, text = diagnosis.estimate, _describe(diagnosis)
        trained = self._trained_range(diagnosis.cause, diagnosis.where)
        is_expected = diagnosis.is_known
        if trained and size is not None and not trained[0] <= size <= trained[1]:
            is_expected = False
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
            expected=is_expected,
        )


def _without_change(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.rule != "change"]


def _explains(now: float, finding: Finding, change: Alert | None, other: Alert | None) -> bool:
    """Whether a change and another check's finding are taken for one fault.

    ``change`` and ``other`` are the alerts that the two already have open. ``now`` is in s.
    """
    rule = ALL_RULES[finding.rule]
    if not rule.explains_change or finding.expected:
        return False  # An expected gap leaves the robot healthy, so it may hide nothing.
    if change and (other or rule.scope is Scope.FALL):
        # Each is a fault of its own. A fall is the outcome of a change, not its cause.
        return False
    if change:  # The finding takes over the alert, unless that is old and has a cause.
        age = now - change.start
        may_be_late = not rule.rules_out_health or age < GROSS_FAULT_TIME
        return age < COINCIDENCE_TIME or (change.cause == "unknown" and may_be_late)
    if other:  # The change is that fault's effect if it follows soon, or if the data are bad.
        is_unsound = other.kind is Kind.DATA or rule.rules_out_health
        return now - other.start < COINCIDENCE_TIME or is_unsound or rule.explains_later_changes
    return True


def _may_be_onset_of(now: float, finding: Finding, change: Alert | None) -> bool:
    """A scale that starts is a leap too, so a leap waits for the change's first diagnosis."""
    if not change or finding.rule != "encoder_leap":
        return False
    is_waiting = change.cause == "unknown" and now - change.start < COINCIDENCE_TIME / 2
    return is_waiting or change.cause == "sensor_scale"


def _still_fits(change: Alert, diagnoses: Sequence[Diagnosis], *, has_surged: bool) -> bool:
    """Whether a diagnosis that does not name the alert's cause fails to rule it out.

    After a large surge it must be of the same place, as when a weak knee makes the robot stumble.
    """
    if not diagnoses or (has_surged and diagnoses[0].where != change.where):
        return False
    return diagnoses[0].cause != change.cause and change.cause in diagnoses[0].possible


def _undecided_finding(change: Alert, candidates: tuple[str, ...]) -> Finding:
    text = f"{change.where} departs from its healthy self"
    if change.estimate is not None:
        text += f", as if by {change.estimate:+.2g} {change.unit}"
    text += f". {_doubt('Possible causes', candidates)}"
    return Finding("change", change.where, text, change.estimate, change.unit, rivals=candidates)


def _doubt(opening: str, causes: tuple[str, ...]) -> str:
    """A sentence that lists ``causes``, with the one motion that would test the first of them."""
    names = ", ".join(cause_title(cause).lower() for cause in causes)
    return f"{opening}: {names}; {CAUSES[causes[0]].told_apart_by} would tell"


def _describe(diagnosis: Diagnosis) -> str:
    cause = CAUSES[diagnosis.cause]
    variant = diagnosis.key.removeprefix(f"{diagnosis.cause} {diagnosis.where}").strip()
    text = cause.texts_by_variant.get(variant, cause.text).format(
        where=diagnosis.where,
        size=diagnosis.estimate,
        inverse=1 / (diagnosis.estimate or 1),
        milli=1e3 * (diagnosis.estimate or 0),
        unit=diagnosis.unit or "times the model's",
    )
    if diagnosis.rivals:
        text += f". {_doubt('Also possible', diagnosis.rivals)}"
    return text
