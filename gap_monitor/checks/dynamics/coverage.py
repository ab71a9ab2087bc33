"""Where the change detector cannot judge in full, and how large a fault would still show there."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.base import BlindSpot
from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.estimator import RECENT
from gap_monitor.checks.dynamics.kernels import inflations, prediction_sigmas
from gap_monitor.checks.dynamics.residual_model import ResidualModel, excess_forces
from gap_monitor.checks.dynamics.sampling import MIN_MOVING_SPEED, Sampling
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.feature_kernels import FORCE, TOTAL_SPEED
from gap_monitor.twin.parts.base import Signal
from gap_monitor.twin.predictor import Prediction
from gap_monitor.twin.residuals import HOLD_RESIDUAL, RESIDUAL
from gap_monitor.utils.jit import Floats, Ints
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

RELEARN = "If the robot is known to be sound, relearn the baseline while it does this work."
_CHECK_DRIVER = "Check that sensor and its driver."
_CALIBRATE = "Correct the gains and the delay in the config, or run gap-monitor fit."


@dataclass
class DetectorCoverageState(ComponentState):
    seen_at: Ints  # (channels,) ns: when each last had a residual. -1 if it never had.
    #: (4, channels): recent sums of squares in motion. The first two are of the errors of the twin
    #: and of "nothing changes", and the others of the residual force and of its excess.
    squared_errors: Floats
    inflation: float = 1.0  # The moving average, over channels and time, of ``inflations``.
    reviews_in_motion: int = 0
    reviewed_at: int = 0  # ns


class DetectorCoverage:
    """Finds the blind spots of a detector that has a baseline. ``horizon`` is the twin's, in s.

    ``rows`` are always a sample's slow ones, as ``kernels`` describes them.
    """

    def __init__(
        self, signals: Sequence[Signal], traits: ChannelTraits, horizon: float, sampling: Sampling
    ) -> None:
        self._traits = traits
        self._signals, self._gain = signals, 1 - float(sampling.memories[RECENT])
        self._rising_gain = sampling.low_pass_gain  # Motion that is far out counts at once.
        self._missing_after = max(MISSING_AFTER, nanoseconds(MISSING_HORIZONS * horizon))
        self.state = DetectorCoverageState(np.full(len(signals), -1), np.zeros((4, len(signals))))
        self._inflations = np.ones(len(signals))  # On the last sample.
        self._blind_spots: tuple[BlindSpot, ...] | None = None

    @property
    def is_within_baseline(self) -> bool:
        return self.state.inflation < MAX_COVERED_INFLATION

    def note(self, time: int, features: Floats, rows: Floats, model: ResidualModel) -> None:
        """Take in one of the detector's samples, with ``features`` (channels, features)."""
        state = self.state
        np.copyto(state.seen_at, time, where=np.isfinite(features[:, FORCE]))
        inflation = inflations(
            features, rows, model.covariance, model.spread, model.top_speed, self._inflations
        )
        if not math.isnan(inflation):
            gain = self._rising_gain if inflation > 2 * state.inflation else self._gain
            state.inflation += gain * (inflation - state.inflation)

    def review(
        self,
        time: int,
        prediction: Prediction,
        rows: Floats,
        model: ResidualModel,
        sudden_thresholds: Floats,
    ) -> tuple[BlindSpot, ...]:
        """The blind spots at ``time``, in ns. ``sudden_thresholds`` (channels,) are in sigmas."""
        state = self.state
        if time - state.reviewed_at >= REVIEW_PERIOD:
            state.reviewed_at, self._blind_spots = time, None
            if prediction.features[0, TOTAL_SPEED] > MIN_MOVING_SPEED:
                self._add_errors(prediction, model)
        if self._blind_spots is None:
            self._blind_spots = tuple(self._unjudged_channels(time, model))
            why, remedy = self._why_less_sensitive()
            if why:
                smallest = self._smallest_fault(rows, model, sudden_thresholds)
                self._blind_spots += (BlindSpot("the dynamics", why, smallest, remedy),)
        return self._blind_spots

    def _add_errors(self, prediction: Prediction, model: ResidualModel) -> None:
        state, comparison, forces = self.state, prediction.comparison, prediction.features[:, FORCE]
        excesses = excess_forces(prediction.features, model.coefficients)
        # What the baseline explains of a disagreement says nothing of the position's own error.
        excesses = np.where(self._traits.disagreements(model.is_modelled), forces, excesses)
        errors = np.array([*comparison[[RESIDUAL, HOLD_RESIDUAL]], forces, excesses]) ** 2
        compared = ~np.isnan(errors).any(axis=0)
        state.squared_errors *= 1 - 1 / SKILL_REVIEWS
        state.squared_errors[:, compared] += errors[:, compared]
        state.reviews_in_motion += 1

    def _unjudged_channels(self, time: int, model: ResidualModel) -> Iterable[BlindSpot]:
        seen_at = self.state.seen_at
        arrives = (seen_at >= 0) & (time - seen_at <= self._missing_after)
        is_modelled = model.is_modelled
        for channels, why, remedy in (
            (arrives & ~is_modelled, "the baseline has never seen it", RELEARN),
            (is_modelled & ~arrives, "it is in the baseline, but no reading comes", _CHECK_DRIVER),
        ):
            if channels.any():
                yield BlindSpot(self._names_of(np.flatnonzero(channels)), why, remedy=remedy)

    def _names_of(self, channels: Ints) -> str:
        names = ", ".join(self._signals[c].name for c in channels[:MAX_NAMED])
        unnamed = len(channels) - MAX_NAMED
        return f"{names} and {unnamed} more" if unnamed > 0 else names

    def _why_less_sensitive(self) -> tuple[str, str]:
        """The reason and its remedy. Both are empty if the detector is as sensitive as usual."""
        if not self.is_within_baseline:
            return "the robot moves unlike it did in its baseline", RELEARN
        # A published model often loses to "nothing changes", and still shows faults. What counts
        # is the error that is left once the baseline has taken out the healthy force.
        twin_errors, hold_errors, forces, excesses = self.state.squared_errors
        has_skill = twin_errors * np.minimum(excesses, forces) < hold_errors * forces
        has_moved = self.state.reviews_in_motion >= MIN_SKILL_REVIEWS
        if has_moved and not has_skill.any():
            return 'the twin beats "nothing changes" on no channel', _CALIBRATE
        return "", ""

    def _smallest_fault(self, rows: Floats, model: ResidualModel, thresholds: Floats) -> str:
        """The steady force that would just raise the alarm, at the dof that is judged worst."""
        factors = self._inflations.tolist()
        sigmas = prediction_sigmas(rows, model.covariance) / np.where(
            rows[:, 0] > 0, rows[:, 0], np.nan
        )
        best_by_dof: dict[int, tuple[float, int]] = {}
        for c, force in enumerate((thresholds * sigmas).tolist()):
            if force < best_by_dof.get(self._signals[c].dof, (math.inf,))[0]:
                best_by_dof[self._signals[c].dof] = force, c
        if not best_by_dof:
            return ""
        force, c = max(best_by_dof.values(), key=lambda best: (round(factors[best[1]]), best[0]))
        signal = self._signals[c]
        return f"{force:.2g} {signal.force_unit} at {signal.name.rpartition('/')[0]}"
