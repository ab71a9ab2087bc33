"""The change detector's compiled loops: statistics of each channel's residual force.

A row of features is (FEATURES,), with the columns of ``twin.residuals``. The *excess* is the
residual force less the baseline's regression for it, and *sigma* is that excess's standard
deviation on the healthy robot. ``docs/method.md`` has the equations.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gap_monitor.twin.residuals import (
    ACTUATOR_EFFORT,
    CONSTANT,
    EFFORT_RATE,
    FEATURES,
    FORCE,
    RECENT_SPEED,
    ROUGHNESS,
    SPEED,
    TOTAL_EFFORT_RATE,
    TOTAL_SPEED,
)
from gap_monitor.utils.jit import Floats, inner_kernel, kernel

#: The healthy force is linear in the features from CONSTANT up to TOTAL_SPEED.
FORCE_TERMS = TOTAL_SPEED - CONSTANT
#: A sigma is a constant, plus a term for each feature from TOTAL_SPEED up to ROUGHNESS.
SIGMA_TERMS = 1 + ROUGHNESS - TOTAL_SPEED
#: A channel has a sigma for its low-passed force, one for its raw force, and a usual roughness.
SMOOTHED_SIGMA, RAW_SIGMA, USUAL_ROUGHNESS = range(3)

#: The statistics of a channel. FAST is the low-passed excess in sigmas. The others are exponential
#: moving averages (EWMA charts; Roberts 1959): MEAN of the raw excess in sigmas, MAGNITUDE of its
#: absolute value, and JITTER of the sensor's roughness. From PROJECTION on, they are the excess's
#: correlation with each regressor but the constant, and lastly with the actuator's effort, which
#: is where a weak motor shows.
FAST, MEAN, MAGNITUDE, JITTER, PROJECTION = range(5)
STATISTICS = PROJECTION + FORCE_TERMS

#: An excess is clipped to this many sigmas before averaging, so one outlier raises no slow alarm.
MAX_SIGMAS = 4.0
#: The mean absolute value of a standard normal variable, sqrt(2 / pi), to one digit.
MEAN_MAGNITUDE = 0.8
#: The standard deviation, in s, of the command timing from one start of the robot to the next.
#: Multiplied by the effort rate, it gives a force error that no baseline can have learned.
TIMING_SIGMA = 0.001
#: Keeps a division finite.
_TINY = 1e-9


@kernel("void(f8[:, :], f8[:], f8[:, :, :])")
def low_pass(features: Floats, gains: Floats, filter_state: Floats) -> None:
    """Advance two first-order filters in series, with a gain for each feature.

    ``filter_state`` is (2, channels, FEATURES). Its second half is the output, NaN until a
    channel's first reading. All features then rise from zero together, so a linear relation
    between them holds from the first sample.
    """
    for c in range(len(features)):
        if math.isnan(features[c, FORCE]):
            continue
        if math.isnan(filter_state[0, c, FORCE]):
            filter_state[:, c] = 0.0
        for f in range(features.shape[1]):
            filter_state[0, c, f] += gains[f] * (features[c, f] - filter_state[0, c, f])
            filter_state[1, c, f] += gains[f] * (filter_state[0, c, f] - filter_state[1, c, f])


@kernel("f8(f8[:], f8[:])")
def excess_force(row: Floats, coefficients: Floats) -> float:
    """The residual force minus its healthy regression, given ``coefficients`` (FORCE_TERMS,)."""
    excess = row[FORCE]
    for i in range(FORCE_TERMS):
        excess -= coefficients[i] * row[CONSTANT + i]
    return float(excess)


@inner_kernel
def healthy_sigma(row: Floats, smoothed: Floats, coefficients: Floats) -> float:
    """The sigma to expect in this motion, from ``coefficients`` (SIGMA_TERMS,)."""
    return float(
        coefficients[0]
        + coefficients[1] * row[TOTAL_SPEED]
        + coefficients[2] * smoothed[RECENT_SPEED]
        + coefficients[3] * row[TOTAL_EFFORT_RATE]
    )


@inner_kernel
def sigma_inflation(
    smoothed: Floats, covariance: Floats, sigma: float, motion_limits: Floats
) -> float:
    """The factor by which sigmas grow in motion unlike the baseline's; about 1 in usual motion.

    It is the product of two factors. One widens a regression's prediction interval, by the leverage
    of this motion under the coefficients' ``covariance``. The other is the ratio by which the
    motion exceeds ``motion_limits``, if it does.
    """
    variance = 0.0
    for i in range(FORCE_TERMS):
        for j in range(FORCE_TERMS):
            variance += smoothed[CONSTANT + i] * covariance[i, j] * smoothed[CONSTANT + j]
    beyond_limits = max(
        1.0,
        smoothed[TOTAL_SPEED] / motion_limits[0],
        smoothed[TOTAL_EFFORT_RATE] / motion_limits[1],
    )
    return float(beyond_limits * math.sqrt(1 + max(variance, 0.0) / sigma**2))


@inner_kernel
def _advance_averages(
    row: Floats, z: float, sigma: float, gain: float, averages: Floats, mean_squares: Floats
) -> None:
    """Add one channel's excess of ``z`` sigmas to its moving averages (STATISTICS,)."""
    averages[MEAN] += gain * (z - averages[MEAN])
    averages[MAGNITUDE] += gain * (abs(z) - MEAN_MAGNITUDE - averages[MAGNITUDE])
    for s in range(PROJECTION, STATISTICS):
        feature = SPEED + s - PROJECTION if s < STATISTICS - 1 else ACTUATOR_EFFORT
        regressor = row[feature] / sigma
        averages[s] += gain * (z * regressor - averages[s])
        mean_squares[s] += gain * (regressor * regressor - mean_squares[s])


