"""What to do about a priority case, and what a report's figures could hide."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from gap_monitor.tools.report.cases import Case, Pool

ACTIONS = {
    "dynamics": "Correct the model's masses, friction and strength, then widen their ranges",
    "actuation_delay": "Measure the delay and the lag, and train with them",
    "controller_limits": "Give the simulator the robot's limits and control rate",
    "contact": "Compare friction and contact with the real surface, and randomize them",
    "sensing": "Calibrate the sensor, and train with its noise, bias and delay",
    "contract": "Make the deployed scales, order and gains those of training",
    "perception": "Compare what the sensor saw with what the simulator renders",
    "task_semantics": "Compare the start, the objects and the success rule of both sides",
    "metric_mismatch": "Score both sides by one definition, then compare again",
    "monitor": "Clear the monitor's own alert, then run the case again",
}
UNLABELLED = "Run it again, and compare both sides in its replay to find the cause"
#: A rate of success up to which a side fails.
FAILING = 0.2
#: A mean hides a case that is this many times as large, and this share of the metric's size.
HIDING, LARGE = 4.0, 0.1


def next_action(label: str) -> str:
    return ACTIONS.get(label, UNLABELLED)


def failing(cases: Sequence[Case]) -> set[tuple[str, str]]:
    """Of cases whose metric is a rate of success, those in which both sides fail."""
    if not all(0 <= value <= 1 for case in cases for value in case.reals + case.sims):
        return set()
    return {case.key for case in cases if max(fmean(case.reals), fmean(case.sims)) <= FAILING}


def warnings(pool: Pool, both_fail: Sequence[Case]) -> Iterator[tuple[str, list[str], str]]:
    """The kind, the cases and the text of each."""
    several = len({case.key[1] for case in pool.cases}) > 1
    if names := ["{} ({})".format(*case.key) if several else case.key[0] for case in both_fail]:
        text = "Both sides fail, so a small gap says nothing for the simulator"
        yield "both_fail", names, text
    if pool.cases:
        worst = max(pool.cases, key=lambda case: abs(case.gap))
        mean = fmean(case.gap for case in pool.cases)
        size = fmean(abs(fmean(case.sims)) for case in pool.cases)
        if abs(worst.gap) > max(HIDING * abs(mean), LARGE * size, 1e-12):
            text = f"The mean of {mean:+.2g} hides a gap of {worst.gap:+.2g}"
            yield "mean_hides_case", [worst.key[0]], text
    if pool.mismatched:
        text = "Left out, as the joined results have another metric definition or panel"
        yield "metric_mismatch", pool.mismatched, text
    if pool.unpaired:
        yield "no_sim_value", pool.unpaired, "Left out, as there is no sim value"
