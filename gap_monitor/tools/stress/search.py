"""The smallest change of each cause that makes the policy fail, beside the real robot's gap."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from gap_monitor.alerts.alert import Alert
from gap_monitor.tools.parallel import Jobs, parallel_map
from gap_monitor.tools.stress.changes import StressChange
from gap_monitor.tools.stress.results import StressMargin
from gap_monitor.tools.stress.what_if import WhatIf
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.parameters.stress_axis import StressAxis
from gap_monitor.twin.training import as_alert_estimate

#: The sizes that are tried in turn, as shares of the way from an axis's start to its end. A policy
#: may fail at one size and survive a larger one, so the search climbs from below before it bisects.
LADDER = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
#: The number of bisections between the last size that the policy survived and the first that
#: failed. Four narrow that interval to a sixteenth.
BISECTIONS = 4
#: A size is reported as sure to fail if it is ``SURE_FACTOR`` beyond a size at which all of
#: ``SIBLINGS`` slightly different robots fail too.
SURE_FACTOR = 1.1
SIBLINGS = 2


class _Boundary(NamedTuple):
    """The smallest share of an axis that was seen to fail, and how it failed."""

    axis: StressAxis
    share: float
    failure: str


class _MeasuredGap(NamedTuple):
    cause: str
    where: str
    size: float


def find_margins(
    what_if: WhatIf, axes: Sequence[StressAxis], fitted: Mapping[str, Estimate], jobs: Jobs
) -> list[StressMargin]:
    """Find the margin of each cause, and list first those that the real robot has most used up.

    ``fitted`` holds the estimates from a fit of the real robot, and is empty without a fit.
    """
    by_cause: dict[str, list[StressAxis]] = {}
    for axis in axes:
        by_cause.setdefault(axis.cause, []).append(axis)
    gaps = _measured_gaps(fitted, what_if.alerts, axes)
    margins = parallel_map(
        lambda cause: _margin(what_if, by_cause[cause], gaps), list(by_cause), jobs
    )
    return sorted(margins, key=lambda margin: (-(margin.used or 0), margin.size is None))


def _margin(
    what_if: WhatIf, axes: Sequence[StressAxis], gaps: Sequence[_MeasuredGap]
) -> StressMargin:
    """The margin of one cause at its weakest place. ``axes`` has an axis for each of its places."""
    weakest = _weakest_place(what_if, axes)
    axis = weakest.axis if weakest else axes[0]
    size = axis.size_at(weakest.share) if weakest else None
    gap = max(
        (gap for gap in gaps if gap.cause == axis.cause),
        key=lambda gap: (gap.size - axis.start) * (axis.end - axis.start),
        default=None,
    )
    used = None
    if gap and size is not None:
        used = max(0.0, (gap.size - axis.start) / (size - axis.start))
    return StressMargin(
        cause=axis.cause,
        where=axis.where if weakest else None,
        unit=axis.unit,
        size=size,
        sure=_sure_size(what_if, weakest) if weakest else None,
        failure=weakest.failure if weakest else "",
        searched_to=axis.end,
        measured=gap.size if gap else None,
        measured_at=gap.where if gap else None,
        used=used,
    )


def _failure_at(what_if: WhatIf, axis: StressAxis, share: float, sibling: int = 0) -> str:
    return what_if.run([StressChange(axis, axis.size_at(share))], sibling).failure


def _weakest_place(what_if: WhatIf, axes: Sequence[StressAxis]) -> _Boundary | None:
    """The failure boundary of the place that fails at the smallest share. None if none fails.

    A place is searched only if it also fails at the smallest failing share found so far.
    """
    weakest: _Boundary | None = None
    for axis in axes:
        share = weakest.share if weakest else 1.0
        if failure := _failure_at(what_if, axis, share):
            boundary = _narrowed(what_if, _Boundary(axis, share, failure))
            if not weakest or boundary.share < weakest.share:
                weakest = boundary
    return weakest


def _narrowed(what_if: WhatIf, boundary: _Boundary) -> _Boundary:
    """Climb the ladder up to a known failure, then bisect below the first rung that fails."""
    axis, survived = boundary.axis, 0.0
    failure_at = partial(_failure_at, what_if, axis)
    for share in LADDER:
        if share >= boundary.share:
            break
        if failure := failure_at(share):
            boundary = _Boundary(axis, share, failure)
            break
        survived = share
    for _ in range(BISECTIONS):
        middle = (survived + boundary.share) / 2
        if failure := failure_at(middle):
            boundary = _Boundary(axis, middle, failure)
        else:
            survived = middle
    return boundary


def _sure_size(what_if: WhatIf, boundary: _Boundary) -> float | None:
    """The size ``SURE_FACTOR`` beyond the first at which all siblings fail too.

    Returns None if that size would lie beyond the axis's end.
    """
    axis, share = boundary.axis, boundary.share
    while share * SURE_FACTOR <= 1:
        if all(_failure_at(what_if, axis, share, sibling) for sibling in range(1, SIBLINGS + 1)):
            return axis.size_at(share * SURE_FACTOR)
        share *= SURE_FACTOR
    return None


def _measured_gaps(
    fitted: Mapping[str, Estimate], alerts: Iterable[Alert], axes: Sequence[StressAxis]
) -> list[_MeasuredGap]:
    """The real robot's gaps: from the fit for each cause it identified, else from the alerts."""
    gaps = []
    for name, estimate in fitted.items():
        if estimate.identifiable and (
            gap := as_alert_estimate(name, estimate.value, estimate.before)
        ):
            gaps.append(_MeasuredGap(*gap))
    fitted_causes = {gap.cause for gap in gaps}
    comparable = {(axis.cause, axis.unit) for axis in axes if axis.cause not in fitted_causes}
    for alert in alerts:
        if alert.estimate is not None and (alert.cause, alert.unit) in comparable:
            size = abs(alert.estimate) if alert.cause == "sensor_bias" else alert.estimate
            gaps.append(_MeasuredGap(alert.cause, alert.where, size))
    return gaps
