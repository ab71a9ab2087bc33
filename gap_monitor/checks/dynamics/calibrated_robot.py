"""The twin of one unit: the model as trained, with the gaps that its baseline has found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from gap_monitor.config.schema import Config
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.parameters import registry
from gap_monitor.twin.parameters.adjusting import update_constants
from gap_monitor.twin.parameters.places import RobotContext
from gap_monitor.twin.parameters.scenario import Scenario
from gap_monitor.twin.robot import Robot

#: The longest delay, in s beyond the config's, that a calibration can hold.
MAX_ADDED_DELAY = 0.6
#: The causes whose hypotheses change the model. The others change recorded data.
_IN_THE_MODEL = frozenset(
    {
        *("command_delay", "gains", "actuator_strength", "payload", "geometry"),
        *("joint_friction", "drag", "inertia"),
    }
)
_LARGEST_SIZE = 1e6  # Of a stored gap, so that the twin's arithmetic stays finite.


def _clipped(size: float) -> float:
    return float(np.clip(size, -_LARGEST_SIZE, _LARGEST_SIZE))


@dataclass(frozen=True)
class FittedGap:
    """A gap as the twin can apply it again: a hypothesis, and its parameters."""

    key: str  # ``Hypothesis.key``
    sizes: tuple[Annotated[float, AfterValidator(_clipped)], ...]


class Calibrator:
    """Makes calibrated copies of ``robot``. ``hypotheses`` has what they can hold, by key."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self._robot = robot
        hypotheses = registry.hypotheses(RobotContext(config, robot), robot.layout.joints)
        self.hypotheses = {h.key: h for h in hypotheses if h.cause in _IN_THE_MODEL}

    def robot_with(self, gaps: Sequence[FittedGap]) -> Robot:
        """A gap that the model cannot hold is left out."""
        scenario = Scenario.without_data(self._robot)
        for gap in gaps:
            hypothesis = self.hypotheses.get(gap.key)
            if hypothesis and len(gap.sizes) == hypothesis.parameter_count:
                hypothesis.apply(scenario, np.clip(gap.sizes, *hypothesis.bounds))
        robot = scenario.robot
        longest_delay = self._robot.command_delay + nanoseconds(MAX_ADDED_DELAY)
        robot.command_delay = min(max(0, robot.command_delay), longest_delay)
        update_constants(robot)
        return robot


def calibrated_robot(config: Config, robot: Robot, gaps: Sequence[FittedGap]) -> Robot:
    return Calibrator(config, robot).robot_with(gaps) if gaps else robot
