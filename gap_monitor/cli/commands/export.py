"""The ``export`` subcommand."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, say
from gap_monitor.utils.errors import printable

PURPOSE = "Write transitions with labels as Parquet, for training"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    arguments.add_logs(parser)
    arguments.add_output(parser, "FILE", "the Parquet file to write")
    arguments.add_baseline(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from gap_monitor.cli.loading import load_with_logs, read, say_notes
    from gap_monitor.tools.export.export import export

    setup, logs = load_with_logs(args, args.logs, args.baseline)
    with redirect_stdout(sys.stderr):
        result = export(setup, logs, args.output, read)
    say_notes(logs)
    for note in result.notes:
        say(f"note: {note}")
    if args.json:
        print_json(result.to_json())
    else:
        counts = f"{result.rows} transitions, {result.hard_rows} of them hard"
        print(printable(f"Wrote {result.file}: {counts}."))
