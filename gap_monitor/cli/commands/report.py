"""The ``report`` subcommand."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from gap_monitor.cli import arguments, results_options
from gap_monitor.cli.printing import print_json, say, table
from gap_monitor.utils.errors import InputError, printable, unknown

if TYPE_CHECKING:
    from gap_monitor.config.limits import LimitsConfig
    from gap_monitor.tools.gate.results import GateResult
    from gap_monitor.tools.report.changes import Change
    from gap_monitor.tools.report.evidence import Evidence
    from gap_monitor.tools.report.results import Report

PURPOSE = "Rank the gaps in episode records or a CSV of pairs"

#: The most rows that one table shows in the terminal.
MAX_ROWS = 30


def add_arguments(parser: ArgumentParser) -> None:
    results_options.add_arguments(parser, needs_policies=False)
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


@results_options.collecting_rarely()
def run(args: Namespace) -> None:
    from gap_monitor.tools.gate.wording import gate_tables
    from gap_monitor.tools.report.csv_file import REAL_COLUMN, SIM_COLUMN
    from gap_monitor.tools.report.csv_output import CASES_KIND, write_cases
    from gap_monitor.tools.report.evidence import read_evidence
    from gap_monitor.tools.report.templating import PAGE_KIND
    from gap_monitor.tools.report.wording import wear_sentence
    from gap_monitor.utils.output import OutputFile

    inputs = _input_files(args)
    page = args.html and OutputFile.claim(args.html, PAGE_KIND, inputs)
    cases = args.csv and OutputFile.claim(args.csv, CASES_KIND, inputs)
    limits = results_options.limits_of(args)
    needs_twin = not (args.sim or _names_policies(args))
    columns = [SIM_COLUMN, REAL_COLUMN] if needs_twin else [REAL_COLUMN]
    evidence = read_evidence(args.records, results_options.selection_of(args), columns)
    changes = evidence.changes()
    report = _requested_report(args, evidence, limits)
    comparison = _comparison(args, evidence, report, limits)
    comparison_tables = gate_tables(comparison) if comparison else []
    if page:
        from gap_monitor.tools.report.page import write_report_page

        write_report_page(page.path, report, evidence.history, changes, (), comparison_tables)
    if cases:
        write_cases(cases, report)
    for note in report.notes:
        say(f"note: {note}")
    if args.json:
        print_json(report.to_json() | {"comparison": comparison.to_json() if comparison else None})
    else:
        _print_changes(changes)
        if report.wear:
            print(printable("\n".join(map(wear_sentence, report.wear[:MAX_ROWS]))), end="\n\n")
        if comparison:
            results_options.print_tables(comparison_tables)
            print()
        if report.metrics or not comparison:
            print_report(report)


def _names_policies(args: Namespace) -> bool:
    return bool(args.candidate or args.against)


def _input_files(args: Namespace) -> list[Path]:
    """All that the command reads. Refuses outputs that collide with records or each other."""
    from gap_monitor.tools.report.evidence import find_results

    outputs = [path for path in (args.html, args.csv) if path]
    for output in outputs:
        if output.suffix.lower() == ".jsonl":
            raise InputError(f"{output} is a name for records; choose another for the report")
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise InputError(f"--html and --csv both name {args.csv}; give each its own file")
    return [*find_results(args.records), *filter(None, [args.sim, args.limits])]


def _requested_report(args: Namespace, evidence: Evidence, limits: LimitsConfig) -> Report:
    from gap_monitor.tools.report.build import build_report
    from gap_monitor.tools.report.evidence import read_sim_trials
    from gap_monitor.tools.report.results import WarningKind
    from gap_monitor.tools.report.trials import UNNAMED_METRIC

    metric_names = evidence.metric_names
    if _names_policies(args) and not metric_names:
        raise InputError("these files hold no result")
    if metric := args.metric:
        if metric == "success" and metric not in metric_names and UNNAMED_METRIC in metric_names:
            metric = UNNAMED_METRIC
        if metric not in metric_names:
            raise InputError(f"--metric: {unknown('metric', metric, metric_names)}")
        metric_names = [metric]
    sim_trials = read_sim_trials(args.sim, evidence, metric_names) if args.sim else []
    report = build_report(evidence, sim_trials, args.alpha, args.budget, limits.parts)
    if metric:
        report = report.restricted_to(metric)

    kinds = {warning.kind for warning in report.warnings}
    if not report.metrics and WarningKind.SETUP_MISMATCH in kinds:
        raise InputError(
            f"{args.sim} has results of another policy or config than the robot ran, or of "
            "several. Simulate the robot's, or name them in the columns policy_id and config_hash"
        )
    if (
        not report.metrics
        and WarningKind.METRIC_MISMATCH not in kinds
        and not _names_policies(args)
    ):
        raise InputError(
            "no case has both a sim and a real value. For the sim side, run gap-monitor panel, "
            "or give another simulator's results with --sim"
        )
    return report


def _comparison(
    args: Namespace, evidence: Evidence, report: Report, limits: LimitsConfig
) -> GateResult | None:
    """As ``gate`` gives it. By default it is of the newest policy, against the one before."""
    from gap_monitor.tools.report.results import metric_of_pool

    names = [metric_of_pool(name) for name, each in report.metrics.items() if each.policies]
    if not (names or _names_policies(args)):
        return None
    from gap_monitor.tools.gate.decision import decide, default_metric
    from gap_monitor.tools.gate.outcomes import outcomes_of

    metric = args.metric or default_metric(evidence) or [*names, *evidence.metric_names][0]
    try:
        outcomes = outcomes_of(evidence, metric)
        others = [name for name in outcomes.by_age if name not in (args.candidate, args.against)]
        if len(others) < [args.candidate, args.against].count(None):
            if _names_policies(args):
                raise InputError(f"no second policy has results for {metric}")
            return None
        candidate = args.candidate or others.pop()
        return decide(evidence, outcomes, candidate, args.against or others.pop(), limits)
    except InputError as error:
        if _names_policies(args) or args.limits or args.margin is not None:
            raise
        report.notes.append(f"the policies are not compared: {error}")
        return None


def _print_changes(changes: list[Change]) -> None:
    rows = [["unit", "what changed", "where", "size", "trend", "since"]]
    rows += [
        [c.robot_id, c.title, c.where, c.size, c.trend or "", c.since] for c in changes[:MAX_ROWS]
    ]
    if changes:
        print(printable("\n".join(table(rows))), end="\n\n")


def print_report(report: Report, metric_name: str = "") -> None:
    """Print an overview of all metrics, and the cases of the metric ``metric_name``.

    By default that is the first metric that has a gap.
    """
    from gap_monitor.tools.report import wording

    lines = [f"Gap: real minus sim. Priority: beyond {report.alpha:g} sigma."]
    lines += table(wording.overview_rows(report))
    warnings = wording.general_warnings(report)
    if report.metrics:
        name = metric_name or wording.leading_metric(report)
        metric = report.metrics[name]
        hint = " (report --metric picks another)" if len(report.metrics) > 1 else ""
        lines += ["", f"Cases by {name}{hint}", *table(wording.case_rows(metric, MAX_ROWS))]
        for title, rows in wording.detail_tables(metric, MAX_ROWS):
            lines += ["", title, *table(rows)]
        warnings += wording.metric_warnings(report, name)
    if warnings:
        lines += ["", "Warnings", *(f"  {line}" for line in warnings)]
    print(printable("\n".join(lines)))
