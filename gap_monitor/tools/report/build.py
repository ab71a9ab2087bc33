"""Computing a report from its evidence."""

from collections.abc import Sequence
from statistics import fmean, pstdev

from gap_monitor.tools.report import advice
from gap_monitor.tools.report.cases import CasePool, CaseTrials, group_by, pool_trials
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.tools.report.fleet import compare_units
from gap_monitor.tools.report.intervals import mean_margin
from gap_monitor.tools.report.ranking import rank_policies
from gap_monitor.tools.report.results import (
    CaseResult,
    GapDirection,
    LabelResult,
    MetricResult,
    Report,
)
from gap_monitor.tools.report.schedule import plan_trials
from gap_monitor.tools.report.trials import NEGLIGIBLE_GAP, Trial

#: A case has priority if its absolute gap exceeds this many standard deviations of the cases' gaps.
DEFAULT_ALPHA = 2.0
#: The default number of further trials on hardware that a report plans.
DEFAULT_BUDGET = 10
#: Gaps are one-sided when their absolute mean is at least this share of their mean absolute value.
#: It is below 1, so that a few small gaps of the other sign do not count.
ONE_SIDED_SHARE = 0.8
#: Gaps are rounded to this many decimals for ranking, so that floating-point error does not reorder
#: cases with equal gaps.
_RANKED_DECIMALS = 12


def build_report(
    evidence: Evidence,
    sim_trials: Sequence[Trial] = (),
    alpha: float = DEFAULT_ALPHA,
    budget: int = DEFAULT_BUDGET,
) -> Report:
    """Compute each metric's gaps, priority cases and warnings from the evidence.

    ``sim_trials`` are another simulator's results, and replace the twin's values of their metrics.
    """
    pools = pool_trials(evidence.trials, sim_trials)
    failing = advice.cases_failing_on_both_sides(pools.values())
    metrics = {}
    warnings = list(advice.source_warnings(list(pools.values()), evidence.episodes))
    for name, pool in pools.items():
        if pool.cases:
            metrics[name] = _metric_result(pool, alpha, budget)
            warnings += advice.result_warnings(name, pool, metrics[name], failing)
        warnings += advice.omission_warnings(name, pool)
    return Report(alpha=alpha, metrics=metrics, warnings=warnings, notes=evidence.notes)


def _metric_result(pool: CasePool, alpha: float, budget: int) -> MetricResult:
    cases = sorted(pool.cases, key=lambda case: -round(abs(case.gap), _RANKED_DECIMALS))
    gaps = [case.gap for case in cases]
    mean = fmean(gaps)
    sigma = pstdev(gaps)
    margin = mean_margin(gaps)
    priority_threshold = alpha * sigma + NEGLIGIBLE_GAP
    by_label = group_by(cases, lambda case: case.failure_label)
    return MetricResult(
        unit=pool.first_trial.unit,
        better=pool.first_trial.better,
        metric_hash=pool.first_trial.metric_hash,
        panel_hash=pool.first_trial.panel_hash,
        mean_gap=mean,
        std_gap=sigma,
        low=None if margin is None else mean - margin,
        high=None if margin is None else mean + margin,
        direction=_direction(gaps),
        cases=[_case_result(case, priority_threshold) for case in cases],
        labels={label: _label_result(labelled) for label, labelled in by_label.items()},
        next_trials=plan_trials(pool, budget),
        ranking=rank_policies(cases, pool.first_trial.better),
        units=compare_units(cases),
    )


def _direction(gaps: Sequence[float]) -> GapDirection:
    if not any(gaps):
        return GapDirection.NONE
    if abs(fmean(gaps)) >= ONE_SIDED_SHARE * fmean(map(abs, gaps)):
        return GapDirection.ONE_SIDED
    return GapDirection.MIXED


def _case_result(case: CaseTrials, priority_threshold: float) -> CaseResult:
    margins = case.gap_margins()
    has_priority = abs(case.gap) > priority_threshold
    worst_trial = max(range(len(case.trials)), key=lambda i: abs(case.trial_gaps[i]))
    return CaseResult(
        case_id=case.key.case_id,
        policy_id=case.key.policy_id,
        sim=fmean(case.sims),
        real=fmean(case.reals),
        gap=case.gap,
        low=None if margins is None else case.gap - margins.below,
        high=None if margins is None else case.gap + margins.above,
        trials=len(case.trials),
        priority=has_priority,
        failure_label=case.failure_label,
        replay_uri=case.trials[worst_trial].replay_uri,
        next_action=advice.next_action(case.failure_label) if has_priority else "",
    )


def _label_result(ranked_cases: Sequence[CaseTrials]) -> LabelResult:
    worst = ranked_cases[0]
    return LabelResult(
        cases=len(ranked_cases),
        mean_gap=fmean(case.gap for case in ranked_cases),
        worst_gap=worst.gap,
        worst_case=worst.key.case_id,
    )
