"""Fitting a baseline: the calibration, the regression of what is left, and the thresholds."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.calibrated_robot import calibrated_robot
from gap_monitor.checks.dynamics.calibration import calibrate
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.estimator import Estimator
from gap_monitor.checks.dynamics.ground import LevelGround
from gap_monitor.checks.dynamics.kernels import POWER
from gap_monitor.checks.dynamics.regression import Regression, regress
from gap_monitor.checks.dynamics.rerun import Rerun, rerun
from gap_monitor.checks.dynamics.sampling import Sampling, is_moving
from gap_monitor.checks.dynamics.thresholds import SHORT_RUN, UNTESTED, in_sigmas, shared_peaks
from gap_monitor.checks.forces.learning import learn_forces
from gap_monitor.checks.jobs import note_progress
from gap_monitor.config.schema import Config
from gap_monitor.twin.feature_kernels import SPEED, TOTAL_EFFORT_RATE, TOTAL_SPEED
from gap_monitor.twin.parameters.scenario import Scenario, Window
from gap_monitor.twin.predictor import Detail
from gap_monitor.twin.residuals import EFFORT, POSITION, VELOCITY
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints

#: For cross-validation, the data are cut into this many folds. Each is one or more whole runs, or
#: an unbroken part of the only run.
FOLDS = 4
#: rad. One count of a 12-bit encoder, the coarsest that is common.
COARSE_COUNT = math.tau / 4096


class TooLittleDataError(Exception):
    """The twin could compare no channel often enough."""


class Folds(NamedTuple):
    pieces: list[Floats]  # At least ``FOLDS`` of them, each starting with a sample of NaN.
    numbers: Ints  # (pieces,): the fold of each.
    has_one_run: bool


def fit_baseline(config: Config, robot: Robot, runs: Sequence[Sequence[Window]]) -> Baseline:
    """Fit a baseline to the healthy windows of each run.

    Raises ``DivergedError`` or ``TooLittleDataError``.
    """
    sampling = Sampling(config)
    windows = [window for run in runs for window in run]
    calibration = calibrate(config, robot, windows)
    twin = calibrated_robot(config, robot, calibration)
    reruns = [
        [
            rerun(config, Scenario.of(twin, window), window, sampling.stride, Detail.ALL_FEATURES)
            for window in run
        ]
        for run in runs
    ]
    floors = _encoder_floors(config, robot, [piece for run in reruns for piece in run])
    folds = deal([[piece.features for piece in run] for run in reruns])
    del reruns  # The folds hold a copy of their features, which take tens of MB.
    baseline = fit_folds(folds, sampling, ChannelTraits.of(robot))
    fitted = {
        "calibration": calibration,
        "residuals": baseline.residuals.with_floors(floors),
        "forces": learn_forces(config, robot, windows),
    }
    return baseline.model_copy(update=fitted)


def _encoder_floors(config: Config, robot: Robot, pieces: Sequence[Rerun]) -> Floats:
    """(channels,): the force of half a count, where the readings never changed; else zero.

    Such an encoder has shown nothing of its resolution, and its next count is no fault.
    """
    changes = np.abs(np.concatenate([piece.hold_residual for piece in pieces]))
    gains = np.concatenate([piece.force_gains for piece in pieces]).max(axis=0)
    is_hinge = [signal.force_unit == "N m" for signal in robot.signals]
    is_still = (np.nansum(changes, axis=0) == 0) & is_hinge
    steps = np.select([robot.kinds == POSITION, robot.kinds == VELOCITY], [1.0, config.rate])
    floors: Floats = is_still * gains * steps * COARSE_COUNT / 2
    for channel in np.flatnonzero(robot.kinds == EFFORT):  # The twin's servo acts on that count.
        floors[channel] = floors[robot.dofs == robot.dofs[channel]].max()
    return floors


def fit_folds(dealt: Folds, sampling: Sampling, traits: ChannelTraits) -> Baseline:
    pieces, folds, has_one_run = dealt
    regression = regress(pieces, sampling, traits)
    peaks = _held_out_peaks(regression, pieces, folds, sampling)
    motion = np.nan_to_num(np.concatenate([piece[:, 0] for piece in pieces]))
    velocities = np.concatenate([piece[:, traits.pairs[:, 1], SPEED] for piece in pieces])
    model, seconds = regression.model(), len(motion) * sampling.period
    if not model.is_modelled.any():
        raise TooLittleDataError
    peaks = shared_peaks(peaks, model.is_modelled, seconds if has_one_run else math.inf)
    if has_one_run and seconds < FOLDS * SHORT_RUN and not traits.has_legs:
        # A gait repeats, but an arm's next pose may bring small errors on every joint.
        peaks[-1, POWER] = UNTESTED
    return Baseline(
        residuals=model,
        peaks=peaks,
        seconds=seconds,
        seconds_moving=is_moving(velocities[1:], velocities[:-1]).sum() * sampling.period,
        top_effort_rate=motion[:, TOTAL_EFFORT_RATE].max(),
        level_ground=LevelGround.of(motion, sampling.period),
    )


def deal(runs: Sequence[Sequence[Floats]]) -> Folds:
    """Deal out the pieces (time, channels, features) of each run."""
    parts = -(-FOLDS // sum(map(len, runs)))
    pieces, numbers = [], []
    for number, run in enumerate(runs):
        for part in (part for piece in run for part in np.array_split(piece, parts)):
            pieces.append(np.concatenate([np.full_like(part[:1], np.nan), part]))
            numbers.append(number)
    groups = np.array(numbers) if len(set(numbers)) > 1 else np.arange(len(pieces))
    return Folds(pieces, groups * FOLDS // (groups.max() + 1), len(set(numbers)) == 1)


def _held_out_peaks(
    regression: Regression, pieces: Sequence[Floats], folds: Ints, sampling: Sampling
) -> Floats:
    """The highest value of each statistic, each fold being judged by a model of the others."""
    estimator = Estimator(sampling, *pieces[0].shape[1:])
    peaks = np.zeros_like(estimator.state.statistics)
    for fold in np.unique(folds):
        model = regression.model(folds != fold)
        for piece in compress(pieces, folds == fold):
            note_progress()
            estimator.restart()
            estimator.forget(model)
            for sample in piece[~np.isnan(piece[:, 0, TOTAL_SPEED])]:
                estimator.step(sample, model)
                np.maximum(peaks, in_sigmas(estimator.state.statistics), out=peaks)
    return peaks
