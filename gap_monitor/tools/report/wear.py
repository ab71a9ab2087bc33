"""The parts whose running parameters drift, and when each will cross its limit."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone
from itertools import product
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.drift import DRIFT_CONFIDENCE
from gap_monitor.tools.report.fleet import MIN_UNITS
from gap_monitor.tools.report.intervals import CONFIDENCE, student_t
from gap_monitor.tools.report.parameters import ParameterSeries
from gap_monitor.tools.report.part_life import MIN_SHARE, PartLife, part_life
from gap_monitor.tools.report.results import WearingPart
from gap_monitor.tools.report.trend import SECONDS_PER_DAY, Points, Slope, fit_slope

#: Wear may set in late, so a line is fitted to each of these shares of the newest days.
WINDOWS = (1.0, 0.5, 0.25)
#: Chance or the season seldom takes a part this share of the way from new to its limit.
FAR_SHARE = 0.5
#: The part's level is that under the policy which ran on most of this many last days.
LEVEL_DAYS = 30
#: A crossing further ahead than this many days is not reported.
MAX_DAYS_AHEAD = 365
#: A part with no trend is named once it has been beyond the user's limit on so many days in a row.
MIN_DAYS_BEYOND = 3
#: Beside a clearer drift of its joint, a parameter must have moved by this many times its bias.
MIN_CLARITY = 2.0


class _Crossing(NamedTuple):
    """Values are as ``PartLife`` turns them, and times are in s since 1970."""

    expected: float
    earliest: float
    latest: float
    level: float  # On the part's last day.
    per_day: float


def wearing_parts(
    parameters: Mapping[str, Mapping[str, ParameterSeries]], limits: Mapping[str, float]
) -> list[WearingPart]:
    """The soonest first. ``parameters`` are by unit and name, and ``limits`` by pattern."""
    lives = defaultdict[str, dict[str, PartLife]](dict)
    for robot_id, by_name in parameters.items():
        for name, series in by_name.items():
            if life := part_life(name, series, limits):
                lives[name][robot_id] = life
    # By Bonferroni's bound, the confidence holds for the whole fleet.
    tests = len(WINDOWS) * sum(map(len, lives.values()))
    confidence = 1 - (1 - DRIFT_CONFIDENCE) / max(tests, 1)
    parts, clarities = [], []
    for name, by_unit in lives.items():
        for robot_id, life in by_unit.items():
            siblings = [other for other in by_unit.values() if other is not life]
            beyond = _already_beyond(life)
            if crossing := _soonest(life, siblings, confidence) or beyond:
                unit = parameters[robot_id][name].unit
                parts.append(_result(robot_id, name, unit, life, crossing))
                change = crossing.level - life.when_new
                clarities.append(change / life.bias if life.bias and not beyond else math.inf)
    return sorted(_without_side_effects(parts, clarities), key=lambda part: part.crosses)


def _without_side_effects(parts: list[WearingPart], clarities: list[float]) -> list[WearingPart]:
    """A change drags the estimates of its joint's other parameters along, and widens them.

    ``clarities`` are the parts' changes, each over its ``PartLife.bias``.
    """
    joints = [(part.robot_id, part.name.rpartition("/")[0]) for part in parts]
    clearest = defaultdict[tuple[str, str], float](float)
    for joint, clarity in zip(joints, clarities, strict=True):
        clearest[joint] = max(clearest[joint], clarity)
    return [
        part
        for part, joint, clarity in zip(parts, joints, clarities, strict=True)
        if clarity >= min(clearest[joint], MIN_CLARITY)
    ]


def _soonest(life: PartLife, siblings: Sequence[PartLife], confidence: float) -> _Crossing | None:
    crossings = []
    for window, slope in _slopes(life.days):
        if slope.per_day <= slope.margin(CONFIDENCE):
            continue
        crossing = _extrapolated(window, slope, life)
        share, drifted = life.share_at(crossing.level), _drifted_share(crossing, window, life)
        is_clear = slope.per_day > slope.margin(confidence)
        if drifted >= FAR_SHARE or (
            drifted > MIN_SHARE
            and is_clear
            and (share >= FAR_SHARE or not _is_shared(slope, window, siblings))
        ):
            crossings.append(crossing)
    if not crossings:
        return None
    soonest = min(crossings)
    return soonest._replace(earliest=min(soonest.earliest, _if_it_speeds_up(life, soonest)))


def _slopes(days: Points) -> Iterator[tuple[Points, Slope]]:
    for share in WINDOWS:
        window = days.where(slice(round((1 - share) * len(days.times)), None))
        if slope := fit_slope(window):
            yield window, slope


def _extrapolated(window: Points, slope: Slope, life: PartLife) -> _Crossing:
    """The interval takes the line's level and its slope both at their ends."""
    current = window.where(window.stretches == _current_stretch(window))
    middle, mean = np.average([current.times, current.values], axis=1, weights=current.weights)
    t = student_t(slope.degrees_of_freedom, CONFIDENCE)
    level_margin = math.hypot(t * slope.sigma / math.sqrt(current.weights.sum()), life.bias)
    times = [
        middle
        + SECONDS_PER_DAY
        * (life.limit - mean + way * level_margin)
        / (slope.per_day + steep * t * slope.error)
        for way, steep in [(0, 0), *product((-1, 1), repeat=2)]
    ]
    times = [max(float(time), window.times[0]) for time in times]
    level = mean + slope.per_day * (window.times[-1] - middle) / SECONDS_PER_DAY
    return _Crossing(times[0], min(times), max(times), float(level), slope.per_day)


