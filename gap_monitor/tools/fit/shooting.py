"""Multiple shooting on the segments of logs that ``fit`` has read."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.kernels import average_held
from gap_monitor.tools.fit.rollouts import TwinRollout, roll_out
from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.twin.identification.shooting import Shooting
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.residuals import RESIDUAL
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats


class ShootingWindow(NamedTuple):
    segment: int  # An index into the unit's segments.
    first: int  # An index into that segment's ticks.


class LogShooting(Shooting):
    """Shooting whose windows start from the twin's rollouts over the segments."""

    #: The most windows that are fitted on. The time that a fit takes grows in proportion.
    MAX_WINDOWS: ClassVar[int]

    def __init__(
        self,
        config: Config,
        robot: Robot,
        segments: Sequence[LogSegment],
        rollouts: Sequence[TwinRollout],
        windows: Sequence[ShootingWindow],
    ) -> None:
        """``rollouts`` are those of ``robot``, and give each window its starting state."""
        super().__init__(config)
        self._segments = segments
        self._windows = windows
        self._starts = np.array([rollouts[segment].states[first] for segment, first in windows])
        self.log_of_window = np.array([segments[window.segment].log for window in windows])
        self._start_times = [int(segments[segment].ticks[first]) for segment, first in windows]
        #: Whether the robot touches anything in any window.
        self.has_contact = any(
            rollouts[segment].touching[first : first + self.HORIZONS + 1].any()
            for segment, first in windows
        )
        self._prepare(robot, rollouts)

    @staticmethod
    def with_priors(
        config: Config,
        robot: Robot,
        parameters: Sequence[Parameter],
        rollouts: Sequence[TwinRollout],
    ) -> Sequence[Parameter]:
        """The parameters, with the priors that suit this kind of error."""
        return parameters

    @abstractmethod
    def _prepare(self, robot: Robot, rollouts: Sequence[TwinRollout]) -> None:
        """Set ``window_of_row``, and whatever else does not depend on the parameters."""

    def _mean_commands(self, start: int, end: int, steps: int) -> Floats:
        """(windows, steps, command signals): the mean command in each of some equal steps.

        They last from ``start`` to ``end``, in ns from each window's start.
        """
        signals = self._segments[0].commands.rows.shape[1]
        commands = np.empty((len(self._windows), steps, signals))
        for window, origin, out in zip(self._windows, self._start_times, commands, strict=True):
            times, rows = self._segments[window.segment].commands
            # The first command is taken to have been in force before it was sent.
            if times[0] > origin + start:
                times = np.concatenate([[origin + start], times[1:]])
            average_held(times, rows, origin + start, origin + end, out)
        return commands

    def commands_by_window(self) -> Iterator[tuple[Series, int, int]]:
        """For each window: the commands of its segment, and its start and end in ns."""
        for window in self._windows:
            segment = self._segments[window.segment]
            start, end = segment.ticks[[window.first, window.first + self.HORIZONS]].tolist()
            yield segment.commands, start, end


class StepTwinShooting(LogShooting):
    """Shooting with the step twin itself, for a robot with states that no sensor measures.

    The windows are long, so that the hidden states can adapt to the parameters.
    """

    HORIZONS = 20
    MAX_WINDOWS = 16

    def _prepare(self, robot: Robot, rollouts: Sequence[TwinRollout]) -> None:
        self.window_of_row = np.repeat(np.arange(len(self._windows)), self.HORIZONS)

    def errors(self, robot: Robot, *, half_timestep: bool = False) -> Floats:
        config = self._config_for(robot, half_timestep=half_timestep)
        errors = []
        for window, start in zip(self._windows, self._starts, strict=True):
            segment = self._segments[window.segment]
            ticks = segment.ticks[window.first : window.first + self.HORIZONS + 1]
            rollout = roll_out(config, robot, segment._replace(ticks=ticks), start)
            errors.append(rollout.comparisons[1:, RESIDUAL])
        return np.concatenate(errors)
