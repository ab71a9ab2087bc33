"""Multiple shooting on the segments of logs that ``fit`` has read."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.tools.fit.rollouts import TwinRollout, roll_out
from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.twin.identification.shooting import Shooting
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
        self._prepare(robot, rollouts)

    @abstractmethod
    def _prepare(self, robot: Robot, rollouts: Sequence[TwinRollout]) -> None:
        """Set ``window_of_row``, and whatever else does not depend on the parameters."""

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
