"""Alerts and lines of ``alerts.jsonl``, made up for what shows them."""

from dataclasses import replace

from gap_monitor.alerts.alert import Alert, Kind, Level
from gap_monitor.alerts.causes import Label
from gap_monitor.recording.alert_log import AlertEvent, Happening, date_of

#: ns: the first state sample of a made-up run, on 2024-03-01 at 12:00 UTC.
RUN_START = 1_709_294_400 * 10**9


def weak_motor(strength=0.6, **fields):
    alert = Alert(
        id=1,
        start=4.0,
        end=None,
        kind=Kind.CHANGE,
        level=Level.WARN,
        label=Label.DYNAMICS,
        cause="actuator_strength",
        rivals=(),
        where="knee",
        estimate=strength,
        low=strength - 0.05,
        high=strength + 0.05,
        unit="",
        explained=0.9,
        message=f"knee has {strength} times the model's strength. Check the motor.",
        acknowledged=False,
    )
    return replace(alert, **fields)


def event_at(seconds, alert, run_id="run", robot_id="leg", replay_uri=""):
    stamp = RUN_START + round(seconds * 1e9)
    return AlertEvent(
        alert=alert,
        event=Happening.CHANGED,
        time=date_of(stamp),
        stamp=stamp,
        run_id=run_id,
        robot_id=robot_id,
        replay_uri=replay_uri,
    )
