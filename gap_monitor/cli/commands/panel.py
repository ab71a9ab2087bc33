"""``panel``."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from gap_monitor.cli import arguments
from gap_monitor.cli.loading import load_setup
from gap_monitor.cli.printing import print_json, printable, say, table
from gap_monitor.episodes.panel import PanelRunner
from gap_monitor.episodes.provenance import provenance
from gap_monitor.recording.opening import recorded_description
from gap_monitor.tools.report.csv_file import write_rows
from gap_monitor.tools.report.wording import figure
from gap_monitor.utils.errors import InputError

MOST_COLUMNS = 6


PURPOSE = "Run the policy on each case of a panel, in the twin"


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
    if args.panel:
        args.set.append(
            f"episodes.panel={json.dumps(str(args.panel.absolute()), ensure_ascii=False)}"
        )
    setup = load_setup(args, None, partial(recorded_description, ()))
    setup.check_code()
    if not setup.task.panel:
        raise InputError("there is no panel: give its file, or set episodes.panel in the config")
    if not setup.policy:
        raise InputError(
            "a panel needs a policy that the twin can feed. "
            "Without one, give another simulator's results to report --sim"
        )
    if args.output and args.output.suffix.lower() != ".csv":
        raise InputError(f"the results are a CSV file, so {args.output} should end in .csv")
    runner = PanelRunner(setup.config, setup.robot, setup.policy, setup.task)
    plan = [(case, seed) for case in setup.task.cases.values() for seed in range(args.seeds)]
    with redirect_stdout(sys.stderr):
        results = [runner.run(*own) for own in tqdm(plan, "trials", delay=2, leave=False)]
    for note in dict.fromkeys(runner.notes):
        say(f"note: {note}")
    about = asdict(provenance(setup.config, setup.robot, setup.policy, setup.task))
    about["panel_hash"] = setup.task.panel_hash
    trials: list[dict[str, Any]] = [
        {"case_id": case.id, "seed": seed, "metrics": own}
        for (case, seed), own in zip(plan, results, strict=True)
    ]
    if args.output:
        keys = ("policy_id", "metric_hash", "panel_hash", "config_hash", "simulator")
        rows = [
            [trial["case_id"], trial["seed"], *pair, *(about[key] for key in keys)]
            for trial in trials
            for pair in trial["metrics"].items()
        ]
        write_rows(args.output, ["case_id", "seed", "metric", "sim_metric", *keys], rows)
    cases = {
        name: _means(results[i * args.seeds : (i + 1) * args.seeds])
        for i, name in enumerate(setup.task.cases)
    }
    if args.json:
        print_json(about | {"cases": cases, "trials": trials})
        return
    names = [n for n in setup.task.metrics if any(n in own for own in results)][:MOST_COLUMNS]
    rows = [[case, *(figure(own.get(name)) for name in names)] for case, own in cases.items()]
    title = f"Panel {about['panel_hash'][:12]} in the twin: means over {args.seeds} seeds"
    print(printable("\n".join([title, *table([["case", *names], *rows])])))


def _means(results: list[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for own in results for name in own)
    return {name: fmean(own[name] for own in results if name in own) for name in names}
