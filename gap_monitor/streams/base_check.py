"""The stream check of a moving base: whether its signals agree with each other."""

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core.history import History, picked
from gap_monitor.core.jit import Floats
from gap_monitor.core.snapshot import Stateful
from gap_monitor.core.travel import AS_BODY, AS_WORLD, BODY_ROWS, SHIFTED, SPUN, TURNED, body_travel
from gap_monitor.streams.frame import SECOND, Finding, Frame, Layout

#: A position and a velocity that disagree by this ratio, either way, are in different units.
SCALE_TOLERANCE = 1.6
WINDOW = SECOND // 2
#: rad or m. Less motion in a window is within what noise and bias explain.
LEAST_MOTION = 0.05
LEAST_YAW = 0.5
#: rad/s between a gyro and the orientation's rate; and as a ratio, if that is wheel odometry.
LEAST_BIAS, TRACK_TOLERANCE = 0.03, 1.06
#: A bias must be this many times its own scatter.
STEADY = 10.0
#: The weight left to earlier windows by each new one, and the total needed for a verdict.
FORGETTING, ENOUGH = 0.9, 4.0
#: Odometry that equals a moving command for this long is an echo, until it has not for longer.
ECHO_ONSET, ECHO_RELEASE = 1.0, 10.0
_VECTORS = ("position", "orientation", "linear_velocity", "angular_velocity")
_TWIST = ("base/linear_velocity_x", "base/angular_velocity_z")


