"""Whether the simulator ranks policies as the robot does.

The measures are those of SIMPLER (Li et al., "Evaluating Real-World Robot Manipulation Policies in
Simulation", 2024): the mean maximum rank violation (MMRV), and Pearson's r.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gap_monitor.tools.report.cases import CaseTally
from gap_monitor.tools.report.results import PolicyRanking

#: The most policies that are ranked on one case. Every pair is compared, so memory grows with the
#: square of their number.
MAX_POLICIES = 1000


def rank_policies(cases: Sequence[CaseTally], better: str) -> dict[str, PolicyRanking]:
    """How well the simulator ranks the policies, by the id of each case that has several."""
    by_case_id = defaultdict(list)
    for case in cases:
        by_case_id[case.key.case_id].append(case)
    return {
        case_id: _ranking(policies, better)
        for case_id, policies in by_case_id.items()
        if 1 < len(policies) <= MAX_POLICIES
    }


def _ranking(policies: Sequence[CaseTally], better: str) -> PolicyRanking:
    scores = np.array([[policy.sim, policy.real] for policy in policies]).T
    sim, real = -scores if better == "less" else scores
    # A pair that the simulator orders wrongly costs its difference on the robot.
    is_swapped = (sim[:, None] > sim) != (real[:, None] > real)
    violations = np.abs(real[:, None] - real) * is_swapped
    both_vary = scores.std(axis=1).all()
    return PolicyRanking(
        mmrv=float(violations.max(axis=1).mean()),
        pearson=float(np.corrcoef(scores)[0, 1]) if both_vary else None,
        policies=len(policies),
    )
