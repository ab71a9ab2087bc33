"""The stand-in's warehouse, as line segments on the floor. It shares no ray with the monitor."""

import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from gap_monitor.demo.faults import Floats

#: m by which each thing may stand off its drawing.
MISPLACED = 0.015


def outline(x: float, y: float, yaw: float, half: Sequence[float], height: float) -> Floats:
    """A box's four sides: rows of start x and y, run in x and y, and height."""
    corners = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    starts = x + 1j * y + (corners.real * half[0] + 1j * corners.imag * half[1]) * np.exp(1j * yaw)
    runs = np.roll(starts, -1) - starts
    return np.column_stack([starts.real, starts.imag, runs.real, runs.imag, np.full(4, height)])


def as_built(path: Path, rng: np.random.Generator) -> Floats:
    sides = []
    for geom in ElementTree.parse(path).iterfind("worldbody/geom[@pos]"):
        place, half, turn = (
            np.array(geom.get(key, "0 0 0").split(), float) for key in ("pos", "size", "euler")
        )
        x, y = place[:2] + rng.uniform(-MISPLACED, MISPLACED, 2)
        sides.append(outline(x, y, math.radians(turn[2]), half.tolist(), 2 * half[2]))
    return np.concatenate(sides)


def meet(
    sides: Floats, x: Floats, y: Floats, angles: Floats
) -> tuple[Floats, NDArray[np.intp], Floats, Floats]:
    """For each ray: its length, the side that it meets, how far along in m, and how squarely."""
    own = sides.astype(np.float32).T[:, :, None]
    cos, sin = np.cos(angles, dtype=np.float32), np.sin(angles, dtype=np.float32)
    to_x, to_y = own[0] - x.astype(np.float32), own[1] - y.astype(np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):
        across = cos * own[3] - sin * own[2]
        lengths, along = (
            (to_x * own[3] - to_y * own[2]) / across,
            (to_x * sin - to_y * cos) / across,
        )
    lengths[~((lengths > 0) & (along >= 0) & (along <= 1))] = np.inf
    first = lengths.argmin(axis=0)
    at, size = (first, np.arange(len(angles))), np.hypot(sides[first, 2], sides[first, 3])
    return (
        lengths[at].astype(float),
        first,
        np.nan_to_num(along[at]).clip(0, 1) * size,
        np.abs(across[at]) / size,
    )
