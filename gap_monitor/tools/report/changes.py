"""What has changed on each unit, when, and whether it is getting worse: a report's opening."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from gap_monitor.alerts import wording
from gap_monitor.alerts.alert import Kind
from gap_monitor.recording.alert_log import AlertEvent, date_of
from gap_monitor.tools.report.drift import SECONDS_PER_DAY
from gap_monitor.tools.report.records import ReportedEpisode
from gap_monitor.tools.report.results import Report
from gap_monitor.utils.enums import StrEnum

#: A fault has grown or shrunk if its size has moved by this factor, and out of its interval.
NOTABLE_FACTOR = 1.25
#: s for which a fault must have been known. Its first estimates are rough, and scatter by more.
MIN_TREND_TIME = 5.0
#: A time before this is not a date: the log counts from its own start, or from the robot's boot.
_EARLIEST_DATE = datetime(2001, 1, 1, tzinfo=timezone.utc)
#: s. A record's times may be anything, but a date has limits.
_LONGEST_RUN = 1e9


class Trend(StrEnum):
    """From the most pressing to the least."""

    WORSE = "getting worse"
    RECURRING = "keeps coming back"
    LASTING = "still open, and not seen to grow"
    BETTER = "still open, but smaller"
    ENDED = "has ended"


class Change(NamedTuple):
    """One fault of one unit, in words."""

    robot_id: str
    title: str
    where: str
    since: str
    size: str  # From the first to the last, if it has moved.
    trend: Trend | None  # None if only episode records tell of it.
    finding: str
    remedy: str
    replay_uri: str  # Of its first alert.


@dataclass
class _Fault:
    """The alerts of one unit with one cause at one place. They may be from several runs."""

    raised: AlertEvent  # When the first of them was raised, perhaps with no cause yet.
    first: AlertEvent  # When it first had this cause.
    last: AlertEvent
    count: int = 1

    @property
    def is_open(self) -> bool:
        return self.last.alert.end is None


def changes_of_alerts(events: Iterable[AlertEvent]) -> list[Change]:
    """The most pressing come first. ``events`` are in the order in which each unit's happened."""
    faults: dict[tuple[str, str, str], _Fault] = {}
    for one in _alerts_of(events):
        alert = one.last.alert
        known = faults.setdefault((one.last.robot_id, alert.cause, alert.where), one)
        if known is not one:
            # A restarted node raises an alert that was open once more, under the same id.
            known.count += not (known.is_open and known.last.alert.id == alert.id)
            known.last = one.last
    serious = [fault for fault in faults.values() if fault.last.alert.needs_attention]
    serious.sort(key=_rank)
    return list(map(_describe, serious))


def _alerts_of(events: Iterable[AlertEvent]) -> list[_Fault]:
    """Each alert as a fault of its own, under the cause that it had last."""
    alerts: dict[tuple[str, int], _Fault] = {}
    for event in events:
        one = alerts.setdefault((event.run_id, event.alert.id), _Fault(event, event, event))
        if (one.first.alert.cause, one.first.alert.where) != (event.alert.cause, event.alert.where):
            one.first = event
        one.last = event
    return list(alerts.values())


def _rank(fault: _Fault) -> tuple[bool, bool, int, int, datetime]:
    alert = fault.last.alert
    pressure = list(Trend).index(_trend(fault))
    return (
        alert.kind is Kind.DATA,
        not fault.is_open,
        -alert.level.severity,
        pressure,
        fault.raised.time,
    )


def _trend(fault: _Fault) -> Trend:
    growth = _growth(fault)
    if growth >= NOTABLE_FACTOR and (fault.is_open or fault.count > 1):
        return Trend.WORSE
    if not fault.is_open:
        return Trend.RECURRING if fault.count > 2 else Trend.ENDED
    return Trend.BETTER if growth <= 1 / NOTABLE_FACTOR else Trend.LASTING


def _growth(fault: _Fault) -> float:
    """The last size of the fault over its first. It is 1 where the data cannot tell them apart."""
    first, last = fault.first.alert, fault.last.alert
    seconds = abs((fault.last.time - fault.first.time).total_seconds())
    is_one_alert = fault.count == 1 and fault.first.run_id == fault.last.run_id
    if is_one_alert and seconds < MIN_TREND_TIME:
        return 1.0
    if first.estimate is None or last.estimate is None or first.unit != last.unit:
        return 1.0
    if first.low is None or first.high is None or first.low <= last.estimate <= first.high:
        return 1.0
    # A limit or a friction coefficient is no size of a fault: the lower it is, the worse.
    if first.cause in ("saturation", "surface_friction"):
        return first.estimate / last.estimate if last.estimate else 1.0
    no_fault = 1.0 if wording.is_ratio(first) else 0.0
    before = abs(first.estimate - no_fault)
    return abs(last.estimate - no_fault) / before if before else 1.0


def _describe(fault: _Fault) -> Change:
    alert, size = fault.last.alert, wording.size_text(fault.last.alert)
    if _growth(fault) != 1:
        size = f"from {wording.size_text(fault.first.alert)} to {size}"
    since = _moment(fault.raised.time, fault.raised.alert.start)
    if alert.kind is Kind.STANDING:
        since = f"from the start; found {since}"
    return Change(
        robot_id=fault.last.robot_id,
        title=wording.title(alert),
        where=alert.where,
        since=since + (f"; {fault.count} times in all" if fault.count > 1 else ""),
        size=size,
        trend=_trend(fault),
        finding=alert.finding,
        remedy=alert.remedy,
        replay_uri=fault.raised.replay_uri,
    )


def _moment(time: datetime, seconds_into_run: float) -> str:
    into_run = f"{seconds_into_run:.1f} s into the run"
    return into_run if time < _EARLIEST_DATE else f"{time:%Y-%m-%d %H:%M:%S %Z}, {into_run}"


def changes_of_episodes(episodes: Iterable[ReportedEpisode]) -> list[Change]:
    """For records with no ``alerts.jsonl``. They have each alert's cause and start, and no more."""
    changes: dict[tuple[str, str], Change] = {}
    for episode in episodes:
        for start, cause in zip(episode.alert_starts, episode.alert_causes, strict=False):
            since = _moment(date_of(int(episode.stamp)) + _between(episode.start, start), start)
            title = wording.cause_title(cause)
            change = Change(
                episode.robot_id, title, "", since, "", None, "", "", episode.replay_uri
            )
            changes.setdefault((episode.robot_id, cause), change)
    return list(changes.values())


def _between(earlier: float, later: float) -> timedelta:
    return timedelta(seconds=min(max(later - earlier, -_LONGEST_RUN), _LONGEST_RUN))


def drift_sentences(report: Report) -> Iterator[str]:
    """A sentence for each metric whose gap drifts on some unit."""
    for name, metric in report.metrics.items():
        for robot_id, unit in metric.units.items():
            if not (unit.drift and unit.drift.drifts):
                continue
            total = unit.drift.per_day * unit.drift.days
            way = "better" if (total > 0) == (metric.better == "more") else "worse"
            verdict = f", so it is getting {way}" if metric.better else ""
            span = wording.duration_text(unit.drift.days * SECONDS_PER_DAY)
            size = f"{total:+.2g} {metric.unit}".rstrip()
            yield f"{robot_id}: the gap in {name} has drifted by {size} in {span}{verdict}."
