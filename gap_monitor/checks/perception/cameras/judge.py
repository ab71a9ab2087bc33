"""The judge of one camera."""

from dataclasses import dataclass
from typing import NamedTuple

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.perception.cameras.drift import TrainingDistribution
from gap_monitor.checks.perception.cameras.motion_lag import MIN_STANDING_AGE, MotionLag
from gap_monitor.checks.perception.cameras.picture_faults import MIN_CONTRAST, judge_pictures
from gap_monitor.checks.perception.cameras.picture_stats import (
    FULL_SCALE,
    PictureStats,
    measure_picture,
)
from gap_monitor.checks.perception.cameras.sight import Comparison
from gap_monitor.checks.perception.cameras.sight_faults import SightJudge
from gap_monitor.checks.perception.common.baseline import LearningSettings
from gap_monitor.checks.perception.common.judge import Look, SensorJudge
from gap_monitor.checks.perception.common.robot_poses import Posture
from gap_monitor.checks.perception.common.timing import Capture, FreezeDetector, LatencyDetector
from gap_monitor.checks.perception.common.white_noise import WhiteNoiseDetector, is_noise_picture
from gap_monitor.checks.perception.common.window import SlidingWindow
from gap_monitor.io.pictures import Pixels
from gap_monitor.utils.json_types import JsonObject

#: The pictures of this many s are judged together, so that something passing the lens is no fault.
PICTURE_WINDOW = 1.0
#: The fewest pictures in that window: enough for flicker to go back and forth a few times.
MIN_PICTURES = 5
#: The ``Drift.distance`` above which pictures are unlike training, and not only among its rarest.
MAX_DRIFT = 1.5
#: s of looks that the baseline must hold before their mean age counts.
MIN_STANDING_TIME = 2.0
#: A picture with at most this contrast, in grey levels, is blank. It may repeat without being
#: frozen.
MAX_BLANK_CONTRAST = 2


class LevelStats(NamedTuple):
    """The minimum, maximum and sum of one level over all looks that had it."""

    low: float
    high: float
    total: float = 0.0
    looks: int = 0

    def including(self, value: float) -> "LevelStats":
        low, high = min(self.low, value), max(self.high, value)
        return LevelStats(low, high, self.total + value, self.looks + 1)


@dataclass(frozen=True)
class CameraSummary:
    looks: int
    levels: dict[str, LevelStats]  # Brightness, contrast and noise, and any gaps from the render.
    drift: float | None  # The newest ``Drift.distance``; None without training pictures.

    def to_json(self) -> JsonObject:
        levels = {
            name: {
                "low": round(stats.low, 4),
                "mean": round(stats.total / stats.looks, 4),
                "high": round(stats.high, 4),
            }
            for name, stats in self.levels.items()
        }
        drift = None if self.drift is None else round(self.drift, 2)
        return {"looks": self.looks, **levels, "drift": drift}


class CameraJudge(SensorJudge):
    """Looks for frozen frames, noise, latency, picture faults and drift in each picture."""

    BENIGN_RULES = ("image_drift", "always_late", "always_acts_otherwise", "rolling_shutter")

    def __init__(
        self, topic: str, training: TrainingDistribution | None, learning: LearningSettings
    ) -> None:
        super().__init__(topic, learning)
        self._training = training
        self._freeze = FreezeDetector(must_show_noise=False)
        self._white_noise = WhiteNoiseDetector()
        self._latency = LatencyDetector()
        self._motion_lag = MotionLag()
        self._pictures = SlidingWindow[PictureStats](PICTURE_WINDOW, MIN_PICTURES)
        self._levels: dict[str, LevelStats] = {}
        self._drift: float | None = None
        self._sight = SightJudge()
        self.why_uncompared = ""  # Why its pictures cannot be compared with the twin's render.

    def _recall(self, finding: Finding) -> None:
        if finding.rule == "frozen_frame":
            self._freeze.recall()
        elif finding.rule == "late_frame":
            self._latency.recall(finding.estimate)

    def add_comparison(self, comparison: Comparison) -> None:
        self.why_uncompared = ""
        self._sight.add(comparison)
        self._record_levels(self._sight.levels())

    def look_at(self, pixels: Pixels, capture: Capture, postures: Posture) -> None:
        """``postures`` are the robot's at each of ``motion_lag.LAGS`` before the picture came."""
        look = self._begin_look(capture.arrived)
        stats = measure_picture(pixels)
        levels = {"brightness": stats.brightness, "contrast": stats.contrast, "noise": stats.noise}
        self._record_levels({name: level / FULL_SCALE for name, level in levels.items()})
        is_blank = stats.contrast <= MAX_BLANK_CONTRAST
        is_stale = self._freeze.judge(look, capture, is_blank=is_blank)
        if not (is_stale or self._white_noise.judge(look, is_noise_picture(pixels))):
            self._latency.judge(look, capture)
            if not is_blank:  # A covered lens shows no motion, late or not.
                self._motion_lag.add(look, stats.tile_brightness, postures)
            self._judge_standing_age(look)
            if pictures := self._pictures.add(look.time, stats):
                timing_findings = len(look.findings)
                judge_pictures(look, pictures)
                self._judge_sight(look, timing_findings)
                faults = {finding.rule for finding in look.findings[timing_findings:]}
                self._judge_drift(look, pictures, is_explained=bool(faults - {*self.BENIGN_RULES}))
            elif stats.contrast < MIN_CONTRAST:
                look.is_new = False
        self._end_look(look)

    def _judge_standing_age(self, look: Look) -> None:
        """Report frames that have always been late. Ones that have become late are a change."""
        if look.baseline.seconds < MIN_STANDING_TIME or "late_frame" in self.unresolved:
            return
        by_stamps, by_motion = look.baseline.mean("age"), self._motion_lag.lag or 0.0
        look.tested.add("always_late")
        if by_stamps >= MIN_STANDING_AGE:
            text = f"The frames of {self.topic} are {1e3 * by_stamps:.0f} ms old when they arrive"
            look.report("always_late", text, by_stamps, "s")
        elif by_motion >= MIN_STANDING_AGE:
            text = f"{self.topic} shows the robot's motion {1e3 * by_motion:.0f} ms late"
            look.report("always_late", text, by_motion, "s")

    def _record_levels(self, levels: dict[str, float]) -> None:
        for name, level in levels.items():
            self._levels[name] = self._levels.get(name, LevelStats(level, level)).including(level)

    def _judge_sight(self, look: Look, first_fault: int) -> None:
        if self.why_uncompared:
            look.note_blind(f"{self.topic} against the twin", self.why_uncompared)
        else:
            self._sight.judge(look, first_fault)

    def _judge_drift(self, look: Look, pictures: list[PictureStats], *, is_explained: bool) -> None:
        """Report pictures that are unlike those of training, unless a named fault explains that.

        Every picture in the window must be unlike them. That gives the other detectors the time to
        name a fault first.
        """
        if self._training is None:
            return
        drift = min(self._training.drift(picture.features) for picture in pictures)
        self._drift = drift.distance
        if not is_explained:
            look.tested.add("image_drift")
        if drift.distance > MAX_DRIFT and not is_explained:
            text = (
                f"Drift on {self.topic}: "
                f"its pictures have {drift.description} than those of training"
            )
            look.report("image_drift", text, drift.distance)

    def summary(self) -> CameraSummary:
        return CameraSummary(self.looks, dict(self._levels), self._drift)
