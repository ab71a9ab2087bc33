"""The ``play`` subcommand."""

from argparse import ArgumentParser, Namespace

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import say
from gap_monitor.ros import environment
from gap_monitor.utils.errors import InputError

PURPOSE = "Publish a log on the topics that CONFIG names"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    parser.add_argument("log", metavar="LOG", help="a bag, a CSV file or a replay")


def run(args: Namespace) -> None:
    from gap_monitor.cli.loading import load_with_logs, say_notes
    from gap_monitor.cli.progress import with_progress

    setup, logs = load_with_logs(args, [args.log])
    if len(logs) > 1:
        raise InputError(f"{args.log} holds {len(logs)} recordings; play one of them")
    environment.require()
    from gap_monitor.ros.play import play

    messages = with_progress(logs[0], logs[0].messages())
    count = play(setup.config, setup.robot.description, messages, args.ros_args, say)
    say_notes(logs)
    print(f"Published {count} messages.")
