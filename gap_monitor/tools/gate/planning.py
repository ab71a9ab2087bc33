"""What to run next, while the evidence is insufficient."""

import heapq
import math
from collections import Counter

import numpy as np

from gap_monitor.tools.gate.clusters import Sample
from gap_monitor.tools.gate.outcomes import CASE, UNIT, Outcomes
from gap_monitor.tools.gate.results import NextTrials, Verdict

#: The episodes that one batch plans, of both policies together.
BATCH = 20
#: The multiples of the present pairs for which a decision is sought.
_REPEATS = 1.25 ** np.arange(1, 22)
#: With fewer pairs, the results so far say nothing of how many are needed.
MIN_PAIRS = 10
#: What a plan calls a unit that has run neither policy.
NEW_UNIT = "a further unit"


def units_disagree(sample: Sample, margin: float) -> bool:
    """Whether no number of episodes on these units could decide."""
    between = sample.margin_between_units()
    return len(sample.values) >= MIN_PAIRS and between > abs(sample.mean + margin)


def what_is_lacking(sample: Sample | None, margin: float) -> str:
    """``sample`` has the differences, with more being better."""
    if sample is None:
        return "The two policies have no case in common, under one definition of the metric"
    if math.isinf(sample.margin_between_units()):
        return "The policies ran on different units, too few to tell a policy from its unit"
    if len(sample.values) < MIN_PAIRS:
        return "Too few episodes have been run to tell"
    if units_disagree(sample, margin):
        return "The units disagree, so run both policies on more units"
    for repeats in _REPEATS:
        if sample.verdict(margin, repeats) is not Verdict.INSUFFICIENT:
            more = math.ceil((repeats - 1) * len(sample.values))
            more = round(more, 2 - len(str(more)))  # To two digits.
            return f"If the results go on like this, about {more} more of each policy will decide"
    return "The difference lies so near the margin that no likely number of trials will decide"


def next_trials(
    outcomes: Outcomes, candidate: str, against: str, *, on_new_unit: bool
) -> list[NextTrials]:
    """A batch that fills the emptiest places, among the units and cases that either has run."""
    counts = Counter[tuple[int, int, str]]()
    for policy_id in candidate, against:
        cells = outcomes.of_policy(policy_id)[:, [UNIT, CASE]].astype(int)
        for (unit, case), count in zip(*np.unique(cells, axis=0, return_counts=True), strict=True):
            counts[int(unit), int(case), policy_id] = int(count)
    units = [*outcomes.units, NEW_UNIT]
    places = {(len(units) - 1 if on_new_unit else unit, case) for unit, case, _ in counts}
    # Among equally empty places, one that completes a pair comes first.
    queue = [
        (counts[unit, case, one], -counts[unit, case, other], case, unit, one)
        for unit, case in places
        for one, other in ((candidate, against), (against, candidate))
    ]
    heapq.heapify(queue)
    planned = Counter[tuple[str, str, str]]()
    for _ in range(BATCH if queue else 0):
        count, rank, case, unit, policy_id = queue[0]
        heapq.heapreplace(queue, (count + 1, rank, case, unit, policy_id))
        planned[policy_id, units[unit], outcomes.cases[case].case_id] += 1
    return [NextTrials(*place, trials) for place, trials in sorted(planned.items())]
