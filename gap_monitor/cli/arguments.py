"""Arguments that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path


def number(kind: type, low: float, high: float) -> Callable[[str], float]:
    """An argparse type for an ``int`` or a ``float`` from low to high."""

    def parse(text: str) -> float:
        try:
            value: float = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            noun = "whole number" if kind is int else "number"
            raise ArgumentTypeError(f"{text!r} is no {noun} from {low} to {high}")
        return value

    return parse


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the robot's YAML config")
    parser.add_argument(
        "--allow-code", action="store_true", help="load Python code that CONFIG names"
    )
    add_overrides(parser)


def add_overrides(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override a config entry"
    )


def add_logs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "logs", nargs="+", metavar="LOG", help="bags, ULogs, tables, datasets or replays"
    )


def add_baseline(parser: ArgumentParser) -> None:
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="from gap-monitor baseline")


def add_fit(parser: ArgumentParser) -> None:
    parser.add_argument("--fit", type=Path, metavar="DIR", help="from gap-monitor fit")


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="where records and replays go")


def add_output(parser: ArgumentParser, metavar: str, what: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar, help=what)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", type=number(int, 1, 1024), metavar="N", help="at once (default: all cores)"
    )


def add_parallel(parser: ArgumentParser) -> None:
    add_jobs(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to work on")


def add_demo_robot(parser: ArgumentParser) -> None:
    parser.add_argument(
        "robot", nargs="?", default="arm", help="the stand-in (default: arm), or panel"
    )
    parser.add_argument(
        "--fault", metavar="CAUSE|none", help="what to plant; a wrong name lists all"
    )
    parser.add_argument(
        "--fault-at", type=number(float, 0, 10**6), metavar="S", help="when it strikes"
    )
    parser.add_argument(
        "--seed", type=number(int, 0, 2**32), default=0, metavar="N", help="picks the unit"
    )
