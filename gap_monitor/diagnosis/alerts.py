"""The life of alerts: raised, reworded, cleared."""

from collections.abc import Collection, Iterable
from typing import Any, TypedDict

from gap_monitor.core.snapshot import Stateful
from gap_monitor.diagnosis.rules import ALL_RULES, SINGLE_ALERT_CHECKS
from gap_monitor.streams.frame import SECOND, Finding, nanoseconds

#: An open alert is reworded at most this often.
REWORD_PERIOD = SECOND // 2
#: An estimate that moves by less than this share is not worth a new message.
NOTABLE_SHARE = 0.25
KEPT = 20


class Alert(TypedDict):
    """The fields of ``GapAlert`` and of the JSON. Times are s from the first state sample."""

    id: int
    start: float
    end: float | None
    kind: str
    level: str
    label: str
    cause: str
    rivals: list[str]
    where: str
    estimate: float | None
    low: float | None
    high: float | None
    unit: str
    explained: float | None
    message: str
    acknowledged: bool


class AlertBook(Stateful):
    """An alert changes only when an event says so, so subscribers and replays agree."""

    MEMORY = ("_entries", "_closed", "_raised")

    def __init__(self) -> None:
        self._entries: dict[str, dict[str, Any]] = {}
        self._closed: list[Alert] = []  # The last few, whose diagnosis may yet come.
        self._raised = 0

    @property
    def open(self) -> list[Alert]:
        return [entry["alert"] for entry in self._entries.values() if entry["alert"]]

    def of_checks(self, *checks: str) -> list[Alert]:
        entries = (
            entry for entry in self._entries.values() if ALL_RULES[entry["rule"]].check in checks
        )
        return [entry["alert"] for entry in entries if entry["alert"]]

    def has(self, rule: str) -> bool:
        return any(entry["rule"] == rule and entry["alert"] for entry in self._entries.values())

    def of_key(self, key: str) -> Alert | None:
        """The open alert of a check that has only one."""
        alert: Alert | None = self._entries.get(key, {}).get("alert")
        return alert

    def amend(self, number: int, finding: Finding) -> list[Alert]:
        """Give an alert its diagnosis, which later findings leave alone. Returns any change."""
        for entry in self._entries.values():
            if (old := entry["alert"]) and old["id"] == number and _differs(old, finding):
                entry.update(alert=_reword(finding, old), diagnosed=True)
                return [entry["alert"]]
        for i, old in enumerate(self._closed):
            if old["id"] == number and _differs(old, finding):
                self._closed[i] = _reword(finding, old)
                self._closed[i]["end"] = old["end"]
                return [self._closed[i]]
        return []

    def acknowledge(self, number: int) -> list[Alert]:
        """Mark an open alert as seen, or all of them for 0. Returns those that it changed."""
        changed = []
        for entry in self._entries.values():
            if (old := entry["alert"]) and number in (0, old["id"]) and not old["acknowledged"]:
                entry["alert"] = old | {"acknowledged": True}
                changed.append(entry["alert"])
        return changed

    def withdraw(self, time: int, checks: Collection[str]) -> list[Alert]:
        """Clear the alerts of these checks at once."""
        keys = [k for k, entry in self._entries.items() if ALL_RULES[entry["rule"]].check in checks]
        alerts = [self._entries.pop(key)["alert"] for key in keys]
        return [alert | {"end": time / SECOND} for alert in alerts if alert]

    def hand_over(self, key: str, finding: Finding) -> list[Alert]:
        """Let an open alert become that of a finding which explains it."""
        entry = self._entries.pop(key)
        alert = _reword(finding, entry["alert"])
        self._entries[key_of(finding)] = entry | {
            "alert": alert,
            "rule": finding.rule,
            "diagnosed": False,
        }
        return [alert]

    def update(
        self, time: int, findings: Iterable[Finding], checks: Collection[str]
    ) -> list[Alert]:
        """Take what the ``checks`` that ran found. Returns each alert that changed."""
        events: list[Alert] = []
        found: dict[str, Finding] = {}
        for finding in findings:
            found.setdefault(key_of(finding), finding)
        for key, finding in found.items():
            entry = self._entries.setdefault(
                key, {"since": time, "alert": None, "rule": finding.rule}
            )
            entry["seen"] = time
            old: Alert | None = entry["alert"]
            if old is None and time - entry["since"] >= nanoseconds(ALL_RULES[finding.rule].onset):
                self._raised += 1
                new = _word(finding, self._raised, time / SECOND)
            elif entry.get("diagnosed"):
                continue
            elif old and time - entry["worded"] >= REWORD_PERIOD and _differs(old, finding):
                new = _reword(finding, old)
            else:
                continue
            entry.update(alert=new, worded=time, rule=finding.rule)
            events.append(new)
        for key in [key for key in self._entries if key not in found]:
            entry = self._entries[key]
            rule = ALL_RULES[entry["rule"]]
            if entry["alert"] is None:
                del self._entries[key]
            elif rule.check not in checks:
                entry["seen"] = time
            elif time - entry["seen"] >= nanoseconds(rule.release):
                cleared: Alert = self._entries.pop(key)["alert"].copy()
                cleared["end"] = time / SECOND
                self._closed = [*self._closed[-KEPT:], cleared]
                events.append(cleared)
        return events


def key_of(finding: Finding) -> str:
    """Findings with the same key are one alert."""
    check = ALL_RULES[finding.rule].check
    return check if check in SINGLE_ALERT_CHECKS else f"{finding.rule} {finding.where}"


def _differs(alert: Alert, finding: Finding) -> bool:
    named = (ALL_RULES[finding.rule].cause, finding.where, list(finding.rivals))
    if named != (alert["cause"], alert["where"], alert["rivals"]):
        return True
    if finding.expected != (alert["level"] == "info"):
        return True
    old, new = alert["estimate"], finding.estimate
    if old is None or new is None:
        return False
    if finding.low is not None and finding.high is not None:
        return abs(new - old) > (finding.high - finding.low) / 4
    return abs(new - old) > NOTABLE_SHARE * abs(old)


def _reword(finding: Finding, old: Alert) -> Alert:
    return _word(finding, old["id"], old["start"], old)


def _word(finding: Finding, number: int, start: float, old: Alert | None = None) -> Alert:
    rule = ALL_RULES[finding.rule]
    seen = False
    if old and old["acknowledged"] and (finding.expected or old["level"] != "info"):
        seen = old["cause"] == rule.cause or old["kind"] == rule.kind == "change"
    return Alert(
        id=number,
        start=start,
        end=None,
        kind=rule.kind,
        level="info" if finding.expected else rule.level,
        label=rule.label,
        cause=rule.cause,
        rivals=list(finding.rivals),
        where=finding.where,
        estimate=None if finding.estimate is None else float(finding.estimate),
        low=finding.low,
        high=finding.high,
        unit=finding.unit,
        explained=finding.explained,
        message=f"{finding.text}. {rule.remedy}",
        acknowledged=seen,
    )
