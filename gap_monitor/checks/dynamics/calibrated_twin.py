"""The detector's step twin: calibrated to this unit, and run at the detector's sample rate."""

from dataclasses import dataclass

from gap_monitor.checks.base import TwinOutput
from gap_monitor.checks.dynamics.calibrated_robot import (
    MAX_ADDED_DELAY,
    UnitCalibration,
    calibrated_robot,
)
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.predictor import Detail, Prediction, StepTwin, StepTwinState
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.history import History
from gap_monitor.utils.state import ComponentState, dump_state, restore_state

#: The rate, in Hz, that sizes the command buffer for a topic with no declared rate.
ASSUMED_COMMAND_RATE = 1000
#: Of the readings between two samples, this many of the newest are kept.
MAX_READINGS = 64
#: The time, in ns, that a base on the ground gets to settle into the calibrated model.
SETTLING_TIME = SECOND // 10


@dataclass
class CalibratedTwinState(ComponentState):
    twin: StepTwinState
    commands: History  # They reach further back than the monitor's, for a calibrated delay.
    readings: History  # Since the last sample.
    ticks: int = 0  # Since the last reset.


class CalibratedTwin:
    """Runs beside the twin of the model as trained, whose errors are the gap that users see."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self._config, self._nominal, self._stride = config, robot, Sampling(config).stride
        self.robot = robot
        self._calibration = UnitCalibration()
        self._twin = StepTwin(config, robot, detail=Detail.ALL_FEATURES)
        rate = sum(source.rate or ASSUMED_COMMAND_RATE for source in config.command)
        span = 2 * config.horizon + robot.command_delay / SECOND + MAX_ADDED_DELAY
        self.state = CalibratedTwinState(
            twin=self._twin.state,
            commands=History(round(span * rate) + MAX_READINGS, len(robot.layout.command)),
            readings=History(MAX_READINGS if self._stride > 1 else 0, len(robot.signals)),
        )

    def calibrate(self, calibration: UnitCalibration) -> None:
        """Go on from the present state with another calibration."""
        if calibration != self._calibration:
            self.robot = calibrated_robot(self._config, self._nominal, calibration)
            twin = StepTwin(self._config, self.robot, detail=Detail.ALL_FEATURES)
            restore_state(twin.state, dump_state(self._twin.state))
            self._twin, self.state.twin, self._calibration = twin, twin.state, calibration

    def reset(self) -> None:
        self._twin.reset()
        self.state.readings.clear()
        self.state.ticks = 0

    def note_commands(self, commands: History) -> None:
        """Take over what is new in the monitor's ``commands``."""
        kept = self.state.commands
        if not len(commands):
            kept.clear()
        first = commands.index_at(int(kept.times[-1])) + 1 if len(kept) else 0
        kept.extend(commands.times[first:], commands.rows[first:])

    def step(self, frame: Frame, nominal: TwinOutput) -> Prediction | None:
        """The prediction of this tick, if a sample is due. Raises ``DivergedError``.

        After a reset it waits for the first prediction of the ``nominal`` twin, and starts from
        that one's state.
        """
        state, readings = self.state, frame.state
        if not state.ticks:
            if not nominal.prediction:
                return None
            self._twin.resume(
                nominal.estimate, frame.time + SETTLING_TIME * is_grounded(self.robot)
            )
        is_due, state.ticks = state.ticks % self._stride == 0, state.ticks + 1
        if self._stride > 1:
            state.readings.extend(*readings)
            if not is_due:
                return None
            readings = Series(state.readings.times, state.readings.rows)
            state.readings.clear()
        return self._twin.step(frame.time, readings, state.commands, nominal.max_hold)
