"""Learning a baseline while the robot runs: when to fit one, and on which data."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gap_monitor.checks.dynamics.baseline import MIN_SECONDS, Baseline
from gap_monitor.checks.dynamics.fitting import TooLittleDataError, fit_baseline
from gap_monitor.checks.dynamics.training_buffer import TrainingBuffer
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame, JobResult, Series
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: After this many seconds of motion the baseline is final, so that slow wear is not learned away.
LEARNING_LIMIT = 160.0
#: How many numbers the node keeps to learn from, which take 8 bytes each.
CAPACITY = 3_000_000
#: A stored baseline is replaced only by a fit to at least this many times as much motion.
WORTH_REPLACING = 1.2
#: A fall or a dead sensor takes up to this many s to be found.
UNNOTICED_TIME = 3.0


@dataclass(frozen=True)
class BaselineFitted(JobResult):
    baseline: Baseline | None  # None if the data could not be fitted.


@dataclass(frozen=True)
class FitBaselineJob:
    may_be_shed: ClassVar[bool] = False  # Fits are rare, and learning cannot end without them.

    windows: list[Window]

    def run(self, config: Config, robot: Robot) -> BaselineFitted:
        try:
            return BaselineFitted(fit_baseline(config, robot, [self.windows]))
        except (DivergedError, TooLittleDataError, np.linalg.LinAlgError):
            return BaselineFitted(None)


class BaselineLearner:
    """Collects healthy ticks, and asks for a baseline fit whenever one is due.

    The first fit is due at ``first_fit`` s of motion, and another each time that the motion
    doubles. A robot that has only rested for ``rest_fit`` s gets a baseline of that rest meanwhile.
    With no ``buffer``, nothing is learned. Replay files hold the fitted baselines, so the learner
    has no saved state.
    """

    def __init__(
        self,
        buffer: TrainingBuffer | None,
        first_fit: float = math.inf,
        rest_fit: float = math.inf,
    ) -> None:
        self._buffer, self._next_fit, self._rest_fit = buffer, first_fit, rest_fit
        self._fitted_until = 0  # The time of the newest tick that a fit has had, in ns.

    @classmethod
    def beyond(cls, config: Config, robot: Robot, seconds_known: float = 0.0) -> "BaselineLearner":
        """A learner that improves on a baseline fitted to ``seconds_known`` s of motion.

        With 0, it learns the first baseline.
        """
        first_fit = config.detector.learning_time
        rest_fit = math.inf if seconds_known else first_fit
        while first_fit < WORTH_REPLACING * seconds_known:
            first_fit *= 2
        if seconds_known and first_fit > LEARNING_LIMIT:
            return cls(None)
        return cls(TrainingBuffer(config, robot, CAPACITY), first_fit, rest_fit)

    @property
    def seconds_moving(self) -> float:
        """Seconds of motion collected so far; infinite once learning is over."""
        return self._buffer.seconds_moving if self._buffer else math.inf

    def note_commands(self, commands: Series) -> None:
        if self._buffer:
            self._buffer.note_commands(commands)

    def interrupt(self) -> None:
        if self._buffer:
            self._buffer.interrupt()

    def take_back(self, now: int) -> FitBaselineJob | None:
        """Drop the ticks that may hold a fault which has been found at ``now``, in ns.

        If the last fit had some of them, returns the fit that is to replace it.
        """
        if not self._buffer:
            return None
        since = now - nanoseconds(UNNOTICED_TIME)
        self._buffer.drop_since(since)
        return self._job(self._buffer, since - 1) if self._fitted_until >= max(since, 1) else None

    def add(self, frame: Frame, state: Floats) -> FitBaselineJob | None:
        """Take a healthy tick and the twin's ``state`` on it. Returns any fit that is due."""
        if not (buffer := self._buffer):
            return None
        buffer.add(frame, state)
        if buffer.seconds_moving >= self._next_fit:
            self._next_fit *= 2
            if self._next_fit > LEARNING_LIMIT:
                self._buffer = None
        elif buffer.seconds_resting < self._rest_fit or buffer.seconds_moving >= MIN_SECONDS:
            return None
        self._rest_fit = math.inf
        return self._job(buffer, frame.time)

    def _job(self, buffer: TrainingBuffer, newest: int) -> FitBaselineJob | None:
        windows, self._fitted_until = buffer.windows(), newest
        is_enough = sum(window.seconds for window in windows) > MIN_SECONDS / 2
        return FitBaselineJob(windows) if is_enough else None
