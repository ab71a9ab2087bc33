"""The life of alerts: raised, updated, acknowledged, cleared. Nothing else changes an alert."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

from gap_monitor.alerts.alert import Alert, Kind, Level
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.rules import ALL_RULES, diagnosed_rule
from gap_monitor.alerts.scope import SINGLE_ALERT_SCOPES, Scope
from gap_monitor.signals.requests import OpenAlert
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.state import ComponentState

#: ns. An open alert is updated at most this often, so that an operator can read it.
UPDATE_PERIOD = SECOND // 2
#: An open alert is republished when its estimate moves by more than this share of the estimate's
#: interval, or of the previous estimate if there is no interval.
NOTABLE_SHARE = 0.25
#: How many cleared alerts are kept besides the newest, because their diagnosis may still arrive.
CLEARED_KEPT = 20


def alert_key(finding: Finding) -> str:
    """The key that groups findings into alerts: findings with equal keys share one alert."""
    scope = ALL_RULES[finding.rule].scope
    return scope.value if scope in SINGLE_ALERT_SCOPES else f"{finding.rule} {finding.where}"


class OpenAlerts(Protocol):
    """A read-only view of the alert manager, for the stages that must not change an alert."""

    @property
    def open(self) -> list[Alert]: ...

    @property
    def change(self) -> Alert | None: ...

    def of_finding(self, finding: Finding) -> Alert | None: ...


@dataclass
class TrackedFinding:
    """A finding that waits out its rule's onset, or has an open alert. Times are in ns."""

    rule: str
    first_seen: int
    last_seen: int
    alert: Alert | None = None
    updated_at: int = 0
    is_diagnosed: bool = False  # The diagnosis wrote the message, so findings no longer update it.

    @property
    def scope(self) -> Scope:
        return ALL_RULES[self.rule].scope


@dataclass
class AlertManagerState(ComponentState):
    tracked: dict[str, TrackedFinding] = field(default_factory=dict)  # By ``alert_key``.
    cleared: list[Alert] = field(default_factory=list)
    last_id: int = 0


class AlertManager:
    """Raises, updates and clears alerts by applying each rule's onset and release to findings.

    Every method that changes alerts returns the changed alerts, for publishing. So subscribers and
    replays always know what the manager knows. Times are ns since the first state sample.
    """

    def __init__(self) -> None:
        self.state = AlertManagerState()

    @property
    def open(self) -> list[Alert]:
        return [tracked.alert for tracked in self.state.tracked.values() if tracked.alert]

    @property
    def change(self) -> Alert | None:
        """The open alert of the change detector."""
        return self._of_key(Scope.CHANGE.value)

    def of_finding(self, finding: Finding) -> Alert | None:
        """The open alert that this finding belongs to."""
        return self._of_key(alert_key(finding))

    def of_scopes(self, scopes: Collection[Scope]) -> list[Alert]:
        tracked = self.state.tracked.values()
        return [entry.alert for entry in tracked if entry.alert and entry.scope in scopes]

    def has_open(self, *rules: str) -> bool:
        return any(entry.alert and entry.rule in rules for entry in self.state.tracked.values())

    def _of_key(self, key: str) -> Alert | None:
        tracked = self.state.tracked.get(key)
        return tracked.alert if tracked else None

    def update(
        self,
        time: int,
        findings: Iterable[Finding],
        judged: Collection[Scope],
        untested: Collection[tuple[str, str]] = (),
    ) -> list[Alert]:
        """Update the alerts from one tick's findings and coverage (see ``checks.base.Coverage``).

        If several findings have the same ``alert_key``, only the first is used.
        """
        by_key: dict[str, Finding] = {}
        for finding in findings:
            by_key.setdefault(alert_key(finding), finding)
        changed = [self._raise_or_update(time, key, finding) for key, finding in by_key.items()]
        absent = [key for key in self.state.tracked if key not in by_key]
        changed += [self._release(time, key, judged, untested) for key in absent]
        return [alert for alert in changed if alert]

    def _raise_or_update(self, time: int, key: str, finding: Finding) -> Alert | None:
        tracked = self.state.tracked.get(key)
        if tracked is None:
            tracked = self.state.tracked[key] = TrackedFinding(finding.rule, time, time)
        tracked.last_seen = time
        if tracked.alert is None:
            if time - tracked.first_seen < nanoseconds(ALL_RULES[finding.rule].onset):
                return None
            self.state.last_id += 1
            tracked.alert = _new_alert(finding, self.state.last_id, time / SECOND)
        else:
            may_update = not tracked.is_diagnosed and time - tracked.updated_at >= UPDATE_PERIOD
            if not (may_update and _is_news(finding, tracked.alert)):
                return None
            tracked.alert = _updated(tracked.alert, finding)
        tracked.updated_at, tracked.rule = time, finding.rule
        return tracked.alert

    def _release(
        self, time: int, key: str, judged: Collection[Scope], untested: Collection[tuple[str, str]]
    ) -> Alert | None:
        """Handle a tracked finding that is absent on this tick. Returns its alert if it clears."""
        state, tracked = self.state, self.state.tracked[key]
        if tracked.alert is None:
            del state.tracked[key]
        elif tracked.scope not in judged or (tracked.rule, tracked.alert.where) in untested:
            tracked.last_seen = time  # No check has tested it again, so restart the release time.
        elif time - tracked.last_seen >= nanoseconds(ALL_RULES[tracked.rule].release):
            del state.tracked[key]
            cleared = replace(tracked.alert, end=time / SECOND)
            state.cleared = [*state.cleared[-CLEARED_KEPT:], cleared]
            return cleared
        return None

    def set_diagnosis(self, alert_id: int, finding: Finding) -> list[Alert]:
        """Name the cause of an alert, which may have cleared while the diagnosis ran."""
        for tracked in self.state.tracked.values():
            if tracked.alert and tracked.alert.id == alert_id and _is_news(finding, tracked.alert):
                tracked.alert, tracked.is_diagnosed = _updated(tracked.alert, finding), True
                return [tracked.alert]
        for i, cleared in enumerate(self.state.cleared):
            if cleared.id == alert_id and _is_news(finding, cleared):
                self.state.cleared[i] = replace(_updated(cleared, finding), end=cleared.end)
                return [self.state.cleared[i]]
        return []

    def reassign_change(self, finding: Finding) -> list[Alert]:
        """Hand the open change alert over to another check's finding that explains the change."""
        tracked = self.state.tracked.pop(Scope.CHANGE.value)
        assert tracked.alert is not None
        alert = _updated(tracked.alert, finding)
        self.state.tracked[alert_key(finding)] = replace(
            tracked, alert=alert, rule=finding.rule, is_diagnosed=False
        )
        return [alert]

    def acknowledge(self, alert_id: int) -> list[Alert]:
        """Mark an open alert as seen by the operator, or all of them for id 0."""
        changed = []
        for tracked in self.state.tracked.values():
            alert = tracked.alert
            if alert and alert_id in (0, alert.id) and not alert.acknowledged:
                tracked.alert = replace(alert, acknowledged=True)
                changed.append(tracked.alert)
        return changed

    def to_restore(self) -> tuple[OpenAlert, ...]:
        """The open alerts, as ``restore`` takes them after a restart."""
        return tuple(
            OpenAlert(
                id=alert.id,
                rule=tracked.rule,
                cause=alert.cause,
                where=alert.where,
                message=alert.message,
                estimate=alert.estimate,
                unit=alert.unit,
                expected=alert.level is Level.INFO,
                acknowledged=alert.acknowledged,
            )
            for tracked in self.state.tracked.values()
            if (alert := tracked.alert)
        )

    def restore(self, time: int, alerts: Iterable[OpenAlert]) -> list[Alert]:
        """Reopen an earlier run's alerts under their ids, so that subscribers see them end."""
        restored = []
        for stored in alerts:
            if stored.rule not in ALL_RULES:
                continue
            finding = Finding(
                stored.rule,
                stored.where,
                "",
                stored.estimate,
                stored.unit,
                expected=stored.expected,
            )
            key, named = alert_key(finding), diagnosed_rule(Kind.CHANGE, stored.cause)
            is_diagnosed = ALL_RULES[stored.rule].scope is Scope.CHANGE and named in ALL_RULES
            shown = finding._replace(rule=named) if is_diagnosed else finding
            alert = replace(
                _new_alert(shown, stored.id, time / SECOND),
                message=stored.message,
                acknowledged=stored.acknowledged,
            )
            self.state.tracked[key] = TrackedFinding(
                stored.rule, time, time, alert, time, is_diagnosed
            )
            self.state.last_id = max(self.state.last_id, stored.id)
            restored.append(alert)
        return restored

    def withdraw(self, time: int, scope: Scope) -> list[Alert]:
        """Clear a scope's alerts at once, with no release time."""
        keys = [key for key, tracked in self.state.tracked.items() if tracked.scope is scope]
        alerts = [self.state.tracked.pop(key).alert for key in keys]
        return [replace(alert, end=time / SECOND) for alert in alerts if alert]


