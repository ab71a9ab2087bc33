"""``excite``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gap_monitor.cli import arguments
from gap_monitor.cli.loading import load_setup
from gap_monitor.cli.printing import print_json, printable, say
from gap_monitor.recording.opening import recorded_description
from gap_monitor.tools.excite.planner import plan
from gap_monitor.tools.fit.findings import by_quantity
from gap_monitor.tools.parallel import cores
from gap_monitor.tools.report.csv_file import write_rows
from gap_monitor.twin.calibration import load_calibration
from gap_monitor.utils.errors import InputError

PURPOSE = "Plan a motion for what a fit could not identify"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="CSV")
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
    setup = load_setup(args, None, lambda topic: recorded_description((), topic))
    config, calibration = setup.config, setup.robot.calibration
    if args.fit:
        calibration = load_calibration(args.fit, config, setup.robot.layout)
    if args.output.exists():
        raise InputError(f"{args.output} exists; choose another name")
    say("Trying motions in the twin ...")
    kinds = [args.kind] if args.kind else ["chirp", "step"]
    known = calibration.estimates if calibration else {}
    own = plan(setup, known, kinds, args.seconds, args.speed, cores())
    rows = ([f"{i / config.rate:.6g}", *row] for i, row in enumerate(own.rows.round(6).tolist()))
    write_rows(args.output, ["time", *own.signals], rows)
    seconds, start = (
        len(own.rows) / config.rate,
        dict(zip(own.signals, own.rows[0].tolist(), strict=True)),
    )
    if args.json:
        print_json(
            {
                "file": str(args.output),
                "seconds": seconds,
                "start": start,
                "parameters": own.parameters,
            }
        )
        return
    lines = [
        f"Wrote {args.output}: {seconds:g} s at {config.rate:g} Hz, for your controller to send."
    ]
    lines.append(
        "It starts and ends at "
        + ", ".join(f"{name} {value:.3g}" for name, value in start.items())
        + "."
    )
    lines.append(
        "It was checked in the twin alone: clear the space around the robot."
        + " Hang it in a harness." * bool(setup.robot.base)
    )
    for title, wanted in (
        ("Should become identifiable", True),
        ("Will not, from this motion's positions and velocities", False),
    ):
        if names := [p["name"] for p in own.parameters if p["identifiable"] == wanted]:
            lines += ["", title, *(f"  {line}" for line in by_quantity(names))]
    print(printable("\n".join(lines)))