@inner_kernel
def _write_averages(averages: Floats, modelled_channels: int, out: Floats) -> None:
    """Normalize the projections by their regressors' size, and pool all channels in a last row."""
    channels = len(out) - 1
    out[channels, FAST] = out[channels, MEAN] = 0.0  # Their signs mean nothing across channels.
    for c in range(channels):
        out[c, MEAN] = averages[0, c, MEAN]
    for s in range(MAGNITUDE, STATISTICS):
        total, total_squares = 0.0, 0.0
        for c in range(channels):
            average, mean_square = averages[0, c, s], averages[1, c, s]
            total, total_squares = total + average, total_squares + mean_square
            out[c, s] = average / (math.sqrt(mean_square) + _TINY) if s >= PROJECTION else average
        if s >= PROJECTION:
            out[channels, s] = total / (math.sqrt(total_squares * modelled_channels) + _TINY)
        else:
            out[channels, s] = total / (modelled_channels + _TINY)


#: The type of ``baseline.ResidualModel``.
_MODEL = "Tuple((f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], f8[::1], f8[:, ::1]))"
_Model = tuple[Floats, Floats, Floats, Floats, Floats]


@kernel(f"f8(f8[:, :], f8[:, :], {_MODEL}, f8, f8[:, :, :], f8[:, :])")
def update_statistics(
    features: Floats, smoothed: Floats, model: _Model, gain: float, averages: Floats, out: Floats
) -> float:
    """Advance the detector by one sample. Returns the channels' mean ``sigma_inflation``.

    ``features`` and its low-passed copy ``smoothed`` are (channels, FEATURES). ``model`` is
    ``Baseline.residual_model``, and ``gain`` is the gain of the moving averages.

    ``out`` gets the statistics, (channels + 1, STATISTICS), with a last row for all channels
    together. ``averages`` stacks two arrays of that shape, updated in place: the moving averages,
    and the mean squares of the projections' regressors. A channel that the baseline has no model of
    stays at zero.
    """
    force_coefficients, sigma_coefficients, covariance, motion_limits, whitening = model
    channels, modelled_channels, total_inflation = len(features), 0, 0.0
    raw_z, raw_sigma = np.zeros(channels), np.zeros(channels)
    for c in range(channels):
        row, slow_row, sigma_terms = features[c], smoothed[c], sigma_coefficients[c]
        out[c, FAST] = 0.0
        sigma = healthy_sigma(slow_row, slow_row, sigma_terms[SMOOTHED_SIGMA])
        if not sigma > 0.0:
            continue
        inflation = sigma_inflation(slow_row, covariance[c], sigma, motion_limits)
        modelled_channels, total_inflation = modelled_channels + 1, total_inflation + inflation
        timing_sigma = TIMING_SIGMA * slow_row[EFFORT_RATE]
        total_sigma = math.sqrt((sigma * inflation) ** 2 + timing_sigma**2)
        out[c, FAST] = excess_force(slow_row, force_coefficients[c]) / total_sigma
        if not math.isnan(row[FORCE]):
            raw_sigma[c] = healthy_sigma(row, slow_row, sigma_terms[RAW_SIGMA]) * inflation
            raw_z[c] = excess_force(row, force_coefficients[c]) / raw_sigma[c]
            usual = healthy_sigma(row, slow_row, sigma_terms[USUAL_ROUGHNESS])
            roughness = min(row[ROUGHNESS] / (usual * math.sqrt(inflation)), MAX_SIGMAS)
            averages[0, c, JITTER] += gain * (roughness - 1 - averages[0, c, JITTER])
    for c in range(channels):
        if raw_sigma[c]:
            z = 0.0
            for other in range(channels):
                z += whitening[c, other] * raw_z[other]
            z = min(max(z, -MAX_SIGMAS), MAX_SIGMAS)
            _advance_averages(features[c], z, raw_sigma[c], gain, averages[0, c], averages[1, c])
    _write_averages(averages, modelled_channels, out)
    return total_inflation / max(modelled_channels, 1)


