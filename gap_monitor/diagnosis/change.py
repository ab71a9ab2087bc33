"""The change detector: learns what is healthy unless told, then watches for departures."""

import math
from typing import Any

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core import detector
from gap_monitor.core.jit import Floats
from gap_monitor.core.residuals import ACTIVITY, FEATURES, FORCE, LINGERING
from gap_monitor.core.snapshot import Stateful
from gap_monitor.diagnosis import baseline
from gap_monitor.diagnosis.healthy import Healthy, learn
from gap_monitor.streams.frame import Finding
from gap_monitor.twin.robot import Robot

#: s. Time constant of each of the two smoothing poles.
SMOOTHING = 0.08
#: A robot rings and its cables swing for a while after it has moved.
LINGERING_FACTOR = 3
#: s between the rows kept for learning.
ROW_SECONDS = 0.05
#: rad/s or m/s, over all joints. Slower than this is not motion.
MOVING = 0.05
#: Without a baseline, the model is refitted as healthy time doubles, up to this much.
LEARNING_LIMIT = 160.0
#: An alert ends once the score has stayed under this share of the threshold for its hold time.
RELEASE_SHARE = 0.7
#: s. A brief event clears quickly. A fault that shows only in motion is held through the pauses.
HOLD_RANGE = (0.2, 5.0)
#: s over which time spent above the threshold is remembered, to lengthen the hold.
PERSISTENCE = 10.0


class Smoother(Stateful):
    """Low-passes the step twin's features, and picks the rows worth learning from."""

    MEMORY = ("_poles", "_ticks")

    def __init__(self, rate: float, channels: int) -> None:
        smoothing = max(SMOOTHING, 1 / rate)
        constants = np.full(FEATURES, smoothing)
        constants[LINGERING] *= LINGERING_FACTOR
        self._gains = 1 - np.exp(-1 / (rate * constants))
        self._settling = math.ceil(4 * smoothing * rate)
        self._stride = max(1, round(ROW_SECONDS * rate))
        self.row_seconds = self._stride / rate
        self._poles = np.full((2, channels, FEATURES), np.nan)
        self._ticks = 0

    @property
    def row_due(self) -> bool:
        return self._ticks % self._stride == 0

    def interrupt(self) -> None:
        self._poles[:] = np.nan
        self._ticks = 0

    def step(self, features: Floats) -> Floats | None:
        """The smoothed features, once they have settled."""
        detector.smooth(features, self._gains, self._poles)
        self._ticks += 1
        return self._poles[1] if self._ticks > self._settling else None


def is_moving(row: Floats) -> bool:
    return bool((row[:, ACTIVITY] > MOVING).any())


class ChangeDetector(Stateful):
    MEMORY = ("_smoother", "_rows", "_kept", "_moving", "_next_fit", "_quiet", "_above", "_peaks")

    def __init__(self, config: Config, robot: Robot, healthy: Healthy | None) -> None:
        self._settings = config.detector
        self._robot = robot
        self._period = 1 / config.rate
        channels = len(robot.kinds)
        self._smoother = Smoother(config.rate, channels)
        self.healthy: Healthy | None = None
        self.threshold = math.nan
        self._adopt(healthy)
        capacity = math.ceil(2 * LEARNING_LIMIT / self._smoother.row_seconds)
        self._rows = np.zeros((0 if healthy else capacity, channels, FEATURES), np.float32)
        self._kept = 0
        self._moving = 0.0  # s of motion among the kept rows.
        self._next_fit = config.detector.learning_time
        self._quiet: float | None = None  # s under the release level; None with no alert.
        self._above = 0.0
        self._peaks = np.zeros((2, channels))  # In this alert: the force at each one's top score.
        self._scores = np.zeros((2, channels))
        self.score = math.nan  # The worst channel's, as a share of the threshold.

    @property
    def progress(self) -> float:
        """The share of the first learning that is done."""
        return 1.0 if self.healthy else min(1.0, self._moving / self._settings.learning_time)

    def interrupt(self) -> None:
        self._smoother.interrupt()
        self.score = math.nan

    def stop_learning(self) -> None:
        self._rows = self._rows[:0].copy()

    def step(self, features: Floats, *, may_learn: bool) -> tuple[bool, Finding | None]:
        """Whether this tick could be judged, and what was found."""
        row = self._smoother.step(features)
        if row is None:
            return False, None
        finding = self._judge(row, self.healthy) if self.healthy else None
        if may_learn and finding is None and self._smoother.row_due and len(self._rows):
            self._learn(row)
        return self.healthy is not None, finding

    def _adopt(self, healthy: Healthy | None) -> None:
        self.healthy = healthy
        if healthy:
            self.threshold = healthy.threshold(self._settings.false_alerts_per_hour)

    def _learn(self, row: Floats) -> None:
        seconds = self._smoother.row_seconds
        if is_moving(row):
            self._moving += seconds
        elif self._kept * seconds >= 2 * self._moving + 2:
            return  # Rest may fill half of the rows, however long the robot stands still.
        self._rows[self._kept] = row
        self._kept += 1
        full = self._kept == len(self._rows)
        if full or self._moving >= self._next_fit:
            self._adopt(learn(self._rows[: self._kept].astype(float), seconds))
            self._next_fit *= 2
            if full or self._next_fit > LEARNING_LIMIT:
                self.stop_learning()

    def _judge(self, row: Floats, healthy: Healthy) -> Finding | None:
        detector.score(row, healthy.mean, healthy.spread, healthy.doubt, self._scores)
        self.score = float(self._scores[1].max()) / self.threshold
        self._above += self._period * ((self.score > 1) - self._above / PERSISTENCE)
        if self.score > 1 and self._quiet is None:
            self._peaks[:] = 0.0
            self._quiet = 0.0
        if self._quiet is None:
            return None
        self._quiet = 0.0 if self.score > RELEASE_SHARE else self._quiet + self._period
        if self._quiet > min(max(4 * (self._above - 1), HOLD_RANGE[0]), HOLD_RANGE[1]):
            self._quiet = None
            return None
        higher = self._scores[1] > self._peaks[1]
        self._peaks[:, higher] = self._scores[:, higher]
        c = int(self._peaks[1].argmax())
        signal = self._robot.signals[c]
        (where, _, quantity), unit = signal.name.rpartition("/"), signal.force_unit
        force = float(self._peaks[FORCE, c])
        text = f"{where} departs from its healthy self, as if by {force:+.2g} {unit}"
        if quantity.endswith(("_x", "_y", "_z")):
            text += f" {'about' if quantity.startswith(('ang', 'ori')) else 'along'} {quantity[-1]}"
        return Finding("change", where, text, force, unit)

    def snapshot(self) -> dict[str, Any]:
        model = baseline.to_json(self.healthy) if self.healthy else None
        return super().snapshot() | {"healthy": model, "capacity": len(self._rows)}

    def restore(self, saved: dict[str, Any]) -> None:
        shape = self._rows.shape[1:]
        self._rows = np.zeros((min(saved["capacity"], len(saved["_rows"])), *shape), np.float32)
        super().restore(saved)
        self._adopt(saved["healthy"] and baseline.from_json(saved["healthy"], shape[0]))
