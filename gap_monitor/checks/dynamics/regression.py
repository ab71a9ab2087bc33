"""Fitting a ``ResidualModel`` to healthy features.

The data come in *pieces* of about the LONG window's length, each (time, channels, features). Each
piece has coefficients of its own, which scatter around the robot's: a linear mixed model (Laird and
Ware 1982), fitted by expectation maximization.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.kernels import (
    EXCESS,
    LOW_NOISE,
    NOISE_ROWS,
    NOISE_TERM_COUNT,
    OUTLIER,
    RAW_NOISE,
    USUAL_ROUGHNESS,
)
from gap_monitor.checks.dynamics.residual_model import (
    ResidualModel,
    excess_forces,
    huber_weights,
    normal_equations,
    posterior,
)
from gap_monitor.checks.dynamics.sampling import MIN_MOVING_SPEED, Sampling
from gap_monitor.checks.dynamics.thresholds import EVENT_TIME
from gap_monitor.checks.jobs import note_progress
from gap_monitor.twin.feature_kernels import (
    ACCELERATION,
    ACTUATOR_EFFORT,
    BIAS_FORCE,
    CONSTANT,
    EFFORT_RATE,
    FORCE,
    FRICTION_SIGN,
    INERTIAL_FORCE,
    LOADED_FRICTION,
    NOISE_TERMS,
    REGRESSORS,
    ROUGHNESS,
    SHARED,
    SPEED,
    STANDING,
    STEADY,
    TOTAL_SPEED,
)
from gap_monitor.utils.jit import Flags, Floats

#: From one healthy run to the next, each regressor may move a channel's force by at least this
#: share of the forces at work there, as temperature, battery and cables do.
RUN_SHARE = 0.006
#: It may also move it by this share of the low band's sigma, since a model's errors never average
#: out in full.
RUN_SIGMAS = 0.2
#: The share by which a motor's strength differs from one run to the next, with heat and voltage.
STRENGTH_SPREAD = 0.02
#: s. Commands that stood still in the data are taken to change by the forces at work within this.
LIKELY_DELAY = 0.1
#: The share by which a model's link inertias may be off, and that gears may lose of their load.
LIKELY_SHARE = 0.2
#: The floor of sigma, as a share of the forces at work. Without it, a noiseless simulator would
#: alert on rounding.
MIN_SIGMA_SHARE = 0.004
#: Feet that all stand on the ground brace against each other, by this share of the forces at work.
#: That depends on how they were set down, which no twin knows.
BRACING_SHARE = 0.2
#: The correlations between channels are estimates, so they are shrunk towards none by this share.
SHRINKAGE = 0.2
#: The model covers speeds and uneven ground up to this many times the most that was seen.
RANGE_MARGIN = 1.25
#: Sigma is at least this share of its mean, since a few samples tell little of the quiet ones.
MIN_SIGMA_OF_MEAN = 0.25

#: A channel is modelled if it has this many samples.
MIN_SAMPLES = 12
#: Rounds of fitting the noise and the coefficients in turn, and of each fit by itself.
_ROUNDS = 3
_NOISE_ITERATIONS = 12
_MIXED_MODEL_ITERATIONS = 8
#: More samples than this would only make the fit of the noise slower.
_MAX_NOISE_SAMPLES = 3000
#: The size of a regressor that the data have not excited: 1 in SI units, or the force at work.
_FORCE_REGRESSORS = (
    np.array([BIAS_FORCE, INERTIAL_FORCE, LOADED_FRICTION, ACTUATOR_EFFORT, EFFORT_RATE]) - CONSTANT
)
_LEAST_ROUGHNESS = 1e-8 * np.eye(NOISE_TERM_COUNT)[0]  # Squared, for a sensor with no noise.
_GOLDEN_RATIO = 0.6180339887
_TINY = 1e-12


class Regression(NamedTuple):
    """A fit to P pieces, from which the model of any subset of them follows cheaply."""

    template: ResidualModel  # Its noise model holds for every subset.
    sums: Floats  # (P, R, K, K + 1): each piece's normal equations.
    prior: Floats  # (R, K): the variance of each coefficient before any data.
    min_spread: Floats  # (R, K): the least variance of each coefficient between pieces.

    def pooled_sums(self) -> Floats:
        """(R, K, K + 1): the normal equations of the robot's coefficients."""
        pieces = posterior(self.sums, self.min_spread[..., None] * np.eye(self.prior.shape[1]))
        return np.asarray(pieces.sums.sum(axis=0))

    def model(self, used: Flags | None = None) -> ResidualModel:
        """The model of the pieces that ``used`` (P,) selects, or of all."""
        note_progress()
        sums, identity = self.sums if used is None else self.sums[used], np.eye(self.prior.shape[1])
        spread, may_grow = self.min_spread, self.prior > 0
        # Inertias and loads do not differ between healthy runs.
        may_grow[:, [ACCELERATION - CONSTANT, INERTIAL_FORCE - CONSTANT]] = False
        may_grow[:, SHARED - CONSTANT :] = False
        for _ in range(_MIXED_MODEL_ITERATIONS):
            pieces = posterior(sums, spread[..., None] * identity)
            robot = posterior(pieces.sums.sum(axis=0), self.prior[..., None] * identity)
            gradients = pieces.gradient - (pieces.information @ robot.shifts[..., None])[..., 0]
            # The pieces' scatter around the robot's coefficients, over what this spread predicts.
            absorbed = (pieces.information @ robot.covariance * pieces.information).sum(axis=-1)
            expected = pieces.information.diagonal(axis1=2, axis2=3) - absorbed
            # One more piece that scatters as expected keeps a few from deciding it.
            one_more = (
                pieces.information.diagonal(axis1=2, axis2=3).mean(axis=0)
                + 1 / self.template.fault_variances
            )
            ratio = (one_more + (gradients**2).sum(axis=0)) / (one_more + expected.sum(axis=0))
            spread = np.maximum(self.min_spread, spread * ratio * may_grow)
        fitted = {
            "coefficients": robot.shifts,
            "covariance": robot.covariance + spread[..., None] * identity,
            "spread": spread,
        }
        return ResidualModel.model_construct(None, **(dict(self.template) | fitted))


