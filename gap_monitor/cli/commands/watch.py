"""``watch``."""

import math
import shutil
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import alert_line, episode_table, printable, table
from gap_monitor.ros import environment
from gap_monitor.tools.report.wording import figure

if TYPE_CHECKING:
    from gap_monitor.ros.fleet import Unit

MOST_CHANNELS = 12
_COLOURS = {" healthy ": 32, " gap ": 31}
_HOME, _REST_OF_LINE, _REST = "\x1b[H", "\x1b[K", "\x1b[J"


PURPOSE = "Show running monitors in the terminal"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("namespaces", nargs="*", metavar="NAMESPACE", help="default: all")
    parser.add_argument(
        "--seconds",
        type=arguments.number(float, 0.1, 10**9),
        metavar="N",
        help="end after this long",
    )


def run(args: Namespace) -> None:
    """A terminal is redrawn. A pipe gets the view on each new state or alert, and at the end."""
    environment.require()
    from gap_monitor.ros.fleet import watch as follow

    printed: object = []

    def show(units: "dict[str, Unit]", last: bool) -> None:
        nonlocal printed
        news = [(name, _state(own), dict(own.alerts)) for name, own in units.items()]
        if sys.stdout.isatty():
            _redraw(view(units))
        elif last or (news != printed and not args.seconds):
            print("\n".join(view(units)), end="\n\n", flush=True)
        printed = news

    follow(args.namespaces, args.seconds or math.inf, args.ros_args, show)


def _redraw(lines: list[str]) -> None:
    width, height = shutil.get_terminal_size()
    shown = []
    for line in lines:
        is_alert = ": alert " in line
        for part in (
            textwrap.wrap(line, width - 1, subsequent_indent="    ")
            if is_alert
            else [line[: width - 1]]
        ):
            state = min((word for word in _COLOURS if word in part), key=part.index, default="")
            painted = f"\x1b[1;{_COLOURS.get(state)}m{state}\x1b[0m"
            shown.append(
                part.replace(state, painted, 1)
                if state and part.startswith("  /") and not is_alert
                else part
            )
    print(
        _HOME + "".join(f"{line}{_REST_OF_LINE}\n" for line in shown[: height - 1]) + _REST,
        end="",
        flush=True,
    )


def _state(unit: "Unit") -> str:
    return "silent" if unit.is_silent else unit.summary.partition(":")[0]


def view(units: "dict[str, Unit]") -> list[str]:
    """Robots that need attention come first. A single one also shows its channels."""
    if not units:
        return ["No monitor found yet. Check ROS_DOMAIN_ID."]
    rows, alerts = [["robot", "state", "mode", "case", "score", ""]], []
    for name, unit in sorted(
        units.items(), key=lambda item: (_state(item[1]) == "healthy", item[0])
    ):
        if unit.is_silent:
            rows.append([name or "/", "silent", "", "", "", "its monitor does not answer"])
            continue
        tick = unit.tick if _state(unit) in ("healthy", "gap", "learning", "paused") else None
        about = [tick.mode, tick.case_id, _number(tick.score)] if tick else ["", "", ""]
        rows.append([name or "/", _state(unit), *about, unit.summary.partition(": ")[2]])
        alerts += [f"  {name or '/'}: {alert_line(own)}" for own in unit.alerts.values()]
    lines = [*table(rows), "", *(alerts or ["  No open alerts"])]
    if len(units) == 1 and not unit.is_silent:
        lines += _details(unit)
    return [printable(" ".join(line.splitlines())) for line in lines]


def _details(unit: "Unit") -> list[str]:
    lines = []
    if (tick := unit.tick) and tick.channels:
        columns = tick.channels, tick.units, tick.residual, tick.rms, tick.hold_rms, tick.scores
        ranked = sorted(zip(*columns, strict=True), key=lambda own: -own[-1] if own[-1] > 0 else 0)
        rows = [["channel", "unit", "residual", "rms", "hold_rms", "score", ""]]
        for name, unit_name, *figures, score in ranked[:MOST_CHANNELS]:
            bar = "#" * round(min(10 * score, 20)) if score > 0 else ""
            rows.append([name, unit_name, *map(_number, (*figures, score)), bar])
        lines += ["", *table(rows)]
    if unit.records:
        lines += ["", *episode_table(list(unit.records))]
    return lines


def _number(value: float) -> str:
    return figure(None if math.isnan(value) else value)
