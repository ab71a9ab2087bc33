"""The parts whose running parameters drift, and when each will cross its limit."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from fnmatch import fnmatchcase

import numpy as np

from gap_monitor.tools.report.drift import DRIFT_CONFIDENCE, SECONDS_PER_DAY, fit_line
from gap_monitor.tools.report.parameters import PAST, VALUE, WIDTH, ParameterSeries
from gap_monitor.tools.report.results import WearingPart
from gap_monitor.utils.jit import Floats

#: The default limits: times the value on the new unit, the strength that is left, and s more delay.
WORN_FACTOR, WORN_STRENGTH, WORN_DELAY = 2.0, 0.8, 0.01
#: Wear may set in late, so a line is fitted to each of these shares of the newest samples.
WINDOWS = (1.0, 0.5, 0.25)
#: A drift counts once it has covered this share of the way from the new unit's value to the limit.
MIN_SHARE = 0.15
#: It must have been seen for this many days. Within a shift, parts warm up and batteries run down.
MIN_DAYS = 3.0
#: The line under an earlier policy counts for this many days after that last ran.
POLICY_MEMORY = 30
#: A crossing further ahead than this many days is not reported.
MAX_DAYS_AHEAD = 365


def wearing_parts(
    parameters: Mapping[str, Mapping[str, ParameterSeries]], limits: Mapping[str, float]
) -> list[WearingPart]:
    """The soonest first. ``parameters`` are by unit and name, and ``limits`` by pattern."""
    limited = [
        (robot_id, name, series, limit)
        for robot_id, by_name in parameters.items()
        for name, series in by_name.items()
        if (limit := _limit_of(name, series, limits)) is not None
    ]
    # By Bonferroni's bound, the confidence holds for the whole fleet.
    confidence = 1 - (1 - DRIFT_CONFIDENCE) / max(len(limited) * len(WINDOWS), 1)
    found = (
        min(_crossings(*each, confidence), key=lambda part: part.days_left, default=None)
        for each in limited
    )
    return sorted(filter(None, found), key=lambda part: part.crosses)


def _limit_of(name: str, series: ParameterSeries, limits: Mapping[str, float]) -> float | None:
    matching = [limit for pattern, limit in limits.items() if fnmatchcase(name, pattern)]
    if matching:
        return matching[-1]
    when_new, quantity = series.when_new, name.rpartition("/")[2]
    if quantity in ("friction", "damping", "armature"):
        # A joint may have had none to speak of.
        return WORN_FACTOR * max(when_new, float(np.median(series.values[:, WIDTH])))
    return {"strength": WORN_STRENGTH, "command_delay": when_new + WORN_DELAY}.get(quantity)


def _windows(series: ParameterSeries) -> Iterator[Floats]:
    """Points for ``fit_line``. The trial of a new policy must not hide what the last one showed."""
    is_recent = series.times > series.times[-1] - POLICY_MEMORY * SECONDS_PER_DAY
    for stretch in set(series.stretches[is_recent]) - {PAST}:
        points = np.array([series.times, series.values[:, VALUE], np.ones(len(series.times))])
        points = points[:, series.stretches == stretch]
        for share in WINDOWS:
            yield points[:, round((1 - share) * points.shape[1]) :]


def _crossings(
    robot_id: str, name: str, series: ParameterSeries, limit: float, confidence: float
) -> Iterator[WearingPart]:
    room = limit - series.when_new
    for points in _windows(series):
        strict, line = fit_line(points, confidence), fit_line(points, 0.95)
        if not (strict and line and line.days >= MIN_DAYS and abs(line.slope) > strict.margin):
            continue
        if line.slope * line.days * math.copysign(1, room) <= MIN_SHARE * abs(room):
            continue
        # The interval takes the line's level and its slope both at their ends.
        way = limit - line.mean
        earliest, expected, latest = sorted(
            line.middle
            + SECONDS_PER_DAY * (way + sign * line.mean_margin) / (line.slope - sign * line.margin)
            for sign in (-1, 0, 1)
        )
        earliest, expected, latest = (max(t, points[0, 0]) for t in (earliest, expected, latest))
        if (days_left := (expected - line.end) / SECONDS_PER_DAY) <= MAX_DAYS_AHEAD:
            yield WearingPart(
                robot_id=robot_id,
                name=name,
                unit=series.unit,
                value=line.mean + line.slope * (line.end - line.middle) / SECONDS_PER_DAY,
                per_day=line.slope,
                limit=limit,
                days_left=days_left,
                crosses=date_text(expected),
                earliest=date_text(earliest),
                latest=date_text(latest),
            )


def date_text(time: float) -> str:
    """The day in UTC, in ISO 8601."""
    return datetime.fromtimestamp(min(max(time, 0), 2e11), timezone.utc).date().isoformat()
