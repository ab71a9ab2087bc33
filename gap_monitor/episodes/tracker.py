"""Cutting a run into episodes, and running the shadow twin through each."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core.history import History
from gap_monitor.core.jit import Floats
from gap_monitor.core.snapshot import Stateful
from gap_monitor.diagnosis.alerts import Alert
from gap_monitor.diagnosis.rules import LEVELS
from gap_monitor.episodes.evaluator import METRICS, Evaluator
from gap_monitor.policy.check import PolicyCheck
from gap_monitor.policy.contract import PolicyError
from gap_monitor.streams.frame import SECOND, Frame, nanoseconds
from gap_monitor.streams.goals import Goals
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.twin.shadow import ShadowTwin

Record = dict[str, Any]
RECORD_FORMAT = "gap_monitor.record"
RECORD_VERSION = 1


class EpisodeTracker(Stateful):
    """At most one episode is open. ``provenance`` is copied into every record."""

    MEMORY = ("_shadow", "_evaluator", "_open", "_count", "failure")

    def __init__(
        self, config: Config, robot: Robot, check: PolicyCheck | None, provenance: dict[str, str]
    ) -> None:
        self._robot, self._layout = robot, robot.layout
        self._check = check
        self._provenance = provenance
        self._duration = nanoseconds(config.episodes.duration - 0.5 / config.rate)
        self._shadow = ShadowTwin(config, robot, check.policy if check else None)
        self._evaluator = Evaluator(robot.layout)
        self._open: dict[str, Any] | None = None
        self._count = 0
        #: The rule and text of what stopped the shadow twin, until a later episode gets going.
        self.failure: list[str] | None = None

    @property
    def is_open(self) -> bool:
        return self._open is not None

    def step(
        self, frame: Frame, readings: Floats, state: Floats, commands: History, goals: Goals
    ) -> None:
        """Add a tick on which the robot's readings, full state and command are all known."""
        goal = goals.latest
        if self._open is None:
            memory = self._check.memory_before(frame.time, goals) if self._check else None
            self._shadow.start(frame.time, state, commands, goal, memory)
            self._evaluator.start()
            pairs = zip(self._layout.state, readings.tolist(), strict=True)
            self._open = {
                "start": frame.time,
                "end": frame.time,
                "stamp": frame.stamp,
                "start_state": {name: value for name, value in pairs if not np.isnan(value)},
                "alerts": {},
                "shadow_error": "",
            }
            return
        sim = None
        self._shadow.carry(state)
        if not self._open["shadow_error"] and self._advance_shadow(
            frame.time, readings, commands, goals
        ):
            sim = np.concatenate([self._shadow.readings, self._shadow.command, goal, [np.nan]])
        real = np.concatenate([readings, commands.rows[-1], goal, [np.nan]])
        self._evaluator.step((frame.time - self._open["end"]) / SECOND, real, sim)
        self._open["end"] = frame.time

    def _advance_shadow(self, time: int, readings: Floats, commands: History, goals: Goals) -> bool:
        assert self._open is not None
        try:
            self._shadow.advance(time, commands, goals, self._robot.voltage(readings))
            if self._shadow.has_toppled(readings):
                raise DivergedError("it lost its balance")
        except DivergedError as error:
            if self._shadow.kind == "commands":  # Commands without feedback may well lead nowhere.
                self._open["shadow_error"] = f"on the robot's commands, with no policy, {error}"
                return False
            self.failure = ["twin_diverged", f"The shadow twin diverged: {error}"]
        except PolicyError as error:
            self.failure = ["policy_error", f"The policy {error}"]
        else:
            self.failure = None
            return True
        self._open["shadow_error"] = self.failure[1]
        return False

    def note(self, alerts: Iterable[Alert]) -> None:
        """Remember the alerts that are open during this episode."""
        if self._open is not None:
            for alert in (alert for alert in alerts if alert["level"] != "info"):
                rank = [LEVELS.index(alert["level"]), alert["kind"] != "data"]
                self._open["alerts"][str(alert["id"])] = [rank[::-1], alert["label"]]

    def is_due(self) -> bool:
        return self._open is not None and self._open["end"] - self._open["start"] >= self._duration

    def close(self, ended_by: str) -> list[Record]:
        """End the open episode. There is no record of one that never got past its first tick."""
        episode, self._open = self._open, None
        if episode is None or episode["end"] == episode["start"]:
            return []
        self._count += 1
        real = self._evaluator.results(Evaluator.REAL)
        sim = {} if episode["shadow_error"] else self._evaluator.results(Evaluator.SIM)
        paired = {
            name: {
                "sim": sim.get(name),
                "real": value,
                "gap": value - sim[name] if name in sim else None,
                "unit": METRICS[name][0],
            }
            for name, value in real.items()
        }
        worst = max(episode["alerts"].values(), key=lambda noted: noted[0], default=[0, "none"])
        return [
            {
                "format": RECORD_FORMAT,
                "version": RECORD_VERSION,
                "case_id": f"episode_{self._count:04d}",
                "start": episode["start"] / SECOND,
                "end": episode["end"] / SECOND,
                "stamp": episode["stamp"],
                "ended_by": ended_by,
                "shadow": self._shadow.kind,
                "shadow_error": episode["shadow_error"],
                "metrics": paired,
                "failure_label": worst[1],
                "alerts": [int(number) for number in episode["alerts"]],
                "start_state": episode["start_state"],
                "replay_uri": "",
                **self._provenance,
            }
        ]
