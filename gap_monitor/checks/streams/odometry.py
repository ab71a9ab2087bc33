"""The check for open-loop odometry, which a controller computes from the command."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.config.modes import CheckGroup
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import MAX_TICK, SECOND
from gap_monitor.utils.state import ComponentState

#: Odometry equals a command if it is within this of it, in m/s or rad/s, or this share of a faster
#: one. No sensor agrees with a command this well, but a copy in float32 does.
MATCH_TOLERANCE = 1e-7
#: How many of the newest commands odometry is compared with, since it may copy one a little late.
COMMANDS_COMPARED = 20
#: Seconds of motion for which odometry must equal the command to be reported as a copy.
ONSET = 1.0
#: Seconds of motion for which odometry must differ from the command to end the finding. It is long
#: because a copy also differs while the controller ramps.
RELEASE = 10.0

_TWIST = ("base/linear_velocity_x", "base/angular_velocity_z")
_COVERAGE = Coverage.of(Scope.STREAM)
_UNTESTED = Coverage.of(Scope.STREAM, untested=[("echo", "base")])


@dataclass
class OdometryCheckState(ComponentState):
    seconds_equal: float = 0.0  # Consecutive seconds of motion with odometry equal to the command.
    seconds_different: float = 0.0
    last_time: int = 0  # ns
    is_open_loop: bool = False


class OdometryCheck(Check):
    """Finds a wheeled base's odometry that only copies the command, and so can show no gap."""

    name = "odometry"
    group = CheckGroup.STREAM
    state: OdometryCheckState

    def __init__(self, layout: Layout) -> None:
        self._command_columns = layout.columns("command", _TWIST)
        self._state_columns = layout.columns("state", _TWIST)[: len(self._command_columns)]
        self.state = OdometryCheckState()

    def step(self, inputs: CheckInput) -> CheckResult:
        state, frame = self.state, inputs.frame
        twists = frame.state.rows[:, self._state_columns]
        twists = twists[~np.isnan(twists).any(axis=1)]
        if twists.size:
            seconds = min((frame.time - state.last_time) / SECOND, MAX_TICK)
            state.last_time = frame.time
            if twists[-1].any():  # At rest, real odometry equals the command too.
                commands = inputs.commands.rows[-COMMANDS_COMPARED:, self._command_columns]
                scales = np.maximum(np.abs(commands), 1.0)
                errors = (np.abs(commands - twists[-1]) / scales).max(axis=1, initial=0)
                self._count(seconds, is_equal=bool((errors < MATCH_TOLERANCE).any()))
        if not state.is_open_loop:
            return CheckResult((), _COVERAGE if state.seconds_different >= RELEASE else _UNTESTED)
        text = "Odometry equals the command to the last digit, so it shows no gap"
        return CheckResult([Finding("echo", "base", text)], _COVERAGE)

    def _count(self, seconds: float, *, is_equal: bool) -> None:
        state = self.state
        state.seconds_equal = state.seconds_equal + seconds if is_equal else 0.0
        state.seconds_different = 0.0 if is_equal else state.seconds_different + seconds
        if state.seconds_equal > ONSET:
            state.is_open_loop = True
        elif state.seconds_different >= RELEASE:
            state.is_open_loop = False
