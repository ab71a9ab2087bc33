"""Learning the fitted physics' remaining error by ridge regression, on channels where it helps.

The inputs are four groups with one entry for each channel: the change that physics predicts, the
readings, their last change, and the recent mean residual (see ``twin.learned``). The last group is
not regressed on. Its weight is 1 on a channel where physics has little skill, and else 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.config.entries import without_axis
from gap_monitor.tools.fit.rollouts import TwinRollout, all_comparisons, nan_rms, rms_errors
from gap_monitor.twin.learned import LearnedResidual, next_trend, regression_inputs
from gap_monitor.twin.residuals import POSITION, RESIDUAL
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats, Ints

#: The ridge penalties to try, on standardized inputs. Each is multiplied by the number of rows.
PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
#: Folds of the cross-validation. Each is contiguous, since neighbouring rows are correlated.
FOLDS = 4
#: A channel's regression is kept only if it cuts the error to this share, both in cross-validation
#: and on the held-out data. This rejects a regression on noise. Where physics has little skill, any
#: reduction is enough.
MAX_ERROR_SHARE = 0.95
#: Physics has little skill on a signal if its error exceeds this share of the hold error, which is
#: the error of predicting no change. One such axis marks its whole vector.
LOW_SKILL_SHARE = 0.5
#: The fewest rows that a regression needs. With fewer, a fold is too short to judge it by.
MIN_ROWS = 100
#: Errors are clipped at this many times their rms, so that a push in the log is not learned.
OUTLIER_RMS = 4.0
#: The percentiles of each input beyond which the regression is not extrapolated.
INPUT_PERCENTILES = (0.2, 99.8)
#: An input with a smaller standard deviation is constant, and gets no weight.
MIN_INPUT_SIGMA = 1e-9


class ResidualExamples(NamedTuple):
    inputs: Floats  # (ticks, 4 * channels)
    targets: Floats  # (ticks, channels): the residuals of physics.


def residual_examples(rollouts: Sequence[TwinRollout], columns: Ints) -> ResidualExamples:
    """A row for each tick of each rollout, over the channels in ``columns``."""
    inputs = []
    for rollout in rollouts:
        past: Floats = np.zeros((2, rollout.comparisons.shape[2]))
        for comparison in rollout.comparisons:
            inputs.append(regression_inputs(comparison, past, columns))
            past = next_trend(comparison, past, 1.0)
    targets = np.concatenate([rollout.comparisons[:, RESIDUAL, columns] for rollout in rollouts])
    return ResidualExamples(np.array(inputs), targets)


def learn_residual(
    robot: Robot, rollouts: Sequence[TwinRollout], held_out: Flags, columns: Ints
) -> LearnedResidual | None:
    """Learn a correction of the rollouts' residuals on ``columns``. None if it helps no channel.

    ``held_out`` has an entry for each tick of all rollouts. Those ticks only test the correction.
    """
    inputs, targets = residual_examples(rollouts, columns)
    is_training = ~np.isnan(targets).all(axis=1) & ~held_out
    training = ResidualExamples(np.nan_to_num(inputs[is_training]), targets[is_training])
    if len(training.inputs) < MIN_ROWS:
        return None
    bounds = _input_bounds(robot, columns, training.inputs)
    has_low_skill = _low_skill_channels(robot, columns, all_comparisons(rollouts)[~held_out])
    weights = _fit_weights(training, bounds, has_low_skill)
    physics_rms = np.nan_to_num(nan_rms(training.targets))
    learned = LearnedResidual(columns, weights, bounds).bounded_by(physics_rms)

    remaining = targets[held_out] - learned.correction(inputs[held_out])
    max_share = np.where(has_low_skill, 1.0, MAX_ERROR_SHARE)
    helps = nan_rms(remaining) < max_share * nan_rms(targets[held_out])
    learned.weights[:, ~helps] = 0.0
    return learned if learned.weights.any() else None


def _input_bounds(robot: Robot, columns: Ints, inputs: Floats) -> Floats:
    """The minimum and the maximum to which each regression input is clipped: (2, inputs)."""
    channels = len(columns)
    bounds: Floats = np.percentile(inputs, INPUT_PERCENTILES, axis=0)
    for channel, column in enumerate(columns):
        signal = robot.signals[column]
        # Where a base or an object is says nothing of how it will move.
        if signal.kind == POSITION and signal.name.rpartition("/")[0] not in robot.layout.joints:
            bounds[:, channels + channel] = 0.0
    return bounds


def _low_skill_channels(robot: Robot, columns: Ints, comparisons: Floats) -> Flags:
    """Whether physics has little skill on each of ``columns``. One poor axis marks its vector."""
    errors = rms_errors(comparisons)
    is_poor = errors.twin[columns] > LOW_SKILL_SHARE * errors.hold[columns]
    vectors = np.array([without_axis(robot.signals[column].name) for column in columns])
    return np.isin(vectors, vectors[is_poor])


def _fit_weights(training: ResidualExamples, bounds: Floats, has_low_skill: Flags) -> Floats:
    """The regression weights: (inputs + 1, channels), with the constant in the last row.

    A channel's weights are zero if it has too few rows, or its regression does not generalize.
    """
    channels = len(has_low_skill)
    recent_means = training.inputs[:, -channels:]
    regressors = np.clip(training.inputs, *bounds)[:, :-channels]
    count = regressors.shape[1]
    means = regressors.mean(axis=0)
    sigmas = regressors.std(axis=0)
    sigmas[sigmas < MIN_INPUT_SIGMA] = np.inf

    weights = np.zeros((count + channels + 1, channels))
    is_known = ~np.isnan(training.targets)
    for rows in np.unique(is_known, axis=1).T:  # Channels that are read together share the work.
        if rows.sum() < MIN_ROWS:
            continue
        ridge = _CrossValidatedRidge((regressors[rows] - means) / sigmas)
        for channel in np.flatnonzero((rows == is_known.T).all(axis=1)):
            recent_weight = 1.0 if has_low_skill[channel] else 0.0
            offsets = recent_weight * recent_means[rows, channel]
            coefficients = ridge.fit(training.targets[rows, channel], offsets)
            if coefficients is not None:
                weights[:count, channel] = coefficients[:-1] / sigmas
                weights[count + channel, channel] = recent_weight
                weights[-1, channel] = coefficients[-1] - coefficients[:-1] @ (means / sigmas)
    return weights


class _CrossValidatedRidge:
    """Ridge regression on fixed ``regressors`` (rows, inputs), with a cross-validated penalty."""

    def __init__(self, regressors: Floats) -> None:
        self._design = design = np.column_stack([regressors, np.ones(len(regressors))])
        self._folds = np.array_split(np.arange(len(design)), FOLDS)
        whole = design.T @ design
        #: The eigendecomposition of the Gram matrix without each fold, and then with all.
        self._spectra = [np.linalg.eigh(whole - design[f].T @ design[f]) for f in self._folds]
        self._spectra.append(np.linalg.eigh(whole))

    def fit(self, errors: Floats, offsets: Floats) -> Floats | None:
        """The coefficients for ``errors - offsets``, then the constant. None if of no help."""
        design, targets = self._design, errors - offsets
        limit = OUTLIER_RMS * nan_rms(targets)
        clipped = np.clip(targets, -limit, limit)
        whole_moment = clipped @ design
        # Offsets mean that physics has little skill. Then any reduction of the mean error is
        # enough, and a single fold may get a little worse.
        max_mean_share = 1.0 if offsets.any() else MAX_ERROR_SHARE
        max_fold_share = 1 + (1 - MAX_ERROR_SHARE) if offsets.any() else 1.0

        shares = np.empty((FOLDS, len(PENALTIES)))  # Of the error that remains on a left-out fold.
        for index, fold in enumerate(self._folds):
            coefficients = self._solve(index, whole_moment - clipped[fold] @ design[fold])
            remaining = targets[fold, None] - design[fold] @ coefficients
            shares[index] = nan_rms(remaining) / (nan_rms(errors[fold]) + 1e-12)
        mean_shares = np.where(shares.max(axis=0) < max_fold_share, shares.mean(axis=0), 1.0)
        if mean_shares.min() >= max_mean_share:
            return None
        return self._solve(FOLDS, whole_moment)[:, int(mean_shares.argmin())]

    def _solve(self, spectrum: int, moment: Floats) -> Floats:
        """(inputs + 1, penalties): the coefficients under each penalty."""
        eigenvalues, eigenvectors = self._spectra[spectrum]
        penalized = eigenvalues[:, None] + len(self._design) * np.array(PENALTIES)
        return np.asarray(eigenvectors @ ((moment @ eigenvectors)[:, None] / penalized))
