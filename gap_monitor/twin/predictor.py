"""The step twin: predicts the present from the state one horizon ago and the commands since.

A free-running simulation soon diverges from the robot, however good the model is. The step twin
restarts from the robot's state on every tick, so its error measures the model alone. Times are in
ns unless a unit is given.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin import kernels, residuals
from gap_monitor.twin.features import FeatureExtractor
from gap_monitor.twin.learned import ResidualCorrector
from gap_monitor.twin.parts.drive import average_since
from gap_monitor.twin.parts.force_sensors import TwinForces
from gap_monitor.twin.physics import Physics, make_accurate
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState

#: The state is corrected by the mean residual over this window, in ns. Where readings come faster
#: than ticks, averaging keeps one sample's noise from becoming the next prediction's error.
AVERAGING_WINDOW = SECOND // 100
#: The warm-up, in ns, in which a base on the ground finds its unmeasured height and speed.
CONTACT_WARM_UP = 3 * SECOND // 10
#: The warm-up, in ns, in which a drive finds the state of its driver's acceleration ramps.
RAMP_WARM_UP = SECOND
#: A reading older than this, in ns, is dropped. The channel's next reading then counts as a first.
MAX_READING_AGE = 3 * SECOND
#: Ticks jitter, so a prediction may start this far from exactly one horizon ago: the larger of
#: this many tick periods, and a quarter of the horizon.
START_TOLERANCE_PERIODS = 0.9


class Detail(IntEnum):
    """How much of a ``Prediction`` is filled in. Each level includes those before it."""

    COMPARISON = 1
    MOTION = 2  # The features that follow from the force and the motion alone.
    ALL_FEATURES = 3


class Prediction(NamedTuple):
    """The step twin's result for one tick. ``twin.residuals`` names its rows and columns."""

    comparison: Floats  # (COMPARISON_ROWS, channels)
    #: (channels, features), with the columns of ``feature_kernels``. Empty unless asked for.
    features: Floats = np.zeros(0)
    #: (feet,) m: the ground's height under each foot that bears weight. Empty unless asked for.
    ground: Floats = np.zeros(0)
    #: The comparison before the learned residual corrected it. None if there is no such residual.
    uncorrected: Floats | None = None
    forces: TwinForces | None = None  # None for a robot with no sensor of force.


class _Horizon(NamedTuple):
    """The inputs of one prediction."""

    start: int
    end: int
    span: float  # s from start to end.
    start_state: Floats  # (state size,)
    start_readings: Floats  # (channels,)
    start_dynamics: Floats  # (dofs² + dofs,)
    #: (steps + 1, commands): the mean command over each step, from one step before the start.
    commands: Floats
    voltage: float  # V; NaN if it is not measured.


@dataclass
class StepTwinState(ComponentState):
    past: History  # A row for each recent tick: its estimate, readings, inertia and bias force.
    estimate: Floats  # (state size,): the best estimate of the robot's full state.
    readings: Floats  # (channels,): the newest reading of each channel.
    reading_times: Ints  # (channels,)
    recent_readings: Floats  # (3, channels), newest first, from which the roughness is taken.
    roughness: Floats  # (channels,)
    inertia: Floats  # (dofs, dofs) mass matrix. NaN if the estimate came from readings alone.
    bias_force: Floats  # (dofs,) gravity and Coriolis forces.
    trends: History  # For the learned residual; see ``ResidualCorrector``.
    odometry_times: list[int]  # The times of the last two velocities from differenced odometry.
    ready_at: int | None = None  # When the warm-up ends. None before the first prediction.
    resumed_ready_at: int | None = None  # The same if it starts from another twin's estimate.


