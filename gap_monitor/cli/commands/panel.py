"""The ``panel`` subcommand."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, say, table
from gap_monitor.utils.errors import InputError, printable

if TYPE_CHECKING:
    from gap_monitor.tools.panel.trials import PanelResult

PURPOSE = "Run the policy on each case of a panel, in the twin"

#: The most metrics that the printed table shows, so that it fits a terminal. ``--json`` and ``-o``
#: give all metrics.
MAX_COLUMNS = 6


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    parser.add_argument("panel", nargs="?", type=Path, metavar="PANEL", help="default: CONFIG's")
    parser.add_argument(
        "--seeds",
        type=arguments.number(int, 1, 10**4),
        default=10,
        metavar="N",
        help="for each case",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="CSV", help="for report --sim")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    from gap_monitor.cli.loading import input_files, load_setup
    from gap_monitor.recording.opening import recorded_description
    from gap_monitor.tools.panel.trials import RESULTS_KIND, run_panel
    from gap_monitor.utils.output import OutputFile

    if args.panel:
        quoted_path = json.dumps(str(args.panel.absolute()), ensure_ascii=False)
        args.set.append(f"episodes.panel={quoted_path}")
    setup = load_setup(args, None, partial(recorded_description, ()))
    setup.check_code()
    if args.output and args.output.suffix.lower() != ".csv":
        raise InputError(f"the results are a CSV file, so {args.output} should end in .csv")
    output = args.output and OutputFile.claim(args.output, RESULTS_KIND, input_files(setup))
    with redirect_stdout(sys.stderr):  # A user's policy may print.
        result = run_panel(setup, args.seeds, partial(tqdm, desc="trials", delay=2, leave=False))
    for note in result.notes:
        say(f"note: {note}")
    if output:
        result.write_csv(output)
    if args.json:
        print_json(result.to_json())
    else:
        _print_means(result, setup.task.metrics, args.seeds)


def _print_means(result: PanelResult, metric_names: Iterable[str], seeds: int) -> None:
    from gap_monitor.tools.report.wording import format_number

    case_means = result.case_means()
    present = {name for means in case_means.values() for name in means}
    columns = [name for name in metric_names if name in present][:MAX_COLUMNS]
    rows = [["case", *columns]]
    for case_id, means in case_means.items():
        rows.append([case_id, *(format_number(means.get(name)) for name in columns)])
    title = f"Panel {result.panel_hash[:12]} in the twin: means over {seeds} seeds"
    print(printable("\n".join([title, *table(rows)])))
