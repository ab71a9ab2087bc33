"""The check of whether each joint's position and velocity agree with each other."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.checks.streams.kernels import (
    DISPLACEMENT,
    JOINT_SUMS,
    PATH_LENGTH,
    VELOCITY_INTEGRAL,
    integrate_joints,
)
from gap_monitor.checks.streams.scale_fit import FORGETTING, ScaleFit
from gap_monitor.config.modes import CheckGroup
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState

#: The window, in ns, over which the change of position is compared with the integral of velocity.
WINDOW = SECOND // 4
#: A window with less travel than this, in rad or m, is ignored: encoder steps and a velocity bias
#: could explain it.
MIN_TRAVEL = 0.03
#: An encoder is frozen once its position has stayed the same through this many windows in which the
#: velocity reports motion. A single window could be a glitch.
FROZEN_WINDOWS = 2
#: A velocity is frozen once it has read exactly zero through this many windows of travel. A coarse
#: one reads zero in slow motion too, but not for that long.
SILENT_WINDOWS = 4
#: A scale is judged on more windows of motion than this, so that a correlation means something.
MIN_WINDOWS = 3


@dataclass
class JointCheckState(ComponentState):
    previous: Floats  # (3, joints): the time, position and velocity of the last sample.
    sums: Floats  # (JOINT_SUMS, joints), over the open window.
    scale_fits: Floats  # (4, joints): the fields of a ``ScaleFit``.
    frozen_windows: Ints  # (joints,)
    silent_windows: Ints  # (joints,)
    window_start: int = 0  # ns


class JointCheck(Check):
    """Finds frozen encoders, and velocities in other units than their positions."""

    name = "joints"
    group = CheckGroup.STREAM
    state: JointCheckState

    def __init__(self, layout: Layout) -> None:
        self._joints = joints = layout.joints
        self._columns = layout.of_joints("position"), layout.of_joints("velocity")
        self._wraps = layout.joints_that_wrap()
        self.state = JointCheckState(
            previous=np.full((3, len(joints)), np.nan),
            sums=np.zeros((JOINT_SUMS, len(joints))),
            scale_fits=np.zeros((len(ScaleFit._fields), len(joints))),
            frozen_windows=np.zeros(len(joints), np.int64),
            silent_windows=np.zeros(len(joints), np.int64),
        )
        self._result: CheckResult | None = None  # Cached until the next window closes.

    def reset(self) -> None:
        self.state.previous[:] = np.nan
        self.state.sums[:] = 0.0

    def step(self, inputs: CheckInput) -> CheckResult:
        state, frame = self.state, inputs.frame
        integrate_joints(*frame.state, *self._columns, self._wraps, state.previous, state.sums)
        if frame.time - state.window_start >= WINDOW:
            self._close_window()
            state.window_start, self._result = frame.time, None
        if self._result is None:
            self._result = CheckResult(self._frozen() + self._misscaled(), self._coverage())
        return self._result

    def _coverage(self) -> Coverage:
        """Until a joint has moved enough for a test, an alert from an earlier run stays open."""
        untested = []
        for joint, windows in zip(self._joints, self.state.scale_fits[-1].tolist(), strict=True):
            if windows <= MIN_WINDOWS:
                untested.append(("sensor_scale", joint))
            if not windows:
                untested.append(("frozen", joint))
        return Coverage.of(Scope.STREAM, untested=untested)

    def _close_window(self) -> None:
        state = self.state
        change, integral = state.sums[DISPLACEMENT], state.sums[VELOCITY_INTEGRAL]
        is_still = state.sums[PATH_LENGTH] == 0
        reports_motion = np.abs(integral) > MIN_TRAVEL
        state.frozen_windows[:] = np.where(is_still, state.frozen_windows + reports_motion, 0)
        travels = np.abs(change) > MIN_TRAVEL
        state.silent_windows[:] = np.where(integral == 0, state.silent_windows + travels, 0)
        moved = ~is_still & (integral != 0) & (reports_motion | travels)
        terms = np.array([change * integral, change**2, integral**2, np.ones_like(change)])
        state.scale_fits[:, moved] = FORGETTING * state.scale_fits[:, moved] + terms[:, moved]
        state.sums[:] = 0.0

    def _frozen(self) -> list[Finding]:
        findings = []
        for j in np.flatnonzero(self.state.frozen_windows >= FROZEN_WINDOWS):
            text = f"{self._joints[j]} reports motion, but its position does not change"
            findings.append(Finding("frozen", self._joints[j], text))
        for j in np.flatnonzero(self.state.silent_windows >= SILENT_WINDOWS):
            text = f"{self._joints[j]} moves, but its velocity reads zero"
            findings.append(Finding("frozen", self._joints[j], text))
        return findings

    def _misscaled(self) -> list[Finding]:
        findings = []
        fits = map(ScaleFit._make, self.state.scale_fits.T.tolist())
        for joint, fit in zip(self._joints, fits, strict=True):
            if fit.windows > MIN_WINDOWS and fit.is_misscaled:
                text = f"{joint} velocity is {fit.slope:.3g} times what its position shows"
                findings.append(Finding("sensor_scale", joint, text, fit.slope))
        return findings
