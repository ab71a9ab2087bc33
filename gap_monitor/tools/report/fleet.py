"""Which unit differs from its siblings, and whose gap drifts."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from gap_monitor.tools.report.cases import Case, grouped, student
from gap_monitor.tools.report.trials import NUMBERED
from gap_monitor.utils.jit import Floats

#: A unit differs when it lies this many of its siblings' spreads from their mean.
APART = 5.0
LEAST_FOR_DRIFT, DRIFT_LEVEL, DAY = 8, 0.99, 86_400


def fleet(cases: Sequence[Case]) -> dict[str, dict[str, Any]]:
    """By unit. Drift is judged on repeats of a case, and on episodes that are only numbered."""
    overall = fmean(case.gap for case in cases)
    rows = []
    for case in cases:
        shared = len({trial.robot_id for trial in case.trials}) > 1
        for unit, own in grouped(
            zip(case.trials, case.gaps, strict=True), lambda pair: pair[0].robot_id
        ).items():
            usual = fmean(gap for _, gap in own) if len(own) > 1 else overall
            comparable = len(own) > 1 or NUMBERED.search(case.key[0])
            for trial, gap in own:
                excess = gap - (case.gap if shared else overall)
                rows.append((unit, gap, excess, (comparable and trial.time) or np.nan, gap - usual))
    units = {
        unit: np.array([row[1:] for row in own]).T
        for unit, own in grouped(rows, lambda row: row[0]).items()
        if unit
    }
    means = np.array([own[1].mean() for own in units.values()])
    counts = np.array([own.shape[1] for own in units.values()])
    noise = sum(own[1].var() * own.shape[1] for own in units.values()) / max(1, (counts - 1).sum())
    found = {}
    for i, (unit, (gaps, _, times, changes)) in enumerate(units.items()):
        others, differs = np.delete(means, i), None
        if len(others) > 1:
            spread = np.sqrt(max(others.var(ddof=1), noise / counts[i]))
            differs = bool(abs(means[i] - others.mean()) > APART * spread + 1e-12)
        known = ~np.isnan(times)
        about = {"trials": len(gaps), "mean_gap": float(gaps.mean()), "differs": differs}
        found[unit] = about | {"drift": _drift(times[known], changes[known])}
    return found


def _drift(times: Floats, gaps: Floats) -> dict[str, Any] | None:
    """A straight line, whose interval allows for neighbours that resemble each other."""
    if len(times) < LEAST_FOR_DRIFT or not np.ptp(times):
        return None
    order = times.argsort()
    days, gaps = (times[order] - times.mean()) / DAY, gaps[order] - gaps.mean()
    slope = days @ gaps / (days @ days)
    left = gaps - slope * days
    alike = float(np.clip(left[1:] @ left[:-1] / (left @ left or 1.0), 0.0, 0.95))
    freedom = max(1.0, (len(times) - 2) * (1 - alike) / (1 + alike))
    half = student(freedom, DRIFT_LEVEL) * np.sqrt(left @ left / freedom / (days @ days))
    return {
        "per_day": float(slope),
        "low": float(slope - half),
        "high": float(slope + half),
        "days": float(np.ptp(days)),
        "drifts": bool(abs(slope) > half + 1e-12),
    }
