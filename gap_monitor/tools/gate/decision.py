"""From the results of two policies to a verdict."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gap_monitor.config.limits import LimitsConfig, Share
from gap_monitor.tools.gate.breakdown import Group, worst_groups
from gap_monitor.tools.gate.clusters import Sample
from gap_monitor.tools.gate.limits import MAX_LEFT_OUT, judge_limits
from gap_monitor.tools.gate.outcomes import (
    CASE,
    POLICY,
    REAL,
    SUCCESS,
    UNIT,
    Outcomes,
    metric_names,
)
from gap_monitor.tools.gate.pairing import paired
from gap_monitor.tools.gate.planning import next_trials, units_disagree, what_is_lacking
from gap_monitor.tools.gate.results import (
    GateResult,
    GroupResult,
    LimitResult,
    PolicyTotals,
    Verdict,
)
from gap_monitor.tools.gate.sequences import UNBOUNDED, Interval, finite
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

#: By how much a rate of success may be lower, or any other metric worse as a share of its mean.
DEFAULT_MARGIN = Share(0.05)
#: The most policies that a note names.
MAX_NAMED = 10


class _Reason(NamedTuple):
    verdict: Verdict  # What it alone would give.
    text: str


def default_metric(evidence: Evidence) -> str | None:
    names = metric_names(evidence)
    return SUCCESS if SUCCESS in names else names[0] if len(names) == 1 else None


def decide(
    evidence: Evidence, outcomes: Outcomes, candidate: str, against: str, settings: LimitsConfig
) -> GateResult:
    """Raises ``InputError`` on a policy, a margin or a limit that does not suit the results."""
    _check_policies(outcomes, candidate, against)
    outcomes = outcomes.only(candidate, against)
    more_is_better = outcomes.more_is_better
    totals = {policy_id: _totals(outcomes, policy_id) for policy_id in (candidate, against)}
    given = DEFAULT_MARGIN if settings.margin is None else settings.margin
    margin = _in_metric_unit(given, outcomes, totals[against])

    new, old = outcomes.of_policy(candidate), outcomes.of_policy(against)
    sample, cases, unused = paired(new, old, outcomes.bounds)
    gains = sample if sample is None or more_is_better else sample.negated()
    interval = gains.interval() if gains else UNBOUNDED
    low, high = interval if more_is_better else Interval(-interval.high, -interval.low)
    if outcomes.is_rate:
        low, high = max(low, -1.0), min(high, 1.0)
    by_case = worst_groups(gains, cases, [case.case_id for case in outcomes.cases]) if gains else []
    by_unit = worst_groups(gains, gains.units[:, 0], outcomes.units) if gains else []
    limits = list(judge_limits(evidence, outcomes, candidate, settings.limits))

    comparison = _comparison(gains, margin)
    reasons = [comparison]
    if comparison.verdict is Verdict.PASS:
        holes = _holes(outcomes, new, old, unused, *totals.values())
        reasons = [_Reason(Verdict.INSUFFICIENT, hole) for hole in holes] or reasons
    reasons += _on_limits(limits)
    case_margin = math.inf
    if settings.case_margin is not None:
        case_margin = _in_metric_unit(settings.case_margin, outcomes, totals[against])
    reasons += _on_groups("in the case", by_case, margin, case_margin)
    reasons += _on_groups("on the unit", by_unit, margin, math.inf)
    verdict = Verdict.of_all(reason.verdict for reason in reasons)

    planned = []
    if verdict is Verdict.INSUFFICIENT:
        is_open = comparison.verdict is Verdict.INSUFFICIENT
        on_new_unit = bool(gains and is_open and units_disagree(gains, margin))
        planned = next_trials(outcomes, candidate, against, on_new_unit=on_new_unit)
    return GateResult(
        verdict=verdict,
        reasons=[text for _, text in sorted(reasons, key=lambda r: r.verdict is not verdict)],
        candidate=candidate,
        against=against,
        metric=outcomes.metric,
        unit=outcomes.unit,
        better="more" if more_is_better else "less",
        margin=margin,
        difference=finite(sample.mean if sample else math.nan),
        low=finite(low),
        high=finite(high),
        pairs=len(cases),
        policies=totals,
        by_case=_listed(by_case, outcomes),
        by_unit=_listed(by_unit, outcomes),
        limits=limits,
        next_trials=planned,
        notes=[*_notes(outcomes, sample, totals), *_notes_on_limits(limits, totals[candidate])],
    )


def _listed(groups: list[Group], outcomes: Outcomes) -> list[GroupResult]:
    results = [group.to_result(more_is_better=outcomes.more_is_better) for group in groups]
    return results if len(results) > 1 else []


def _check_policies(outcomes: Outcomes, candidate: str, against: str) -> None:
    if candidate == against:
        raise InputError("--candidate and --against name the same policy")
    if outcomes.policies == [""]:
        raise InputError("no result names its policy. A CSV needs a column policy_id")
    for option, policy_id, other in (
        ("--candidate", candidate, against),
        ("--against", against, candidate),
    ):
        if policy_id not in outcomes.policies:
            if not (rest := [name for name in outcomes.policies if name != other]):
                raise InputError(f"{option}: only {other!r} has results for {outcomes.metric}")
            problem = unknown("policy", policy_id, rest)
            raise InputError(f"{option}: among the results for {outcomes.metric}, {problem}")


def _in_metric_unit(margin: float, outcomes: Outcomes, incumbent: PolicyTotals) -> float:
    if outcomes.is_rate and margin >= 1:
        raise InputError(
            f"a margin of {margin:g} would pass any policy, as {outcomes.metric} is from 0 to 1. "
            "For five points, write 0.05 or 5%"
        )
    if outcomes.is_rate or not isinstance(margin, Share):
        return float(margin)
    if incumbent.mean == 0:
        raise InputError(
            f"the incumbent's mean {outcomes.metric} is 0, so give --margin in its unit"
        )
    return margin * abs(incumbent.mean or 0.0)


def _holes(
    outcomes: Outcomes,
    new: Floats,
    old: Floats,
    unused: int,
    of_new: PolicyTotals,
    of_old: PolicyTotals,
) -> Iterator[str]:
    """What the pairs leave out, where that may hide the candidate's failures."""
    if unused > MAX_LEFT_OUT * len(new):
        yield f"{unused} of the candidate's episodes have no like one of the incumbent's"
    if np.mean(~np.isin(old[:, CASE], new[:, CASE])) > MAX_LEFT_OUT:
        yield "The candidate has not run all of the incumbent's cases"
    shares = [each.missing / (each.missing + each.episodes) for each in (of_new, of_old)]
    if shares[0] - shares[1] > MAX_LEFT_OUT:
        yield f"{shares[0]:.0%} of the candidate's episodes have no value, against {shares[1]:.0%}"
    elif outcomes.is_rate and of_new.mean == 1 and shares[0] > MAX_LEFT_OUT:
        yield f"{shares[0]:.0%} of the candidate's episodes have no value, and may be its failures"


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


