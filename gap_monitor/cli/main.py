"""Arguments and exit status. The heavy imports wait until a command needs them."""

import argparse
import math
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from gap_monitor.errors import InputError
from gap_monitor.version import __version__

BAD_INPUT, INTERRUPTED = 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help")


def _within(kind: type, low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value: float = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            whole = "whole " if kind is int else ""
            raise argparse.ArgumentTypeError(f"{text!r} is no {whole}number from {low} to {high}")
        return value

    return parse


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="gap-monitor", description="A sim-to-real gap monitor.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def bare(name: str, handler: str, purpose: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        own.set_defaults(handler=handler)
        return own

    def command(name: str, handler: str, purpose: str) -> argparse.ArgumentParser:
        own = bare(name, handler, purpose)
        if handler.startswith("demo"):
            own.add_argument(
                "robot", nargs="?", default="arm", help="the stand-in (default: arm), or panel"
            )
            own.add_argument(
                "--fault", metavar="CAUSE|none", help="what to plant; a wrong name lists all"
            )
            own.add_argument(
                "--fault-at", type=_within(float, 0, 10**6), metavar="S", help="when it strikes"
            )
            own.add_argument(
                "--seed", type=_within(int, 0, 2**32), default=0, metavar="N", help="picks the unit"
            )
        else:
            own.add_argument("config", type=Path, metavar="CONFIG", help="the robot's YAML config")
            own.add_argument(
                "--allow-code", action="store_true", help="load Python code that CONFIG names"
            )
        if name != "stand-in":
            own.add_argument(
                "--set",
                action="append",
                default=[],
                metavar="KEY=VALUE",
                help="override a config entry",
            )
        return own

    demo = command("demo", "demo:demo", "Run a stand-in robot and the monitor, and show the result")
    demo.add_argument(
        "--seconds", type=_within(float, 1, 10**6), metavar="N", help="how long to run"
    )
    run = command("run", "live:run", "Run the ROS 2 node")
    run.add_argument("--relearn", action="store_true", help="ignore what the last run learned")
    play = command("play", "live:play", "Publish a log on the topics that CONFIG names")
    play.add_argument("log", metavar="LOG", help="a bag, a CSV file or a replay")
    baseline = command("baseline", "logs:baseline", "Learn what healthy looks like on this unit")
    baseline.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    replay = command("replay", "logs:replay", "Run the monitor over logs, without ROS")
    command("stand-in", "demo:stand_in", "Run only the demo's robot, as a ROS 2 node")
    check = command("check", "check:check", "Check a config on a log, or else on the live graph")
    check.add_argument("log", nargs="?", metavar="LOG", help="a bag, a CSV file or a replay")
    check.add_argument("--rollout", metavar="LOG", help="a run from the training simulator")
    check.add_argument(
        "--goal", action="append", default=[], metavar="SIGNAL=VALUE", help="for the policy's trial"
    )
    check.add_argument(
        "--seconds", type=_within(float, 1, 3600), default=5.0, metavar="N", help="to listen for"
    )
    init = bare("init", "init:init", "Draft a config from a model, a log and a policy")
    init.add_argument("model", nargs="?", type=Path, metavar="MODEL", help="an MJCF or URDF file")
    init.add_argument("--log", metavar="LOG", help="a bag, CSV files or a LeRobot dataset")
    init.add_argument("--policy", type=Path, metavar="FILE", help="an ONNX file, or its contract")
    init.add_argument("-o", "--output", type=Path, required=True, metavar="CONFIG")
    panel = command("panel", "panel:panel", "Run the policy on each case of a panel, in the twin")
    panel.add_argument("panel", nargs="?", type=Path, metavar="PANEL", help="default: CONFIG's")
    panel.add_argument(
        "--seeds", type=_within(int, 1, 10**4), default=10, metavar="N", help="for each case"
    )
    panel.add_argument("-o", "--output", type=Path, metavar="CSV", help="for report --sim")
    report = bare("report", "report:report", "Rank the gaps in episode records or a CSV of pairs")
    report.add_argument("records", nargs="+", type=Path, metavar="RECORDS", help="files or folders")
    report.add_argument("--sim", type=Path, metavar="CSV", help="sim results to join by case id")
    report.add_argument("--metric", metavar="NAME", help="report only this one")
    report.add_argument(
        "--alpha", type=_within(float, 0, 100), default=2.0, metavar="A", help="sigmas for priority"
    )
    report.add_argument(
        "--budget", type=_within(int, 0, 10**4), default=10, metavar="N", help="trials to plan"
    )
    report.add_argument("--html", type=Path, metavar="FILE", help="write one page with plots")
    report.add_argument("--csv", type=Path, metavar="FILE", help="write the cases")
    watch = bare("watch", "watch:watch", "Show running monitors in the terminal")
    watch.add_argument("namespaces", nargs="*", metavar="NAMESPACE", help="default: all")
    watch.add_argument(
        "--seconds", type=_within(float, 0.1, 10**9), metavar="N", help="end after this long"
    )
    fit = command("fit", "fit:fit", "Calibrate the model on logs, and size the training ranges")
    fit.add_argument("logs", nargs="*", metavar="LOG", help="of one unit")
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    fit.add_argument(
        "--unit",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "LOG"),
        help="another unit's logs",
    )
    fit.add_argument(
        "--validate", nargs="+", default=[], metavar="LOG", help="judge the result on these"
    )
    fit.add_argument(
        "--only", nargs="+", default=[], metavar="NAME", help="parameters, such as kp or 'elbow/*'"
    )
    fit.add_argument("--no-residual", action="store_true", help="learn nothing beyond physics")
    excite = command("excite", "excite:excite", "Plan a motion for what a fit could not identify")
    excite.add_argument("-o", "--output", type=Path, required=True, metavar="CSV")
    excite.add_argument("--kind", type=str.lower, choices=("chirp", "step"), help="default: both")
    excite.add_argument(
        "--seconds", type=_within(float, 5, 600), default=30.0, metavar="N", help="its length"
    )
    excite.add_argument(
        "--speed",
        type=_within(float, 0.01, 100),
        default=2.0,
        metavar="V",
        help="rad/s at most (default: 2)",
    )
    stress = command(
        "stress", "stress:stress", "Find how much change the policy survives in the twin"
    )
    stress.add_argument(
        "log", metavar="LOG", help="gives the start, the goals and the robot's gaps"
    )
    stress.add_argument(
        "--at", type=_within(float, 0, 10**6), metavar="S", help="when in the log to start"
    )
    stress.add_argument(
        "--seconds", type=_within(float, 0.1, 600), default=5.0, metavar="N", help="of each trial"
    )
    stress.add_argument(
        "--change",
        action="append",
        default=[],
        metavar="[PLACE/]CAUSE=SIZE",
        help="try this, with no search",
    )
    stress.add_argument(
        "--causes", nargs="+", type=str.lower, default=[], metavar="CAUSE", help="search only these"
    )
    stress.add_argument(
        "--limit", action="append", default=[], metavar="METRIC=VALUE", help="more is a failure"
    )
    export = command(
        "export", "logs:export", "Write transitions with labels as Parquet, for training"
    )
    export.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    images = bare("images", "images:images", "Compare simulated pictures with real ones")
    images.add_argument("sim", type=Path, metavar="SIM", help="a folder, or one picture")
    images.add_argument("real", type=Path, metavar="REAL", help="likewise; equal names are pairs")
    images.add_argument(
        "--network", metavar="NAME|DIR|none", help="on Hugging Face, or a folder with its weights"
    )
    for own in (excite, stress):
        own.add_argument("--fit", type=Path, metavar="DIR", help="from gap-monitor fit")
    for own in (replay, fit, stress):
        own.add_argument(
            "--jobs", type=_within(int, 1, 1024), metavar="N", help="at once (default: all cores)"
        )
        own.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to work on")
    for own in (baseline, replay, export):
        own.add_argument("logs", nargs="+", metavar="LOG", help="bags, CSV files or replays")
    for own in (run, replay, stress, export):
        own.add_argument("--baseline", type=Path, metavar="FILE", help="from gap-monitor baseline")
    for own in (run, replay, demo):
        own.add_argument("--out", type=Path, metavar="DIR", help="where records and replays go")
    for own in (demo, replay, baseline, check, panel, report, fit, excite, stress, export, images):
        own.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _arguments(words: Sequence[str]) -> argparse.Namespace:
    """argparse leaves over the logs that come after an option, if they are not required."""
    parser = _parser()
    args, rest = parser.parse_known_args(words)
    if rest and not any(word.startswith("-") for word in rest):
        if hasattr(args, "logs"):
            args.logs, rest = args.logs + rest, []
        elif getattr(args, "log", "") is None and args.command == "check":
            args.log = rest.pop(0)
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--ros-args") if "--ros-args" in words else len(words)
    # The matrices here are tiny; a spinning BLAS pool would only take a core from the controller.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = 0
    try:
        args = _arguments(words[:split])
        args.ros_args = words[split:]
        module, _, function = args.handler.partition(":")
        status = getattr(import_module(f"gap_monitor.cli.{module}"), function)(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        print(f"gap-monitor: {error}", file=sys.stderr)
        return BAD_INPUT
    except ModuleNotFoundError as error:
        print(
            f"gap-monitor: {error}. Install the Python packages as the README says", file=sys.stderr
        )
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return status or 0
