"""The rules for the change detector."""

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.alerts.causes import Label
from gap_monitor.alerts.rules.rule import (
    Rule,
)
from gap_monitor.alerts.scope import Scope

RULES = {
    # The detector holds this finding until the change has passed; see checks.dynamics.alarm.
    "change": Rule(
        scope=Scope.CHANGE,
        kind=Kind.CHANGE,
        level=Level.WARN,
        cause="unknown",
        label=Label.OTHER,
        meaning="The step twin's residual left what this unit showed when healthy.",
        remedy="Look for a load, contact or a failing drive there.",
    ),
}
