"""Trials needed to find the worst of ten cases: the report's scheduler against an even split.

Both start with two trials of each case, and go on in rounds of ten. A strategy has found the worst
case once it names it in 90% of the seeded panels.
Usage: python benchmarks/schedule.py [PANELS] [SEED]
"""

import sys

import numpy as np

from gap_monitor.tools.report.schedule import allocate_trials

CASES, ROUND, FIRST, WANTED = 10, 10, 2, 0.9
KINDS = ("success", "continuous")


def panel(kind, rng):
    """True gaps, of which the worst leads by 0.1 to 0.25, and a function that runs trials."""
    gaps = -rng.uniform(0, 0.3, CASES)
    gaps[rng.integers(CASES)] = gaps.min() - rng.uniform(0.1, 0.25)
    sims, noise = rng.uniform(0.7, 1.0, CASES), rng.uniform(0.1, 0.4, CASES)

    def run(case, count):
        if kind == "success":
            return (rng.random(count) < sims[case] + gaps[case]) - sims[case]
        return rng.normal(gaps[case], noise[case], count)

    return gaps, run


def trials_needed(kind, strategy, panels, seed):
    drawn = [panel(kind, np.random.default_rng([seed, i])) for i in range(panels)]
    results = [[list(run(case, FIRST)) for case in range(CASES)] for _, run in drawn]
    trials = FIRST * CASES
    while True:
        named = [np.argmax([abs(np.mean(case)) for case in own]) for own in results]
        if np.mean(np.equal(named, [gaps.argmin() for gaps, _ in drawn])) >= WANTED:
            return trials
        for (_, run), own in zip(drawn, results, strict=True):
            for case, count in enumerate(strategy(own, ROUND)):
                own[case].extend(run(case, count))
        trials += ROUND


def evenly(_gaps, budget):
    return [budget // CASES] * CASES


def compare(kind, panels, seed):
    return [trials_needed(kind, strategy, panels, seed) for strategy in (allocate_trials, evenly)]


if __name__ == "__main__":
    panels, seed = [*map(int, sys.argv[1:]), *(1000, 100)[len(sys.argv) - 1 :]]
    for kind in KINDS:
        planned, even = compare(kind, panels, seed)
        print(f"{kind}: {planned} trials against {even}, {1 - planned / even:.0%} fewer")
