"""The ``gap-monitor`` command: choosing a subcommand, and turning errors into an exit status."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import NoReturn

from gap_monitor.cli.commands import (
    baseline,
    check,
    demo,
    excite,
    export,
    fit,
    gate,
    images,
    init,
    mark,
    panel,
    play,
    replay,
    report,
    retrain,
    run,
    stand_in,
    stress,
    view,
    watch,
)
from gap_monitor.utils.errors import InputError
from gap_monitor.version import __version__

#: Exit statuses. A command may return another.
BAD_INPUT = 2
INTERRUPTED = 130

COMMANDS = {
    "demo": demo,
    "run": run,
    "play": play,
    "baseline": baseline,
    "replay": replay,
    "stand-in": stand_in,
    "check": check,
    "init": init,
    "panel": panel,
    "report": report,
    "gate": gate,
    "mark": mark,
    "view": view,
    "watch": watch,
    "fit": fit,
    "excite": excite,
    "stress": stress,
    "retrain": retrain,
    "export": export,
    "images": images,
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="gap-monitor", description="A sim-to-real gap monitor.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        command.add_arguments(
            subparsers.add_parser(
                name, help=command.PURPOSE, description=command.PURPOSE, allow_abbrev=False
            )
        )
    return parser


def _parse(words: Sequence[str]) -> Namespace:
    """Parse a command line. The words from ``--ros-args`` on go unparsed into ``ros_args``."""
    split = words.index("--ros-args") if "--ros-args" in words else len(words)
    parser = build_parser()
    args, rest = parser.parse_known_args(words[:split])
    # argparse does not assign optional positional logs that come after an option, so add them here.
    if rest and not any(word.startswith("-") for word in rest):
        if hasattr(args, "logs"):
            args.logs, rest = args.logs + rest, []
        elif args.command == "check" and args.log is None:
            args.log = rest.pop(0)
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.ros_args = words[split:]
    return args


def main(argv: Sequence[str] | None = None) -> int:
    # The matrices here are tiny; a spinning BLAS pool would only take a core from the controller.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = 0
    try:
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        status = COMMANDS[args.command].run(args) or 0
        sys.stdout.flush()
    except BrokenPipeError:  # As in ``| head``. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        print(f"gap-monitor: {error}", file=sys.stderr)
        return BAD_INPUT
    except ModuleNotFoundError as error:
        advice = "Install the Python packages as the README says"
        print(f"gap-monitor: {error}. {advice}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
