"""Whether a visual gap matters: the policy's commands on a real picture and on a render."""

from typing import NamedTuple

import numpy as np

from gap_monitor.io.pictures import Pixels
from gap_monitor.policy.camera import CameraPolicy, Pictures
from gap_monitor.utils.jit import Floats

#: The regions that may be blamed, row by row.
REGIONS = (
    ("upper left", "top", "upper right"),
    ("left", "middle", "right"),
    ("lower left", "bottom", "lower right"),
)
#: A region is named if taking it from the render removes this share of the gap.
MIN_REGION_SHARE = 0.3


class Situation(NamedTuple):
    """All that the policy gets at one moment, if every camera were rendered."""

    readings: Floats
    goal: Floats
    renders: Pictures


class ActionGap:
    """The effect of one camera's real picture. Any others are rendered, so the gap is its own.

    Its methods and its constructor raise ``PolicyError``.

    Attributes:
        size: The rms difference of the commands, in the unit of a command.
        travel: The rms by which the commands on the render would move the robot, in that unit.
    """

    def __init__(
        self, policy: CameraPolicy, situation: Situation, topic: str, real: Pixels
    ) -> None:
        """``real`` has the size of that camera's render."""
        self._policy, self._situation, self._topic, self._real = policy, situation, topic, real
        self._expected = policy.commands(*situation)
        self.size = self._gap_with(real)
        self.travel = _rms(self._expected - policy.contract.holding_command(situation.readings))

    def region(self) -> str | None:
        """The part of the picture that causes most of the gap; None if no one part does."""
        render, (height, width, _) = self._situation.renders[self._topic], self._real.shape
        left = {}
        for row, names in enumerate(REGIONS):
            for column, name in enumerate(names):
                rows = slice(row * height // 3, (row + 1) * height // 3)
                columns = slice(column * width // 3, (column + 1) * width // 3)
                mended = self._real.copy()
                mended[rows, columns] = render[rows, columns]
                left[name] = self._gap_with(mended)
        best = min(left, key=left.__getitem__)
        return best if left[best] < (1 - MIN_REGION_SHARE) * self.size else None

    def _gap_with(self, picture: Pixels) -> float:
        readings, goal, renders = self._situation
        commands = self._policy.commands(readings, goal, {**renders, self._topic: picture})
        return _rms(commands - self._expected)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean()))
