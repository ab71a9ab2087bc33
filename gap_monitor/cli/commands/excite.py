"""The ``excite`` subcommand."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, say
from gap_monitor.utils.errors import printable

if TYPE_CHECKING:
    from gap_monitor.tools.excite.planner import ExcitationPlan

PURPOSE = "Plan a motion for what a fit could not identify"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    arguments.add_output(parser, "CSV", "the file of commands to write")
    parser.add_argument("--kind", type=str.lower, choices=("chirp", "step"), help="default: both")
    parser.add_argument(
        "--seconds",
        type=arguments.number(float, 5, 600),
        default=30.0,
        metavar="N",
        help="its length",
    )
    parser.add_argument(
        "--speed",
        type=arguments.number(float, 0.01, 100),
        default=2.0,
        metavar="V",
        help="rad/s at most (default: 2)",
    )
    arguments.add_fit(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from gap_monitor.cli.loading import load_setup
    from gap_monitor.recording.opening import recorded_description
    from gap_monitor.tools.excite.motions import MotionKind
    from gap_monitor.tools.excite.planner import MOTION_FILE, plan_excitation
    from gap_monitor.tools.fit.identity import load_fit
    from gap_monitor.tools.parallel import available_cores
    from gap_monitor.utils.output import OutputFile

    setup = load_setup(args, None, partial(recorded_description, ()))
    calibration = load_fit(args.fit, setup) if args.fit else setup.robot.calibration
    output = OutputFile.claim(args.output, MOTION_FILE, setup.files())
    say("Trying motions in the twin ...")
    plan = plan_excitation(
        setup,
        calibration.estimates if calibration else {},
        kinds=[MotionKind(args.kind)] if args.kind else list(MotionKind),
        seconds=args.seconds,
        max_speed=args.speed,
        jobs=available_cores(),
    )
    output.write_text(plan.to_csv())
    if args.json:
        print_json({"file": str(args.output), **plan.to_json()})
    else:
        lines = _describe(plan, args.output, needs_harness=bool(setup.robot.base))
        print(printable("\n".join(lines)))


def _describe(plan: ExcitationPlan, path: Path, *, needs_harness: bool) -> list[str]:
    from gap_monitor.tools.fit.tables import by_quantity

    start = ", ".join(f"{name} {value:.3g}" for name, value in plan.start.items())
    caution = "It was checked in the twin alone: clear the space around the robot."
    if needs_harness:
        caution += " Hang it in a harness."
    lines = [
        f"Wrote {path}: {plan.seconds:g} s at {plan.rate:g} Hz, for your controller to send.",
        f"It starts and ends at {start}.",
        caution,
    ]
    identifiable = [forecast.name for forecast in plan.forecasts if forecast.identifiable]
    remaining = [forecast.name for forecast in plan.forecasts if not forecast.identifiable]
    for title, names in (
        ("Should become identifiable", identifiable),
        ("Will not, from this motion's positions and velocities", remaining),
    ):
        if names:
            lines += ["", title, *(f"  {line}" for line in by_quantity(names))]
    return lines
