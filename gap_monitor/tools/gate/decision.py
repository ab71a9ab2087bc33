"""From the results of two policies to a verdict."""

import math
from collections.abc import Iterator

import numpy as np

from gap_monitor.config.limits import LimitsConfig
from gap_monitor.tools.gate.clusters import Sample
from gap_monitor.tools.gate.limits import finite, judge_limits
from gap_monitor.tools.gate.outcomes import CASE, POLICY, REAL, UNIT, Outcomes
from gap_monitor.tools.gate.pairing import paired
from gap_monitor.tools.gate.planning import next_trials, what_is_lacking
from gap_monitor.tools.gate.results import GateResult, PolicyTotals, Verdict
from gap_monitor.tools.gate.sequences import UNBOUNDED, Interval
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

#: By how much a rate of success may be lower, or any other metric worse as a share of its mean.
DEFAULT_MARGIN = 0.05
#: Nothing passes while a larger share of the episodes is left out of the comparison.
MAX_LEFT_OUT = 0.1
#: The most policies that a note names.
MAX_NAMED = 10
_LIMIT_TEXTS = {
    Verdict.FAIL: "It breaks the limit on {}",
    Verdict.INSUFFICIENT: "It has yet to show that it keeps the limit on {}",
}


def default_metric(evidence: Evidence) -> str | None:
    names = evidence.metric_names
    return "success" if "success" in names else names[0] if len(names) == 1 else None


def decide(
    evidence: Evidence, outcomes: Outcomes, candidate: str, against: str, settings: LimitsConfig
) -> GateResult:
    """Raises ``InputError`` on a policy or a limit that the results do not have."""
    for option, policy_id in ("--candidate", candidate), ("--against", against):
        if policy_id not in outcomes.policies:
            problem = unknown("policy", policy_id, outcomes.policies)
            raise InputError(f"{option}: among the results with {outcomes.metric!r}, {problem}")
    if candidate == against:
        raise InputError("--candidate and --against name the same policy")
    outcomes = outcomes.only(candidate, against)
    totals = {policy_id: _totals(outcomes, policy_id) for policy_id in (candidate, against)}
    margin = (
        _default_margin(outcomes, totals[against]) if settings.margin is None else settings.margin
    )

    new, old = outcomes.of_policy(candidate), outcomes.of_policy(against)
    sample, unused = paired(new, old, outcomes.bounds)
    gains = sample if sample is None or outcomes.more_is_better else sample.negated()
    interval = gains.interval() if gains else UNBOUNDED
    comparison = gains.verdict(margin) if gains else Verdict.INSUFFICIENT
    low, high = interval if outcomes.more_is_better else Interval(-interval.high, -interval.low)
    if outcomes.is_rate:
        low, high = max(low, -1.0), min(high, 1.0)

    limits = list(judge_limits(evidence, outcomes, candidate, settings.limits))
    reasons = [_reason(comparison, gains, margin)]
    if comparison is Verdict.PASS and (holes := list(_holes(new, old, unused, *totals.values()))):
        comparison, reasons = Verdict.INSUFFICIENT, holes
    verdict = Verdict.of_all([comparison, *(limit.verdict for limit in limits)])
    reasons += [_LIMIT_TEXTS[x.verdict].format(x.name) for x in limits if x.verdict in _LIMIT_TEXTS]
    return GateResult(
        verdict=verdict,
        reasons=reasons,
        candidate=candidate,
        against=against,
        metric=outcomes.metric,
        unit=outcomes.unit,
        better="more" if outcomes.more_is_better else "less",
        margin=margin,
        difference=finite(sample.mean if sample else math.nan),
        low=finite(low),
        high=finite(high),
        pairs=len(sample.values) if sample else 0,
        policies=totals,
        limits=limits,
        next_trials=next_trials(outcomes, candidate, against)
        if verdict is Verdict.INSUFFICIENT
        else [],
        notes=[*outcomes.notes, *_notes(sample, totals, outcomes.policies)],
    )


def _default_margin(outcomes: Outcomes, incumbent: PolicyTotals) -> float:
    if incumbent.mean == 0 and not outcomes.is_rate:
        raise InputError(f"the incumbent's mean {outcomes.metric} is 0, so give --margin")
    return DEFAULT_MARGIN * (1.0 if outcomes.is_rate else abs(incumbent.mean or 0.0))


def _holes(
    new: Floats, old: Floats, unused: int, of_new: PolicyTotals, of_old: PolicyTotals
) -> Iterator[str]:
    """What the pairs leave out, where that may hide the candidate's failures."""
    if unused > MAX_LEFT_OUT * len(new):
        yield f"{unused} of the candidate's episodes have no like one of the incumbent's"
    if np.mean(~np.isin(old[:, CASE], new[:, CASE])) > MAX_LEFT_OUT:
        yield "The candidate has not run all of the incumbent's cases"
    shares = [each.missing / (each.missing + each.episodes) for each in (of_new, of_old)]
    if shares[0] - shares[1] > MAX_LEFT_OUT:
        yield f"{shares[0]:.0%} of the candidate's episodes have no value, against {shares[1]:.0%}"


def _totals(outcomes: Outcomes, policy_id: str) -> PolicyTotals:
    rows = outcomes.of_policy(policy_id)
    in_all = np.count_nonzero(outcomes.rows[:, POLICY] == outcomes.policies.index(policy_id))
    return PolicyTotals(
        episodes=len(rows),
        missing=int(in_all) - len(rows),
        mean=float(rows[:, REAL].mean()) if len(rows) else None,
        units=len(np.unique(rows[:, UNIT])),
        cases=len(np.unique(rows[:, CASE])),
    )


def _reason(comparison: Verdict, gains: Sample | None, margin: float) -> str:
    if comparison is Verdict.INSUFFICIENT:
        return what_is_lacking(gains, margin)
    if comparison is Verdict.PASS:
        return f"The candidate is no worse, within the margin of {margin:.3g}"
    return f"The candidate is worse, and by more than the margin of {margin:.3g} so far"


def _notes(
    sample: Sample | None, totals: dict[str, PolicyTotals], policies: list[str]
) -> Iterator[str]:
    if others := [repr(policy_id) for policy_id in policies if policy_id not in totals]:
        yield f"The results of other policies are left out: {', '.join(others[:MAX_NAMED])}"
    if sample and len(sample.means_by_unit()) == 1:
        yield "All pairs are of one unit, so the verdict says nothing of others"
    for policy_id, total in totals.items():
        if total.missing:
            yield f"{total.missing} episodes of {policy_id} have no value, and are left out"
