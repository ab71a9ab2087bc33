"""Multiple shooting: a robot's errors over many short windows, each started in the measured state.

One long simulation would drift from the log, and its error would no longer point to a parameter.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

from gap_monitor.config.schema import Config
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints


class Shooting(ABC):
    """A way to simulate fixed windows of the logs with any values of the parameters."""

    #: The length of a window, in horizons.
    HORIZONS: ClassVar[int]
    #: The finite-difference increment of a parameter, in steps (prior standard deviations). It is
    #: large, because contacts and dry friction make the errors rough.
    DIFFERENCE_STEP: ClassVar[float] = 0.15

    window_of_row: Ints  # The index of the window that each row of ``errors`` belongs to.
    log_of_window: Ints  # Each log has sigmas of its own.

    def __init__(self, config: Config) -> None:
        self._config = config

    @abstractmethod
    def errors(self, robot: Robot, *, half_timestep: bool = False) -> Floats:
        """Simulate every window with ``robot``, and return measured minus predicted readings.

        The shape is (compared times, channels), with NaN where nothing was compared.
        """

    def timestep(self, robot: Robot, *, half_timestep: bool = False) -> float:
        """The integration step, in s."""
        timestep = float(min(self._config.twin.timestep, robot.model.opt.timestep))
        return timestep / 2 if half_timestep else timestep

    def _config_for(self, robot: Robot, *, half_timestep: bool) -> Config:
        """The config of a step twin that takes this ``timestep``."""
        timestep = self.timestep(robot, half_timestep=half_timestep)
        twin = self._config.twin.model_copy(update={"timestep": timestep})
        return self._config.model_copy(update={"twin": twin})
