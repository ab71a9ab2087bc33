"""The first stage of a tick: which mode the robot is in, and whether the frame can be judged."""

from dataclasses import dataclass
from typing import NamedTuple

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckResult, Coverage
from gap_monitor.checks.streams.validity import InputValidator
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.modes import Modes, ModesState
from gap_monitor.signals.requests import Pause, Resume, SetDegraded
from gap_monitor.utils.state import ComponentState

_COVERAGE = Coverage.of(Scope.INPUT, Scope.SILENCE)
_SHED = Coverage.of(Scope.INPUT)


class Admission(NamedTuple):
    """The gate's verdict on one frame."""

    result: CheckResult  # Findings on the input, and on the monitor itself.
    enabled: tuple[CheckGroup, ...]  # The groups of checks that the robot's mode asks for.
    is_valid: bool  # The frame has state and is not shed, and no topic is stale or invalid.
    mode_changed: bool  # Also true when the operator paused or resumed.
    breaks_continuity: bool  # No data from before this frame may be compared with later data.


@dataclass
class GateState(ComponentState):
    modes: ModesState
    is_degraded: bool = False  # The node is short of CPU time, and has given up episodes.


class InputGate:
    """Tracks the robot's mode, validates each frame, and decides which checks may run on it.

    ``ticks`` counts the frames that have state, and ``ticks_degraded`` those of them that came
    while the node was degraded. ``ticks_shed`` counts the frames that were shed.
    """

    def __init__(self, config: Config, layout: Layout) -> None:
        self.modes = Modes(config, layout)
        self._validator = InputValidator(config.sources)
        self.state = GateState(self.modes.state)
        self.ticks = self.ticks_shed = self.ticks_degraded = 0

    @property
    def is_degraded(self) -> bool:
        return self.state.is_degraded

    def step(self, frame: Frame) -> Admission:
        was_paused = self.modes.paused
        for request in frame.requests:
            if isinstance(request, Pause | Resume):
                self.modes.set_paused(isinstance(request, Pause))
            elif isinstance(request, SetDegraded):
                self.state.is_degraded = request.degraded
        mode_changed = self.modes.step(frame) or self.modes.paused != was_paused
        self._count(frame)

        findings, enabled = [], self.modes.enabled
        if enabled and not frame.shed:  # In a shed frame, silence may be the node's own.
            findings += self._validator.problems(frame, self.modes.seconds_watched(frame.time))
        if frame.shed:
            findings.append(Finding("overloaded", "monitor", "The monitor cannot keep up"))
        is_valid = frame.has_state and not findings
        if frame.disk_error:
            findings.append(Finding("disk", "monitor", f"Recording fails: {frame.disk_error}"))
        if self.is_degraded:
            text = "The monitor is short of time: it still checks, but pairs no episodes"
            findings.append(Finding("degraded", "monitor", text))
        breaks_continuity = not is_valid or frame.jumped or mode_changed
        coverage = _SHED if frame.shed else _COVERAGE
        is_switched_off = not (enabled or self.modes.paused)
        if unheard := self._validator.unheard(frame, is_switched_off=is_switched_off):
            coverage = coverage._replace(untested=frozenset(unheard))
        result = CheckResult(findings, coverage)
        return Admission(result, enabled, is_valid, mode_changed, breaks_continuity)

    def _count(self, frame: Frame) -> None:
        if frame.shed:
            self.ticks_shed += 1
        if frame.has_state:
            self.ticks += 1
            if self.is_degraded:
                self.ticks_degraded += 1

    def coverage_if_skipped(
        self, check: Check, frame: Frame, admission: Admission
    ) -> Coverage | None:
        """None if the check may run on this frame. Otherwise its coverage, which says why not."""
        enabled = admission.enabled
        if admission.is_valid and enabled and (check.group is None or check.group in enabled):
            return None
        if not enabled or (check.group and check.group not in enabled):
            if enabled and check.group is not CheckGroup.TWIN:
                return Coverage.of()  # The config does not ask for it in this mode.
            why = self.modes.why_paused
        elif not frame.has_state:
            why = "no state has arrived"
        elif check.needs_valid_input and not admission.is_valid:
            why = "the input is stale, invalid or shed"
        else:
            return None
        return Coverage.of(blind_spots=[BlindSpot(f"the {check.name}", why)])
