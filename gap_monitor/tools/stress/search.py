"""The smallest change of each kind that makes the policy fail, beside the robot's own gap."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gap_monitor.tools.fit.ranges import as_alerts_say
from gap_monitor.tools.parallel import Jobs, each
from gap_monitor.tools.stress.changes import Axis
from gap_monitor.tools.stress.what_if import WhatIf
from gap_monitor.twin.calibration import Estimate

#: Shares of an axis that are tried in turn, and how often the step that fails is then halved.
LADDER, HALVINGS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0), 4
#: A failure is sure once it also happens at a size this much smaller, on this many other units.
SURER, UNITS = 1.1, 2


def margins(
    what_if: WhatIf, axes: Sequence[Axis], fitted: Mapping[str, Estimate], jobs: Jobs
) -> list[dict[str, Any]]:
    """For each cause, at the place where it takes least. Those nearest to failing come first."""
    causes = list(dict.fromkeys(axis.cause for axis in axes))
    found = each(
        lambda cause: _margin(what_if, [a for a in axes if a.cause == cause]), causes, jobs
    )
    gaps = list(_gaps(what_if, fitted, {(axis.cause, axis.unit) for axis in axes}))
    for own in found:
        none, size = own.pop("none"), own["size"]
        sizes = [(gap, where) for cause, where, gap in gaps if cause == own["cause"]]
        towards = own["searched_to"] - none
        gap, where = max(sizes, key=lambda one: (one[0] - none) * towards, default=(None, None))
        used = None if gap is None or size is None else max(0.0, (gap - none) / (size - none))
        own |= {"measured": gap, "measured_at": where, "used": used}
    return sorted(found, key=lambda own: (-(own["used"] or 0), own["size"] is None))


def _margin(what_if: WhatIf, axes: Sequence[Axis]) -> dict[str, Any]:
    def failure(axis: Axis, share: float, unit: int = 0) -> str:
        return what_if.run([axis.at(share)], unit).failure

    weakest, least, how = axes[0], 1.0, ""
    for axis in axes:
        # Only a place that also fails at the least share so far is searched.
        if not (why := failure(axis, least)):
            continue
        low, high = 0.0, least
        for share in (own for own in LADDER if own < least):
            if found := failure(axis, share):
                high, why = share, found
                break
            low = share
        for _ in range(HALVINGS):
            if found := failure(axis, middle := (low + high) / 2):
                high, why = middle, found
            else:
                low = middle
        if high < least or not how:
            weakest, least, how = axis, high, why
    sure = least if how else 2.0
    while sure * SURER <= 1 and not all(failure(weakest, sure, 1 + i) for i in range(UNITS)):
        sure *= SURER
    return {
        "cause": weakest.cause,
        "where": weakest.where if how else None,
        "unit": weakest.unit,
        "size": weakest.at(least).size if how else None,
        "sure": weakest.at(sure * SURER).size if sure * SURER <= 1 else None,
        "failure": how,
        "searched_to": weakest.most,
        "none": weakest.none,
    }


def _gaps(
    what_if: WhatIf, fitted: Mapping[str, Estimate], units: set[tuple[str, str]]
) -> Iterator[tuple[str, str, float]]:
    """Cause, place and size: from a fit where that has the cause, else from the log's alerts."""
    said = (
        as_alerts_say(name, own.value, own.before)
        for name, own in fitted.items()
        if own.identifiable
    )
    known = list(filter(None, said))
    yield from known
    for alert in what_if.alerts:
        cause, size = alert.cause, alert.estimate
        if (
            size is not None
            and (cause, alert.unit) in units
            and all(cause != own[0] for own in known)
        ):
            yield cause, alert.where, abs(size) if cause == "sensor_bias" else size
