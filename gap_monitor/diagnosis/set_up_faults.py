"""Finding a mistake in the set-up that the ordinary errors of a model would hide."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gap_monitor.checks.results import Diagnosis
from gap_monitor.diagnosis.costs import total_cost
from gap_monitor.diagnosis.fitting import HypothesisFit
from gap_monitor.diagnosis.ordinary_errors import SetUpFitter, removed_by_channel
from gap_monitor.diagnosis.ranking import best_fits, describe
from gap_monitor.diagnosis.weighting import against_holding
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats

#: Every model has these a little wrong, and the regression does not take them out. So one that fits
#: as well as a mistake refutes it, however small it is.
ORDINARY_CAUSES = ("payload", "surface_friction")
#: These can make the twin of a joint stand still, and the ordinary terms then explain its whole
#: error. So they too may refute a mistake, but are named here only if they stiffen it.
STILLING_CAUSES = ("actuator_strength", "gains", "actuator_lag", "dead_band", "sensor_scale")
#: With the mistake undone, the joints' errors are at most this many times those of a good twin.
MAX_LEFT = 5.0
#: A mistake must remove this share of the cost on the channels on which it acts, and as much in
#: all as that share of one channel's.
MIN_REMOVED = 0.6
#: It acts on the channels from which it removes this share of the most that it removes anywhere.
ACTING_SHARE = 0.25
#: Another fit is as good if it gains this share of the mistake's gain on those channels.
RIVAL_SHARE = 0.9


def find_set_up_fault(fitter: SetUpFitter) -> tuple[HypothesisFit, Diagnosis] | None:
    """The notable gap that explains most of the channels on which it acts, if there is one."""
    robot, before = fitter.robot, fitter.nominal_errors
    if np.square(before).mean(axis=0).max() <= 1:
        return None
    fits = best_fits(fitter, only=partial(_is_tried, robot))
    mistake = next((fit for fit in fits if _may_be_named(robot, fit)), None)
    if not mistake:
        return None
    mistake = _sharpened(fitter, mistake)
    removed = removed_by_channel(before, mistake.errors)
    acts = removed > ACTING_SHARE * removed.max()
    share = _removed_share(before, mistake, acts)
    if min(share, removed.sum()) < MIN_REMOVED or not mistake.is_notable:
        return None
    left = np.sqrt(np.square(mistake.errors).mean(axis=0)) / fitter.weighting.good_errors
    if robot.layout.joints and left[acts].mean() > MAX_LEFT:
        return None

    rivals = _as_good(
        before, mistake, [fit for fit in fits if fit.hypothesis is not mistake.hypothesis], acts
    )
    if any(_refutes(fitter, rival, mistake) for rival in rivals):
        return None
    causes = [rival.cause for rival in rivals]
    if robot.actuation.rotors and mistake.cause == "actuator_strength":
        causes.append("payload")
    others = tuple(cause for cause in dict.fromkeys(causes) if cause != mistake.cause)
    return mistake, replace(describe([mistake], before), explained=share, rivals=others)


def _refutes(fitter: SetUpFitter, rival: HypothesisFit, mistake: HypothesisFit) -> bool:
    """Whether a fit that is as good, and cannot be named here, keeps ``mistake`` from its name."""
    if _may_be_named(fitter.robot, rival):
        return False
    if _is_ordinary(rival.hypothesis):
        return not rival.cause == mistake.cause == "payload"
    # What the regression took out may still tell the two apart.
    whole = against_holding(fitter.robot, fitter.nominal)
    costs = [total_cost(fitter.errors(f.hypothesis, f.parameters, whole)) for f in (rival, mistake)]
    return costs[0] < costs[1]


def _sharpened(fitter: SetUpFitter, fit: HypothesisFit) -> HypothesisFit:
    """Fit again with the sigmas that ``fit`` leaves, so the channels it explains count most."""
    if not fit.hypothesis.steps:
        return fit
    sharp = fitter.refine(fit, fitter.assuming(fit).weighting)
    return fitter.refine(sharp, fitter.weighting, iterations=0)


def _is_ordinary(hypothesis: Hypothesis) -> bool:
    return hypothesis.cause in ORDINARY_CAUSES or hypothesis.variant is Variant.WEIGHTLESS


def _is_tried(robot: Robot, hypothesis: Hypothesis) -> bool:
    """A multirotor's path shows only its whole thrust over its mass, so that stands for all."""
    if robot.actuation.rotors and hypothesis.cause in ("actuator_strength", "payload"):
        return hypothesis.key == "actuator_strength base"
    if _is_ordinary(hypothesis):
        return True
    return bool(hypothesis.min_notable) and hypothesis.cause not in (
        "command_delay",
        "joint_friction",
    )


def _may_be_named(robot: Robot, fit: HypothesisFit) -> bool:
    may_still = robot.layout.joints and fit.hypothesis.steps and fit.cause in STILLING_CAUSES
    may_still = may_still and not fit.stiffens
    is_lighter = fit.cause == "payload" and fit.estimate < 0  # That is no load, but a poor model.
    return fit.is_notable and not (may_still or is_lighter)


def _removed_share(before: Floats, fit: HypothesisFit, channels: Flags) -> float:
    """The share of the cost on ``channels`` that ``fit`` removes."""
    cost = fit.loss.total(before[:, channels])
    return 1 - fit.loss.total(fit.errors[:, channels]) / cost if cost else 0.0


def _as_good(
    before: Floats, mistake: HypothesisFit, others: Sequence[HypothesisFit], acts: Flags
) -> list[HypothesisFit]:
    """Those of ``others`` that do as well where ``mistake`` ``acts``, less any harm elsewhere."""

    def gain(fit: HypothesisFit) -> float:
        removed = removed_by_channel(before, fit.errors)
        return float(np.where(acts, removed, np.minimum(removed, 0.0)).sum())

    return [other for other in others if gain(other) > RIVAL_SHARE * gain(mistake)]
