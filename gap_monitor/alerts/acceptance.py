"""Marking standing gaps as expected: those within the training range, and accepted ones."""

from collections.abc import Iterable
from dataclasses import dataclass

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.rules import ALL_RULES, CAUSE_LABELS
from gap_monitor.config.schema import Config
from gap_monitor.signals.requests import AcceptedGap
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.state import ComponentState

#: An acceptance lapses once the gap has grown by this factor, which leaves room for the scatter
#: of its estimate.
MAX_GROWTH = 1.25


@dataclass
class AcceptanceState(ComponentState):
    accepted: tuple[AcceptedGap, ...] = ()  # Accepted by the operator, besides the config's.


class Acceptance:
    """Marks findings as expected, which makes their alerts ``info``.

    Raises ``InputError`` if the config's ``training`` or ``accepted`` names no known cause.
    """

    def __init__(self, config: Config) -> None:
        named = [("training", key.rpartition("/")[2]) for key in config.training]
        named += [("accepted", gap.cause) for gap in config.accepted]
        for section, cause in named:
            if cause not in CAUSE_LABELS:
                raise InputError(f"{section}: {unknown('cause', cause, CAUSE_LABELS)}")
        self._config = config
        self._configured = tuple(
            AcceptedGap(gap.cause, gap.where, gap.estimate) for gap in config.accepted
        )
        self.state = AcceptanceState()

    def accept(self, gaps: Iterable[AcceptedGap]) -> None:
        """Accept these gaps. Each replaces an earlier acceptance with the same cause and place."""
        by_place = {(gap.cause, gap.where): gap for gap in (*self.state.accepted, *gaps)}
        self.state.accepted = tuple(by_place.values())

    def mark_expected(self, findings: list[Finding]) -> list[Finding]:
        return [
            finding._replace(expected=True) if self._is_expected(finding) else finding
            for finding in findings
        ]

    def _is_expected(self, finding: Finding) -> bool:
        rule, size = ALL_RULES[finding.rule], finding.estimate
        if rule.kind is not Kind.STANDING or rule.rules_out_health:
            return False
        # The estimate of a robot with no gap: 1 for a ratio, and the declared rate for a rate.
        no_gap = {"": 1.0, "Hz": self._config.rate}.get(finding.unit, 0.0)
        # An operator cannot wave through what the config calls an error.
        is_error = Level.ERROR in map(self._config.levels.get, (rule.cause, *finding.rivals))
        for gap in self._configured + (() if is_error else self.state.accepted):
            if gap.cause == rule.cause and gap.where in (None, finding.where):
                if gap.estimate is None or size is None:
                    return size is None
                limit = no_gap + MAX_GROWTH * (gap.estimate - no_gap)
                if min(no_gap, limit) <= size <= max(no_gap, limit):
                    return True
        trained = self._config.trained_range(rule.cause, finding.where)
        return trained is not None and size is not None and trained[0] <= size <= trained[1]
