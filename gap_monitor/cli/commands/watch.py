"""The ``watch`` subcommand."""

import math
from argparse import ArgumentParser, Namespace

from gap_monitor.cli import arguments
from gap_monitor.ros import environment

PURPOSE = "Show running monitors in the terminal"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("namespaces", nargs="*", metavar="NAMESPACE", help="default: all")
    parser.add_argument(
        "--seconds",
        type=arguments.number(float, 0.1, 10**9),
        metavar="N",
        help="end after this long",
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each view")


def run(args: Namespace) -> None:
    environment.require()
    from gap_monitor.cli.fleet_view import FleetView
    from gap_monitor.ros.fleet import follow

    view = FleetView(print_changes=not args.seconds, as_json=args.json)
    follow(args.namespaces, args.seconds or math.inf, args.ros_args, view.show)