class BaseCheck(Stateful):
    """Does nothing for a fixed base."""

    MEMORY = (
        "_last",
        "_sums",
        "_since",
        "_fits",
        "_stuck",
        "_echo",
        "_echo_at",
        "_is_echo",
        "has_turned",
        "_biases",
    )

    def __init__(self, config: Config, layout: Layout) -> None:
        self._columns = np.concatenate([layout.vector("state", f"base/{v}") for v in _VECTORS])
        self._moves = bool(self._columns.max() >= 0)
        self._world_spin = "base/angular_velocity" in layout.world
        self._frames = [AS_BODY, AS_WORLD][:: -1 if "base/linear_velocity" in layout.world else 1]
        self._twist = [
            layout.columns(g, _TWIST if config.drive else ()) for g in ("state", "command")
        ]
        self._last = np.full((4, 4), np.nan)
        self._sums = np.full((BODY_ROWS, 3), np.nan)
        self._since = 0
        # For the gyro, the velocity as declared, and that in the other frame; see _add.
        self._fits = np.zeros((3, 4))
        # Of the last windows: the gyro's excess over the orientation's rate, and that rate.
        self._biases = np.zeros((2, 6, 3))
        self._is_drive = bool(config.drive)
        self._stuck = 0
        self._echo = np.zeros(2)  # s that it has matched, and not matched, without a break.
        self._echo_at = 0
        self._is_echo = False
        #: Until the base has faced away from the world's x, its two frames are the same.
        self.has_turned = False
        self._findings: list[Finding] | None = None

    def interrupt(self) -> None:
        self._last[:] = self._sums[:] = np.nan

    def step(self, frame: Frame, commands: History) -> list[Finding]:
        if not self._moves:
            return []
        rows = picked(frame.state.rows, self._columns)
        body_travel(frame.state.times, rows, self._world_spin, self._last, self._sums)
        if frame.time - self._since >= WINDOW:
            self._close_window((frame.time - self._since) / SECOND)
            self._since, self._findings = frame.time, None
        if self._findings is None:
            self._findings = (
                self._gyro_findings() or self._bias_findings()
            ) + self._velocity_findings()
        return self._findings + (self._echo_findings(frame, commands) if self._is_drive else [])

    def _close_window(self, seconds: float) -> None:
        sums = self._sums
        self.has_turned |= bool(abs(self._last[1, 2]) > LEAST_YAW)
        if np.isfinite(sums[[TURNED, SPUN]]).all():
            if sums[TURNED].any():
                self._stuck = 0
                self._add(0, sums[TURNED], sums[SPUN])
                self._biases[:] = np.roll(self._biases, -1, axis=1)
                self._biases[:, -1] = np.array([sums[SPUN] - sums[TURNED], sums[TURNED]]) / seconds
            else:
                self._stuck += bool(np.linalg.norm(sums[SPUN]) > LEAST_MOTION)
        if np.isfinite(sums[[TURNED, SHIFTED, AS_BODY]]).all():
            for fit, frame in enumerate(self._frames, 1):
                self._add(fit, sums[SHIFTED], sums[frame])
        sums[:] = np.nan

    def _add(self, fit: int, change: Floats, integral: Floats) -> None:
        """Each window weighs the same, so that one jump of an estimator decides nothing."""
        if (size := max(change @ change, integral @ integral)) > LEAST_MOTION**2:
            terms = np.array([change @ integral, change @ change, integral @ integral, size]) / size
            self._fits[fit] = FORGETTING * self._fits[fit] + terms

    def _gyro_findings(self) -> list[Finding]:
        if self._stuck >= 3:
            return [Finding("frozen", "base", "The gyro reports turns, but the orientation stays")]
        both, change, integral, windows = self._fits[0].tolist()
        if windows < ENOUGH:
            return []
        if both < 0.3 * (change * integral) ** 0.5:
            text = "Orientation and gyro turn about different axes: check the quaternion's order"
            return [Finding("sensor_frame", "base", text)]
        ratio, steady = change / both, both * both > 0.98 * change * integral
        if self._is_drive and steady and TRACK_TOLERANCE < max(ratio, 1 / ratio) < SCALE_TOLERANCE:
            text = f"The odometry turns {ratio:.2f} times as far as the gyro"
            return [Finding("track", "base", text, ratio)]
        return _scale_findings(self._fits[0], "angular velocity", "orientation")

    def _bias_findings(self) -> list[Finding]:
        """On an axis that turns steadily, a bias cannot be told from a scale."""
        axis = np.abs(self._biases[0].mean(axis=0)).argmax()
        biases, rates = self._biases[:, :, axis]
        bias, windows = float(biases.mean()), np.arange(len(biases))
        if abs(bias) < LEAST_BIAS:
            return []
        growth, start = np.polyfit(windows, biases, 1).tolist()
        scatter = float((biases - start - growth * windows).std())
        if abs(bias) < max(0.15 * abs(rates.mean()), STEADY * scatter):
            return []
        if growth / bias > 0.1:
            rate = growth * SECOND / WINDOW
            text = f"The gyro drifts about {'xyz'[axis]} by {rate:+.2g} rad/s a second"
            return [Finding("gyro_drift", "base", text, rate, "rad/s a second")]
        text = f"The gyro is off by {bias:+.2g} rad/s about {'xyz'[axis]}"
        return [Finding("gyro_bias", "base", text, bias, "rad/s")] * (abs(growth / bias) < 0.07)

    def _velocity_findings(self) -> list[Finding]:
        if self._fits[1, 3] < ENOUGH:
            return []
        both, change, integral, _ = self._fits[1:].T
        declared, other = (change + integral - 2 * both) / np.maximum(change, 1e-12)
        if declared > 0.25 and other < declared / 8:
            frame = "world" if self._frames[1] == AS_WORLD else "body"
            text = f"The linear velocity is in the {frame} frame: give it frame: {frame}"
            return [Finding("sensor_frame", "base", text)]
        return _scale_findings(self._fits[1], "linear velocity", "position")

    def _echo_findings(self, frame: Frame, commands: History) -> list[Finding]:
        measured, sent = self._twist
        rows = frame.state.rows[:, measured[: len(sent)]]
        rows = rows[~np.isnan(rows).any(axis=1)]
        if len(sent) and len(rows):
            seconds, self._echo_at = min((frame.time - self._echo_at) / SECOND, 0.25), frame.time
            if rows[-1].any():
                errors = np.abs(commands.rows[-20:, sent] - rows[-1]).max(axis=1, initial=0)
                same = bool((errors < 1e-7).any())
                self._echo[:] = (self._echo + seconds) * [same, not same]
                self._is_echo = bool(
                    self._echo[0] > ECHO_ONSET or (self._is_echo and self._echo[1] < ECHO_RELEASE)
                )
        text = "Odometry equals the command to the last digit, so it shows no gap"
        return [Finding("echo", "base", text)] if self._is_echo else []


def _scale_findings(fit: Floats, rate: str, place: str) -> list[Finding]:
    both, change, integral, _ = fit.tolist()
    if (
        both * both <= 0.9 * change * integral
        or 1 / SCALE_TOLERANCE < both / change < SCALE_TOLERANCE
    ):
        return []
    ratio = both / change
    hint = ": give it unit: deg/s" if 45 < ratio < 70 else ""
    text = f"The {rate} is {ratio:.3g} times what the {place} shows{hint}"
    return [Finding("sensor_scale", "base", text, ratio)]
