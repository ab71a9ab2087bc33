"""The check of whether a moving base's pose and velocities agree with each other."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import (
    BlindSpot,
    Check,
    CheckInput,
    CheckResult,
    Coverage,
    TwinOutput,
    Untestable,
)
from gap_monitor.checks.streams.kernels import (
    ANGULAR_VELOCITY,
    BASE_SUMS,
    BASE_VECTORS,
    GYRO_INTEGRAL,
    INTEGRAL_IF_BODY_FRAME,
    INTEGRAL_IF_WORLD_FRAME,
    ORIENTATION,
    ROTATION,
    TRANSLATION,
    integrate_base,
)
from gap_monitor.checks.streams.quaternion_order import QuaternionOrder, QuaternionOrderState
from gap_monitor.checks.streams.scale_fit import FORGETTING, SCALE_TOLERANCE, ScaleFit
from gap_monitor.config.modes import CheckGroup
from gap_monitor.signals.kernels import take_columns
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The window, in ns, over which the change of pose is compared with the integrated velocities.
WINDOW = SECOND // 2
#: A window with less motion than this, in rad or m, is ignored: noise and bias could explain it.
MIN_MOTION = 0.05
#: The fewest windows of motion (``ScaleFit.windows``) on which a scale or a frame is judged.
MIN_WINDOWS = 4.0
#: The orientation is frozen, and not merely slow, once it has stayed the same through this many
#: windows in which the gyro reports a turn.
FROZEN_WINDOWS = 3
#: The yaw, in rad, below which the body's axes and the world's are too alike to be told apart.
MIN_YAW = 0.5
#: Under this correlation, the gyro and the orientation turn about different axes.
MIN_AXIS_CORRELATION = 0.3
#: The ratio by which wheel odometry may turn further than the gyro, or less far, through slip.
TRACK_TOLERANCE = 1.1
#: Above this squared correlation, a ratio beyond ``TRACK_TOLERANCE`` is put down to a wrong track
#: width, because slip is never so steady.
TRACK_R_SQUARED = 0.98
#: The linear velocity is in the wrong frame if its squared error exceeds ``WRONG_FRAME_ERROR``
#: times the squared travel, and is ``OTHER_FRAME_ADVANTAGE`` times smaller in the other frame.
WRONG_FRAME_ERROR = 0.25
OTHER_FRAME_ADVANTAGE = 8
#: A scale error in this range, around the 57.3 degrees of a radian, suggests a rate in deg/s.
DEGREES_RATIO = (45, 70)

#: Windows over which a gyro's bias is estimated: 3 s.
BIAS_WINDOWS = 6
#: The smallest gyro bias that is reported, in rad/s. A smaller one is usual in a MEMS gyro.
MIN_GYRO_BIAS = 0.03
#: A bias must exceed this share of the mean rate: on a steady turn, a scale error looks the same.
MIN_BIAS_SHARE_OF_RATE = 0.15
#: A bias must be this many times the scatter of the gyro's error about a fitted line, or it is
#: noise.
MIN_BIAS_TO_SCATTER = 10.0
#: Limits on the bias's growth per window, as a share of the bias. Above ``DRIFTING_GROWTH`` a drift
#: is reported, and below ``CONSTANT_GROWTH`` a constant bias. In between neither is, so that the
#: alert does not flip between the two.
DRIFTING_GROWTH = 0.1
CONSTANT_GROWTH = 0.07

#: s by which the orientation and the gyro must be apart for an alert. Filters take half of that.
MIN_POSE_DELAY = 0.05
#: The share of the gyro's squared error that such a delay must explain.
DELAY_R_SQUARED = 0.8

#: Rows of ``BaseMotionState.scale_fits``.
GYRO_FIT, DECLARED_FRAME_FIT, OTHER_FRAME_FIT = range(3)

_ORDER_IN_DOUBT = BlindSpot(
    "the orientation",
    "it fits the gyro better in another order",
    remedy="Check the quaternion's order.",
)
_NO_BASE = CheckResult((), Coverage.of())


@dataclass
class BaseMotionState(ComponentState):
    previous: Floats  # (4, 4): for each of BASE_VECTORS, its last x, y and z, and their time.
    sums: Floats  # (BASE_SUMS, 3), over the open window; NaN for what has no sensor.
    scale_fits: Floats  # (3, 4): the fields of three ``ScaleFit``.
    #: (2, BIAS_WINDOWS, 3), in rad/s. Index 0 is the gyro's error: its reading minus the rate of
    #: the orientation. Index 1 is the rate of the orientation.
    gyro_windows: Floats
    order: QuaternionOrderState
    #: (4,): a ``ScaleFit`` of the gyro's error to its change. Its slope is a delay.
    delay_fit: Floats
    first_rates: Floats  # (3,): the gyro's reading when the open window began.
    window_start: int = 0  # ns
    frozen_windows: int = 0
    has_turned: bool = False  # Whether the yaw has ever exceeded MIN_YAW.
    gyro_windows_seen: int = 0  # In which the orientation changed.


class BaseMotionCheck(Check):
    """Finds a frozen orientation, a gyro's bias, and velocities in the wrong frame or unit."""

    name = "base_motion"
    group = CheckGroup.STREAM
    state: BaseMotionState

    def __init__(self, robot: Robot) -> None:
        layout, self._robot = robot.layout, robot
        self._columns = np.concatenate(
            [layout.vector("state", f"base/{vector}") for vector in BASE_VECTORS]
        )
        self._has_base, self._is_wheeled = bool(robot.base or robot.drive), bool(robot.drive)
        # A twin that ignores the measured velocity has its own from the legs, as a second opinion.
        ignores_velocity = layout.vector("state", "base/linear_velocity")[0] in robot.ignored
        self._uses_twin = is_grounded(robot) and ignores_velocity and not robot.is_located
        self._has_signals = bool(self._columns.max() >= 0)
        self._gyro_in_world = "base/angular_velocity" in layout.world
        self._velocity_in_world = "base/linear_velocity" in layout.world
        self._order = QuaternionOrder()
        self.state = BaseMotionState(
            previous=np.full((len(BASE_VECTORS), 4), np.nan),
            sums=np.full((BASE_SUMS, 3), np.nan),
            scale_fits=np.zeros((3, len(ScaleFit._fields))),
            gyro_windows=np.zeros((2, BIAS_WINDOWS, 3)),
            order=self._order.state,
            delay_fit=np.zeros(len(ScaleFit._fields)),
            first_rates=np.full(3, np.nan),
        )
        self._result: CheckResult | None = None  # Cached until the next window closes.

    @property
    def has_turned(self) -> bool:
        return self.state.has_turned

    def untestable(self) -> list[Untestable]:
        if self._has_base and not self.has_turned:
            return [Untestable("sensor_frame", "a turn of 30 degrees or more")]
        return []

    def reset(self) -> None:
        self.state.previous[:] = self.state.sums[:] = self.state.first_rates[:] = np.nan
        self._order.reset()

    def step(self, inputs: CheckInput) -> CheckResult:
        if not self._has_signals:
            return _NO_BASE
        state, frame = self.state, inputs.frame
        rows = take_columns(frame.state.rows, self._columns)
        if self._uses_twin:
            self._add_twin_position(rows, inputs.twin)
        integrate_base(frame.state.times, rows, self._gyro_in_world, state.previous, state.sums)
        if frame.time - state.window_start >= WINDOW:
            self._close_window((frame.time - state.window_start) / SECOND)
            state.window_start, self._result = frame.time, None
        if self._result is None:
            findings = (
                self._gyro_mismatch() or self._gyro_bias() or self._pose_delay(),
                self._velocity_mismatch(),
            )
            self._result = CheckResult(
                [finding for finding in findings if finding], self._coverage()
            )
        return self._result

    def _add_twin_position(self, rows: Floats, twin: TwinOutput) -> None:
        """Put where the twin has walked to into the last of ``rows``, as if it were measured."""
        assert self._robot.base is not None
        if twin.prediction:
            rows[-1, :2], rows[-1, 2] = self._robot.base.ground_position(twin.estimate), 0.0

    def _coverage(self) -> Coverage:
        """Until there is enough motion for a test, an alert from an earlier run stays open."""
        windows = self.state.gyro_windows_seen
        gyro, velocity = self._fit(GYRO_FIT).windows, self._fit(DECLARED_FRAME_FIT).windows
        is_fitted = min((count for count in (gyro, velocity) if count), default=0) >= MIN_WINDOWS
        is_tested = {
            "frozen": windows > 0,
            "gyro_bias": windows >= BIAS_WINDOWS,
            "gyro_drift": windows >= BIAS_WINDOWS,
            "wrong_axes": self._order.is_tested and gyro >= MIN_WINDOWS,
            "track": gyro >= MIN_WINDOWS,
            "sensor_scale": is_fitted,
            "pose_delay": self.state.delay_fit[-1] >= MIN_WINDOWS,
            # Near the heading at which it began, both frames fit.
            "sensor_frame": is_fitted
            and _relative_error(self._fit(OTHER_FRAME_FIT)) > WRONG_FRAME_ERROR,
        }
        untested = [(rule, "base") for rule, flag in is_tested.items() if not flag]
        doubts = [_ORDER_IN_DOUBT] if self._order.is_in_doubt else []
        return Coverage.of(Scope.STREAM, Scope.GYRO, blind_spots=doubts, untested=untested)

    def _close_window(self, seconds: float) -> None:
        state, sums = self.state, self.state.sums
        yaw = state.previous[ORIENTATION, 2]
        state.has_turned |= bool(abs(yaw) > MIN_YAW)
        rotation, gyro = sums[ROTATION], sums[GYRO_INTEGRAL]
        self._order.add_window(state.previous[ORIENTATION, :3], gyro)
        if np.isfinite([rotation, gyro]).all():
            if rotation.any():
                state.frozen_windows = 0
                state.gyro_windows_seen += 1
                self._add_to_fit(GYRO_FIT, rotation, gyro)
                self._add_to_delay_fit(gyro - rotation)
                state.gyro_windows[:] = np.roll(state.gyro_windows, -1, axis=1)
                state.gyro_windows[:, -1] = np.array([gyro - rotation, rotation]) / seconds
            elif np.linalg.norm(gyro) > MIN_MOTION:
                state.frozen_windows += 1
        if_body, if_world = sums[INTEGRAL_IF_BODY_FRAME], sums[INTEGRAL_IF_WORLD_FRAME]
        if np.isfinite([rotation, sums[TRANSLATION], if_body]).all():
            declared, other = (
                (if_world, if_body) if self._velocity_in_world else (if_body, if_world)
            )
            self._add_to_fit(DECLARED_FRAME_FIT, sums[TRANSLATION], declared)
            self._add_to_fit(OTHER_FRAME_FIT, sums[TRANSLATION], other)
        sums[:] = np.nan
        state.first_rates[:] = state.previous[ANGULAR_VELOCITY, :3]

    def _add_to_delay_fit(self, error: Floats) -> None:
        """An orientation that is d late misses d times the change of the rate, in any window."""
        state = self.state
        change = state.previous[ANGULAR_VELOCITY, :3] - state.first_rates
        if np.linalg.norm(change) * WINDOW / SECOND > MIN_MOTION:
            # Windows weigh alike, so that one glitch of the pose cannot decide the fit.
            size = change @ change + error @ error / MIN_POSE_DELAY**2
            terms = np.array([change @ error, change @ change, error @ error, size]) / size
            state.delay_fit[:] = FORGETTING * state.delay_fit + terms

    def _pose_delay(self) -> Finding | None:
        """Wheel odometry averages its rates, so there the two are rightly apart."""
        fit = ScaleFit._make(self.state.delay_fit.tolist())
        if self._is_wheeled or fit.windows < MIN_WINDOWS or not fit.correlates(DELAY_R_SQUARED):
            return None
        late, other = ("pose", "gyro") if fit.slope > 0 else ("gyro", "pose")
        text = f"The {late} comes {1e3 * abs(fit.slope):.0f} ms later than the {other}"
        is_notable = abs(fit.slope) > MIN_POSE_DELAY
        return Finding("pose_delay", "base", text, abs(fit.slope), "s") if is_notable else None

    def _add_to_fit(self, fit: int, change: Floats, integral: Floats) -> None:
        """Add one window's change of pose and integrated velocity to row ``fit`` of the fits.

        Each window is normalized to the same weight, so that one jump of a state estimator cannot
        decide the fit.
        """
        size = max(change @ change, integral @ integral)
        if size > MIN_MOTION**2:
            terms = np.array([change @ integral, change @ change, integral @ integral, size]) / size
            self.state.scale_fits[fit] = FORGETTING * self.state.scale_fits[fit] + terms

    def _fit(self, row: int) -> ScaleFit:
        return ScaleFit._make(self.state.scale_fits[row].tolist())

    def _gyro_mismatch(self) -> Finding | None:
        if self.state.frozen_windows >= FROZEN_WINDOWS:
            return Finding("frozen", "base", "The gyro reports turns, but the orientation stays")
        if self.state.order.is_wrong:
            text = "The orientation fits the gyro only in another order: swap xyzw and wxyz"
            return Finding("wrong_axes", "base", text)
        fit = self._fit(GYRO_FIT)
        if fit.windows < MIN_WINDOWS:
            return None
        if fit.cross < MIN_AXIS_CORRELATION * (fit.change_squared * fit.integral_squared) ** 0.5:
            text = "Orientation and gyro turn about different axes: check the quaternion's order"
            return Finding("wrong_axes", "base", text)
        if self._is_wheeled and fit.correlates(TRACK_R_SQUARED):
            ratio = fit.change_squared / fit.cross
            if TRACK_TOLERANCE < max(ratio, 1 / ratio) < SCALE_TOLERANCE:
                text = f"The odometry turns {ratio:.2f} times as far as the gyro"
                return Finding("track", "base", text, ratio)
        return _wrong_scale(fit, "angular velocity", "orientation")

    def _gyro_bias(self) -> Finding | None:
        """Find a gyro bias or drift, by fitting a line to the error on the worst axis over time."""
        axis = np.abs(self.state.gyro_windows[0].mean(axis=0)).argmax()
        errors, rates = self.state.gyro_windows[:, :, axis]
        bias, windows = float(errors.mean()), np.arange(BIAS_WINDOWS)
        if abs(bias) < MIN_GYRO_BIAS:
            return None
        growth, intercept = np.polyfit(windows, errors, 1).tolist()
        scatter = float((errors - intercept - growth * windows).std())
        if abs(bias) < max(
            MIN_BIAS_SHARE_OF_RATE * abs(rates.mean()), MIN_BIAS_TO_SCATTER * scatter
        ):
            return None
        if growth / bias > DRIFTING_GROWTH:
            drift = growth * SECOND / WINDOW
            text = f"The gyro drifts about {'xyz'[axis]} by {drift:+.2g} rad/s a second"
            return Finding("gyro_drift", "base", text, drift, "rad/s a second")
        if abs(growth / bias) < CONSTANT_GROWTH:
            text = f"The gyro is off by {bias:+.2g} rad/s about {'xyz'[axis]}"
            return Finding("gyro_bias", "base", text, bias, "rad/s")
        return None

    def _velocity_mismatch(self) -> Finding | None:
        declared = self._fit(DECLARED_FRAME_FIT)
        if declared.windows < MIN_WINDOWS:
            return None
        error, other_error = _relative_error(declared), _relative_error(self._fit(OTHER_FRAME_FIT))
        if error > WRONG_FRAME_ERROR and other_error < error / OTHER_FRAME_ADVANTAGE:
            frame = "body" if self._velocity_in_world else "world"
            text = f"The linear velocity is in the {frame} frame: give it frame: {frame}"
            return Finding("sensor_frame", "base", text)
        if self._uses_twin:  # Feet slip, so the twin's distance is no measure of a scale.
            return None
        return _wrong_scale(declared, "linear velocity", "position")


def _relative_error(fit: ScaleFit) -> float:
    """The squared difference of change and integral, as a share of the squared change."""
    squared_error = fit.change_squared + fit.integral_squared - 2 * fit.cross
    return squared_error / max(fit.change_squared, 1e-12)


def _wrong_scale(fit: ScaleFit, rate_name: str, pose_name: str) -> Finding | None:
    if not fit.is_misscaled:
        return None
    hint = ": give it unit: deg/s" if DEGREES_RATIO[0] < fit.slope < DEGREES_RATIO[1] else ""
    text = f"The {rate_name} is {fit.slope:.3g} times what the {pose_name} shows{hint}"
    return Finding("sensor_scale", "base", text, fit.slope)
