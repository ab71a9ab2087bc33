"""Labelling transitions by their episode and alert, and marking the hard ones."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gap_monitor.alerts.alert import Alert
from gap_monitor.episodes.record import Record
from gap_monitor.utils.jit import Flags, Floats

#: s before an alert that belong to it, since a fault begins before it is detected.
ALERT_LEAD = 0.5
#: In units of the twin's usual error. A row with more surprise is an outlier, and counts as hard.
MAX_ORDINARY_SURPRISE = 3.0


@dataclass(frozen=True)
class TransitionLabels:
    """Each has a text for every row, which is empty where none applies."""

    case_id: NDArray[np.object_]
    label: NDArray[np.object_]  # "none" where there is no alert.
    cause: NDArray[np.object_]
    hard_reason: NDArray[np.object_]

    @property
    def is_hard(self) -> Flags:
        return np.asarray(self.hard_reason != "")


def label_transitions(
    times: Floats, surprise: Floats, records: Iterable[Record], alerts: Iterable[Alert]
) -> TransitionLabels:
    """``times`` are in s. As a reason, an alert outranks a failure, and that a surprise."""
    labels = TransitionLabels(
        case_id=np.full(len(times), "", object),
        label=np.full(len(times), "none", object),
        cause=np.full(len(times), "", object),
        hard_reason=np.full(len(times), "", object),
    )
    labels.hard_reason[surprise > MAX_ORDINARY_SURPRISE] = "surprise"
    for record in records:
        during = (record.start <= times) & (times < record.end)
        labels.case_id[during] = record.case_id
        if "success" in record.metrics and record.metrics["success"].real == 0:
            labels.hard_reason[during] = "failure"
    # Later ones overwrite earlier ones: the gravest wins, and a change wins over a standing gap.
    for alert in sorted(alerts, key=lambda alert: (alert.level.severity, alert.kind == "change")):
        if not alert.needs_attention:
            continue
        during = (alert.start - ALERT_LEAD <= times) & (times <= (alert.end or math.inf))
        labels.label[during] = alert.label.value
        labels.cause[during] = alert.cause
        if alert.kind == "change":
            labels.hard_reason[during] = "alert"
    return labels
