"""What the operator is told once a second, as plain data. ``ros.diagnostics`` publishes it."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from enum import IntEnum
from typing import NamedTuple

from gap_monitor.alerts.alert import Alert, Kind
from gap_monitor.alerts.scope import DIAGNOSTIC_TASKS
from gap_monitor.checks.base import BlindSpot
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.config.modes import CheckGroup
from gap_monitor.io.sync.intake import Intake
from gap_monitor.monitor.channels import channel_errors
from gap_monitor.monitor.health import (
    Health,
    health_of,
    is_learning_dynamics,
    unlearned_sensors,
    untestable_causes,
)
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND

#: The group of checks that each ``/diagnostics`` task reports on. The summary task has no group.
_GROUP_OF_TASK = {
    "streams": CheckGroup.STREAM,
    "twin": CheckGroup.TWIN,
    "policy": CheckGroup.POLICY,
    "perception": CheckGroup.PERCEPTION,
    "agents": CheckGroup.AGENTS,
}
#: In these states no task can be judged, so every task repeats the summary's level and message.
_UNJUDGED = (Health.WAITING, Health.PAUSED, Health.STALE, Health.OVERLOADED)
_PASSES = "Nothing is needed; this passes by itself."
_REMEDY_OF_STATE = {
    Health.HEALTHY: "Nothing is needed.",
    Health.WAITING: "Start the robot and its controller.",
    Health.LEARNING: "Let the robot do its usual work.",
}


class StatusLevel(IntEnum):
    """As in ``diagnostic_msgs/DiagnosticStatus``."""

    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


class Status(NamedTuple):
    level: StatusLevel
    message: str
    values: dict[str, str]


def task_names(monitor: Monitor) -> list[str]:
    names = ["summary", "streams", "twin", "policy"]
    names += ["perception"] if monitor.config.perception.sensors else []
    return [*names, "agents"] if monitor.config.agents else names


def statuses(monitor: Monitor, intake: Intake, last: Frame | None) -> dict[str, Status]:
    """The status of each diagnostic task, by name. ``last`` is the newest frame, if any.

    No task is reported as OK while the monitor is waiting, paused, stale or overloaded.
    """
    health = health_of(monitor)
    level, message = _headline(monitor, health, intake, last)
    values = _summary_values(monitor, health)
    values |= {"remedy": _remedy(monitor, health), **_alert_values(monitor.alerts.open)}
    summary = Status(level, f"{health}: {message}", values)
    tasks = {
        "streams": _streams(monitor, intake, last),
        "twin": _twin(monitor),
        "policy": _policy(monitor),
    }
    if monitor.config.perception.sensors:
        tasks["perception"] = _perception(monitor)
    if monitor.config.agents:
        tasks["agents"] = _agents(monitor)
    for name, status in tasks.items():
        if health in _UNJUDGED:
            tasks[name] = Status(summary.level, summary.message, status.values)
        elif _GROUP_OF_TASK[name] not in monitor.modes.enabled and status.level is StatusLevel.OK:
            tasks[name] = Status(StatusLevel.WARN, monitor.modes.why_paused, status.values)
        elif status.level is StatusLevel.OK and (spots := _blind_spots_of(monitor, name)):
            tasks[name] = Status(StatusLevel.WARN, _describe(spots), status.values)
    return {"summary": summary, **tasks}


def _blind_spots_of(monitor: Monitor, task: str) -> list[BlindSpot]:
    checks = [check for check in monitor.checks if check.group is _GROUP_OF_TASK[task]]
    return [spot for check in checks for spot in monitor.coverage[check.name].blind_spots]


def _headline(
    monitor: Monitor, health: Health, intake: Intake, last: Frame | None
) -> tuple[StatusLevel, str]:
    modes = monitor.modes
    if health is Health.PAUSED:
        why = "by the operator" if modes.paused else f"no check runs in mode {modes.name}"
        return StatusLevel.WARN, why
    if alert := _leading_alert(monitor, health):
        level = StatusLevel.STALE if health is Health.STALE else StatusLevel(alert.level.severity)
        return level, f"(acknowledged) {alert.message}" if alert.acknowledged else alert.message
    if health is Health.WAITING:
        topics = ", ".join(source.topic for source in monitor.config.command)
        return StatusLevel.WARN, f"no commands on {topics}" if last else intake.why_waiting()
    if health is Health.LEARNING and not is_learning_dynamics(monitor):
        return StatusLevel.WARN, f"what is normal on {', '.join(unlearned_sensors(monitor))}"
    if health is Health.LEARNING:
        progress = monitor.background.learning_progress
        return StatusLevel.WARN, f"{progress:.0%} of the motion needed; changes go unnoticed"
    if health is Health.LIMITED:
        return StatusLevel.WARN, _describe(monitor.blind_spots)
    return StatusLevel.OK, "the robot behaves as it did when healthy"


def _leading_alert(monitor: Monitor, health: Health) -> Alert | None:
    """The most severe alert about the robot in the state GAP, and in any other about the data."""
    wants_data_alert = health is not Health.GAP
    return _most_severe(
        [a for a in monitor.alerts.open if (a.kind is Kind.DATA) == wants_data_alert]
    )


def _remedy(monitor: Monitor, health: Health) -> str:
    """The operator's next step in this state."""
    if health is Health.PAUSED:
        return "Resume the monitor." if monitor.modes.paused else _PASSES
    if alert := _leading_alert(monitor, health):
        return alert.remedy
    if health is Health.LIMITED:
        return next((spot.remedy for spot in monitor.blind_spots if spot.remedy), _PASSES)
    return _REMEDY_OF_STATE.get(health, _PASSES)


