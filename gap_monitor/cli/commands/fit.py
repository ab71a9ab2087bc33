"""The ``fit`` subcommand."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import TYPE_CHECKING

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, say, table
from gap_monitor.utils.errors import InputError, printable
from gap_monitor.utils.output import EARLIER, earlier_versions

if TYPE_CHECKING:
    from gap_monitor.tools.fit.result import FitResult

PURPOSE = "Calibrate the model on logs, and size the training ranges"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    parser.add_argument("logs", nargs="*", metavar="LOG", help="of one unit")
    arguments.add_output(parser, "DIR", "the folder to write")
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
    from gap_monitor.cli.loading import load_setup, read, say_notes
    from gap_monitor.cli.parallel_jobs import open_jobs
    from gap_monitor.recording.opening import open_logs, recorded_description
    from gap_monitor.tools.fit.fit import FitOptions, fit
    from gap_monitor.tools.replay.recorded_unit import setup_for_one_unit

    paths_by_unit = _named_units(args.unit)
    all_paths = [*args.logs, *(path for paths in paths_by_unit.values() for path in paths)]
    if not all_paths:
        raise InputError("give the logs to fit on. See gap-monitor fit --help")
    setup = load_setup(args, None, partial(recorded_description, all_paths))
    config, layout = setup.config, setup.robot.layout
    if args.logs:
        paths_by_unit.setdefault(config.name, []).extend(args.logs)
    units = {name: open_logs(paths, config, layout) for name, paths in paths_by_unit.items()}
    if args.logs:  # Replays name their unit, and a fit of a mix would be no robot's.
        setup_for_one_unit(setup, units[config.name])
    validation = open_logs(args.validate, config, layout)
    older = earlier_versions(args.output / EARLIER)
    with open_jobs(args, setup) as jobs:
        options = FitOptions(
            jobs=jobs, with_residual=not args.no_residual, only=args.only, progress=say, read=read
        )
        result = fit(setup, units, args.output, options, validation)
    for logs in (*units.values(), validation):
        say_notes(logs)
    for kept in set(earlier_versions(args.output / EARLIER)) - set(older):
        say(f"note: the fit that was in {args.output} is now in {kept}")
    if args.json:
        print_json(result.to_json())
    else:
        print(printable("\n".join(_describe(result))))


def _named_units(options: list[list[str]]) -> dict[str, list[str]]:
    """The log paths of each ``--unit`` option, by the unit's name."""
    units: dict[str, list[str]] = {}
    for name, *paths in options:
        if not paths:
            raise InputError(f"--unit {name}: give a name and then the unit's logs")
        units.setdefault(name, []).extend(paths)
    return units


def _describe(result: FitResult) -> list[str]:
    from gap_monitor.tools.fit import tables
    from gap_monitor.tools.fit.evaluation import MAX_MEAN_ERROR_RATIO

    lines = []
    if any(parameter.is_fitted for parameter in result.parameters):
        lines += ["Parameters", *table(tables.parameter_table(result)), ""]
    if unidentified := tables.unidentified_lines(result):
        title = "Not identifiable, and left as they were"
        has_rotors = any(parameter.name.startswith("rotors/") for parameter in result.parameters)
        if not has_rotors:  # ``excite`` refuses robots with rotors.
            title += ". gap-monitor excite plans a motion for them"
        lines += [title, *(f"  {line}" for line in unidentified), ""]
    if result.sensors.by_topic:
        lines += ["Sensors", *table(tables.sensor_table(result.sensors)), ""]
    if result.channels:
        lines += [tables.error_title(result), *table(tables.error_table(result)), ""]
    if (ratio := result.error_ratio) is not None:
        lines.append(
            f"The fitted model's errors are {ratio:.2g} times those before (geometric mean)."
        )
    advice = "; monitor with its config.yaml" if (ratio or 0) <= MAX_MEAN_ERROR_RATIO else ""
    return [*lines, *result.notes, f"Wrote {result.folder}{advice}."]