def _is_news(finding: Finding, alert: Alert) -> bool:
    """Whether the finding differs enough from its alert for the alert to be republished."""
    named = ALL_RULES[finding.rule].cause, finding.where, finding.rivals
    if named != (alert.cause, alert.where, alert.rivals):
        return True
    if finding.expected != (alert.level is Level.INFO):
        return True
    if alert.estimate is None or finding.estimate is None:
        return False
    moved = abs(finding.estimate - alert.estimate)
    if finding.low is not None and finding.high is not None:
        return moved > NOTABLE_SHARE * (finding.high - finding.low)
    return moved > NOTABLE_SHARE * abs(alert.estimate)


def _updated(alert: Alert, finding: Finding) -> Alert:
    """The alert with its id and start kept, and its content replaced by the finding's.

    An acknowledgement is kept if the cause is the same, or if both are of kind ``change``, as when
    a change gets its diagnosis. It is dropped if an ``info`` alert has come to need attention.
    """
    rule = ALL_RULES[finding.rule]
    is_same_fault = alert.cause == rule.cause or alert.kind == rule.kind == Kind.CHANGE
    has_escalated = alert.level is Level.INFO and not finding.expected
    acknowledged = alert.acknowledged and is_same_fault and not has_escalated
    return replace(_new_alert(finding, alert.id, alert.start), acknowledged=acknowledged)


def _new_alert(finding: Finding, alert_id: int, start: float) -> Alert:
    rule = ALL_RULES[finding.rule]
    return Alert(
        id=alert_id,
        start=start,
        end=None,
        kind=rule.kind,
        level=Level.INFO if finding.expected else rule.level,
        label=rule.label,
        cause=rule.cause,
        rivals=finding.rivals,
        where=finding.where,
        estimate=_plain(finding.estimate),
        low=_plain(finding.low),
        high=_plain(finding.high),
        unit=finding.unit,
        explained=_plain(finding.explained),
        message=f"{finding.text}. {rule.remedy}",
        acknowledged=False,
    )


def _plain(number: float | None) -> float | None:
    """A Python float: findings may hold NumPy scalars and integers, which ROS messages refuse."""
    return None if number is None else float(number)
