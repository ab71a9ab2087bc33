"""The candidate on its own, against the limits that the user has set."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gap_monitor.config.limits import ALERT_RATE, GAP, Share
from gap_monitor.tools.gate.clusters import Sample
from gap_monitor.tools.gate.outcomes import (
    REAL,
    SIM,
    SUCCESS,
    UNIT,
    Outcomes,
    batches_of,
    is_rate_name,
    metric_names,
    outcomes_of,
)
from gap_monitor.tools.gate.results import LimitResult, Verdict
from gap_monitor.tools.gate.sequences import UNBOUNDED, Interval, finite, poisson_rate
from gap_monitor.tools.report.batches import NEW_ALERTS, SECONDS
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

#: Nothing passes while a larger share of the episodes is left out.
MAX_LEFT_OUT = 0.1


def _verdict_on(interval: Interval, least: float) -> Verdict:
    """Whether a mean is above ``least``."""
    if interval.low > least:
        return Verdict.PASS
    return Verdict.FAIL if interval.high < least else Verdict.INSUFFICIENT


def judge_limits(
    evidence: Evidence, outcomes: Outcomes, policy_id: str, limits: Mapping[str, float]
) -> Iterator[LimitResult]:
    """``outcomes`` are those of the gate's metric.

    Raises ``InputError`` on a limit that no number of further episodes could settle.
    """
    names, episodes = metric_names(evidence), outcomes.episodes_of(policy_id)
    for name, limit in limits.items():
        if isinstance(limit, Share) and not (_is_share(name) or (name == GAP and outcomes.is_rate)):
            raise InputError(
                f"limits: {name} is no rate, so give its limit in its unit and not in %"
            )
        if name == GAP:
            yield _gap(outcomes, policy_id, limit)
        elif name == ALERT_RATE:
            yield _alert_rate(evidence, outcomes.metric, policy_id, limit)
        elif name in names:
            of_metric = outcomes if name == outcomes.metric else outcomes_of(evidence, name)
            _check_scale(of_metric := of_metric.only(policy_id), limit)
            yield _metric(of_metric, policy_id, limit, episodes)
        else:
            raise InputError(f"limits: {unknown('metric', name, [*names, GAP, ALERT_RATE])}")


def _is_share(metric: str) -> bool:
    return SUCCESS in metric.casefold() or metric.casefold().endswith(("share", "rate"))


def _check_scale(outcomes: Outcomes, limit: float) -> None:
    """A limit that pointed the wrong way, or had another scale, would be kept by any policy."""
    metric = outcomes.metric
    if not outcomes.better:
        raise InputError(
            f"limits: nothing says whether more or less {metric} is better. "
            "Give the results a column better"
        )
    if outcomes.is_rate and not 0 <= limit <= 1:
        raise InputError(f"limits: {metric} is from 0 to 1, so write {limit:g}% or {limit / 100:g}")
    if is_rate_name(metric) and not outcomes.is_rate and 0 < limit <= 1:
        raise InputError(
            f"limits: {metric}: {limit:g} is a rate, but the results are not from 0 to 1. "
            "Write those like 0.8 or 80%"
        )


def _sample(values: Floats, rows: Floats, bounds: Interval) -> Sample:
    return Sample(values, rows[:, [UNIT, UNIT]].astype(np.int64), bounds)


def _result(
    name: str, limit: float, value: float, interval: Interval, verdict: Verdict
) -> LimitResult:
    low, high = map(finite, interval)
    return LimitResult(
        name=name, limit=limit, value=finite(value), low=low, high=high, verdict=verdict
    )


def _metric(outcomes: Outcomes, policy_id: str, limit: float, episodes: int) -> LimitResult:
    """``episodes`` is how many the policy has run."""
    if not len(rows := outcomes.of_policy(policy_id)):
        return _result(outcomes.metric, limit, math.nan, UNBOUNDED, Verdict.INSUFFICIENT)
    sample, sign = (
        _sample(rows[:, REAL], rows, outcomes.bounds),
        1 if outcomes.more_is_better else -1,
    )
    oriented = sample if outcomes.more_is_better else sample.negated()
    interval, covered = oriented.interval(), outcomes.episodes_of(policy_id)
    verdict = _verdict_on(interval, sign * limit)
    if sign * limit == oriented.bounds.high == (1 if outcomes.more_is_better else 0):
        # No evidence can prove "never", so such a limit asks that it has not happened.
        verdict = Verdict.PASS if sample.mean == limit else Verdict.FAIL
        if verdict is Verdict.PASS and covered < (1 - MAX_LEFT_OUT) * episodes:
            verdict = Verdict.INSUFFICIENT
    ends = Interval(*sorted(sign * end + 0.0 for end in interval))
    return replace(_result(outcomes.metric, limit, sample.mean, ends, verdict), episodes=covered)


def _gap(outcomes: Outcomes, policy_id: str, limit: float) -> LimitResult:
    """The mean of real minus sim, which must be within the limit either way."""
    rows = outcomes.of_policy(policy_id)
    if not len(rows := rows[~np.isnan(rows[:, SIM])]):
        raise InputError(
            f"limits: {GAP} needs sim values of {outcomes.metric}, and {policy_id} has none"
        )
    gaps = rows[:, REAL] - rows[:, SIM]
    span = max(outcomes.bounds.high - outcomes.bounds.low, float(np.abs(gaps).max()))
    sample = _sample(gaps, rows, Interval(-span, span))
    as_it_is, mirrored = sample.interval(), sample.negated().interval()
    verdict = Verdict.of_all(_verdict_on(each, -limit) for each in (as_it_is, mirrored))
    return _result(GAP, limit, sample.mean, Interval(as_it_is.low, -mirrored.low), verdict)


def _alert_rate(evidence: Evidence, metric: str, policy_id: str, limit: float) -> LimitResult:
    alerts = hours = 0.0
    for batch in batches_of(evidence, metric):
        if (is_of_it := dict(batch.by_policy()).get(policy_id)) is not None:
            alerts += float(batch.column(NEW_ALERTS)[is_of_it].sum())
            hours += float(batch.column(SECONDS)[is_of_it].sum()) / 3600
    if hours <= 0:
        raise InputError(f"limits: {ALERT_RATE} needs records, and {policy_id} has none with times")
    low, high = interval = poisson_rate(alerts, hours)
    verdict = _verdict_on(Interval(-high, -low), -limit)
    if not limit:
        verdict = Verdict.FAIL if alerts else Verdict.PASS
    return _result(ALERT_RATE, limit, alerts / hours, interval, verdict)