def _current_stretch(window: Points) -> float:
    """The trial of a new policy must not hide what the usual one shows."""
    recent = window.stretches[window.times > window.times[-1] - LEVEL_DAYS * SECONDS_PER_DAY]
    recent = recent[np.floor(recent) == np.floor(recent[-1])]
    stretches, counts = np.unique(recent, return_counts=True)
    return float(stretches[len(counts) - 1 - counts[::-1].argmax()])


def _drifted_share(crossing: _Crossing, window: Points, life: PartLife) -> float:
    """The share of the way to its limit that the part has covered by this slope, and not by steps.

    It is 0 if the estimates may all be off by as much, or the limit is too far ahead.
    """
    start, end = window.times[0], window.times[-1]
    change = crossing.level - life.when_new
    if change <= life.bias or crossing.expected > end + MAX_DAYS_AHEAD * SECONDS_PER_DAY:
        return 0.0
    return float(min(change, crossing.per_day * (end - start) / SECONDS_PER_DAY) / life.room)


def _is_shared(slope: Slope, window: Points, siblings: Sequence[PartLife]) -> bool:
    """Whether the siblings' median has half of this slope on the same days, as with the season."""
    start, end = window.times[0], window.times[-1]
    spans = (s.days.where((s.days.times >= start) & (s.days.times <= end)) for s in siblings)
    theirs = [other.per_day for other in map(fit_slope, spans) if other]
    return len(theirs) >= MIN_UNITS - 1 and float(np.median(theirs)) >= slope.per_day / 2


def _if_it_speeds_up(life: PartLife, crossing: _Crossing) -> float:
    """The crossing if the slope seems to have grown, and goes on growing as fast as it may have."""
    count = len(life.days.times)
    thirds = [life.days.where(slice(count * n // 3, count * (n + 1) // 3)) for n in (1, 2)]
    before, after = map(fit_slope, thirds)
    if not (before and after) or (way := life.limit - crossing.level) <= 0:
        return math.inf
    gain = after.per_day - before.per_day
    margin = math.hypot(before.margin(CONFIDENCE), after.margin(CONFIDENCE))
    if after.per_day <= 0 or gain <= margin / 2:
        return math.inf
    earlier, later, end = thirds[0].times.mean(), thirds[1].times.mean(), life.days.times[-1]
    growth = (gain + margin) * SECONDS_PER_DAY / (later - earlier)
    now = after.per_day + growth * (end - later) / SECONDS_PER_DAY
    days = 2 * way / (now + math.sqrt(now**2 + 2 * growth * way))
    return float(end + days * SECONDS_PER_DAY)


def _already_beyond(life: PartLife) -> _Crossing | None:
    """A limit of the user's holds however the part got there."""
    times, values = life.days.times, life.days.values
    first = int(np.flatnonzero(values < life.limit).max(initial=-1)) + 1
    if not life.has_users_limit or len(set(times[first:] // SECONDS_PER_DAY)) < MIN_DAYS_BEYOND:
        return None
    level = float(np.median(values[-MIN_DAYS_BEYOND:]))
    return _Crossing(times[first], times[max(first - 1, 0)], times[first], level, 0.0)


def _result(
    robot_id: str, name: str, unit: str, life: PartLife, crossing: _Crossing
) -> WearingPart:
    end = life.days.times[-1]
    return WearingPart(
        robot_id=robot_id,
        name=name,
        unit=unit,
        value=life.sign * crossing.level,
        last_seen=date_text(end),
        per_day=life.sign * crossing.per_day,
        limit=life.sign * life.limit,
        days_left=float(crossing.expected - end) / SECONDS_PER_DAY,
        crosses=date_text(crossing.expected),
        earliest=date_text(crossing.earliest),
        latest=date_text(crossing.latest),
    )


def date_text(time: float) -> str:
    """The day in UTC, in ISO 8601."""
    return datetime.fromtimestamp(min(max(time, 0), 2e11), timezone.utc).date().isoformat()
