"""Telling a second fault from the one that the open change alert already reports.

The detector has one alarm. If its scores surge while that is on, the open alert is held as it is
until the new data have been diagnosed. The same cause at the same place then updates that alert.
Anything else gets an alert of its own, which no earlier acknowledgement covers.
"""

from dataclasses import dataclass

from gap_monitor.alerts.alert import Alert
from gap_monitor.alerts.content import names_same_fault
from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.rules import ALL_RULES
from gap_monitor.checks.dynamics.surge import Surge
from gap_monitor.config.schema import Config
from gap_monitor.diagnosis.naming import SURE_SHARE
from gap_monitor.diagnosis.scheduler import FIRST_DIAGNOSIS
from gap_monitor.signals.time import nanoseconds
from gap_monitor.utils.state import ComponentState

#: A score that grows by this factor suggests a new fault. That of a single fault seldom varies so
#: much with the motion.
NEW_FAULT_GROWTH = 3.0
#: A surge is judged without a diagnosis after this many times the usual wait for one.
PATIENCE = 2.0


@dataclass
class SecondFaultsState(ComponentState):
    held: Finding | None = None  # The detector's finding from before the pending surge.
    newest: Finding | None = None  # Its newest finding.
    pending: Surge | None = None
    handled_until: int = -1  # The time of the last surge that has been taken up, in ns.


class SecondFaults:
    """Decides whether a surge of the change detector is a new fault. Times are in ns."""

    def __init__(self, config: Config) -> None:
        self._wait = nanoseconds(FIRST_DIAGNOSIS.at(config.horizon))
        self.state = SecondFaultsState()

    def step(self, finding: Finding, surge: Surge | None) -> Finding:
        """Take the detector's finding while its alert is open. Returns the one for that alert."""
        state = self.state
        if surge and (surge.time > state.handled_until or state.pending):
            state.handled_until = surge.time
            state.pending = max(state.pending or surge, surge, key=lambda known: known.growth)
        state.newest = finding
        if not (state.pending and state.held):
            state.held = finding
        return state.held

    def dismiss(self, surge: Surge | None) -> None:
        """Take no surge so far for a new fault."""
        self.state.pending = None
        if surge:
            self.state.handled_until = surge.time

    @property
    def is_large(self) -> bool:
        """Whether the pending surge is more than one fault's score varies by."""
        return bool(self.state.pending and self.state.pending.growth >= NEW_FAULT_GROWTH)

    def is_early(self, time: int) -> bool:
        """Whether a diagnosis that arrives now has seen too little of the pending surge."""
        return bool(self.state.pending and time - self.state.pending.time < self._wait)

    def is_overdue(self, time: int) -> bool:
        return bool(self.state.pending and time - self.state.pending.time > PATIENCE * self._wait)

    def new_fault(self, change: Alert, diagnosed: Finding | None) -> Finding | None:
        """Judge the pending surge. Returns the finding for a new alert, if it is another fault."""
        state = self.state
        surge, state.pending = state.pending, None
        if not (surge and state.held and state.newest):
            return None
        is_named = change.cause != "unknown"
        if diagnosed and change.cause == "external_force" and (change.explained or 1) < SURE_SHARE:
            return None  # What looked like a push was the first sign of this fault.
        is_load = diagnosed and ALL_RULES[diagnosed.rule].cause == change.cause == "payload"
        if is_load and not change.acknowledged:
            return None  # A short motion does not tell which of two links carries it.
        if diagnosed and is_named:
            # A load's rival is that all motors are weak, which is not one dead knee.
            fits_both = diagnosed.where == change.where or change.cause in diagnosed.rivals
            return None if fits_both and names_same_fault(diagnosed, change) else diagnosed
        has_moved = state.newest.where != state.held.where
        is_large = surge.growth >= NEW_FAULT_GROWTH
        # Any two of these three signs tell a new fault from the old one in other motion.
        is_new = change.acknowledged or is_large + has_moved + is_named >= 2
        return (diagnosed or state.newest) if is_new else None
