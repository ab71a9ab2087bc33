"""The policy check: the policy on the measured state, against the command really sent."""

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core.history import History
from gap_monitor.core.jit import Floats
from gap_monitor.core.residuals import filled_forward
from gap_monitor.core.snapshot import Stateful
from gap_monitor.policy.contract import Policy
from gap_monitor.streams.frame import SECOND, Frame, Layout, nanoseconds

#: The robot's policy saw a sample at most this much older than its command, or one period.
LOOK_BACK = SECOND // 25
MAX_CANDIDATES = 24
#: A difference below this share of the tolerance is rounding: the right sample has been found.
EXACT = 0.05


class PolicyCheck(Stateful):
    """Pairs each sent action with the expected one."""

    MEMORY = (
        "_states",
        "_held",
        "pairs",
        "_last_sent",
        "_last_own",
        "_last_step",
        "_lag",
        "lacks",
        "_squares",
        "_count",
    )

    def __init__(self, config: Config, layout: Layout, policy: Policy) -> None:
        self._policy = policy
        self._period = nanoseconds(1 / config.rate)
        self._look_back = max(LOOK_BACK, self._period)
        self._last_step = 0
        width = len(layout.actions)
        self._states = History(256, len(layout.state))
        self._held = np.full(len(layout.state), np.nan)
        #: Recent rows of sent action, then expected action.
        self.pairs = History(max(20, round(2 * config.rate)), 2 * width)
        self._last_sent = np.full(width, np.nan)
        self._last_own = np.full(width, np.nan)
        self._lag = 0  # Samples between the one that fitted last and its command.
        self.lacks: str | None = "a command"
        self._squares = 0.0
        self._count = 0

    @property
    def rms(self) -> float | None:
        """Of sent minus expected command."""
        return (self._squares / self._count) ** 0.5 if self._count else None

    def reset_statistics(self) -> None:
        self._squares, self._count = 0.0, 0

    def interrupt(self) -> None:
        self._states.clear()
        self._held[:] = self._last_sent[:] = self._last_own[:] = np.nan

    def step(self, frame: Frame, goals: History) -> None:
        """Check the frame's commands. Raises ``PolicyError``."""
        self._states.extend(frame.state.times, filled_forward(frame.state.rows, self._held))
        for time, command in zip(*frame.command, strict=True):
            sent = self._policy.action_of(command)
            previous, self._last_sent = self._last_sent, sent
            # A controller may repeat one action until the policy's next step.
            repeat = time - self._last_step < self._period * 3 // 4 and (sent == previous).all()
            if repeat:
                continue
            self._last_step = int(time)
            if np.isnan(previous).any() or np.isnan(sent).any():
                continue
            expected = self._expect(int(time), sent, previous, goals)
            if expected is not None:
                self.pairs.append(int(time), np.concatenate([sent, expected]))
                self._squares += float(np.mean(((sent - expected) * self._policy.scale) ** 2))
                self._count += 1

    def _expect(self, time: int, sent: Floats, previous: Floats, goals: History) -> Floats | None:
        """The policy's action on whichever recent inputs bring it nearest to the one sent.

        The last action is first taken from the last command, which lets the check start mid-run.
        If the robot garbles actions on their way out, only the check's own last one is right.
        """
        newest = self._states.index_at(time)
        oldest = max(0, self._states.index_at(time - self._look_back), newest - MAX_CANDIDATES)
        lags = sorted(range(newest - oldest + 1), key=lambda lag: abs(lag - self._lag))
        first, last = goals.index_at(time - self._look_back), goals.index_at(time)
        aims = [goals.rows[i] for i in range(last, max(first, last - 2, 0) - 1, -1)] or [None]
        inputs = [(lag, goal) for goal in aims for lag in lags]
        if not inputs:
            return None
        self.lacks = self._policy.lacks(self._states.rows[newest], aims[0])
        expected, error = self._search(newest, inputs, sent, previous)
        if error > 1 and not np.isnan(self._last_own).any():
            expected, _ = self._search(newest, inputs, sent, self._last_own)
        if expected is not None:
            self.lacks = None
            self._last_own[:] = expected
        return expected

    def _search(
        self, newest: int, inputs: list[tuple[int, Floats | None]], sent: Floats, last: Floats
    ) -> tuple[Floats | None, float]:
        """The best action, and its largest error in tolerances."""
        tried = []
        for lag, goal in inputs:
            state = self._states.rows[newest - lag]
            if not self._policy.lacks(state, goal):
                action = self._policy.act(state, goal, last)
                errors = np.abs(action - sent) / self._policy.tolerance
                tried.append((lag, action, errors))
                if errors.max() < EXACT:
                    break
        if not tried:
            return None, np.inf
        # Square roots favour fitting most joints exactly over fitting all roughly. Where nothing
        # fits, the nearest is only chance, and the lag that fitted last is the better guess.
        fitting = [t for t in tried if t[2].max() <= 1 or t[2].min() < EXACT**2] or tried[:1]
        self._lag, action, errors = min(fitting, key=lambda t: np.sqrt(t[2]).sum())
        return action, float(errors.max())
