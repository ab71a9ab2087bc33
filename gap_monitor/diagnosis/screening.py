"""Narrowing a hundred candidates down to the few that are worth refining.

The *gain* of a fit is how far it lowers the cost. The constants trade the number of reruns against
the thoroughness of the search.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gap_monitor.diagnosis.candidates import candidates
from gap_monitor.diagnosis.costs import costs_of, total_cost
from gap_monitor.diagnosis.fitting import HypothesisFit, WindowFitter
from gap_monitor.twin.feature_kernels import FORCE
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.parameters.hypothesis import Hypothesis
from gap_monitor.utils.jit import Floats, Ints

#: Faults of single joints are tried on at most ``MAX_SUSPECTS`` joints. Each of those must have
#: over ``MIN_SUSPECT_SHARE`` of the worst joint's cost.
MAX_SUSPECTS = 3
MIN_SUSPECT_SHARE = 0.05
#: The share of its strength at which each motor of a legged robot is tried.
PROBED_STRENGTH = 0.8
#: Candidates are screened on only ``SCREENING_HORIZONS`` horizons, if the window is over
#: ``WORTH_SHORTENING`` times that long.
SCREENING_HORIZONS = 40
WORTH_SHORTENING = 1.3
#: The most candidates that are refined.
MAX_REFINED = 7
#: A guess is refined only if its gain is over this share of the best guess's gain.
MIN_PROMISE = 0.4
#: A guess from a grid is coarse, and understates the refined fit's gain by up to this factor.
GRID_SHORTFALL = 2.0

_CHANNELS_PER_JOINT = 3  # Position, velocity and effort. The joints' channels come first.

HypothesisFilter = Callable[[Hypothesis], object]


def shortlist(
    fitter: WindowFitter, only: HypothesisFilter
) -> tuple[list[Hypothesis], list[HypothesisFit]]:
    """The candidates for which ``only`` is true, and the guesses that are worth refining."""
    weak = [
        fit for fit in weakest_leg_motor(fitter, fitter.robot.layout.joints) if only(fit.hypothesis)
    ]
    suspects = [*(fit.hypothesis.where for fit in weak), *suspected_joints(fitter)]
    hypotheses = list(filter(only, candidates(fitter, list(dict.fromkeys(suspects)))))

    screener, costs = fitter, costs_of(fitter.nominal_errors).sum(axis=1)
    if fitter.may_be_shortened and len(costs) > WORTH_SHORTENING * SCREENING_HORIZONS:
        screener = fitter.between(*costliest_span(fitter.nominal.times, costs, SCREENING_HORIZONS))
    guesses = promising(screener, hypotheses)
    guesses += [fit for fit in weak if all(g.hypothesis.key != fit.hypothesis.key for g in guesses)]
    return hypotheses, guesses


def by_joint(by_channel: Floats, joints: Sequence[str]) -> Floats:
    """(joints, 3): the entries of each joint's channels."""
    return by_channel[: _CHANNELS_PER_JOINT * len(joints)].reshape(-1, _CHANNELS_PER_JOINT)


def suspected_joints(fitter: WindowFitter) -> list[str]:
    """The joints that are furthest off, worst first."""
    joints = fitter.robot.layout.joints
    totals = by_joint(costs_of(fitter.nominal_errors).sum(axis=0), joints).sum(axis=1)
    worst = totals.argsort()[::-1][:MAX_SUSPECTS]
    suspects = [joints[j] for j in worst if totals[j] > MIN_SUSPECT_SHARE * totals.max()]
    if fitter.seeks_change and is_grounded(fitter.robot) and joints:
        # Through the ground, one leg's fault costs on all. Its own force is the largest.
        forces = np.nansum(np.abs(fitter.nominal.features[..., FORCE]), axis=0)
        suspects.insert(0, joints[int(by_joint(forces, joints).max(axis=1).argmax())])
    return list(dict.fromkeys(suspects))


def weakest_leg_motor(fitter: WindowFitter, joints: Sequence[str]) -> list[HypothesisFit]:
    """A guess for the motor whose weakening fits a legged robot's change best. Empty for others.

    Through the ground, one leg's fault costs on all legs, so the motor of each of ``joints``
    is tried outright.
    """
    if not (fitter.seeks_change and is_grounded(fitter.robot)):
        return []
    weakened = np.log([PROBED_STRENGTH])
    keys = {f"actuator_strength {joint}" for joint in joints}
    probes = []
    for hypothesis in (h for h in candidates(fitter, joints) if h.key in keys):
        errors = fitter.errors(hypothesis, weakened, fitter.weighting)
        slope = (errors - fitter.nominal_errors)[None] / weakened
        probes.append(HypothesisFit(hypothesis, weakened, errors, slope, fitter.loss))
    return sorted(probes, key=lambda probe: probe.cost)[:1]


def costliest_span(times: Ints, costs: Floats, horizons: int, lead_in: int = 0) -> tuple[int, int]:
    """The first and last of the consecutive ``horizons`` with the highest ``costs``, in ns.

    ``times`` and ``costs`` are (horizons,). The span starts ``lead_in`` horizons earlier.
    """
    first = int(np.convolve(costs[lead_in:], np.ones(horizons), "valid").argmax())
    return times[first], times[first + lead_in + horizons - 1]


def promising(fitter: WindowFitter, hypotheses: Sequence[Hypothesis]) -> list[HypothesisFit]:
    """The guesses that are worth refining, best first."""
    nominal_cost = total_cost(fitter.nominal_errors)
    guesses = [fitter.guess(hypothesis, fitter.weighting) for hypothesis in hypotheses]
    gains = [(nominal_cost - total_cost(guess.errors), guess) for guess in guesses]
    gains.sort(key=lambda pair: -pair[0])
    chosen: list[HypothesisFit] = []
    for gain, guess in gains:
        promise = GRID_SHORTFALL * gain if guess.hypothesis.grid else gain
        is_promising = promise > MIN_PROMISE * gains[0][0]
        of_same_cause = sum(other.cause == guess.cause for other in chosen)
        if is_promising and of_same_cause < fitter.max_refined_of_cause:
            chosen.append(guess)
    return chosen[:MAX_REFINED]