def regress(pieces: Sequence[Floats], sampling: Sampling, traits: ChannelTraits) -> Regression:
    """Fit the noise and each piece's coefficients in turn. Each piece starts with a row of NaN."""
    features = np.concatenate(pieces)
    has_force = ~np.isnan(features[..., FORCE])
    features[:, has_force.sum(axis=0) < MIN_SAMPLES, FORCE] = np.nan
    has_force = ~np.isnan(features[..., FORCE])
    starts = np.cumsum([0, *map(len, pieces)])
    piece_of = np.repeat(np.arange(len(pieces)), np.diff(starts))
    is_settled = np.arange(len(features)) - starts[piece_of] > sampling.settling_samples

    at_dof, forces = _forces_at_work(features, has_force, traits)
    scales = _regressor_scales(features, has_force, forces)
    varying = np.repeat(forces[:, None], scales.shape[1], axis=1)
    varying[:, [SPEED - CONSTANT, FRICTION_SIGN - CONSTANT]] = at_dof[:, None]
    prior = _in_both_bands((forces[:, None] / scales) ** 2)
    fitted_prior = prior * _in_both_bands(_may_be_fitted(scales, features, has_force, traits))
    fitted_prior[:, [INERTIAL_FORCE - CONSTANT, LOADED_FRICTION - CONSTANT]] *= LIKELY_SHARE**2
    coefficients, offsets = np.zeros(prior.shape), np.zeros((len(pieces), len(prior)))
    spans = [slice(first, last) for first, last in pairwise(starts)]
    for _ in range(_ROUNDS):
        note_progress()
        within_pieces = features.copy()
        within_pieces[..., FORCE] -= offsets[piece_of, : len(forces)]
        model = _fit_noise(within_pieces, coefficients, is_settled, forces, sampling)
        model = model.model_copy(update={"fault_variances": prior})
        rows = model.rows(features, sampling.low_pass_gain)
        errors = rows[..., EXCESS] - rows[..., 0] * offsets[piece_of]
        weights = model.sample_weights * huber_weights(errors) * is_settled[:, None]
        rows[..., EXCESS] += (rows[..., :EXCESS] * coefficients).sum(axis=-1)
        sums = np.array([normal_equations(rows[span], weights[span]) for span in spans])

        low_sigmas = 1 / np.maximum(_mean(rows[:, : len(forces), 0], has_force), _TINY)
        least_force = np.hypot(RUN_SHARE * varying, RUN_SIGMAS * low_sigmas[:, None])
        min_spread = _in_both_bands((least_force * model.is_modelled[:, None] / scales) ** 2)
        motors = slice(SHARED - CONSTANT, None) if traits.has_rotors else ACTUATOR_EFFORT - CONSTANT
        min_spread[:, motors] = STRENGTH_SPREAD**2
        regression = Regression(model, sums, fitted_prior, min_spread)
        coefficients = regression.model().coefficients
        unexplained = sums[..., 0, -1] - (sums[..., 0, :-1] * coefficients).sum(axis=-1)
        offsets = unexplained / (sums[..., 0, 0] + _TINY)
        offsets[:, len(forces) :] = 0.0
    return regression


