"""The baseline's regressions: each channel's healthy force, and the sigma of what is left.

The force is a small inverse-dynamics regression, fitted by weighted ridge least squares. Sigma is
linear in how hard the robot moves. The two are fitted in turn, as in iteratively reweighted least
squares. Samples are (time, channels, FEATURES).
"""

from typing import NamedTuple

import numpy as np

from gap_monitor.checks.dynamics.baseline import ResidualModel, shortness
from gap_monitor.checks.dynamics.kernels import FORCE_TERMS, MAX_SIGMAS, RAW_SIGMA, SIGMA_TERMS
from gap_monitor.checks.jobs import note_progress
from gap_monitor.twin.residuals import (
    BIAS_FORCE,
    CONSTANT,
    FORCE,
    INERTIAL_FORCE,
    RECENT_SPEED,
    ROUGHNESS,
    TOTAL_EFFORT_RATE,
    TOTAL_SPEED,
)
from gap_monitor.utils.jit import Flags, Floats, Ints

#: s. Low-passed residuals this far apart are nearly independent.
CORRELATION_TIME = 0.5
#: A regression thins its samples to fewer than about twice ``MAX_SAMPLES``, and to about one in
#: ``MIN_SAMPLE_SPACING`` seconds if that is fewer. More samples would only take more time.
MAX_SAMPLES = 6000
MIN_SAMPLE_SPACING = 0.04
#: A channel is modelled only if it has at least two samples for each coefficient.
MIN_SAMPLES = 2 * FORCE_TERMS
#: Rounds of fitting the force and its sigma in turn.
REWEIGHTING_ROUNDS = 3
#: The ridge penalty, as a share of each regressor's variance. The regressors are correlated.
FORCE_RIDGE = 0.02
SIGMA_RIDGE = 1e-3
#: The prior standard deviation, in s, of the effort rate's coefficient, which is a delay.
DELAY_PRIOR = 0.1
#: Two floors on sigma. The first is a share of the rms model force: without it, a noiseless
#: simulator would alert on rounding. The second is a share of sigma's own average, so that a robot
#: at rest is not judged by a sigma near zero.
MIN_SIGMA_OF_FORCES = 0.006
MIN_SIGMA_OF_AVERAGE = 0.25
#: For a short baseline, the floor of the raw sigma rises by this share.
SHORT_BASELINE_FLOOR = 1.5
#: The floor of the usual roughness, for a sensor that has no noise.
MIN_ROUGHNESS = 1e-4
#: ``Baseline.motion_limits`` is this many times the highest speed and effort rate that were seen.
MOTION_MARGIN = 1.25
#: Added to the diagonal of the correlation matrix, to regularize the regression in ``_whitening``.
SHRINKAGE = 0.05

_SIGMA_PER_MEAN_MAGNITUDE = np.sqrt(np.pi / 2)  # Sigma / mean(abs(x)) for a normal variable.
_GOLDEN_RATIO = 0.6180339887


class Regression(NamedTuple):
    """The result of ``regress``. ``Baseline`` describes its fields, under the same names."""

    force_coefficients: Floats
    sigma_coefficients: Floats
    covariance: Floats
    motion_limits: Floats
    whitening: Floats
    correlation: Floats

    @property
    def residual_model(self) -> ResidualModel:
        return self[:5]


def healthy_force_and_sigma(
    samples: Floats, recent_speed: Floats, force_coefficients: Floats, sigma_coefficients: Floats
) -> tuple[Floats, Floats]:
    """The healthy force, and the sigma of the raw force around it. Both are (time, channels).

    Sigma is NaN for a channel with no model.
    """
    coefficients = sigma_coefficients[:, RAW_SIGMA].T
    regressors = 1.0, samples[..., TOTAL_SPEED], recent_speed, samples[..., TOTAL_EFFORT_RATE]
    sigma = sum(c * regressor for c, regressor in zip(coefficients, regressors, strict=True))
    force = (samples[..., CONSTANT:TOTAL_SPEED] * force_coefficients).sum(axis=-1)
    return force, np.where(sigma > 0, sigma, np.nan)


