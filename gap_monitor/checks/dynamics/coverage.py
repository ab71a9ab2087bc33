"""Where the change detector cannot judge in full, and how large a fault would still show there."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.base import BlindSpot
from gap_monitor.checks.dynamics.baseline import Baseline
from gap_monitor.checks.dynamics.kernels import SMOOTHED_SIGMA, healthy_sigma, sigma_inflation
from gap_monitor.checks.dynamics.sampling import is_moving
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.parts.base import Signal
from gap_monitor.twin.predictor import Prediction
from gap_monitor.twin.residuals import CONSTANT, FORCE, HOLD_RESIDUAL, RESIDUAL, TOTAL_SPEED
from gap_monitor.utils.jit import Floats, Ints, kernel
from gap_monitor.utils.state import ComponentState

#: While sigmas are inflated by more than this, the motion is outside what the baseline covers.
MAX_COVERED_INFLATION = 1.5
#: ns between reviews of the blind spots.
REVIEW_PERIOD = SECOND // 10
#: A channel has gone missing once it has had no residual for this many ns, or for
#: ``MISSING_HORIZONS`` horizons if that is longer.
MISSING_AFTER = SECOND
MISSING_HORIZONS = 5
#: The twin's skill is averaged over about this many reviews in motion, which is 10 s. It is judged
#: from ``MIN_SKILL_REVIEWS`` on.
SKILL_REVIEWS = 100
MIN_SKILL_REVIEWS = 10
#: The most channels that a blind spot names.
MAX_NAMED = 3

_SIGMA, _INFLATION = range(2)


@kernel("f8[:, :](f8[:, :], f8[:, :, :], f8[:, :, :], f8[:])")
def present_sigmas(
    smoothed: Floats, sigma_coefficients: Floats, covariance: Floats, motion_limits: Floats
) -> Floats:
    """(2, channels): the low-passed force's healthy sigma in this motion, and its inflation.

    Both are NaN for a channel with no reading, or of which the baseline has no model.
    """
    out = np.full((2, len(smoothed)), np.nan)
    for c, row in enumerate(smoothed):
        sigma = healthy_sigma(row, row, sigma_coefficients[c, SMOOTHED_SIGMA])
        if sigma > 0.0:
            out[_SIGMA, c] = sigma
            out[_INFLATION, c] = sigma_inflation(row, covariance[c], sigma, motion_limits)
    return out


@dataclass
class DetectorCoverageState(ComponentState):
    seen_at: Ints  # (channels,) ns: when each last had a residual. -1 if it never had.
    #: (4, channels): recent sums of squares in motion. The first two are of the errors of the twin
    #: and of "nothing changes", and the others of the residual force and of its excess.
    squared_errors: Floats
    reviews_in_motion: int = 0
    reviewed_at: int = 0  # ns


class DetectorCoverage:
    """Finds the blind spots of a detector that has a baseline. ``horizon`` is the twin's, in s."""

    def __init__(self, signals: Sequence[Signal], horizon: float) -> None:
        self._signals = signals
        self._missing_after = max(MISSING_AFTER, nanoseconds(MISSING_HORIZONS * horizon))
        self.state = DetectorCoverageState(np.full(len(signals), -1), np.zeros((4, len(signals))))
        self._blind_spots: tuple[BlindSpot, ...] | None = None

    def note(self, time: int, features: Floats) -> None:
        """Take in one of the detector's samples, (channels, FEATURES)."""
        self.state.seen_at[~np.isnan(features[:, FORCE])] = time

    def review(
        self,
        time: int,
        prediction: Prediction,
        baseline: Baseline,
        smoothed: Floats,
        fast_thresholds: Floats,
        inflation: float,
    ) -> tuple[BlindSpot, ...]:
        """The present blind spots.

        Args:
            time: In ns.
            prediction: This tick's.
            baseline: The detector's.
            smoothed: (channels, FEATURES) the low-passed features.
            fast_thresholds: (channels,) the thresholds of the FAST statistic, in sigmas.
            inflation: The moving average of the sigmas' inflation.
        """
        state = self.state
        if time - state.reviewed_at >= REVIEW_PERIOD:
            state.reviewed_at, self._blind_spots = time, None
            if is_moving(prediction.features):
                self._add_errors(prediction, baseline)
        if self._blind_spots is None:
            self._blind_spots = tuple(self._unjudged_channels(time, baseline))
            if why := self._why_less_sensitive(inflation):
                smallest = self._smallest_fault(baseline, smoothed, fast_thresholds)
                self._blind_spots += (BlindSpot("the dynamics", why, smallest),)
        return self._blind_spots

    def _add_errors(self, prediction: Prediction, baseline: Baseline) -> None:
        state, (comparison, features) = self.state, prediction[:2]
        forces = features[:, FORCE]
        healthy = (features[:, CONSTANT:TOTAL_SPEED] * baseline.force_coefficients).sum(axis=1)
        errors = np.array([*comparison[[RESIDUAL, HOLD_RESIDUAL]], forces, forces - healthy]) ** 2
        compared = ~np.isnan(errors).any(axis=0)
        state.squared_errors *= 1 - 1 / SKILL_REVIEWS
        state.squared_errors[:, compared] += errors[:, compared]
        state.reviews_in_motion += 1

    def _unjudged_channels(self, time: int, baseline: Baseline) -> Iterable[BlindSpot]:
        seen_at = self.state.seen_at
        arrives = (seen_at >= 0) & (time - seen_at <= self._missing_after)
        is_modelled = baseline.sigma_coefficients[:, SMOOTHED_SIGMA].any(axis=1)
        for channels, why in (
            (arrives & ~is_modelled, "the baseline has never seen it"),
            (is_modelled & ~arrives, "it is in the baseline, but no reading comes"),
        ):
            if channels.any():
                yield BlindSpot(self._names_of(np.flatnonzero(channels)), why)

    def _names_of(self, channels: Ints) -> str:
        names = ", ".join(self._signals[c].name for c in channels[:MAX_NAMED])
        unnamed = len(channels) - MAX_NAMED
        return f"{names} and {unnamed} more" if unnamed > 0 else names

    def _why_less_sensitive(self, inflation: float) -> str:
        if inflation >= MAX_COVERED_INFLATION:
            return "the robot moves unlike it did in its baseline"
        # A published model often loses to "nothing changes", and still shows faults. What counts
        # is the error that is left once the baseline has taken out the healthy force.
        twin_errors, hold_errors, forces, excesses = self.state.squared_errors
        has_skill = twin_errors * np.minimum(excesses, forces) < hold_errors * forces
        has_moved = self.state.reviews_in_motion >= MIN_SKILL_REVIEWS
        if has_moved and not has_skill.any():
            return 'the twin beats "nothing changes" on no channel'
        return ""

    def _smallest_fault(self, baseline: Baseline, smoothed: Floats, thresholds: Floats) -> str:
        """The steady force that would just raise the alarm, at the dof that is judged worst."""
        sigmas, inflations = present_sigmas(
            smoothed, baseline.sigma_coefficients, baseline.covariance, baseline.motion_limits
        )
        best_by_dof: dict[int, tuple[float, int]] = {}
        for c, force in enumerate((thresholds * sigmas * inflations).tolist()):
            if force < best_by_dof.get(self._signals[c].dof, (math.inf,))[0]:
                best_by_dof[self._signals[c].dof] = force, c
        if not best_by_dof:
            return ""
        force, c = max(best_by_dof.values(), key=lambda best: (round(inflations[best[1]]), best[0]))
        signal = self._signals[c]
        return f"{force:.2g} {signal.force_unit} at {signal.name.rpartition('/')[0]}"
