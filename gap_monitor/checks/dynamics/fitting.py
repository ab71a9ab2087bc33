"""Fitting a baseline: the regressions, and thresholds from cross-validated statistics."""

import numpy as np
from numpy.typing import NDArray

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.baseline import FAMILIES, FAMILY_OF_STATISTIC, Baseline
from gap_monitor.checks.dynamics.kernels import FAST, JITTER, MAGNITUDE, STATISTICS
from gap_monitor.checks.dynamics.regression import CORRELATION_TIME, regress
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.twin.residuals import CONSTANT
from gap_monitor.utils.jit import Flags, Floats, Ints

#: For cross-validation, the samples are cut into blocks of ``FOLD_TURN`` seconds, which are dealt
#: to the folds in turn. A block is longer than the filters' memory.
FOLDS = 8
FOLD_TURN = 1.0
#: A statistic's scale is the ``SCALE_QUANTILE`` of its distance from the centre, divided by the
#: same quantile for a standard normal variable. So a channel with rare bursts gets a wide scale,
#: and does not raise the other channels' thresholds.
SCALE_QUANTILE = 0.995
NORMAL_QUANTILE = 2.8
#: The lower bound of each statistic's scale: about what independent Gaussian samples would give.
MIN_SCALES = np.select(
    [FAMILY_OF_STATISTIC == FAST, FAMILY_OF_STATISTIC == MAGNITUDE, FAMILY_OF_STATISTIC == JITTER],
    [1, 0.15, 0.075],
    default=0.2,
)
#: Of n peaks, the tail is fitted to the highest half, or this many times sqrt(n) if that is fewer.
TAIL_SIZE_FACTOR = 4
#: The Weibull tail's power is searched on a grid that ends at 2 (Gaussian). The grid starts at 1
#: (exponential), or at ``HEAVIEST_POWER`` if the tail has ``PEAKS_FOR_HEAVY_TAIL`` peaks or more,
#: which is enough to show a heavier tail.
HEAVIEST_POWER = 0.3
PEAKS_FOR_HEAVY_TAIL = 80
POWER_GRID_POINTS = 18

#: The statistics whose healthy value is not zero, because the regression does not remove it.
_HAS_CENTRE = np.isin(np.arange(STATISTICS), (MAGNITUDE, JITTER, STATISTICS - 1))
_IS_ONE_SIDED = np.isin(FAMILY_OF_STATISTIC, (MAGNITUDE, JITTER))


def fit_baseline(samples: Floats, sampling: Sampling, dofs: Ints) -> Baseline:
    """Fit a baseline to healthy ``samples`` (time, channels, FEATURES).

    An all-NaN sample marks each interruption. ``dofs`` (channels,) has the index of each channel's
    degree of freedom.
    """
    smoothed = kernels.low_pass_batch(samples, sampling.low_pass_gains)
    index, is_break = np.arange(len(samples)), np.isnan(samples[:, 0, CONSTANT])
    last_break = np.maximum.accumulate(np.where(is_break, index, -1))
    settled = index - last_break > sampling.settling_samples

    statistics = _held_out_statistics(samples, smoothed, settled, sampling, dofs)
    centre = np.where(_HAS_CENTRE, np.median(statistics, axis=0), 0).astype(float)
    statistics -= centre
    distances = np.where(_IS_ONE_SIDED, np.maximum(statistics, 0), np.abs(statistics))
    scale = np.quantile(distances, SCALE_QUANTILE, axis=0) / NORMAL_QUANTILE
    scale = np.maximum(scale, MIN_SCALES).astype(float)

    worst_channel = (distances / scale).max(axis=1)
    block = max(1, round(CORRELATION_TIME / sampling.period))
    peaks = np.maximum.reduceat(worst_channel, np.arange(0, len(worst_channel), block))
    tails = [
        _fit_tail(peaks[:, family == FAMILY_OF_STATISTIC].max(axis=1)) for family in range(FAMILIES)
    ]
    return Baseline(
        **regress(samples, smoothed, settled, sampling.period, dofs)._asdict(),
        centre=centre,
        scale=scale,
        tails=np.array(tails),
        seconds=float(settled.sum() * sampling.period),
    )


def _held_out_statistics(
    samples: Floats, smoothed: Floats, settled: Flags, sampling: Sampling, dofs: Ints
) -> NDArray[np.float32]:
    """The detector's statistics on each settled sample, under a regression that did not see it."""
    folds = (np.arange(len(samples)) * sampling.period // FOLD_TURN).astype(int) % FOLDS
    statistics = np.zeros((len(samples), samples.shape[1] + 1, STATISTICS), np.float32)
    for fold in range(FOLDS):
        held_out = folds == fold
        model = regress(
            samples, smoothed, settled & ~held_out, sampling.period, dofs
        ).residual_model
        everywhere = kernels.statistics_batch(samples, smoothed, model, sampling.averaging_gain)
        statistics[held_out] = everywhere[held_out]
    return statistics[settled]


def _fit_tail(peaks: Floats) -> tuple[float, float, float, int]:
    """The start, power, scale and count of a Weibull tail over the highest peaks.

    Above the start, ``peak**power - start**power`` is taken to be exponential with that scale.
    The power is the one of highest profile likelihood.
    """
    count = max(1, min(len(peaks) // 2, round(TAIL_SIZE_FACTOR * np.sqrt(len(peaks)))))
    highest = np.maximum(np.sort(peaks)[-count - 1 :], 1e-6).astype(float)
    start, above = highest[0], highest[-count:]
    lowest_power = HEAVIEST_POWER if count >= PEAKS_FOR_HEAVY_TAIL else 1.0
    powers = np.linspace(lowest_power, 2, POWER_GRID_POINTS)
    scales = (above[:, None] ** powers - start**powers).mean(axis=0) + 1e-9
    log_likelihoods = np.log(powers / scales) + (powers - 1) * np.log(above).mean()
    best = log_likelihoods.argmax()
    return float(start), float(powers[best]), float(scales[best]), count
