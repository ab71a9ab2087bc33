"""The rhythm of a policy's commands: how often they change, and their stalls and jumps.

This needs no network, so it is the only test that an external policy gets. Such a policy often
emits its actions in chunks. The commands stall if the next chunk is late, and jump if that chunk
does not continue from the previous one.
"""

import math
import operator
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Coverage
from gap_monitor.checks.policy.steps import merge_window
from gap_monitor.checks.streams.topics import RATE_TOLERANCE
from gap_monitor.config.schema import Config
from gap_monitor.policy.actions import driven_commands, rate_limits
from gap_monitor.signals.frame import Series
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import MILLISECOND, SECOND, nanoseconds
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState

#: The rate is estimated from this many gaps (time intervals) between changes of the command. That
#: is half a second at 50 Hz.
RATE_GAPS = 25
#: This many of those gaps, the shortest or the longest, may be outliers in a steady rate.
OUTLIER_GAPS = 5
#: A gap longer than this many times the median is taken to span a repeated action, which makes a
#: gap of 2 periods or more.
REPEAT_RATIO = 1.5
#: The shortest plausible period, in ns. No controller runs faster: commands that are closer
#: together were held up, and arrived in a burst.
BURST_GAP = SECOND // 4000
#: A period wanders if the middle half of the gaps spans this share of it, and this many ns. A busy
#: computer delays a few commands by more, but not half of them.
WANDERING_SHARE = 0.2
MIN_WANDERING = 3 * MILLISECOND
#: The spread is averaged over about this many changes, and judged only after as many.
SPREAD_CHANGES = 100
#: Gaps that take at most this many values, to the millisecond, are multiples of a row spacing.
MAX_SAMPLED_GAPS = 4

#: A stall or a jump is judged against this many changes of the command on each side of it.
NEIGHBOURS = 3
#: The shortest gap that is a stall, in control periods. A lost message or two make a shorter gap.
MIN_STALL_PERIODS = 3.5
#: The longest gap that is a stall, in ns. A longer gap means that the policy was at rest.
MAX_STALL = 3 * SECOND
#: The gaps just before a stall must all be shorter than this many control periods.
MAX_FLOWING_PERIODS = 2
#: The last change before a stall must exceed this share of the mean change before the stall. A
#: smaller one means that the motion was slowing to a stop.
MIN_FINAL_CHANGE = 0.6
#: The commands must move faster than this before a stall, or they were not in mid-motion. The speed
#: is a norm over all actions, in the command's units per second.
MIN_SPEED = 0.1

#: A jump is this many times the largest change around it, which smooth motion never is.
JUMP_RATIO = 3.0
#: The smallest jump, in the command's units. A smaller change does no harm, however still the
#: command was.
MIN_JUMP = 0.04
#: At least this many commands must move together in a jump. A gripper snaps shut in one step, but
#: does so alone.
MIN_JUMPING_COMMANDS = 2
#: A command counts towards ``MIN_JUMPING_COMMANDS`` if its change exceeds this many times the
#: largest change around it, plus ``COMPANION_MARGIN``.
COMPANION_RATIO = 2
#: This margin, in the command's units, keeps noise on a still command from counting.
COMPANION_MARGIN = MIN_JUMP / 10
#: A change may be this many times ``policy.rate_limit``, for rounding.
RATE_LIMIT_SLACK = 1.01


@dataclass
class CadenceState(ComponentState):
    changes: History  # The policy's commands, at each time that they changed.
    rate: float  # Rate of the changes, in Hz; the trained rate while no other is steady.
    spread: float = 0.0  # ns: the mean interquartile range of the gaps between changes.
    spreads_seen: int = 0


class Cadence:
    """Finds a wrong control rate and, for an external policy, stalls and jumps of the commands."""

    def __init__(self, config: Config, layout: Layout) -> None:
        assert config.policy is not None
        self._driven = driven_commands(config.policy, layout)
        self._topic = config.command[0].topic
        self._trained_rate = config.rate
        self._period = nanoseconds(1 / config.rate)
        self._wandering = max(WANDERING_SHARE * self._period, MIN_WANDERING)
        self._merge_window = merge_window(config)
        self._is_external = not config.policy.runs_on_tick
        self._max_changes = np.array(rate_limits(config.policy, self._driven.names)) / config.rate
        self.state = CadenceState(History(RATE_GAPS + 1, len(self._driven.names)), config.rate)

    def reset(self) -> None:
        self.state.changes.clear()
        self.state.rate, self.state.spreads_seen = self._trained_rate, 0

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
                times = changes.times[-RATE_GAPS - 1 :].tolist()
                gaps = sorted(map(operator.sub, times[1:], times))
                state.rate = self._steady_rate(gaps)
                self._note_spread(gaps)
            if self._is_external and len(changes) > 2 * NEIGHBOURS + 1:
                findings += self._stall_and_jump()
        if not 1 / RATE_TOLERANCE < state.rate / self._trained_rate < RATE_TOLERANCE:
            text = f"The commands change at {state.rate:.3g} Hz, not {self._trained_rate:g}"
            findings.append(Finding("control_rate", self._topic, text, state.rate, "Hz"))
        elif state.spreads_seen >= SPREAD_CHANGES and state.spread > self._wandering:
            low, high = (1e3 * (self._period + sign * state.spread) / SECOND for sign in (-1, 1))
            text = f"The period of the commands wanders between about {low:.0f} and {high:.0f} ms"
            findings.append(Finding("control_rate", self._topic, text))
        return findings

    def _note_spread(self, gaps: list[int]) -> None:
        """Take in the sorted ``gaps``. Those that span a repeated action are left out."""
        state, gaps = self.state, gaps[: bisect_right(gaps, REPEAT_RATIO * self._period)]
        spread = 0
        if len({round(gap / MILLISECOND) for gap in gaps}) > MAX_SAMPLED_GAPS:
            spread = gaps[3 * len(gaps) // 4] - gaps[len(gaps) // 4]
        state.spreads_seen += 1
        state.spread += (spread - state.spread) / min(state.spreads_seen, SPREAD_CHANGES)

    def coverage(self, time: int) -> Coverage:
        """What the recent commands have tested. Commands that are at rest test nothing."""
        changes = self.state.changes
        is_flowing = len(changes) > 2 * NEIGHBOURS + 1 and time - changes.times[-1] <= MAX_STALL
        scopes = (Scope.JUMPS, Scope.STALLS) if is_flowing or not self._is_external else ()
        untested = [] if len(changes) > RATE_GAPS else [("control_rate", self._topic)]
        return Coverage.of(Scope.CONTROL_RATE, *scopes, untested=untested)

    def _steady_rate(self, gaps: list[int]) -> float:
        """The rate in Hz, if the sorted ``gaps`` (ns) are steady, or else the trained rate."""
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
        """A finding if the commands stalled in mid-motion just before the middle change.

        ``sizes`` (changes, actions) holds the size of each change, and ``gaps`` the time before it,
        in ns.
        """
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
        """A finding if the middle change in ``sizes`` (changes, actions) is a jump.

        A command that has a rate limit is judged by that limit, and any other by the neighbouring
        changes.
        """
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
