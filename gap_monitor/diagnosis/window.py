"""A stretch of the robot's recent past, and running the step twin over it again."""

import copy
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.kernels import average_held
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin import residuals
from gap_monitor.twin.predictor import StepTwin
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints

#: A base on the ground gets this long to settle into a changed model.
RUN_IN = SECOND // 10


class Window(NamedTuple):
    ticks: Ints
    states: Floats  # The live twin's estimate at each tick.
    times: Ints
    rows: Floats
    command_times: Ints
    commands: Floats

    def between(self, start: int, end: int) -> "Window":
        kept = (start <= self.ticks) & (self.ticks <= end)
        return self._replace(ticks=self.ticks[kept], states=self.states[kept])

    @property
    def seconds(self) -> float:
        return float(self.ticks[-1] - self.ticks[0]) / SECOND if len(self.ticks) else 0.0


class Recent:
    """The last ``seconds`` of frames, since the last interruption."""

    def __init__(self, seconds: float, delay: int) -> None:
        self._span = nanoseconds(seconds)
        self._reach = delay + SECOND  # Commands are kept for longer, to try longer delays.
        self._ticks: deque[tuple[int, Floats, Series]] = deque()
        self._commands: deque[Series] = deque()

    def interrupt(self) -> None:
        self._ticks.clear()

    def note_commands(self, commands: Series) -> None:
        if len(commands.times):
            self._commands.append(commands)
            oldest = commands.times[-1] - self._span - self._reach
            while len(self._commands) > 2 and self._commands[2].times[0] < oldest:
                self._commands.popleft()

    def note(self, frame: Frame, state: Floats) -> None:
        self._ticks.append((frame.time, state.copy(), frame.state))
        while self._ticks[0][0] < frame.time - self._span:
            self._ticks.popleft()

    def window(self, start: int) -> Window | None:
        ticks = [tick for tick in self._ticks if tick[0] >= start]
        if len(ticks) < 3 or not self._commands:
            return None
        times, states, series = zip(*ticks, strict=True)
        joined = (
            np.concatenate(own)
            for part in (series, self._commands)
            for own in zip(*part, strict=True)
        )
        return Window(np.array(times, np.int64), np.array(states), *joined)


@dataclass
class Trial:
    """The robot and its data, as one explanation has them. All may be changed."""

    robot: Robot
    times: Ints
    rows: Floats
    command_times: Ints
    commands: Floats
    start: int
    #: Each channel's residual counts this many times, so that shrinking its readings gains nothing.
    weights: Floats

    @classmethod
    def of(cls, robot: Robot, window: Window) -> "Trial":
        shared = {id(own): own for own in (robot.layout, robot.signals)}
        near = (window.ticks[0] - SECOND // 4 < window.times) & (
            window.times < window.ticks[-1] + SECOND // 4
        )
        data = window.times[near], window.rows[near], window.command_times, window.commands.copy()
        weights = np.ones(len(robot.kinds))
        return cls(copy.deepcopy(robot, shared), *data, int(window.ticks[0]), weights)

    def reading(self, column: int, times: Ints) -> Floats:
        known = ~np.isnan(self.rows[:, column])
        found: Floats = np.interp(times, self.times[known], self.rows[known, column])
        return found

    def resample_commands(self, step: int) -> None:
        """Hold each for one even step, so that they can be filtered or depend on the state."""
        first = max(int(self.command_times[0]), self.start - self.robot.command_delay - SECOND)
        times = np.arange(first, self.times[-1] + step, step)
        rows = np.empty((len(times), self.commands.shape[1]))
        average_held(self.command_times, self.commands, first, int(times[-1]) + step, rows)
        self.command_times, self.commands = times, rows


class Rerun(NamedTuple):
    """One row for each horizon. NaN where nothing was compared."""

    times: Ints
    residual: Floats
    hold: Floats
    features: Floats
    effort: Floats
    delay: int  # ns, of commands.


def rerun(config: Config, trial: Trial, window: Window) -> Rerun:
    """Predict horizon after horizon. Raises ``DivergedError``."""
    robot = trial.robot
    mujoco.mj_setConst(robot.model, mujoco.MjData(robot.model))
    twin, ticks = StepTwin(config, robot), window.ticks[:: config.horizon_ticks]
    grounded = robot.base and robot.base.height_slot is not None
    twin.resume(window.states[0], int(ticks[0]) + RUN_IN * bool(grounded))
    # The first command is taken to have been in force before, so that any delay can be tried.
    commands = History(len(trial.commands) + 1, trial.commands.shape[1])
    commands.append(int(trial.command_times[0]) - 10 * SECOND, trial.commands[0])
    commands.extend(trial.command_times, trial.commands)
    shape = len(ticks), len(robot.kinds)
    residual, hold = np.full((2, *shape), np.nan)
    features, effort = (
        np.full((*shape, residuals.FEATURES), np.nan),
        np.zeros((len(ticks), robot.model.nv)),
    )
    ends = trial.times.searchsorted(ticks, "right").tolist()
    for i, (time, first, last) in enumerate(zip(ticks.tolist(), [0, *ends], ends, strict=False)):
        state = Series(trial.times[first:last], trial.rows[first:last])
        if first < last and (found := twin.step(time, state, commands, 2**62)):
            residual[i], hold[i] = found.comparison[[residuals.RESIDUAL, residuals.HOLD_RESIDUAL]]
            features[i], effort[i] = found.features, twin.effort
    features[..., residuals.FORCE] *= trial.weights
    return Rerun(ticks, residual * trial.weights, hold, features, effort, robot.command_delay)