class StepTwin:
    """Predicts each tick from one horizon earlier, and keeps an estimate of the full state.

    With ``learned``, the calibration's learned residual corrects comparisons, but never features.
    """

    def __init__(
        self,
        config: Config,
        robot: Robot,
        *,
        learned: bool = False,
        detail: Detail = Detail.COMPARISON,
    ) -> None:
        self._robot, self._detail = robot, detail
        self._physics = Physics(robot)
        make_accurate(self._physics.model, config.twin.timestep)
        self._timestep = float(self._physics.model.opt.timestep)
        self._horizon = nanoseconds(config.horizon)
        self._tolerance = max(
            nanoseconds(START_TOLERANCE_PERIODS / config.rate), self._horizon // 4
        )
        self._ignored = np.array(robot.ignored, np.int64)
        #: For a robot that balances, the channels of its position and linear velocity.
        self._travel: Ints | None = None
        if robot.balances:
            vectors = "base/position", "base/linear_velocity"
            self._travel = np.concatenate([robot.layout.vector("state", name) for name in vectors])
        self._errors = np.empty((2, len(robot.signals)))

        # ``state.inertia`` and ``state.bias_force`` are views of this, so kernels take one array.
        self._dynamics = np.zeros(robot.dof_count**2 + robot.dof_count)
        residual = robot.calibration.learned if robot.calibration and learned else None
        self.state = self._initial_state(config.horizon_ticks, has_trends=residual is not None)
        #: (state size,): the robot's full state as of the last tick. Updated in place.
        self.estimate = self.state.estimate
        self._held = (self.state.readings, self.state.reading_times)
        has_forces = detail > Detail.COMPARISON or robot.load
        self._features = (
            FeatureExtractor(robot, self._physics, self.state.readings) if has_forces else None
        )
        self._corrector: ResidualCorrector | None = None
        if residual:
            trends = self.state.trends
            self._corrector = ResidualCorrector(residual, trends, self._horizon, self._tolerance)

    def _initial_state(self, horizon_ticks: int, has_trends: bool) -> StepTwinState:
        robot = self._robot
        dofs, channels = robot.dof_count, len(robot.signals)
        inertia = self._dynamics[:-dofs].reshape(dofs, dofs)
        inertia[:] = np.nan
        return StepTwinState(
            past=History(2 * horizon_ticks + 4, len(robot.home) + channels + len(self._dynamics)),
            estimate=robot.home.copy(),
            readings=np.full(channels, np.nan),
            reading_times=np.zeros(channels, np.int64),
            recent_readings=np.full((3, channels), np.nan),
            roughness=np.zeros(channels),
            inertia=inertia,
            bias_force=self._dynamics[-dofs:],
            trends=History(horizon_ticks + 1 if has_trends else 0, 2 * channels),
            odometry_times=[0, 0],
        )

    @property
    def has_state(self) -> bool:
        """Whether ``estimate`` is the robot's, and not just the model's home state."""
        return len(self.state.past) > 0

    @property
    def effort(self) -> Floats:
        """(nv,) the actuators' effort, in N m or N, at the end of the last prediction."""
        return self._physics.effort

    @property
    def contacts(self) -> Ints:
        """(contacts, 2) the geoms that touch, at the end of the last prediction."""
        pairs: Ints = self._physics.data.contact.geom
        return pairs

    def reset(self) -> None:
        """Forget the past, so that no prediction spans a break in the data."""
        state = self.state
        state.past.clear()
        state.trends.clear()
        state.estimate[:] = self._robot.home
        state.readings[self._robot.kinds != residuals.CONTEXT] = np.nan
        state.recent_readings[:] = np.nan
        state.inertia[:] = np.nan
        state.ready_at = None

    def resume(self, estimate: Floats, ready_at: int) -> None:
        """Start from another twin's estimate, and predict from ``ready_at`` with no warm-up."""
        self.estimate[:] = estimate
        self.state.resumed_ready_at = ready_at

    def step(
        self, time: int, measured: Series, commands: History, max_hold: int
    ) -> Prediction | None:
        """Take in a tick's readings, and predict them if the last horizon is known in full.

        Returns None during the warm-up, if no reading could be compared, or if the horizon is not
        known in full. That includes a command held for over ``max_hold`` ns, which suggests that
        the next command was lost. Raises ``DivergedError``.
        """
        state = self.state
        rows = self._take_readings(time, measured)
        horizon = self._horizon_until(time, commands, max_hold)
        if horizon is None:
            self._estimate_from_readings()
            self._remember(time)
            return None

        prediction, has_residuals = self._predict(horizon, measured.times, rows)
        self._remember(time)
        if self._physics.forces:
            prediction = prediction._replace(forces=self._physics.forces)
        if self._corrector:
            prediction = prediction._replace(uncorrected=prediction.comparison.copy())
            self._corrector.correct(time, prediction.comparison)
        if state.ready_at is None:
            state.ready_at = self._end_of_warm_up(time)
        return prediction if has_residuals and time >= state.ready_at else None

    def _predict(self, horizon: _Horizon, times: Ints, rows: Floats) -> tuple[Prediction, bool]:
        """Run one predict-and-correct cycle. Also returns whether any channel has a residual."""
        robot, state = self._robot, self.state

        # 1. Simulate the horizon, and compare the readings with the path that it predicts.
        states, path, load_effect = self._simulate(horizon)
        comparison = self._compare(horizon, path, times, rows)

        # 2. Move the simulated state onto the readings. What no sensor gives stays as simulated.
        has_first_readings, has_residuals = kernels.split_errors(
            comparison,
            horizon.start_readings,
            robot.kinds,
            state.reading_times,
            times[0],
            self._errors,
        )
        error = self._errors[kernels.PREDICTION_ERROR]
        self.estimate[:] = states[-1]
        if has_first_readings:
            robot.correct(self.estimate, self._errors[kernels.FIRST_READING_ERROR])
        robot.correct(self.estimate, error, horizon.span)

        self._physics.read_dynamics(state.inertia, state.bias_force)
        if self._travel is not None and np.isnan(error[self._travel]).all():
            assert robot.base is not None
            robot.base.keep_momentum(self.estimate, states[-1], state.inertia)
        if not (extractor := self._features):
            return Prediction(comparison), has_residuals

        # 3. Express the errors as forces, which show on the joint that caused them.
        dynamics = (horizon.start_dynamics, self._dynamics)
        extractor.set_motion(states, self.estimate, horizon.commands, dynamics, horizon.span)
        forces = extractor.forces(error, path[-1])

        # 4. Forces that a load within its declared range explains are no fault.
        if robot.load and load_effect is not None:
            trial_forces = extractor.forces(load_effect, path[-1])
            robot.load.update(horizon.start_state, self.estimate, forces, trial_forces)
        if self._detail is Detail.COMPARISON:
            return Prediction(comparison), has_residuals
        extractor.describe_motion()
        if self._detail is Detail.ALL_FEATURES:
            extractor.describe_forces(forces, states, horizon.commands[1:])
        features = extractor.features(forces, state.roughness)
        extractor.keep_on_ground(forces)
        return Prediction(comparison, features, extractor.ground), has_residuals

    def _take_readings(self, time: int, measured: Series) -> Floats:
        """Update the held readings. Returns the rows, with NaN for ignored channels."""
        robot, state = self._robot, self.state
        rows = kernels.take_readings(
            measured.times,
            measured.rows,
            robot.kinds,
            self._ignored,
            time - MAX_READING_AGE,
            self._held,
            state.recent_readings,
            state.roughness,
        )
        if robot.differenced:
            new_times = measured.times[~np.isnan(rows[:, robot.differenced.start])].tolist()
            state.odometry_times = [*state.odometry_times, *new_times][-2:]
        return rows

    def _horizon_until(self, end: int, commands: History, max_hold: int) -> _Horizon | None:
        """Gather the inputs of the prediction that ends at ``end``.

        Returns None if there was no tick one horizon earlier, or a command since then is unknown.
        """
        robot, past = self._robot, self.state.past
        index = kernels.nearest_index(past.times, end - self._horizon, self._tolerance)
        if index < 0:
            return None
        start = past.time_buffer.item(index)
        span = (end - start) / SECOND

        steps = np.empty((1 + max(1, round(span / self._timestep)), len(robot.layout.command)))
        sent_from, sent_until = start - robot.command_delay, end - robot.command_delay
        times, rows = commands.times, commands.rows
        if not kernels.commands_over(times, rows, sent_from, sent_until, max_hold, steps):
            return None

        row = past.row_buffer[index]
        state_end = len(self.estimate)
        readings_end = state_end + len(robot.signals)
        start_state = row[:state_end]
        readings = row[state_end:readings_end]
        dynamics = row[readings_end:]
        voltage = robot.voltage(self.state.readings)
        is_from_readings_alone = math.isnan(dynamics[0]) and self.state.resumed_ready_at is None
        if is_from_readings_alone:
            start_state = start_state.copy()
            robot.settle(start_state, steps[1], voltage)
        return _Horizon(start, end, span, start_state, readings, dynamics, steps, voltage)

    def _simulate(self, horizon: _Horizon) -> tuple[Floats, Floats, Floats | None]:
        """Simulate the horizon. Returns the states and readings at each step, and the load effect.

        The load effect is the change in the final readings when a trial mass is added, or None with
        no declared load. That trial runs first, so ``effort`` and ``contacts`` are the main run's.
        """
        robot, physics = self._robot, self._physics
        commands, voltage = horizon.commands[1:], horizon.voltage
        timestep = horizon.span / len(commands)
        trial_end = None
        if robot.load:
            heavier = robot.load.with_trial_mass(horizon.start_state)
            trial_states = physics.run(heavier, commands, timestep, voltage)
            trial_end = physics.observe(trial_states[-1:])
        states = physics.run(horizon.start_state, commands, timestep, voltage)
        path = physics.observe(states)
        if trial_end is None:
            return states, path, None
        loaded, nominal = robot.linearized(np.concatenate([trial_end, path[-1:]]), path[-1])
        return states, path, loaded - nominal

    def _compare(self, horizon: _Horizon, path: Floats, times: Ints, rows: Floats) -> Floats:
        robot = self._robot
        if robot.differenced:
            # Differenced odometry reports the mean velocity since its previous message, so the
            # predicted velocities are averaged in the same way.
            elapsed = self.state.odometry_times[0] - horizon.start
            fraction = max(0.0, elapsed / (horizon.end - horizon.start))
            average_since(path[:, robot.differenced], fraction)
        comparison = np.empty((residuals.COMPARISON_ROWS, len(robot.signals)))
        kernels.compare_tick(
            times,
            rows,
            (horizon.start, horizon.end, AVERAGING_WINDOW),
            path,
            horizon.start_readings,
            self._held,
            robot.kinds,
            robot.angle_columns,
            comparison,
        )
        return comparison

    def _estimate_from_readings(self) -> None:
        robot, state = self._robot, self.state
        self.estimate[:] = robot.state_from_readings(state.readings, self.estimate)
        state.inertia[:] = np.nan
        if robot.base and state.ready_at is None:
            robot.base.put_on_ground(self.estimate)

    def _remember(self, time: int) -> None:
        self.state.past.append_joined(time, self.estimate, self.state.readings, self._dynamics)

    def _end_of_warm_up(self, first_prediction: int) -> int:
        if self.state.resumed_ready_at is not None:
            return self.state.resumed_ready_at
        robot = self._robot
        ready_at = first_prediction
        if robot.base and robot.base.height_slot is not None:
            ready_at += CONTACT_WARM_UP
        if robot.drive and robot.drive.has_ramps:
            ready_at += RAMP_WARM_UP
        return ready_at
