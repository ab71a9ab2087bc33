"""Comparing two folders, one scene at a time."""

import random
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median
from typing import Any

from gap_monitor.io.pictures import Pixels, read_picture
from gap_monitor.tools.images import distances, pixels
from gap_monitor.tools.images.network import Network
from gap_monitor.tools.images.pairing import Pairing, Picture
from gap_monitor.tools.images.sets import REAL, SIM, Sets
from gap_monitor.utils.errors import InputError

METRICS = ("psnr", "ssim", "perceptual")
MOST_WORST, MOST_NAMED = 10, 3
Scene = dict[int, Picture]
Row = dict[str, Any]


def compare(
    pairing: Pairing,
    network: Network | None,
    progress: Callable[[list[Scene]], Iterable[Scene]] = iter,
) -> dict[str, Any]:
    scenes = [{SIM: sim, REAL: real} for sim, real in pairing.pairs]
    if network:
        scenes += [{SIM: own} for own in pairing.sim_only]
        scenes += [{REAL: own} for own in pairing.real_only]
    random.Random(0).shuffle(scenes)
    sets, rows, misshapen = Sets(), [], []
    unreadable: tuple[list[str], list[str]] = [], []
    for scene in progress(scenes):
        if len(scene) == 1 and not sets.has_room(*scene):
            continue
        read = _read(scene, unreadable)
        features = {side: network.features(own) for side, own in read.items()} if network else {}
        sets.add({side: own.vector for side, own in features.items()})
        if len(read) < 2:
            continue
        if not (row := _row(scene, read)):
            misshapen.append(f"{scene[SIM].name} ({_size(read[SIM])} and {_size(read[REAL])})")
            continue
        if features:
            row["perceptual"] = distances.perceptual(features[SIM].layers, features[REAL].layers)
        rows.append(row)
    for side, errors in enumerate(unreadable):
        if errors and len(errors) == sum(side in scene for scene in scenes):
            raise InputError(min(errors))
    rows.sort(key=lambda row: row["sim"])
    skipped = sorted(unreadable[SIM] + unreadable[REAL])
    notes = _notes(pairing, rows, sorted(misshapen), skipped) + (network.notes if network else [])
    order = "perceptual" if network else "ssim"
    return {
        "network": network.about if network else None,
        "paired": len(rows),
        "identical": sum(row["psnr"] is None for row in rows),
        **{metric: _spread([row[metric] for row in rows]) for metric in METRICS},
        "sets": sets.result(notes) if network else None,
        "worst_by": order,
        "worst": _worst(rows, order),
        "pairs": rows,
        "unpaired": {
            "sim": [own.name for own in pairing.sim_only],
            "real": [own.name for own in pairing.real_only],
        },
        "other_proportions": sorted(misshapen),
        "unreadable": skipped,
        "notes": notes,
    }


def _read(scene: Scene, unreadable: Sequence[list[str]]) -> dict[int, Pixels]:
    read = {}
    for side, picture in scene.items():
        try:
            read[side] = read_picture(picture.path)
        except InputError as error:
            unreadable[side].append(str(error))
    return read


def _row(scene: Scene, read: dict[int, Pixels]) -> Row | None:
    if not (both := pixels.at_one_size(read[SIM], read[REAL])):
        return None
    return {
        "sim": scene[SIM].name,
        "real": scene[REAL].name,
        "resized": read[SIM].shape != read[REAL].shape,
        "psnr": pixels.psnr(*both),
        "ssim": pixels.ssim(*both),
        "perceptual": None,
    }


def _size(picture: Pixels) -> str:
    return f"{picture.shape[1]}x{picture.shape[0]}"


def _spread(values: list[float | None]) -> dict[str, float] | None:
    if not (known := [value for value in values if value is not None]):
        return None
    return {"mean": fmean(known), "median": median(known), "min": min(known), "max": max(known)}


def _worst(rows: list[Row], metric: str) -> list[Row]:
    differing = [row for row in rows if row["psnr"] is not None and row[metric] is not None]
    return sorted(differing, key=lambda row: row[metric], reverse=metric != "ssim")[:MOST_WORST]


def _notes(
    pairing: Pairing, rows: list[Row], misshapen: list[str], skipped: list[str]
) -> list[str]:
    cases = {
        "Unpaired in SIM": [own.name for own in pairing.sim_only],
        "Unpaired in REAL": [own.name for own in pairing.real_only],
        "Names that several files share, and that are therefore unpaired": pairing.ambiguous,
        "Files left out as unreadable": skipped,
        "Pairs not compared, because their proportions differ": misshapen,
        "Pairs of different size, compared at the smaller": [
            row["sim"] for row in rows if row["resized"]
        ],
        "Identical pairs, whose PSNR is infinite and left out": [
            row["sim"] for row in rows if row["psnr"] is None
        ],
        f"Pairs under {pixels.WINDOW} pixels a side, which have no SSIM": [
            row["sim"] for row in rows if row["ssim"] is None
        ],
    }
    notes = [
        f"{case} ({len(names)}): {'; '.join(names[:MOST_NAMED])}"
        + "; ..." * (len(names) > MOST_NAMED)
        for case, names in cases.items()
        if names
    ]
    if not pairing.pairs:
        notes.append("No pairs: a pair has the same path in both folders, but for suffix and case.")
    return notes
