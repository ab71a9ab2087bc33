"""Rerunning part of a log in the twin, with the policy, the logged goals and a chosen change."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.config.modes import CheckGroup
from gap_monitor.episodes.evaluator import Evaluator, signal_row
from gap_monitor.episodes.task import EVENTS
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.stress.changes import FaultySensors, StressChange, changed_robot
from gap_monitor.tools.stress.results import StressTrial
from gap_monitor.twin.parameters.adjusting import adjustable_robot
from gap_monitor.twin.physics import DivergedError, make_accurate
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shadow import ShadowTwin
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats

#: If the user sets no limit, a trial fails when the task's error exceeds this many times the error
#: of the unchanged trial.
FAILING_ERROR_FACTOR = 2.0
#: The task's error is the first of these metrics that it has.
TASK_ERRORS = ("position_error", "velocity_error", "tracking_error")
#: How long the policy has run in the log when trials start, in s, unless the user gives a start
#: time. This gives the twin and the policy check time to catch up with the robot.
LEAD_IN = 1.0

#: Takes the twin's readings on each tick, and gives the agents around, as ``others`` of a policy.
Company = Callable[[Floats], Floats]


@dataclass(frozen=True, kw_only=True)
class _StartingPoint:
    """The robot at the moment from which every trial runs."""

    time: int  # ns.
    state: Floats
    commands: History
    goals: Goals
    policy_memory: Floats | None
    voltage: float


class WhatIf:
    """Runs trials of the policy in a changed twin, all from the same moment of a log.

    Trials start at ``at`` s in the log and last for ``seconds``. The constructor reads the whole
    log, for its alerts, and raises ``InputError`` if the log has no such moment at which the twin
    follows the policy. Call ``judge_by`` before ``run``.
    """

    def __init__(
        self, setup: Setup, frames: Iterable[Frame], at: float | None, seconds: float
    ) -> None:
        if not setup.policy:
            raise InputError("stress needs a policy that the twin can run without cameras")
        self.setup = setup
        self.seconds = seconds
        self.alerts: list[Alert] = []
        self._robot = adjustable_robot(setup.config, setup.robot)
        self._later_goals: list[Series] = []
        self._origin = self._read_log(frames, at)
        self._limits: dict[str, float] = {}
        self._must_succeed = False
        make_accurate(self._robot.model, setup.config.twin.timestep)

    @property
    def start(self) -> int:
        """When trials start, in ns."""
        return self._origin.time

    @property
    def rule(self) -> str:
        """What counts as a failure, in words."""
        parts = ["a fall, a collision or a safety stop"]
        if self._must_succeed:
            parts.append("no success")
        parts += [f"{name} above {limit:.3g}" for name, limit in self._limits.items()]
        return ", or ".join(parts)

    def judge_by(self, limits: Mapping[str, float]) -> StressTrial:
        """Set what counts as a failure, from ``limits`` on metrics and a trial with no change.

        Returns that unchanged trial.
        """
        self._limits = dict(limits)
        unchanged = self.run(())
        metrics = unchanged.metrics
        for name in limits:
            if name not in metrics and not unchanged.failure:
                raise InputError(f"--limit: {unknown('metric', name, metrics)}")
        self._must_succeed = bool(metrics.get("success"))
        task_error = next((name for name in TASK_ERRORS if metrics.get(name)), None)
        if task_error and not (limits or self._must_succeed):
            self._limits = {task_error: FAILING_ERROR_FACTOR * metrics[task_error]}
        return unchanged

    def run(
        self, changes: Sequence[StressChange], sibling: int = 0, company: Company | None = None
    ) -> StressTrial:
        """Run one trial with ``changes``.

        ``sibling`` is as in ``changed_robot``, and also seeds the sensors' noise.
        """
        config, origin = self.setup.config, self._origin
        period = 1 / config.rate
        robot = changed_robot(self._robot, changes, sibling)
        sensors = FaultySensors(changes, period, seed=sibling)
        goals, later_goals = copy.deepcopy(origin.goals), deque(self._later_goals)
        twin = self._started_twin(robot, goals)
        evaluator = Evaluator(config, robot, self.setup.task)
        evaluator.start("")
        for tick in range(1, round(self.seconds / period) + 1):
            time = origin.time + tick * nanoseconds(period)
            while later_goals and later_goals[0].times[0] < time:
                goals.extend(later_goals.popleft())
            twin.others = company(twin.readings) if company else None
            twin.readings[:] = sensors.read(twin.readings)
            try:
                twin.advance(time, origin.commands, goals, origin.voltage)
            except DivergedError:
                return StressTrial({}, f"the twin diverges after {tick * period:.1f} s")
            except PolicyError as error:
                return StressTrial({}, f"the policy {error}")
            row = signal_row(twin.readings, twin.command, goals.latest)
            evaluator.step(period, row, row)
            evaluator.add_commands(time, twin.sent)
            if event := _first_event(evaluator):
                return StressTrial(evaluator.results(), f"a {event} after {tick * period:.1f} s")
        metrics = evaluator.results()
        return StressTrial(metrics, self.failure_in(metrics))

    def failure_in(self, metrics: Mapping[str, float]) -> str:
        """How a trial that ran to its end has failed; empty if it has not."""
        if self._must_succeed and not metrics.get("success"):
            return "no success"
        for name, limit in self._limits.items():
            if metrics.get(name, 0) > limit:
                return f"{name} {metrics[name]:.3g}"
        return ""

    def _read_log(self, frames: Iterable[Frame], at: float | None) -> _StartingPoint:
        """Run the monitor over the log, and return the point from which trials start.

        Also keeps the log's alerts, and the goals that arrive during a trial.
        """
        monitor = offline_monitor(replace(self.setup, robot=self._robot))
        alerts: dict[int, Alert] = {}
        origin = None
        for frame in frames:
            tick = monitor.step(frame)
            alerts |= {alert.id: alert for alert in tick.alerts}
            if origin:
                if len(frame.goal.times) and frame.time <= origin.time + self.seconds * SECOND:
                    self._later_goals.append(frame.goal)
            elif tick.prediction and CheckGroup.POLICY in monitor.modes.enabled:
                at = frame.time / SECOND + LEAD_IN if at is None else at
                if frame.time >= nanoseconds(at):
                    origin = self._starting_point(monitor, frame.time)
        if origin is None:
            when = "" if at is None else f" from {at:.3g} s on"
            raise InputError(f"the log has no moment{when} at which the twin follows the policy")
        self.alerts = list(alerts.values())
        return origin

    def _starting_point(self, monitor: Monitor, time: int) -> _StartingPoint:
        comparison = monitor.check(PolicyCheck).comparison
        assert comparison is not None
        commands, goals = copy.deepcopy((monitor.buffers.commands, monitor.buffers.goals))
        return _StartingPoint(
            time=time,
            state=monitor.predictor.twin.estimate.copy(),
            commands=commands,
            goals=goals,
            policy_memory=copy.copy(comparison.memory_before(time, goals)),
            voltage=self._robot.voltage(monitor.buffers.readings),
        )

    def _started_twin(self, robot: Robot, goals: Goals) -> ShadowTwin:
        policy, origin = self.setup.policy, self._origin
        assert policy is not None
        twin = ShadowTwin(self.setup.config, robot, policy)
        twin.start(origin.time, origin.state, origin.commands, goals.latest, origin.policy_memory)
        if missing := policy.missing_input(twin.readings, goals.latest):
            raise InputError(f"the twin cannot run the policy without {missing}")
        return twin


def _first_event(evaluator: Evaluator) -> str:
    """A collision, a fall or a safety stop that has happened, in words; empty if none has."""
    counts = evaluator.outcome.results()
    for metric, (event, _) in EVENTS.items():
        if counts.get(metric):
            return event.replace("_", " ")
    return ""
