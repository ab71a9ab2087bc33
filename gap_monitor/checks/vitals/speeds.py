"""The check of whether a wheeled base, or a joint in velocity mode, moves as it is told at all."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.checks.vitals.servos import free_joints
from gap_monitor.checks.vitals.stimuli import DEAD_BANDS, MOVING_SPANS
from gap_monitor.checks.vitals.window import LONGEST_LAG, MEMORY, MeanWindow, MeanWindowState
from gap_monitor.twin.parts.drive_kernels import TRACK
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats
from gap_monitor.utils.state import ComponentState

#: Seconds for which a speed must be wrong, after its command has stood for ``LONGEST_LAG``.
ONSET = 0.5
#: A command goes unanswered under this share of its speed, and is answered over the second share.
UNANSWERED_SHARE = 0.1
ANSWERED_SHARE = 0.4
#: A speed is on its way to its command if, over ``LONGEST_LAG``, it has closed in by this share of
#: the least speed that counts as moving.
CLOSING_SHARE = 0.5
NO_AXIS = -1


@dataclass
class SpeedsState(ComponentState):
    window: MeanWindowState  # Of the commanded speeds, and then the measured ones.
    seconds_wrong: Floats  # (axes,)
    has_answered: Flags  # (axes,)
    #: (axes,): a command under this may lie in a dead band, as only larger ones have been answered.
    dead_bands: Floats
    finding: Finding | None = None
    failed_axis: int = NO_AXIS  # The last that failed in this run.


def speed_axes(robot: Robot, *, is_steered: bool) -> list[str]:
    """The velocities that are both commanded and measured in the same axes."""
    layout = robot.layout
    names = [f"{joint}/velocity" for joint in layout.joints if joint in free_joints(robot)]
    names = [name for name in names if name in robot.actuation.joints.actions]
    if robot.drive and "base/linear_velocity" not in layout.world:
        # A steered base cannot turn on the spot, whatever it is told.
        names += robot.drive.commands[: 1 if is_steered else 2]
    judged = {
        s.name for c, s in enumerate(robot.signals) if s.force_unit and c not in robot.ignored
    }
    return [name for name in names if name in judged]


class SpeedsCheck(Check):
    """Finds a commanded speed that is not reached at all, and motion that nothing commands."""

    name = "speeds"
    group = None
    state: SpeedsState

    def __init__(self, robot: Robot, axes: list[str]) -> None:
        layout, self._axes = robot.layout, axes
        self._command_columns = layout.columns("command", axes)
        self._state_columns = layout.columns("state", axes)
        self._units = [layout.units[c] for c in self._state_columns]
        self._parts = [name.rpartition("/")[0] for name in axes]
        self._min_speeds = np.array([MOVING_SPANS[name.rpartition("/")[2]] for name in axes])
        has_both = robot.drive and self._parts.count("base") == 2
        self._half_track = robot.drive.parameters[TRACK] / 2 if robot.drive and has_both else 0.0
        self._window = MeanWindow(2 * len(axes))
        self.state = SpeedsState(
            window=self._window.state,
            seconds_wrong=np.zeros(len(axes)),
            has_answered=np.zeros(len(axes), bool),
            dead_bands=np.array([DEAD_BANDS.get(name.rpartition("/")[2], 0.0) for name in axes]),
        )

    def reset(self) -> None:
        self._window.reset()
        self.state.seconds_wrong[:] = 0.0

    def step(self, inputs: CheckInput) -> CheckResult:
        state = self.state
        if len(inputs.commands):
            commanded = inputs.commands.rows[-1, self._command_columns]
            row = np.concatenate([commanded, inputs.readings[self._state_columns]])
            if self._window.add(inputs.frame.time, row) and self._window.spans(LONGEST_LAG):
                self._judge()
        untested = [
            (rule, part)
            for part in self._untested_parts()
            for rule in ("unresponsive", "uncommanded", "reversed", "wrong_order")
        ]
        findings = [state.finding] if state.finding else []
        return CheckResult(findings, Coverage.of(Scope.RESPONSE, untested=untested))

    def _untested_parts(self) -> set[str]:
        """An alert from an earlier run may be of any axis, so all of a part's must answer."""
        state, axis = self.state, self.state.failed_axis
        parts = set(compress(self._parts, ~state.has_answered))
        if axis != NO_AXIS and state.has_answered[axis]:
            parts.discard(self._parts[axis])
        return parts

    def _judge(self) -> None:
        state = self.state
        commands, speeds = np.split(self._window.last(LONGEST_LAG), 2, axis=1)
        direction = np.sign(commands[-1])
        asked = (direction * commands).min(axis=0)  # The least speed that has been asked for.
        is_asked, is_idle = asked > self._min_speeds, not commands.any()
        distances = abs(speeds - commands[-1])
        is_closing = distances[0] - distances[-1] > CLOSING_SHARE * self._min_speeds
        is_ignored = is_asked & (direction * speeds[-1] < UNANSWERED_SHARE * asked)
        stands = abs(speeds[-1]) < UNANSWERED_SHARE * asked
        is_ignored &= ~(stands & (asked < state.dead_bands) & state.has_answered.any())
        runs_away = is_idle & (abs(speeds[-1]) > self._min_speeds)
        state.seconds_wrong += state.window.block_seconds
        state.seconds_wrong *= (is_ignored | runs_away) & ~is_closing

        answers = is_asked & ((direction * speeds).min(axis=0) > ANSWERED_SHARE * asked)
        state.has_answered |= answers
        state.dead_bands[answers] = np.minimum(state.dead_bands, asked)[answers]
        if answers[state.failed_axis]:
            state.finding = None
        worst = int(state.seconds_wrong.argmax())
        if state.seconds_wrong[worst] >= ONSET:
            finding = self._swapped(worst) or self._finding(worst, commands, speeds[-1])
            if finding.rule != "unresponsive" or not state.finding:
                state.finding, state.failed_axis = finding, worst

    def _swapped(self, axis: int) -> Finding | None:
        """A finding if a failing joint has lately followed the speeds meant for another."""
        commands, speeds = np.split(self._window.last(MEMORY), 2, axis=1)
        misses = abs(commands - speeds[:, axis, None]).mean(axis=0)
        other = int(misses.argmin())
        scale = min(misses[axis], abs(speeds[:, axis]).mean())
        if self._parts[axis] == "base" or misses[other] >= ANSWERED_SHARE * scale:
            return None
        text = f"{self._parts[axis]} follows the commands for {self._parts[other]}"
        return Finding("wrong_order", self._parts[axis], text)

    def _finding(self, axis: int, commands: Floats, speeds: Floats) -> Finding:
        """Name the fault of a failing ``axis``. ``commands`` is (blocks, axes), oldest first."""
        part, asked = self._parts[axis], commands[-1]
        text = (
            f"{self._axes[axis]} is {speeds[axis]:.2g} {self._units[axis]}, "
            f"although it is told {asked[axis]:.2g}"
        )
        if not commands.any():
            return Finding("uncommanded", part, text)
        if asked[axis] and (ratio := float(speeds[axis] / asked[axis])) < -ANSWERED_SHARE:
            return Finding("reversed", part, text, ratio, rivals=("sensor_scale",))
        if self._half_track and part == "base":
            # With one wheel running backwards, going ahead and turning change places.
            (speed, turn), (asked_speed, asked_turn) = speeds[-2:], asked[-2:]
            measured = np.array([speed, turn * self._half_track])
            swapped = np.array([asked_turn * self._half_track, asked_speed])
            for wheel, sign in (("left", 1), ("right", -1)):
                if np.hypot(*(measured - sign * swapped)) < ANSWERED_SHARE * np.hypot(*swapped):
                    text += f": the {wheel} wheel runs backwards"
                    return Finding("reversed", part, text, -1.0, rivals=("sensor_scale",))
        return Finding("unresponsive", part, text)
