"""The ``stress`` subcommand."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, say, table
from gap_monitor.utils.errors import printable

if TYPE_CHECKING:
    from gap_monitor.tools.stress.results import (
        StressMargin,
        StressResult,
        StressTrial,
        WorstEncounter,
    )

PURPOSE = "Find how much change the policy survives in the twin"
_MARGIN_COLUMNS = ("cause", "where", "unit", "fails at", "surely at", "how", "on the robot", "used")
_ENCOUNTER_COLUMNS = ("with", "approach", "degrees", "m/s", "after s", "clearance in m", "outcome")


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
    from gap_monitor.cli.loading import load_setup, read
    from gap_monitor.cli.parallel_jobs import open_jobs
    from gap_monitor.recording.opening import open_log, recorded_description
    from gap_monitor.tools.stress.run import StressRequest, run_stress
    from gap_monitor.tools.stress.what_if import WhatIf

    setup = load_setup(args, args.baseline, partial(recorded_description, [args.log]))
    request = StressRequest.parse(
        setup, changes=args.change, causes=args.causes, limits=args.limit, fit=args.fit
    )
    log = open_log(args.log, setup.config, setup.robot.layout)
    with open_jobs(args, setup) as jobs, redirect_stdout(sys.stderr):  # A user's policy may print.
        what_if = WhatIf(setup, read(log), args.at, args.seconds)
        result = run_stress(what_if, request, jobs, say)
    if args.json:
        print_json(result.to_json())
    else:
        print(printable("\n".join(_lines(result))))


def _lines(result: "StressResult") -> list[str]:
    lines = [
        f"The policy in the twin, for {result.seconds:g} s from {result.start:.2f} s.",
        f"A failure is {result.rule}.",
        "",
    ]
    if result.unchanged.failure:
        lines.append(f"It fails with no change: {result.unchanged.failure}.")
    if result.changed:
        lines += _comparison(result.unchanged, result.changed)
    if result.margins:
        lines += table([_MARGIN_COLUMNS, *map(_margin_row, result.margins)])
    if result.encounters:
        rows = [_ENCOUNTER_COLUMNS, *map(_encounter_row, result.encounters)]
        lines += ["", "The worst encounter of each kind", *table(rows)]
    return lines


def _encounter_row(worst: "WorstEncounter") -> list[str]:
    figures = map(_figure, (worst.angle, worst.speed, worst.time, worst.clearance))
    return [worst.agents, worst.approach, *figures, worst.failure or "it does not fail"]


def _comparison(unchanged: "StressTrial", changed: "StressTrial") -> list[str]:
    rows = [["metric", "unchanged", "changed"]]
    for name, value in unchanged.metrics.items():
        rows.append([name, _figure(value), _figure(changed.metrics.get(name))])
    verdict = f"it fails: {changed.failure}" if changed.failure else "it does not fail"
    return [*table(rows), "", f"With the change, {verdict}."]


def _margin_row(margin: "StressMargin") -> list[str]:
    return [
        margin.cause,
        margin.where or "-",
        margin.unit,
        f"not by {margin.searched_to:.3g}" if margin.size is None else _figure(margin.size),
        _figure(margin.sure),
        margin.failure,
        f"{_figure(margin.measured)} {margin.measured_at or ''}",
        "-" if margin.used is None else f"{margin.used:.0%}",
    ]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3g}"
