"""``report``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, printable, say, table
from gap_monitor.tools.report import wording
from gap_monitor.tools.report.build import Report, build
from gap_monitor.tools.report.csv_file import SIDES, read_trials, write_rows
from gap_monitor.tools.report.gathering import gather
from gap_monitor.tools.report.page import write_page
from gap_monitor.tools.report.trials import UNNAMED, Evidence, Trial
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.files import missing

MOST_ROWS = 30
_COLUMNS = (
    "gap",
    "low",
    "high",
    "trials",
    "priority",
    "failure_label",
    "replay_uri",
    "next_action",
)


PURPOSE = "Rank the gaps in episode records or a CSV of pairs"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("records", nargs="+", type=Path, metavar="RECORDS", help="files or folders")
    parser.add_argument("--sim", type=Path, metavar="CSV", help="sim results to join by case id")
    parser.add_argument("--metric", metavar="NAME", help="report only this one")
    parser.add_argument(
        "--alpha",
        type=arguments.number(float, 0, 100),
        default=2.0,
        metavar="A",
        help="sigmas for priority",
    )
    parser.add_argument(
        "--budget",
        type=arguments.number(int, 0, 10**4),
        default=10,
        metavar="N",
        help="trials to plan",
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one page with plots")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write the cases")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    evidence = gather(args.records)
    for output in filter(None, (args.html, args.csv)):
        read = [path.resolve() for path in (*args.records, args.sim) if path]
        if output.resolve() in read or output.suffix.lower() == ".jsonl":
            raise InputError(f"{output} holds results; choose another name for the report")
    names = list(dict.fromkeys(trial.metric for trial in evidence.trials))
    if args.metric:
        if args.metric not in names:
            raise InputError(f"--metric: {unknown('metric', args.metric, names)}")
        names = [args.metric]
    joined = _joined(args.sim, names, evidence) if args.sim else []
    result = build(evidence, joined, args.alpha, args.budget)
    if args.metric:
        kept = {"", *(name for name in result["metrics"] if name.split(" [")[0] == args.metric)}
        result["metrics"] = {name: own for name, own in result["metrics"].items() if name in kept}
        result["warnings"] = [own for own in result["warnings"] if own["metric"] in {*kept, *names}]
    if not result["metrics"] and all(
        own["kind"] != "metric_mismatch" for own in result["warnings"]
    ):
        raise InputError(
            "no case has both a sim and a real value. For the sim side, run gap-monitor panel, "
            "or give another simulator's results with --sim"
        )
    if args.html:
        write_page(args.html, result, evidence.records)
    if args.csv:
        _write_csv(args.csv, result)
    for note in evidence.notes:
        say(f"note: {note}")
    if args.json:
        print_json(result)
    else:
        print_report(result)


def _joined(path: Path, names: list[str], evidence: Evidence) -> list[Trial]:
    if not path.is_file():
        raise missing("--sim", path)
    trials = read_trials(path, SIDES[:1], evidence.notes)
    meant = "success" if "success" in names and UNNAMED not in names else "".join(names[:1])
    trials = [own._replace(metric=meant) if own.metric == UNNAMED else own for own in trials]
    if not {(t.case_id, t.metric) for t in trials} & {
        (t.case_id, t.metric) for t in evidence.trials
    }:
        raise InputError(f"{path} shares no case and metric with the records")
    return trials


def _write_csv(path: Path, result: Report) -> None:
    about = ("unit", "better", "metric_hash", "panel_hash")
    keys = ("case_id", "policy_id", "sim", "real", *_COLUMNS)
    rows = [
        [name.split(" [")[0], *(case[key] for key in keys), *(own[key] for key in about)]
        for name, own in result["metrics"].items()
        for case in own["cases"]
    ]
    write_rows(path, ["metric", *keys[:2], *SIDES, *_COLUMNS, *about], rows)


def print_report(result: Report, name: str = "") -> None:
    lines = [f"Gap: real minus sim. Priority: beyond {result['alpha']:g} sigma."]
    lines += table(wording.overview(result))
    warnings = wording.warnings(result, "")
    if result["metrics"]:
        name = name or wording.lead(result)
        hint = " (report --metric picks another)" * (len(result["metrics"]) > 1)
        own = result["metrics"][name]
        lines += ["", f"Cases by {name}{hint}", *table(wording.case_rows(own, MOST_ROWS))]
        for title, rows in wording.sections(own, MOST_ROWS):
            lines += ["", title, *table(rows)]
        warnings += wording.warnings(result, name)
    if warnings:
        lines += ["", "Warnings", *(f"  {line}" for line in warnings)]
    print(printable("\n".join(lines)))
