"""The ``gate`` subcommand."""

from argparse import ArgumentParser, Namespace

from gap_monitor.cli import arguments, results_options
from gap_monitor.cli.printing import print_json, say
from gap_monitor.utils.errors import InputError, unknown

PURPOSE = "Decide whether a policy may replace another"
_EXIT_STATUSES = {"pass": 0, "fail": 1, "insufficient": 3}


def add_arguments(parser: ArgumentParser) -> None:
    results_options.add_arguments(parser, needs_policies=True)
    parser.add_argument("--metric", metavar="NAME", help="what to compare (default: success)")
    arguments.add_json(parser)


@results_options.collecting_rarely()
def run(args: Namespace) -> int:
    from gap_monitor.tools.gate.decision import decide, default_metric
    from gap_monitor.tools.gate.outcomes import metric_names, outcomes_of
    from gap_monitor.tools.gate.wording import gate_tables
    from gap_monitor.tools.report.csv_file import REAL_COLUMN
    from gap_monitor.tools.report.evidence import read_evidence

    limits = results_options.limits_of(args)
    selection = results_options.selection_of(args)
    evidence = read_evidence(args.records, selection, [REAL_COLUMN], with_parameters=False)
    metric, names = args.metric or default_metric(evidence), metric_names(evidence)
    if not names:
        raise InputError("these files hold no result")
    if metric is None:
        raise InputError(
            f"no result has a success, which a config's episodes.success defines. "
            f"Give --metric: {', '.join(names)}"
        )
    if metric not in (*names, *evidence.metric_names):
        raise InputError(f"--metric: {unknown('metric', metric, names)}")
    result = decide(evidence, outcomes_of(evidence, metric), args.candidate, args.against, limits)
    for note in *evidence.notes, *result.notes:
        say(f"note: {note}")
    if args.json:
        print_json(result.to_json())
    else:
        results_options.print_tables(gate_tables(result))
    return _EXIT_STATUSES[result.verdict]
