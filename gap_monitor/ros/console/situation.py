"""What the console says at a glance, as plain text. Every tone has a sign and a word of its own."""

import time
from enum import Enum
from typing import NamedTuple

from gap_monitor.alerts import wording
from gap_monitor.alerts.alert import Alert, Kind, Level
from gap_monitor.ros.watched import CONNECTING, SILENT, WatchedMonitor


class Tone(Enum):
    """A sign, and the colour behind white text."""

    GOOD = "✔", "#1b7a3a"
    NEUTRAL = "●", "#55606e"
    DOUBTFUL = "◐", "#1f5fb0"
    WARNING = "▲", "#a85a00"
    ERROR = "✖", "#b3261e"
    UNHEARD = "⊘", "#2b2233"

    def __init__(self, sign: str, colour: str) -> None:
        self.sign, self.colour = sign, colour


class Banner(NamedTuple):
    tone: Tone
    word: str
    sentence: str


class Card(NamedTuple):
    """One thing that an operator has to know of."""

    tone: Tone
    heading: str
    rows: tuple[tuple[str, str], ...]  # Each a label, such as "Where", and its text.
    since: str = ""
    alert: Alert | None = None  # The alert, if it can be acknowledged.


_BANNERS = {
    "healthy": Banner(
        Tone.GOOD, "HEALTHY", "Every check has judged the robot, and found no fault."
    ),
    "limited": Banner(Tone.DOUBTFUL, "LIMITED", "No fault is known, but one could be missed."),
    "learning": Banner(Tone.NEUTRAL, "LEARNING", "The monitor does not yet know this robot."),
    "waiting": Banner(Tone.NEUTRAL, "WAITING", "The robot is not being watched yet."),
    "paused": Banner(Tone.NEUTRAL, "PAUSED", "The robot is not being watched."),
    "stale": Banner(Tone.ERROR, "NO DATA", "The robot cannot be judged."),
    "overloaded": Banner(Tone.WARNING, "OVERLOADED", "The monitor cannot keep up with the robot."),
    CONNECTING: Banner(Tone.NEUTRAL, "CONNECTING", "The monitor has not been heard yet."),
    SILENT: Banner(Tone.UNHEARD, "MONITOR SILENT", "The robot is NOT being watched."),
}
_TONE_OF_LEVEL = {Level.INFO: Tone.NEUTRAL, Level.WARN: Tone.WARNING, Level.ERROR: Tone.ERROR}
LEVEL_WORDS = {Level.INFO: "NOTE", Level.WARN: "WARNING", Level.ERROR: "ERROR"}
_MEANING_OF_LEVEL = {
    Level.INFO: "Known, and taken as normal",
    Level.WARN: "No emergency, but the robot may fail at its task",
    Level.ERROR: "Serious: act now",
}
#: The prefix of the summary's values that are blind spots.
BLIND = "blind/"


def robot_name(namespace: str) -> str:
    return namespace or "/"


def banner(monitor: WatchedMonitor) -> Banner:
    if monitor.state in _BANNERS:
        return _BANNERS[monitor.state]
    alerts = [alert for alert in monitor.alerts if alert.needs_attention]
    if not alerts:  # The state has arrived before its alert.
        return Banner(Tone.WARNING, "GAP", monitor.summary)
    worst = max(alerts, key=lambda alert: (alert.level.severity, alert.urgency))
    more = f", and {len(alerts) - 1} more" if alerts[1:] else ""
    word = f"GAP: {LEVEL_WORDS[worst.level]}"
    return Banner(
        _TONE_OF_LEVEL[worst.level], word, f"{wording.title(worst)} ({worst.where}){more}"
    )


def cards(monitor: WatchedMonitor) -> list[Card]:
    """A card for the state, unless an alert says the same, and then one for each open alert."""
    of_alerts = [_alert_card(monitor, alert) for alert in monitor.alerts]
    if monitor.is_silent:
        return [_silence_card(monitor), *of_alerts]
    is_told = any(alert.message in monitor.summary for alert in monitor.alerts)
    if is_told or monitor.state in ("gap", CONNECTING):
        return of_alerts
    return [_state_card(monitor), *of_alerts]


def time_of_day(monitor: WatchedMonitor, run_id: str, seconds: float) -> str:
    """A moment of a run, given in s since its first state sample, on this computer's clock."""
    if run_id not in monitor.started_at:
        return f"{seconds:.0f} s into its run"
    moment = time.localtime(monitor.started_at[run_id] + seconds)
    is_today = moment[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S" if is_today else "%Y-%m-%d %H:%M:%S", moment)


def _since(monitor: WatchedMonitor, seconds: float) -> str:
    age = monitor.time + monitor.seconds_unheard - seconds
    return f"{time_of_day(monitor, monitor.run_id, seconds)}, {wording.duration_text(age)} ago"


def _alert_card(monitor: WatchedMonitor, alert: Alert) -> Card:
    heading = f"{LEVEL_WORDS[alert.level]}: {wording.title(alert)}"
    if monitor.is_silent:
        heading = f"When last heard: {heading}"
    elif alert.acknowledged:
        heading += " (acknowledged)"
    meaning = _MEANING_OF_LEVEL[alert.level]
    if alert.kind is Kind.DATA and alert.needs_attention:
        meaning = "The monitor cannot do all of its work"
    size = wording.size_text(alert, with_interval=True)
    # A standing gap may always have been there.
    since = f"{'found' if alert.kind is Kind.STANDING else 'since'} {_since(monitor, alert.start)}"
    rows = (
        ("What", f"{alert.finding}."),
        ("Where", alert.where),
        ("How bad", ". ".join(filter(None, [size, meaning])) + "."),
        ("Do", alert.remedy),
    )
    tone = Tone.NEUTRAL if monitor.is_silent else _TONE_OF_LEVEL[alert.level]
    may_acknowledge = not (alert.acknowledged or monitor.is_silent)
    return Card(tone, heading, rows, since, alert if may_acknowledge else None)


def _silence_card(monitor: WatchedMonitor) -> Card:
    unheard = wording.duration_text(monitor.seconds_unheard)
    what, since = (
        "No monitor has answered in this namespace.",
        f"this console opened, {unheard} ago",
    )
    if monitor.values:
        what = "The monitor has stopped answering, so the robot's condition is unknown."
        since = _since(monitor, monitor.time)
    rows = (
        ("What", what),
        ("Where", "The monitor's program on the robot's computer, or the network to it"),
        ("How bad", "The robot may still be moving, and a fault would raise no alert."),
        ("Do", "Watch or stop the robot yourself, until the network and the monitor are back."),
    )
    return Card(Tone.UNHEARD, f"No word from the monitor for {unheard}", rows, f"since {since}")


def _state_card(monitor: WatchedMonitor) -> Card:
    tone, remedy = _BANNERS[monitor.state].tone, ("Do", monitor.values.get("remedy", ""))
    if monitor.state == "healthy":
        return Card(
            tone, "No fault", (("What", "The robot behaves as it did when healthy."), remedy)
        )
    spots = {k.removeprefix(BLIND): v for k, v in monitor.values.items() if k.startswith(BLIND)}
    if monitor.state == "limited" and spots:
        rows = (
            ("What", " ".join(f"Not judged in full: {text}." for text in spots.values())),
            ("Where", ", ".join(spots)),
            ("How bad", "No fault is known, but a fault there could go unnoticed."),
            remedy,
        )
        return Card(tone, "The monitor has a blind spot", rows)
    return Card(tone, monitor.state.capitalize(), (("What", f"{monitor.summary}."), remedy))
