"""The rhythm of a policy's commands: how often they change, and their stalls and jumps.

It needs no network, so it is all that an external policy gets. Such a policy often emits its
actions in chunks: it stalls if the next chunk is late, and jumps if that does not join the last.
"""

import math
import operator
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.policy.steps import merge_window
from gap_monitor.checks.streams.topics import RATE_TOLERANCE
from gap_monitor.config.schema import Config
from gap_monitor.policy.actions import driven_commands, rate_limits
from gap_monitor.signals.frame import Series
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState

#: Gaps between changes over which the rate is judged. That is half a second at 50 Hz.
RATE_GAPS = 25
#: So many of them, at the short end or the long, may disagree with a rate that is steady.
OUTLIER_GAPS = 5
#: A gap beyond this many times the median spans a repeated action, which makes 2 or more.
REPEAT_RATIO = 1.5
#: ns. No controller decides this fast: such commands were held up, and came in a burst.
BURST_GAP = SECOND // 4000

#: Changes on each side of a stall or a jump that show what a usual one is.
NEIGHBOURS = 3
#: Periods that a stall lasts at least. A lost message or two make a shorter gap.
MIN_STALL_PERIODS = 3.5
#: ns. After a longer gap, the policy was only at rest.
MAX_STALL = 3 * SECOND
#: Periods. The commands before a stall must have come without a gap this long.
MAX_FLOWING_PERIODS = 2
#: The last change before a stall must be over this share of the mean. Less is slowing to a stop.
MIN_FINAL_CHANGE = 0.6
#: In the command's units per second, over all actions. A slower command is not in mid-motion.
MIN_SPEED = 0.1

#: A jump is this many times the largest change around it, which smooth motion never is.
JUMP_RATIO = 3.0
#: In the command's units. A smaller change does no harm, however still the command was.
MIN_JUMP = 0.04
#: Commands that must move together in a jump. A gripper snaps shut in one step, but alone.
MIN_JUMPING_COMMANDS = 2
#: To count among those, a command needs only this many times the largest change around it...
COMPANION_RATIO = 2
#: ...plus this much, in its units, so that noise on a still command does not count.
COMPANION_MARGIN = MIN_JUMP / 10
#: A change may be this many times ``policy.rate_limit``, for rounding.
RATE_LIMIT_SLACK = 1.01


@dataclass
class CadenceState(ComponentState):
    changes: History  # The policy's commands, at each time that they changed.
    rate: float  # Hz at which they change; the trained rate while no other is steady.


class Cadence:
    def __init__(self, config: Config, layout: Layout) -> None:
        assert config.policy is not None
        self._driven = driven_commands(config.policy, layout)
        self._topic = config.command[0].topic
        self._trained_rate = config.rate
        self._period = nanoseconds(1 / config.rate)
        self._merge_window = merge_window(config)
        self._is_external = config.policy.external
        self._max_changes = np.array(rate_limits(config.policy, self._driven.names)) / config.rate
        self.state = CadenceState(History(RATE_GAPS + 1, len(self._driven.names)), config.rate)

    def reset(self) -> None:
        self.state.changes.clear()
        self.state.rate = self._trained_rate

    def step(self, commands: Series) -> list[Finding]:
        """Take in the commands of one tick."""
        state, changes = self.state, self.state.changes
        findings = []
        previous = changes.rows[-1].tolist() if len(changes) else None
        rows = commands.rows.take(self._driven.columns, 1)
        for time, row in zip(commands.times.tolist(), rows, strict=True):
            values = row.tolist()
            if values == previous or math.isnan(sum(values)):
                continue
            previous = values
            if len(changes) and time - changes.times[-1] < self._merge_window:
                changes.rows[-1] = row
                continue
            changes.append(time, row)
            if len(changes) > RATE_GAPS:
                state.rate = self._steady_rate(changes.times[-RATE_GAPS - 1 :].tolist())
            if self._is_external and len(changes) > 2 * NEIGHBOURS + 1:
                findings += self._stall_and_jump()
        if not 1 / RATE_TOLERANCE < state.rate / self._trained_rate < RATE_TOLERANCE:
            text = f"The commands change at {state.rate:.3g} Hz, not {self._trained_rate:g}"
            findings.append(Finding("control_rate", self._topic, text, state.rate, "Hz"))
        return findings

    def _steady_rate(self, times: list[int]) -> float:
        """The Hz of changes at these times, if that is steady; else the trained rate."""
        gaps = sorted(map(operator.sub, times[1:], times))
        # A policy may repeat an action. Its own period is then that of the short gaps.
        short_count = bisect_right(gaps, REPEAT_RATIO * gaps[RATE_GAPS // 2])
        period = sum(gaps[:short_count]) / max(short_count, 1)
        if period < self._period:
            is_steady = period > BURST_GAP and gaps[-OUTLIER_GAPS] < self._period
        else:
            is_steady = gaps[OUTLIER_GAPS] > period / RATE_TOLERANCE
        return SECOND / max(period, 1.0) if is_steady else self._trained_rate

    def _stall_and_jump(self) -> list[Finding]:
        """Judge the change that has NEIGHBOURS others on each side."""
        last = slice(-2 * NEIGHBOURS - 2, None)
        sizes = np.abs(np.diff(self.state.changes.rows[last], axis=0))
        gaps = np.diff(self.state.changes.times[last])
        return [finding for finding in (self._stall(sizes, gaps), self._jump(sizes)) if finding]

    def _stall(self, sizes: Floats, gaps: Ints) -> Finding | None:
        """``sizes`` (changes, actions) and the ns before each; the middle change is judged."""
        gap = gaps[NEIGHBOURS]
        if not MIN_STALL_PERIODS * self._period <= gap <= MAX_STALL:
            return None
        before = np.linalg.norm(sizes, axis=1)[:NEIGHBOURS]
        was_in_mid_motion = (
            gaps[:NEIGHBOURS].max() < MAX_FLOWING_PERIODS * self._period
            and before[-1] > MIN_FINAL_CHANGE * before.mean()
            and before[-1] * self._trained_rate > MIN_SPEED
        )
        if not was_in_mid_motion:
            return None
        seconds = (gap - self._period) / SECOND
        text = f"The commands stalled for {seconds:.2f} s in mid-motion"
        return Finding("stall", self._topic, text, seconds, "s")

    def _jump(self, sizes: Floats) -> Finding | None:
        """A command with a rate limit is judged by that, and any other by its neighbours."""
        size = sizes[NEIGHBOURS]
        usual = np.delete(sizes, NEIGHBOURS, axis=0).max(axis=0)
        is_sudden = size > np.maximum(JUMP_RATIO * usual, MIN_JUMP)
        moving_count = (size > COMPANION_RATIO * usual + COMPANION_MARGIN).sum()
        has_company = moving_count >= min(MIN_JUMPING_COMMANDS, len(size))
        is_over_limit = size > RATE_LIMIT_SLACK * self._max_changes
        has_jumped = np.where(np.isinf(self._max_changes), is_sudden & has_company, is_over_limit)
        if not has_jumped.any():
            return None
        worst = int((size * has_jumped).argmax())
        name, unit = self._driven.names[worst], self._driven.units[worst]
        text = f"The command for {name} jumped by {size[worst]:.2g} {unit}"
        return Finding("jump", name, text.strip(), size[worst], unit)
