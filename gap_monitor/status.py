"""What the operator is told once a second, as plain data. ``ros.diagnostics`` publishes it."""

import math
from typing import NamedTuple

from gap_monitor.diagnosis.alerts import Alert
from gap_monitor.diagnosis.rules import LEVELS
from gap_monitor.monitor import Monitor
from gap_monitor.perception.sensing import Sensing
from gap_monitor.streams.frame import Frame
from gap_monitor.streams.intake import Intake
from gap_monitor.summary import has_skill

OK, WARN, ERROR, STALE = range(4)


class Status(NamedTuple):
    level: int
    message: str
    values: dict[str, str]


def tasks_of(monitor: Monitor) -> list[str]:
    return ["summary", "streams", "twin", "policy"] + ["perception"] * bool(monitor.sensing)


def statuses(monitor: Monitor, intake: Intake, last: Frame | None) -> dict[str, Status]:
    """One status for each task. None is OK while the monitor cannot see."""
    summary = _summary(monitor, intake, last)
    parts = {
        "streams": _streams(monitor, intake, last),
        "twin": _twin(monitor),
        "policy": _policy(monitor),
    }
    if monitor.sensing:
        parts["perception"] = _perception(monitor, monitor.sensing)
    if summary.values["state"] in ("waiting", "paused", "stale", "overloaded"):
        for name, part in parts.items():
            parts[name] = Status(summary.level, summary.message, part.values)
    for name, part in parts.items():
        if name.removesuffix("s") not in monitor.modes.checks and part.level == OK:
            parts[name] = Status(WARN, monitor.modes.why_paused, part.values)
    return {"summary": summary, **parts}


def _gravest(alerts: list[Alert]) -> Alert | None:
    return max(
        alerts,
        key=lambda a: (not a["acknowledged"], LEVELS.index(a["level"]), a["id"]),
        default=None,
    )


def _summary(monitor: Monitor, intake: Intake, last: Frame | None) -> Status:
    state, detector = monitor.state, monitor.detector
    alerts = [alert for alert in monitor.alerts.open if alert["level"] != "info"]
    fitting = [alert for alert in alerts if (alert["kind"] == "data") == (state != "gap")]
    alert = _gravest(fitting)
    mode, checks = monitor.modes.name, monitor.modes.checks
    if state == "paused":
        level, message = (
            WARN,
            "by the operator" if monitor.modes.paused else f"no check runs in mode {mode}",
        )
    elif alert:
        level = STALE if state == "stale" else ERROR if alert["level"] == "error" else WARN
        message = "(acknowledged) " * alert["acknowledged"] + alert["message"]
    elif state == "waiting":
        topics = ", ".join(source.topic for source in monitor.config.command)
        level, message = WARN, f"no commands on {topics}" if last else intake.why_waiting()
    elif state == "learning" and detector.healthy:
        level, message = WARN, f"what is normal on {', '.join(monitor.unlearned_sensors)}"
    elif state == "learning":
        level, message = WARN, f"{monitor.progress:.0%} of the motion needed; changes go unnoticed"
    elif "twin" not in checks:
        level, message = OK, f"in mode {mode}, only {' and '.join(checks)} is checked"
    elif not detector.is_covered:
        level, message = (
            OK,
            "the robot moves unlike its baseline, so only larger changes would show",
        )
    else:
        level, message = OK, "the robot behaves as it did when healthy"
    values = {
        "state": state,
        "mode": mode,
        "open_alerts": str(len(alerts)),
        "ticks": str(monitor.ticks),
        "ticks_shed": str(monitor.shed),
        "ticks_spared": str(monitor.spared),
        "jobs_shed": str(monitor.helper.shed if monitor.helper else 0),
        "within_baseline": str(detector.is_covered).lower(),
        "false_alerts_per_hour": f"{monitor.config.detector.false_alerts_per_hour:g}",
        "healthy_seconds_learned": f"{detector.healthy.seconds if detector.healthy else 0:.0f}",
    }
    values |= {f"not_testable/{item['cause']}": item["needs"] for item in monitor.not_testable()}
    return Status(level, f"{state}: {message}", values)


def _streams(monitor: Monitor, intake: Intake, last: Frame | None) -> Status:
    values = {}
    for i, source in enumerate(monitor.config.sources):
        values[f"{source.topic} publishers"] = str(intake.aligner.publishers[i])
        values[f"{source.topic} rate"] = _figure(monitor.streams.rates[i], "Hz")
        values[f"{source.topic} jitter"] = _figure(1e3 * monitor.streams.jitter[i], "ms")
        values[f"{source.topic} age"] = _figure(last.ages[i] if last else math.nan, "s")
    return _from_alerts(monitor.alerts.of_checks("stream", "gyro"), "all topics arrive", values)


def _twin(monitor: Monitor) -> Status:
    seen, statistics = monitor.statistics()
    values, weak = {}, []
    for c, (rms, bias, hold) in zip(seen, statistics.T, strict=True):
        name, unit = monitor.layout.state[c], monitor.layout.units[c]
        values[name] = f"rms {rms:.3g}, bias {bias:.3g}, hold_rms {hold:.3g} {unit}"
        weak += [name] * (not has_skill(rms, hold))
    fine = f'no better than "nothing changes" on {", ".join(weak)}' if weak else "predicting"
    status = _from_alerts(monitor.alerts.of_checks("change", "diagnosis"), fine, values)
    return status._replace(level=max(status.level, WARN)) if weak else status


def _policy(monitor: Monitor) -> Status:
    check = monitor.policy_check
    if check is None:
        if not monitor.config.policy:
            return Status(OK, "no policy in the config", {})
        return _from_alerts(monitor.alerts.of_checks("jumps"), "external; its commands flow", {})
    if check.lacks:
        return Status(WARN, f"not testable without {check.lacks}", {})
    values = {key: f"{value or 0:.3g}" for key, value in check.statistics().items()}
    alerts = monitor.alerts.of_checks("policy", "gains")
    return _from_alerts(alerts, "commands match the policy", values)


def _perception(monitor: Monitor, sensing: Sensing) -> Status:
    values = {
        f"{topic} {name}": f"{value['mean'] if isinstance(value, dict) else value:g}"
        for topic, own in sensing.summaries().items()
        for name, value in own.items()
        if isinstance(value, int | float | dict)
    }
    status = _from_alerts(
        monitor.alerts.of_checks("perception"), "the sensors see as usual", values
    )
    if status.level == OK and sensing.learning:
        return Status(WARN, f"learning what is normal on {', '.join(sensing.learning)}", values)
    return status


def _from_alerts(alerts: list[Alert], otherwise: str, values: dict[str, str]) -> Status:
    alert = _gravest([alert for alert in alerts if alert["level"] != "info"])
    if alert is None:
        return Status(OK, otherwise, values)
    return Status(LEVELS.index(alert["level"]), alert["message"], values)


def _figure(value: float, unit: str) -> str:
    return "unknown" if math.isnan(value) else f"{value:.3g} {unit}".strip()
