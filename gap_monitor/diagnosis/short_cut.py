"""A quick search for a plain fault, which takes about a quarter of the work of the full one.

It tries only the faults of the whole robot and of the likeliest joint, and only on the few horizons
in which the change is plainest. So few horizons can mislead. Its result therefore counts only if
the best fit then explains nearly all of the whole window, which leaves no room for a better one.
A cause that has once explained all but a trace, the *incumbent*, need only go on earning its name.
"""

import math
from dataclasses import replace

import numpy as np

from gap_monitor.checks.results import Diagnosis
from gap_monitor.diagnosis.candidates import as_assumed, candidates
from gap_monitor.diagnosis.costs import costs_of, explained_share
from gap_monitor.diagnosis.fitting import AssumedGap, ChangeFitter, HypothesisFit, gauss_newton_step
from gap_monitor.diagnosis.naming import MIN_SHARE, SOME_SHARE, SURE_SHARE, Evidence
from gap_monitor.diagnosis.ranking import best_first, impulse_fits
from gap_monitor.diagnosis.screening import (
    by_joint,
    costliest_span,
    promising,
    suspected_joints,
    weakest_leg_motor,
)
from gap_monitor.twin.feature_kernels import ACTUATOR_EFFORT, CONSTANT

#: The horizons on which candidates are compared, beside those in which the twin settles.
SAMPLED_HORIZONS = 10
#: The search is given up unless one of this many best guesses leads to a sure fit.
CHANCES = 2
#: Beside a sure fit, a guess is hopeless if no multiple of it promises this share of that fit's
#: gain.
MIN_RIVAL_SHARE = 0.5


def sure_fits(
    fitter: ChangeFitter, incumbent: Diagnosis | None, *, has_passed: bool
) -> list[HypothesisFit]:
    """As ``ranking.best_fits``, but empty unless one is sure."""
    settling = int(fitter.nominal_errors.any(axis=1).argmax())
    if len(fitter.nominal_errors) < 2 * (settling + SAMPLED_HORIZONS):
        return []
    evidence, joints = Evidence(fitter), suspected_joints(fitter)[:1]
    # By the logarithm, a lasting excess counts for more than one mistimed footfall.
    plainness, following = np.log1p(costs_of(fitter.nominal_errors).sum(axis=1)), None
    fits = _holding(fitter, evidence, incumbent) or _sure_weak_motor(fitter, evidence, joints)
    for leader in fits:
        # Rivals are compared where the fault shows, and from a state that it has not distorted.
        if leader.hypothesis.where in fitter.robot.layout.joints:
            joints = [leader.hypothesis.where]
        plainness -= np.log1p(costs_of(leader.errors).sum(axis=1))
        following = fitter.rerun(AssumedGap(leader.hypothesis, leader.parameters))
    span = costliest_span(fitter.nominal.times, plainness, SAMPLED_HORIZONS, settling)
    hypotheses = candidates(fitter, joints)
    guesses = promising(fitter.between(*span, following), hypotheses)

    sure_gain = max(map(evidence.gain, fits), default=0.0)
    refined = {fit.hypothesis.key for fit in fits}
    for rank, guess in enumerate(g for g in guesses if g.hypothesis.key not in refined):
        if rank == CHANCES and not sure_gain:
            return []
        errors = fitter.errors(guess.hypothesis, guess.parameters, fitter.weighting)
        start = guess._replace(errors=errors)
        if evidence.gain(_best_multiple(fitter, start)) < MIN_RIVAL_SHARE * sure_gain:
            continue
        fit = fitter.improve(start, fitter.weighting)
        if fit.hypothesis.is_possible(fit.parameters):
            fits.append(fit)
            if evidence.gain(fit) > sure_gain and evidence.share(fit) >= SURE_SHARE:
                sure_gain = evidence.gain(fit)
    if not sure_gain:
        return []
    if has_passed:
        fits += impulse_fits(fitter, hypotheses, fits)
    elif evidence.is_early:
        fits += impulse_fits(fitter, [guess.hypothesis for guess in guesses], fits)
    fits = best_first(fitter, fits)
    # A rare form of a cause, which mimics a common one, must win in the full search.
    return [] if fits[0].hypothesis.is_rare else fits


def _holding(
    fitter: ChangeFitter, evidence: Evidence, incumbent: Diagnosis | None
) -> list[HypothesisFit]:
    """The incumbent's fit to this window, if it still explains enough for a name."""
    fits = []
    for hypothesis, parameters in as_assumed(fitter, [incumbent] if incumbent else []):
        errors = fitter.errors(hypothesis, parameters, fitter.weighting)
        start = HypothesisFit(hypothesis, parameters, errors, np.zeros(0), fitter.loss)
        fits.append(fitter.improve(start, fitter.weighting))
    return [
        fit
        for fit in fits
        if fit.hypothesis.is_possible(fit.parameters) and evidence.share(fit) >= MIN_SHARE
    ]


def _sure_weak_motor(
    fitter: ChangeFitter, evidence: Evidence, suspects: list[str]
) -> list[HypothesisFit]:
    """The fit of a leg's weak motor, if it is sure. A sample of the window seldom shows one."""
    probes = weakest_leg_motor(fitter, [*suspects, *_weakest_by_sensitivity(fitter)])
    fits = [
        fitter.improve(probe, fitter.weighting)
        for probe in probes
        if explained_share(fitter.nominal_errors, probe.errors) >= SOME_SHARE
    ]
    return [fit for fit in fits if evidence.share(fit) >= SURE_SHARE]


def _best_multiple(fitter: ChangeFitter, fit: HypothesisFit) -> HypothesisFit:
    """The fit with the errors that scaling its parameters would leave, if the twin were linear."""
    chord = (fit.errors - fitter.nominal_errors)[None]
    scale = replace(fit.hypothesis, bounds=(0.0, math.inf))
    scaled = gauss_newton_step(HypothesisFit(scale, np.ones(1), fit.errors, chord, fit.loss))
    return fit._replace(errors=scaled.errors)


def _weakest_by_sensitivity(fitter: ChangeFitter) -> list[str]:
    """The joint whose errors most oppose its motor's effort. That takes no rerun."""
    joints = fitter.robot.layout.joints
    statistics = fitter.weighting.statistics(fitter.nominal_errors)[:, ACTUATOR_EFFORT - CONSTANT]
    return [joints[int(by_joint(statistics, joints).sum(axis=1).argmin())]] if joints else []