@kernel("UniTuple(f8, 2)(f8[:, :], f8[:, :], f8[:, :], f8[:, :])")
def score_statistics(
    statistics: Floats, centre: Floats, thresholds: Floats, out: Floats
) -> tuple[float, float]:
    """Each statistic's distance from its healthy centre, as a share of its threshold.

    All arrays are (channels + 1, STATISTICS). Less magnitude or jitter than usual scores zero.
    Returns the highest score of the FAST statistics, and the highest of the others.
    """
    fast = slow = 0.0
    for c in range(len(statistics)):
        for s in range(STATISTICS):
            distance = (statistics[c, s] - centre[c, s]) / thresholds[c, s]
            out[c, s] = max(distance, 0.0) if s in (MAGNITUDE, JITTER) else abs(distance)
            if s == FAST:
                fast = max(fast, out[c, s])
            else:
                slow = max(slow, out[c, s])
    return fast, slow


@kernel("void(f8[:, :], f8, f8[:, :])")
def accumulate(features: Floats, weight: float, sums: Floats) -> None:
    """Add ``weight`` times each feature that is not NaN to ``sums``."""
    for c in range(len(features)):
        for f in range(FEATURES):
            sums[c, f] += 0.0 if math.isnan(features[c, f]) else weight * features[c, f]


@kernel("f4[:, :, :](f4[:, :, :], f8[:])")
def low_pass_batch(samples: Floats, gains: Floats) -> Floats:
    """``low_pass`` over (time, channels, FEATURES). A sample of NaN restarts the filter."""
    out = np.empty_like(samples)
    filter_state = np.full((2, samples.shape[1], FEATURES), np.nan)
    for t in range(len(samples)):
        if math.isnan(samples[t, 0, CONSTANT]):
            filter_state[:] = np.nan
        else:
            low_pass(samples[t].astype(np.float64), gains, filter_state)
        out[t] = filter_state[1]
    return out


@kernel(f"f4[:, :, :](f4[:, :, :], f4[:, :, :], {_MODEL}, f8)")
def statistics_batch(
    samples: Floats, smoothed: Floats, model: _Model, gain: float
) -> NDArray[np.float32]:
    """Run ``update_statistics`` over a recording. Returns (time, channels + 1, STATISTICS)."""
    shape = (samples.shape[1] + 1, STATISTICS)
    out = np.zeros((len(samples), *shape), np.float32)
    averages, statistics = np.zeros((2, *shape)), np.empty(shape)
    for t in range(len(samples)):
        if math.isnan(samples[t, 0, CONSTANT]):
            averages[:] = 0.0
            continue
        raw, slow = samples[t].astype(np.float64), smoothed[t].astype(np.float64)
        update_statistics(raw, slow, model, gain, averages, statistics)
        out[t] = statistics
    return out
