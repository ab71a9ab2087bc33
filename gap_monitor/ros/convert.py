"""The engine's results as ROS messages, and back. JSON's null is NaN in a message."""

import json
import math
from array import array
from typing import Any

from builtin_interfaces.msg import Time
from pydantic import TypeAdapter

from gap_monitor.alerts.alert import Alert
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.channels import channel_table
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.monitor import Monitor, Tick
from gap_monitor.msg import EpisodeMetric, EpisodeRecord, GapAlert, GapTick
from gap_monitor.signals.time import SECOND

_METRIC_FIELDS = ("sim", "real", "gap", "unit", "better")
_RECORD_FIELDS = [
    name
    for name in EpisodeRecord.get_fields_and_field_types()
    if name not in ("header", "metrics", "start_channels", "start_state", "calibration", "details")
]


def _parts(stamp: int) -> tuple[int, int]:
    seconds, rest = divmod(max(0, stamp), SECOND)
    return min(seconds, 2**31 - 1), rest


def _time(stamp: int) -> Time:
    seconds, rest = _parts(stamp)
    return Time(sec=seconds, nanosec=rest)


def _with_nan(value: Any) -> Any:
    return math.nan if value is None else value


def _plain(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    return list(value) if isinstance(value, array) else value


def fill_tick(message: GapTick, monitor: Monitor, tick: Tick) -> None:
    """Reusing one message saves building its lists of names on every tick."""
    message.score, seen, table = channel_table(monitor, tick.prediction)
    if len(seen) != len(message.channels):
        message.channels = [monitor.layout.state[c] for c in seen]
        message.units = [monitor.layout.units[c] for c in seen]
    stamp = message.header.stamp
    stamp.sec, stamp.nanosec = _parts(tick.frame.stamp)
    message.time = tick.frame.time / SECOND
    message.ticks = monitor.gate.ticks
    message.state = health_of(monitor).value
    message.mode = monitor.modes.name
    message.case_id = monitor.episodes.case
    message.horizon = monitor.config.horizon
    rows = [array("d", row.tobytes()) for row in table]
    message.observed, message.predicted, message.residual, message.scores = rows[:4]
    message.rms, message.bias, message.hold_rms = rows[4:]


def alert_message(alert: Alert, stamp: int) -> GapAlert:
    message = GapAlert(**{name: _with_nan(value) for name, value in alert.to_json().items()})
    message.header.stamp = _time(stamp)
    return message


def alert_of(message: GapAlert) -> Alert:
    return TypeAdapter(Alert).validate_python(
        {name: _plain(getattr(message, name)) for name in Alert.__annotations__}
    )


def record_message(episode: Record) -> EpisodeRecord:
    record = episode.to_json()
    message = EpisodeRecord(**{name: record[name] for name in _RECORD_FIELDS})
    message.header.stamp = _time(record["stamp"])
    message.calibration = json.dumps(record["calibration"])
    message.start_channels = list(record["start_state"])
    message.start_state = list(record["start_state"].values())
    message.metrics = [
        EpisodeMetric(name=name, **{key: _with_nan(metric[key]) for key in _METRIC_FIELDS})
        for name, metric in record["metrics"].items()
    ]
    return message


def record_of(message: EpisodeRecord) -> Record:
    fields = {
        **{name: _plain(getattr(message, name)) for name in _RECORD_FIELDS},
        "stamp": message.header.stamp.sec * SECOND + message.header.stamp.nanosec,
        "calibration": json.loads(message.calibration),
        "start_state": dict(zip(message.start_channels, message.start_state, strict=True)),
        "metrics": {
            metric.name: {key: _plain(getattr(metric, key)) for key in _METRIC_FIELDS}
            for metric in message.metrics
        },
    }
    return TypeAdapter(Record).validate_python(fields | {"provenance": fields})
