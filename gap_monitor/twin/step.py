"""The step twin: from the measured state one horizon ago, under the real commands, to now."""

from itertools import pairwise
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core import residuals
from gap_monitor.core.history import History, average_held
from gap_monitor.core.jit import Floats
from gap_monitor.core.snapshot import Stateful
from gap_monitor.streams.frame import SECOND, Frame, nanoseconds
from gap_monitor.twin.physics import Physics
from gap_monitor.twin.robot import Robot

#: The twin restarts from the readings averaged over this long. Where state comes faster than
#: ticks, that keeps one sample's noise from becoming the next prediction's error.
AVERAGING = SECOND // 100


class Prediction(NamedTuple):
    comparison: Floats  # Rows named in ``core.residuals``, one column for each channel.
    features: Floats  # One row for each channel.


class StepTwin(Stateful):
    """Keeps, for each recent tick, its best estimate of the full state and the readings."""

    MEMORY = ("_past", "state", "readings", "_inertia", "_load")

    def __init__(self, config: Config, robot: Robot) -> None:
        self._robot = robot
        self._physics = Physics(robot)
        self._physics.make_accurate(config.twin.timestep)
        self._timestep = float(self._physics.model.opt.timestep)
        self._horizon = nanoseconds(config.horizon)
        self._slack = max(nanoseconds(0.9 / config.rate), self._horizon // 4)
        self._springs = robot.springs()
        size, channels = robot.model.nv, len(robot.kinds)
        self.state = robot.home.copy()
        self.readings = np.full(channels, np.nan)  # The newest of each channel.
        self._inertia = np.full((size, size), np.nan)
        self._load = np.full(size, np.nan)
        ends = np.cumsum([0, len(self.state), channels, size * size, size])
        self._fields = [slice(a, b) for a, b in pairwise(ends)]
        self._past = History(2 * config.horizon_ticks + 4, int(ends[-1]))

    def interrupt(self) -> None:
        """Forget the past, so that no prediction spans a gap."""
        self._past.clear()
        self.state[:] = self._robot.home
        self.readings[:] = np.nan
        self._inertia[:] = np.nan

    def step(self, frame: Frame, commands: History, longest_hold: int) -> Prediction | None:
        """Predict this frame, if the last horizon is known in full. Raises ``DivergedError``.

        A command held for over ``longest_hold`` ns is taken as a sign that the next was lost.
        """
        residuals.hold_latest(frame.state.rows, self.readings)
        prediction = None
        if len(self._past):
            start = int(np.abs(self._past.times - (frame.time - self._horizon)).argmin())
            if abs(frame.time - self._past.times[start] - self._horizon) <= self._slack:
                prediction = self._predict(frame, start, commands, longest_hold)
        if prediction is None:
            self.state[:] = self._robot.state_reading(self.readings, self.state)
        row = np.concatenate([self.state, self.readings, self._inertia.ravel(), self._load])
        self._past.append(frame.time, row)
        return prediction

    def _predict(
        self, frame: Frame, start: int, commands: History, longest_hold: int
    ) -> Prediction | None:
        robot, physics = self._robot, self._physics
        since = int(self._past.times[start])
        state, readings, inertia, load = (self._past.rows[start, part] for part in self._fields)
        span = (frame.time - since) / SECOND
        steps = np.empty((max(1, round(span / self._timestep)), len(robot.layout.command)))
        delay = robot.command_delay
        held = average_held(commands.times, commands.rows, since - delay, frame.time - delay, steps)
        if not 0 <= held <= longest_hold or np.isnan(steps).any():
            return None
        states = physics.run(state, steps, span / len(steps))

        comparison = np.empty((5, len(readings)))
        path = robot.observe(states, physics.data.qfrc_actuator)
        residuals.compare(*frame.state, since, frame.time, path, readings, AVERAGING, comparison)
        error = comparison[residuals.MEAN_RESIDUAL]
        self.state[:] = states[-1]
        robot.correct(self.state, error, span)

        mujoco.mj_fullM(physics.model, physics.data, self._inertia)
        self._load[:] = physics.data.qfrc_bias
        if np.isnan(inertia[0]):
            inertia, load = self._inertia, self._load
        # Averaging both ends matters on fast swings, where inertia changes within a horizon.
        inertia = 0.5 * (inertia.reshape(self._inertia.shape) + self._inertia)
        surge = robot.commanded_effort(steps[-1] - steps[0]) / span
        velocities = state[robot.velocity], self.state[robot.velocity]
        motion = np.array([*velocities, (load + self._load) / 2, surge])
        features = np.empty((len(readings), residuals.FEATURES))
        residuals.as_forces(
            error, robot.kinds, robot.dofs, inertia, self._springs, motion, span, features
        )
        return Prediction(comparison, features)
