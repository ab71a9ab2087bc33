"""The ``images`` subcommand."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, table
from gap_monitor.utils.errors import InputError, printable

if TYPE_CHECKING:
    from gap_monitor.tools.images.compare import Shot
    from gap_monitor.tools.images.results import ImageComparison, InceptionDistances, SetDistances

PURPOSE = "Compare simulated pictures with real ones"

_TITLES = {
    "psnr": "PSNR (dB)",
    "ssim": "SSIM",
    "perceptual": "perceptual distance",
    "lpips": "LPIPS (VGG)",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sim", type=Path, metavar="SIM", help="a folder, a picture, or a config")
    parser.add_argument("real", type=Path, metavar="REAL", help="likewise, or that config's log")
    parser.add_argument(
        "--network", metavar="NAME|DIR|none", help="on Hugging Face, or a folder with its weights"
    )
    parser.add_argument(
        "--lpips",
        nargs="?",
        const="",
        metavar="DIR",
        help="add LPIPS; its backbone of 553 MB is downloaded once, unless DIR has it",
    )
    parser.add_argument(
        "--inception", type=Path, metavar="FILE", help="add FID and KID, from these weights"
    )
    arguments.add_overrides(parser)
    parser.set_defaults(allow_code=False)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from gap_monitor.tools.images.compare import compare_folders
    from gap_monitor.tools.images.published import LPIPS_BACKBONE

    try:
        with _folders(args) as (sim, real, notes):
            comparison = compare_folders(
                sim,
                real,
                args.network,
                _with_progress,
                lpips_backbone=LPIPS_BACKBONE if args.lpips == "" else args.lpips,
                inception_path=args.inception,
            )
        comparison.notes.extend(notes)
    except InputError as error:  # The message may quote file names with unprintable characters.
        raise InputError(printable(str(error))) from None
    if args.json:
        print_json(comparison.to_json())
    else:
        print(printable("\n".join(_report_lines(comparison))))


@contextmanager
def _folders(args: Namespace) -> Iterator[tuple[Path, Path, list[str]]]:
    """The simulated and the real pictures, and notes. A config and a log are rendered first."""
    if args.sim.suffix.lower() not in (".yaml", ".yml"):
        yield args.sim, args.real, []
        return
    from gap_monitor.cli.loading import load_with_logs
    from gap_monitor.tools.images.run_pairs import save_pairs

    args.config = args.sim
    setup, logs = load_with_logs(args, [str(args.real)])
    if len(logs) > 1:
        raise InputError(f"{args.real} holds {len(logs)} recordings; give one of them")
    with TemporaryDirectory() as sim, TemporaryDirectory() as real:
        yield Path(sim), Path(real), save_pairs(setup, logs[0], Path(sim), Path(real))


def _with_progress(shots: list[Shot]) -> Iterable[Shot]:
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 10  # s
    bar: Iterable[Shot] = tqdm(shots, unit="scene", delay=3, mininterval=interval, leave=False)
    return bar


def _report_lines(comparison: ImageComparison) -> list[str]:
    lines = [
        f"Pairs: {len(comparison.pairs)}. Unpaired: {len(comparison.unpaired_sim)} simulated, "
        f"{len(comparison.unpaired_real)} real."
    ]
    if network := comparison.network:
        lines.append(f"Network: {network.name}. Its distances compare only with its own.")
    sections = [
        _statistics_lines(comparison),
        _set_lines(comparison.sets) if comparison.sets else [],
        _inception_lines(comparison.inception) if comparison.inception else [],
        _worst_pair_lines(comparison),
        comparison.notes,
    ]
    for section in sections:
        if section:
            lines += ["", *section]
    return lines


def _statistics_lines(comparison: ImageComparison) -> list[str]:
    rows = [
        [_TITLES[metric], *map(_figure, statistics)]
        for metric, statistics in comparison.statistics().items()
    ]
    return table([["", "mean", "median", "min", "max"], *rows]) if rows else []


def _set_lines(sets: SetDistances) -> list[str]:
    error = sets.kernel_standard_error
    remark = "" if error is None else f"standard error {error:.2g}"
    rows = [
        ["Fréchet distance", _figure(sets.frechet), ""],
        ["kernel distance", _figure(sets.kernel), remark],
    ]
    return [f"Between the sets, of {sets.sim} simulated and {sets.real} real", *table(rows)]


def _inception_lines(sets: InceptionDistances) -> list[str]:
    error = sets.kid_standard_error
    remark = "" if error is None else f"standard error {error:.2g}"
    rows = [["FID", _figure(sets.fid), ""], ["KID", _figure(sets.kid), remark]]
    return [f"On Inception, of {sets.sim} simulated and {sets.real} real", *table(rows)]


def _worst_pair_lines(comparison: ImageComparison) -> list[str]:
    worst = comparison.worst_pairs()
    if len(comparison.pairs) < 2 or not worst:
        return []
    metrics = list(comparison.statistics())
    header = ["picture", *(_TITLES[metric] for metric in metrics)]
    rows = [[pair.sim, *(_figure(pair.score(metric)) for metric in metrics)] for pair in worst]
    return [f"Worst pairs, by {_TITLES[comparison.ranking_metric]}", *table([header, *rows])]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"
