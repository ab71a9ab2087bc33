"""Learning a baseline while the robot runs: when to fit one, and on which samples."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.fitting import fit_baseline
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.checks.dynamics.training_buffer import TrainingBuffer
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import JobResult
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: After this many seconds of motion the baseline is final, so that slow wear is not learned away.
LEARNING_LIMIT = 160.0
#: How many samples the node keeps to learn from: enough for LEARNING_LIMIT at the highest rate.
CAPACITY = 20_000
#: A stored baseline is replaced only by a fit to at least this many times as much motion.
WORTH_REPLACING = 1.2
#: A fall or a dead sensor takes up to this many s to be found.
UNNOTICED_TIME = 3.0


@dataclass(frozen=True)
class BaselineFitted(JobResult):
    baseline: Baseline


@dataclass(frozen=True)
class FitBaselineJob:
    may_be_shed: ClassVar[bool] = False  # Fits are rare, and learning cannot end without them.

    segments: list[Floats]  # As ``TrainingBuffer.segments``.

    def run(self, config: Config, robot: Robot) -> BaselineFitted:
        samples = np.concatenate(self.segments)
        return BaselineFitted(fit_baseline(samples, Sampling(config.rate), robot.dofs))


class BaselineLearner:
    """Collects healthy samples, and asks for a baseline fit whenever one is due.

    The first fit is due at ``first_fit`` s of motion, and another each time that the motion
    doubles. With no ``buffer``, nothing is learned. Replay files hold the fitted baselines, so the
    learner has no saved state.
    """

    def __init__(self, buffer: TrainingBuffer | None, first_fit: float = math.inf) -> None:
        self._buffer, self._next_fit = buffer, first_fit
        self._last_fit = 0.0  # The seconds of motion that the last fit had.

    @classmethod
    def beyond(cls, config: Config, seconds_known: float = 0.0) -> "BaselineLearner":
        """A learner that improves on a baseline fitted to ``seconds_known`` s of data.

        With 0, it learns the first baseline.
        """
        first_fit = config.detector.learning_time
        while first_fit < WORTH_REPLACING * seconds_known:
            first_fit *= 2
        if seconds_known and first_fit > LEARNING_LIMIT:
            return cls(None)
        return cls(TrainingBuffer(Sampling(config.rate).period, CAPACITY), first_fit)

    @property
    def seconds_moving(self) -> float:
        """Seconds of motion collected so far; infinite once learning is over."""
        return self._buffer.seconds_moving if self._buffer else math.inf

    def reset(self) -> None:
        if self._buffer:
            self._buffer.interrupt()

    def take_back(self) -> FitBaselineJob | None:
        """Drop the samples that may hold a fault which has just been found.

        If the last fit had some of them, returns the fit that is to replace it.
        """
        if not self._buffer:
            return None
        self._buffer.drop_last(UNNOTICED_TIME)
        if not self._last_fit or self._buffer.seconds_moving >= self._last_fit:
            return None
        self._last_fit = self._buffer.seconds_moving
        return FitBaselineJob(self._buffer.segments()) if self._last_fit > UNNOTICED_TIME else None

    def add(self, sample: Floats) -> FitBaselineJob | None:
        """Take a healthy sample (channels, FEATURES). Returns the fit that is due, if one is."""
        if not self._buffer:
            return None
        self._buffer.add(sample)
        if self._buffer.seconds_moving < self._next_fit:
            return None
        job = FitBaselineJob(self._buffer.segments())
        self._last_fit = self._buffer.seconds_moving
        self._next_fit *= 2
        if self._next_fit > LEARNING_LIMIT:
            self._buffer = None
        return job
