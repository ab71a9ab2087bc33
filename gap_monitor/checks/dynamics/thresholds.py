"""Thresholds for a false-alert budget, from the peaks of runs that the model has not seen."""

import math
from statistics import NormalDist

import numpy as np

from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.kernels import (
    BANDS,
    JITTER,
    POWER,
    SAMPLE_STATISTICS,
    SUDDEN,
    VARIANCE_SIGMA,
)
from gap_monitor.checks.dynamics.sampling import WINDOW_TIMES
from gap_monitor.twin.feature_kernels import CONSTANT, EFFORT_RATE, SHARED
from gap_monitor.utils.jit import Flags, Floats, Ints

#: Statistics share a threshold with the others of their *test*: the three window lengths of the
#: likelihood ratio, and the variance. Each test gets an equal share of the budget.
SUDDEN_TEST, RECENT_TEST, LONG_TEST, VARIANCE_TEST = range(4)
TESTS = 4

#: s. Values of a statistic that are this far apart count as separate chances of a false alert.
EVENT_TIME = 0.5
#: However short a baseline is, its peak counts as the highest of this many.
MIN_EVENTS = 10
#: A healthy statistic's peak grows as the logarithm of the time to some power: 0.5 for Gaussian
#: tails, and 1 for exponential ones. The height of the peak tells which, within these limits.
TAIL_POWERS = (0.75, 1.5)
_LOG_OF_USUAL_CHANCES = 6.0  # In a few minutes of data.
#: Some bursts are too rare for a baseline to have seen one: feet scuff, wheels slip, and a state
#: estimator corrects its position in steps. These are the factors that allow for them, on the peaks
#: of SUDDEN, and on those of a window, in which a burst is diluted.
BURST_FACTOR = 2.0
DILUTED_BURST_FACTOR = 1.5
#: A single run of this many s cannot tell which channels have bursts, so each gets the peak of the
#: worst. That share falls in proportion as the run gets longer.
SHORT_RUN = 15.0
#: A baseline of this many s has seen enough gaits for the floor of the thresholds to need no such
#: factor. Nor does the long window's slow band, in which bursts average out.
ALL_GAITS = 120.0
#: A sensor's roughness scatters little within a run, so the floor of its threshold is for how runs
#: differ. A baseline of that length has seen that, and needs only this share of the floor.
MIN_JITTER_FLOOR = 0.6
#: A peak so high that its statistic never counts.
UNTESTED = 1e9


def tests_of(statistics: int) -> Ints:
    """The test that each of a channel's statistics belongs to."""
    tests = np.empty(statistics, np.int64)
    tests[SUDDEN], tests[[POWER, JITTER]] = SUDDEN_TEST, VARIANCE_TEST
    tests[SAMPLE_STATISTICS:] = np.repeat(
        [RECENT_TEST, LONG_TEST], (statistics - SAMPLE_STATISTICS) // 2
    )
    return tests


def in_sigmas(statistics: Floats) -> Floats:
    """The magnitudes of ``statistics`` (..., statistics). Less variance than usual is no fault."""
    magnitudes: Floats = np.abs(statistics)
    variances = statistics[..., POWER : JITTER + 1]
    magnitudes[..., POWER : JITTER + 1] = np.maximum(variances, 0.0) / VARIANCE_SIGMA
    return magnitudes


def shared_peaks(peaks: Floats, is_modelled: Flags, single_run_seconds: float = math.inf) -> Floats:
    """Let the held-out ``peaks`` (C + 1, statistics) of like statistics stand in for each other.

    One statistic's peak is too much a matter of luck. So each channel gets the highest of a test
    and band, and no less than the median channel has.
    """
    shared, tests = peaks.copy(), tests_of(peaks.shape[1])
    tests[SAMPLE_STATISTICS:].reshape(-1, BANDS, _regressor_count(peaks))[:, 1] += TESTS
    for test in np.unique(tests):
        by_channel = peaks[:-1, tests == test].max(axis=1)
        worst = by_channel.max() * min(1.0, SHORT_RUN / single_run_seconds)
        least = max(float(np.median(by_channel[is_modelled])), worst)
        shared[:-1, tests == test] = np.maximum(by_channel, least)[:, None]
        shared[-1, tests == test] = np.maximum(peaks[-1, tests == test], worst)
    return shared


