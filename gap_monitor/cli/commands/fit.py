"""``fit``."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

from gap_monitor.cli import arguments
from gap_monitor.cli.loading import load_setup, read, say_notes
from gap_monitor.cli.printing import print_json, printable, say, table
from gap_monitor.cli.shipping import jobs_of
from gap_monitor.recording.opening import open_logs, recorded_description
from gap_monitor.tools.fit import findings
from gap_monitor.tools.fit.fit import Options
from gap_monitor.tools.fit.fit import fit as fit_units
from gap_monitor.tools.fit.sensors import sensor_table
from gap_monitor.utils.errors import InputError

PURPOSE = "Calibrate the model on logs, and size the training ranges"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    parser.add_argument("logs", nargs="*", metavar="LOG", help="of one unit")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--unit",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "LOG"),
        help="another unit's logs",
    )
    parser.add_argument(
        "--validate", nargs="+", default=[], metavar="LOG", help="judge the result on these"
    )
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="NAME", help="parameters, such as kp or 'elbow/*'"
    )
    parser.add_argument("--no-residual", action="store_true", help="learn nothing beyond physics")
    arguments.add_parallel(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    units: dict[str, list[str]] = {}
    for name, *paths in args.unit:
        if not paths:
            raise InputError(f"--unit {name}: give a name and then the unit's logs")
        units.setdefault(name, []).extend(paths)
    every = [*args.logs, *(path for paths in units.values() for path in paths)]
    if not every:
        raise InputError("give the logs to fit on. See gap-monitor fit --help")
    setup = load_setup(args, None, partial(recorded_description, every))
    if args.logs:
        units.setdefault(setup.config.name, []).extend(args.logs)
    opened = partial(open_logs, config=setup.config, layout=setup.robot.layout)
    logs, validation = {name: opened(own) for name, own in units.items()}, opened(args.validate)
    with jobs_of(args, setup) as jobs:
        options = Options(jobs, not args.no_residual, args.only, say, read)
        result = fit_units(setup, logs, args.output, options, validation)
    say_notes(log for own in (*logs.values(), validation) for log in own)
    if args.json:
        print_json(result)
    else:
        print(printable("\n".join(_lines(result))))


def _lines(result: dict[str, Any]) -> list[str]:
    lines = []
    if (fitted := findings.fitted_table(result))[1:]:
        lines += ["Parameters", *table(fitted), ""]
    if left := findings.unidentified(result):
        flies = any(own["name"].startswith("rotors/") for own in result["parameters"])
        hint = "" if flies else ". gap-monitor excite plans a motion for them"
        lines += [f"Not identifiable, and left as they were{hint}"]
        lines += [*(f"  {line}" for line in left), ""]
    if result["sensors"]:
        lines += ["Sensors", *table(sensor_table(result["sensors"])), ""]
    if result["channels"]:
        lines += [findings.error_title(result), *table(findings.error_table(result)), ""]
    if (ratio := result["error_ratio"]) is not None:
        lines.append(
            f"The fitted model's errors are {ratio:.2g} times those before (geometric mean)."
        )
    return [*lines, *result["notes"], f"Wrote {result['folder']}; monitor with its config.yaml."]
