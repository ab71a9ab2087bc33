"""The monitor's tick, which turns a frame into a prediction, alerts and episode records.

The monitor uses no clock, no ROS and no files, so the same frames give the same results, live or
from a log. ``docs/architecture.md`` follows one tick, and ``builder`` assembles a ``Monitor``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

import numpy as np

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.base import NO_AGENTS, BlindSpot, Check, CheckInput, CheckResult, Coverage
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.checks.streams.odometry import OdometryCheck
from gap_monitor.checks.worker import WorkerCondition, WorkerStatus, judge_worker
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.episodes.record import Record
from gap_monitor.episodes.tracker import EpisodeTracker
from gap_monitor.monitor.alerting import Alerting, AlertingState
from gap_monitor.monitor.background import Background
from gap_monitor.monitor.buffers import BuffersState, SignalBuffers
from gap_monitor.monitor.gate import GateState, InputGate
from gap_monitor.monitor.prediction import PredictionStage, PredictionStageState
from gap_monitor.monitor.surroundings import Surroundings, SurroundingsState
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.requests import Relearn
from gap_monitor.twin.agents.scene import AGENT_SIZE
from gap_monitor.twin.predictor import Prediction
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

if TYPE_CHECKING:  # Only a robot among other agents loads these.
    from gap_monitor.checks.agents.behavior import BehaviorCheck
    from gap_monitor.checks.agents.swarm import SwarmCheck

_SomeCheck = TypeVar("_SomeCheck", bound=Check)


class Tick(NamedTuple):
    """The output of ``Monitor.step`` for one frame."""

    frame: Frame  # The input frame, with the results of background jobs added.
    prediction: Prediction | None
    results: dict[str, CheckResult]  # By check name, and for the ``input`` and the ``worker``.
    alerts: list[Alert]  # The alerts that were raised, updated or cleared on this tick.
    records: list[Record]  # One for each episode that ended on this tick.


@dataclass
class MonitorState(ComponentState):
    """Everything that is carried from tick to tick. A replay file starts with a snapshot of it."""

    gate: GateState
    buffers: BuffersState
    predictor: PredictionStageState
    checks: dict[str, ComponentState]
    alerting: AlertingState
    surroundings: SurroundingsState
    time: int = 0  # The time of the last frame, in ns.
    worker: WorkerCondition = WorkerCondition.WORKING


class Monitor:
    """Runs each frame through the gate, the step twin, the checks and the alerting stage."""

    def __init__(
        self,
        config: Config,
        robot: Robot,
        *,
        gate: InputGate,
        buffers: SignalBuffers,
        predictor: PredictionStage,
        checks: Sequence[Check],
        alerting: Alerting,
        background: Background,
        episodes: EpisodeTracker,
    ) -> None:
        self.config, self.robot, self.layout = config, robot, robot.layout
        self.gate, self.modes = gate, gate.modes
        self.buffers = buffers
        self.predictor = predictor
        self.surroundings = Surroundings(config, robot)
        self.checks = checks
        self.alerting, self.alerts = alerting, alerting.manager
        self.background = background
        self.episodes = episodes
        self._checks_by_type = {type(check): check for check in checks}
        self._dynamics = self.check(DynamicsCheck)
        self._perception = self.check(PerceptionCheck)
        self._policy = self.check(PolicyCheck)
        self._odometry = self.check(OdometryCheck) if robot.drive else None
        by_name = {check.name: check for check in checks}
        self.behavior = cast("BehaviorCheck | None", by_name.get("behavior"))
        self._swarm = cast("SwarmCheck | None", by_name.get("swarm"))
        #: What each check judged on the last tick, by its name.
        self.coverage = {check.name: Coverage.of() for check in checks}
        self.state = MonitorState(
            gate=gate.state,
            buffers=buffers.state,
            predictor=predictor.state,
            checks={check.name: check.state for check in checks},
            alerting=alerting.state,
            surroundings=self.surroundings.state,
        )

    def check(self, check_type: type[_SomeCheck]) -> _SomeCheck:
        """The monitor's instance of ``check_type``, for reading its score, baseline and so on."""
        return cast(_SomeCheck, self._checks_by_type[check_type])

    @property
    def blind_spots(self) -> list[BlindSpot]:
        """All that could not be judged on the last tick."""
        spots = [spot for coverage in self.coverage.values() for spot in coverage.blind_spots]
        # The detector's alarm may have gone to another alert, or just have been restarted for one.
        is_restarted = math.isnan(self._dynamics.score) and not spots
        if is_restarted or (self._dynamics.is_alarmed and not self.alerts.change):
            spots.append(BlindSpot("the dynamics", "another fault disturbs the twin"))
        if self.state.alerting.is_health_ruled_out and not self.alerts.ruling_out_health:
            spots.append(BlindSpot("the robot", "it has not yet been seen to work again"))
        return spots

    @property
    def doubles(self) -> Floats:
        """The people and vehicles in the shadow twin, with a row for each; see ``agents.scene``."""
        agents = self.episodes.pairing.agents
        return (
            agents.crowd.agents if agents and self.episodes.is_open else np.zeros((0, AGENT_SIZE))
        )

    def step(self, frame: Frame) -> Tick:
        """Judge one frame. Frames come in order of time, one for each control tick."""
        # Take in what finished in the background, and what the operator asked for.
        frame = self.background.with_results(frame)
        self.state.time = frame.time
        alerts = self._deliver_events(frame)

        # Find the robot's mode, and whether the frame is fit to be judged.
        admission = self.gate.step(frame)
        records = self.episodes.end_by_mode(self.modes.name) if admission.mode_changed else []
        if admission.breaks_continuity:
            self._reset(frame)

        # Predict the frame with the twin, and let each check judge it.
        inputs = self._predict(frame, is_valid=admission.is_valid)
        results = {"input": admission.result, "worker": judge_worker(self.state.worker)}
        for check in self.checks:
            if skipped := self.gate.coverage_if_skipped(check, frame, admission):
                check.skip(frame)
                results[check.name] = CheckResult((), skipped)
            else:
                results[check.name] = check.step(inputs)
        self.coverage = {name: result.coverage for name, result in results.items()}

        # Turn the findings into alerts, start any slow work that is due, and end episodes.
        alerts += self.alerting.step(frame.time, results.values(), self._dynamics)
        self._perception.may_learn = not self.state.alerting.is_health_ruled_out
        self._schedule_jobs(inputs)
        is_interrupted = not admission.is_valid or frame.jumped or self.gate.is_degraded
        records += self.episodes.end_tick(frame, self.alerts.open, is_interrupted=is_interrupted)
        return Tick(frame, inputs.twin.prediction, results, alerts, self._with_parameters(records))

    def finish(self) -> list[Record]:
        """End the open episode because the input has ended, and return the last records."""
        return self._with_parameters(self.episodes.stop())

    def _with_parameters(self, records: list[Record]) -> list[Record]:
        return [replace(record, parameters=self._dynamics.parameters()) for record in records]

    def _deliver_events(self, frame: Frame) -> list[Alert]:
        """Pass the frame's job results, then its requests, to the checks and the other stages."""
        alerts = []
        for event in (*frame.results, *frame.requests):
            for check in self.checks:
                check.receive(frame.time, event)
            alerts += self.alerting.receive(frame.time, event)
            if isinstance(event, WorkerStatus):
                self.state.worker = event.condition
            elif isinstance(event, Relearn):
                self.background.relearn()
        return alerts

    def _reset(self, frame: Frame) -> None:
        """Start every window afresh, so that nothing is compared across a break in the data."""
        self.buffers.reset(frame)
        self.predictor.reset()
        self.background.reset()
        self.surroundings.reset()
        for check in self.checks:
            check.reset()

    def _predict(self, frame: Frame, *, is_valid: bool) -> CheckInput:
        """Add the frame to the buffers, and run the step twin if the current mode enables it."""
        buffers, enabled = self.buffers, self.modes.enabled if is_valid else ()
        new_commands = buffers.extend(frame)
        self.background.note_commands(new_commands)
        if CheckGroup.STREAM in enabled:
            buffers.rate_meter.step(frame)
        if self._odometry:
            frame = self._odometry.without_copies(frame)
        if CheckGroup.TWIN in enabled:
            twin = self.predictor.step(frame, buffers.commands, buffers.rate_meter.rates)
        else:
            twin = self.predictor.idle()
        return CheckInput(
            frame=frame,
            readings=buffers.readings,
            commands=buffers.commands,
            goals=buffers.goals,
            rates=buffers.rate_meter.rates,
            twin=twin,
            is_at_work=CheckGroup.TWIN in self.modes.enabled,
            is_down=self.alerts.has_open("fall"),
            degraded=self.gate.is_degraded,
            agents=self.surroundings.step(frame, buffers.readings)
            if CheckGroup.AGENTS in enabled
            else NO_AGENTS,
        )

    def _schedule_jobs(self, inputs: CheckInput) -> None:
        self.background.submit(self._policy.due_job(inputs.frame.time))
        self.background.submit(self.episodes.pairing.due_job())
        if self._swarm:
            self.background.submit(self._swarm.due_job())
        if inputs.twin.error:
            self.background.reset()
        # ``predicted_at`` is None after a reset, until valid frames let the twin predict again.
        if self.predictor.predicted_at is not None:
            self.background.step(inputs, self.alerting, self._dynamics)
