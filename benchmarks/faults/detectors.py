"""What one would use without a twin: tracking error, and a learned next-state predictor.

Both are scaled on the monitor's healthy run, smoothed over 0.2 s, and score their worst channel.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

TRACKING_ERROR = "tracking error"
LEARNED_PREDICTOR = "learned predictor"
DETECTOR_NAMES = (TRACKING_ERROR, LEARNED_PREDICTOR)

#: Random tanh features of the learned predictor.
FEATURE_COUNT = 300
#: s: the time constant with which errors are smoothed.
SMOOTHING_SECONDS = 0.2
#: s at the start of a run that are neither learned from nor scored.
SETTLING_SECONDS = 3.0
#: Added to a standard deviation, so that a constant channel does not divide by zero.
MIN_SIGMA = 1e-9
#: Where the robot is and which way it faces says nothing about how it will move.
IGNORED_CHANNELS = ("base/position", "base/orientation_z")


class DetectorScores(NamedTuple):
    times: np.ndarray  # (ticks,) s
    by_detector: dict[str, np.ndarray]  # (ticks,) standard deviations of the worst channel.


class HeldSignalTable(NamedTuple):
    """The latest value of each signal at each tick. NaN until it has had one."""

    times: np.ndarray  # (ticks,) s
    states: np.ndarray  # (ticks, channels)
    references: np.ndarray  # (ticks, commands and then goals)

    @classmethod
    def from_frames(cls, layout, frames):
        state = np.full(len(layout.state), np.nan)
        command = np.full(len(layout.command), np.nan)
        goal = np.full(len(layout.goal), np.nan)
        times, states, references = [], [], []
        for frame in frames:
            update_held(state, frame.state.rows)
            update_held(command, frame.command.rows)
            update_held(goal, frame.goal.rows)
            times.append(frame.time / 1e9)
            states.append(state.copy())
            references.append(np.concatenate([command, goal]))
        return cls(np.array(times), np.array(states), np.array(references))


def update_held(held, rows):
    for row in rows:
        np.copyto(held, row, where=~np.isnan(row))


class Standardizer:
    """Scales each column to the mean and standard deviation that it had in some rows."""

    def __init__(self, rows):
        self._mean = rows.mean(axis=0)
        self._sigma = rows.std(axis=0) + MIN_SIGMA

    def __call__(self, rows):
        return (rows - self._mean) / self._sigma


class RandomFeatureRegression:
    """Ridge regression on the inputs and on random tanh features of them."""

    def __init__(self, inputs, targets):
        rng = np.random.default_rng(0)
        input_count = inputs.shape[1]
        self._standardize = Standardizer(inputs)
        self._projection = rng.normal(0, input_count**-0.5, (input_count, FEATURE_COUNT))
        self._bias = rng.normal(0, 0.5, FEATURE_COUNT)
        features = self._features(inputs)
        normal_matrix = features.T @ features + np.eye(features.shape[1])
        self._weights = np.linalg.solve(normal_matrix, features.T @ targets)

    def predict(self, inputs):
        return self._features(inputs) @ self._weights

    def _features(self, inputs):
        linear = self._standardize(inputs)
        nonlinear = np.tanh(linear @ self._projection + self._bias)
        return np.hstack([linear, nonlinear, np.ones((len(inputs), 1))])


class TwinlessDetectors:
    """Both detectors, trained on the frames of one healthy run.

    The predictor looks as far ahead as the twin does, so errors begin one horizon into a run.
    """

    def __init__(self, setup, frames):
        self._layout = layout = setup.robot.layout
        self._horizon = setup.config.horizon_ticks
        self._smoothing_gain = 1 - np.exp(-1 / setup.config.rate / SMOOTHING_SECONDS)
        tracked = tracked_channels(layout)
        self._tracked_states = [layout.state.index(name) for name in tracked]
        self._tracked_references = [(layout.command + layout.goal).index(name) for name in tracked]

        table = HeldSignalTable.from_frames(layout, frames)
        self._predicted_states = predictable_columns(layout, table.states)
        is_settled = table.times[self._horizon :] > SETTLING_SECONDS
        inputs, changes = self._examples(table)
        self._predictor = RandomFeatureRegression(inputs[is_settled], changes[is_settled])
        self._standardizers = {
            name: Standardizer(errors[is_settled]) for name, errors in self._errors(table).items()
        }

    def score(self, frames):
        table = HeldSignalTable.from_frames(self._layout, frames)
        times = table.times[self._horizon :]
        is_settled = times > SETTLING_SECONDS
        by_detector = {
            name: np.abs(self._standardizers[name](errors[is_settled])).max(axis=1)
            for name, errors in self._errors(table).items()
        }
        return DetectorScores(times[is_settled], by_detector)

    def _examples(self, table):
        """The predictor's inputs, and the state's change over the horizon that follows each."""
        horizon = self._horizon
        states = np.nan_to_num(table.states[:, self._predicted_states])
        commands = np.nan_to_num(table.references[:, : len(self._layout.command)])
        # Every command from one tick before the horizon starts until it ends.
        recent_commands = [np.roll(commands, lag, axis=0)[horizon:] for lag in range(horizon + 2)]
        inputs = np.hstack([states[:-horizon], *recent_commands])
        return inputs, states[horizon:] - states[:-horizon]

    def _errors(self, table):
        """By detector, its smoothed errors and their smoothed sizes, side by side."""
        actual = table.states[:, self._tracked_states]
        desired = table.references[:, self._tracked_references]
        inputs, changes = self._examples(table)
        return {
            TRACKING_ERROR: self._smoothed(np.nan_to_num(actual - desired)[self._horizon :]),
            LEARNED_PREDICTOR: self._smoothed(changes - self._predictor.predict(inputs)),
        }

    def _smoothed(self, errors):
        rows = np.hstack([errors, np.abs(errors)])
        for previous, row in pairwise(rows):
            row[:] = previous + self._smoothing_gain * (row - previous)
        return rows


def tracked_channels(layout):
    """The state's channels that are commanded, or if none is, those that have a goal."""
    commanded = [name for name in layout.command if name in layout.state]
    return commanded or [name for name in layout.goal if name in layout.state]


def predictable_columns(layout, states):
    is_relevant = np.array([not name.startswith(IGNORED_CHANNELS) for name in layout.state])
    is_measured = ~np.isnan(states[-1])
    varies = np.nan_to_num(states).std(axis=0) > 0
    return np.flatnonzero(is_relevant & is_measured & varies)
