"""An accelerometer against the base's motion.

A real force changes the velocity as well as the reading. So the reading is compared with the
specific force that the estimated motion implies, and not with the forces in the twin's model.
"""

from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.forces.baseline import AccelerometerBaseline, threshold
from gap_monitor.checks.forces.ticks import ForceTick
from gap_monitor.checks.vitals.window import MeanWindow, MeanWindowState
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.parts.force_sensors import ACCELERATION
from gap_monitor.twin.robot import Robot
from gap_monitor.utils import rotations
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: s over which an offset is measured. An error of the velocity counts divided by this.
WINDOW = 4.0
#: The least change of the offset that is reported, in m/s². A tilt of 1.5° gives as much.
MIN_OFFSET = 0.25
#: m/s². No sound accelerometer is off by more, so this needs no baseline.
GROSS_OFFSET = 1.5
#: The least vibration that is reported, in m/s².
MIN_VIBRATION = 0.3
#: An explanation rules another out if it leaves less than this share of the other's squared error.
CLEAR_SHARE = 0.7
#: A reading is frozen if the motion implies this spread in m/s², and it has none.
MIN_SPREAD = 0.05

# The columns of a block. All but the last two are multiplied by the length of their tick.
_MEASURED, _EXPECTED, _SECONDS, _ROUGHNESS = slice(0, 3), slice(3, 6), 6, 7


class AccelerometerWindow(NamedTuple):
    """The last ``WINDOW`` s, in m/s² along the sensor's axes."""

    measured: Floats  # (blocks, 3)
    expected: Floats  # (blocks, 3): the specific force that the motion implies.
    vibration: float  # The median change from one sample to the next.

    @property
    def offset(self) -> Floats:
        return np.asarray((self.measured - self.expected).mean(axis=0))


@dataclass
class AccelerometerMeterState(ComponentState):
    blocks: MeanWindowState
    velocity: Floats  # (3,) m/s along the world's axes, on the last tick that had a reading.
    reading: Floats  # (3,): the last one. NaN after a break.
    time: int = 0


class AccelerometerMeter:
    def __init__(self, robot: Robot) -> None:
        layout = robot.layout
        self._columns, self._angles, self._velocity = (
            layout.vector("state", name)
            for name in (ACCELERATION, "base/orientation", "base/linear_velocity")
        )
        self._velocity_is_in_world = "base/linear_velocity" in layout.world
        self._gravity = robot.model.opt.gravity.copy()
        self._blocks = MeanWindow(_ROUGHNESS + 1, 1.1 * WINDOW)
        self.state = AccelerometerMeterState(self._blocks.state, np.zeros(3), np.full(3, np.nan))

    def reset(self) -> None:
        self._blocks.reset()
        self.state.reading[:] = np.nan

    def step(self, tick: ForceTick) -> bool:
        """Returns whether ``window`` has changed."""
        state, samples = self.state, tick.rows[:, self._columns]
        samples = samples[np.isfinite(samples).all(axis=1)]
        if not len(samples):
            return False
        axes = np.empty((3, 3))
        mujoco.mju_quat2Mat(axes.ravel(), rotations.from_angles(*tick.predicted[self._angles]))
        velocity = tick.predicted[self._velocity]
        velocity = velocity if self._velocity_is_in_world else axes @ velocity
        seconds, has_closed_block = (tick.time - state.time) / SECOND, False
        if not np.isnan(state.reading[0]):
            expected = (velocity - state.velocity - self._gravity * seconds) @ axes
            changes = np.linalg.norm(np.diff(samples, axis=0, prepend=[state.reading]), axis=1)
            row = [*(seconds * samples.mean(axis=0)), *expected, seconds, changes.mean()]
            has_closed_block = self._blocks.add(tick.time, np.array(row))
        state.time, state.velocity[:], state.reading[:] = tick.time, velocity, samples[-1]
        return has_closed_block

    def window(self) -> AccelerometerWindow | None:
        """None until the meter has run for long enough."""
        if not self._blocks.spans(WINDOW):
            return None
        blocks = self._blocks.last(WINDOW)
        means = blocks / blocks[:, _SECONDS, None]
        vibration = float(np.median(blocks[:, _ROUGHNESS]))
        return AccelerometerWindow(means[:, _MEASURED], means[:, _EXPECTED], vibration)


def judge_accelerometer(
    window: AccelerometerWindow, baseline: AccelerometerBaseline | None
) -> Finding | None:
    if not window.vibration and window.expected.std(axis=0).max() > MIN_SPREAD:
        text = "The accelerometer's reading stays the same while the base moves"
        return Finding("accelerometer_frozen", "base", text)
    if not baseline:
        is_gross = np.linalg.norm(window.offset) > GROSS_OFFSET
        return _explained(window) if is_gross else None
    if window.vibration > threshold(baseline.peak_vibration, MIN_VIBRATION):
        text = f"The accelerometer shakes by {window.vibration:.2g} m/s², more than it ever did"
        return Finding("accelerometer_vibration", "base", text, window.vibration, "m/s²")
    window = window._replace(measured=window.measured - baseline.offset)
    is_off = np.linalg.norm(window.offset) > threshold(baseline.peak_offset, MIN_OFFSET)
    return _explained(window) if is_off else None


def _explained(window: AccelerometerWindow) -> Finding:
    """A bias, a scale or a turned mounting. Only changes of the specific force tell them apart."""
    measured, expected, offset = window.measured, window.expected, window.offset
    mean_measured, mean_expected = measured.mean(axis=0), expected.mean(axis=0)
    scale = float(mean_measured @ mean_expected / (mean_expected @ mean_expected))
    left, _, right = np.linalg.svd(measured.T @ expected)  # Kabsch's best rotation.
    turn = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    angle = float(np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1)))

    axis = int(np.abs(offset).argmax())
    size = float(offset[axis])
    bias_text = f"The accelerometer is off by {size:+.2g} m/s² along {'xyz'[axis]}"
    scale_text = f"The accelerometer reads {scale:.3g} times the specific force"
    turn_text = f"The accelerometer is turned by {np.degrees(angle):.0f} degrees"
    candidates = {
        "sensor_bias": (
            expected + offset,
            Finding("accelerometer_bias", "base", bias_text, size, "m/s²"),
        ),
        "sensor_scale": (
            scale * expected,
            Finding("accelerometer_scale", "base", scale_text, scale),
        ),
        "sensor_frame": (
            expected @ turn.T,
            Finding("accelerometer_frame", "base", turn_text, angle, "rad"),
        ),
    }
    errors = {cause: np.square(measured - fit).sum() for cause, (fit, _) in candidates.items()}
    # The motion's own errors may hide much, but never a mean that an explanation fails to give.
    fitting = [
        cause
        for cause, (fit, _) in candidates.items()
        if np.linalg.norm(mean_measured - fit.mean(axis=0)) < np.linalg.norm(offset) / 3
    ]
    least = min(errors[cause] for cause in fitting)
    fitting = [cause for cause in fitting if CLEAR_SHARE * errors[cause] <= least]
    if np.linalg.norm(offset) > GROSS_OFFSET:  # A wrong unit or axis is likelier than such a bias.
        fitting.sort(key=lambda cause: cause == "sensor_bias")
    return candidates[fitting[0]][1]._replace(rivals=tuple(fitting[1:]))
