"""One part's daily values since it was last renewed, and the limit at which it is worn."""

import math
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.parameters import ParameterSeries
from gap_monitor.tools.report.trend import SECONDS_PER_DAY, Points, fit_slope
from gap_monitor.utils.errors import unknown

#: The default limits: times the value on the new unit, the strength that is left, and s more delay.
WORN_FACTOR, WORN_STRENGTH, WORN_DELAY = 2.0, 0.8, 0.01
#: A drift or a step counts once it covers this share of the way from the new value to the limit.
MIN_SHARE = 0.15
#: A step of this share towards the limit, at a swap, shows a part that is stiffer even when new.
STIFFER_SHARE = 0.3
#: A step is the difference between the medians of this many days on each side of it. It must also
#: be ``STEP_SIGMAS`` times the usual change from one day to the next.
STEP_DAYS = 5
STEP_SIGMAS = 3.0
#: A unit that has stood for this many s has not worn meanwhile, so its trend is split there.
#: That is not done if it has three pauses of about that length, which are then its routine.
LONG_PAUSE = 60 * SECONDS_PER_DAY


class PartLife(NamedTuple):
    """All values are multiplied by ``sign``, so that wear always raises them."""

    sign: float
    #: The whole part of a point's stretch counts the unit's changes, and the rest is its policy.
    days: Points
    when_new: float
    limit: float
    has_users_limit: bool
    bias: float  # How far all of the newest values may be off together, at 95%.

    @property
    def room(self) -> float:
        """The way from new to worn. It is next to none if the new part breaks its limit."""
        return max(self.limit - self.when_new, 1e-12)

    def share_at(self, value: float) -> float:
        return (value - self.when_new) / self.room


def part_life(name: str, series: ParameterSeries, limits: Mapping[str, float]) -> PartLife | None:
    """None for a parameter with no limit. Of ``limits``, the last pattern that matches counts."""
    quantity = name.rpartition("/")[2]
    sign = -1.0 if quantity == "strength" else 1.0
    given = [limit for pattern, limit in limits.items() if fnmatchcase(name, pattern)]
    width = float(np.median(series.widths))
    if not given and _default_limit(quantity, series.first_baseline, width) is None:
        return None
    waits = np.diff(series.times, prepend=series.times[0])
    pauses = np.cumsum(waits > max(LONG_PAUSE, 2 * np.sort(waits)[-3:][0]))
    stretches = series.epochs + pauses + series.policies / (series.policies.max() + 1)
    days = Points(series.times, sign * series.values, np.ones(len(stretches)), stretches).by_day()
    bias = _bias(series)

    def life_from(first: int, when_new: float) -> PartLife:
        limit = given[-1] if given else _default_limit(quantity, sign * when_new, width)
        assert limit is not None
        since = days.where(slice(first, None))
        return PartLife(sign, since, when_new, sign * limit, bool(given), bias)

    life = life_from(0, sign * series.first_baseline)
    for first, before, after in _steps(days):
        share = (after - before) / life.room
        was_swapped = any(
            days.times[first - 1] < time <= days.times[first] for time in series.swaps
        )
        if share < -MIN_SHARE:
            life = life_from(first, life.when_new)
        elif was_swapped and share > STIFFER_SHARE:
            life = life_from(first, life.when_new + after - before)
    return life


def _default_limit(quantity: str, when_new: float, width: float) -> float | None:
    if quantity in ("friction", "damping", "armature"):
        return WORN_FACTOR * max(when_new, width)  # A joint may have had none to speak of.
    return {"strength": WORN_STRENGTH, "command_delay": when_new + WORN_DELAY}.get(quantity)


def _bias(series: ParameterSeries) -> float:
    """What the newest estimates' intervals allow beyond their scatter, which no mean removes."""
    newest = slice(-max(len(series.values) // 4, 2), None)
    changes = np.diff(series.values[newest])
    variance = float(np.mean(changes**2)) / 2 if len(changes) else 0.0
    half_width = float(np.median(series.widths[newest])) / 2
    return math.sqrt(max(half_width**2 - 4 * variance, 0.0))


def _steps(days: Points) -> Iterator[tuple[int, float, float]]:
    """Each change of the unit at which this part has stepped: its first day, and both levels.

    A mark names no part, so only the step shows whether this one was worked on.
    """
    changes = np.flatnonzero(np.diff(np.floor(days.stretches))) + 1
    usual = float(np.median(np.abs(np.diff(days.values)))) if len(changes) else 0.0
    for first in changes.tolist():
        before, after = _levels_around(days, first, 0.0)
        if abs(after - before) > STEP_SIGMAS * usual:
            # A part that wears fast differs on the two sides with no step at all.
            near = days.where(slice(max(first - 3 * STEP_DAYS, 0), first + STEP_DAYS))
            slope = fit_slope(near, STEP_DAYS)
            before, after = _levels_around(days, first, slope.per_day if slope else 0.0)
            if abs(after - before) > STEP_SIGMAS * usual:
                yield first, before, after


def _levels_around(days: Points, first: int, per_day: float) -> tuple[float, float]:
    """The medians of the days before ``first`` and from it on, each carried to it along a slope."""
    values = days.values - per_day * (days.times - days.times[first]) / SECONDS_PER_DAY
    before, after = values[max(first - STEP_DAYS, 0) : first], values[first : first + STEP_DAYS]
    return float(np.median(before)), float(np.median(after))


def unmatched_limits(names: list[str], limits: Mapping[str, float]) -> Iterator[str]:
    """A note on each pattern that fits none of these parameters."""
    for pattern in limits:
        if names and not any(fnmatchcase(name, pattern) for name in names):
            yield f"parts: {unknown('parameter', pattern, names)}"
