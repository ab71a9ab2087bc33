"""The check for an encoder whose zero has slipped: its position leaps, and its velocity does not.

A servo that reads the same encoder follows it, so afterwards next to nothing shows in the dynamics.
The leap itself is plain, and needs no model.
"""

import math
from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.config.modes import CheckGroup
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.requests import Relearn, Request, RestoreAlerts
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.jit import Flags, Floats, Ints, inner_kernel, kernel
from gap_monitor.utils.state import ComponentState

#: The least leap, in rad or m. It is under two degrees.
MIN_LEAP = 0.03
#: s. An impact between two samples moves a joint unseen, by up to its velocity step times this.
IMPACT_TIME = 0.02
#: s within which a foot can strike again after an impact.
BOUNCE_TIME = 0.05
#: A leap must be this many times the largest mismatch that any joint has had, before or just after.
#: So readings that are late, repeated or noisy give none.
MIN_RATIO = 3.0
#: s for which a joint is watched before a leap counts, and for which a leap must then stand.
WATCH_TIME = 1.0
CONFIRM_TIME = 0.25
#: The time constant, in s, with which the largest mismatch is forgotten.
MEMORY = 10.0
#: s. Between samples that are further apart, a joint can have moved unseen.
MAX_INTERVAL = 0.07
#: The share by which the interval between two stamps may be off.
STAMP_ERROR = 0.5

#: The rows of ``LeapCheckState.joints``. First comes the last sample, with its time in s and how
#: far an impact could have moved a joint unseen before it.
TIME, POSITION, VELOCITY, JOLT = range(4)
#: A leap that is yet to be confirmed, its age in s, and the largest JOLT beside it.
PENDING, PENDING_AGE, PENDING_JOLT = range(4, 7)
#: STILL is for how many s the readings have not changed in any digit.
WATCHED, STILL, LARGEST_MISMATCH, OFFSET = range(7, 11)


@inner_kernel
def _take_step(joint: Floats, interval: float, change: float, velocity: float) -> None:
    """Update one joint's column by a ``change`` of position over ``interval`` s."""
    slowest, fastest = min(joint[VELOCITY], velocity), max(joint[VELOCITY], velocity)
    slack = STAMP_ERROR * max(-slowest, fastest)
    mismatch = max(
        change - (fastest + slack) * interval, (slowest - slack) * interval - change, 0.0
    )
    earlier_jolt, jolt = joint[JOLT], (fastest - slowest) * min(interval, IMPACT_TIME)
    joint[JOLT] = max(jolt, earlier_jolt * (1 - interval / BOUNCE_TIME))
    joint[WATCHED] += interval
    joint[STILL] = 0.0 if change or fastest > slowest else joint[STILL] + interval
    if joint[STILL] > CONFIRM_TIME / 2:  # A sensor that freezes or thaws also leaps.
        joint[WATCHED] = joint[PENDING] = 0.0
    joint[LARGEST_MISMATCH] *= 1 - interval / MEMORY
    stands_out = mismatch > max(MIN_LEAP / 3, MIN_RATIO * joint[LARGEST_MISMATCH])
    if stands_out and not joint[PENDING] and joint[WATCHED] > WATCH_TIME:
        joint[PENDING], joint[PENDING_AGE] = change - (slowest + fastest) / 2 * interval, 0.0
        joint[PENDING_JOLT] = earlier_jolt
        return
    if not joint[PENDING_AGE]:
        joint[PENDING_JOLT] = max(joint[PENDING_JOLT], earlier_jolt, joint[JOLT])
    joint[LARGEST_MISMATCH] = max(joint[LARGEST_MISMATCH], mismatch)
    joint[PENDING_AGE] += interval
    if joint[PENDING_AGE] >= CONFIRM_TIME:
        least = max(MIN_LEAP, MIN_RATIO * joint[LARGEST_MISMATCH], joint[PENDING_JOLT])
        if abs(joint[PENDING]) > least:
            joint[OFFSET] += joint[PENDING]
        joint[PENDING] = 0.0


@kernel("void(i8[:], f8[:, :], i8[:], i8[:], b1[:], f8[:, :])")
def find_leaps(
    times: Ints, rows: Floats, positions: Ints, velocities: Ints, wraps: Flags, joints: Floats
) -> None:
    """Advance ``joints`` by the readings ``rows``. The three other arrays are (joints,)."""
    for i in range(len(times)):
        for j in range(len(positions)):
            joint = joints[:, j]
            position, velocity = rows[i, positions[j]], rows[i, velocities[j]]
            if math.isnan(position + velocity):
                continue
            interval, change = times[i] / SECOND - joint[TIME], position - joint[POSITION]
            if wraps[j] or abs(change) > math.pi:  # A whole turn is no offset.
                change = (change + math.pi) % math.tau - math.pi
            if 0 < interval <= MAX_INTERVAL:
                _take_step(joint, interval, change, velocity)
            joint[TIME], joint[POSITION], joint[VELOCITY] = times[i] / SECOND, position, velocity
        if len(positions):  # An impact shakes all joints, and the next may come to any.
            joints[LARGEST_MISMATCH] = joints[LARGEST_MISMATCH].max()
            joints[JOLT] = joints[JOLT].max()


@dataclass
class LeapCheckState(ComponentState):
    joints: Floats  # (OFFSET + 1, joints)


class LeapCheck(Check):
    """Reports the sum of a joint's leaps as its offset, until it leaps back."""

    name = "leaps"
    group = CheckGroup.STREAM
    state: LeapCheckState

    def __init__(self, layout: Layout) -> None:
        self._joints = joints = layout.joints
        self._columns = layout.of_joints("position"), layout.of_joints("velocity")
        self._units = [layout.units[column] for column in self._columns[0]]
        self._wraps = layout.joints_that_wrap()
        self.state = LeapCheckState(np.zeros((OFFSET + 1, len(joints))))
        self.reset()

    def reset(self) -> None:
        self.state.joints[TIME], self.state.joints[PENDING] = np.nan, 0.0

    def receive(self, time: int, event: JobResult | Request) -> None:
        if isinstance(event, Relearn):
            self.state.joints[OFFSET] = 0.0
        elif isinstance(event, RestoreAlerts):
            for alert in event.alerts:
                if alert.rule == "encoder_leap" and alert.where in self._joints:
                    self.state.joints[OFFSET, self._joints.index(alert.where)] = alert.estimate or 0

    def step(self, inputs: CheckInput) -> CheckResult:
        find_leaps(*inputs.frame.state, *self._columns, self._wraps, self.state.joints)
        findings = []
        for j, offset in enumerate(self.state.joints[OFFSET].tolist()):
            if abs(offset) > MIN_LEAP:
                joint, unit = self._joints[j], self._units[j]
                text = f"The position of {joint} leapt by {offset:+.2g} {unit} with no motion"
                findings.append(Finding("encoder_leap", joint, text, offset, unit))
        return CheckResult(findings, _JUDGED)


_JUDGED = Coverage.of(Scope.STREAM)