def _in_both_bands(by_channel: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([by_channel] * kernels.BANDS)


def _may_be_fitted(
    scales: Floats, features: Floats, has_force: Flags, traits: ChannelTraits
) -> Flags:
    """(C, K): the coefficients that the baseline fits. The others are known to be zero.

    A residual force is the inertial and the bias force, less the applied ones. A regression on all
    of those would explain any residual, and so any fault. So the applied forces set the scale, and
    gravity does on a dof that has hardly any. A drive's sideways axis has only its drift in curves.
    """
    fitted = np.ones(scales.shape, bool)
    fitted[:, ACTUATOR_EFFORT - CONSTANT] = False
    effort, bias = _mean(features[..., [ACTUATOR_EFFORT, BIAS_FORCE]] ** 2, has_force[..., None]).T
    is_passive = effort < bias / 4
    is_sideways = traits.has_wheels & ~np.nan_to_num(features[..., SPEED]).any(axis=0)
    fitted[is_passive & ~is_sideways, BIAS_FORCE - CONSTANT] = False
    fitted[is_passive | traits.has_rotors | traits.has_legs, SHARED - CONSTANT :] = False
    return fitted


def _mean(values: Floats, used: Flags) -> Floats:
    """The mean over the first axis, of the entries that are ``used``; zero if none is."""
    means: Floats = np.where(used, values, 0.0).sum(axis=0) / np.maximum(used.sum(axis=0), 1)
    return means


def _forces_at_work(
    features: Floats, has_force: Flags, traits: ChannelTraits
) -> tuple[Floats, Floats]:
    """The rms (C,) of the largest force on each channel, and on any axis of the same vector.

    The error of a tilt moves a share of the second into the channel. Friction goes by the first.
    """
    rms = np.sqrt(_mean(features**2, has_force[..., None]))
    at_work = [FORCE, BIAS_FORCE, INERTIAL_FORCE, ACTUATOR_EFFORT]
    # The forces of feet largely cancel in the net effort, and so do those of rotors. Only a gyro
    # lets the calibration take out the rotors' differences.
    has_all_velocities = has_force[:, traits.pairs[:, 1]].any(axis=0).all()
    if traits.has_legs or (traits.has_rotors and not has_all_velocities):
        at_work += range(SHARED, rms.shape[1])
    forces = rms[:, at_work].max(axis=1) + 1e-6
    if traits.has_wheels:  # A drive's axes have nothing in common.
        return forces, forces
    return forces, np.where(traits.vectors[:, None] == traits.vectors, forces, 0.0).max(axis=1)


def _regressor_scales(features: Floats, has_force: Flags, forces: Floats) -> Floats:
    """(C, K): each regressor's rms, or its likely size if the data have not excited it."""
    rms = np.sqrt(_mean(features[..., REGRESSORS] ** 2, has_force[..., None]))
    least = np.ones_like(rms)
    least[:, _FORCE_REGRESSORS] = least[:, SHARED - CONSTANT :] = forces[:, None]
    least[:, EFFORT_RATE - CONSTANT] /= LIKELY_DELAY
    return np.asarray(np.maximum(rms, least))


def _fit_noise(
    features: Floats, coefficients: Floats, is_settled: Flags, forces: Floats, sampling: Sampling
) -> ResidualModel:
    """A model with these ``coefficients`` and the noise that they leave, but no covariance yet."""
    excess = excess_forces(features, coefficients)
    used = ~np.isnan(excess) & is_settled[:, None]
    floors = np.zeros((len(forces), NOISE_TERM_COUNT))
    floors[:, 0] = (MIN_SIGMA_SHARE * forces) ** 2
    floors[:, STANDING - STEADY] = (BRACING_SHARE * forces) ** 2
    # At rest the speeds are sensor noise, so a term that was fitted to them would be far too steep.
    is_moving = features[..., TOTAL_SPEED] > MIN_MOVING_SPEED
    is_excited = np.ones(NOISE_TERM_COUNT, bool)
    is_excited[1:] = is_moving.sum() > 0.1 * used.sum()
    is_excited[STANDING - STEADY] = True
    terms = features[..., NOISE_TERMS] * is_excited

    noise = np.zeros((len(forces), NOISE_ROWS, NOISE_TERM_COUNT))
    noise[:, RAW_NOISE] = _fit_variance(excess, terms, used, floors)
    noise[:, USUAL_ROUGHNESS] = _fit_variance(
        features[..., ROUGHNESS], terms, used, _LEAST_ROUGHNESS
    )
    state = np.zeros((kernels.FILTER_PARTS, *features.shape[1:]))
    low = kernels.low_pass_scaled(features, coefficients, noise, sampling.low_pass_gain, state)
    low /= low[..., [STEADY]]
    low_excess = excess_forces(low, coefficients)
    noise[:, LOW_NOISE] = _fit_variance(
        low_excess, low[..., NOISE_TERMS] * is_excited, used, floors
    )

    top_speed = RANGE_MARGIN * np.fmax.reduce(features[:, 0, TOTAL_SPEED], initial=0.1)
    errors = kernels.standardize(features, low, coefficients, noise, top_speed)[..., EXCESS]
    errors = np.where(np.tile(used, kernels.BANDS), errors.clip(-OUTLIER, OUTLIER), 0.0)
    return ResidualModel.model_construct(
        coefficients=coefficients,
        noise=noise,
        sample_weights=1 / _correlated_samples(errors, round(EVENT_TIME / sampling.period)),
        whitenings=np.array([_whitening(band, used) for band in np.hsplit(errors, kernels.BANDS)]),
        top_speed=float(top_speed),
    )


def _fit_variance(errors: Floats, terms: Floats, used: Flags, floors: Floats) -> Floats:
    """Coefficients (C, terms) with which the squared ``terms`` sum to the variance of ``errors``.

    Each step scales a coefficient by the ratio of the observed to the expected variance where its
    term matters, so none turns negative. None is below ``floors``, and the first term is constant.
    """
    # A golden-ratio sequence, because evenly spaced samples could fall in step with a gait.
    chosen = np.arange(len(errors)) * _GOLDEN_RATIO % 1 < _MAX_NOISE_SAMPLES / len(errors)
    used = used[chosen].T[..., None]
    squares = np.where(used, errors[chosen].T[..., None] ** 2, 0.0)  # (C, time, 1)
    terms = np.where(used, terms[chosen].swapaxes(0, 1) ** 2, 0.0)  # (C, time, terms)
    totals = terms.sum(axis=1)
    coefficients = squares.sum(axis=1) / NOISE_TERM_COUNT / np.where(totals > 0, totals, np.inf)
    mean_magnitudes = np.sqrt(squares).sum(axis=(1, 2)) / np.maximum(used.sum(axis=(1, 2)), 1)
    floors = floors * used.any(axis=1)
    floors[:, 0] = np.maximum(floors[:, 0], (MIN_SIGMA_OF_MEAN * mean_magnitudes) ** 2)
    for _ in range(_NOISE_ITERATIONS):
        coefficients = np.maximum(coefficients, floors)
        precisions = 1 / np.maximum(terms @ coefficients[..., None], _TINY**2)
        ratios = np.minimum(squares * precisions, OUTLIER**2)
        sums = terms.swapaxes(1, 2) @ np.concatenate([ratios * precisions, precisions], axis=2)
        coefficients *= sums[..., 0] / np.maximum(sums[..., 1], _TINY**2)
    return np.asarray(np.maximum(coefficients, floors))


def _whitening(errors: Floats, used: Flags) -> Floats:
    """The inverse square root (C, C) of the correlation of ``errors`` (time, C)."""
    # Where a channel's noise is far under its floor, the floor counts, and that is uncorrelated.
    norms = np.maximum(np.linalg.norm(errors, axis=0), np.sqrt(used.sum(axis=0) + 1) / 2)
    correlation = (1 - SHRINKAGE) * errors.T @ errors / np.outer(norms, norms)
    np.fill_diagonal(correlation, 1.0)
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    return np.asarray(eigenvectors / np.sqrt(eigenvalues) @ eigenvectors.T)


def _correlated_samples(errors: Floats, lags: int) -> Floats:
    """How many samples of ``errors`` (time, R) are worth one independent one: (R,).

    It is the sum of the squared autocorrelation, which holds for a regressor that is coloured as
    the errors are.
    """
    power = (errors**2).sum(axis=0) + _TINY
    correlations = [
        (errors[lag:] * errors[:-lag]).sum(axis=0) / power for lag in range(1, lags + 2)
    ]
    return np.asarray(1 + 2 * np.square(correlations).sum(axis=0))
