"""What one would use without a twin: tracking error, and a learned next-state predictor.

Both are scaled on the monitor's healthy run, smoothed over 0.2 s, and score their worst channel.
"""

from itertools import pairwise

import numpy as np

NAMES = ("tracking error", "learned predictor")
HIDDEN, SMOOTHING, SETTLING = 300, 0.2, 3.0


class Baselines:
    def __init__(self, setup, frames):
        layout = setup.robot.layout
        self._ahead, self._rate = setup.config.horizon_ticks, setup.config.rate
        tracked = [name for name in layout.command + layout.goal if name in layout.state]
        tracked = [name for name in tracked if name in layout.command] or tracked
        references = layout.command + layout.goal
        self._tracked = [
            [own.index(name) for name in tracked] for own in (layout.state, references)
        ]
        self._width = len(layout.command)
        # Where the robot is and which way it faces says nothing about how it will move.
        own = [not n.startswith(("base/position", "base/orientation_z")) for n in layout.state]
        times, state, reference = self._table(frames)
        self._used = np.flatnonzero(
            own & ~np.isnan(state[-1]) & (np.nanstd(np.nan_to_num(state), axis=0) > 0)
        )
        inputs, targets = self._examples(state, reference)
        kept = times[self._ahead :] > SETTLING
        self._centre, self._spread = inputs[kept].mean(axis=0), inputs[kept].std(axis=0) + 1e-9
        rng = np.random.default_rng(0)
        self._mixing = rng.normal(0, inputs.shape[1] ** -0.5, (inputs.shape[1], HIDDEN))
        self._bias = rng.normal(0, 0.5, HIDDEN)
        features = self._features(inputs[kept])
        normal = features.T @ features + np.eye(features.shape[1])
        self._weights = np.linalg.solve(normal, features.T @ targets[kept])
        self._scales = [
            (own[kept].mean(axis=0), own[kept].std(axis=0) + 1e-9)
            for own in self._errors(state, reference)
        ]

    def scores(self, frames):
        times, state, reference = self._table(frames)
        pairs = zip(self._errors(state, reference), self._scales, strict=True)
        found = [np.abs((own - mean) / spread).max(axis=1) for own, (mean, spread) in pairs]
        table = np.column_stack([times[self._ahead :], *found])
        return table[table[:, 0] > SETTLING]

    @staticmethod
    def _table(frames):
        times, rows, held = [], [], None
        for frame in frames:
            groups = frame.state.rows, frame.command.rows, frame.goal.rows
            held = held or [np.full(own.shape[1], np.nan) for own in groups]
            for latest, own in zip(held, groups, strict=True):
                for row in own:
                    np.copyto(latest, row, where=~np.isnan(row))
            times.append(frame.time / 1e9)
            rows.append(np.concatenate(held))
        return np.array(times), *np.split(np.array(rows), [len(held[0])], axis=1)

    def _examples(self, state, reference):
        state, sent = (
            np.nan_to_num(state[:, self._used]),
            np.nan_to_num(reference[:, : self._width]),
        )
        commands = [np.roll(sent, back, axis=0)[self._ahead :] for back in range(self._ahead + 2)]
        return np.hstack([state[: -self._ahead], *commands]), state[self._ahead :] - state[
            : -self._ahead
        ]

    def _features(self, inputs):
        plain = (inputs - self._centre) / self._spread
        return np.hstack(
            [plain, np.tanh(plain @ self._mixing + self._bias), np.ones((len(plain), 1))]
        )

    def _errors(self, state, reference):
        inputs, targets = self._examples(state, reference)
        tracking = np.nan_to_num(state[:, self._tracked[0]] - reference[:, self._tracked[1]])
        errors = tracking[self._ahead :], targets - self._features(inputs) @ self._weights
        return [self._smoothed(np.hstack([own, np.abs(own)])) for own in errors]

    def _smoothed(self, rows):
        gain = 1 - np.exp(-1 / self._rate / SMOOTHING)
        for before, row in pairwise(rows):
            row[:] = before + gain * (row - before)
        return rows
