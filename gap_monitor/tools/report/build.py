"""The report, as the JSON that every other form is made from."""

from collections.abc import Sequence
from statistics import fmean, pstdev
from typing import Any

from gap_monitor.tools.report import advice
from gap_monitor.tools.report.cases import Case, Pool, grouped, pools, reach
from gap_monitor.tools.report.fleet import fleet
from gap_monitor.tools.report.ranking import ranking
from gap_monitor.tools.report.schedule import next_trials
from gap_monitor.tools.report.trials import UNNAMED, Evidence, Trial

Report = dict[str, Any]
ALPHA, BUDGET = 2.0, 10
#: Gaps are one-sided when their mean is this share of their mean size.
ONE_SIDED = 0.8
_RATES = ("success", UNNAMED)


def build(
    evidence: Evidence, joined: Sequence[Trial] = (), alpha: float = ALPHA, budget: int = BUDGET
) -> Report:
    """``joined`` has another simulator's results, which replace the twin's for their metrics."""
    found = pools(evidence.trials, joined)
    rates = (p for p in found.values() if p.first.metric in _RATES and p.first.better != "less")
    failed = {key for pool in rates for key in advice.failing(pool.cases)}
    metrics, warnings = {}, list(_of_evidence(evidence, found))
    for name, pool in found.items():
        both_fail = []
        if pool.cases:
            own = metrics[name] = _metric(pool, alpha, budget)
            small = {(c["case_id"], c["policy_id"]) for c in own["cases"] if not c["priority"]}
            both_fail = [
                c
                for c in pool.cases
                if c.key in failed and (pool.first.metric in _RATES or c.key in small)
            ]
        warnings += [
            {"kind": kind, "metric": name, "cases": cases, "message": text}
            for kind, cases, text in advice.warnings(pool, both_fail)
        ]
    return {"alpha": alpha, "metrics": metrics, "warnings": warnings, "notes": evidence.notes}


def _of_evidence(evidence: Evidence, found: dict[str, Pool]) -> list[dict[str, Any]]:
    texts = {}
    if len(found) > len({pool.first.metric for pool in found.values()}):
        texts["metric_mismatch"] = (
            "Metric definitions or panels differ, so these results are not pooled. "
            "Each smaller group has its hashes after the metric's name"
        )
    twins = {
        (own["robot_id"], own["model_hash"], own["calibration_hash"]) for own in evidence.records
    }
    if len(twins) > len({twin[0] for twin in twins}):
        texts["several_twins"] = "A unit's records come from more than one model or calibration"
    return [
        {"kind": kind, "metric": "", "cases": [], "message": own} for kind, own in texts.items()
    ]


def _metric(pool: Pool, alpha: float, budget: int) -> dict[str, Any]:
    cases = sorted(pool.cases, key=lambda case: -round(abs(case.gap), 12))
    gaps, first = [case.gap for case in cases], pool.first
    mean, deviation, half = fmean(gaps), pstdev(gaps), reach(gaps)
    side = "one_sided" if abs(mean) >= ONE_SIDED * fmean(map(abs, gaps)) else "mixed"
    found = {
        "unit": first.unit,
        "better": first.better,
        "metric_hash": first.metric_hash,
        "panel_hash": first.panel_hash,
        "mean_gap": mean,
        "std_gap": deviation,
        "low": None if half is None else mean - half,
        "high": None if half is None else mean + half,
        "direction": side if any(gaps) else "none",
        "cases": [_case(case, abs(case.gap) > alpha * deviation + 1e-12) for case in cases],
        "labels": {
            label: {
                "cases": len(own),
                "mean_gap": fmean(case.gap for case in own),
                "worst_gap": own[0].gap,
                "worst_case": own[0].key[0],
            }
            for label, own in grouped(cases, lambda case: case.label).items()
        },
        "next_trials": next_trials(pool, budget),
    }
    optional = {"ranking": ranking(cases, first.better), "units": fleet(cases)}
    return found | {key: value for key, value in optional.items() if value}


def _case(case: Case, priority: bool) -> dict[str, Any]:
    low, high = case.interval() or (None, None)
    worst = max(zip(case.gaps, case.trials, strict=True), key=lambda pair: abs(pair[0]))[1]
    return {
        "case_id": case.key[0],
        "policy_id": case.key[1],
        "sim": fmean(case.sims),
        "real": fmean(case.reals),
        "gap": case.gap,
        "low": low,
        "high": high,
        "trials": len(case.reals),
        "priority": priority,
        "failure_label": case.label,
        "replay_uri": worst.replay_uri,
        "next_action": advice.next_action(case.label) if priority else "",
    }
