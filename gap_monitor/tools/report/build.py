"""Computing a report from its evidence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

from gap_monitor.recording.records_file import GONE_SCHEME
from gap_monitor.tools.report import advice
from gap_monitor.tools.report.cases import CaseTally
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.tools.report.intervals import mean_margin
from gap_monitor.tools.report.joining import SimResults
from gap_monitor.tools.report.part_life import unmatched_limits
from gap_monitor.tools.report.pools import CasePool, LabelTally, pool_trials
from gap_monitor.tools.report.ranking import rank_policies
from gap_monitor.tools.report.results import (
    CaseResult,
    GapDirection,
    LabelResult,
    MetricResult,
    PolicyGap,
    Report,
)
from gap_monitor.tools.report.schedule import plan_trials
from gap_monitor.tools.report.trials import ROUNDING_ERROR, Trial
from gap_monitor.tools.report.wear import wearing_parts

#: A case has priority if its absolute gap exceeds this many standard deviations of the cases' gaps.
DEFAULT_ALPHA = 2.0
#: The default number of further trials on hardware that a report plans.
DEFAULT_BUDGET = 10
#: Gaps are one-sided when their absolute mean is at least this share of their mean absolute value.
#: It is below 1, so that a few small gaps of the other sign do not count.
ONE_SIDED_SHARE = 0.8
#: No gap under this size, in the metric's unit, has priority, even if the metric itself is about
#: zero. In SI units it is below what a robot's sensors resolve.
MIN_PRIORITY_GAP = 1e-5
#: The most cases of records that a report lists, over all metrics. This bounds its memory.
MAX_LISTED_CASES = 50_000
#: Each metric may list this many cases, however many metrics there are.
MIN_LISTED_CASES = 1000


def build_report(
    evidence: Evidence,
    sim_trials: Sequence[Trial] = (),
    alpha: float = DEFAULT_ALPHA,
    budget: int = DEFAULT_BUDGET,
    part_limits: Mapping[str, float] = MappingProxyType({}),
) -> Report:
    """Compute each metric's gaps, priority cases and warnings from the evidence.

    ``sim_trials`` are another simulator's results, and replace the twin's values of their metrics.
    """
    max_cases = max(MIN_LISTED_CASES, MAX_LISTED_CASES // max(1, len(evidence.metric_names)))
    pools = pool_trials(
        evidence.csv_trials, evidence.history.batches(), SimResults(sim_trials), max_cases
    )
    failing = advice.cases_failing_on_both_sides(pools.values())
    metrics = {}
    warnings = list(advice.source_warnings(list(pools.values()), evidence.history.sources))
    for name, pool in pools.items():
        if pool.cases:
            metrics[name] = _metric_result(pool, evidence, alpha, budget)
            warnings += advice.result_warnings(name, pool, metrics[name], failing)
        warnings += advice.omission_warnings(name, pool)
    notes = [*evidence.notes, *_notes_on_pools(pools), *_notes_on_replays(metrics)]
    parameters = evidence.history.parameters
    names = list(dict.fromkeys(name for by_name in parameters.values() for name in by_name))
    notes += unmatched_limits(names, part_limits)
    wear = wearing_parts(parameters, part_limits)
    return Report(alpha=alpha, metrics=metrics, warnings=warnings, notes=notes, wear=wear)


def _metric_result(pool: CasePool, evidence: Evidence, alpha: float, budget: int) -> MetricResult:
    mean = pool.gaps.mean
    margin = mean_margin(pool.gaps)
    priority_gap = max(alpha * pool.gaps.sigma, pool.negligible_gap, MIN_PRIORITY_GAP)
    labels = sorted(pool.labels.items(), key=lambda entry: entry[1].worst.rank, reverse=True)
    policies = {name: PolicyGap(g.count, g.mean) for name, g in pool.policies.items() if g.count}
    return MetricResult(
        unit=pool.unit,
        better=pool.first_trial.better,
        metric_hash=pool.first_trial.metric_hash,
        panel_hash=pool.first_trial.panel_hash,
        mean_gap=mean,
        std_gap=pool.gaps.sigma,
        priority_gap=priority_gap,
        low=None if margin is None else mean - margin,
        high=None if margin is None else mean + margin,
        direction=_direction(pool),
        case_count=pool.gaps.count,
        cases=[_case_result(case, evidence, priority_gap) for case in pool.cases],
        labels={label: _label_result(tally) for label, tally in labels},
        next_trials=plan_trials(pool, budget),
        ranking=rank_policies(pool.cases, pool.first_trial.better),
        units=pool.fleet.compare(pool.policies, pool.negligible_gap),
        policies=policies if len(policies) > 1 else {},
    )


def _direction(pool: CasePool) -> GapDirection:
    if abs(pool.cases[0].gap) <= pool.negligible_gap:
        return GapDirection.NONE
    if abs(pool.gaps.mean) >= ONE_SIDED_SHARE * pool.mean_absolute_gap:
        return GapDirection.ONE_SIDED
    return GapDirection.MIXED


def _case_result(case: CaseTally, evidence: Evidence, priority_gap: float) -> CaseResult:
    margins = case.gap_margins()
    has_priority = abs(case.gap) > priority_gap + ROUNDING_ERROR
    return CaseResult(
        case_id=case.key.case_id,
        policy_id=case.key.policy_id,
        sim=case.sim,
        real=case.real,
        gap=case.gap,
        low=None if margins is None else case.gap - margins.below,
        high=None if margins is None else case.gap + margins.above,
        trials=case.gaps.count,
        priority=has_priority,
        failure_label=case.failure_label,
        replay_uri=evidence.locate_replay(case.replay_uri),
        next_action=advice.next_action(case.failure_label) if has_priority else "",
    )


def _label_result(tally: LabelTally) -> LabelResult:
    return LabelResult(
        cases=tally.gaps.count,
        mean_gap=tally.gaps.mean,
        worst_gap=tally.worst.gap,
        worst_case=tally.worst.key.case_id,
    )


def _notes_on_pools(pools: Mapping[str, CasePool]) -> Iterator[str]:
    """Notes on the trials and cases that the results do not show. Metrics share an equal note."""
    names_by_note = defaultdict(list)
    for name, pool in pools.items():
        if pool.cases and pool.incomplete_count:
            counts = f"{pool.incomplete_count} of {pool.trial_count} trials"
            names_by_note[f"{counts} are left out, as a value is missing or NaN"].append(name)
        if len(pool.cases) < pool.gaps.count:
            counts = f"the {len(pool.cases)} largest gaps of {pool.gaps.count} cases"
            names_by_note[f"only {counts} are listed. The statistics cover all"].append(name)
    for note, names in names_by_note.items():
        yield f"{', '.join(names)}: {note}"


def _notes_on_replays(metrics: Mapping[str, MetricResult]) -> Iterator[str]:
    uris = {case.replay_uri for metric in metrics.values() for case in metric.cases}
    if count := sum(uri.startswith(f"{GONE_SCHEME}://") for uri in uris):
        yield (
            f"{count} of the cases' replays are gone: deleted to keep episodes.disk_limit, "
            "or not on this computer"
        )
