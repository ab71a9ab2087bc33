"""Judging a camera by its own healthy pictures, and by those of training."""

import math
import zlib
from statistics import median
from typing import Any

import numpy as np

from gap_monitor.checks.perception.appearance import SATURATED, Glance, Training
from gap_monitor.checks.perception.sensor_check import Check, Recent
from gap_monitor.config.schema import Config
from gap_monitor.io.pictures import Pixels

#: The least excess over a healthy camera that is a fault. Shares of the picture:
GLARE, COVERED, BLANK = 0.06, 0.14, 0.3
#: of full scale, for the darkest parts; and logarithms of ratios:
VEIL, DARK, FLICKER, BLUR = 0.3, 0.75, 0.025, 0.2
#: s; and times the distance of training's own outliers.
LATE, FROZEN, DRIFT = 0.15, 0.6, 1.5
#: s. A stamp that is further off is from another clock.
OTHER_CLOCK = 10.0


class CameraCheck(Check):
    def __init__(
        self, config: Config, topic: str, training: Training | None, learning_time: float
    ) -> None:
        super().__init__(config, topic, learning_time)
        self._training = training
        self._glances, self._ages = Recent[Glance](1.0, 5), Recent[float](1.0, 3)
        self._frame = (0, 0.0, 0.0)  # Its checksum, and the time and stamp that it first had.
        self._clock: float | None = None
        self._drift: float | None = None
        self._ranges: dict[str, list[float]] = {}  # Least, sum and most.

    def look(
        self, time: float, stamp: float, pixels: Pixels, glance: Glance, *, moving: bool
    ) -> None:
        self._begin(time)
        recent = self._glances.add(time, glance)
        for name in ("brightness", "contrast", "noise"):
            value = getattr(glance, name) / 255
            low, total, high = self._ranges.get(name, (value, 0.0, value))
            self._ranges[name] = [min(low, value), total + value, max(high, value)]
        self._judge_freeze(stamp, zlib.crc32(pixels.tobytes()), glance.contrast > 2, moving)
        if not self.findings and stamp:
            self._judge_age(time - stamp)
        if recent:
            found = len(self.findings)
            self._judge_picture(recent)
            self._judge_drift(recent, explained=len(self.findings) > found)
        self._end("image_drift")

    def _judge_freeze(self, stamp: float, checksum: int, has_content: bool, moving: bool) -> None:
        repeats = checksum == self._frame[0] and has_content
        self._measures["repeats"] = float(repeats)
        if not repeats:
            self._frame = checksum, self._time, stamp
        # A camera with no noise, as in a simulator, repeats itself whenever the robot rests.
        has_noise = not self.usual.is_learning and self.usual.mean("repeats") < 0.1
        seconds = self._time - self._frame[1]
        if seconds > FROZEN and (moving or has_noise or 0 != stamp == self._frame[2]):
            self._find("frozen_frame", f"{self.topic} repeats one frame")

    def _judge_age(self, age: float) -> None:
        if self._clock is None or abs(age - self._clock) > OTHER_CLOCK:
            self._clock = age - self.usual.mean("age") if abs(age) > OTHER_CLOCK else 0.0
        recent = self._ages.add(self._time, age - self._clock)
        if recent and self._exceeds("age", age := median(recent), LATE, LATE):
            healthy = f"against {1e3 * self.usual.mean('age'):.0f} when healthy"
            self._find(
                "late_frame", f"{self.topic} comes {1e3 * age:.0f} ms late, {healthy}", age, "s"
            )

    def _judge_picture(self, recent: list[Glance]) -> None:
        """Every measure is taken, and the first fault in this order is named."""
        brightness, black, white, contrast, saturated = np.median(
            [own[:5] for own in recent], axis=0
        ).tolist()
        blurs = [own.blur for own in recent if not math.isnan(own.blur)]
        blur = median(blurs) if 2 * len(blurs) > len(recent) else math.nan
        tiles = np.median([own.tiles for own in recent], axis=0)
        blank = np.all([own.flat for own in recent], axis=0) & (tiles < SATURATED - 5)
        covered = float(np.mean(blank & (tiles < 0.25 * white)))
        changes = np.diff(np.log([own.bands + 5 for own in recent]), axis=0)
        # Only a change that is taken back counts, as a turn or a lamp switched on is none.
        zigzags = np.minimum(np.abs(changes[1:]), np.abs(changes[:-1])) * (
            changes[1:] * changes[:-1] < 0
        )
        flicker, usual, topic = float(np.median(zigzags.mean(axis=0))), self.usual, self.topic
        share = (brightness + 2) * math.exp(usual.mean("dark"))
        is_dark = self._exceeds("dark", -math.log(brightness + 2), DARK, 0.3)
        is_dim = self._exceeds("dim", -math.log(white + 2), DARK / 2, 0.2)
        is_blank = self._exceeds("blank", float(blank.mean()), BLANK, 0.1)
        is_covered = self._exceeds("covered", covered, COVERED, 0.05)
        glares = self._exceeds("saturated", saturated, GLARE, 0.03)
        is_veiled = self._exceeds("black", black / 255, VEIL, 0.1)
        flickers = self._exceeds("flicker", flicker, FLICKER, 0.01)
        is_blurred = self._exceeds("blur", blur, BLUR, 0.05)
        if is_blank and contrast < 1.2:
            self._find(
                "blocked_lens", f"{topic} shows nothing: it is blocked, or has no light", 1.0
            )
        elif is_dark and is_dim:
            self._find(
                "image_shift", f"Darkness on {topic}: {share:.0%} of the healthy brightness", share
            )
        elif is_covered:
            self._find(
                "blocked_lens", f"{topic} is blocked: {covered:.0%} of it stays black", covered
            )
        elif glares:
            self._find(
                "image_shift", f"Glare on {topic}: {saturated:.0%} of it is saturated", saturated
            )
        elif is_veiled and not is_blank:
            self._find(
                "image_shift",
                f"Glare on {topic}: black reads {black / 255:.0%} of white",
                black / 255,
            )
        elif flickers:
            self._find(
                "image_shift",
                f"Flicker on {topic}: its brightness leaps by {2 * flicker:.0%}",
                2 * flicker,
            )
        elif is_blurred:
            ratio = math.exp(usual.mean("blur") - blur)
            self._find(
                "image_shift",
                f"Blur on {topic}: edges have {ratio:.0%} of their healthy slope",
                ratio,
            )
        elif is_blank:
            text = f"{topic} is blocked, or faces a blank surface: {blank.mean():.0%} shows nothing"
            self._find("blocked_lens", text, float(blank.mean()))

    def _judge_drift(self, recent: list[Glance], *, explained: bool) -> None:
        """A picture must stay strange for all of the last second, by when any fault has a name."""
        if self._training:
            self._drift, words = min(self._training.drift(own.features) for own in recent)
            if self._drift > DRIFT and not explained:
                text = f"Drift on {self.topic}: its pictures have {words} than those of training"
                self._find("image_drift", text, self._drift)

    def summary(self) -> dict[str, Any]:
        ranges = {
            name: {
                "low": round(low, 4),
                "mean": round(total / self.looks, 4),
                "high": round(high, 4),
            }
            for name, (low, total, high) in self._ranges.items()
        }
        return super().summary() | ranges | {"drift": self._drift and round(self._drift, 2)}
