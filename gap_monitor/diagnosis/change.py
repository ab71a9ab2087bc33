"""The change detector: how far the residual has left the healthy model."""

import math
from typing import Any

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core import detector
from gap_monitor.core.jit import Floats
from gap_monitor.core.residuals import FEATURES, FORCE
from gap_monitor.core.snapshot import Stateful
from gap_monitor.diagnosis import baseline
from gap_monitor.diagnosis.healthy import FAMILY, Healthy, Pace
from gap_monitor.streams.frame import Finding
from gap_monitor.twin.robot import Robot

#: An alert ends once the score has stayed under this share of the threshold for its hold time.
RELEASE_SHARE = 0.7
#: s of that hold: after a knock; and the range for a fault, which may show only in some motions.
KNOCK_HOLD, HOLD_RANGE = 0.2, (2.0, 8.0)
#: The slow means have stopped being fed once they are under this share of their peak.
FADING = 0.8
#: s over which time spent above the threshold is remembered, to lengthen the hold.
PERSISTENCE = 10.0
#: s: that a knock lasts at most, and within which a lasting fault that returns is the same one.
BRIEF, RELAPSE = 0.8, 20.0
#: Feet scuff and wheels slip too rarely for a baseline, so there a knock must be this much larger.
SCUFFING = 2.0
#: Motion is outside what the baseline covers while spreads are widened by more than this.
STRANGE = 1.5


class ChangeDetector(Stateful):
    MEMORY = (
        *("_poles", "_sums", "_gathered", "_ticks", "_rows"),
        *("_quiet", "_above", "_peaks", "_strangeness", "score"),
        *("_age", "_rested", "_sudden", "_slow_peak", "_fed", "lasting"),
    )

    def __init__(self, config: Config, robot: Robot, healthy: Healthy | None) -> None:
        self._budget = config.detector.false_alerts_per_hour
        self._robot = robot
        self.pace = Pace(config.rate)
        channels = len(robot.kinds)
        self.adopt(healthy)
        self._poles = np.full((2, channels, FEATURES), np.nan)
        self._sums = np.zeros((2, channels + 1, detector.STATISTICS))
        self._statistics, self.distances = np.zeros_like(self._sums)
        self._gathered = np.zeros((channels, FEATURES))
        self._ticks = self._rows = 0
        self.row: Floats | None = None  # The features of the row that this tick completed.
        self._quiet: float | None = None  # s under the release level; None with no alert.
        self._above = self._age = self._rested = 0.0
        self._slow_peak = self._fed = 0.0  # In this alert, and its age when last near that peak.
        self._sudden = False
        self.lasting = False  # Whether the diagnosis is of a fault that does not pass by itself.
        self._peaks = np.zeros((2, channels))  # In this alert: the force at each one's top score.
        self._strangeness, self._fast, self._slow = 1.0, 0.0, 0.0
        self.score = math.nan  # The worst statistic's, as a share of its threshold.

    @property
    def is_covered(self) -> bool:
        """Whether the baseline knows motion like the present."""
        return self._strangeness < STRANGE

    def adopt(self, healthy: Healthy | None) -> None:
        self.healthy = healthy
        if healthy:
            self._scale = healthy.scale * healthy.thresholds(self._budget)[FAMILY]
            base = self._robot.base
            if self._robot.drive or (base and base.height_slot is not None):
                self._scale[:, detector.FAST] *= SCUFFING

    @property
    def scores(self) -> Floats:
        """Each channel's worst statistic, as a share of its threshold. NaN if not judged."""
        scores: Floats = self.distances[:-1].max(axis=1) + 0 * self.score
        return scores

    def forget(self) -> None:
        """Drop the healthy model, and any alarm that it has raised."""
        self.adopt(None)
        self.interrupt()
        self._quiet, self._above, self._strangeness, self.lasting = None, 0.0, 1.0, False

    def interrupt(self) -> None:
        self._poles[:], self._sums[:], self._gathered[:] = np.nan, 0.0, 0.0
        self._ticks = self._rows = 0
        self.score = math.nan

    def step(self, features: Floats) -> tuple[bool, Finding | None]:
        """Whether this tick could be judged, and what was found."""
        self.row, self._ticks = None, self._ticks + 1
        if self.pace.stride > 1:
            detector.gather(features, 1 / self.pace.stride, self._gathered)
            if self._ticks % self.pace.stride:
                return False, None
            features, self._gathered[:] = np.where(np.isnan(features), np.nan, self._gathered), 0.0
        self.row, self._rows, healthy = features, self._rows + 1, self.healthy
        detector.smooth(features, self.pace.gains, self._poles)
        if not healthy:
            return False, None
        model = *healthy.model, self.pace.slow_gain
        wider = detector.watch(features, self._poles[1], *model, self._sums, self._statistics)
        self._strangeness += self.pace.slow_gain * (wider - self._strangeness)
        if self._rows <= self.pace.settling:
            return False, None
        self._fast, self._slow = detector.standardize(
            self._statistics, healthy.centre, self._scale, self.distances
        )
        self.score = max(self._fast, self._slow)
        return True, self._describe(healthy) if self._is_alarming() else None

    def _is_alarming(self) -> bool:
        seconds = self.pace.seconds
        self._above += seconds * ((self.score > 1) - self._above / PERSISTENCE)
        fast, slow = self._fast, self._slow
        if self.score > 1 and self._quiet is None:
            self._peaks[:] = self._quiet = self._age = self._slow_peak = 0.0
            self._sudden = fast > RELEASE_SHARE
            self.lasting &= self._rested < RELAPSE
        if self._quiet is None:
            self._rested += seconds
            return False
        # A knock is over when it is over, though the slow means would remember it.
        self._age, self._slow_peak = self._age + seconds, max(self._slow_peak, slow)
        self._fed = self._age if slow >= FADING * self._slow_peak else self._fed
        lasted = min(self._fed, self._age - self._quiet)
        brief = self._sudden and not self.lasting and lasted < BRIEF
        fading = brief and self._fed < self._age
        self._quiet = (
            0.0 if (fast if fading else self.score) > RELEASE_SHARE else self._quiet + seconds
        )
        shortest, longest = HOLD_RANGE
        hold = longest if self.lasting else min(max(4 * (self._above - 1), shortest), longest)
        if self._quiet > (KNOCK_HOLD if brief else hold):
            self._quiet, self._rested = None, 0.0
            self._sums[0] *= not brief
        return self._quiet is not None

    def _describe(self, healthy: Healthy) -> Finding:
        scores = self.scores
        for c in np.flatnonzero(scores > self._peaks[1]):
            self._peaks[:, c] = detector.excess(self._poles[1, c], healthy.mean[c]), scores[c]
        c = self._peaks[1].argmax()
        signal = self._robot.signals[c]
        (where, _, quantity), unit = signal.name.rpartition("/"), signal.force_unit
        force = float(self._peaks[FORCE, c])
        text = f"{where} departs from its healthy self, as if by {force:+.2g} {unit}"
        if quantity.endswith(("_x", "_y", "_z")):
            text += f" {'about' if quantity.startswith(('ang', 'ori')) else 'along'} {quantity[-1]}"
        return Finding("change", where, text, force, unit)

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"healthy": self.healthy and baseline.to_json(self.healthy)}

    def restore(self, saved: dict[str, Any]) -> None:
        super().restore(saved)
        self.adopt(saved["healthy"] and baseline.from_json(saved["healthy"], len(self._gathered)))
