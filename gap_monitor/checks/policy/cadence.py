"""The rhythm of a policy's commands: how often they change, and their stalls and jumps.

It needs no network, so it is all that an external policy gets.
"""

import math
from bisect import bisect_right

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.streams.topics import RATE_TOLERANCE
from gap_monitor.config.schema import Config
from gap_monitor.config.values import per_joint
from gap_monitor.policy.contract import driven_signals
from gap_monitor.signals.frame import Series
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.history import History
from gap_monitor.utils.state import Stateful

#: Changes over which the rate is judged, and how many on each side show what a usual step is.
COUNTED, AROUND = 25, 3
#: No controller decides this fast.
BURST = SECOND // 4000
#: A stall lasts at least this many periods. After longer than this, the policy was only at rest.
STALL_PERIODS, LONGEST_STALL = 3.5, 3 * SECOND
#: In the command's units per second, over all actions. A slower command is not in mid-motion.
UNDER_WAY = 0.1
#: A jump is this many usual steps, and at least this large.
JUMP_RATIO, LEAST_JUMP = 3.0, 0.04


class Cadence(Stateful):
    MEMORY = ("_changes", "_rate")

    def __init__(self, config: Config, layout: Layout) -> None:
        assert config.policy is not None
        driven = driven_signals(config, layout)
        self._names, self._columns = list(driven), layout.columns("command", driven.values())
        units = dict(zip(layout.state, layout.units, strict=True))
        self._units = [units.get(signal, "") for signal in driven.values()]
        self._topic, self._trained = config.command[0].topic, config.rate
        self._period = nanoseconds(1 / config.rate)
        self._together = self._period // 4 if len(config.command) > 1 else 0
        self._external = config.policy.external
        unlimited = [math.inf] * len(driven)
        rates = per_joint("policy.rate_limit", config.policy.rate_limit, self._names, unlimited)
        self._largest = np.array(rates) / config.rate
        self._changes = History(COUNTED + 1, len(driven))
        self._rate = config.rate

    def interrupt(self) -> None:
        self._changes.clear()
        self._rate = self._trained

    def step(self, commands: Series) -> list[Finding]:
        changes, findings = self._changes, []
        last = changes.rows[-1].tolist() if len(changes) else None
        for time, row in zip(
            commands.times.tolist(), commands.rows.take(self._columns, 1), strict=True
        ):
            if (values := row.tolist()) == last or math.isnan(sum(values)):
                continue
            last = values
            if len(changes) and time - changes.times[-1] < self._together:
                changes.rows[-1] = row
                continue
            changes.append(time, row)
            if len(changes) > COUNTED:
                self._rate = self._rate_of(changes.times[-COUNTED - 1 :].tolist())
            if self._external and len(changes) > 2 * AROUND + 1:
                findings += self._seam()
        if not 1 / RATE_TOLERANCE < self._rate / self._trained < RATE_TOLERANCE:
            text = f"The commands change at {self._rate:.3g} Hz, not {self._trained:g}"
            findings.append(Finding("control_rate", self._topic, text, self._rate, "Hz"))
        return findings

    def _rate_of(self, times: list[int]) -> float:
        gaps = sorted(map(int.__sub__, times[1:], times))
        # A policy may repeat an action. Its own period is then that of the short gaps.
        short = bisect_right(gaps, 1.5 * gaps[COUNTED // 2])
        usual = sum(gaps[:short]) / max(short, 1)
        steady = gaps[COUNTED // 5] > usual / RATE_TOLERANCE
        if usual < self._period:  # Commands that were held up arrive in a burst.
            steady = usual > BURST and gaps[-COUNTED // 5] < self._period
        return SECOND / max(usual, 1.0) if steady else self._trained

    def _seam(self) -> list[Finding]:
        """Judge the change that has AROUND others on each side."""
        last = slice(-2 * AROUND - 2, None)
        steps, gaps = (
            np.abs(np.diff(self._changes.rows[last], axis=0)),
            np.diff(self._changes.times[last]),
        )
        sizes, others = np.linalg.norm(steps, axis=1), np.delete(steps, AROUND, axis=0)
        before = sizes[:AROUND]
        flowing = gaps[:AROUND].max() < 2 * self._period and before[-1] > 0.6 * before.mean()
        findings = []
        stalled = STALL_PERIODS * self._period <= gaps[AROUND] <= LONGEST_STALL
        if stalled and flowing and before[-1] * self._trained > UNDER_WAY:
            seconds = (gaps[AROUND] - self._period) / SECOND
            text = f"The commands stalled for {seconds:.2f} s in mid-motion"
            findings.append(Finding("stall", self._topic, text, seconds, "s"))
        step = steps[AROUND]
        sudden = step > np.maximum(JUMP_RATIO * others.max(axis=0), LEAST_JUMP)
        # A gripper snaps shut in one step, alone. A seam between chunks moves the others too.
        company = (step > 2 * others.max(axis=0) + LEAST_JUMP / 10).sum() >= min(2, len(step))
        over = np.where(np.isinf(self._largest), sudden & company, step > 1.01 * self._largest)
        if over.any():
            j = int((step * over).argmax())
            text = f"The command for {self._names[j]} jumped by {step[j]:.2g} {self._units[j]}"
            findings.append(Finding("jump", self._names[j], text.strip(), step[j], self._units[j]))
        return findings
