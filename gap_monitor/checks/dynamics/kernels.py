"""The change detector's compiled loops. ``docs/method.md`` has the equations.

Features have the columns of ``twin.feature_kernels``. The *excess* is the residual force less the
baseline's regression for it. A model's errors are mostly slow and a sensor's noise is mostly fast,
so each channel is split into two *bands*: what a low-pass filter lets through, and the rest. A
*row* describes one band on one sample, in sigmas: it has the regressors, and then the excess. C
channels have 2 C rows, of which the slow ones come first.
"""

import math

import numpy as np

from gap_monitor.twin.feature_kernels import CONSTANT, FORCE, ROUGHNESS, STEADY, TOTAL_SPEED
from gap_monitor.utils.jit import Flags, Floats, inner_kernel, kernel

BANDS = 2
EXCESS = -1  # Its index in a row.

#: The rows of a channel's noise model. Each has a coefficient for each squared noise term. They
#: give the variance of the excess, that of the low-passed excess, and the usual roughness squared.
RAW_NOISE, LOW_NOISE, USUAL_ROUGHNESS = range(3)
NOISE_ROWS = 3
NOISE_TERM_COUNT = CONSTANT - STEADY

#: The parts of the filter's state: its two stages, and in the column FORCE the last excess.
_FIRST_STAGE, OUTPUT, _LAST = range(3)
FILTER_PARTS = 3

#: The statistics of a channel that every sample updates. SUDDEN is the low-passed excess, in sigmas
#: from what this run has shown so far. POWER is the fast excess's mean magnitude, and JITTER the
#: sensor's roughness, each as the share by which it exceeds its healthy value.
SUDDEN, POWER, JITTER = range(3)
SAMPLE_STATISTICS = 3
#: The sigma of POWER and JITTER. At the lowest threshold, either must have doubled.
VARIANCE_SIGMA = 0.2

#: An excess of more sigmas than this is an outlier, and weighs as if this large (Huber 1964).
OUTLIER = 3.0
#: Of a spike that lasts one sample, this share counts. A mistimed footfall then passes, and a leap
#: of the pose does not.
SPIKE_SHARE = 0.1
#: The mean of n channels scatters the root of n times less than one, if they are independent. This
#: share of that is counted on, as some correlation is always left.
POOLED_SHARE = 0.6
_MEAN_MAGNITUDE = math.sqrt(2 / math.pi)  # Of a standard normal variable.


@inner_kernel
def _sigma(features: Floats, coefficients: Floats) -> float:
    variance = 0.0
    for term in range(NOISE_TERM_COUNT):
        variance += coefficients[term] * features[STEADY + term] ** 2
    return math.sqrt(variance)


@inner_kernel
def _excess(features: Floats, coefficients: Floats) -> float:
    excess = features[FORCE]
    for k, coefficient in enumerate(coefficients):
        excess -= coefficient * features[CONSTANT + k]
    return float(excess)


@inner_kernel
def _innovation(row: Floats, shifts: Floats) -> float:
    """A row's excess, less the part that ``shifts`` (regressors,) of the coefficients explain."""
    innovation = row[EXCESS]
    for k, shift in enumerate(shifts):
        innovation -= shift * row[k]
    return float(innovation)


@kernel("f8[:, :, ::1](f8[:, :, :], f8[:, :], f8[:, :, :], f8, f8[:, :, ::1])")
def low_pass_scaled(
    features: Floats, coefficients: Floats, noise: Floats, gain: float, state: Floats
) -> Floats:
    """Divide each sample by its sigma, and pass it through two first-order filters in series.

    Dividing first keeps a footfall from smearing over the quiet samples around it. For the same
    reason, a sample that is an outlier beside the one before is scaled down further. All features
    are scaled and filtered alike, so a linear relation between them still holds.

    Args:
        features: (time, channels, features). A sample that is all NaN restarts the filter.
        coefficients: (2 channels, regressors).
        noise: (channels, NOISE_ROWS, NOISE_TERM_COUNT). Zero for a channel with no model.
        gain: Of each stage.
        state: (FILTER_PARTS, channels, features), which is updated in place.

    Returns:
        The shape of ``features``. NaN where a channel has no force or no model.
    """
    out = np.full(features.shape, np.nan)
    for t, sample in enumerate(features):
        if math.isnan(sample[0, STEADY]):
            state[:] = 0.0
        for c, raw in enumerate(sample):
            sigma = _sigma(raw, noise[c, RAW_NOISE])
            if math.isnan(raw[FORCE]) or not sigma > 0.0:
                continue
            excess = _excess(raw, coefficients[c]) / sigma
            continued = max(0.0, math.copysign(1.0, excess) * state[_LAST, c, FORCE])
            counted = OUTLIER + continued + SPIKE_SHARE * abs(excess)
            scale = 1 / sigma / max(1.0, abs(excess) / counted)
            state[_LAST, c, FORCE] = excess
            first, second = state[_FIRST_STAGE, c], state[OUTPUT, c]
            for f, value in enumerate(raw):
                first[f] += gain * (scale * value - first[f])
                second[f] += gain * (first[f] - second[f])
                out[t, c, f] = second[f]
    return out


