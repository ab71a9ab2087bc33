"""Judging a run's alerts against what is true of it."""

import math
from typing import NamedTuple

import numpy as np

from gap_monitor.alerts.alert import Kind
from gap_monitor.utils.enums import StrEnum

#: s before a fault's start, and after its end, in which an alert still counts as caused by it. The
#: times of pushes and touches are labelled no more exactly.
EARLY = 0.1
LATE = 0.3
#: An estimate is right if it is within this share of the true size.
SIZE_TOLERANCE = 0.3


class Verdict(StrEnum):
    NAMED = "named"  # An alert ends with the right cause, place and size, and none is ever wrong.
    INEXACT = "inexact"  # The cause is right, but not its place or its size.
    UNKNOWN = "unknown"  # Detected, with no cause.
    WRONG = "wrong"  # An alert names another cause, even if only for a while.
    MISSED = "missed"


class Judged(NamedTuple):
    verdict: Verdict
    delay: float  # s from the fault's start to its first alert.


def alerts_on_robot(outcome):
    """The versions of the warnings and errors that say something is wrong with the robot.

    A standing gap counts only if there is a baseline, and the robot is not known to have that gap.
    """
    trial, causes = outcome.trial, {truth.cause for truth in outcome.run.truths}

    def counts(alert):
        if alert.kind is not Kind.STANDING:
            return alert.kind is Kind.CHANGE
        return alert.cause in causes or (trial.baseline and alert.cause not in trial.standing)

    return [alert for alert in outcome.alerts if alert.needs_attention and counts(alert)]


def truth_at(time, truths):
    """The fault that an alert which starts at ``time`` is put down to, or None."""
    during = [truth for truth in truths if truth.start - EARLY <= time <= truth.end + LATE]
    return max(during, key=lambda truth: truth.start, default=None)


def false_alerts(outcome):
    """The last version of each alert that starts while the run has no fault."""
    by_id = {alert.id: alert for alert in alerts_on_robot(outcome)}
    return [alert for alert in by_id.values() if not truth_at(alert.start, outcome.run.truths)]


def is_healthy(outcome):
    """(ticks,): whether the run is watched and has no fault."""
    healthy = outcome.is_watched.copy()
    for truth in outcome.run.truths:
        healthy &= (outcome.times < truth.start - EARLY) | (outcome.times > truth.end + LATE)
    return healthy


def healthy_seconds(outcome):
    return float(np.median(np.diff(outcome.times)) * is_healthy(outcome).sum())


def judge(outcome, truth):
    alerts = alerts_on_robot(outcome)
    last_by_id = {alert.id: alert for alert in alerts}
    versions = [a for a in alerts if _is_about(last_by_id[a.id], truth, outcome.run.truths)]
    if not versions:
        return Judged(Verdict.MISSED, math.inf)
    delay = max(0.0, min(alert.start for alert in versions) - truth.start)
    if {alert.cause for alert in versions} - {truth.cause, "unknown", *truth.also}:
        return Judged(Verdict.WRONG, delay)
    last_versions = {alert.id: alert for alert in versions}.values()
    named = [alert for alert in last_versions if alert.cause == truth.cause]
    if any(_is_exact(alert, truth) for alert in named):
        return Judged(Verdict.NAMED, delay)
    return Judged(Verdict.INEXACT if named else Verdict.UNKNOWN, delay)


def _is_about(alert, truth, truths):
    """An alert that is still open when its fault returns, as in a row of touches, covers both."""
    first = truth_at(alert.start, truths)
    if first is None or first == truth:
        return first == truth
    is_open = alert.end is None or alert.end > truth.start
    return first.cause == truth.cause and first.start < truth.start and is_open


def _is_exact(alert, truth):
    if truth.where and alert.where != truth.where:
        return False
    return truth.size is None or abs((alert.estimate or 0) / truth.size - 1) <= SIZE_TOLERANCE
