"""The policy check: the policy on the measured state, against the command really sent."""

import math
from typing import Any

import numpy as np

from gap_monitor.checks.policy.follower import MATCH, UNCLEAR, Candidates, Follower
from gap_monitor.checks.policy.published import PublishedObservation
from gap_monitor.checks.policy.search import Fit
from gap_monitor.checks.policy.steps import Step, Steps
from gap_monitor.config.schema import Config
from gap_monitor.policy.contract import Policy
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.kernels import filled_forward
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import Stateful

#: The robot's policy saw a sample at most this much older than its command, or one period.
#: Between two clocks, that sample may also seem a little newer than the command.
LOOK_BACK, LOOK_AHEAD = SECOND // 25, SECOND // 100
MAX_LAG, LONGEST_BRIDGE = 40, 4
#: Columns of a pair, after the sent and the expected actions.
VERDICT, PHASE_SLIP = -2, -1


class PolicyComparison(Stateful):
    """Pairs each sent action with the expected one."""

    MEMORY = (
        *("_states", "_held", "_steps", "_follower", "_lags", "_stepped_at"),
        *("pairs", "last_command", "_sums", "_lacks", "published"),
    )

    def __init__(self, config: Config, layout: Layout, policy: Policy) -> None:
        self.policy = policy
        self.period = nanoseconds(1 / config.rate)
        self._look_back = max(LOOK_BACK, self.period)
        self._overdue = [3 / own.rate + 0.02 if own.rate else math.inf for own in config.state]
        self._states = History(256, len(layout.state))
        self._held = np.full(len(layout.state), np.nan)
        self._steps = Steps(config, policy.columns, len(layout.command))
        self._follower = Follower(policy, _sensor_groups(config, layout))
        self.published = PublishedObservation(config, policy) if layout.observation else None
        self.pairs = History(max(20, round(2 * config.rate)), 2 * len(policy.joints) + 2)
        self.last_command = np.full(len(layout.command), np.nan)
        self.trained_gains = layout.trained_gains
        self.gain_columns = layout.columns("command", self.trained_gains)
        #: How often each lag has fitted lately, from MAX_LAG samples ahead to as many behind.
        self._lags = -1e-3 * np.abs(np.arange(-MAX_LAG, MAX_LAG + 1) - 0.1)
        self._stepped_at: int | None = None
        self._sums = np.zeros(3)  # Of sent minus expected command: count, squares and the largest.
        unmeasured = policy.settings.terms_of("unmeasured")
        self._blind_to = [f"a sensor for {term.name or term.term}" for term in unmeasured]
        self._lacks: str | None = (*self._blind_to, "a command")[0]

    @property
    def lacks(self) -> str | None:
        """What the check needs and does not have."""
        recent = self.pairs.rows[-25:, VERDICT].tolist()
        if not self._lacks and 2 * recent.count(UNCLEAR) > len(recent):
            return "the very samples that the policy saw, or its observation topic"
        return self._lacks

    def statistics(self) -> dict[str, Any]:
        """Of sent minus expected command, in the command's units."""
        count, squares, largest = self._sums.tolist()
        rms, most = (math.sqrt(squares / count), largest) if count else (None, None)
        return {"steps": round(count), "rms": rms, "max": most}

    def interrupt(self) -> None:
        self._states.clear()
        self.pairs.clear()
        self._steps.interrupt()
        self._held[:] = self.last_command[:] = np.nan
        self._stepped_at = None
        if self.published:
            self.published.interrupt()

    def step(self, frame: Frame, goals: Goals) -> None:
        """Check the commands whose samples have all arrived. Raises ``PolicyError``."""
        unknown = np.isnan(self._held).tobytes()
        times, rows = frame.state.times, filled_forward(frame.state.rows, self._held)
        if np.isnan(self._held).tobytes() != unknown:  # No policy ran before a first reading.
            self._states.clear()
            whole = np.isnan(rows).sum(axis=1) == np.isnan(self._held).sum()
            times, rows = times[whole], rows[whole]
        self._states.extend(times, rows)
        self._steps.extend(frame.command)
        if self.published:
            self.published.extend(frame.observation)
        if any(map(float.__gt__, frame.topics.ages.tolist(), self._overdue)):
            self._follower.lose_track()  # The policy may well have samples that did not get here.
        for step in self._steps.take(frame.time - LOOK_AHEAD):
            self._check(step, goals)
            self.last_command[:] = step.command

    def memory_before(self, time: int, goals: Goals) -> Floats | None:
        """What the robot's controller had in mind just before ``time``, if that is known."""
        if self._stepped_at is None:
            return None
        policy, memory = self.policy, self._follower.memory.copy()
        for step in self._steps.pending(time - 1):
            state, goal = self._states.rows[self._rows(step.time)[0]], goals.at(step.time)
            if step.is_new and not policy.lacks(state, goal):
                memory = policy.step(memory, state, goal)
                memory[policy.command] = step.command[policy.columns]
        return None if np.isnan(memory[policy.history]).any() else memory

    def _rows(self, time: int) -> list[int]:
        """The samples that a command may have come from, most likely first."""
        now = self._states.index_at(time)
        oldest = max(0, self._states.index_at(time - self._look_back), now - MAX_LAG)
        newest = min(self._states.index_at(time + LOOK_AHEAD), now + MAX_LAG)
        lags, rows = self._lags.data, range(oldest, max(oldest, newest) + 1)
        return sorted(rows, key=lambda row: -lags[MAX_LAG + now - row])

    def _check(self, step: Step, goals: Goals) -> None:
        policy, follower, time = self.policy, self._follower, step.time
        rows = self._rows(time)
        aims = goals.candidates(time, time - self._look_back, time + LOOK_AHEAD)
        inputs = self.published.inputs_at(time) if self.published else None
        absent = [policy.lacks(self._states.rows[rows[0]], goal) for goal in aims]
        if inputs is None and (self._blind_to or all(absent)):
            self._lacks, self._stepped_at = (*self._blind_to, *absent)[0], None
            return
        aims = [goal for goal, lacks in zip(aims, absent, strict=True) if not lacks] or aims
        given, sent = Candidates(self._states.rows, rows, aims), step.command[policy.columns]
        if self._stepped_at is None:
            follower.start(self.last_command)
        elif 4 * (time - self._stepped_at) > 7 * self.period and step.is_new:
            self._bridge(self._stepped_at, time, aims[0])
        if self.published and inputs is not None:
            seen = self.published.compare(time, inputs, follower, given)
            fit, verdict = follower.given(sent, seen, given.states[seen.choice.row], inputs)
        else:
            fit, verdict = follower.search(sent, given)
        self._keep(time, fit, verdict)
        if step.is_new:
            row = fit.choice.row
            follower.advance(sent, fit, given.states[row], inputs)
            self._lags *= 0.98
            lag = min(max(self._states.index_at(time) - row, -MAX_LAG), MAX_LAG)
            self._lags[MAX_LAG + lag] += follower.trusts
            self._stepped_at = time

    def _bridge(self, last: int, time: int, goal: Floats) -> None:
        """Take the steps whose commands seem to have been lost, as well as they can be guessed."""
        memory, steps = self._follower.memory, round((time - last) / self.period)
        for step in range(1, steps if steps <= LONGEST_BRIDGE and not self._blind_to else 0):
            state = self._states.rows[self._rows(last + (time - last) * step // steps)[0]]
            if not self.policy.lacks(state, goal):
                memory[:] = self.policy.step(memory, state, goal)
        self._follower.lose_track()

    def _keep(self, time: int, fit: Fit, verdict: int) -> None:
        policy = self.policy
        if not (self._follower.is_sure or (verdict == MATCH and fit.exact)):
            if self._follower.unsettled:
                self._lacks = "time for the recurrent state to forget its start"
            return
        expected, slip = fit.memory[policy.action], math.remainder(fit.choice.phase, math.tau)
        self.pairs.append_joined(time, expected + fit.error, expected, np.array([verdict, slip]))
        self._lacks = None
        errors, (count, squares, largest) = (fit.error * policy.gain).tolist(), self._sums.tolist()
        squares += math.hypot(*errors) ** 2 / len(errors)
        self._sums[:] = count + 1, squares, max(largest, max(errors), -min(errors))

    def restore(self, saved: dict[str, Any]) -> None:
        super().restore(saved)
        self._sums[:] = 0.0


def _sensor_groups(config: Config, layout: Layout) -> list[Ints]:
    """The columns of each state topic after the first. The policy may see one a sample late."""
    groups = []
    for source in config.state[1:]:
        names = [name for name in config.entries(source) if name.startswith("base/")]
        names += [f"{joint}/" for joint in source.joints or ()]
        if own := [signal for signal in layout.state if signal.startswith(tuple(names))]:
            groups.append(layout.columns("state", own))
    return groups
