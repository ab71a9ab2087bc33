"""Judging one run: whether its faults were detected, how soon, and as what."""

import numpy as np

from gap_monitor.demo.forklift import MAX_LOAD
from gap_monitor.utils.enums import StrEnum

#: Causes that physics can hardly tell apart. Naming both counts as right for either.
CONFUSABLE_CAUSES = (
    {"gains", "actuator_strength"},
    {"payload", "actuator_strength"},
    {"command_delay", "actuator_lag", "sensor_delay"},
    {"sensor_bias", "external_force"},
)
#: Causes whose estimate is not compared with the planted size.
UNSIZED_CAUSES = ("sensor_frozen", "sensor_stale", "joint_order", "second_commander", "observation")
#: Ticks, about, in which a detector's peak counts as one alert.
PEAK_BLOCK_TICKS = 250


class Verdict(StrEnum):
    RIGHT = "right"  # Each planted cause is named first, or only among confusable ones.
    LISTED = "listed"  # Each diagnosis lists a planted cause, but that falls short of right.
    UNKNOWN = "unknown"  # Detected, with no cause.
    WRONG = "wrong"  # A diagnosis lists none of the planted causes.
    MISSED = "missed"


def true_alerts(result):
    """Those that start once a fault has."""
    if not result.plan.faults:
        return []
    return [alert for alert in result.alerts if alert.start >= result.plan.onset]


def false_alert_count(result):
    return len(result.alerts) - len(true_alerts(result))


def verdict(result):
    alerts = true_alerts(result)
    if not alerts:
        return Verdict.MISSED
    diagnosed = [alert for alert in alerts if alert.cause != "unknown"]
    if not diagnosed:
        return Verdict.UNKNOWN
    planted = {fault.cause for fault in result.plan.faults}
    if any(planted.isdisjoint(listed_causes(alert)) for alert in diagnosed):
        return Verdict.WRONG
    if all(any(names_cause(alert, cause) for alert in diagnosed) for cause in planted):
        return Verdict.RIGHT
    return Verdict.LISTED


def listed_causes(alert):
    return {alert.cause, *alert.rivals}


def names_cause(alert, cause):
    if alert.cause == cause:
        return True
    listed = listed_causes(alert)
    return cause in listed and any(listed <= group for group in CONFUSABLE_CAUSES)


def first_diagnosis(result):
    """The first cause that is named, or else ``unknown`` or ``missed``."""
    for alert in true_alerts(result):
        if alert.cause != "unknown":
            return alert.cause
    return verdict(result).value


def size_error(result):
    """The relative error in the size of the first fault. None if there is nothing to compare."""
    fault = result.plan.faults[0]
    alert = next((alert for alert in true_alerts(result) if alert.cause == fault.cause), None)
    if alert is None or alert.estimate is None or fault.cause in UNSIZED_CAUSES:
        return None
    # Of a load on the forks, only what is over the limit is a fault.
    size = fault.size - MAX_LOAD if fault.where == "forks" else fault.size
    return abs(abs(alert.estimate) / size - 1)


def monitor_delay(result):
    """The s from the onset to the first alert; inf if there is none."""
    return min((alert.start for alert in true_alerts(result)), default=np.inf) - result.plan.onset


def detector_threshold(detector, healthy_results):
    """The lowest threshold at which a detector is as quiet as the monitor on these runs."""
    peaks = []
    for result in healthy_results:
        scores = result.scores.by_detector[detector]
        blocks = np.array_split(scores, len(scores) // PEAK_BLOCK_TICKS + 1)
        peaks += [block.max() for block in blocks]
    peaks.sort(reverse=True)
    allowed_alerts = sum(len(result.alerts) for result in healthy_results)
    return peaks[min(allowed_alerts, len(peaks) - 1)]


def detector_delay(detector, threshold, result):
    """The s from the onset until the detector's score is over the threshold; inf if never."""
    times = result.scores.times[result.scores.by_detector[detector] > threshold]
    return times[times >= result.plan.onset].min(initial=np.inf) - result.plan.onset
