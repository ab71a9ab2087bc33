"""The checks of the accelerometer, and of force and touch."""

from collections.abc import Iterator
from dataclasses import dataclass

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import BlindSpot, Check, CheckInput, CheckResult, Coverage
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.coverage import RELEARN
from gap_monitor.checks.dynamics.learner import BaselineFitted
from gap_monitor.checks.forces.accelerometer import (
    GROSS_OFFSET,
    AccelerometerMeter,
    AccelerometerMeterState,
    judge_accelerometer,
)
from gap_monitor.checks.forces.baseline import ForceBaseline, threshold
from gap_monitor.checks.forces.contacts import judge_grasp, judge_sensor
from gap_monitor.checks.forces.ticks import ForceTick
from gap_monitor.checks.forces.touch import TouchMeters, TouchMetersState
from gap_monitor.checks.forces.wrenches import LASTING_BLOCKS, judge_wrench
from gap_monitor.checks.vitals.window import BLOCK
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import JobResult
from gap_monitor.signals.requests import Relearn, Request
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.parts.force_sensors import ACCELERATION
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.state import ComponentState

#: ns for which a verdict stands without a new reading and a new prediction.
VERDICT_LIFETIME = SECOND
#: The least share by which the feet must bear more than they did, for a payload.
MIN_WEIGHT_SHARE = 0.05
#: The least m/s at which they must slide, for a slippery floor.
MIN_SLIDING = 0.05


def force_checks(config: Config, robot: Robot, baseline: Baseline | None) -> Iterator[Check]:
    """Those for which the robot has sensors."""
    if not robot.force_sensors:
        return
    declared, forces = robot.force_sensors.declared, baseline.forces if baseline else None
    if declared.has_accelerometer:
        yield AccelerometerCheck(robot, forces)
    if declared.wrenches or declared.contacts:
        yield TouchCheck(config, robot, forces)


def _tick_of(robot: Robot, inputs: CheckInput) -> ForceTick | None:
    prediction, frame = inputs.twin.prediction, inputs.frame
    if not prediction or not prediction.forces or inputs.is_down:
        return None
    estimate, command = inputs.twin.estimate, inputs.commands.rows[-1]
    return ForceTick.of(robot, frame.time, frame.state, estimate, prediction.forces, command)


def _after(event: JobResult | Request, baseline: ForceBaseline | None) -> ForceBaseline | None:
    """The baseline that applies after an event."""
    match event:
        case BaselineFitted(Baseline(forces=learned)):
            return learned
        case Relearn():
            return None
    return baseline


def _unjudged(what: str, why: str) -> CheckResult:
    return CheckResult((), Coverage.of(blind_spots=[BlindSpot(what, why)]))


@dataclass
class AccelerometerState(ComponentState):
    baseline: ForceBaseline | None
    meter: AccelerometerMeterState
    finding: Finding | None = None
    judged_at: int = 0  # ns; 0 while there is no verdict.


class AccelerometerCheck(Check):
    """Finds a bias, a wrong scale, a turned mounting, vibration, and a placeholder."""

    name = "accelerometer"
    group = CheckGroup.TWIN
    state: AccelerometerState

    def __init__(self, robot: Robot, baseline: ForceBaseline | None) -> None:
        self._robot, self._meter = robot, AccelerometerMeter(robot)
        self.state = AccelerometerState(baseline, self._meter.state)

    def receive(self, time: int, event: JobResult | Request) -> None:
        self.state.baseline = _after(event, self.state.baseline)

    def reset(self) -> None:
        self._meter.reset()
        self.state.judged_at = 0

    def step(self, inputs: CheckInput) -> CheckResult:
        state, time = self.state, inputs.frame.time
        baseline = state.baseline.accelerometer if state.baseline else None
        if state.meter.time and time - state.meter.time > VERDICT_LIFETIME:
            self.reset()
        tick = _tick_of(self._robot, inputs)
        if tick and self._meter.step(tick) and (window := self._meter.window()):
            state.finding, state.judged_at = judge_accelerometer(window, baseline), time
        if not state.judged_at:
            return _unjudged(ACCELERATION, "it has not been compared for long enough")
        gross = BlindSpot(ACCELERATION, "it has no baseline", f"an offset of {GROSS_OFFSET} m/s²")
        coverage = Coverage.of(Scope.ACCELEROMETER, blind_spots=[] if baseline else [gross])
        return CheckResult([state.finding] if state.finding else [], coverage)


