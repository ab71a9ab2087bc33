"""Every rule, by the name that findings use. Each module has the rules of one kind of check."""

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.alerts.causes import CAUSES
from gap_monitor.alerts.rules import (
    agents,
    dynamics,
    forces,
    monitor,
    perception,
    policy,
    streams,
    vitals,
)
from gap_monitor.alerts.rules.rule import Rule
from gap_monitor.alerts.scope import Scope

CHECK_RULES = (
    vitals.RULES
    | dynamics.RULES
    | streams.RULES
    | forces.RULES
    | policy.RULES
    | perception.RULES
    | agents.RULES
    | monitor.RULES
)


def diagnosed_rule(kind: Kind, cause: str) -> str:
    """The name of the rule for a cause that the diagnosis has found."""
    return f"{kind}:{cause}"


ALL_RULES = CHECK_RULES | {
    diagnosed_rule(kind, name): Rule(
        scope=Scope.DIAGNOSIS,
        kind=kind,
        level=Level.WARN,
        cause=name,
        label=cause.label,
        meaning=cause.text,
        remedy=cause.remedy,
    )
    for kind in (Kind.CHANGE, Kind.STANDING)
    for name, cause in CAUSES.items()
}

#: Every cause that an alert can name, and its label.
CAUSE_LABELS = {rule.cause: rule.label for rule in ALL_RULES.values()}
