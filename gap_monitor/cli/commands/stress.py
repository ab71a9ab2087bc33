"""``stress``."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from gap_monitor.cli import arguments
from gap_monitor.cli.loading import load_setup, read
from gap_monitor.cli.printing import print_json, printable, say, table
from gap_monitor.cli.shipping import jobs_of
from gap_monitor.config.values import assignment
from gap_monitor.recording.opening import open_log, recorded_description
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.fit.parameters import ground_friction
from gap_monitor.tools.stress.changes import Axis, Change, axes_of
from gap_monitor.tools.stress.search import margins
from gap_monitor.tools.stress.what_if import WhatIf
from gap_monitor.twin.calibration import load_calibration
from gap_monitor.utils.errors import InputError, unknown

PURPOSE = "Find how much change the policy survives in the twin"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    parser.add_argument(
        "log", metavar="LOG", help="gives the start, the goals and the robot's gaps"
    )
    parser.add_argument(
        "--at", type=arguments.number(float, 0, 10**6), metavar="S", help="when in the log to start"
    )
    parser.add_argument(
        "--seconds",
        type=arguments.number(float, 0.1, 600),
        default=5.0,
        metavar="N",
        help="of each trial",
    )
    parser.add_argument(
        "--change",
        action="append",
        default=[],
        metavar="[PLACE/]CAUSE=SIZE",
        help="try this, with no search",
    )
    parser.add_argument(
        "--causes", nargs="+", type=str.lower, default=[], metavar="CAUSE", help="search only these"
    )
    parser.add_argument(
        "--limit", action="append", default=[], metavar="METRIC=VALUE", help="more is a failure"
    )
    arguments.add_baseline(parser)
    arguments.add_fit(parser)
    arguments.add_parallel(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    setup = load_setup(args, args.baseline, partial(recorded_description, [args.log]))
    config, robot = setup.config, setup.robot
    axes = list(axes_of(config, robot, ground_friction(robot)))
    changes = [_change(text, axes) for text in args.change]
    for cause in args.causes:
        _places(cause, axes, "--causes")
    limits = dict(
        assignment("--limit", text, "METRIC=NUMBER, such as tracking_error=0.2")
        for text in args.limit
    )
    fitted = load_calibration(args.fit, config, robot.layout).estimates if args.fit else {}
    log = open_log(args.log, config, robot.layout)
    with jobs_of(args, setup) as jobs, redirect_stdout(sys.stderr):  # A user's policy may print.
        what_if = WhatIf(setup, read(log), args.at, args.seconds)
        plain = what_if.judge_by(limits)
        result: dict[str, Any] = {
            "start": what_if.start / SECOND,
            "seconds": args.seconds,
            "rule": what_if.rule,
        }
        result |= {"unchanged": plain._asdict(), "changed": None, "margins": []}
        if changes:
            result["changed"] = what_if.run(changes)._asdict() | {
                "changes": [c._asdict() for c in changes]
            }
        elif not plain.failure:
            say("Searching for the smallest change of each kind that makes the policy fail ...")
            chosen = [axis for axis in axes if axis.cause in args.causes or not args.causes]
            result["margins"] = margins(what_if, chosen, fitted, jobs)
    if args.json:
        print_json(result)
    else:
        print(printable("\n".join(_lines(result))))


def _places(cause: str, axes: Sequence[Axis], flag: str) -> dict[str, Axis]:
    if not (places := {axis.where: axis for axis in axes if axis.cause == cause}):
        raise InputError(f"{flag}: {unknown('cause', cause, dict.fromkeys(a.cause for a in axes))}")
    return places


def _change(text: str, axes: Sequence[Axis]) -> Change:
    name, size = assignment("--change", text, "[PLACE/]CAUSE=SIZE, such as command_delay=0.04")
    where, _, cause = name.rpartition("/")
    places = _places(cause.lower(), axes, "--change")
    if not where and len(places) > 1:
        raise InputError(f"--change {text}: write PLACE/{cause}, with one of {', '.join(places)}")
    if (axis := places.get(where or next(iter(places)))) is None:
        raise InputError(f"--change {text}: {unknown('place', where, places)}")
    most = 10 * max(axis.most, axis.none)
    least = -most if axis.cause in ("sensor_bias", "external_force") else 0
    if not least <= size <= most:
        raise InputError(f"--change {text}: the size must be from {least:g} to {most:g}")
    return Change(axis.cause, axis.where, size)


def _lines(result: dict[str, Any]) -> list[str]:
    plain, changed = result["unchanged"], result["changed"]
    lines = [f"The policy in the twin, for {result['seconds']:g} s from {result['start']:.2f} s."]
    lines += [f"A failure is {result['rule']}.", ""]
    if plain["failure"]:
        lines.append(f"It fails with no change: {plain['failure']}.")
    if changed:
        rows = [["metric", "unchanged", "changed"]]
        rows += [
            [name, _figure(own), _figure(changed["metrics"].get(name))]
            for name, own in plain["metrics"].items()
        ]
        verdict = f"it fails: {changed['failure']}" if changed["failure"] else "it does not fail"
        lines += [*table(rows), "", f"With the change, {verdict}."]
    if result["margins"]:
        rows = [["cause", "where", "unit", "fails at", "surely at", "how", "on the robot", "used"]]
        for own in result["margins"]:
            size = (
                f"not by {own['searched_to']:.3g}" if own["size"] is None else _figure(own["size"])
            )
            measured = f"{_figure(own['measured'])} {own['measured_at'] or ''}"
            used = "-" if own["used"] is None else f"{own['used']:.0%}"
            rows.append(
                [
                    own["cause"],
                    own["where"] or "-",
                    own["unit"],
                    size,
                    _figure(own["sure"]),
                    own["failure"],
                    measured,
                    used,
                ]
            )
        lines += table(rows)
    return lines


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3g}"
