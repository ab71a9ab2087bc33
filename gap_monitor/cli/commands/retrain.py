"""The ``retrain`` subcommand."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, say, table
from gap_monitor.tools.retrain.options import Method, RetrainOptions
from gap_monitor.utils.errors import printable

PURPOSE = "Adapt the policy to a fitted unit, and offer it if it is better in the twin"
#: The exit status if no new policy is offered.
NOT_OFFERED = 1


def add_arguments(parser: ArgumentParser) -> None:
    defaults = RetrainOptions()
    arguments.add_config(parser)
    parser.add_argument(
        "--fit", type=Path, required=True, metavar="DIR", help="from gap-monitor fit"
    )
    arguments.add_output(parser, "OUT", "the folder for policy.onnx and its report")
    parser.add_argument(
        "--method",
        type=str.lower,
        choices=[method.value for method in Method],
        help="default: fine-tune if that reaches all dense layers, and else residual",
    )
    parser.add_argument(
        "--steps",
        type=arguments.number(int, 1, 10**9),
        default=defaults.steps,
        metavar="N",
        help=f"of the policy in training (default: {defaults.steps})",
    )
    parser.add_argument(
        "--seed",
        type=arguments.number(int, 0, 2**32),
        default=defaults.seed,
        metavar="N",
        help="of all random draws",
    )
    arguments.add_jobs(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> int:
    from gap_monitor.cli.loading import load_setup
    from gap_monitor.recording.opening import recorded_description
    from gap_monitor.tools.parallel import available_cores
    from gap_monitor.tools.retrain.run import retrain

    setup = load_setup(args, None, partial(recorded_description, ()))
    options = RetrainOptions(
        method=args.method and Method(args.method), steps=args.steps, seed=args.seed
    )
    jobs = args.jobs or available_cores()
    with redirect_stdout(sys.stderr):  # A user's reward may print.
        result = retrain(
            setup, args.fit, args.output, options, allow_code=args.allow_code, jobs=jobs, say=say
        )
    if args.json:
        print_json(result.to_json())
    else:
        lines = [line for title, rows in result.tables() for line in (title, *table(rows), "")]
        print(printable("\n".join([*lines, result.verdict(), f"Wrote {args.output}"])))
    return 0 if result.is_offered else NOT_OFFERED