def thresholds_for(
    budget: float, peaks: Floats, seconds: float, traits: ChannelTraits, is_modelled: Flags
) -> Floats:
    """The thresholds (C + 1, statistics) in sigmas, for ``budget`` false alerts an hour.

    It is the peak that was seen in ``seconds`` s, extrapolated to the time between two false
    alerts. It is no lower than Gaussian statistics would need.
    """
    between_alerts = 3600 * TESTS / budget
    is_long = tests_of(peaks.shape[1]) == LONG_TEST
    event_times = np.where(is_long, WINDOW_TIMES[-1] / 2, EVENT_TIME)
    chances, chances_seen = (
        between_alerts / event_times,
        np.maximum(seconds / event_times, MIN_EVENTS),
    )
    powers = np.clip(np.log(np.maximum(peaks, 1.0)) / math.log(_LOG_OF_USUAL_CHANCES), *TAIL_POWERS)
    growth = np.maximum(1.0, np.log(chances) / np.log(chances_seen)) ** powers
    regressors = _regressor_count(peaks)
    level = _gaussian_level(between_alerts / EVENT_TIME * is_modelled.sum() * regressors)
    least: Floats = np.full(peaks.shape[1], level)
    least[JITTER] *= np.clip(ALL_GAITS * MIN_JITTER_FLOOR / seconds, MIN_JITTER_FLOOR, 1.0)
    factors = _burst_factors(peaks.shape, seconds, traits, is_modelled)
    least = least * np.clip(ALL_GAITS / seconds, 1.0, factors)
    thresholds: Floats = np.maximum(factors * growth * peaks, least)

    # A state estimator's pose gets rougher whenever it has more to correct.
    thresholds[:-1, JITTER][traits.is_pose] = np.inf
    # With no velocity to go by, a joint's twitch cannot be told from its encoder's noise.
    thresholds[traits.lone_positions(is_modelled), JITTER] = np.inf
    # Only a delay, a payload and a rotor act on all channels at once.
    pooled = thresholds[-1, SAMPLE_STATISTICS:].reshape(-1, regressors)
    pooled[:, : EFFORT_RATE - CONSTANT] = np.inf
    if traits.has_rotors:
        # Flights differ more from each other than within themselves, which the model has allowed
        # for. So a rotor has one chance in each long window, and its peak needs no extrapolation.
        rotors = regressors - (SHARED - CONSTANT)
        level = _gaussian_level(between_alerts / WINDOW_TIMES[-1] * rotors)
        long_and_slow = np.s_[-1, -regressors - rotors : -regressors]
        thresholds[long_and_slow] = np.maximum(peaks[long_and_slow], level)
    return thresholds


def _burst_factors(
    shape: tuple[int, ...], seconds: float, traits: ChannelTraits, is_modelled: Flags
) -> Floats:
    """How far beyond the peaks of ``seconds`` s of data each statistic's rare bursts may go."""
    factors, is_disagreement = np.ones(shape), traits.disagreements(is_modelled)
    of_channels, regressors = factors[:-1], _regressor_count(factors)
    if traits.has_legs:
        # A new gait or stance loads single joints in ways that no baseline has seen.
        of_channels[:] = factors[-1, POWER] = DILUTED_BURST_FACTOR
        of_channels[:, SUDDEN], of_channels[:, JITTER] = BURST_FACTOR, 1.0
        long_and_slow = slice(-BANDS * regressors, -regressors)
        of_channels[:, long_and_slow] = np.clip(ALL_GAITS / seconds, 1, DILUTED_BURST_FACTOR)
    of_channels[is_disagreement | traits.has_legs | traits.has_wheels, SUDDEN] *= BURST_FACTOR
    of_channels[is_disagreement, POWER:] = DILUTED_BURST_FACTOR
    # With no velocity, the twin starts from a guess of it, and each jerk is a burst of fast errors.
    fast_band = factors[:, SAMPLE_STATISTICS:].reshape(len(factors), -1, BANDS, regressors)[:, :, 1]
    alone = traits.lone_positions(is_modelled)
    factors[alone, POWER] = fast_band[alone] = DILUTED_BURST_FACTOR
    return factors


def _regressor_count(peaks: Floats) -> int:
    return int(peaks.shape[1] - SAMPLE_STATISTICS) // (BANDS * len(WINDOW_TIMES))


def _gaussian_level(chances: float) -> float:
    """The magnitude that a standard normal variable exceeds once in so many ``chances``."""
    return -NormalDist().inv_cdf(0.5 / max(chances, 2.0))
