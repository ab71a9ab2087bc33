"""The prediction stage of a tick: running the step twin, and keeping its error statistics."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.base import TwinOutput
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin import residuals
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.predictor import StepTwin, StepTwinState
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: If a command is held for longer than ``LOST_COMMAND_PERIODS`` command periods, and also for
#: longer than one period plus ``LOST_COMMAND_SLACK`` seconds, the next command is taken to be lost.
#: The twin then predicts nothing, as it does not know what the robot was told.
LOST_COMMAND_PERIODS = 1.75
LOST_COMMAND_SLACK = 0.01
#: The hold limit, in ns, for commands that have no declared rate and so may be held for ever.
_UNLIMITED = 2**62


@dataclass
class PredictionStageState(ComponentState):
    twin: StepTwinState
    predicted_at: int | None = None  # Time of the last prediction, in ns; None after a reset.


class PredictionStage:
    """Runs the step twin of the model as trained, and sums its errors."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self.twin = StepTwin(config, robot, learned=True)
        self.state = PredictionStageState(self.twin.state)
        #: (4, channels): the sums of ``residuals.accumulate``, since this monitor started.
        self.error_sums = np.zeros((4, len(robot.signals)))
        #: The same for the physics alone. They stay zero unless there is a learned residual.
        self.physics_sums = np.zeros_like(self.error_sums)
        # Declared rates in Hz, keyed by index in ``Config.sources``. Empty if any command topic's
        # commands expire, since a pause in the commands is then normal.
        self._declared_command_rates: dict[int, float] = {}
        if not any(source.expires for source in config.command):
            numbered = enumerate(config.command, start=len(config.state))
            self._declared_command_rates = {i: source.rate for i, source in numbered if source.rate}

    @property
    def predicted_at(self) -> int | None:
        return self.state.predicted_at

    def reset(self) -> None:
        self.twin.reset()
        self.state.predicted_at = None

    def idle(self) -> TwinOutput:
        """The output of a tick on which the twin does not run."""
        return TwinOutput(self.twin.estimate)

    def step(self, frame: Frame, commands: History, rates: Floats) -> TwinOutput:
        """Predict the frame from the state one horizon earlier.

        ``rates`` has the measured rate of each of ``Config.sources``, in Hz.
        """
        max_hold = self._max_hold(rates)
        try:
            prediction = self.twin.step(frame.time, frame.state, commands, max_hold)
        except DivergedError as error:
            self.twin.reset()
            return TwinOutput(self.twin.estimate, error=str(error))
        if not prediction:
            return TwinOutput(self.twin.estimate, None, max_hold)
        self.state.predicted_at = frame.time
        residuals.accumulate(prediction.comparison, self.error_sums)
        if prediction.uncorrected is not None:
            residuals.accumulate(prediction.uncorrected, self.physics_sums)
        return TwinOutput(self.twin.estimate, prediction, max_hold)

    def _max_hold(self, rates: Floats) -> int:
        """How long a command may be held, in ns, before the next one counts as lost.

        For a topic that runs slower than declared, the limit follows the measured rate.
        """
        if not self._declared_command_rates:
            return _UNLIMITED
        measured = rates.tolist()
        period = 1 / max(
            min(declared, measured[i]) if measured[i] > 0 else declared
            for i, declared in self._declared_command_rates.items()
        )
        return nanoseconds(max(LOST_COMMAND_PERIODS * period, period + LOST_COMMAND_SLACK))
