"""The engine: frames in; comparisons, alerts and records out. No clock, no ROS, no files."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core import residuals, rotations, tables
from gap_monitor.core.history import History
from gap_monitor.core.jit import Floats, Ints
from gap_monitor.core.snapshot import Stateful
from gap_monitor.diagnosis.alerts import Alert, AlertBook
from gap_monitor.diagnosis.change import ChangeDetector
from gap_monitor.diagnosis.contract import contract_findings
from gap_monitor.diagnosis.healthy import Healthy
from gap_monitor.diagnosis.investigator import Investigator
from gap_monitor.diagnosis.jobs import Helper, Inline
from gap_monitor.diagnosis.verdicts import Verdicts
from gap_monitor.episodes.pairing import Pairing
from gap_monitor.episodes.provenance import provenance
from gap_monitor.episodes.task import Task
from gap_monitor.episodes.tracker import EpisodeTracker, Record
from gap_monitor.perception.sensing import KIND, Senses, Sensing
from gap_monitor.policy.cadence import Cadence
from gap_monitor.policy.check import PolicyCheck
from gap_monitor.policy.contract import Policy, PolicyError
from gap_monitor.streams import requests
from gap_monitor.streams.check import StreamCheck
from gap_monitor.streams.frame import SECOND, Finding, Frame, Series, nanoseconds
from gap_monitor.streams.goals import Goals
from gap_monitor.streams.modes import Modes
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.step import Prediction, StepTwin

#: With no prediction for this long, the monitor is waiting, whatever it last concluded.
PATIENCE = SECOND // 2


@dataclass
class Tick:
    """What one frame led to."""

    frame: Frame
    prediction: Prediction | None = None
    alerts: list[Alert] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)


class Monitor(Stateful):
    """The same frames always give the same results, live or from a file."""

    MEMORY = (
        *("streams", "twin", "detector", "alerts", "episodes", "_commands", "_goals"),
        *("modes", "readings", "_predicted_at", "_time", "policy_check", "_cadence", "verdicts"),
        "sensing",
    )

    def __init__(
        self,
        config: Config,
        robot: Robot,
        task: Task,
        policy: Policy | None = None,
        healthy: Healthy | None = None,
        senses: Senses | None = None,
    ) -> None:
        self.config, self.robot, self.task = config, robot, task
        self.layout = layout = robot.layout
        self.policy = policy
        self.provenance = provenance(config, robot, self.policy, task)
        self.streams = StreamCheck(config, layout)
        self.modes = Modes(config, layout)
        self.detector = ChangeDetector(config, robot, healthy)
        self.alerts = AlertBook()
        self.verdicts = Verdicts(config, self.detector, self.alerts)
        self.investigator = Investigator(config, robot, self.detector, self.verdicts)
        #: With None, the frames bring the verdicts that were given when they were recorded.
        self.helper: Helper | None = Inline(config, robot)
        #: Likewise for the sensors.
        self.senses = senses
        self.sensing = Sensing(config) if config.perception.sensors else None
        self.policy_check = PolicyCheck(config, layout, policy) if policy else None
        self._cadence = Cadence(config, layout) if config.policy else None
        pairing = Pairing(config, robot, self.policy_check, task)
        self.episodes = EpisodeTracker(task, pairing, self.provenance)
        self.twin = StepTwin(config, robot, learned=True)
        fastest = sum(source.rate or 2000 for source in config.command)
        span = config.horizon + robot.command_delay / SECOND + 2 / config.rate
        self._commands = History(round(2 * span * fastest) + 64, len(layout.command))
        commands = enumerate(config.command, len(config.state))
        lapsing = any(source.expires for source in config.command)
        self._command_rates = [(i, own.rate) for i, own in commands if own.rate and not lapsing]
        self._goals = Goals(config, layout)
        self._turning = layout.columns("command", layout.continuous)
        self.readings = np.full(len(layout.state), np.nan)
        self._predicted_at: int | None = None
        self._time = 0
        self._sums = np.zeros((4, len(layout.state)))
        self.ticks = self.shed = self.spared = 0

    def step(self, frame: Frame) -> Tick:
        tick = Tick(frame)
        self._time = frame.time
        self.ticks += bool(len(frame.state.times))
        self.shed += frame.shed
        tick.alerts = self._take_verdicts(frame)
        paused = self.modes.paused
        for action, value in map(json.loads, frame.requests):
            tick.alerts += self._obey(action, value)
        switched = self.modes.step(frame) or paused != self.modes.paused
        watched = self.modes.seconds_watched(frame.time)
        findings = self.streams.blinding(frame, watched) if self.modes.checks else []
        if frame.shed:
            findings.append(Finding("overloaded", "monitor", "The monitor cannot keep up"))
        blind = bool(findings) or not len(frame.state.times)
        if frame.disk_error:
            findings.append(Finding("disk", "monitor", f"Recording fails: {frame.disk_error}"))
        if self.modes.sparing:
            self.spared += bool(len(frame.state.times))
            text = "The monitor is short of time: it still checks, but pairs no episodes"
            findings.append(Finding("sparing", "monitor", text))
        if switched:
            tick.records = self.episodes.close("mode", mode=self.modes.name)
        if blind or frame.jumped or switched:
            self._interrupt(frame)
        self._take_commands(frame)
        self._goals.extend(frame.goal)
        residuals.hold_latest(frame.state.rows, self.readings)
        checks = {"input", "silence", "diagnosis"}
        if not blind:
            findings += self._check(tick, checks)
        if self.sensing:
            findings += self._check_sensors(self.sensing, frame, checks)
        findings, handed_over = self.verdicts.merged(frame.time, findings)
        tick.alerts += handed_over + self.alerts.update(frame.time, findings, checks)
        if self.helper and "twin" in checks and self._predicted_at is not None:
            change = self.alerts.of_key("change")
            for job in self.investigator.step(frame, self.twin.state, change, sound=self.can_see):
                self.helper.submit(job)
        self.episodes.note(self.alerts.open)
        if blind or frame.jumped or self.modes.sparing:
            tick.records += self.episodes.close("interruption")
        tick.records += self.episodes.conclude(frame.time, frame.requests)
        return tick

    def _take_verdicts(self, frame: Frame) -> list[Alert]:
        """A recorded frame keeps those on its sensors, whose messages it does not have."""
        verdicts = frame.verdicts
        if self.helper:
            kept = [own for own in verdicts if json.loads(own)["kind"] == KIND]
            verdicts = (*kept, *self.helper.collect())
        frame.verdicts = verdicts + (self.senses.collect() if self.senses else ())
        if not frame.verdicts:
            return []
        others = []
        for verdict in map(json.loads, frame.verdicts):
            if verdict["kind"] != KIND:
                others.append(verdict)
            elif self.sensing:
                self.sensing.take(frame.time, verdict)
        return self.verdicts.take(others)

    def _check_sensors(self, sensing: Sensing, frame: Frame, checks: set[str]) -> list[Finding]:
        active = KIND in self.modes.checks and bool(len(frame.state.times))
        if self.senses:
            self.senses.step(frame, active=active)
        if not active:
            sensing.pause()
            return []
        checks.add(KIND)
        return sensing.findings(frame.time)

    def _obey(self, action: str, value: Any) -> list[Alert]:
        if action in (requests.PAUSE, requests.RESUME):
            self.modes.paused = action == requests.PAUSE
        elif action == requests.SPARE:
            self.modes.sparing = bool(value)
        elif action == requests.ACCEPT:
            self.verdicts.accept(value)
        elif action == requests.ACKNOWLEDGE:
            seen = self.alerts.acknowledge(value)
            self.verdicts.accept([alert for alert in seen if alert["kind"] == "standing"])
            return seen
        elif action == requests.RELEARN:
            self.detector.forget()
            if self.senses:
                self.senses.relearn()
            self.verdicts.forget_changes()
            self.investigator = Investigator(self.config, self.robot, self.detector, self.verdicts)
            return self.alerts.withdraw(self._time, ["change"])
        return []

    def finish(self) -> list[Record]:
        """End the open episode, as the input has ended."""
        return self.episodes.close("stop")

    def _interrupt(self, frame: Frame) -> None:
        for part in (
            self.streams,
            self.twin,
            self.detector,
            self.policy_check,
            self._cadence,
            self.investigator,
        ):
            if part:
                part.interrupt()
        self._predicted_at = None
        if not len(frame.state.times):
            self._commands.clear()  # A robot that comes back may have forgotten them too.

    def _take_commands(self, frame: Frame) -> None:
        times, rows = frame.command
        if len(self._turning) and len(times):
            rows = rows.copy()
            rotations.unwrap(
                rows, (self._commands.rows if len(self._commands) else rows[:1])[-1], self._turning
            )
        self._commands.extend(times, rows)
        self.investigator.recent.note_commands(Series(times, rows))

    def _check(self, tick: Tick, checks: set[str]) -> list[Finding]:
        """Run every check that can run on this frame, and add their names to ``checks``."""
        frame, wanted, findings = tick.frame, self.modes.checks, []
        if "stream" in wanted:
            findings += self.streams.step(frame, self._commands)
            checks.update(["stream", "gyro"])
        if "twin" in wanted:
            findings += self._check_twin(tick, checks)
        if "policy" in wanted and self._cadence:
            findings += self._cadence.step(frame.command) + self._check_policy(frame, checks)
        if "episodes" not in wanted or self.modes.sparing:
            return findings
        if not frame.jumped and (tick.prediction or self._can_continue_episode()):
            self.episodes.step(frame, self.readings, self.twin.state, self._commands, self._goals)
        if failure := self.episodes.pairing.failure:
            findings.append(Finding(failure[0], "monitor", failure[1]))
        return findings

    def _check_policy(self, frame: Frame, checks: set[str]) -> list[Finding]:
        checks.update(["stream", "jumps"])
        if not self.policy_check:
            return []
        try:
            self.policy_check.step(frame, self._goals)
        except PolicyError as error:
            return [Finding("policy_error", "monitor", f"The policy {error}")]
        checks.update(["policy", "gains"])
        return contract_findings(frame.time, self.policy_check)

    def _check_twin(self, tick: Tick, checks: set[str]) -> list[Finding]:
        checks.add("twin")
        frame, self.detector.row = tick.frame, None
        try:
            hold = self._longest_hold()
            tick.prediction = self.twin.step(frame.time, frame.state, self._commands, hold)
        except DivergedError as error:
            self.twin.interrupt()
            self.detector.interrupt()
            self.investigator.interrupt()
            return [Finding("twin_diverged", "monitor", f"The twin diverged: {error}")]
        if not tick.prediction:
            return []
        self._predicted_at = tick.frame.time
        residuals.accumulate(tick.prediction.comparison, self._sums)
        judged, change = self.detector.step(tick.prediction.features)
        checks.update(["change"] * judged)
        return [change] if change else []

    def _can_continue_episode(self) -> bool:
        return self.episodes.is_open and len(self._commands) > 0

    def _longest_hold(self) -> int:
        """How long a command can be held before the next one must have been lost, in ns."""
        if not self._command_rates:
            return 2**62
        rates = self.streams.rates.tolist()
        period = 1 / max(
            min(rate, rates[i]) if rates[i] > 0 else rate for i, rate in self._command_rates
        )
        return nanoseconds(max(1.75 * period, period + 0.01))

    @property
    def inputs(self) -> tuple[History, Goals]:
        """The recent commands and goals."""
        return self._commands, self._goals

    @property
    def progress(self) -> float:
        """The share of the first learning that is done."""
        lessons = self.investigator.lessons
        return min(1.0, lessons.moving / self.config.detector.learning_time) if lessons else 1.0

    @property
    def can_see(self) -> bool:
        """Whether the data is sound enough to learn from."""
        return not any(a["kind"] == "data" and a["level"] == "error" for a in self.alerts.open)

    @property
    def state(self) -> str:
        """One word for the operator. Only ``healthy`` means that all is known to be well."""
        alerts = [alert for alert in self.alerts.open if alert["level"] != "info"]
        if self.alerts.has("overloaded"):
            return "overloaded"
        if not self.modes.checks and self.ticks:
            return "paused"
        if self.alerts.has("stale") or self.alerts.has("invalid"):
            return "stale"
        if any(alert["kind"] != "data" for alert in alerts):
            return "gap"
        if any(alert["cause"] not in ("disk", "overloaded") for alert in alerts):
            return "stale"
        if self.alerts.has("sparing") or self.alerts.has("unjudged"):
            return "overloaded"
        if self.ticks and "twin" not in self.modes.checks:
            return "healthy"
        patience = max(PATIENCE, nanoseconds(3 * self.config.horizon))
        if self._predicted_at is None or self._time - self._predicted_at > patience:
            return "waiting"
        return "healthy" if self.detector.healthy and not self.unlearned_sensors else "learning"

    @property
    def unlearned_sensors(self) -> list[str]:
        return self.sensing.learning if self.sensing and KIND in self.modes.checks else []

    def table(self, prediction: Prediction | None = None) -> tuple[Ints, Floats]:
        """As ``tables.tabulate``."""
        comparison = prediction.comparison if prediction else self._sums[:0]
        score = self.detector.score if prediction else math.nan
        return tables.tabulate(self._sums, comparison, self.detector.distances, score)

    def statistics(self) -> tuple[Ints, Floats]:
        """The channels compared so far, and their rms, bias and hold_rms as three rows."""
        seen, table = self.table()
        return seen, table[tables.RMS :]

    def not_testable(self) -> list[dict[str, str]]:
        """Causes that could not have been found so far, and what each needs."""
        needs = []
        if not self.detector.healthy:
            seconds = self.config.detector.learning_time
            needs.append(("unknown", f"a baseline, or {seconds:g} s of motion to learn from"))
        lacks = "a policy that the twin can feed" if self._cadence else "a policy in the config"
        if self.policy_check:
            lacks = self.policy_check.lacks or ""
        if lacks:
            causes = ("joint_order", "action_scale", "action_offset", "observation")
            needs += [(cause, lacks) for cause in causes]
        if self.robot.base or self.robot.drive:
            needs += [("sensor_frame", "a turn of 30 degrees or more")] * (
                not self.streams.has_turned
            )
        needs += self.sensing.not_testable() if self.sensing else []
        return [{"cause": cause, "needs": need} for cause, need in needs]
