"""Labelling transitions by their episode and alert, and marking the hard ones."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gap_monitor.alerts.alert import Alert
from gap_monitor.episodes.record import Record
from gap_monitor.utils.jit import Flags, Floats

#: Rows up to this long before an alert's start get its label too, in s, since a fault begins before
#: it is detected.
ALERT_LEAD = 0.5
#: The threshold on a row's surprise, which is the twin's error in units of its usual error. A row
#: above the threshold is an outlier, and counts as hard.
MAX_ORDINARY_SURPRISE = 3.0


@dataclass(frozen=True)
class TransitionLabels:
    """The labels of a batch. Each field has a string per row, which is empty where none applies."""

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
    """Label the rows at ``times``, in s, with the episode and the alert in which each falls.

    If a row is hard for several reasons, ``alert`` outranks ``failure``, which outranks
    ``surprise``.
    """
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
    # Later alerts overwrite earlier ones, so the most severe wins. At equal severity, a change wins
    # over a standing gap.
    for alert in sorted(alerts, key=lambda alert: (alert.level.severity, alert.kind == "change")):
        if not alert.needs_attention:
            continue
        during = (alert.start - ALERT_LEAD <= times) & (times <= (alert.end or math.inf))
        labels.label[during] = alert.label.value
        labels.cause[during] = alert.cause
        if alert.kind == "change":
            labels.hard_reason[during] = "alert"
    return labels
