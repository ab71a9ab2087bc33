"""``images``."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import print_json, printable, table
from gap_monitor.tools.images import network
from gap_monitor.tools.images.compare import Scene, compare
from gap_monitor.tools.images.pairing import pair_up
from gap_monitor.utils.errors import InputError

_TITLES = {"psnr": "PSNR (dB)", "ssim": "SSIM", "perceptual": "perceptual distance"}
_FIGURES = ("mean", "median", "min", "max")


PURPOSE = "Compare simulated pictures with real ones"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sim", type=Path, metavar="SIM", help="a folder, or one picture")
    parser.add_argument("real", type=Path, metavar="REAL", help="likewise; equal names are pairs")
    parser.add_argument(
        "--network", metavar="NAME|DIR|none", help="on Hugging Face, or a folder with its weights"
    )
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    try:
        result = _result(args)
    except InputError as error:
        raise InputError(printable(str(error))) from None
    if args.json:
        print_json(result)
    else:
        print(printable("\n".join(_lines(result))))


def _result(args: Namespace) -> dict[str, Any]:
    pairing = pair_up(args.sim, args.real)
    chosen, notes = None, []
    if args.network is None:
        try:
            chosen = network.load(network.DEFAULT)
        except InputError as error:
            notes.append(f"No perceptual, Fréchet or kernel distance: {error}")
    elif not args.network.strip():
        raise InputError("--network: give a name, a folder or none")
    elif args.network.lower() != "none":
        chosen = network.load(args.network)
    result = compare(pairing, chosen, _progress)
    result["notes"] += notes
    if not result["paired"] and not result["sets"]:
        raise InputError("\n  ".join(["nothing to compare", *result["notes"]]))
    return result


def _progress(scenes: list[Scene]) -> Iterable[Scene]:
    every = 0.2 if sys.stderr.isatty() else 10
    bar: Iterable[Scene] = tqdm(scenes, unit="scene", delay=3, mininterval=every, leave=False)
    return bar


def _lines(result: dict[str, Any]) -> list[str]:
    sim, real = (len(result["unpaired"][side]) for side in ("sim", "real"))
    lines = [f"Pairs: {result['paired']}. Unpaired: {sim} simulated, {real} real."]
    if about := result["network"]:
        lines.append(f"Network: {about['name']}. Its distances compare only with its own.")
    metrics = [metric for metric in _TITLES if result[metric]]
    if metrics:
        rows = [[_TITLES[m], *(_figure(result[m][key]) for key in _FIGURES)] for m in metrics]
        lines += ["", *table([["", *_FIGURES], *rows])]
    if sets := result["sets"]:
        error = sets["kernel_standard_error"]
        spread = "" if error is None else f"standard error {error:.2g}"
        lines += ["", f"Between the sets, of {sets['sim']} simulated and {sets['real']} real"]
        lines += table(
            [
                ["Fréchet distance", _figure(sets["frechet"]), ""],
                ["kernel distance", _figure(sets["kernel"]), spread],
            ]
        )
    if result["paired"] > 1 and result["worst"]:
        rows = [[row["sim"], *(_figure(row[m]) for m in metrics)] for row in result["worst"]]
        lines += ["", f"Worst pairs, by {_TITLES[result['worst_by']]}"]
        lines += table([["picture", *(_TITLES[m] for m in metrics)], *rows])
    return [*lines, "", *result["notes"]] if result["notes"] else lines


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"