def regress(raw: Floats, smoothed: Floats, used: Flags, period: float, dofs: Ints) -> Regression:
    """Fit every channel's force and sigma to the samples that the mask ``used`` (time,) selects.

    Samples are ``period`` s apart. ``dofs`` (channels,) has the index of each channel's degree of
    freedom.
    """
    note_progress()
    thinning = max(1, round(MIN_SAMPLE_SPACING / period), int(used.sum()) // MAX_SAMPLES)
    # A golden-ratio sequence, because evenly spaced samples could fall in step with a gait.
    chosen = np.flatnonzero(used & (np.arange(len(raw)) * _GOLDEN_RATIO % 1 < 1 / thinning))
    raw, smoothed, channels = raw[chosen].astype(float), smoothed[chosen].astype(float), len(dofs)
    correlated_samples = max(1.0, CORRELATION_TIME / period / thinning)
    force, sigma = np.zeros((channels, FORCE_TERMS)), np.zeros((channels, 3, SIGMA_TERMS))
    covariance = np.zeros((channels, FORCE_TERMS, FORCE_TERMS))
    for c in range(channels):
        measured = ~np.isnan(raw[:, c, FORCE])
        if measured.sum() >= MIN_SAMPLES:
            force[c], sigma[c], covariance[c] = _fit_channel(
                raw[measured, c],
                smoothed[measured, c],
                correlated_samples,
                shortness(used.sum() * period),
            )
    motion = smoothed[..., [TOTAL_SPEED, TOTAL_EFFORT_RATE]].reshape(-1, 2)
    healthy_force, raw_sigma = healthy_force_and_sigma(
        raw, smoothed[..., RECENT_SPEED], force, sigma
    )
    z = np.nan_to_num((raw[..., FORCE] - healthy_force) / raw_sigma).clip(-MAX_SIGMAS, MAX_SIGMAS)
    correlation = z.T @ z / len(z)
    return Regression(
        force_coefficients=force,
        sigma_coefficients=sigma,
        covariance=covariance,
        motion_limits=MOTION_MARGIN * np.fmax.reduce(motion, initial=0.0) + 1e-6,
        whitening=_whitening(correlation, dofs),
        correlation=correlation,
    )


def _whitening(correlation: Floats, dofs: Ints) -> Floats:
    """The matrix that removes from each channel's excess its regression on the other joints.

    Each row is rescaled so that the channel keeps its variance. This separates two cases: a
    footfall that the twin mistimes shows on a whole leg, and a weak motor on one joint.
    """
    whitening = np.eye(len(dofs))
    for c, dof in enumerate(dofs):
        others = np.flatnonzero(dofs != dof)
        among_others = correlation[others][:, others] + SHRINKAGE * np.eye(len(others))
        whitening[c, others] = -np.linalg.solve(among_others, correlation[c, others])
        variance_left = whitening[c] @ correlation @ whitening[c]
        whitening[c] *= np.sqrt((correlation[c, c] + 1e-9) / (variance_left + 1e-9))
    return whitening


def _fit_channel(
    raw: Floats, smoothed: Floats, correlated_samples: float, baseline_shortness: float
) -> tuple[Floats, Floats, Floats]:
    """One channel's force coefficients, sigma coefficients and covariance.

    Samples are (time, FEATURES), and ``correlated_samples`` of them count as one independent one.
    """
    force, regressors = smoothed[:, FORCE], smoothed[:, CONSTANT:TOTAL_SPEED]
    sigma_regressors = np.column_stack([np.ones(len(force)), smoothed[:, TOTAL_SPEED:ROUGHNESS]])
    model_force = smoothed[:, BIAS_FORCE] + smoothed[:, INERTIAL_FORCE]
    force_rms = float(np.sqrt(np.mean(model_force**2))) + 1e-6
    # A regressor that hardly varied gets a loose prior in place of a fit: friction no larger than
    # the forces at work, masses off by no more than themselves, and a short delay.
    precisions = [0.0, force_rms**-2, force_rms**-2, 1.0, 1.0, DELAY_PRIOR**-2]
    prior = np.diag(precisions) * correlated_samples
    floor = MIN_SIGMA_OF_FORCES * force_rms
    sigma = np.full(len(force), force.std() + floor)
    for _ in range(REWEIGHTING_ROUNDS):
        weighted = regressors / sigma[:, None]
        ridge = FORCE_RIDGE * np.diag(weighted.var(axis=0) * len(force))
        covariance = np.linalg.inv(weighted.T @ weighted + ridge + prior)
        coefficients = covariance @ weighted.T @ (force / sigma)
        magnitudes = np.abs(force - regressors @ coefficients) * _SIGMA_PER_MEAN_MAGNITUDE
        smoothed_fit = _fit_sigma(magnitudes, sigma_regressors, sigma, floor)
        sigma = sigma_regressors @ smoothed_fit

    # The raw force scatters with the raw motion; only RECENT_SPEED stays low-passed.
    sigma_regressors[:, [1, 3]] = raw[:, [TOTAL_SPEED, TOTAL_EFFORT_RATE]]

    def fit_twice(targets: Floats, lowest: float) -> Floats:
        unweighted = _fit_sigma(targets, sigma_regressors, np.ones(len(targets)), lowest)
        return _fit_sigma(targets, sigma_regressors, sigma_regressors @ unweighted, lowest)

    raw_excess = raw[:, FORCE] - raw[:, CONSTANT:TOTAL_SPEED] @ coefficients
    raw_floor = floor * (1 + SHORT_BASELINE_FLOOR * baseline_shortness)
    raw_fit = fit_twice(np.abs(raw_excess) * _SIGMA_PER_MEAN_MAGNITUDE, raw_floor)
    roughness_fit = fit_twice(raw[:, ROUGHNESS], MIN_ROUGHNESS)
    sigma_fits = np.array([smoothed_fit, raw_fit, roughness_fit])
    return coefficients, sigma_fits, covariance * correlated_samples


def _fit_sigma(targets: Floats, regressors: Floats, sigma: Floats, floor: float) -> Floats:
    """Non-negative coefficients (SIGMA_TERMS,), by least squares weighted by ``1 / sigma``.

    The most negative term is dropped until none is left. ``scipy.optimize.nnls`` would do too, but
    importing it adds 25 MB to the worker on the robot.
    """
    floor = max(floor, MIN_SIGMA_OF_AVERAGE * float(targets.mean()))
    weighted = regressors / sigma[:, None]
    gram, moments = weighted.T @ weighted, weighted.T @ ((targets - floor) / sigma)
    norms = np.sqrt(np.diag(gram))
    active, coefficients = np.flatnonzero(norms > 0), np.zeros(len(norms))
    while len(active):
        active_gram = gram[active][:, active]
        ridge = SIGMA_RIDGE * np.diag(np.diag(active_gram))
        solution = np.linalg.solve(active_gram + ridge, moments[active])
        if solution.min() >= 0:
            coefficients[active] = solution
            break
        active = np.delete(active, (solution * norms[active]).argmin())
    coefficients[0] += floor
    return coefficients