@kernel("f8[:, :, ::1](f8[:, :, :], f8[:, :, :], f8[:, :], f8[:, :, :], f8)")
def standardize(
    features: Floats, low: Floats, coefficients: Floats, noise: Floats, top_speed: float
) -> Floats:
    """The rows (time, 2 channels, regressors + 1). They are zero where ``low`` is NaN.

    ``low`` is the ``low_pass_scaled`` of ``features``, and the other arguments are a baseline's.
    Above ``top_speed``, which the baseline has not seen, sigmas grow in proportion to the speed.
    """
    channels, count = features.shape[1], coefficients.shape[1]
    out = np.zeros((len(features), BANDS * channels, count + 1))
    for t, sample in enumerate(features):
        for c, raw in enumerate(sample):
            slow, slow_row, fast_row = low[t, c], out[t, c], out[t, channels + c]
            if math.isnan(slow[FORCE]):
                continue
            inflation = max(1.0, slow[TOTAL_SPEED] / slow[STEADY] / top_speed)
            low_sigma = inflation * _sigma(slow, noise[c, LOW_NOISE])
            raw_sigma = inflation * _sigma(raw, noise[c, RAW_NOISE])
            for k in range(count + 1):
                f = CONSTANT + k if k < count else FORCE
                slow_row[k] = slow[f] / low_sigma
                fast_row[k] = (raw[f] - slow[f] / slow[STEADY]) / raw_sigma
            slow_row[EXCESS] = _innovation(slow_row, coefficients[c])
            fast_row[EXCESS] = _innovation(fast_row, coefficients[channels + c])
    return out


@kernel("void(f8[:, ::1], f8[:], f8[:, :], f8[:], f8[:, :, :, ::1])")
def add_to_windows(
    rows: Floats, weights: Floats, shifts: Floats, memories: Floats, sums: Floats
) -> None:
    """Add one sample's ``rows`` to the normal equations of each window.

    Args:
        rows: (rows, regressors + 1).
        weights: (rows,) the share of an independent sample that one row is worth.
        shifts: (rows, regressors) the recent estimate, from which outliers are measured.
        memories: (windows,) the share of its sums that each window keeps.
        sums: (windows, rows, regressors, regressors + 1), updated in place.
    """
    count = shifts.shape[1]
    for c, row in enumerate(rows):
        weight = weights[c] / max(1.0, abs(_innovation(row, shifts[c])) / OUTLIER)
        for window, memory in enumerate(memories):
            for i in range(count):
                # Most rows and regressors are always zero, and reading their sums would be slow.
                if row[i] or sums[window, c, i, i]:
                    for j in range(count + 1):
                        kept = memory * sums[window, c, i, j]
                        sums[window, c, i, j] = kept + weight * row[i] * row[j]


@inner_kernel
def _prediction_sigma(rows: Floats, covariance: Floats, r: int) -> float:
    variance = 0.0
    for i in range(covariance.shape[1]):
        if rows[r, i]:
            along = 0.0
            for j in range(covariance.shape[1]):
                along += covariance[r, i, j] * rows[r, j]
            variance += rows[r, i] * along
    return math.sqrt(1 + max(variance, 0.0))


@kernel("f8[::1](f8[:, :], f8[:, :, :])")
def prediction_sigmas(rows: Floats, covariance: Floats) -> Floats:
    """(rows,): the sigma of each row's excess, if the coefficients have this ``covariance``."""
    sigmas = np.empty(len(rows))
    for r in range(len(rows)):
        sigmas[r] = _prediction_sigma(rows, covariance, r)
    return sigmas