def _alert_values(alerts: Iterable[Alert]) -> dict[str, str]:
    return {f"alert/{alert.id}": alert.message for alert in alerts}


def _describe(blind_spots: Iterable[BlindSpot]) -> str:
    return "; ".join(map(str, blind_spots))


def _summary_values(monitor: Monitor, health: Health) -> dict[str, str]:
    dynamics, gate = monitor.check(DynamicsCheck), monitor.gate
    seconds_learned = dynamics.baseline.seconds if dynamics.baseline else 0
    return {
        "state": health.value,
        "mode": monitor.modes.name,
        "open_alerts": str(sum(alert.needs_attention for alert in monitor.alerts.open)),
        "time": f"{monitor.state.time / SECOND:.1f}",
        "ticks": str(gate.ticks),
        "ticks_shed": str(gate.ticks_shed),
        "ticks_spared": str(gate.ticks_degraded),
        "jobs_shed": str(monitor.background.jobs_shed),
        "within_baseline": str(dynamics.is_within_baseline).lower(),
        "false_alerts_per_hour": f"{monitor.config.detector.false_alerts_per_hour:g}",
        "healthy_seconds_learned": f"{seconds_learned:.0f}",
        **{f"blind/{spot.what}": str(spot) for spot in monitor.blind_spots},
        **{f"not_testable/{entry.cause}": entry.needs for entry in untestable_causes(monitor)},
    }


def _streams(monitor: Monitor, intake: Intake, last: Frame | None) -> Status:
    values, meter = {"units": "rate in Hz, jitter in ms, age in s"}, monitor.buffers.rate_meter
    for i, source in enumerate(monitor.config.sources):
        values[f"{source.topic} publishers"] = str(intake.aligner.publishers[i])
        values[f"{source.topic} rate"] = f"{meter.rates[i]:.4g}"
        values[f"{source.topic} jitter"] = f"{1e3 * meter.jitter[i]:.3g}"
        values[f"{source.topic} age"] = f"{last.topics.ages[i] if last else math.nan:.3g}"
    return _task_status(monitor, "streams", "all topics arrive", values)


def _twin(monitor: Monitor) -> Status:
    channels = channel_errors(monitor)
    dynamics = monitor.check(DynamicsCheck)
    numbers = {"score": dynamics.score}
    for name, errors in channels.items():
        numbers |= {
            name: errors.rms,
            f"{name}/bias": errors.bias,
            f"{name}/hold_rms": errors.hold_rms,
        }
    for parameter in dynamics.parameters():
        numbers[f"parameters/{parameter.name}"] = (
            parameter.value if parameter.identifiable else math.nan
        )
    values = {name: f"{number:.4g}" for name, number in numbers.items()}
    weak = [name for name, errors in channels.items() if not errors.has_skill]
    if not weak:
        return _task_status(monitor, "twin", "predicting", values)
    message = f'no better than "nothing changes" on {", ".join(weak)}'
    status = _task_status(monitor, "twin", message, values)
    return status._replace(level=max(status.level, StatusLevel.WARN))


def _policy(monitor: Monitor) -> Status:
    comparison = monitor.check(PolicyCheck).comparison
    if not monitor.config.policy:
        return Status(StatusLevel.OK, "no policy in the config", {})
    if comparison is None:
        return _task_status(monitor, "policy", "external; its commands flow", {})
    if comparison.missing_input:
        return Status(StatusLevel.WARN, f"not testable without {comparison.missing_input}", {})
    values = {
        name: f"{value or 0:.3g}" for name, value in comparison.command_errors().to_json().items()
    }
    return _task_status(monitor, "policy", "commands match the policy", values)


def _perception(monitor: Monitor) -> Status:
    check = monitor.check(PerceptionCheck)
    values = {
        f"{topic} {name}": f"{value['mean'] if isinstance(value, dict) else value:g}"
        for topic, summary in check.summaries().items()
        for name, value in summary.items()
        if isinstance(value, int | float | dict)
    }
    status = _task_status(monitor, "perception", "the sensors see as usual", values)
    if status.level is StatusLevel.OK and check.still_learning:
        message = f"learning what is normal on {', '.join(check.still_learning)}"
        return Status(StatusLevel.WARN, message, values)
    return status


def _agents(monitor: Monitor) -> Status:
    around = monitor.surroundings
    figures: dict[str, float | None] = {"agents": len(around.agents), "peers": len(around.peers)}
    if monitor.behavior:
        figures |= asdict(monitor.behavior.forecasts.errors())
    values = {name: f"{value:.4g}" for name, value in figures.items() if value is not None}
    return _task_status(monitor, "agents", "the others behave as usual", values)


def _task_status(monitor: Monitor, task: str, if_quiet: str, values: dict[str, str]) -> Status:
    """The task's most severe alert, or else OK with the message ``if_quiet``."""
    scopes = [scope for scope, name in DIAGNOSTIC_TASKS.items() if name == task]
    if alert := _most_severe(monitor.alerts.of_scopes(scopes)):
        return Status(
            StatusLevel(alert.level.severity), alert.message, {"remedy": alert.remedy} | values
        )
    return Status(StatusLevel.OK, if_quiet, values)


def _most_severe(alerts: list[Alert]) -> Alert | None:
    serious = (alert for alert in alerts if alert.needs_attention)
    return max(serious, key=lambda alert: alert.urgency, default=None)
