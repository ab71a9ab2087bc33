"""The step twin: from the measured state one horizon ago, under the real commands, to now."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core import residuals
from gap_monitor.core.history import History, average_held
from gap_monitor.core.jit import Floats, Ints
from gap_monitor.core.snapshot import Stateful
from gap_monitor.streams.frame import SECOND, Series, nanoseconds
from gap_monitor.twin.drive import Drive
from gap_monitor.twin.learned import Learned, inputs_of, past_of
from gap_monitor.twin.physics import Physics, make_accurate
from gap_monitor.twin.robot import Robot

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
        "state",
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
        self.state = robot.home.copy()
        self._readings = np.full(channels, np.nan)  # The newest of each channel, and its time.
        self._read_at = np.zeros(channels, np.int64)
        self._newest, self._rough = np.full((3, channels), np.nan), np.zeros(channels)
        self._efforts = robot.kinds == residuals.EFFORT
        self._predicted = robot.kinds != residuals.CONTEXT
        self._simulated = self._predicted & (robot.dofs < robot.model.nv)
        self._unjudged = np.array([not signal.force_unit for signal in robot.signals])
        self._inertia = np.full((size, size), np.nan)
        self._load = np.zeros(size)
        self._ready_at: int | None = None
        self._resumed_until: int | None = None
        self._last_two = [0, 0]  # Times of the newest differenced velocities.
        ends = np.cumsum([0, len(self.state), channels, size * size, size])
        self._fields = [slice(a, b) for a, b in pairwise(ends)]
        self._past = History(2 * config.horizon_ticks + 4, int(ends[-1]))
        self._learned = robot.calibration.learned if robot.calibration and learned else None
        self._changes = History(config.horizon_ticks + 1 if self._learned else 0, 2 * channels)

    def interrupt(self) -> None:
        """Forget the past, so that no prediction spans a gap."""
        self._past.clear()
        self._changes.clear()
        self.state[:] = self._robot.home
        self._readings[self._predicted] = np.nan
        self._inertia[:] = self._newest[:] = np.nan
        self._ready_at = None

    def resume(self, state: Floats, ready_at: int) -> None:
        """Start from another twin's estimate, in place of finding what no sensor gives."""
        self.state[:], self._resumed_until = state, ready_at

    @property
    def has_state(self) -> bool:
        """Whether ``state`` is the robot's, as of the last tick."""
        return len(self._past) > 0

    @property
    def effort(self) -> Floats:
        """On each degree of freedom, at the end of the last prediction."""
        effort: Floats = self._physics.data.qfrc_actuator
        return effort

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
        robot, (times, rows) = self._robot, measured
        if robot.ignored:
            rows = rows.copy()
            rows[:, robot.ignored] = np.nan
        if robot.differenced.stop:
            at = robot.differenced.start
            self._last_two = [*self._last_two, *times[~np.isnan(rows[:, at])].tolist()][-2:]
        residuals.roughness(rows, self._newest, self._rough)
        residuals.hold_with_times(times, rows, self._readings, self._read_at)
        self._readings[self._predicted & (self._read_at < time - FORGOTTEN)] = np.nan
        prediction = None
        if len(self._past):
            start = int(np.abs(self._past.times - (time - self._horizon)).argmin())
            if abs(time - self._past.times[start] - self._horizon) <= self._slack:
                prediction = self._predict(time, Series(times, rows), start, commands, longest_hold)
        if prediction is None:
            self.state[:] = robot.state_reading(self._readings, self.state)
            self._inertia[:] = np.nan
            if robot.base and self._ready_at is None:
                robot.base.put_on_ground(self.state)
        row = np.concatenate([self.state, self._readings, self._inertia.ravel(), self._load])
        self._past.append(time, row)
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
        compared = not np.isnan(prediction.comparison[residuals.RESIDUAL]).all()
        return prediction if compared and time >= self._ready_at else None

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
        self, time: int, measured: Series, start: int, commands: History, longest_hold: int
    ) -> Prediction | None:
        robot, physics = self._robot, self._physics
        since = int(self._past.times[start])
        state, before, inertia, load = (self._past.rows[start, part] for part in self._fields)
        span = (time - since) / SECOND
        steps = np.empty((max(1, round(span / self._timestep)), len(robot.layout.command)))
        delay = robot.command_delay
        held = average_held(commands.times, commands.rows, since - delay, time - delay, steps)
        if not 0 <= held <= longest_hold or np.isnan(steps).any():
            return None
        voltage = robot.voltage(self._readings)
        if (
            np.isnan(inertia[0]) and self._resumed_until is None
        ):  # That state came from readings alone.
            state = state.copy()
            robot.settle(state, steps[0], voltage)
        if robot.load:
            heavier = physics.run(robot.load.trial(state), steps, span / len(steps), voltage)
            loaded = robot.observe(heavier[-1:], physics.data.qfrc_actuator)
        states = physics.run(state, steps, span / len(steps), voltage)
        path = robot.observe(states, physics.data.qfrc_actuator)
        if robot.load:
            effect = np.subtract(*robot.related(np.concatenate([loaded, path[-1:]]), path[-1]))
        if robot.differenced.stop:
            share = max(0.0, (self._last_two[0] - since) / (time - since))
            Drive.average_since(path[:, robot.differenced], share)
        comparison = self._compare(measured, since, time, path, before)

        # Effort is predicted only for the end of the horizon, so is not averaged.
        newest, mean = comparison[[residuals.RESIDUAL, residuals.MEAN_RESIDUAL]]
        error = np.where(self._efforts, newest, mean)
        # A channel's first reading is no error of the twin's, but the first news of it.
        new = np.isnan(before) & ~np.isnan(error)
        self.state[:] = states[-1]
        if new.any():
            robot.correct(self.state, np.where(new, error, np.nan))
            error[new] = comparison[:, new] = np.nan
        robot.correct(self.state, error, span)
        comparison[:, self._read_at < measured.times[0]] = np.nan

        physics.dynamics(self._inertia, self._load)
        if np.isnan(inertia[0]):
            inertia, load = self._inertia, self._load
        # Averaging both ends matters on fast swings, where inertia changes within a horizon.
        inertia = 0.5 * (inertia.reshape(self._inertia.shape) + self._inertia)
        surge = (
            robot.actuation.added_effort(steps[[0, -1]], states[[0, -1]], robot.dof_count) / span
        )
        velocities = robot.velocities(state), robot.velocities(self.state)
        motion = np.array([*velocities, (load + self._load) / 2, surge])
        if robot.drive:
            robot.drive.describe(state, states[-1], span, motion[:, robot.model.nv :])
        springs = robot.springs(steps[-1])

        def as_forces(own: Floats) -> Floats:
            out, own = np.empty((len(own), residuals.FEATURES)), robot.aligned(own, path[-1])
            residuals.as_forces(own, robot.kinds, robot.dofs, inertia, springs, motion, span, out)
            out[self._unjudged, residuals.FORCE] = np.nan
            return out

        features = as_forces(error)
        features[:, residuals.ROUGH] = self._rough
        features[self._simulated, residuals.APPLIED] = self.effort[robot.dofs[self._simulated]]
        if robot.load:
            forces, effect = features[:, residuals.FORCE], as_forces(effect)[:, residuals.FORCE]
            robot.load.explain(state, self.state, forces, effect)
        return Prediction(comparison, features)

    def _compare(
        self, measured: Series, since: int, time: int, path: Floats, before: Floats
    ) -> Floats:
        """Slow channels are compared on their newest reading since the start, in any frame."""
        robot, (times, rows) = self._robot, measured
        earlier = (since < self._read_at) & (self._read_at < times[0]) & self._predicted
        if earlier.any():
            own = np.unique(self._read_at[earlier])
            late = np.where(earlier & (self._read_at == own[:, None]), self._readings, np.nan)
            times, rows = np.concatenate([own, times]), np.concatenate([late, rows])
        end = path[-1]
        rows, related = robot.related(rows, end), robot.related(path, end)
        before = robot.related(before[None], end)[0]
        comparison = np.empty((5, len(before)))
        residuals.compare(times, rows, since, time, related, before, AVERAGING, comparison)
        comparison[:, ~self._predicted] = np.nan
        if related is not path:
            known = ~np.isnan(comparison[residuals.RESIDUAL])
            comparison[residuals.OBSERVED, known] = self._readings[known]
            comparison[residuals.PREDICTED] += end - related[-1]
        return comparison