@kernel("f8(f8[:, :], f8[:, :], f8[:, :, :], f8[:, :], f8, f8[:])")
def inflations(
    features: Floats,
    rows: Floats,
    covariance: Floats,
    spread: Floats,
    top_speed: float,
    out: Floats,
) -> float:
    """The factor by which each channel's sigma grows in motion unlike the baseline's; else about 1.

    One part comes from the doubt in the baseline's coefficients, and one from exceeding its speed.
    ``rows`` are a sample's slow ones, and the next three are fields of a ``ResidualModel``. The
    factors go to ``out`` (channels,). Returns their mean over the judged channels, or NaN.
    """
    overspeed = max(1.0, features[0, TOTAL_SPEED] / top_speed)
    total = count = 0.0
    for c in range(len(rows)):
        usual_variance = 1.0
        for i in range(spread.shape[1]):
            usual_variance += spread[c, i] * rows[c, i] ** 2
        out[c] = overspeed * _prediction_sigma(rows, covariance, c) / math.sqrt(usual_variance)
        if rows[c, 0] > 0:
            total, count = total + out[c], count + 1
    return total / count


@kernel("void(f8[:, :], f8[:, :], f8[:, :, :], f8[:, :], f8[:, :, :], f8, f8[:, :])")
def update_statistics(
    features: Floats,
    rows: Floats,
    noise: Floats,
    shifts: Floats,
    covariance: Floats,
    memory: float,
    out: Floats,
) -> None:
    """Advance the SAMPLE_STATISTICS in ``out`` (channels, at least that many) by one sample.

    ``shifts`` (rows, regressors) and ``covariance`` are the estimate of how this run differs
    from the baseline. ``memory`` is the share of a moving average that is kept.
    """
    for c, raw in enumerate(features):
        if not rows[c, 0]:
            continue
        fast = len(features) + c
        out[c, SUDDEN] = _innovation(rows[c], shifts[c]) / _prediction_sigma(rows, covariance, c)
        fast_sigma = _prediction_sigma(rows, covariance, fast)
        power = min(abs(rows[fast, EXCESS]) / fast_sigma, OUTLIER) / _MEAN_MAGNITUDE - 1
        jitter = min(raw[ROUGHNESS] / _sigma(raw, noise[c, USUAL_ROUGHNESS]), OUTLIER) - 1
        out[c, POWER] += (1 - memory) * (power - out[c, POWER])
        out[c, JITTER] += (1 - memory) * (jitter - out[c, JITTER])


@kernel("void(f8[:, :], f8[:, :], f8, f8[:, :])")
def update_pooled_power(rows: Floats, whitening: Floats, memory: float, out: Floats) -> None:
    """Advance POWER in the last row of ``out`` (channels + 1, statistics), from each one's SUDDEN.

    It is the mean magnitude of all channels, once they are decorrelated: a legged robot's fault
    shows a little everywhere. The mean of n magnitudes scatters less than one does, so it is scaled
    up. ``rows`` are the slow ones.
    """
    total, count = 0.0, 0
    for c, row in enumerate(rows):
        if row[0]:
            whitened = 0.0
            for other in range(len(rows)):
                whitened += whitening[c, other] * out[other, SUDDEN]
            total, count = total + min(abs(whitened), OUTLIER), count + 1
    if count:
        power = (total / count / _MEAN_MAGNITUDE - 1) * math.sqrt(count) * POOLED_SHARE
        out[-1, POWER] += (1 - memory) * (power - out[-1, POWER])


@kernel("void(f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def write_scores(statistics: Floats, thresholds: Floats, out: Floats) -> None:
    """Each statistic's ``thresholds.in_sigmas``, as a share of its threshold."""
    for c in range(len(statistics)):
        for k in range(statistics.shape[1]):
            out[c, k] = abs(statistics[c, k]) / thresholds[c, k]
        for k in (POWER, JITTER):
            out[c, k] = max(statistics[c, k], 0.0) / VARIANCE_SIGMA / thresholds[c, k]


@kernel("Tuple((f8, f8, f8, i8))(f8[:, ::1], b1[::1])")
def highest_scores(scores: Floats, is_long: Flags) -> tuple[float, float, float, int]:
    """The highest sudden, recent and long score, and the flat index of the highest of all.

    ``scores`` is (channels + 1, statistics), and ``is_long`` (statistics,) marks the long window's.
    """
    sudden = recent = long = highest = 0.0
    worst = 0
    for c in range(len(scores)):
        for k in range(len(is_long)):
            score = scores[c, k]
            if k == SUDDEN:
                sudden = max(sudden, score)
            elif is_long[k]:
                long = max(long, score)
            else:
                recent = max(recent, score)
            if score > highest:
                highest, worst = score, c * len(is_long) + k
    return sudden, recent, long, worst