def _comparison(gains: Sample | None, margin: float) -> _Reason:
    verdict = gains.verdict(margin) if gains else Verdict.INSUFFICIENT
    if verdict is Verdict.INSUFFICIENT:
        return _Reason(verdict, what_is_lacking(gains, margin))
    if verdict is Verdict.PASS:
        return _Reason(verdict, f"Overall it is no worse, within the margin of {margin:.3g}")
    return _Reason(
        verdict, f"The candidate is worse, by more than the margin of {margin:.3g} so far"
    )


def _on_limits(limits: list[LimitResult]) -> Iterator[_Reason]:
    for limit in limits:
        if limit.verdict is Verdict.FAIL:
            yield _Reason(limit.verdict, f"It breaks the limit on {limit.name}")
        elif limit.verdict is Verdict.INSUFFICIENT:
            yield _Reason(
                limit.verdict, f"It has yet to show that it keeps the limit on {limit.name}"
            )


def _on_groups(where: str, groups: list[Group], margin: float, limit: float) -> Iterator[_Reason]:
    """The groups that are clearly worse than the margin. Only one beyond ``limit`` fails."""
    threshold = min(margin, limit) if len(groups) > 1 else limit  # One group is the whole.
    for group in groups:
        if group.interval.high < -threshold:
            verdict = Verdict.FAIL if group.interval.high < -limit else Verdict.PASS
            yield _Reason(
                verdict,
                f"It is clearly worse {where} {group.name or 'any'!r}, by {-group.mean:.3g}",
            )


def _notes(
    outcomes: Outcomes, sample: Sample | None, totals: dict[str, PolicyTotals]
) -> Iterator[str]:
    yield from outcomes.notes
    if not outcomes.better:
        yield f"More {outcomes.metric} counts as better. If less is, add a column better"
    if others := [repr(policy_id) for policy_id in outcomes.policies if policy_id not in totals]:
        yield f"The results of other policies are left out: {', '.join(others[:MAX_NAMED])}"
    if sample and len(sample.means_by_unit()) == 1:
        yield "All pairs are of one unit, so the verdict says nothing of others"
    for policy_id, total in totals.items():
        if total.missing:
            yield f"{total.missing} episodes of {policy_id} have no value, and are left out"


def _notes_on_limits(limits: list[LimitResult], candidate: PolicyTotals) -> Iterator[str]:
    for limit in limits:
        if limit.episodes is not None and limit.episodes < (1 - MAX_LEFT_OUT) * candidate.episodes:
            yield f"{limit.name} is known in only {limit.episodes} of {candidate.episodes} episodes"
