"""Migrating a baseline of format version 1, from a file or from a replay.

It keeps its standing gaps and its noise levels. It has no estimate of how runs differ, so the
result is provisional: cautious, and replaced once the monitor has learned a baseline of its own.
"""

from typing import Any

import numpy as np
from pydantic import BaseModel

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.estimator import statistic_count
from gap_monitor.checks.dynamics.stored_arrays import Array, NonNegativeArray, PositiveArray
from gap_monitor.checks.dynamics.thresholds import UNTESTED
from gap_monitor.twin import feature_kernels as columns
from gap_monitor.utils.files import digest
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.json_types import JsonObject

#: The regressors that version 1 has, as indices of today's.
_REGRESSORS = (
    np.array(
        [
            *(columns.CONSTANT, columns.SPEED, columns.FRICTION_SIGN),
            *(columns.BIAS_FORCE, columns.INERTIAL_FORCE, columns.EFFORT_RATE),
        ]
    )
    - columns.CONSTANT
)
_REGRESSOR_COUNT = columns.SHARED + columns.LOAD_TERMS - columns.CONSTANT
#: Its sigmas are sums of four terms, of which two are speeds. Today's are roots of summed squares,
#: which are up to this many times smaller for the same terms.
_SUM_OVER_ROOT = np.sqrt(3)
#: The standard deviation, in s, of a robot's delay from one run to the next, as version 1 took it.
_TIMING_SIGMA = 0.001
#: The share of an independent sample that one is taken to be worth. It is at the low end.
_SAMPLE_WEIGHT = 0.1
_HASHED_KEYS = (
    *("mean", "spreads", "doubt", "reach", "mixing", "centre", "scale", "tails"),
    *("correlation", "seconds", "standing"),
)


class _Version1(BaseModel):
    mean: Array  # (C, 6)
    spreads: NonNegativeArray  # (C, 3, 4): of the low-passed force, the force, and the roughness.
    doubt: Array  # (C, 6, 6)
    reach: PositiveArray  # (2,): the highest speed and effort rate.
    seconds: float
    standing: list[Any] = []


def is_version_1(stored: Any) -> bool:
    return isinstance(stored, dict) and "mean" in stored


def from_version_1(stored: JsonObject) -> JsonObject:
    """The fields of ``Baseline``. Raises ``ValueError`` if ``stored`` is damaged."""
    old = _Version1.model_validate(stored)
    channels = len(np.atleast_1d(old.mean))
    shapes = old.mean.shape, old.spreads.shape, old.doubt.shape, old.reach.shape
    if shapes != ((channels, 6), (channels, 3, 4), (channels, 6, 6), (2,)):
        raise ValueError("its arrays do not fit each other")

    # Its coefficients are for a twin without the standing gaps, so they only say how large each may
    # be. The estimator finds them again within a second.
    spread = np.zeros((channels, _REGRESSOR_COUNT))
    spread[:, _REGRESSORS] = old.mean**2
    spread[:, 0] += old.spreads[:, 0, 0] ** 2
    spread[:, columns.EFFORT_RATE - columns.CONSTANT] += _TIMING_SIGMA**2
    covariance = spread[..., None] * np.eye(_REGRESSOR_COUNT)
    covariance[:, _REGRESSORS[:, None], _REGRESSORS] += old.doubt
    # Of the fast band it knows nothing, which a weight of zero leaves out.
    spread, covariance = (
        np.tile(spread, (kernels.BANDS, 1)),
        np.tile(covariance, (kernels.BANDS, 1, 1)),
    )
    return {
        "calibration": {"gaps": old.standing},
        "residuals": {
            "coefficients": np.zeros_like(spread),
            "covariance": covariance,
            "spread": np.zeros_like(spread),
            "fault_variances": np.full_like(spread, UNTESTED),
            "noise": _noise(old.spreads),
            "sample_weights": np.repeat([_SAMPLE_WEIGHT, 0.0], channels),
            "whitenings": np.array([np.eye(channels)] * 2),
            "top_speed": old.reach[0],
        },
        "peaks": _peaks(channels),
        "seconds": old.seconds,
        "seconds_moving": old.seconds,
        "top_effort_rate": old.reach[1],
        "version_1_id": digest({key: stored.get(key) for key in _HASHED_KEYS}),
    }


def _noise(spreads: Floats) -> Floats:
    noise = np.zeros((len(spreads), kernels.NOISE_ROWS, kernels.NOISE_TERM_COUNT))
    rows = kernels.LOW_NOISE, kernels.RAW_NOISE, kernels.USUAL_ROUGHNESS
    for row, (steady, speed, recent_speed, rate) in zip(
        rows, spreads.transpose(1, 2, 0), strict=True
    ):
        noise[:, row, 0] = steady
        noise[:, row, columns.TOTAL_SPEED - columns.STEADY] = speed + recent_speed
        noise[:, row, columns.TOTAL_EFFORT_RATE - columns.STEADY] = rate
    return np.asarray((_SUM_OVER_ROOT * noise) ** 2)


def _peaks(channels: int) -> Floats:
    """Only the coefficients whose healthy size version 1 knows are tested."""
    peaks = np.zeros(statistic_count(_REGRESSOR_COUNT))
    is_known = np.isin(np.arange(_REGRESSOR_COUNT), _REGRESSORS)
    windowed = peaks[kernels.SAMPLE_STATISTICS :].reshape(-1, _REGRESSOR_COUNT)
    windowed[:, ~is_known] = UNTESTED
    return np.tile(peaks, (channels + 1, 1))
