"""The ``replay`` subcommand."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, print_summary, say
from gap_monitor.utils.errors import printable
from gap_monitor.utils.memory import release_compiler

PURPOSE = "Run the monitor over logs, without ROS"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    arguments.add_logs(parser)
    arguments.add_baseline(parser)
    arguments.add_out(parser)
    arguments.add_parallel(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from gap_monitor.cli.loading import load_with_logs, read, say_notes
    from gap_monitor.cli.parallel_jobs import open_jobs
    from gap_monitor.cli.progress import one_bar_for
    from gap_monitor.tools.replay.batch import PAGE, replay_logs

    setup, logs = load_with_logs(args, args.logs, args.baseline)
    release_compiler()
    with (
        open_jobs(args, setup) as jobs,
        redirect_stdout(sys.stderr),
        one_bar_for(logs) as on_done,
    ):
        summaries = replay_logs(setup, logs, args.out, read, jobs, on_done)
    for log, summary in zip(logs, summaries, strict=True):
        say_notes([log])
        if not args.json:
            if len(logs) > 1:
                print(printable(f"\n== {log.path}"))
            print_summary(summary)
    if args.out:
        say(f"Wrote {args.out / PAGE}")
    if args.json:
        results = [summary.to_json() for summary in summaries]
        print_json(results[0] if len(results) == 1 else {"logs": results})
