"""Whether the best fit has earned its name. A wrong cause sends someone to the wrong part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gap_monitor.checks.dynamics.kernels import BANDS
from gap_monitor.checks.results import Diagnosis
from gap_monitor.diagnosis.costs import HEALTHY_AGAIN, costs_of, explained_share
from gap_monitor.diagnosis.fitting import ChangeFitter, HypothesisFit
from gap_monitor.diagnosis.ranking import describe, penalty_share

#: The share of the excess that a cause must explain, in data that it was not fitted to.
MIN_SHARE = 0.6
#: A cause that explains less than this has no part in the change.
SOME_SHARE = 0.25
#: From this share on, so little is left that no second cause is looked for. A cause that explains
#: less is withdrawn if a later window has another or none.
SURE_SHARE = 0.8
#: A fit must lower the cost by this many independent squared sigmas. Less can be chance.
MIN_GAIN = 25.0
#: Until a change has lasted this many s, it may be a passing mishap, and has too few data for two
#: causes. A name then takes ``EARLY_GAIN``, and so does a second cause.
SETTLED_TIME = 2.5
EARLY_GAIN = 150.0
#: Twice the logarithm of the likelihood ratio that counts as strong (Kass and Raftery 1995).
STRONG_EVIDENCE = 6.0
#: A cause must lead the next by this share of its gain, or of what it leaves unexplained if that
#: is more. A real robot's errors are too far from Gaussian for a smaller lead to mean anything.
MIN_LEAD = 0.06
LEAD_OF_UNEXPLAINED = 0.25


class Evidence:
    """What a fitter's window says for each fit."""

    def __init__(self, fitter: ChangeFitter) -> None:
        self.before = fitter.nominal_errors
        self._fitter, self._weighting = fitter, fitter.weighting
        self.is_early = fitter.change_seconds < SETTLED_TIME

    def gain(self, fit: HypothesisFit) -> float:
        """Twice the logarithm of the likelihood ratio, over a healthy robot."""
        return (fit.loss.total(self.before) - fit.cost) / self._weighting.correlated_samples

    def penalty_share(self, fit: HypothesisFit) -> float:
        return penalty_share(self._fitter, fit.hypothesis)

    def share(self, fit: HypothesisFit) -> float:
        """The share of the excess that the fit explains where it has not seen it."""
        errors = fit.errors if fit.hypothesis.is_impulse else fit.held_out_errors()
        before, after = self.before, errors
        share = explained_share(before, after)
        # A fault may also shake the robot, which no hypothesis explains. That is in the fast band.
        if costs_of(np.hsplit(after, BANDS)[0]).mean(axis=0).max() > HEALTHY_AGAIN:
            slow_before, slow_after = np.hsplit(before, BANDS)[0], np.hsplit(after, BANDS)[0]
            return max(share, explained_share(slow_before, slow_after))
        # A small fault drowns in the scatter, and shows only along the detector's directions.
        highest = self._weighting.highest_statistic
        return max(share, 1 - (highest(after) / highest(before)) ** 2)


def earned_name(evidence: Evidence, fits: Sequence[HypothesisFit]) -> list[Diagnosis]:
    """The first of ``fits`` if it is sure, or else ``unknown`` with the candidates as its rivals.

    The list is empty if no cause fits.
    """
    if not fits:
        return []
    best, gain, share = fits[0], evidence.gain(fits[0]), evidence.share(fits[0])
    # A pulse can be shaped to fit one burst of almost any fault.
    min_lead = 1 - SURE_SHARE if best.hypothesis.is_impulse else MIN_LEAD
    margin = max(STRONG_EVIDENCE, gain * max(min_lead, LEAD_OF_UNEXPLAINED * (1 - share)))
    # A drift includes a bias, so it always fits as well as a bias does.
    others = [fit for fit in fits if fit.cause not in (best.cause, "sensor_drift")]
    rivals = [fit for fit in others if evidence.gain(fit) > gain - margin]
    # What the best fit leaves unexplained could hide a larger difference.
    near = [fit for fit in fits if evidence.gain(fit) > min(gain - margin, gain * share)]
    possible = _causes([fit for fit in near if evidence.share(fit) >= SOME_SHARE])

    needed = gain * (1 - evidence.penalty_share(best)) - margin
    is_strong = gain >= (EARLY_GAIN if evidence.is_early else MIN_GAIN)
    leads = all(evidence.gain(f) - gain * evidence.penalty_share(f) < needed for f in rivals)
    leads = leads and not (rivals and best.hypothesis.is_impulse)
    if leads and is_strong and share >= MIN_SHARE and best.has_significant_size():
        diagnosis = replace(describe([best], evidence.before), gain=gain)
        return [replace(diagnosis, explained=share, rivals=_causes(rivals), possible=possible)]
    tied = _causes([best, *rivals]) if rivals and share >= MIN_SHARE else ()
    return [Diagnosis.unknown(best.hypothesis.where, tied, possible)] if possible else []


def _causes(fits: Sequence[HypothesisFit]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(fit.cause for fit in fits))


def as_push(
    evidence: Evidence, fits: Sequence[HypothesisFit], *, is_at_rest: bool = False
) -> list[Diagnosis]:
    """The push that fits best, for a change that is known to have come and gone.

    At rest, no fault of the robot's own does that, so a plain change needs no close fit. A faint
    one needs a closer fit there, as friction can hide most of a load.
    """
    for push in (fit for fit in fits if fit.cause == "external_force"):
        gain, share = evidence.gain(push), evidence.share(push)
        is_plain = gain >= EARLY_GAIN
        is_outdone = gain < MIN_SHARE * evidence.gain(fits[0])  # By a fault that shows in bursts.
        may_be_load = not (is_plain or push.hypothesis.is_possible(push.parameters))
        needed_at_rest = SOME_SHARE if is_plain else SURE_SHARE
        if share >= (needed_at_rest if is_at_rest else MIN_SHARE) and not (
            is_outdone or may_be_load
        ):
            diagnosis = describe([push], evidence.before)
            return [replace(diagnosis, explained=min(share, 1.0), gain=gain)]
    return []
