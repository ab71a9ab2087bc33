"""Fitting the noise of a ``ResidualModel``: how much force the regression leaves, and when."""

from collections.abc import Iterator, Sequence

import numpy as np

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.kernels import (
    EXCESS,
    LOW_NOISE,
    NOISE_ROWS,
    NOISE_TERM_COUNT,
    OUTLIER,
    RAW_NOISE,
    USUAL_ROUGHNESS,
)
from gap_monitor.checks.dynamics.residual_model import ResidualModel, excess_forces
from gap_monitor.checks.dynamics.sampling import MIN_MOVING_SPEED, Sampling
from gap_monitor.checks.dynamics.thresholds import EVENT_TIME
from gap_monitor.twin.feature_kernels import (
    FORCE,
    NOISE_TERMS,
    ROUGHNESS,
    STANDING,
    STEADY,
    TOTAL_SPEED,
)
from gap_monitor.utils.jit import Flags, Floats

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

_NOISE_ITERATIONS = 12
#: More samples than this would only make the fit of the noise slower.
_MAX_NOISE_SAMPLES = 3000
_LEAST_ROUGHNESS = 1e-8 * np.eye(NOISE_TERM_COUNT)[0]  # Squared, for a sensor with no noise.
_GOLDEN_RATIO = 0.6180339887
_TINY = 1e-12


def is_settled(piece: Floats, sampling: Sampling) -> Flags:
    """(time,): whether the low-pass filter has risen since the piece's start."""
    return np.arange(len(piece)) > sampling.settling_samples


def fit_noise(
    pieces: Sequence[Floats],
    offsets: Floats,
    coefficients: Floats,
    forces: Floats,
    sampling: Sampling,
) -> ResidualModel:
    """A model with these ``coefficients`` and the noise that they leave, but no covariance yet.

    Args:
        pieces: Features (time, C, features), each starting with a row of NaN.
        offsets: (pieces, C) a constant force of each piece, which is no noise. NaN for a channel
            that is to have no model.
        coefficients: (R, K).
        forces: (C,) the forces at work, which set the floors.
        sampling: The detector's.
    """

    def centred() -> Iterator[Floats]:
        for piece, offset in zip(pieces, offsets, strict=True):
            features = piece.copy()
            features[..., FORCE] -= offset
            yield features

    def low_passed(features: Floats) -> Floats:
        state = np.zeros((kernels.FILTER_PARTS, *features.shape[1:]))
        low = kernels.low_pass_scaled(features, coefficients, noise, sampling.low_pass_gain, state)
        return np.asarray(low / low[..., [STEADY]])

    used = np.concatenate(
        [~np.isnan(each[..., FORCE]) & is_settled(each, sampling)[:, None] for each in centred()]
    )
    speeds = np.concatenate([piece[..., TOTAL_SPEED] for piece in pieces])
    # At rest the speeds are sensor noise, so a term that was fitted to them would be far too steep.
    is_excited = np.full(NOISE_TERM_COUNT, (speeds > MIN_MOVING_SPEED).sum() > 0.1 * used.sum())
    is_excited[[0, STANDING - STEADY]] = True
    floors = np.zeros((len(forces), NOISE_TERM_COUNT))
    floors[:, 0] = (MIN_SIGMA_SHARE * forces) ** 2
    floors[:, STANDING - STEADY] = (BRACING_SHARE * forces) ** 2

    noise = np.zeros((len(forces), NOISE_ROWS, NOISE_TERM_COUNT))
    for c, excess, roughness, terms in _samples(centred(), used, coefficients):
        terms *= is_excited
        noise[c, RAW_NOISE] = _fit_variance(excess, terms, floors[c])
        noise[c, USUAL_ROUGHNESS] = _fit_variance(roughness, terms, _LEAST_ROUGHNESS)
    for c, excess, _, terms in _samples(map(low_passed, centred()), used, coefficients):
        noise[c, LOW_NOISE] = _fit_variance(excess, terms * is_excited, floors[c])

    top_speed = float(RANGE_MARGIN * np.fmax.reduce(speeds[:, 0], initial=0.1))
    model = ResidualModel.model_construct(
        coefficients=coefficients, noise=noise, top_speed=top_speed
    )
    errors = np.concatenate(
        [
            model.rows(each, sampling.low_pass_gain)[..., EXCESS].clip(-OUTLIER, OUTLIER)
            for each in centred()
        ]
    )
    errors = np.where(np.tile(used, kernels.BANDS), errors, 0.0)
    bands, lags = np.hsplit(errors, kernels.BANDS), round(EVENT_TIME / sampling.period)
    return model.model_copy(
        update={
            "sample_weights": 1 / _correlated_samples(errors, lags),
            "whitenings": np.array([_whitening(band, used) for band in bands]),
        }
    )


def _samples(
    pieces: Iterator[Floats], used: Flags, coefficients: Floats
) -> Iterator[tuple[int, Floats, Floats, Floats]]:
    """Each channel that has ``used`` samples, with their excess, roughness and noise terms."""
    # A golden-ratio sequence, because evenly spaced samples could fall in step with a gait.
    chosen = np.arange(len(used)) * _GOLDEN_RATIO % 1 < _MAX_NOISE_SAMPLES / len(used)
    parts, first = [], 0
    for piece in pieces:
        kept, first = piece[chosen[first : first + len(piece)]], first + len(piece)
        columns = excess_forces(kept, coefficients), kept[..., ROUGHNESS], kept[..., NOISE_TERMS]
        parts.append(np.dstack(columns))
    for c in np.flatnonzero(used[chosen].any(axis=0)).tolist():
        samples = np.concatenate([part[:, c] for part in parts])[used[chosen, c]]
        yield c, samples[:, 0], samples[:, 1], samples[:, 2:]


def _fit_variance(errors: Floats, terms: Floats, floors: Floats) -> Floats:
    """The coefficients with which the squared ``terms`` sum to the variance of ``errors``.

    Each step scales a coefficient by the ratio of the observed to the expected variance where its
    term matters, so none turns negative. None is below ``floors``, and the first term is constant.
    """
    squares, terms, floors = errors**2, terms**2, floors.copy()
    totals = terms.sum(axis=0)
    coefficients = squares.sum() / NOISE_TERM_COUNT / np.where(totals > 0, totals, np.inf)
    floors[0] = max(floors[0], (MIN_SIGMA_OF_MEAN * np.abs(errors).mean()) ** 2)
    for _ in range(_NOISE_ITERATIONS):
        coefficients = np.maximum(coefficients, floors)
        precisions = 1 / np.maximum(terms @ coefficients, _TINY**2)
        observed = np.minimum(squares * precisions, OUTLIER**2) * precisions @ terms
        coefficients *= observed / np.maximum(precisions @ terms, _TINY**2)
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
