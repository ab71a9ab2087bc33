"""The step twin: from the measured state one horizon ago, under the real commands, to now."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.kernels import all_within, average_held
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin import kernels as stepping
from gap_monitor.twin import residuals
from gap_monitor.twin.learned import Learned, inputs_of, past_of
from gap_monitor.twin.parts.drive import Drive
from gap_monitor.twin.physics import Physics, make_accurate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import Stateful

#: The twin restarts from the readings averaged over this long. Where state comes faster than
#: ticks, that keeps one sample's noise from becoming the next prediction's error.
AVERAGING = SECOND // 100
#: A base on the ground needs this long to find the height and speed that no sensor gives.
FINDING_FEET = 3 * SECOND // 10
#: And a drive this long to find where its driver's ramps are.
FINDING_RAMPS = SECOND
#: A reading older than this is forgotten, and the next one starts its channel afresh.
FORGOTTEN = 3 * SECOND


class Prediction(NamedTuple):
    comparison: Floats  # Rows named in ``core.residuals``, one column for each channel.
    features: Floats  # One row for each channel.


class StepTwin(Stateful):
    """Keeps, for each recent tick, its best estimate of the full state and the readings."""

    MEMORY = (
        "_past",
        "estimate",
        "_readings",
        "_read_at",
        "_inertia",
        "_load",
        "_ready_at",
        "_last_two",
        "_newest",
        "_rough",
        "_changes",
    )

    def __init__(self, config: Config, robot: Robot, *, learned: bool = False) -> None:
        """``learned`` applies the calibration's residual to comparisons, never to features."""
        self._robot = robot
        self._physics = Physics(robot)
        make_accurate(self._physics.model, config.twin.timestep)
        self._timestep = float(self._physics.model.opt.timestep)
        self._horizon = nanoseconds(config.horizon)
        self._slack = max(nanoseconds(0.9 / config.rate), self._horizon // 4)
        size, channels = robot.dof_count, len(robot.kinds)
        self.estimate = robot.home.copy()
        self._readings = np.full(channels, np.nan)  # The newest of each channel, and its time.
        self._read_at = np.zeros(channels, np.int64)
        self._newest, self._rough = np.full((3, channels), np.nan), np.zeros(channels)
        self._ignored = np.array(robot.ignored, np.int64)
        self._predicted = robot.kinds != residuals.CONTEXT
        self._unjudged = np.array([not signal.force_unit for signal in robot.signals])
        self._dynamics = np.zeros(size * size + size)
        self._inertia, self._load = self._dynamics[:-size].reshape(size, -1), self._dynamics[-size:]
        self._inertia[:] = np.nan
        self._mean_inertia, self._motion = np.empty((size, size)), np.empty((4, size))
        self._errors = np.empty((2, channels))
        #: Unless gains are sent, the servos' springs are the same on every tick.
        self._springs = None if robot.actuation.joints.defaults else robot.springs(np.zeros(0))
        self._compared = False
        self._ready_at: int | None = None
        self._resumed_until: int | None = None
        self._last_two = [0, 0]  # Times of the newest differenced velocities.
        ends = np.cumsum([0, len(self.estimate), channels, len(self._dynamics)])
        self._fields = [slice(a, b) for a, b in pairwise(ends)]
        self._past = History(2 * config.horizon_ticks + 4, int(ends[-1]))
        self._learned = robot.calibration.learned if robot.calibration and learned else None
        self._changes = History(config.horizon_ticks + 1 if self._learned else 0, 2 * channels)

    def interrupt(self) -> None:
        """Forget the past, so that no prediction spans a gap."""
        self._past.clear()
        self._changes.clear()
        self.estimate[:] = self._robot.home
        self._readings[self._predicted] = np.nan
        self._inertia[:] = self._newest[:] = np.nan
        self._ready_at = None

    def resume(self, state: Floats, ready_at: int) -> None:
        """Start from another twin's estimate, in place of finding what no sensor gives."""
        self.estimate[:], self._resumed_until = state, ready_at

    @property
    def has_state(self) -> bool:
        """Whether ``state`` is the robot's, as of the last tick."""
        return len(self._past) > 0

    @property
    def effort(self) -> Floats:
        """On each degree of freedom, at the end of the last prediction."""
        return self._physics.effort

    @property
    def contacts(self) -> Ints:
        """The pairs of geoms that touch, at the end of the last prediction."""
        pairs: Ints = self._physics.data.contact.geom
        return pairs

    def step(
        self, time: int, measured: Series, commands: History, longest_hold: int
    ) -> Prediction | None:
        """Predict this tick, if the last horizon is known in full. Raises ``DivergedError``.

        A command held for over ``longest_hold`` ns is taken as a sign that the next was lost.
        """
        robot, (times, given) = self._robot, measured
        memory = self._newest, self._rough, self._readings, self._read_at
        rows = stepping.take_readings(
            times, given, robot.kinds, self._ignored, time - FORGOTTEN, *memory
        )
        if robot.differenced.stop:
            at = robot.differenced.start
            self._last_two = [*self._last_two, *times[~np.isnan(rows[:, at])].tolist()][-2:]
        prediction = None
        if (start := stepping.nearest(self._past.times, time - self._horizon, self._slack)) >= 0:
            prediction = self._predict(time, times, rows, start, commands, longest_hold)
        if prediction is None:
            self.estimate[:] = robot.state_reading(self._readings, self.estimate)
            self._inertia[:] = np.nan
            if robot.base and self._ready_at is None:
                robot.base.put_on_ground(self.estimate)
        self._past.append_joined(time, self.estimate, self._readings, self._dynamics)
        if prediction is None:
            return None
        if self._ready_at is None and self._resumed_until is not None:
            self._ready_at = self._resumed_until
        elif self._ready_at is None:
            grounded = robot.base and robot.base.height_slot is not None
            ramping = robot.drive and robot.drive.has_ramps
            self._ready_at = time + FINDING_FEET * bool(grounded) + FINDING_RAMPS * bool(ramping)
        if self._learned:
            self._correct(self._learned, time, prediction.comparison)
        return prediction if self._compared and time >= self._ready_at else None

    def _correct(self, learned: Learned, time: int, comparison: Floats) -> None:
        changes = self._changes
        past = last = np.zeros((2, comparison.shape[1]))
        horizons = 1.0
        if len(changes):
            apart = np.abs(changes.times - (time - self._horizon))
            if apart.min() <= self._slack:
                past = changes.rows[apart.argmin()].reshape(2, -1)
            last = changes.rows[-1].reshape(2, -1)
            horizons = min(1.0, (time - changes.times[-1]) / self._horizon)
        inputs = inputs_of(comparison, past, learned.columns)
        changes.append(time, past_of(comparison, last, horizons).ravel())
        learned.correct(comparison, inputs)

    def _predict(
        self, time: int, times: Ints, rows: Floats, start: int, commands: History, longest_hold: int
    ) -> Prediction | None:
        robot, physics, past = self._robot, self._physics, self._past.rows[start]
        since = int(self._past.times[start])
        state, before, dynamics = (
            past[self._fields[0]],
            past[self._fields[1]],
            past[self._fields[2]],
        )
        span = (time - since) / SECOND
        steps = np.empty((max(1, round(span / self._timestep)), len(robot.layout.command)))
        delay = robot.command_delay
        held = average_held(commands.times, commands.rows, since - delay, time - delay, steps)
        if not 0 <= held <= longest_hold or not all_within(steps.ravel(), math.inf):
            return None
        voltage = robot.voltage(self._readings)
        if math.isnan(dynamics[0]) and self._resumed_until is None:
            state = state.copy()  # It came from readings alone.
            robot.settle(state, steps[0], voltage)
        if robot.load:
            heavier = physics.run(robot.load.trial(state), steps, span / len(steps), voltage)
            loaded = robot.observe(heavier[-1:], physics.effort)
        states = physics.run(state, steps, span / len(steps), voltage)
        path = robot.observe(states, physics.effort)
        end = path[-1]
        if robot.load:
            effect = np.subtract(*robot.related(np.concatenate([loaded, path[-1:]]), end))
        if robot.differenced.stop:
            share = max(0.0, (self._last_two[0] - since) / (time - since))
            Drive.average_since(path[:, robot.differenced], share)

        comparison = np.empty((5, len(before)))
        known = before, self._readings, self._read_at, robot.kinds
        stepping.compare_tick(
            times, rows, since, time, path, *known, *robot.angles, AVERAGING, comparison
        )
        has_news, self._compared = stepping.split_errors(
            comparison, before, robot.kinds, self._read_at, times[0], self._errors
        )
        self.estimate[:], error = states[-1], self._errors[0]
        if has_news:
            robot.correct(self.estimate, self._errors[1])
        robot.correct(self.estimate, error, span)

        physics.dynamics(self._inertia, self._load)
        added = robot.actuation.added_effort(steps, states, robot.dof_count)
        ends = robot.velocities(state), robot.velocities(self.estimate), dynamics, self._dynamics
        stepping.mean_motion(*ends, added, span, self._mean_inertia, self._motion)
        if robot.drive:
            robot.drive.describe(state, states[-1], span, self._motion[:, robot.model.nv :])
        springs = robot.springs(steps[-1]) if self._springs is None else self._springs
        features = self._features(robot.aligned(error, end), springs, span)
        if robot.load:
            effect = self._features(robot.aligned(effect, end), springs, span)[:, residuals.FORCE]
            robot.load.explain(state, self.estimate, features[:, residuals.FORCE], effect)
        return Prediction(comparison, features)

    def _features(self, error: Floats, springs: Floats, span: float) -> Floats:
        out, signals = (
            np.empty((len(error), residuals.FEATURES)),
            (self._robot.kinds, self._robot.dofs),
        )
        residuals.as_forces(error, *signals, self._mean_inertia, springs, self._motion, span, out)
        stepping.finish_features(self._rough, self._physics.effort, *signals, self._unjudged, out)
        return out
