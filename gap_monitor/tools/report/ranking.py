"""Whether the simulator ranks policies as the robot does."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from gap_monitor.tools.report.cases import Case, grouped

MAX_POLICIES = 1000


def ranking(cases: Sequence[Case], better: str) -> dict[str, dict[str, float | None]]:
    """By case with several policies: the mean maximum rank violation, and Pearson's r."""
    found = {}
    for name, own in grouped(cases, lambda case: case.key[0]).items():
        if 1 < len(own) <= MAX_POLICIES:
            values = np.array([[fmean(case.sims), fmean(case.reals)] for case in own]).T
            sim, real = -values if better == "less" else values
            swapped = (sim[:, None] > sim) != (real[:, None] > real)
            found[name] = {
                "mmrv": float((np.abs(real[:, None] - real) * swapped).max(axis=1).mean()),
                "pearson": float(np.corrcoef(values)[0, 1]) if values.std(axis=1).all() else None,
                "policies": len(own),
            }
    return found