@dataclass
class TouchState(ComponentState):
    baseline: ForceBaseline | None
    meters: TouchMetersState
    findings: tuple[Finding, ...] = ()
    judged_at: int = 0  # ns; 0 while there is no verdict.


class TouchCheck(Check):
    """Finds faults of force and contact sensors, a slipping grasp, and a heavier load."""

    name = "touch"
    group = CheckGroup.TWIN
    state: TouchState

    def __init__(self, config: Config, robot: Robot, baseline: ForceBaseline | None) -> None:
        self._robot, self._meters = robot, TouchMeters(config, robot)
        self.state = TouchState(baseline, self._meters.state)

    def receive(self, time: int, event: JobResult | Request) -> None:
        self.state.baseline = _after(event, self.state.baseline)

    def reset(self) -> None:
        self._meters.reset()
        self.state.judged_at = 0

    def step(self, inputs: CheckInput) -> CheckResult:
        state, time = self.state, inputs.frame.time
        if not (baseline := state.baseline):
            return _unjudged("force and touch", "there is no baseline yet")
        if state.judged_at and time - state.judged_at > VERDICT_LIFETIME:
            self.reset()
        if tick := _tick_of(self._robot, inputs):
            self._meters.step(tick, baseline.contacts)
            if time - state.judged_at >= BLOCK:
                state.findings, state.judged_at = tuple(self._judge(baseline)), time
        if not state.judged_at:
            return _unjudged("force and touch", "the twin has no new prediction")
        scopes = Scope.WRENCH, Scope.CONTACTS, Scope.GRASP
        spots, untested = self._blind_spots(baseline), self._untested()
        return CheckResult(
            state.findings, Coverage.of(*scopes, blind_spots=spots, untested=untested)
        )

    def _judge(self, baseline: ForceBaseline) -> Iterator[Finding]:
        meters = self._meters
        for wrench in meters.wrenches:
            known = baseline.wrenches.get(wrench.name)
            if known and (finding := judge_wrench(wrench, known)):
                yield finding
        contacts = [
            (m, baseline.contacts[m.name]) for m in meters.contacts if m.name in baseline.contacts
        ]
        faults = [fault for pair in contacts if (fault := judge_sensor(*pair))]
        yield from faults
        if faults:  # All else rests on those sensors.
            return
        # Each finger sees the same slip.
        yield from [slip for pair in contacts if (slip := judge_grasp(*pair))][:1]
        yield from self._judge_feet(baseline)

    def _judge_feet(self, baseline: ForceBaseline) -> Iterator[Finding]:
        meters = self._meters
        if meters.footing and baseline.peak_sliding is not None:
            speed = meters.footing.speed
            if speed > threshold(baseline.peak_sliding, MIN_SLIDING):
                text = f"The feet slide at {speed:.2f} m/s while they bear weight"
                yield Finding("foot_slip", "floor", text)
        if baseline.weight and meters.weight:
            share = meters.weight / baseline.weight.total - 1
            if share > threshold(baseline.weight.peak_share, MIN_WEIGHT_SHARE):
                assert self._robot.base is not None
                base = self._robot.model.body(self._robot.base.id)
                mass = share * float(base.subtreemass[0])
                text = f"The feet bear {mass:.2g} kg more than they did"
                yield Finding("foot_load", base.name, text, mass, "kg")

    def _blind_spots(self, baseline: ForceBaseline) -> Iterator[BlindSpot]:
        for meter in self._meters.contacts:
            if meter.name not in baseline.contacts or not baseline.contacts[meter.name].level:
                yield BlindSpot(meter.name, "it felt nothing in the baseline", remedy=RELEARN)
        for wrench in self._meters.wrenches:
            if not (known := baseline.wrenches.get(wrench.name)):
                yield BlindSpot(
                    wrench.name, "its tool was never free in the baseline", remedy=RELEARN
                )
            elif known.heaviest is None and len(wrench.state.held):
                yield BlindSpot(
                    f"the load on {wrench.name}", "the baseline has no grasp", remedy=RELEARN
                )

    def _untested(self) -> Iterator[tuple[str, str]]:
        """What an earlier run has found stays open until the sensor has shown otherwise."""
        for meter in self._meters.contacts:
            yield ("contact_stuck" if meter.state.has_contact else "contact_dead"), meter.name
            if meter.gain is None:
                yield "contact_scale", meter.name
            if meter.lag is None:
                yield "contact_delay", meter.name
        for wrench in self._meters.wrenches:
            if len(wrench.free_blocks) < LASTING_BLOCKS:
                yield "wrench_bias", wrench.name
