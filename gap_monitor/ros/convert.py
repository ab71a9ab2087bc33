"""Alerts and records as ROS messages, and back. What is None in a result is NaN in a message.

The console imports this on the operator's computer, so it loads no simulator.
"""

import json
import math
from array import array
from collections.abc import Iterable
from dataclasses import asdict, fields
from typing import Any

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import KeyValue

from gap_monitor.alerts.alert import Alert
from gap_monitor.episodes.record import PairedMetric, Record
from gap_monitor.msg import EpisodeMetric, EpisodeRecord, GapAlert
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.json_types import JsonObject

#: The fields that have the same form in an ``EpisodeRecord`` message as in a record's JSON.
_SAME_IN_JSON = [
    name
    for name in EpisodeRecord.get_fields_and_field_types()
    if name not in ("header", "metrics", "start_channels", "start_state", "calibration", "details")
]
_MAX_STAMP_SECONDS = 2**31 - 1


def alert_message(alert: Alert, stamp: int, robot_id: str, run_id: str) -> GapAlert:
    """The alert as a ``GapAlert`` message. ``stamp`` is in ns on the robot's clock."""
    message = GapAlert(**_with_nan(alert.to_json()))
    set_time(message.header.stamp, stamp)
    message.details = [
        KeyValue(key="run_id", value=run_id),
        KeyValue(key="robot_id", value=robot_id),
    ]
    return message


def alert_of(message: GapAlert) -> Alert:
    return Alert.from_json(_read(message, [field.name for field in fields(Alert)]))


def by_key(pairs: Iterable[KeyValue]) -> dict[str, str]:
    return {pair.key: pair.value for pair in pairs}


def record_message(record: Record) -> EpisodeRecord:
    content = record.to_json()
    message = EpisodeRecord(**{name: content[name] for name in _SAME_IN_JSON})
    set_time(message.header.stamp, record.stamp)
    message.calibration = json.dumps(record.provenance.calibration)
    message.details = [KeyValue(key="parameters", value=json.dumps(content["parameters"]))]
    message.start_channels = list(record.start_state)
    message.start_state = list(record.start_state.values())
    message.metrics = [
        EpisodeMetric(name=name, **_with_nan(asdict(metric)))
        for name, metric in record.metrics.items()
    ]
    return message


def record_of(message: EpisodeRecord) -> Record:
    from pydantic import TypeAdapter  # Late, as the console runs without it.

    metric_fields = [field.name for field in fields(PairedMetric)]
    values = _read(message, _SAME_IN_JSON)
    values["stamp"] = message.header.stamp.sec * SECOND + message.header.stamp.nanosec
    values["start_state"] = dict(zip(message.start_channels, message.start_state, strict=True))
    values["metrics"] = {metric.name: _read(metric, metric_fields) for metric in message.metrics}
    details = by_key(message.details)
    values["parameters"] = json.loads(details.get("parameters", "[]"))
    values["provenance"] = values | {"calibration": json.loads(message.calibration)}
    return TypeAdapter(Record).validate_python(values)


def set_time(time: Time, stamp: int) -> None:
    seconds, time.nanosec = divmod(max(0, stamp), SECOND)
    time.sec = min(seconds, _MAX_STAMP_SECONDS)


def _with_nan(values: JsonObject) -> JsonObject:
    return {name: math.nan if value is None else value for name, value in values.items()}


def _read(message: Any, names: list[str]) -> JsonObject:
    """The fields ``names`` of a message, with None for NaN, and lists for arrays."""
    values = {name: getattr(message, name) for name in names}
    for name, value in values.items():
        if isinstance(value, array):
            values[name] = list(value)
        elif isinstance(value, float) and math.isnan(value):
            values[name] = None
    return values
