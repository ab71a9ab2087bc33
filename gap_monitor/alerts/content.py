"""Writing a finding into an alert, and comparing a new finding with the alert that is there."""

from gap_monitor.alerts.alert import Alert, Level
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.rules import ALL_RULES

#: An open alert is republished when its estimate moves by more than this share of the estimate's
#: interval, or of the previous estimate if there is no interval.
NOTABLE_SHARE = 0.25
#: An acknowledgement lapses once the fault has grown by this factor. The estimate of one fault
#: scatters by less.
ACKNOWLEDGED_GROWTH = 1.5


def is_news(finding: Finding, level: Level, alert: Alert) -> bool:
    """Whether the finding differs enough from its alert for the alert to be republished."""
    named = ALL_RULES[finding.rule].cause, finding.where, finding.rivals
    if named != (alert.cause, alert.where, alert.rivals):
        return True
    if level is not alert.level:
        return True
    if alert.estimate is None or finding.estimate is None:
        return False
    moved = abs(finding.estimate - alert.estimate)
    if finding.low is not None and finding.high is not None:
        return moved > NOTABLE_SHARE * (finding.high - finding.low)
    return moved > NOTABLE_SHARE * abs(alert.estimate)


def names_same_fault(finding: Finding, alert: Alert) -> bool:
    """Whether both name one cause at one place, or causes that cannot be told apart."""
    cause = ALL_RULES[finding.rule].cause
    if cause == alert.cause:
        return finding.where == alert.where
    return cause in alert.rivals or alert.cause in finding.rivals


def has_grown(finding: Finding, acknowledged_size: float | None) -> bool:
    if finding.estimate is None or acknowledged_size is None or finding.unit == "Hz":
        return False  # A rate is a standing gap, whose size ``Acceptance`` judges.
    no_gap = 0.0 if finding.unit else 1.0  # A size with no unit is a ratio.
    return abs(finding.estimate - no_gap) > ACKNOWLEDGED_GROWTH * abs(acknowledged_size - no_gap)


def rewritten(alert: Alert, finding: Finding, level: Level) -> Alert:
    """An unacknowledged alert with the id and start of ``alert``, and the finding's content."""
    return new_alert(finding, level, alert.id, alert.start)


def new_alert(finding: Finding, level: Level, alert_id: int, start: float) -> Alert:
    rule = ALL_RULES[finding.rule]
    return Alert(
        id=alert_id,
        start=start,
        end=None,
        kind=rule.kind,
        level=level,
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
