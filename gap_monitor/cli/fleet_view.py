"""Running monitors as text, for ``watch``."""

import json
import math
import shutil
import sys
import textwrap
import time
from collections.abc import Mapping

from gap_monitor.cli.printing import alert_line, episode_table, table
from gap_monitor.monitor.health import Health
from gap_monitor.msg import GapTick
from gap_monitor.ros.convert import record_of
from gap_monitor.ros.watched import SILENCE_TIMEOUT, WatchedMonitor
from gap_monitor.tools.report.wording import format_number
from gap_monitor.utils.errors import printable
from gap_monitor.utils.json_types import JsonObject

MAX_CHANNELS = 12
MAX_EPISODES = 3
#: The length in characters of a score's bar at the alert threshold. A bar is at most twice as long.
BAR_LENGTH = 10
#: The states in which a monitor's last tick is not current, however new it is.
_NOT_SEEING = (Health.WAITING, Health.STALE, "connecting", "silent")

# ANSI escape codes.
_RED, _GREEN, _YELLOW = "\x1b[1;31m", "\x1b[1;32m", "\x1b[1;33m"
_STATE_COLOURS = {"healthy": _GREEN, "limited": _YELLOW, "overloaded": _YELLOW}
_STATE_COLOURS |= {"gap": _RED, "stale": _RED, "silent": _RED}
_NO_COLOUR = "\x1b[0m"
_CURSOR_HOME = "\x1b[H"
_CLEAR_LINE = "\x1b[K"
_CLEAR_BELOW = "\x1b[J"


class FleetView:
    """Prints the monitors' status, redrawing the screen if standard output is a terminal.

    A pipe gets the view once at the end and, with ``print_changes``, whenever a monitor's state or
    alerts change. So does a terminal ``as_json``.
    """

    def __init__(self, *, print_changes: bool, as_json: bool = False) -> None:
        self._print_changes, self._as_json = print_changes, as_json
        self._last_shown: object = []
        #: By namespace: the monitor's count of ticks, and when that last changed, in s.
        self._progress: dict[str, tuple[int, float]] = {}

    def show(
        self, monitors: dict[str, WatchedMonitor], ticks: Mapping[str, GapTick], is_last: bool
    ) -> None:
        shown = [(name, monitor.state, monitor.alerts) for name, monitor in monitors.items()]
        ticks = self._current_ticks(monitors, ticks)
        is_due = is_last or (self._print_changes and shown != self._last_shown)
        if self._as_json:
            entries = [_to_json(name, each, ticks.get(name)) for name, each in monitors.items()]
            if is_due:
                print(json.dumps({"monitors": entries}, allow_nan=False), flush=True)
        elif sys.stdout.isatty():
            _redraw(_fleet_lines(monitors, ticks))
        elif is_due:
            print("\n".join(_fleet_lines(monitors, ticks)), end="\n\n", flush=True)
        self._last_shown = shown

    def _current_ticks(
        self, monitors: Mapping[str, WatchedMonitor], last_ticks: Mapping[str, GapTick]
    ) -> dict[str, GapTick]:
        """The last tick of each monitor that still hears its robot, by namespace."""
        now, ticks = time.monotonic(), {}
        for namespace, tick in last_ticks.items():
            count, changed_at = self._progress.get(namespace, (-1, now))
            if tick.ticks != count:
                changed_at = now
            self._progress[namespace] = tick.ticks, changed_at
            if now - changed_at <= SILENCE_TIMEOUT and monitors[namespace].state not in _NOT_SEEING:
                ticks[namespace] = tick
        return ticks


def _to_json(namespace: str, monitor: WatchedMonitor, tick: GapTick | None) -> JsonObject:
    return {
        "namespace": namespace or "/",
        "robot_id": monitor.robot_id,
        "run_id": monitor.run_id,
        "state": monitor.state,
        "message": "" if monitor.is_silent else monitor.summary,
        "seconds_unheard": round(monitor.seconds_unheard, 1),
        "score": tick.score if tick and math.isfinite(tick.score) else None,
        "alerts": [alert.to_json() for alert in monitor.alerts],
    }


def _fleet_lines(monitors: dict[str, WatchedMonitor], ticks: Mapping[str, GapTick]) -> list[str]:
    """The view as lines of text: a table of robots, healthy ones last, and their open alerts.

    If there is only one robot, its channels and episodes are shown too.
    """
    if not monitors:
        return ["No monitor found yet. Check ROS_DOMAIN_ID."]
    rows, alerts = [["robot", "state", "mode", "case", "score", ""]], []
    for namespace in sorted(monitors, key=lambda ns: (monitors[ns].state == Health.HEALTHY, ns)):
        name, monitor, tick = namespace or "/", monitors[namespace], ticks.get(namespace)
        if monitor.is_silent:
            rows.append([name, "silent", "", "", "", "its monitor does not answer"])
            name += ", when last heard"
        else:
            of_tick = [tick.mode, tick.case_id, _number(tick.score)] if tick else ["", "", ""]
            rows.append([name, monitor.state, *of_tick, monitor.summary])
        alerts += [f"  {name}: {alert_line(alert)}" for alert in monitor.alerts]
    is_any_unheard = any(one.state in ("connecting", "silent") for one in monitors.values())
    no_alerts = "  No open alerts are known" if is_any_unheard else "  No open alerts"
    lines = [*table(rows), "", *(alerts or [no_alerts])]
    if len(monitors) == 1 and not monitor.is_silent:
        lines += _details(monitor, tick)
    return [printable(" ".join(line.splitlines())) for line in lines]


def _details(monitor: WatchedMonitor, tick: GapTick | None) -> list[str]:
    lines = []
    if tick and tick.channels:
        scores = [score if score > 0 else 0.0 for score in tick.scores]  # NaN becomes zero.
        worst_first = sorted(range(len(scores)), key=lambda c: -scores[c])
        rows = [["channel", "unit", "residual", "rms", "hold_rms", "score", ""]]
        for c in worst_first[:MAX_CHANNELS]:
            figures = tick.residual[c], tick.rms[c], tick.hold_rms[c], tick.scores[c]
            bar = "#" * round(BAR_LENGTH * min(scores[c], 2))
            rows.append([tick.channels[c], tick.units[c], *map(_number, figures), bar])
        lines += ["", *table(rows)]
    if monitor.records:
        latest = list(monitor.records)[-MAX_EPISODES:]
        lines += ["", *episode_table(list(map(record_of, latest)))]
    return lines


def _number(value: float) -> str:
    return format_number(None if math.isnan(value) else value)


def _redraw(lines: list[str]) -> None:
    """Redraw the terminal with ``lines``. Alerts are wrapped to its width, and other lines cut."""
    width, height = shutil.get_terminal_size()
    shown = []
    for line in lines:
        if ": alert " in line:
            shown += textwrap.wrap(line, width - 1, subsequent_indent="    ")
        else:
            shown.append(_with_coloured_state(line[: width - 1]))
    screen = "".join(f"{line}{_CLEAR_LINE}\n" for line in shown[: height - 1])
    print(_CURSOR_HOME + screen + _CLEAR_BELOW, end="", flush=True)


def _with_coloured_state(line: str) -> str:
    robot, state, *_ = [*line.split(maxsplit=2), "", ""]
    if not (robot.startswith("/") and state in _STATE_COLOURS):  # Only a robot's row has a state.
        return line
    return line.replace(f" {state}", f" {_STATE_COLOURS[state]}{state}{_NO_COLOUR}", 1)
