"""A log as transitions: a state, the command sent, and the next state, real and predicted."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.config.modes import CheckGroup
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.policy.contract import PolicyError
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.export.turns import Turns
from gap_monitor.twin.residuals import OBSERVED, PREDICTED
from gap_monitor.utils.jit import Floats


class _OpenTransition(NamedTuple):
    """The first tick of a transition, which waits one horizon for its outcome."""

    time: int  # ns
    state: Floats  # As it was read.
    unwrapped: Floats  # The same, with the whole turns that ``Turns`` has counted.
    goal: Floats
    observation: Floats


def vector_sizes(setup: Setup) -> dict[str, int]:
    """The size of each vector that follows the time in a row, in order. Empty ones are left out."""
    layout, policy = setup.robot.layout, setup.policy
    sizes = {
        "state": len(layout.state),
        "goal": len(layout.goal),
        "observation": sum(map(len, policy.observation.actor_indices)) if policy else 0,
        "command": len(layout.command),
        "action": len(policy.joints) if policy else 0,
        "next": len(layout.state),
        "predicted": len(layout.state),
        "change": len(layout.state),
        "error": len(layout.state),
    }
    return {name: size for name, size in sizes.items() if size}


class TransitionReader:
    """Turns one log into transitions, by running the monitor over it.

    ``alerts`` and ``records`` fill up as ``rows`` is iterated.
    """

    def __init__(self, setup: Setup) -> None:
        self._policy = setup.policy
        self._turns = Turns(setup.robot)
        self._monitor = offline_monitor(setup)
        self._comparison = self._monitor.check(PolicyCheck).comparison
        self._horizon = nanoseconds(setup.config.horizon)
        self._half_tick = nanoseconds(1 / setup.config.rate) // 2
        self._observation_size = vector_sizes(setup).get("observation", 0)
        self.alerts: dict[int, Alert] = {}  # The latest version of each alert, by id.
        self.records: list[Record] = []

    def rows(self, frames: Iterable[Frame]) -> Iterator[Floats]:
        """Yield a row for each tick whose outcome the twin predicted.

        A row holds the time in s, and then the vectors that ``vector_sizes`` lists. An angle that
        wraps is within half a turn of zero in ``state``, and the other vectors go on from there.
        """
        waiting: deque[_OpenTransition] = deque()
        for frame in frames:
            tick = self._monitor.step(frame)
            self.alerts |= {alert.id: alert for alert in tick.alerts}
            self.records += tick.records
            self._turns.follow(frame.time, self._monitor.buffers.readings)
            one_horizon_ago = frame.time - self._horizon
            while waiting and waiting[0].time < one_horizon_ago - self._half_tick:
                waiting.popleft()
            if not tick.prediction:
                continue
            if waiting and waiting[0].time <= one_horizon_ago + self._half_tick:
                yield self._close(waiting.popleft(), tick.prediction.comparison)
            waiting.append(self._open(frame.time))
        self.records += self._monitor.finish()

    def _open(self, time: int) -> _OpenTransition:
        buffers = self._monitor.buffers
        observation = self._rebuild_observation(time)
        if observation is None:
            observation = np.full(self._observation_size, np.nan)
        state, goal = buffers.readings.copy(), buffers.goals.latest.copy()
        return _OpenTransition(time, state, self._turns.unwrapped(state), goal, observation)

    def _close(self, start: _OpenTransition, comparison: Floats) -> Floats:
        # The command that answers a tick's readings is sent a little after them.
        commands = self._monitor.buffers.commands
        command = commands.rows[max(0, commands.index_at(start.time + self._half_tick))]
        action = self._policy.guess_action(command) if self._policy else np.zeros(0)
        turns = self._turns
        state = turns.nearest(start.state, np.zeros_like(start.state))
        goal = turns.goal_moved_by(start.goal, state - start.state)
        turned = turns.unwrapped(comparison[OBSERVED]) - start.unwrapped
        real = turns.nearest(comparison[OBSERVED], state + np.nan_to_num(turned))
        predicted = turns.nearest(comparison[PREDICTED], real)
        inputs = [np.array([start.time / SECOND]), state, goal, start.observation]
        outcomes = [real, predicted, real - state, real - predicted]
        return np.concatenate([*inputs, turns.command_near(command, state), action, *outcomes])

    def _rebuild_observation(self, time: int) -> Floats | None:
        """The policy's input on this tick. None if the policy is not running or lacks an input."""
        policy = self._policy
        if not (policy and self._comparison and CheckGroup.POLICY in self._monitor.modes.enabled):
            return None
        readings, goals = self._monitor.buffers.readings, self._monitor.buffers.goals
        memory = self._comparison.memory_before(time, goals)
        if memory is None or policy.sees_agents or policy.missing_input(readings, goals.latest):
            return None
        try:
            memory = policy.step(memory, readings, goals.latest)
            return np.concatenate(policy.network_inputs(memory))
        except PolicyError:
            return None
