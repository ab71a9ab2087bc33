"""Trying all hypotheses on a window, and describing the best with its rivals."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.checks.dynamics.baseline import Baseline, FittedGap
from gap_monitor.checks.results import Diagnosis
from gap_monitor.diagnosis import of_robot
from gap_monitor.diagnosis.fitting import Fit, Fitter, Measure, cost_of, costs_of
from gap_monitor.diagnosis.hypothesis import Hypothesis
from gap_monitor.diagnosis.measures import against_healthy, against_holding
from gap_monitor.utils.jit import Floats

#: Joints whose own faults are tried, and the horizons on which all hypotheses are first ranked.
SUSPECTS, RANKED_ON = 3, 40
#: A channel is off its healthy self by what its mean cost exceeds this.
HEALTHY_COST = 1.3
#: A rival comes within this share of what the best leaves, plus this share of what it explains,
#: which grows by this much of what stays unexplained.
OF_LEFT, OF_GAIN, OF_UNEXPLAINED = 0.02, 0.07, 0.25
#: The share of the gain that each further claim of a hypothesis must earn.
PER_SIZE = 0.02


def yardstick(fitter: Fitter, healthy: Baseline | None) -> Measure:
    if healthy:
        return against_healthy(healthy, fitter.plain)
    return against_holding(fitter.robot, fitter.plain)


def granted(
    fitter: Fitter, known: Sequence[Diagnosis | FittedGap]
) -> list[tuple[Hypothesis, Floats]]:
    sizes = {gap.key: np.array(gap.sizes) for gap in known}
    joints = [
        joint for joint in fitter.robot.layout.joints if any(joint in key.split() for key in sizes)
    ]
    own = (
        of_robot.hypotheses(fitter.config, fitter.robot, fitter.window, fitter.plain, joints)
        if known
        else []
    )
    return [
        (h, sizes[h.key])
        for h in own
        if h.key in sizes and len(sizes[h.key]) == max(1, len(h.probe))
    ]


def best_fits(
    fitter: Fitter, healthy: Baseline | None, *, standing: bool = False, knocks: bool = False
) -> list[Fit]:
    """The confirmed hypotheses, best first.

    ``standing`` keeps to those that can be such a gap, and ``knocks`` adds passing pushes.
    """
    robot, measure = fitter.robot, yardstick(fitter, healthy)
    local = against_healthy(healthy, fitter.plain, whitened=False) if healthy else measure
    costs = costs_of(local(fitter.plain))
    by_joint = costs.sum(axis=0)[: 3 * len(robot.layout.joints)].reshape(-1, 3).sum(axis=1)
    order = [j for j in by_joint.argsort()[::-1][:SUSPECTS] if by_joint[j] > 0.05 * by_joint.max()]
    joints = [robot.layout.joints[j] for j in order]
    hypotheses = of_robot.hypotheses(fitter.config, robot, fitter.window, fitter.plain, joints)
    hypotheses = [own for own in hypotheses if own.least or not standing]
    brief, times = fitter, fitter.plain.times
    if len(times) > 1.3 * RANKED_ON:  # Where there is the most to explain.
        first = int(np.convolve(costs.sum(axis=1), np.ones(RANKED_ON), "valid").argmax())
        brief = fitter.within(fitter.window.between(times[first], times[first + RANKED_ON - 1]))
    fits = [
        fitter.confirm(fit, measure) for fit in brief.rank(hypotheses, yardstick(brief, healthy))
    ]
    if knocks:
        fits += [fitter.knock(own, measure) for own in hypotheses if own.cause == "external_force"]
    gain = cost_of(measure(fitter.plain)) - min((fit.cost for fit in fits), default=0.0)
    return sorted(fits, key=lambda fit: fit.cost + PER_SIZE * gain * fit.hypothesis.claims)


def explained(before: Floats, after: Floats) -> float:
    """The share by which the channels' costs beyond the healthy ones have fallen."""
    healthy = HEALTHY_COST * np.count_nonzero(before, axis=0)
    old, new = (np.maximum(costs_of(own).sum(axis=0) - healthy, 0).sum() for own in (before, after))
    return float(1 - new / old) if old > 0 else 0.0


def describe(fits: Sequence[Fit], before: Floats) -> Diagnosis:
    """The first, with the other causes that fit as well."""
    best, hypothesis = fits[0], fits[0].hypothesis
    share = max(0.0, explained(before, best.errors))
    reach = OF_GAIN + OF_UNEXPLAINED * (1 - share)
    near = best.cost * (1 + OF_LEFT) + reach * (cost_of(before) - best.cost)
    # A drift contains a bias, so always fits as well; it has had its chance to fit better.
    excluded = (hypothesis.cause, "sensor_drift")
    rivals = [
        fit.hypothesis.cause
        for fit in fits
        if fit.cost < near and fit.hypothesis.cause not in excluded
    ]
    numbers = hypothesis.estimated(best.sizes), *best.interval()
    estimate, low, high = (None if np.isnan(number) else number for number in numbers)
    return Diagnosis(
        cause=hypothesis.cause,
        where=hypothesis.where,
        estimate=estimate,
        low=low,
        high=high,
        unit=hypothesis.unit,
        explained=share,
        rivals=tuple(dict.fromkeys(rivals)),
        key=hypothesis.key,
        sizes=tuple(best.sizes.tolist()),
    )
