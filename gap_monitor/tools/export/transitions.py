"""A log as transitions: what the robot saw and did, and what came next on it and in the twin."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.residuals import OBSERVED, PREDICTED
from gap_monitor.utils.jit import Floats


class Transitions:
    """``widths`` names the parts of a row. ``alerts`` and ``records`` fill as rows are read."""

    def __init__(self, setup: Setup) -> None:
        self._setup, layout, policy = setup, setup.robot.layout, setup.policy
        states = len(layout.state)
        self.widths = {"time": 1, "state": states, "goal": len(layout.goal)}
        if policy:
            self.widths["observation"] = sum(map(len, policy.observer.inputs))
        self.widths |= {
            "command": len(layout.command),
            "action": len(policy.joints) if policy else 0,
        }
        self.widths |= {"next": states, "predicted": states}
        self.alerts: dict[int, Alert] = {}
        self.records: list[Record] = []

    def rows(self, frames: Iterable[Frame]) -> Iterator[Floats]:
        config, policy, monitor = (
            self._setup.config,
            self._setup.policy,
            offline_monitor(self._setup),
        )
        comparison = monitor.check(PolicyCheck).comparison
        period, horizon = nanoseconds(1 / config.rate), nanoseconds(config.horizon)
        waiting: deque[tuple[int, Floats]] = deque()
        for frame in frames:
            tick, commands, goals = (
                monitor.step(frame),
                monitor.buffers.commands,
                monitor.buffers.goals,
            )
            self.alerts |= {alert.id: alert for alert in tick.alerts}
            self.records += tick.records
            while waiting and waiting[0][0] < frame.time - horizon - period // 2:
                waiting.popleft()
            if not tick.prediction:
                continue
            if waiting and waiting[0][0] <= frame.time - horizon + period // 2:
                time, seen = waiting.popleft()
                command = commands.rows[max(0, commands.index_at(time + period // 2))]
                action = policy.guess_action(command) if policy else np.zeros(0)
                yield np.concatenate(
                    [seen, command, action, *tick.prediction.comparison[[OBSERVED, PREDICTED]]]
                )
            observation = np.full(self.widths.get("observation", 0), np.nan)
            if policy and comparison and "policy" in monitor.modes.enabled:
                memory = comparison.memory_before(frame.time, goals)
                if memory is not None and not policy.lacks(monitor.buffers.readings, goals.latest):
                    with suppress(PolicyError):
                        history = policy.step(memory, monitor.buffers.readings, goals.latest)[
                            policy.history
                        ]
                        inputs = [
                            policy.observer.assembled(history, own)
                            for own in policy.observer.inputs
                        ]
                        observation = np.concatenate(inputs)
            waiting.append(
                (
                    frame.time,
                    np.concatenate(
                        [[frame.time / SECOND], monitor.buffers.readings, goals.latest, observation]
                    ),
                )
            )
        self.records += monitor.finish()
