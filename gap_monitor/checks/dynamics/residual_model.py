"""What a healthy robot's residual forces look like, and Bayesian linear regression on them.

Each channel's force is linear in its regressors. The coefficients differ a little from run to run,
and a fault moves them further. A *shift* is their distance from the baseline's.
"""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.stored_arrays import Array, NonNegativeArray, PositiveArray
from gap_monitor.twin.feature_kernels import FORCE, NOISE_TERMS, REGRESSORS
from gap_monitor.utils.jit import Flags, Floats


class Posterior(NamedTuple):
    """What some samples say about the shifts. Each array may have more leading axes."""

    shifts: Floats  # (rows, regressors)
    covariance: Floats  # (rows, regressors, regressors)
    #: The gradient of the log likelihood along each coefficient, with the healthy shifts integrated
    #: out, and the information matrix, which is that gradient's covariance.
    gradient: Floats  # (rows, regressors)
    information: Floats  # (rows, regressors, regressors)

    @property
    def sums(self) -> Floats:
        """The normal equations of what the samples show beyond the healthy shifts."""
        return np.concatenate([self.information, self.gradient[..., None]], axis=-1)


def posterior(sums: Floats, prior: Floats) -> Posterior:
    """Solve the normal equations ``sums`` (..., regressors, regressors + 1).

    ``prior`` (..., regressors, regressors) is the covariance of the shifts. It may be singular.
    """
    discount = np.linalg.inv(np.eye(prior.shape[-1]) + sums[..., :-1] @ prior)
    discounted, covariance = discount @ sums, prior @ discount
    shifts = (covariance @ sums[..., -1:])[..., 0]
    return Posterior(shifts, covariance, discounted[..., -1], discounted[..., :-1])


def normal_equations(rows: Floats, weights: Floats) -> Floats:
    """The sums (R, K, K + 1) of ``rows`` (time, R, K + 1), with ``weights`` (time, R)."""
    by_row = rows.swapaxes(0, 1)
    sums: Floats = (by_row[..., :-1] * weights.T[..., None]).swapaxes(1, 2) @ by_row
    return sums


def excess_forces(features: Floats, coefficients: Floats) -> Floats:
    """(..., C): the forces of ``features`` (..., C, features), less the slow band's regression."""
    healthy = (features[..., REGRESSORS] * coefficients[: features.shape[-2]]).sum(axis=-1)
    return np.asarray(features[..., FORCE] - healthy)


def huber_weights(errors: Floats) -> Floats:
    weights: Floats = 1 / np.maximum(1.0, np.abs(errors) / kernels.OUTLIER)
    return weights


class ResidualModel(BaseModel):
    """The model of C channels, and so of R = 2 C rows with K regressors each; see ``kernels``."""

    model_config = ConfigDict(frozen=True)

    coefficients: Array  # (R, K)
    #: (R, K, K): the covariance of a healthy run's shifts. It includes the doubt in the baseline's
    #: own coefficients, so it is wide along whatever the baseline's motion did not excite.
    covariance: Array
    #: (R, K): the variance of each shift from run to run, without that doubt.
    spread: NonNegativeArray
    #: (R, K): the variance of a gross fault's shift, which moves a channel by the forces at work.
    fault_variances: PositiveArray
    #: (C, NOISE_ROWS, NOISE_TERM_COUNT): see ``kernels``. Zero for a channel with no model.
    noise: NonNegativeArray
    #: (R,): the share of an independent sample that one sample is worth.
    sample_weights: NonNegativeArray
    #: (2, C, C): the matrix that decorrelates the channels, for each band.
    whitenings: Array
    top_speed: float = Field(gt=0, lt=1e30)  # The highest TOTAL_SPEED that the model covers.

    @property
    def is_modelled(self) -> Flags:
        """(C,) whether the baseline has seen the channel."""
        return np.asarray(self.noise[:, kernels.RAW_NOISE].any(axis=1))

    def with_floors(self, forces: Floats) -> "ResidualModel":
        """The same with sigmas of at least ``forces`` (C,), on the channels that it models."""
        noise, rows = self.noise.copy(), [kernels.RAW_NOISE, kernels.LOW_NOISE]
        noise[:, rows, 0] = np.maximum(noise[:, rows, 0], (forces * self.is_modelled)[:, None] ** 2)
        return self.model_copy(update={"noise": noise})

    def rows(self, features: Floats, gain: float, filter_state: Floats | None = None) -> Floats:
        """The ``kernels.standardize`` of ``features`` (time, channels, features).

        ``gain`` is that of the low-pass filter, which by default starts afresh.
        """
        if filter_state is None:
            filter_state = np.zeros((kernels.FILTER_PARTS, *features.shape[1:]))
        low = kernels.low_pass_scaled(features, self.coefficients, self.noise, gain, filter_state)
        return kernels.standardize(features, low, self.coefficients, self.noise, self.top_speed)

    def sigmas(self, features: Floats, row: int) -> Floats:
        """What a ``row`` of the noise model expects of ``features``: (time, C). NaN if nothing."""
        variances = (features[..., NOISE_TERMS] ** 2 * self.noise[:, row]).sum(axis=-1)
        return np.asarray(np.sqrt(np.where(variances > 0, variances, np.nan)))

    def raw_errors(self, features: Floats) -> Floats:
        """The unfiltered excess of ``features``, in sigmas: (time, C). Zero where there is none."""
        excess = excess_forces(features, self.coefficients)
        return np.asarray(np.nan_to_num(excess / self.sigmas(features, kernels.RAW_NOISE)))

    def check_shapes(self) -> None:
        """Raises ``ValueError`` unless the arrays fit each other."""
        channels, (rows, regressors) = len(self.noise), self.coefficients.shape
        shapes = {
            "coefficients": (kernels.BANDS * channels, regressors),
            "covariance": (rows, regressors, regressors),
            "spread": (rows, regressors),
            "fault_variances": (rows, regressors),
            "noise": (channels, kernels.NOISE_ROWS, kernels.NOISE_TERM_COUNT),
            "sample_weights": (rows,),
            "whitenings": (2, channels, channels),
        }
        for name, shape in shapes.items():
            if getattr(self, name).shape != shape:
                raise ValueError(f"{name} must have the shape {shape}")
