"""The policy in the twin, from a moment of a log and on its goals, with something changed."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.episodes.evaluator import Evaluator, row_of
from gap_monitor.episodes.task import EVENTS
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.fit.parameters import adjustable
from gap_monitor.tools.stress.changes import Change, Sensors, altered
from gap_monitor.twin.physics import DivergedError, make_accurate
from gap_monitor.twin.shadow import ShadowTwin
from gap_monitor.utils.errors import InputError, unknown

#: With no limit from the user, a task's error fails at this many times that with no change.
WORSE = 2.0
_ERRORS = ("position_error", "velocity_error", "tracking_error")
#: s of the policy's running after which a trial starts, unless the user says when.
LEAD_IN = 1.0


class Trial(NamedTuple):
    metrics: dict[str, float]
    failure: str  # Empty for none.


class WhatIf:
    """Reads the whole log, for its alerts. ``at`` and ``seconds`` choose the part to run again."""

    def __init__(
        self, setup: Setup, frames: Iterable[Frame], at: float | None, seconds: float
    ) -> None:
        if not setup.policy:
            raise InputError("stress needs a policy that the twin can run; the config has none")
        self._setup, self.seconds = setup, seconds
        self.robot = adjustable(setup.config, setup.robot)
        monitor, alerts = offline_monitor(replace(setup, robot=self.robot)), dict[int, Alert]()
        comparison = monitor.check(PolicyCheck).comparison
        self._goals: list[Series] = []
        start = None
        for frame in frames:
            tick = monitor.step(frame)
            alerts |= {alert.id: alert for alert in tick.alerts}
            if start is not None:
                self._goals += [frame.goal] * bool(
                    len(frame.goal.times) and frame.time <= start + seconds * SECOND
                )
            elif tick.prediction and "policy" in monitor.modes.enabled and comparison:
                at = frame.time / SECOND + LEAD_IN if at is None else at
                if frame.time >= nanoseconds(at):
                    start, self._state = frame.time, monitor.predictor.twin.estimate.copy()
                    self._inputs = copy.deepcopy((monitor.buffers.commands, monitor.buffers.goals))
                    self._memory = copy.copy(comparison.memory_before(start, self._inputs[1]))
                    self._voltage = self.robot.voltage(monitor.buffers.readings)
        if start is None:
            when = "" if at is None else f" from {at:.3g} s on"
            raise InputError(f"the log has no moment{when} at which the twin follows the policy")
        self.start, self.alerts = start, list(alerts.values())
        self.limits: dict[str, float] = {}
        self._must_succeed = False
        make_accurate(self.robot.model, setup.config.twin.timestep)

    def judge_by(self, limits: Mapping[str, float]) -> Trial:
        """Settle what a failure is, and return the trial with no change."""
        self.limits = dict(limits)
        plain = self.run(())
        for name in (name for name in limits if name not in plain.metrics and not plain.failure):
            raise InputError(f"--limit: {unknown('metric', name, plain.metrics)}")
        self._must_succeed = bool(plain.metrics.get("success"))
        if not (limits or self._must_succeed):
            own = [name for name in _ERRORS if plain.metrics.get(name)]
            self.limits = {name: WORSE * plain.metrics[name] for name in own[:1]}
        return plain

    @property
    def rule(self) -> str:
        parts = ["a fall, a collision or a safety stop", *["no success"] * self._must_succeed]
        return ", or ".join(
            parts + [f"{name} above {most:.3g}" for name, most in self.limits.items()]
        )

    def run(self, changes: Sequence[Change], unit: int = 0) -> Trial:
        config, period = self._setup.config, 1 / self._setup.config.rate
        policy = self._setup.policy
        assert policy is not None
        robot = altered(config, self.robot, changes, unit)
        commands, goals = self._inputs[0], copy.deepcopy(self._inputs[1])
        twin, sensors = (
            ShadowTwin(config, robot, policy),
            Sensors(robot, changes, period, unit),
        )
        twin.start(self.start, self._state, commands, goals.latest, self._memory)
        if lacks := policy.lacks(twin.readings, goals.latest):
            raise InputError(f"the twin cannot run the policy without {lacks}")
        evaluator, due = Evaluator(config, robot, self._setup.task), self._goals[::-1]
        evaluator.start("")
        for tick in range(1, round(self.seconds / period) + 1):
            time = self.start + tick * nanoseconds(period)
            while due and due[-1].times[0] < time:
                goals.extend(due.pop())
            twin.readings[:] = sensors.read(twin.readings)
            try:
                twin.advance(time, commands, goals, self._voltage)
            except DivergedError:
                return Trial({}, f"the twin diverges after {tick * period:.1f} s")
            except PolicyError as error:
                return Trial({}, f"the policy {error}")
            row = row_of(twin.readings, twin.command, goals.latest)
            evaluator.step(period, row, row)
            evaluator.follow(time, twin.sent)
            events = evaluator.outcome.results()
            if event := next((EVENTS[name][0] for name in EVENTS if events.get(name)), ""):
                return Trial(
                    evaluator.results(), f"a {event.replace('_', ' ')} after {tick * period:.1f} s"
                )
        return Trial(found := evaluator.results(), self.failure_in(found))

    def failure_in(self, metrics: Mapping[str, float]) -> str:
        if self._must_succeed and not metrics.get("success"):
            return "no success"
        over = (name for name, most in self.limits.items() if metrics.get(name, 0) > most)
        return next((f"{name} {metrics[name]:.3g}" for name in over), "")
