"""The level of a finding's alert: its rule's, unless the config sets another for its cause."""

from collections.abc import Mapping
from types import MappingProxyType

from gap_monitor.alerts.alert import Alert, Kind, Level
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.rules import ALL_RULES, CAUSE_LABELS
from gap_monitor.utils.errors import InputError, unknown


class Levels:
    """Raises ``InputError`` on a cause that is unknown, or that may not be ``info``."""

    def __init__(self, by_cause: Mapping[str, str] = MappingProxyType({})) -> None:
        self._by_cause = {cause: Level(level) for cause, level in by_cause.items()}
        blinding = {
            r.cause for r in ALL_RULES.values() if r.kind is Kind.DATA or r.rules_out_health
        }
        for cause, level in self._by_cause.items():
            if cause not in CAUSE_LABELS:
                raise InputError(f"levels: {unknown('cause', cause, CAUSE_LABELS)}")
            if level is Level.INFO and cause in blinding:
                raise InputError(
                    f"levels: {cause} cannot be info, or a monitor that cannot judge the robot "
                    "would seem to find it healthy"
                )

    def of(self, finding: Finding) -> Level:
        """A rival may as well be the cause, so a graver level that is set for it counts."""
        if finding.expected:
            return Level.INFO
        rule, by_cause = ALL_RULES[finding.rule], self._by_cause
        levels = [by_cause.get(rule.cause, rule.level)]
        if levels[0] is Level.INFO and any(rival not in by_cause for rival in finding.rivals):
            levels.append(rule.level)
        levels += [by_cause[rival] for rival in finding.rivals if rival in by_cause]
        return max(levels, key=lambda level: level.severity)

    def is_expected(self, alert: Alert) -> bool:
        """Whether the alert is ``info`` whatever level the config may set for its cause."""
        return alert.level is Level.INFO and self._by_cause.get(alert.cause) is not Level.INFO
