"""The check of whether position servos follow their targets at all.

It needs no twin, so a poor model cannot set it off. It finds only gross failures: a joint that
stays far from every recent target, or that stands still while its target swings.
"""

from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage
from gap_monitor.checks.vitals.servos import TRACKING_TOLERANCE, PositionServos
from gap_monitor.checks.vitals.window import LONGEST_LAG, MEMORY, MeanWindow, MeanWindowState
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats
from gap_monitor.utils.state import ComponentState

#: Seconds for which a joint must be out of tolerance, and not be closing in.
ONSET = 0.5
#: A joint that moves towards its target faster than this, in rad/s or m/s, is only slow.
CLOSING_SPEED = 0.1
#: A joint is stuck if its target swings by over ``STUCK_SWING`` rad or m, and it moves by under
#: ``STUCK_SHARE`` of that, even ``LONGEST_LAG`` later.
STUCK_SWING = 0.3
STUCK_SHARE = 0.1
#: Where two clocks differ, a joint may seem to move this many s before its target.
LONGEST_LEAD = 0.2
#: A robot moves by itself if all its targets stay put, and its joints' distances from them grow by
#: this many rad in all, within ``MEMORY``. A shove on a soft leg gives about half of that.
WANDERING_TRAVEL = 1.0
#: A joint has been seen to follow once its target has swung by ``TESTED_SWING`` rad or m, and it
#: has moved the same way by ``FOLLOWING_SHARE`` of that, with no failure for ``TESTED_TIME`` s.
TESTED_SWING = 0.1
FOLLOWING_SHARE = 0.25
TESTED_TIME = 2.0
#: A joint is reversed if it and its target swing by ``REVERSED_SWING`` rad or m, their correlation
#: is below minus ``MIRRORED`` at some lag and stays below ``FOLLOWED_LATE`` at all, and the target
#: is slow: it correlates with its previous block by ``SLOW_AUTOCORRELATION``, as below 1.3 Hz.
REVERSED_SWING = 0.2
MIRRORED = 0.95
FOLLOWED_LATE = 0.85
SLOW_AUTOCORRELATION = 0.7
#: Means of equal readings differ by less than this.
ROUNDING = 1e-12
#: A straight line from target to position names the fault if its squared correlation is over this.
MIN_R_SQUARED = 0.8
#: The slope of that line is taken for 1 within this factor. It shows a wrong sign or unit if it is
#: negative, or over ``WRONG_UNIT_SLOPE``.
SLOPE_TOLERANCE = 1.25
WRONG_UNIT_SLOPE = 2.0

#: The tests that look at the whole window run on every so many blocks.
REVIEW_BLOCKS = 3

_RULES = ("unresponsive", "uncommanded", "wrong_order", "wrong_scale", "wrong_zero")


@dataclass
class TrackingState(ComponentState):
    window: MeanWindowState  # Of the targets, and then the positions.
    seconds_off: Floats  # (servos,) out of tolerance, and not closing in.
    seconds_sound: Floats  # (servos,) since each last failed.
    is_failing: Flags  # (servos,)
    has_followed: Flags  # (servos,)
    finding: Finding | None = None
    blocks: int = 0


