"""The ``mark`` subcommand."""

from argparse import ArgumentParser, Namespace
from datetime import datetime
from pathlib import Path

from gap_monitor.cli.results_options import moment
from gap_monitor.utils.errors import InputError, printable, unknown

PURPOSE = "Note a repair, a part swap or a recalibration, at which trends split"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a robot's or a fleet's records")
    parser.add_argument("kind", metavar="KIND", help="repair, part_swap or recalibration")
    parser.add_argument("--note", default="", metavar="TEXT", help="what was done")
    parser.add_argument("--at", type=moment, metavar="DATE", help="when (default: now)")
    parser.add_argument("--unit", metavar="ID", help="needed if the folder has several robots")


def run(args: Namespace) -> None:
    from gap_monitor.recording.marks import append_mark, new_mark
    from gap_monitor.recording.records_file import RECORDS_NAME
    from gap_monitor.tools.report.evidence import find_results
    from gap_monitor.tools.report.records import read_episodes

    now = datetime.now().astimezone()
    if (time := args.at or now) > now:
        raise InputError(f"--at: {time:%Y-%m-%d %H:%M} is still to come, and would hide all trends")
    mark = new_mark(time=time, robot_id=args.unit or "", kind=args.kind, note=args.note)
    if not args.folder.is_dir():
        raise InputError(f"{args.folder} is no folder, so it holds no {RECORDS_NAME}")
    folders = {
        episode.robot_id: records.parent
        for records in find_results([args.folder])
        for episode, _ in read_episodes(records, {})
    }
    if args.unit and args.unit not in folders:
        raise InputError(f"--unit: {unknown('unit', args.unit, folders)}")
    if not args.unit and len(folders) != 1:
        raise InputError(
            f"give --unit, since {args.folder} has these: {', '.join(folders) or 'none'}"
        )
    mark = mark.model_copy(update={"robot_id": args.unit or next(iter(folders))})
    append_mark(folders[mark.robot_id], mark)
    print(printable(f"Marked a {mark.kind} of {mark.robot_id} at {time:%Y-%m-%d %H:%M %Z}."))
