"""Trials of two policies with a known difference, on units and cases that differ."""

import numpy as np

from gap_monitor.config.limits import LimitsConfig
from gap_monitor.tools.gate.decision import decide
from gap_monitor.tools.gate.outcomes import outcomes_of
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.tools.report.trials import Trial

CASES = 5


def trials(rng, old, new, each, units=5, spread=0.08, layout="in turn"):
    """``each`` episodes of both policies, alternately. ``old`` and ``new`` are the makes' rates.

    A unit shifts both rates by up to ``spread``, and the candidate's by up to as much again.
    The ``layout`` is ``in turn``, ``at random``, or ``apart``, where no unit runs both policies.
    """
    room = min(min(rate, 1 - rate) for rate in (old, new))
    shared, of_new = rng.uniform(-1, 1, (2, units)) * min(spread, room / 3)
    hardness = np.linspace(-1, 1, CASES) * room / 3
    for number in range(each):
        for policy, rate in ("old", old), ("new", new):
            unit, case = number % units, number // units % CASES
            if layout != "in turn":
                unit, case = rng.integers(units), rng.integers(CASES)
            if layout == "apart":
                unit = unit // 2 * 2 % (units - 1) + (policy == "new")
            chance = (
                rate
                + shared[unit]
                + hardness[case]
                + of_new[unit] * (policy == "new" and units > 1)
            )
            outcome = float(rng.random() < chance)
            yield Trial(f"case{case}", "success", 1.0, outcome, policy, f"unit{unit}")


def gate(trials, **settings):
    evidence = Evidence(list(trials))
    outcomes = outcomes_of(evidence, evidence.metric_names[0])
    return decide(evidence, outcomes, "new", "old", LimitsConfig(**settings))


def first_decision(trials, every=10):
    """The verdict of a team that looks after ``every`` episodes, and how many of each it took."""
    trials = list(trials)
    for count in range(every, len(trials) + 1, every):
        if (verdict := gate(trials[:count]).verdict) != "insufficient":
            break
    return verdict, count // 2
