"""Whether the policy's present actions would show a fault of the contract that was found before."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.rules.policy import RULES
from gap_monitor.alerts.scope import Scope
from gap_monitor.policy.contract import Policy
from gap_monitor.signals.requests import OpenAlert
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: Actions must range over this many times ``policy.tolerance`` within the window. Actions that vary
#: less fit a wrong observation, order or offset as well as the right one.
MIN_RANGE = 5
#: A fault is gone once it would have shown for this many s since it was last found. That is as long
#: as it takes to find one.
TESTED_FOR = 0.5


@dataclass
class PastFault:
    rule: str
    where: str
    estimate: float | None
    ticks_tested: int = 0


@dataclass
class RetestState(ComponentState):
    faults: list[PastFault] = field(default_factory=list)


class Retest:
    """Remembers the faults of the contract that were found, until they have been tested again."""

    def __init__(self, policy: Policy, rate: float) -> None:
        self._policy = policy
        self._ticks_needed = math.ceil(TESTED_FOR * rate)
        self.state = RetestState()

    def remember(self, found: Iterable[Finding | OpenAlert]) -> None:
        for new in found:
            if new.rule in RULES and RULES[new.rule].scope is Scope.POLICY:
                others = [
                    f for f in self.state.faults if (f.rule, f.where) != (new.rule, new.where)
                ]
                self.state.faults = [*others, PastFault(new.rule, new.where, new.estimate)]

    def untested(self, matched: Floats) -> list[tuple[str, str]]:
        """The rule and place of each fault that is yet to be tested. Call it on every tick.

        ``matched`` holds the recent pairs (see ``verdicts``), or none if they do not match.
        """
        state, count = self.state, len(self._policy.joints)
        for fault in state.faults:
            if len(matched) and self._would_show(fault, matched[:, count : 2 * count]):
                fault.ticks_tested += 1
        state.faults = [fault for fault in state.faults if fault.ticks_tested < self._ticks_needed]
        return [(fault.rule, fault.where) for fault in state.faults]

    def _would_show(self, fault: PastFault, actions: Floats) -> bool:
        """``actions`` are those that the policy gave, (steps, actions)."""
        joints, tolerance = self._policy.joints, self._policy.tolerance
        if fault.where in joints and fault.rule in ("action_scale", "joint_order"):
            index = joints.index(fault.where)
            action = actions[:, index]
            if fault.rule == "action_scale" and fault.estimate is not None:
                return bool(np.median(np.abs(action)) * abs(fault.estimate - 1) > tolerance)
            distances = np.median(np.abs(actions - action[:, None]), axis=0)
            return bool((np.delete(distances, index) > tolerance).all())
        return bool(np.ptp(actions, axis=0).max() > MIN_RANGE * tolerance)
