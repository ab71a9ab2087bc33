"""The life of alerts: raised, updated, acknowledged, cleared. Nothing else changes an alert."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.alerts.content import has_grown, is_news, names_same_fault, new_alert, rewritten
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.levels import Levels
from gap_monitor.alerts.rules import ALL_RULES, diagnosed_rule
from gap_monitor.alerts.scope import SINGLE_ALERT_SCOPES, Scope
from gap_monitor.signals.requests import OpenAlert
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.state import ComponentState

#: ns. An open alert is updated at most this often, so that an operator can read it.
UPDATE_PERIOD = SECOND // 2
#: How many cleared alerts are kept besides the newest, because their diagnosis may still arrive.
CLEARED_KEPT = 20


def alert_key(finding: Finding) -> str:
    """The key that groups findings into alerts: findings with equal keys share one alert."""
    scope = ALL_RULES[finding.rule].scope
    if scope is Scope.BEHAVIOR:  # One alert for people, and one for vehicles.
        return f"{scope.value} {finding.where}"
    return scope.value if scope in SINGLE_ALERT_SCOPES else f"{finding.rule} {finding.where}"


class OpenAlerts(Protocol):
    """A read-only view of the alert manager, for the stages that must not change an alert."""

    @property
    def open(self) -> list[Alert]: ...

    @property
    def change(self) -> Alert | None: ...

    @property
    def earlier_changes(self) -> list[Alert]: ...

    @property
    def rules(self) -> list[str]: ...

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
    acknowledged_size: float | None = None  # The alert's estimate when it was acknowledged.
    #: Its key before a new fault took that over. It lasts while that key's finding does.
    follows: str = ""
    is_restored: bool = False  # From an earlier run, and no check has found it since.

    @property
    def scope(self) -> Scope:
        return ALL_RULES[self.rule].scope

    def note_update(self, time: int, finding: Finding) -> None:
        self.updated_at = time
        if self.scope is Scope.CHANGE:
            self.is_diagnosed = finding.rule != self.rule or bool(finding.rivals)
        else:
            self.rule = finding.rule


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

    def __init__(self, levels: Levels | None = None) -> None:
        self._levels = levels or Levels()
        self._level_of = self._levels.of
        self.state = AlertManagerState()

    @property
    def open(self) -> list[Alert]:
        return [tracked.alert for tracked in self.state.tracked.values() if tracked.alert]

    @property
    def change(self) -> Alert | None:
        """The open alert of the change detector."""
        return self._of_key(Scope.CHANGE.value)

    @property
    def earlier_changes(self) -> list[Alert]:
        """The change detector's other open alerts, of faults from before that of ``change``."""
        return [alert for alert in self.of_scopes([Scope.CHANGE]) if alert is not self.change]

    @property
    def rules(self) -> list[str]:
        """The rules of the open alerts that need attention."""
        tracked = self.state.tracked.values()
        return [entry.rule for entry in tracked if entry.alert and entry.alert.needs_attention]

    @property
    def ruling_out_health(self) -> list[Alert]:
        """The open alerts that no healthy robot can have; see ``Rule.rules_out_health``."""
        tracked = self.state.tracked.values()
        return [t.alert for t in tracked if t.alert and ALL_RULES[t.rule].rules_out_health]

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
        absent = [
            key for key, entry in self.state.tracked.items() if (entry.follows or key) not in by_key
        ]
        changed += [self._release(time, key, judged, untested) for key in absent]
        return [alert for alert in changed if alert]

    def _raise_or_update(self, time: int, key: str, finding: Finding) -> Alert | None:
        tracked = self.state.tracked.get(key)
        if tracked is None:
            tracked = self.state.tracked[key] = TrackedFinding(finding.rule, time, time)
        tracked.last_seen, tracked.is_restored = time, False
        if tracked.alert is None:
            if time - tracked.first_seen < nanoseconds(ALL_RULES[finding.rule].onset):
                return None
            return self._raise(time, tracked, finding)
        may_update = not tracked.is_diagnosed and time - tracked.updated_at >= UPDATE_PERIOD
        if not (may_update and is_news(finding, self._level_of(finding), tracked.alert)):
            return None
        return self._revise(time, key, finding)

    def _raise(self, time: int, tracked: TrackedFinding, finding: Finding) -> Alert:
        self.state.last_id += 1
        tracked.alert = new_alert(
            finding, self._level_of(finding), self.state.last_id, time / SECOND
        )
        tracked.note_update(time, finding)
        return tracked.alert

    def _revise(self, time: int, key: str, finding: Finding) -> Alert:
        """Put the finding into the open alert, unless it is a fault that was not acknowledged."""
        tracked = self.state.tracked[key]
        alert = tracked.alert
        assert alert is not None
        is_first_name = alert.cause == "unknown" != ALL_RULES[finding.rule].cause
        if alert.acknowledged and not (is_first_name or names_same_fault(finding, alert)):
            return self._raise_beside(time, key, finding)
        if (finding.unit, ALL_RULES[finding.rule].cause) != (alert.unit, alert.cause):
            tracked.acknowledged_size = finding.estimate
        level = self._level_of(finding)
        has_escalated = level.severity > alert.level.severity
        is_larger = not finding.expected and has_grown(finding, tracked.acknowledged_size)
        acknowledged = alert.acknowledged and not (has_escalated or is_larger)
        tracked.alert = replace(rewritten(alert, finding, level), acknowledged=acknowledged)
        tracked.note_update(time, finding)
        return tracked.alert

    def _raise_beside(self, time: int, key: str, finding: Finding) -> Alert:
        """Raise a new alert under ``key``. The one that was there stays open beside it."""
        rule = self._set_aside(key).rule
        self.state.tracked[key] = TrackedFinding(rule, time, time)
        return self._raise(time, self.state.tracked[key], finding)

    def _set_aside(self, key: str) -> TrackedFinding:
        earlier = self.state.tracked.pop(key)
        assert earlier.alert is not None
        self.state.tracked[f"{key} #{earlier.alert.id}"] = replace(earlier, follows=key)
        return earlier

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

    def raise_another_change(self, time: int, finding: Finding) -> list[Alert]:
        """Report a second fault of the change detector, beside its open alert."""
        return [self._raise_beside(time, Scope.CHANGE.value, finding)]

    def set_diagnosis(self, time: int, alert_id: int, finding: Finding) -> list[Alert]:
        """Name the cause of a change, whose alert may have cleared while the diagnosis ran."""
        change = self.change
        if change and change.id == alert_id and is_news(finding, self._level_of(finding), change):
            return [self._revise(time, Scope.CHANGE.value, finding)]
        for i, cleared in enumerate(self.state.cleared):
            if cleared.id == alert_id and is_news(finding, self._level_of(finding), cleared):
                self.state.cleared[i] = replace(
                    rewritten(cleared, finding, self._level_of(finding)),
                    end=cleared.end,
                    acknowledged=cleared.acknowledged,
                )
                return [self.state.cleared[i]]
        return []

    def reassign_change(self, finding: Finding) -> list[Alert]:
        """Hand the open change alert over to another check's finding that explains the change."""
        key, all_tracked = alert_key(finding), self.state.tracked
        tracked = all_tracked.pop(Scope.CHANGE.value)
        assert tracked.alert is not None
        alert = rewritten(tracked.alert, finding, self._level_of(finding))
        all_tracked[key] = replace(tracked, alert=alert, rule=finding.rule, is_diagnosed=False)
        for earlier in all_tracked.values():
            if earlier.follows == Scope.CHANGE.value:
                earlier.follows = key
        return [alert]

    def acknowledge(self, alert_id: int) -> list[Alert]:
        """Mark an open alert as seen by the operator, or all of them for id 0."""
        changed = []
        for tracked in self.state.tracked.values():
            alert = tracked.alert
            if alert and alert_id in (0, alert.id) and not alert.acknowledged:
                tracked.alert = replace(alert, acknowledged=True)
                tracked.acknowledged_size = alert.estimate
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
                expected=self._levels.is_expected(alert),
                acknowledged=alert.acknowledged,
                rivals=alert.rivals,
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
                rivals=stored.rivals,
                expected=stored.expected,
            )
            key, named = alert_key(finding), diagnosed_rule(Kind.CHANGE, stored.cause)
            is_diagnosed = ALL_RULES[stored.rule].scope is Scope.CHANGE and named in ALL_RULES
            shown = finding._replace(rule=named) if is_diagnosed else finding
            alert = replace(
                new_alert(shown, self._level_of(shown), stored.id, time / SECOND),
                message=stored.message,
                acknowledged=stored.acknowledged,
            )
            if self._of_key(key):
                self._set_aside(key)
            self.state.tracked[key] = TrackedFinding(
                stored.rule,
                first_seen=time,
                last_seen=time,
                alert=alert,
                is_diagnosed=is_diagnosed,
                acknowledged_size=stored.estimate,
                is_restored=True,
            )
            self.state.last_id = max(self.state.last_id, stored.id)
            restored.append(alert)
        return restored

    def withdraw(self, time: int, *scopes: Scope) -> list[Alert]:
        """Clear the scopes' alerts at once, and those of earlier runs that are unconfirmed."""
        entries = self.state.tracked.items()
        keys = [key for key, tracked in entries if tracked.scope in scopes or tracked.is_restored]
        alerts = [self.state.tracked.pop(key).alert for key in keys]
        return [replace(alert, end=time / SECOND) for alert in alerts if alert]
