"""The candidate on its own, against the limits that the user has set."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gap_monitor.config.limits import ALERT_RATE, GAP
from gap_monitor.tools.gate.clusters import Sample
from gap_monitor.tools.gate.outcomes import REAL, SIM, UNIT, Outcomes, batches_of, outcomes_of
from gap_monitor.tools.gate.results import LimitResult, Verdict
from gap_monitor.tools.gate.sequences import UNBOUNDED, Interval, poisson_rate
from gap_monitor.tools.report.batches import NEW_ALERTS, SECONDS
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

_MISHAPS = ("falls", "collisions", "safety_stops")


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _verdict_on(interval: Interval, least: float) -> Verdict:
    """Whether a mean is above ``least``."""
    if interval.low > least:
        return Verdict.PASS
    return Verdict.FAIL if interval.high < least else Verdict.INSUFFICIENT


def judge_limits(
    evidence: Evidence, outcomes: Outcomes, policy_id: str, limits: Mapping[str, float]
) -> Iterator[LimitResult]:
    """``outcomes`` are those of the gate's metric. Raises ``InputError`` on an unknown name."""
    for name, limit in limits.items():
        if name == GAP:
            yield _gap(outcomes, policy_id, limit)
        elif name == ALERT_RATE:
            yield _alert_rate(evidence, outcomes.metric, policy_id, limit)
        elif name in evidence.metric_names:
            yield _metric(
                _with_direction(outcomes_of(evidence, name)).only(policy_id), policy_id, limit
            )
        else:
            valid = [*evidence.metric_names, GAP, ALERT_RATE]
            raise InputError(f"limits: {unknown('metric', name, valid)}")


def _with_direction(outcomes: Outcomes) -> Outcomes:
    """A limit that pointed the wrong way would be kept by the worst policy."""
    if outcomes.better:
        return outcomes
    if outcomes.metric in _MISHAPS:
        return replace(outcomes, better="less")
    raise InputError(
        f"limits: nothing says whether more or less {outcomes.metric} is better. "
        "Give the results a column better"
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


def _metric(outcomes: Outcomes, policy_id: str, limit: float) -> LimitResult:
    if not len(rows := outcomes.of_policy(policy_id)):
        return _result(outcomes.metric, limit, math.nan, UNBOUNDED, Verdict.INSUFFICIENT)
    sample, sign = (
        _sample(rows[:, REAL], rows, outcomes.bounds),
        1 if outcomes.more_is_better else -1,
    )
    oriented = sample if outcomes.more_is_better else sample.negated()
    interval = oriented.interval()
    verdict = _verdict_on(interval, sign * limit)
    if sign * limit == oriented.bounds.high == (1 if outcomes.more_is_better else 0):
        # No evidence can prove "never", so such a limit asks that it has not happened.
        verdict = Verdict.PASS if sample.mean == limit else Verdict.FAIL
    ends = Interval(*sorted(sign * end + 0.0 for end in interval))
    return _result(outcomes.metric, limit, sample.mean, ends, verdict)


def _gap(outcomes: Outcomes, policy_id: str, limit: float) -> LimitResult:
    """The mean of real minus sim, which must be within the limit either way."""
    rows = outcomes.of_policy(policy_id)
    if not len(rows := rows[~np.isnan(rows[:, SIM])]):
        return _result(GAP, limit, math.nan, UNBOUNDED, Verdict.INSUFFICIENT)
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
        return _result(ALERT_RATE, limit, math.nan, UNBOUNDED, Verdict.INSUFFICIENT)
    low, high = interval = poisson_rate(alerts, hours)
    verdict = _verdict_on(Interval(-high, -low), -limit)
    if not limit:
        verdict = Verdict.FAIL if alerts else Verdict.PASS
    return _result(ALERT_RATE, limit, alerts / hours, interval, verdict)
