"""The preflight's check of whether signals stay within what the robot can do."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from gap_monitor.checks.vitals.servos import TRACKING_TOLERANCE
from gap_monitor.signals.frame import Frame
from gap_monitor.tools.check.items import PreflightItem
from gap_monitor.tools.check.keys import ConfigKeys
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: By group of signals: how far a value may lie outside its range, as a share of that range,
#: before it is taken to be in the wrong unit. A joint can hardly pass its limits, but a command may
#: aim well beyond them.
RANGE_MARGINS = {"state": 0.25, "command": 3.0}
#: In rad/s: the full scale of common gyros. No base is measured to turn much faster.
GYRO_FULL_SCALE = math.radians(2000)


class SignalRanges:
    """Keeps the lowest and the highest value of each signal, and judges them."""

    def __init__(self, robot: Robot, keys: ConfigKeys) -> None:
        self._robot, self._keys = robot, keys
        #: By group, (2, signals): the lowest and the highest value so far.
        self._extremes = {
            group: np.full((2, len(robot.layout.signals(group))), np.nan) for group in RANGE_MARGINS
        }

    def add(self, frame: Frame) -> None:
        for group, extremes in self._extremes.items():
            rows = np.concatenate([extremes, getattr(frame, group).rows])
            extremes[:] = np.fmin.reduce(rows), np.fmax.reduce(rows)

    def state_travels(self) -> Floats:
        """(channels,): the span of each state signal so far; NaN if it has had no reading."""
        lowest, highest = self._extremes["state"]
        travels: Floats = highest - lowest
        return travels

    def items(self) -> Iterator[PreflightItem]:
        for group, extremes in self._extremes.items():
            for signal, seen in zip(self._robot.layout.signals(group), extremes.T, strict=True):
                if item := self._item(group, signal, seen):
                    yield item

    def _item(self, group: str, signal: str, seen: Iterable[float]) -> PreflightItem | None:
        (lowest, highest), (low, high) = seen, self._range_of(group, signal)
        if high <= low:
            return None
        excess = max(low - lowest, highest - high)
        text = (
            f"{group} {signal} runs from {lowest:.3g} to {highest:.3g}, "
            f"but its range is {low:.3g} to {high:.3g}"
        )
        if excess > RANGE_MARGINS[group] * (high - low):
            remedy = "Give it a unit, scale or offset; or check the order of the joints."
            if signal.startswith("base/"):
                remedy = "Give it a unit, such as deg/s, or a scale."
            return PreflightItem.problem("units", text, remedy, self._keys.of_signal(group, signal))
        if group == "state" and signal.endswith("/position") and excess > TRACKING_TOLERANCE:
            remedy = "Widen the joint's range in the model, or correct its zero."
            return PreflightItem.problem("model", text, remedy, ("model", "path"))
        return None

    def _range_of(self, group: str, signal: str) -> tuple[float, float]:
        """The lower and upper limit of a signal, or (0, 0), as in MuJoCo, if it has no limits."""
        part, _, quantity = signal.rpartition("/")
        if quantity == "position" and part in self._robot.layout.joints:
            low, high = self._robot.model.joint(part).range
            return low, high
        if group == "state" and signal.startswith("base/angular_velocity"):
            return -GYRO_FULL_SCALE, GYRO_FULL_SCALE
        return (0.0, 1.0) if quantity == "throttle" else (0.0, 0.0)
