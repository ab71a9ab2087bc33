"""The arguments that ``report`` and ``gate`` share, and printing their tables."""

from __future__ import annotations

import gc
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from gap_monitor.cli.printing import table
from gap_monitor.utils.errors import printable

if TYPE_CHECKING:
    from gap_monitor.config.limits import LimitsConfig
    from gap_monitor.tools.report.selection import Selection
    from gap_monitor.tools.report.wording import TitledTable


def moment(text: str) -> datetime:
    """An argparse type. A time with no zone is this computer's."""
    from dateutil.parser import isoparse

    try:
        return isoparse(text.strip().replace("/", "-")).astimezone()
    except (ValueError, OverflowError, OSError):
        raise ArgumentTypeError(
            f"{text!r} is no date like 2026-03-31 or 2026-03-31T14:00"
        ) from None


def _end_of(text: str) -> datetime:
    """A day that is given with no time counts whole."""
    return moment(text) + timedelta(days=len(text.strip()) <= len("2026-03-31"))


def _margin(text: str) -> float | None:
    from gap_monitor.config.limits import LimitsConfig

    try:
        return LimitsConfig.model_validate({"margin": text}).margin
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is no margin like 0.05 or 5%") from None


def add_arguments(parser: ArgumentParser, *, needs_policies: bool) -> None:
    parser.add_argument("records", nargs="+", type=Path, metavar="RECORDS", help="files or folders")
    for option, what in (
        ("--candidate", "the new policy"),
        ("--against", "the one it would replace"),
    ):
        parser.add_argument(option, required=needs_policies, metavar="ID", help=what)
    parser.add_argument(
        "--limits", type=Path, metavar="FILE", help="the margin and limits, in YAML"
    )
    parser.add_argument(
        "--margin", type=_margin, metavar="M", help="how much worse is fine, like 0.05 or 5%%"
    )
    parser.add_argument("--since", type=moment, metavar="DATE", help="the first day to count")
    parser.add_argument("--until", type=_end_of, metavar="DATE", help="the last day to count")
    for option, noun in ("--unit", "robot"), ("--policy", "policy"):
        parser.add_argument(
            option, action="append", default=[], metavar="ID", help=f"count this {noun}; repeatable"
        )


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """At its usual pace, Python's garbage collector doubles the time that a long history takes."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def selection_of(args: Namespace) -> Selection:
    from gap_monitor.tools.report.selection import Selection

    since = args.since.timestamp() if args.since else -math.inf
    until = args.until.timestamp() if args.until else math.inf
    return Selection(since, until, tuple(args.unit), tuple(args.policy))


def limits_of(args: Namespace) -> LimitsConfig:
    from gap_monitor.config.limits import LimitsConfig
    from gap_monitor.config.load import load_limits

    limits = load_limits(args.limits) if args.limits else LimitsConfig()
    return limits if args.margin is None else limits.model_copy(update={"margin": args.margin})


def print_tables(tables: Iterable[TitledTable]) -> None:
    print(printable("\n\n".join("\n".join([title, *table(rows)]) for title, rows in tables)))
