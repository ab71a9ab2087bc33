"""The recursive estimator of how a run differs from the baseline, and its statistics."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.dynamics import kernels
from gap_monitor.checks.dynamics.kernels import SAMPLE_STATISTICS
from gap_monitor.checks.dynamics.residual_model import ResidualModel, posterior
from gap_monitor.checks.dynamics.sampling import WINDOW_TIMES, Sampling
from gap_monitor.twin.feature_kernels import CONSTANT, STEADY
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

RECENT, LONG = range(len(WINDOW_TIMES))
#: Within a run, a coefficient wanders by this share of its variance between runs.
WANDER_SHARE = 0.1


def statistic_count(regressors: int) -> int:
    """A channel has the SAMPLE_STATISTICS, and then one for each window, band and regressor."""
    return SAMPLE_STATISTICS + kernels.BANDS * len(WINDOW_TIMES) * regressors


@dataclass
class EstimatorState(ComponentState):
    """Shapes are for C channels, R = 2 C rows and K regressors."""

    filter_state: Floats  # (FILTER_PARTS, C, features)
    sums: Floats  # (windows, R, K, K + 1): each window's normal equations.
    recent_shifts: Floats  # (R, K): the estimate of the RECENT window.
    #: (R, K) and (R, K, K): the estimate of the LONG window, from which SUDDEN is measured.
    reference_shifts: Floats
    reference_covariance: Floats
    statistics: Floats  # (C + 1, statistics): the last row is of all channels together.
    samples: int = 0  # Since the last restart.


class Estimator:
    """Recursive least squares of each channel's shifts, over two windows that forget.

    Its statistics are the signed roots of generalized likelihood ratios (Willsky and Jones 1976),
    each for a step in one coefficient. The shifts that healthy runs have are integrated out, so
    each is about standard normal on a healthy robot, however long its window.
    """

    def __init__(self, sampling: Sampling, channels: int, features: int) -> None:
        self._sampling, count = sampling, features - CONSTANT
        rows = kernels.BANDS * channels
        self.state = EstimatorState(
            filter_state=np.zeros((kernels.FILTER_PARTS, channels, features)),
            sums=np.zeros((len(WINDOW_TIMES), rows, count, count + 1)),
            recent_shifts=np.zeros((rows, count)),
            reference_shifts=np.zeros((rows, count)),
            reference_covariance=np.zeros((rows, count, count)),
            statistics=np.zeros((channels + 1, statistic_count(count))),
        )
        #: The last sample's rows; see ``kernels``.
        self.rows = np.zeros((rows, count + 1))

    @property
    def is_settled(self) -> bool:
        return self.state.samples > self._sampling.settling_samples

    @property
    def slow_rows(self) -> Floats:
        return self.rows[: len(self.rows) // kernels.BANDS]

    def motion(self) -> Floats:
        """(channels, features): the low-passed features. NaN for a channel that has had none."""
        filtered = self.state.filter_state[kernels.OUTPUT]
        motion: Floats = filtered / np.where(
            filtered[:, [STEADY]] > 0, filtered[:, [STEADY]], np.nan
        )
        return motion

    def sigmas_from_baseline(self, model: ResidualModel) -> Floats:
        """(channels,): the magnitude that SUDDEN would have at the start of a run."""
        sigmas = kernels.prediction_sigmas(self.slow_rows, model.covariance)
        return np.asarray(np.abs(self.slow_rows[:, kernels.EXCESS]) / sigmas)

    def restart(self) -> None:
        """The next sample does not follow on the last. What the run has shown so far is kept."""
        state = self.state
        state.filter_state[:] = state.statistics[:] = state.sums[RECENT] = 0.0
        state.samples = 0

    def forget(self, model: ResidualModel) -> None:
        """Drop all evidence, as at the start of a run."""
        state = self.state
        state.sums[:], state.statistics[:] = 0.0, 0.0
        state.recent_shifts[:], state.reference_shifts[:] = 0.0, 0.0
        state.reference_covariance[:] = model.covariance

    def forget_before_change(self) -> None:
        """Keep only the recent evidence, so that the estimate is of the time since a change."""
        self.state.sums[LONG] = self.state.sums[RECENT]

    def step(self, features: Floats, model: ResidualModel, *, adapts: bool = True) -> None:
        """Take in a sample (channels, features). The reference follows the run if it ``adapts``."""
        state, sampling = self.state, self._sampling
        (self.rows,) = model.rows(features[None], sampling.low_pass_gain, state.filter_state)
        state.samples += 1
        if not self.is_settled:
            return
        kernels.update_statistics(
            features,
            self.rows,
            model.noise,
            state.reference_shifts,
            state.reference_covariance,
            sampling.memories[RECENT],
            state.statistics,
        )
        kernels.update_pooled_power(
            self.slow_rows, model.whitenings[0], sampling.memories[RECENT], state.statistics
        )
        if state.samples % sampling.review_samples == 0:
            self._review(model, adapts=adapts)
        kernels.add_to_windows(
            self.rows, model.sample_weights, state.recent_shifts, sampling.memories, state.sums
        )

    def _review(self, model: ResidualModel, *, adapts: bool) -> None:
        if not model.is_modelled.any():
            return
        state = self.state
        channels, is_modelled = np.flatnonzero(model.is_modelled), model.is_modelled
        modelled = np.flatnonzero(np.tile(is_modelled, kernels.BANDS))
        estimate = posterior(state.sums[:, modelled], model.covariance[modelled])
        state.recent_shifts[modelled] = estimate.shifts[RECENT]
        if adapts:
            wander = WANDER_SHARE * model.spread[modelled, :, None] * np.eye(model.spread.shape[1])
            state.reference_shifts[modelled] = estimate.shifts[LONG]
            state.reference_covariance[modelled] = estimate.covariance[LONG] + wander

        def by_channel(values: Floats) -> Floats:
            """From (windows, rows, regressors) to a channel's statistics side by side."""
            return np.hstack(list(values.reshape(-1, len(channels), values.shape[-1])))

        gradients = by_channel(estimate.gradient)
        variances = np.maximum(by_channel(estimate.information.diagonal(axis1=2, axis2=3)), 0.0)
        # Where the data could not even show a gross fault, a large gradient is no evidence of one.
        least = np.tile(by_channel(1 / model.fault_variances[modelled]), len(WINDOW_TIMES))
        windowed = state.statistics[:, SAMPLE_STATISTICS:]
        windowed[channels] = gradients / np.sqrt(variances + least)
        windowed[-1] = gradients.sum(axis=0) / np.sqrt(variances.sum(axis=0) + least.min(axis=0))
