"""The ``run`` subcommand."""

from argparse import ArgumentParser, Namespace

from gap_monitor.cli import arguments
from gap_monitor.ros import environment

PURPOSE = "Run the ROS 2 node"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    arguments.add_baseline(parser)
    arguments.add_out(parser)
    parser.add_argument("--relearn", action="store_true", help="ignore what the last run learned")


def run(args: Namespace) -> None:
    from gap_monitor.cli.loading import load_setup

    def describe(topic: str) -> str:
        environment.require()
        from gap_monitor.ros.description import wait_for_description

        return wait_for_description(topic, args.ros_args)

    # Load the user's files before requiring ROS, so that a mistake in them is reported even where
    # ROS is missing.
    setup = load_setup(args, args.baseline, describe)
    setup.check_code()
    environment.require()
    from gap_monitor.ros.node import run_node

    run_node(setup, args.out, args.ros_args, relearn=args.relearn)