class TrackingCheck(Check):
    """Finds servos that do not answer their commands, and names a wrong sign, zero or topic."""

    name = "tracking"
    group = None
    state: TrackingState

    def __init__(self, robot: Robot, servos: PositionServos) -> None:
        self._servos, count = servos, len(servos.joints)
        self._units = [robot.layout.units[c] for c in servos.position_columns]
        self._is_floating = robot.base is not None
        self._window = MeanWindow(2 * count)
        self.state = TrackingState(
            window=self._window.state,
            seconds_off=np.zeros(count),
            seconds_sound=np.zeros(count),
            is_failing=np.zeros(count, bool),
            has_followed=np.zeros(count, bool),
        )
        self._result: CheckResult | None = None  # Cached until the next block closes.

    def reset(self) -> None:
        self._window.reset()
        self.state.seconds_off[:] = self.state.seconds_sound[:] = 0.0

    def step(self, inputs: CheckInput) -> CheckResult:
        if len(inputs.commands):
            command = inputs.commands.rows[-1]
            row = self._servos.targets_and_positions(command, inputs.readings).ravel()
            if self._window.add(inputs.frame.time, row):
                self._judge(self._servos.tolerances(command))
        if self._result is None:
            findings = [self.state.finding] if self.state.finding else []
            self._result = CheckResult(findings, self._coverage())
        return self._result

    def _coverage(self) -> Coverage:
        state, joints = self.state, self._servos.joints
        untested = [
            (rule, joints[j]) for j in np.flatnonzero(~state.has_followed) for rule in _RULES
        ]
        doubts = [
            BlindSpot(joints[j], "it is far from its target")
            for j in np.flatnonzero(state.seconds_off)
        ]
        return Coverage.of(Scope.RESPONSE, blind_spots=doubts[:1], untested=untested)

    def _last(self, seconds: float, *, before: float = 0.0) -> list[Floats]:
        """The targets and the positions, each (blocks, servos)."""
        rows = self._window.last(seconds, before=before)
        return [rows[:, : len(self._units)], rows[:, len(self._units) :]]

    def _judge(self, tolerances: Floats) -> None:
        state, seconds = self.state, self.state.window.block_seconds
        # A joint at its speed limit may still be on its way to a target from well before.
        targets, positions = self._last(2 * LONGEST_LAG)
        errors = positions[-1] - positions[-1].clip(targets.min(axis=0), targets.max(axis=0))
        is_off = abs(errors) > tolerances
        closing_speeds = np.sign(errors) * (positions[-2:][0] - positions[-1]) / seconds
        was_off = state.seconds_off.any()
        state.seconds_off += seconds * (closing_speeds < CLOSING_SPEED)
        state.seconds_off *= is_off
        state.seconds_sound[:] = (state.seconds_sound + seconds) * ~is_off
        state.blocks += 1
        if was_off or is_off.any() or state.blocks % REVIEW_BLOCKS == 0:
            self._review(positions, np.isfinite(tolerances))
            self._result = None

    def _review(self, positions: Floats, is_driven: Flags) -> None:
        state = self.state
        # A reading that never changes is first given the time to be found frozen.
        onsets = np.where(np.ptp(positions, axis=0) < ROUNDING, ONSET + 2 * LONGEST_LAG, ONSET)
        fails = is_driven & (self._stuck() | self._wandering() | self._reversed())
        fails |= state.seconds_off >= onsets
        state.seconds_sound[fails] = 0.0
        state.is_failing |= fails
        state.has_followed &= ~fails
        if not state.has_followed.all():
            state.has_followed |= self._following() & (state.seconds_sound >= TESTED_TIME)
            state.is_failing &= ~state.has_followed
        if not state.is_failing.any():
            state.finding = None
        elif fails.any() or not state.finding:
            state.finding = self._finding(state.finding)

    def _stuck(self) -> Flags:
        if not self._window.spans(2 * LONGEST_LAG):
            return np.zeros(len(self._units), bool)
        swings = np.ptp(self._last(2 * LONGEST_LAG, before=LONGEST_LAG)[0], axis=0)
        travels = np.ptp(self._last(2 * LONGEST_LAG + LONGEST_LEAD)[1], axis=0)
        if self._is_floating:  # The ground holds some joints of a standing robot, but never all.
            travels[:] = travels.max()
        is_stuck: Flags = (swings > STUCK_SWING) & (travels < STUCK_SHARE * swings)
        return is_stuck

    def _wandering(self) -> Flags:
        """The joints that move most, if the robot keeps moving while no target does."""
        targets, positions = self._last(MEMORY)
        changes = np.flatnonzero((abs(targets - targets[-1]) > ROUNDING).any(axis=1))
        # A step of the targets is followed by an approach and an overshoot.
        start = changes[-1] + len(self._last(LONGEST_LAG)[0]) if len(changes) else 0
        growths = np.diff(abs(positions - targets)[start:], axis=0).clip(min=0).sum(axis=0)
        is_wandering: Flags = (growths > WANDERING_TRAVEL) & (growths == growths.max())
        return is_wandering

    def _reversed(self) -> Flags:
        """The joints that mirror their targets, in motion too slow for a lag to look like that."""
        targets, positions = self._last(MEMORY)
        is_reversed: Flags = _goes_against(targets, positions) & self._window.spans(TESTED_TIME)
        for j in np.flatnonzero(is_reversed):
            target, position = targets[:, j], positions[:, j]
            if min(np.ptp(target), np.ptp(position)) < REVERSED_SWING:
                is_reversed[j] = False
                continue
            lags = range(len(self._last(LONGEST_LAG)[0]))
            fits = [_correlation(target[: len(target) - lag], position[lag:]) for lag in lags]
            is_slow = _correlation(target[:-1], target[1:]) > SLOW_AUTOCORRELATION
            is_reversed[j] = is_slow and min(fits) < -MIRRORED and max(fits) < FOLLOWED_LATE
        return is_reversed

    def _following(self) -> Flags:
        targets, positions = self._last(TESTED_TIME)
        swings, travels = np.ptp(targets, axis=0), np.ptp(positions, axis=0)
        follows: Flags = (swings > TESTED_SWING) & (travels > FOLLOWING_SHARE * swings)
        return follows & ~_goes_against(targets, positions)

    def _finding(self, earlier: Finding | None) -> Finding:
        """Name the fault of the first failing joint. A name stays until another one fits."""
        failing, joints = np.flatnonzero(self.state.is_failing).tolist(), self._servos.joints
        j = next((j for j in failing if earlier and joints[j] == earlier.where), failing[0])
        joint, unit = joints[j], self._units[j]
        all_targets, all_positions = self._last(MEMORY)
        targets, positions = all_targets[:, j], all_positions[:, j]
        if np.ptp(all_targets, axis=0).max() < ROUNDING and np.ptp(positions) > TESTED_SWING:
            text = f"{joint} moves although no command changes: these are not the robot's commands"
            return Finding("uncommanded", joint, text)
        if (other := _swapped_with(j, all_targets, all_positions)) is not None:
            return Finding(
                "wrong_order", joint, f"{joint} follows the commands for {joints[other]}"
            )
        if min(np.ptp(targets), np.ptp(positions)) > TESTED_SWING:
            (variance, covariance), (_, spread) = np.cov(targets, positions).tolist()
            slope, offset = covariance / variance, float((positions - targets).mean())
            if covariance**2 > MIN_R_SQUARED * variance * spread:
                if not 0 < slope < WRONG_UNIT_SLOPE:
                    text = f"{joint} moves {slope:.2g} times as far as it is commanded"
                    return Finding("wrong_scale", joint, text, slope)
                if max(slope, 1 / slope) < SLOPE_TOLERANCE and abs(offset) > TRACKING_TOLERANCE:
                    text = f"{joint} follows its commands, but reads {offset:+.2g} {unit} off them"
                    return Finding(
                        "wrong_zero", joint, text, offset, unit, rivals=("action_offset",)
                    )
        if earlier and earlier.where == joint and earlier.rule != "unresponsive":
            return earlier
        others = f", nor do {len(failing) - 1} other joints" if failing[1:] else ""
        return Finding("unresponsive", joint, f"{joint} does not follow its commands{others}")


def _swapped_with(j: int, targets: Floats, positions: Floats) -> int | None:
    """The joint whose targets joint ``j`` follows, if that one does not follow them itself."""
    misses = abs(targets - positions[:, j, None]).mean(axis=0)
    other = int(misses.argmin())
    others_miss = abs(targets[:, other] - positions[:, other]).mean()
    is_near = misses[other] < min(TRACKING_TOLERANCE, misses[j] / 2, others_miss / 2)
    fit = _correlation(targets[:, other], positions[:, j])
    return other if is_near and fit**2 > MIN_R_SQUARED else None


def _goes_against(targets: Floats, positions: Floats) -> Flags:
    """For each column, whether the two have a negative covariance."""
    is_negative: Flags = ((targets - targets.mean(axis=0)) * positions).sum(axis=0) < 0
    return is_negative


def _correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / np.sqrt((first @ first) * (second @ second) + ROUNDING))
