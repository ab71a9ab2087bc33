"""The check for open-loop odometry, which a controller computes from the command."""

from dataclasses import dataclass, field, replace

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage, Untestable
from gap_monitor.config.modes import CheckGroup
from gap_monitor.signals.frame import Frame, Series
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
#: What odometry derives from its forward speed.
_TRAVEL = ("base/position_x", "base/position_y", "base/linear_velocity_x", "base/linear_velocity_y")
_COVERAGE = Coverage.of(Scope.STREAM)
_UNTESTED = Coverage.of(Scope.STREAM, untested=[("echo", "base")])
_COPIED_SPEED = BlindSpot(
    "the forward speed",
    "the odometry only copies its command",
    remedy="Compute it from the encoders.",
)


@dataclass
class CopyState(ComponentState):
    seconds_equal: float = 0.0  # Consecutive seconds of motion with odometry equal to the command.
    seconds_different: float = 0.0
    is_open_loop: bool = False

    def count(self, seconds: float, *, is_equal: bool) -> None:
        self.seconds_equal = self.seconds_equal + seconds if is_equal else 0.0
        self.seconds_different = 0.0 if is_equal else self.seconds_different + seconds
        if self.seconds_equal > ONSET:
            self.is_open_loop = True
        elif self.seconds_different >= RELEASE:
            self.is_open_loop = False


@dataclass
class OdometryCheckState(CopyState):
    """The inherited fields are of the whole twist."""

    forward: CopyState = field(default_factory=CopyState)
    last_time: int = 0  # ns


class OdometryCheck(Check):
    """Finds a wheeled base's odometry that only copies the command, and so can show no gap.

    If the turn rate is measured, as by a gyro, the robot is still judged by that.
    """

    name = "odometry"
    group = CheckGroup.STREAM
    state: OdometryCheckState

    def __init__(self, layout: Layout) -> None:
        self._command_columns = layout.columns("command", _TWIST)
        self._state_columns = layout.columns("state", _TWIST)[: len(self._command_columns)]
        self._travel_columns = layout.columns("state", _TRAVEL)
        self.state = OdometryCheckState()

    @property
    def copies_only_speed(self) -> bool:
        return self.state.forward.is_open_loop and not self.state.is_open_loop

    def without_copies(self, frame: Frame) -> Frame:
        """The frame without a copied speed, which would deny the robot's delay to the twin."""
        if not self.copies_only_speed:
            return frame
        rows = frame.state.rows.copy()
        rows[:, self._travel_columns] = np.nan
        return replace(frame, state=Series(frame.state.times, rows))

    def untestable(self) -> list[Untestable]:
        needs = "odometry that measures the forward speed, and does not copy the command"
        return [Untestable("actuator_strength", needs)] if self.copies_only_speed else []

    def step(self, inputs: CheckInput) -> CheckResult:
        state, time, twist = self.state, inputs.frame.time, inputs.readings[self._state_columns]
        seconds, state.last_time = min((time - state.last_time) / SECOND, MAX_TICK), time
        commands = inputs.commands.rows[-COMMANDS_COMPARED:, self._command_columns]
        is_equal = abs(commands - twist) < MATCH_TOLERANCE * np.maximum(abs(commands), 1.0)
        # At rest, real odometry equals the command too.
        if twist.any() and not np.isnan(twist).any():
            state.count(seconds, is_equal=bool(is_equal.all(axis=1).any()))
        if abs(twist[0]) > 0:
            state.forward.count(seconds, is_equal=bool(is_equal[:, 0].any()))
        if state.is_open_loop:
            text = "Odometry equals the command to the last digit, so it shows no gap"
            return CheckResult([Finding("echo", "base", text)], _COVERAGE)
        coverage = _COVERAGE if state.seconds_different >= RELEASE else _UNTESTED
        blind_spots = (_COPIED_SPEED,) if self.copies_only_speed else ()
        return CheckResult((), coverage._replace(blind_spots=blind_spots))
